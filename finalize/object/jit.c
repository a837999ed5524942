#include "finalize/object/jit.h"

#include "base/cursor.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "finalize/object/jit_lines.h"
#include "finalize/object/symbol_map_lines.h"

constexpr int DUMP_MAGIC = 0x4a695444;
constexpr int DUMP_FLAGS_OFFSET = 32;
constexpr int DUMP_USES_CYCLE_COUNTER = 1;
constexpr int DUMP_HEADER_SIZE = 40;
constexpr int RECORD_HEADER_SIZE = 16;
constexpr int CODE_LOAD = 0;
constexpr int CODE_MOVE = 1;
constexpr int CODE_DEBUG_INFO = 2;
constexpr int CODE_CLOSE = 3;
constexpr int CODE_UNWINDING_INFO = 4;
constexpr int MAP_HEAD_SIZE = 1 << 12;
// A larger size in a perf map is the result of two lines that were spliced together.
constexpr uint64_t MAP_SYMBOL_SIZE_LIMIT = UINT32_MAX;

struct indexed_load {
    uint64_t index;
    size_t position;
};

// After three sizes comes an .eh_frame, and then its index, which is of no use here.
static struct cursor read_eh_frame(struct cursor body)
{
    uint64_t size = cursor_read_u64(&body), index_size = cursor_read_u64(&body);
    cursor_skip(&body, 8);
    return cursor_read_slice(&body, size - MIN(size, index_size));
}

bool jit_read_dump(const struct strbuf *content, code_loads *loads, struct jit_dump_status *status)
{
    struct cursor dump = cursor_create(content->bytes, content->length, false);
    dump.is_swapped = cursor_read_u32_at(dump, 0) != DUMP_MAGIC;
    if (cursor_read_u32_at(dump, 0) != DUMP_MAGIC)
        return false;
    struct cursor frames = {}, debug_record = {}; // For the next load.
    *status = (struct jit_dump_status){.is_monotonic =
                                           !(cursor_read_u64_at(dump, DUMP_FLAGS_OFFSET) & DUMP_USES_CYCLE_COUNTER)};
    bool is_closed = false;
    SCOPED(id_table) ID_TABLE(struct indexed_load, position) by_index = {};
    cursor_skip(&dump, MAX(cursor_read_u32_at(dump, 8), DUMP_HEADER_SIZE));
    for (uint32_t size;
         (size = cursor_read_u32_at(dump, 4)) >= RECORD_HEADER_SIZE && size <= cursor_get_remaining(&dump);) {
        struct cursor record = cursor_read_slice(&dump, size);
        uint32_t type = cursor_read_u32_at(record, 0);
        is_closed = type == CODE_CLOSE;
        if (type == CODE_DEBUG_INFO)
            debug_record = cursor_seek(record, RECORD_HEADER_SIZE);
        if (type == CODE_UNWINDING_INFO)
            frames = read_eh_frame(cursor_seek(record, RECORD_HEADER_SIZE));
        struct code_load load = {.time = cursor_read_u64_at(record, 8)};
        cursor_skip(&record, RECORD_HEADER_SIZE + (type == CODE_MOVE ? 24 : 16));
        load.address = cursor_read_u64(&record);
        load.size = cursor_read_u64(&record);
        struct indexed_load key = {.index = cursor_read_u64(&record)};
        uint32_t moved_id = type == CODE_MOVE ? ID_FIND(&by_index, &key) : NO_ID;
        if (type == CODE_LOAD) {
            load.frames = cursor_read_slice(&frames, cursor_get_remaining(&frames));
            if (cursor_read_u64_at(debug_record, 0) == load.address)
                load.debug_record = cursor_read_slice(&debug_record, cursor_get_remaining(&debug_record));
            load.name = cursor_read_string(&record);
            load.offset = (uint64_t)(record.next - (const uint8_t *)content->bytes);
            if (record.overrun || load.size > cursor_get_remaining(&record))
                continue;
            ID_ROW(&by_index, &key)->position = loads->count;
        } else if (moved_id < by_index.count && loads->items && !record.overrun) {
            const struct code_load *first = &loads->items[by_index.rows[moved_id].position];
            load = (struct code_load){first->offset, load.time,     load.address,       first->size,
                                      first->name,   first->frames, first->debug_record};
        } else {
            continue;
        }
        ARRAY_PUSH(loads, load);
    }
    status->is_truncated = dump.overrun || (cursor_get_remaining(&dump) && !is_closed);
    status->valid_size = dump.overrun ? 0 : content->length - cursor_get_remaining(&dump);
    return true;
}

// A hole is a run of zero bytes. If the line at `*next` has one, moves `*next` past the last, since the text before it
// may end in the middle of a name.
static bool skip_hole(const struct strbuf *content, char **next)
{
    size_t remaining_count = content->length - (size_t)(*next - content->bytes);
    const char *newline = memchr(*next, '\n', remaining_count);
    char *last_zero = memrchr(*next, '\0', newline ? (size_t)(newline - *next) : remaining_count);
    *next = last_zero ? last_zero + 1 : *next;
    return last_zero != nullptr;
}

// A line is "START SIZE NAME", in hex. An unterminated line may be truncated. Returns whether the map has a hole.
static bool read_map(struct strbuf *content, symbol_table *table)
{
    bool has_hole = false;
    size_t address_width = 0; // In the last complete line.
    for (char *next = content->bytes; next;) {
        bool follows_hole = skip_hole(content, &next);
        has_hole |= follows_hole;
        char *line = symbol_map_read_line(content, &next), *remainder = line;
        if (!line)
            break;
        struct symbol symbol = {};
        if (!symbol_map_read_hex(&remainder, &symbol.address))
            continue;
        size_t width = (size_t)(remainder - line);
        // A hole may end anywhere in a line, so only a start address of full width shows that the line is complete.
        if ((follows_hole && width < address_width) || !symbol_map_read_hex(&remainder, &symbol.size))
            continue;
        symbol.name = remainder + strspn(remainder, " \t");
        if (symbol.size && symbol.size <= MAP_SYMBOL_SIZE_LIMIT && symbol.name > remainder && *symbol.name) {
            ARRAY_PUSH(table, symbol);
            address_width = width;
        }
    }
    return has_hole;
}

bool jit_map_is_within_range(const char *path, uint64_t start, uint64_t end)
{
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    SCOPED_STRBUF(head);
    SCOPED(array) symbol_table table = {};
    strbuf_resize(&head, file_read(fd, strbuf_reserve(&head, MAP_HEAD_SIZE), MAP_HEAD_SIZE));
    read_map(&head, &table);
    ARRAY_EACH(symbol, &table)
        if (symbol->address < start || symbol->address >= end)
            return false;
    return table.count;
}

static void report_truncation(struct symbolization *symbolization, const char *display_path,
                              const struct jit_dump_status *status)
{
    if (status->is_truncated)
        symbolization_set_error(
            symbolization, KIND_NAME(JIT_MAP_INCOMPLETE),
            "%s is truncated: it has no complete record after byte %zu. Code that was compiled later has no "
            "name, or that of the code it replaced.",
            display_path, status->valid_size);
}

void jit_symbolize_addresses(struct strbuf *content, const char *display_path, struct symbolization *symbolization)
{
    SCOPED(array) code_loads loads = {};
    SCOPED(array) symbol_table table = {};
    struct jit_dump_status status;
    if (jit_read_dump(content, &loads, &status))
        report_truncation(symbolization, display_path, &status);
    else if (read_map(content, &table))
        symbolization_set_error(
            symbolization, KIND_NAME(JIT_MAP_INCOMPLETE),
            "%s is damaged: it has a hole of zero bytes. Code that was listed there has no name, or that of "
            "other code at its address.",
            display_path);
    ARRAY_EACH(load, &loads)
        ARRAY_PUSH(&table, (struct symbol){.address = load->address, .size = load->size, .name = load->name});
    symbol_table_sort(&table);
    symbol_table_drop_conflicts(&table);
    for (size_t i = 0; i < symbolization->lookup_count; i++)
        symbolization_resolve_lookup(symbolization, &symbolization->lookups[i], &table);
    jit_add_dump_lines(symbolization, &loads, LOOKUP_BY_ADDRESS);
}

void jit_annotate_offsets(const struct strbuf *content, const char *display_path, struct symbolization *symbolization)
{
    SCOPED(array) code_loads loads = {};
    struct jit_dump_status status;
    if (!jit_read_dump(content, &loads, &status))
        return;
    report_truncation(symbolization, display_path, &status);
    jit_add_dump_lines(symbolization, &loads, LOOKUP_BY_DUMP_OFFSET);
}
