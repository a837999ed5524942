#include "finalize/object/symbolization.h"

#include "base/cursor.h"
#include "finalize/object/demangle.h"

#include <inttypes.h>

constexpr int ENCODED_LOOKUP_SIZE = 17;

void symbolization_set_error(struct symbolization *symbolization, const char *kind, const char *format, ...)
{
    if (symbolization->problem)
        return;
    SCOPED_STRBUF(problem);
    va_list arguments;
    va_start(arguments, format);
    strbuf_vappendf(&problem, format, arguments);
    va_end(arguments);
    symbolization->problem_kind = kind;
    symbolization->problem = string_pool_add(&symbolization->tables.strings, problem.bytes);
}

void format_symbol_name(const char *symbol, bool with_parameters, struct strbuf *out)
{
    if (demangle_symbol(symbol, with_parameters, out))
        return;
    const char *version = strstr(symbol, "@GLIBC");
    version = version ? version - (version > symbol && version[-1] == '@') : strstr(symbol, "@@");
    strbuf_append_bytes(out, symbol, strnlen(symbol, version ? (size_t)(version - symbol) : NAME_LENGTH_LIMIT));
}

uint32_t symbolization_add_symbol(struct symbolization *symbolization, const struct symbol *symbol, uint32_t file)
{
    SCOPED_STRBUF(name);
    SCOPED_STRBUF(full_name);
    format_symbol_name(symbol->name, false, &name);
    format_symbol_name(symbol->name, true, &full_name);
    struct function function = {.name = name.bytes,
                                .full_name = full_name.bytes,
                                .discriminator = symbol->is_local ? symbol->address : 0,
                                .file = file,
                                .start_address = symbol->address};
    return profile_add_function(&symbolization->tables, function);
}

void symbolization_resolve_lookup(struct symbolization *symbolization, struct lookup *lookup, const symbol_table *table)
{
    const struct symbol *symbol = symbol_table_find(table, lookup->address);
    if (!symbol || !*symbol->name)
        return;
    const struct lookup *previous = lookup > symbolization->lookups ? lookup - 1 : nullptr;
    bool is_same_symbol = previous && previous->level == LEVEL_SYMBOLS && previous->module == lookup->module &&
                          symbol_table_find(table, previous->address) == symbol;
    lookup->frame = is_same_symbol
                        ? previous->frame
                        : ID_INTERN(&symbolization->tables.frames,
                                    &(struct frame){NO_ID, symbolization_add_symbol(symbolization, symbol, NO_ID),
                                                    NO_ID, 0, symbol->address});
    lookup->level = LEVEL_SYMBOLS;
}

void symbolization_name_by_address(struct symbolization *symbolization, struct lookup *lookup, uint64_t start)
{
    SCOPED(memory) char *name = string_format("func@0x%" PRIx64, start);
    uint32_t function =
        symbolization_add_symbol(symbolization, &(struct symbol){.address = start, .name = name}, NO_ID);
    lookup->frame = ID_INTERN(&symbolization->tables.frames, &(struct frame){NO_ID, function, NO_ID, 0});
    lookup->level = LEVEL_BOUNDS;
}

static void write_string(struct strbuf *reply, const char *string)
{
    strbuf_append_bytes(reply, string ? string : "", string ? strlen(string) + 1 : 1);
}

static void write_loop(struct strbuf *reply, const struct loop_info *loop)
{
    strbuf_append_u32(reply, loop->depth);
    if (!loop->depth)
        return;
    strbuf_append_u32(reply, loop->line);
    strbuf_append_u32(reply, (uint32_t)loop->packed_bits);
    strbuf_append_u64(reply, loop->header);
    write_string(reply, loop->vector_sets);
}

void symbolization_encode(const struct symbolization *symbolization, struct strbuf *reply)
{
    const struct profile *tables = &symbolization->tables;
    write_string(reply, symbolization->problem_kind);
    write_string(reply, symbolization->problem);
    write_string(reply, symbolization->pdb_path);
    strbuf_append_u32(reply, symbolization->rejects_file);
    strbuf_append_u32(reply, (uint32_t)symbolization->split_files.count);
    ARRAY_EACH(file, &symbolization->split_files) {
        strbuf_append_u64(reply, file->unit_id);
        write_string(reply, file->path);
    }
    strbuf_append_u32(reply, tables->files.count);
    for (uint32_t id = 0; id < tables->files.count; id++) {
        write_string(reply, tables->files.rows[id].path);
        write_string(reply, tables->files.rows[id].md5);
    }
    strbuf_append_u32(reply, tables->functions.count);
    for (uint32_t id = 0; id < tables->functions.count; id++) {
        const struct function *function = &tables->functions.rows[id];
        write_string(reply, function->name);
        write_string(reply, function->full_name);
        write_string(reply, function->aliases);
        write_string(reply, function->folded_names);
        strbuf_append_u64(reply, function->discriminator);
        strbuf_append_u64(reply, function->start_address);
        strbuf_append_u64(reply, function->lambda_order);
        strbuf_append_u32(reply, function->file);
        write_string(reply, function->outlined_from);
        strbuf_append_u32(reply, function->start_line);
        write_loop(reply, &function->loop);
    }
    strbuf_append_u32(reply, tables->frames.count);
    strbuf_append_bytes(reply, tables->frames.rows, tables->frames.count * sizeof(struct frame));
    for (const struct lookup *lookup = symbolization->lookups;
         lookup < symbolization->lookups + symbolization->lookup_count; lookup++) {
        strbuf_append_u64(reply, lookup->address);
        strbuf_append_u32(reply, lookup->frame);
        strbuf_append_u32(reply, lookup->level);
        strbuf_append_char(reply, (char)lookup->is_examined);
    }
}

static const char *read_string(struct cursor *reply, struct profile *tables)
{
    return string_pool_add(&tables->strings, cursor_read_string(reply));
}

// An id below `count`, or NO_ID.
static uint32_t read_id(struct cursor *reply, uint32_t count)
{
    uint32_t id = cursor_read_u32(reply);
    reply->overrun |= id != NO_ID && id >= count;
    return reply->overrun ? NO_ID : id;
}

static void read_loop(struct cursor *reply, struct profile *tables, struct loop_info *loop)
{
    if (!(loop->depth = cursor_read_u32(reply)))
        return;
    loop->line = cursor_read_u32(reply);
    loop->packed_bits = (int32_t)cursor_read_u32(reply);
    loop->header = cursor_read_u64(reply);
    loop->vector_sets = read_string(reply, tables);
}

static void read_tables(struct cursor *reply, struct profile *tables)
{
    for (uint32_t remaining_count = cursor_read_u32(reply); remaining_count && !reply->overrun; remaining_count--) {
        struct file file = {.path = read_string(reply, tables)};
        file.md5 = read_string(reply, tables);
        ID_APPEND(&tables->files, &file);
    }
    for (uint32_t remaining_count = cursor_read_u32(reply); remaining_count && !reply->overrun; remaining_count--) {
        struct function function = {.name = read_string(reply, tables)};
        function.full_name = read_string(reply, tables);
        function.aliases = read_string(reply, tables);
        function.folded_names = read_string(reply, tables);
        function.discriminator = cursor_read_u64(reply);
        function.start_address = cursor_read_u64(reply);
        function.lambda_order = cursor_read_u64(reply);
        function.file = read_id(reply, tables->files.count);
        function.outlined_from = read_string(reply, tables);
        function.start_line = cursor_read_u32(reply);
        read_loop(reply, tables, &function.loop);
        ID_APPEND(&tables->functions, &function);
    }
    SCOPED(array) id_list depths = {};
    for (uint32_t remaining_count = cursor_read_u32(reply); remaining_count && !reply->overrun; remaining_count--) {
        struct frame frame = {.inlined_into = read_id(reply, tables->frames.count)};
        frame.function = read_id(reply, tables->functions.count);
        frame.file = read_id(reply, tables->files.count);
        frame.line = cursor_read_u32(reply);
        frame.copy_start = cursor_read_u64(reply);
        uint32_t depth = frame.inlined_into < depths.count ? depths.items[frame.inlined_into] + 1 : 1;
        reply->overrun |= frame.function == NO_ID || depth > INLINE_DEPTH_LIMIT;
        ARRAY_PUSH(&depths, depth);
        ID_APPEND(&tables->frames, &frame);
    }
}

static void read_lookup_result(struct cursor *reply, uint32_t frame_count, struct lookup *lookup)
{
    lookup->address = cursor_read_u64(reply);
    lookup->frame = read_id(reply, frame_count);
    lookup->level = cursor_read_u32(reply);
    lookup->is_examined = cursor_read_u8(reply);
    reply->overrun |= lookup->level >= LEVEL_COUNT || (lookup->level == LEVEL_NONE) != (lookup->frame == NO_ID);
}

bool symbolization_decode(struct symbolization *symbolization, const struct strbuf *bytes)
{
    struct profile *tables = &symbolization->tables;
    struct cursor reply = cursor_create(bytes->bytes, bytes->length, false);
    symbolization->problem_kind = read_string(&reply, tables);
    symbolization->problem = read_string(&reply, tables);
    symbolization->problem = *symbolization->problem ? symbolization->problem : nullptr;
    symbolization->pdb_path = read_string(&reply, tables);
    symbolization->pdb_path = *symbolization->pdb_path ? symbolization->pdb_path : nullptr;
    symbolization->rejects_file = cursor_read_u32(&reply);
    for (uint32_t remaining_count = cursor_read_u32(&reply); remaining_count && !reply.overrun; remaining_count--) {
        struct split_file file = {.unit_id = cursor_read_u64(&reply)};
        file.path = read_string(&reply, tables);
        ARRAY_PUSH(&symbolization->split_files, file);
    }
    read_tables(&reply, tables);
    struct cursor validation_cursor = reply;
    for (size_t i = 0; i < symbolization->lookup_count; i++)
        read_lookup_result(&validation_cursor, tables->frames.count, &(struct lookup){});
    if (validation_cursor.overrun || cursor_get_remaining(&reply) != symbolization->lookup_count * ENCODED_LOOKUP_SIZE)
        return false;
    for (size_t i = 0; i < symbolization->lookup_count; i++)
        read_lookup_result(&reply, tables->frames.count, &symbolization->lookups[i]);
    return true;
}

void symbolization_release(struct symbolization *symbolization)
{
    profile_release(&symbolization->tables);
    free(symbolization->split_files.items);
    *symbolization =
        (struct symbolization){.lookups = symbolization->lookups, .lookup_count = symbolization->lookup_count};
}
