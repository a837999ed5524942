#include "finalize/symbolize/loops/loop_frames.h"

#include "schema/model/loops.h"

#include <inttypes.h>

// An instruction's frames, outermost first.
typedef ARRAY(struct frame) frame_chain;

struct loop_scope {
    frame_chain scope;     // The inline chain to its enclosing function. The last frame has the loop's line.
    uint32_t function;     // The loop's function id, or NO_ID if its code is unnamed.
    uint32_t parent_frame; // The frame that encloses the loop's frame.
};

struct loop_frames {
    const struct machine_loops *detected_loops;
    struct symbolization *symbolization;
    struct loop_scope *loops;
    frame_chain chain;
};

static const struct lookup *find_lookup(const struct symbolization *symbolization, uint64_t address)
{
    return &symbolization->lookups[array_find_upper_bound(symbolization->lookups, symbolization->lookup_count,
                                                          sizeof *symbolization->lookups, address) -
                                   1];
}

static void read_chain(const struct symbolization *symbolization, uint64_t address, frame_chain *chain)
{
    const struct frame *frames = symbolization->tables.frames.rows;
    uint32_t innermost_frame = find_lookup(symbolization, address)->frame;
    size_t length = 0;
    for (uint32_t id = innermost_frame; id != NO_ID; id = frames[id].inlined_into)
        length++;
    ARRAY_RESERVE(chain, length);
    chain->count = length;
    for (uint32_t id = innermost_frame; length; id = frames[id].inlined_into)
        chain->items[--length] = frames[id];
}

static void copy_chain(frame_chain *destination, const frame_chain *source)
{
    destination->count = 0;
    ARRAY_EACH(frame, source)
        ARRAY_PUSH(destination, *frame);
}

// Returns the length of the common prefix of two inline chains: the same functions, inlined at the same lines. The
// outermost frame always matches, since a cold partition may have a different name.
static size_t get_common_prefix_length(const frame_chain *a, const frame_chain *b)
{
    size_t length = 1, limit = MIN(a->count, b->count);
    while (length < limit && a->items[length].function == b->items[length].function &&
           a->items[length - 1].line == b->items[length - 1].line)
        length++;
    return MIN(length, limit);
}

// Prefers a line in the function's own file to one in an included file, and then the lower line.
static bool is_better_line(const struct profile *tables, const struct frame *candidate,
                           const struct frame *current_frame)
{
    uint32_t function_file = tables->functions.rows[current_frame->function].file;
    if (!candidate->line || candidate->function != current_frame->function)
        return false;
    if (!current_frame->line)
        return true;
    return (candidate->file == function_file) != (current_frame->file == function_file)
               ? candidate->file == function_file
               : candidate->file == current_frame->file && candidate->line < current_frame->line;
}

typedef void chain_visitor(const struct loop_frames *frames, frame_chain *scope);

static void narrow_scope(const struct loop_frames *frames, frame_chain *scope)
{
    if (!scope->count)
        copy_chain(scope, &frames->chain);
    scope->count = get_common_prefix_length(scope, &frames->chain);
}

static void update_lowest_line(const struct loop_frames *frames, frame_chain *scope)
{
    const struct frame *candidate = &frames->chain.items[scope->count - 1];
    if (is_better_line(&frames->symbolization->tables, candidate, &ARRAY_LAST(scope)))
        ARRAY_LAST(scope) = *candidate;
}

// Instructions without a line are compiler-generated, and do not affect a loop's scope.
static void visit_lines(struct loop_frames *frames, chain_visitor *visit)
{
    ARRAY_EACH(instruction, &frames->detected_loops->instructions) {
        read_chain(frames->symbolization, instruction->address, &frames->chain);
        if (!frames->chain.count || !ARRAY_LAST(&frames->chain).line)
            continue;
        for (uint32_t id = instruction->loop; id != NO_ID; id = frames->detected_loops->loops.items[id].parent)
            visit(frames, &frames->loops[id].scope);
    }
}

static void assign_fallback_scope(struct loop_frames *frames, uint32_t id)
{
    const struct machine_loop *loop = &frames->detected_loops->loops.items[id];
    frame_chain *scope = &frames->loops[id].scope;
    if (loop->parent == NO_ID) {
        read_chain(frames->symbolization, loop->start, scope);
        scope->count = MIN(scope->count, 1);
    } else {
        copy_chain(scope, &frames->loops[loop->parent].scope);
    }
    if (scope->count)
        ARRAY_LAST(scope).line = 0;
}

// Interns `chain` with the frames of loop `id` and its parent loops inserted. NO_ID inserts none.
static uint32_t intern_loop_frames(struct loop_frames *frames, uint32_t id, const frame_chain *chain)
{
    struct profile *tables = &frames->symbolization->tables;
    uint32_t frame_id = NO_ID;
    size_t next_index = 0;
    if (id != NO_ID) {
        const struct loop_scope *loop = &frames->loops[id];
        bool is_in_scope = get_common_prefix_length(&loop->scope, chain) == loop->scope.count;
        struct frame frame_position =
            is_in_scope ? chain->items[loop->scope.count - 1] : (struct frame){.file = ARRAY_LAST(&loop->scope).file};
        frame_id = ID_INTERN(&tables->frames, &(struct frame){loop->parent_frame, loop->function, frame_position.file,
                                                              frame_position.line});
        next_index = is_in_scope ? loop->scope.count : chain->count;
    }
    for (; next_index < chain->count; next_index++) {
        struct frame frame = chain->items[next_index];
        frame.inlined_into = frame_id;
        frame_id = ID_INTERN(&tables->frames, &frame);
    }
    return frame_id;
}

// A loop's sort key within its function: its line or, without one, its address.
struct loop_position {
    uint64_t function, line_or_address;
    uint32_t depth, loop;
};

static int compare_positions(const void *lhs, const void *rhs)
{
    const struct loop_position *a = lhs, *b = rhs;
    int order = COMPARE(a->function, b->function);
    order = order ? order : COMPARE(a->line_or_address, b->line_or_address);
    return order ? order : COMPARE(a->depth, b->depth);
}

// Each order is the number of distinct loop positions in the function (high 32 bits) and the loop's ordinal among them.
// Comparisons use it to match a loop whose line has changed.
static void assign_loop_orders(const struct loop_position *first, const struct loop_position *end, uint64_t *orders)
{
    uint64_t count = 0;
    for (const struct loop_position *position = first; position < end; position++) {
        count += position == first || position->line_or_address != position[-1].line_or_address;
        orders[position->loop] = count;
    }
    for (const struct loop_position *position = first; position < end; position++)
        orders[position->loop] |= count << 32;
}

static uint64_t *compute_loop_orders(const struct loop_frames *frames)
{
    SCOPED(array) ARRAY(struct loop_position) positions = {};
    uint64_t *orders = NEW_ARRAY(uint64_t, frames->detected_loops->loops.count);
    for (uint32_t id = 0; id < frames->detected_loops->loops.count; id++) {
        const struct machine_loop *loop = &frames->detected_loops->loops.items[id];
        if (!frames->loops[id].scope.count)
            continue;
        const struct frame *enclosing_function = &ARRAY_LAST(&frames->loops[id].scope);
        ARRAY_PUSH(&positions, (struct loop_position){enclosing_function->function,
                                                      enclosing_function->line ? enclosing_function->line : loop->start,
                                                      loop->depth, id});
    }
    ARRAY_SORT(&positions, compare_positions);
    for (size_t first = 0, end = 0; first < positions.count; first = end) {
        while (end < positions.count && positions.items[end].function == positions.items[first].function)
            end++;
        assign_loop_orders(positions.items + first, positions.items + end, orders);
    }
    return orders;
}

static const char *format_loop_name(struct profile *tables, uint32_t line, uint64_t start, const char *function_name)
{
    return line ? string_pool_format(&tables->strings, LOOP_AT_LINE "%u" LOOP_IN "%s]", line, function_name)
                : string_pool_format(&tables->strings, LOOP_AT_ADDRESS "%" PRIx64 LOOP_IN "%s]", start, function_name);
}

static void add_function(struct loop_frames *frames, uint32_t id, uint64_t order)
{
    const struct machine_loop *loop = &frames->detected_loops->loops.items[id];
    struct loop_scope *loop_scope = &frames->loops[id];
    struct profile *tables = &frames->symbolization->tables;
    bool is_in_named_code =
        loop_scope->scope.count && (loop->parent == NO_ID || frames->loops[loop->parent].function != NO_ID);
    loop_scope->function = NO_ID;
    if (!is_in_named_code)
        return;
    struct frame frame_position = ARRAY_LAST(&loop_scope->scope);
    struct function enclosing_function = tables->functions.rows[frame_position.function];
    struct function function = {
        .name = format_loop_name(tables, frame_position.line, loop->start, enclosing_function.name),
        .full_name = format_loop_name(tables, frame_position.line, loop->start, enclosing_function.full_name),
        .discriminator = make_loop_discriminator(loop->start, loop->depth),
        .file = frame_position.line ? frame_position.file : enclosing_function.file,
        .start_address = loop->start,
        .lambda_order = order,
        .loop = {loop->header, loop->vector_sets, loop->depth, frame_position.line, loop->packed_bits}};
    loop_scope->function = profile_add_function(tables, function);
    loop_scope->parent_frame = intern_loop_frames(frames, loop->parent, &loop_scope->scope);
}

struct loop_frames *loop_frames_create(const struct machine_loops *detected_loops, struct symbolization *symbolization)
{
    struct loop_frames *frames = NEW(struct loop_frames);
    *frames = (struct loop_frames){.detected_loops = detected_loops,
                                   .symbolization = symbolization,
                                   .loops = NEW_ARRAY(struct loop_scope, detected_loops->loops.count)};
    // Start from the chain at the loop's start address, so that the loop is named after the hot partition.
    for (uint32_t id = 0; id < detected_loops->loops.count; id++) {
        frame_chain *scope = &frames->loops[id].scope;
        read_chain(symbolization, detected_loops->loops.items[id].start, scope);
        scope->count = scope->count && ARRAY_LAST(scope).line ? scope->count : 0;
    }
    visit_lines(frames, narrow_scope);
    visit_lines(frames, update_lowest_line);
    for (uint32_t id = 0; id < detected_loops->loops.count; id++)
        if (!frames->loops[id].scope.count)
            assign_fallback_scope(frames, id);
    SCOPED(memory) uint64_t *orders = compute_loop_orders(frames);
    for (uint32_t id = 0; id < detected_loops->loops.count; id++)
        add_function(frames, id, orders[id]);
    return frames;
}

void loop_frames_resolve_lookup(struct loop_frames *frames, struct lookup *lookup)
{
    const struct loop_instruction *instruction =
        machine_loops_find_instruction(frames->detected_loops, lookup->address);
    read_chain(frames->symbolization, instruction->address, &frames->chain);
    lookup->is_examined = frames->chain.count && frames->loops[instruction->loop].function != NO_ID;
    if (!lookup->is_examined)
        return;
    lookup->frame = intern_loop_frames(frames, instruction->loop, &frames->chain);
    lookup->level = find_lookup(frames->symbolization, instruction->address)->level;
}

void loop_frames_destroy(struct loop_frames *frames)
{
    if (!frames)
        return;
    for (size_t id = 0; id < frames->detected_loops->loops.count; id++)
        free(frames->loops[id].scope.items);
    free(frames->loops);
    free(frames->chain.items);
    free(frames);
}
