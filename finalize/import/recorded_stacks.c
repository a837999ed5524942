#include "finalize/import/recorded_stacks.h"

#include "schema/model/loops.h"
#include "schema/model/merge.h"

// A symbolized location has no file offset, so the id of this key is used as its offset.
struct location_key {
    uint64_t address;
    uint32_t frame, loop_frame;
};

struct stack_importer {
    struct profile *tables;
    const struct raw_frame *raw_frames;
    ID_SET(struct location_key) location_keys;
};

static uint32_t add_file(struct profile *tables, const char *path)
{
    return *path ? profile_add_file(tables, path, nullptr) : NO_ID;
}

static struct function make_function(struct profile *tables, const struct raw_frame *raw_frame, uint32_t module)
{
    return (struct function){.name = raw_frame->function,
                             .full_name = *raw_frame->full_name ? raw_frame->full_name : raw_frame->function,
                             .module = module,
                             .file = add_file(tables, raw_frame->function_file),
                             .start_address = raw_frame->function_start};
}

static uint32_t add_frame(struct profile *tables, const struct raw_frame *raw_frame, uint32_t module,
                          uint32_t outer_frame)
{
    struct frame frame = {outer_frame, profile_add_function(tables, make_function(tables, raw_frame, module)),
                          add_file(tables, raw_frame->file), raw_frame->line};
    return ID_INTERN(&tables->frames, &frame);
}

// Interns the inline chain `outer_frame`, `frame`, and the loops that enclose `raw_frame` from the outermost to the
// innermost. Returns NO_ID if its length would exceed INLINE_DEPTH_LIMIT.
static uint32_t add_loop_frames(struct stack_importer *importer, const struct raw_frame *raw_frame, struct frame frame,
                                uint32_t outer_frame)
{
    struct profile *tables = importer->tables;
    SCOPED(array) ARRAY(const struct raw_frame *) loops = {};
    while (raw_frame->enclosing_loop && loops.count < INLINE_DEPTH_LIMIT) {
        raw_frame = &importer->raw_frames[raw_frame->enclosing_loop - 1];
        ARRAY_PUSH(&loops, raw_frame);
    }
    size_t chain_length = loops.count + 1;
    uint32_t loop_depth = 0, module = tables->functions.rows[frame.function].module;
    for (uint32_t id = outer_frame; id != NO_ID; id = tables->frames.rows[id].inlined_into, chain_length++)
        loop_depth += frame_is_loop(tables, id);
    if (chain_length > INLINE_DEPTH_LIMIT)
        return NO_ID;
    frame.inlined_into = outer_frame;
    while (loops.count) {
        const struct raw_frame *loop = loops.items[--loops.count];
        struct function function = make_function(tables, loop, module);
        struct loop_name name;
        if (!loop_name_parse(loop->function, &name))
            continue;
        function.loop = (struct loop_info){0, loop->vector_sets, ++loop_depth,
                                           name.has_line ? (uint32_t)name.position : 0, PACKED_UNKNOWN};
        function.discriminator = make_loop_discriminator(function.start_address, loop_depth);
        struct frame enclosing_frame = {frame.inlined_into, frame.function, function.file, function.loop.line};
        frame.inlined_into = ID_INTERN(&tables->frames, &enclosing_frame);
        frame.function = profile_add_function(tables, function);
    }
    return ID_INTERN(&tables->frames, &frame);
}

static enum symbol_level get_symbol_level(const struct raw_frame *raw_frame)
{
    if (!*raw_frame->function)
        return LEVEL_NONE;
    if (raw_frame->has_placeholder_name)
        return LEVEL_BOUNDS;
    return raw_frame->line ? LEVEL_DEBUG_INFO : LEVEL_SYMBOLS;
}

// Returns the leaf location of `caller` if `raw_frame` can extend its inline chain, and otherwise nullptr.
static const struct location *find_inline_parent(const struct profile *tables, const struct raw_frame *raw_frame,
                                                 uint32_t module, uint32_t caller)
{
    if (!raw_frame->is_inlined || !*raw_frame->function || caller == NO_ID)
        return nullptr;
    const struct location *parent = &tables->locations.rows[tables->stacks.rows[caller].location];
    int inline_depth = 0;
    for (uint32_t id = parent->frame; id != NO_ID; id = tables->frames.rows[id].inlined_into)
        inline_depth++;
    return parent->module == module && inline_depth && inline_depth < INLINE_DEPTH_LIMIT ? parent : nullptr;
}

// An inlined frame replaces the leaf location of `caller`, so the result can have the same depth as `caller`.
static struct stack push_symbolized_frame(struct stack_importer *importer, const struct raw_frame *raw_frame,
                                          uint32_t module, uint32_t caller)
{
    struct profile *tables = importer->tables;
    const struct location *parent = find_inline_parent(tables, raw_frame, module, caller);
    uint32_t outer_frame = parent ? parent->frame : NO_ID;
    uint32_t outer_loop_frame = parent && parent->loop_frame != NO_ID ? parent->loop_frame : outer_frame;
    if (parent)
        caller = tables->stacks.rows[caller].caller;
    struct location_key key = {raw_frame->offset, NO_ID, NO_ID};
    if (*raw_frame->function) {
        key.frame = add_frame(tables, raw_frame, module, outer_frame);
        key.loop_frame = add_loop_frames(importer, raw_frame, tables->frames.rows[key.frame], outer_loop_frame);
    } else if (!*raw_frame->module) {
        module = MODULE_TABLE_UNMAPPED;
    }
    uint32_t location_id = profile_add_location(tables, module, ID_INTERN(&importer->location_keys, &key), false);
    struct location *location = &tables->locations.rows[location_id];
    location->address = key.address;
    location->frame = key.frame;
    location->loop_frame = key.loop_frame;
    location->level = get_symbol_level(raw_frame);
    return (struct stack){caller, location_id};
}

static struct stack push_frame(struct stack_importer *importer, const struct raw_frame *raw_frame, uint32_t module,
                               uint32_t caller)
{
    if (raw_frame->kind == RAW_FRAME_SYMBOLIZED)
        return push_symbolized_frame(importer, raw_frame, module, caller);
    uint64_t offset = raw_frame->kind == RAW_FRAME_SKIPPED ? STACK_END_SKIPPED : raw_frame->offset;
    return (struct stack){caller, profile_add_location(importer->tables, module, offset, raw_frame->is_return)};
}

static uint32_t add_module(struct module_table *module_table, const struct raw_frame *raw_frame)
{
    if (raw_frame->kind == RAW_FRAME_SYMBOLIZED)
        return module_table_add_symbolized_module(module_table, raw_frame->module);
    if (raw_frame->kind == RAW_FRAME_SKIPPED)
        return MODULE_TABLE_STACK_END;
    if (!*raw_frame->module && !*raw_frame->build_id)
        return MODULE_TABLE_UNMAPPED;
    // The extent of the mapping is not recorded, so its size is 0.
    struct raw_mapping mapping = {
        .kind = MAPPING_FILE, .path = raw_frame->module, .build_id = raw_frame->build_id, .checksum = ""};
    return module_table_add_mapping(module_table, &(struct sideband_event){.mapping = mapping}, NO_ID);
}

// Returns the id in the shared stack table of each stack of `tables`.
static uint32_t *intern_shared_stacks(const struct profile *tables, struct shared_tables *shared_tables)
{
    uint32_t *ids = id_map_create(tables->stacks.count);
    for (uint32_t id = 0; id < tables->stacks.count; id++) {
        struct stack stack = tables->stacks.rows[id];
        const struct location *location = &tables->locations.rows[stack.location];
        struct shared_location shared_key = {location->offset, location->module, (uint16_t)location->is_return};
        stack.location = SHARED_INTERN(&shared_tables->locations, &shared_key);
        stack.caller = id_map_get(ids, stack.caller);
        ids[id] = SHARED_INTERN(&shared_tables->stacks, &stack);
    }
    return ids;
}

void recorded_stacks_intern(struct recorded_stacks *stacks, struct shared_tables *shared_tables,
                            struct module_table *module_table)
{
    const struct recording *recording = shared_tables->recording;
    struct stack_importer importer = {.tables = &stacks->tables, .raw_frames = recording->frames.rows};
    SCOPED(memory) uint32_t *modules_by_frame = id_map_create(recording->frames.count);
    SCOPED(memory) uint32_t *local_ids = id_map_create(recording->stacks.count);
    for (uint32_t id = 0; id < recording->stacks.count; id++) {
        const struct raw_stack *raw_stack = &recording->stacks.rows[id];
        const struct raw_frame *raw_frame = &recording->frames.rows[raw_stack->frame];
        uint32_t *module = &modules_by_frame[raw_stack->frame];
        if (*module == NO_ID)
            *module = add_module(module_table, raw_frame);
        struct stack stack = push_frame(&importer, raw_frame, *module, id_map_get(local_ids, raw_stack->caller));
        local_ids[id] = ID_INTERN(&stacks->tables.stacks, &stack);
    }
    id_table_release(&importer.location_keys.table);
    SCOPED(memory) uint32_t *shared_ids = intern_shared_stacks(&stacks->tables, shared_tables);
    stacks->shared_ids = id_map_create(recording->stacks.count);
    for (uint32_t id = 0; id < recording->stacks.count; id++)
        stacks->shared_ids[id] = shared_ids[local_ids[id]];
}

void recorded_stacks_apply_symbols(struct recorded_stacks *stacks, const struct module_table *module_table,
                                   struct profile *profile)
{
    for (uint32_t id = 0; id < module_table->profile.modules.count; id++)
        profile_add_module(&stacks->tables, module_table->profile.modules.rows[id]);
    profile_import_symbols(profile, &stacks->tables);
}

void recorded_stacks_release(struct recorded_stacks *stacks)
{
    profile_release(&stacks->tables);
    free(stacks->shared_ids);
}
