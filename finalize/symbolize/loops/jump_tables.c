#include "finalize/symbolize/loops/jump_tables.h"

constexpr int ENTRY_LIMIT = 1 << 14;
constexpr int COPY_LIMIT = 8;
constexpr int BACKWARD_SCAN_LIMIT = 12;
constexpr int POINTER_SIZE = 8;

// A target is anchor + (entry << shift).
struct jump_table {
    uint64_t address, target_base;
    uint64_t length; // 0 if no bounds check was found.
    uint32_t dispatch_node, jump_count;
    uint8_t entry_size, shift;
    bool is_signed;
};

struct table_search {
    struct flow_graph *graph;
    ID_TABLE(struct jump_table, length) tables;
    ARRAY(uint64_t) boundaries; // Addresses that the code refers to. Each ends any table that precedes it.
    id_list unresolved_jumps, queue;
    ARRAY(uint32_t) visit_generations; // For each node, the generation of the last search that visited it.
    uint32_t generation;
};

static const struct instruction *get_instruction(const struct flow_graph *graph, uint32_t node)
{
    return node < graph->instructions.count ? &graph->instructions.items[node] : nullptr;
}

static void start_search(struct table_search *search)
{
    ARRAY_RESERVE(&search->visit_generations, search->graph->nodes.count);
    while (search->visit_generations.count < search->graph->nodes.count)
        ARRAY_PUSH(&search->visit_generations, 0);
    search->queue.count = 0;
    search->generation++;
}

static void enqueue_node(struct table_search *search, uint32_t node)
{
    if (search->visit_generations.items[node] != search->generation)
        ARRAY_PUSH(&search->queue, node);
    search->visit_generations.items[node] = search->generation;
}

// Returns the nearest reaching definition of register `register_number` before `user` that has a modeled effect, or
// nullptr. The search is breadth-first over the whole graph, since a table's address is often loaded outside the loop.
static const struct instruction *find_reaching_definition(struct table_search *search, const struct instruction *user,
                                                          uint8_t register_number)
{
    struct flow_graph *graph = search->graph;
    start_search(search);
    ARRAY_PUSH(&search->queue, (uint32_t)(user - graph->instructions.items));
    for (size_t i = 0; register_number != NO_REGISTER && i < search->queue.count; i++) {
        const struct instruction *instruction = get_instruction(graph, search->queue.items[i]);
        bool is_definition = i && instruction && (instruction->written_registers >> register_number & 1);
        if (is_definition && instruction->effect != EFFECT_OTHER)
            return instruction;
        FLOW_EACH_IN(edge, graph, search->queue.items[i])
        if (flow_graph_consume_budget(graph, 1) && !is_definition)
            enqueue_node(search, graph->edges.items[edge].source);
    }
    return nullptr;
}

// Follows register copies back to the value's origin, and adds their offsets to `*offset`.
static const struct instruction *find_value_origin(struct table_search *search, const struct instruction *instruction,
                                                   uint64_t *offset)
{
    for (int copy_count = 0; instruction && instruction->effect == EFFECT_OFFSET && copy_count < COPY_LIMIT;
         copy_count++) {
        *offset += instruction->value;
        instruction = find_reaching_definition(search, instruction, instruction->base);
    }
    return instruction;
}

static bool find_constant(struct table_search *search, const struct instruction *user, uint8_t register_number,
                          uint64_t *value)
{
    *value = 0;
    const struct instruction *origin =
        find_value_origin(search, find_reaching_definition(search, user, register_number), value);
    if (!origin || origin->effect != EFFECT_CONSTANT)
        return false;
    *value += origin->value;
    return true;
}

// Returns a predecessor of `instruction` other than unreachable padding, or nullptr.
static const struct instruction *find_predecessor(const struct flow_graph *graph, const struct instruction *instruction)
{
    FLOW_EACH_IN(edge, graph, instruction - graph->instructions.items)
    {
        const struct instruction *predecessor = get_instruction(graph, graph->edges.items[edge].source);
        if (predecessor &&
            (!predecessor->is_padding || graph->nodes.items[graph->edges.items[edge].source].first_in_edge != NO_ID))
            return predecessor;
    }
    return nullptr;
}

static uint64_t find_table_bound(const struct flow_graph *graph, const struct instruction *instruction)
{
    enum range_check check = RANGE_CHECK_NONE;
    for (int step_count = 0; step_count < BACKWARD_SCAN_LIMIT && (instruction = find_predecessor(graph, instruction)) &&
                             instruction->flow != FLOW_CALL;
         step_count++) {
        if (instruction->flow == FLOW_BRANCH && (check || !instruction->range_check))
            break;
        if (instruction->flow == FLOW_BRANCH)
            check = instruction->range_check;
        if (check && instruction->effect == EFFECT_COMPARE)
            return instruction->value < ENTRY_LIMIT ? instruction->value + (check == RANGE_CHECK_INCLUSIVE) : 0;
    }
    return 0;
}

static bool match_table_load(struct table_search *search, const struct instruction *load, struct jump_table *table)
{
    if (!load || load->effect != EFFECT_INDEXED_LOAD)
        return false;
    table->address = 0;
    if (load->base != NO_REGISTER && !find_constant(search, load, load->base, &table->address) &&
        !find_constant(search, load, load->index, &table->address))
        return false;
    table->address += load->value;
    table->entry_size = load->entry_size;
    table->is_signed |= load->is_signed || load->entry_size == sizeof(int32_t);
    table->length = find_table_bound(search->graph, load);
    return true;
}

static bool match_relative_table(struct table_search *search, const struct instruction *sum, uint8_t base_register,
                                 uint8_t entry_register, struct jump_table *table)
{
    uint64_t offset = 0;
    *table = (struct jump_table){.shift = sum->shift, .is_signed = sum->is_signed};
    return match_table_load(search,
                            find_value_origin(search, find_reaching_definition(search, sum, entry_register), &offset),
                            table) &&
           !offset && find_constant(search, sum, base_register, &table->target_base);
}

static bool find_table(struct table_search *search, const struct instruction *jump, struct jump_table *table)
{
    uint64_t offset = 0;
    const struct instruction *origin = find_value_origin(search, jump, &offset);
    *table = (struct jump_table){};
    if (!origin || offset)
        return false;
    if (origin->effect == EFFECT_SUM)
        return match_relative_table(search, origin, origin->base, origin->index, table) ||
               match_relative_table(search, origin, origin->index, origin->base, table);
    return match_table_load(search, origin, table) && table->entry_size == POINTER_SIZE;
}

static uint64_t read_table_target(struct cursor *entries, const struct jump_table *table)
{
    uint64_t entry = table->entry_size == 1   ? cursor_read_u8(entries)
                     : table->entry_size == 2 ? cursor_read_u16(entries)
                     : table->entry_size == 4 ? cursor_read_u32(entries)
                                              : cursor_read_u64(entries);
    bool extends_sign = table->is_signed && table->entry_size && table->entry_size < POINTER_SIZE;
    uint64_t sign_bit = extends_sign ? UINT64_C(1) << (table->entry_size * 8 - 1) : 0;
    return table->target_base + (((entry ^ sign_bit) - sign_bit) << table->shift);
}

// Nearly any 1- or 2-byte entry yields a valid instruction, so reject targets that are reached only by fallthrough.
static bool is_likely_target(const struct flow_graph *graph, const struct jump_table *table, uint32_t node)
{
    uint32_t edge = graph->nodes.items[node].first_in_edge;
    bool is_fallthrough_only = edge != NO_ID && graph->edges.items[edge].next_in_edge == NO_ID &&
                               graph->edges.items[edge].source + 1 == node &&
                               !graph->instructions.items[node - 1].is_padding;
    return table->entry_size >= sizeof(int32_t) || !is_fallthrough_only;
}

// A table of unknown length ends at its first invalid target.
static void read_table(struct table_search *search, const struct jump_table *table)
{
    struct flow_graph *graph = search->graph;
    struct cursor entries = code_image_get_bytes(graph->image, table->address);
    size_t next_boundary = ARRAY_UPPER_BOUND(&search->boundaries, table->address);
    uint64_t length = table->length ? table->length : ENTRY_LIMIT;
    if (!table->length && next_boundary < search->boundaries.count)
        length = MIN(length, (search->boundaries.items[next_boundary] - table->address) / MAX(table->entry_size, 1));
    for (uint64_t i = 0; i < length && flow_graph_consume_budget(graph, DECODING_STEPS); i++) {
        uint64_t target = read_table_target(&entries, table);
        uint32_t node = flow_graph_find_instruction(graph, target);
        bool is_instruction = node != NO_ID && graph->instructions.items[node].address == target;
        if (entries.overrun || (!table->length && !(is_instruction && is_likely_target(graph, table, node))))
            break;
        if (is_instruction)
            flow_graph_add_edge(graph, table->dispatch_node, node);
        else
            ARRAY_PUSH(&graph->exits, target);
    }
}

// Returns whether it found a new table, whose edges may make the definition of another table's address reachable.
static bool resolve_pending_jumps(struct table_search *search)
{
    struct flow_graph *graph = search->graph;
    uint32_t first_new_id = search->tables.count;
    size_t unresolved_count = 0;
    ARRAY_EACH(jump, &search->unresolved_jumps) {
        struct jump_table candidate;
        if (!find_table(search, get_instruction(graph, *jump), &candidate)) {
            search->unresolved_jumps.items[unresolved_count++] = *jump;
            continue;
        }
        struct jump_table *table = ID_ROW(&search->tables, &candidate);
        if (!table->jump_count++) {
            table->dispatch_node = flow_graph_add_node(graph);
            ARRAY_PUSH(&search->boundaries, table->address);
        }
        table->length = table->length && candidate.length ? MAX(table->length, candidate.length) : 0;
        flow_graph_add_edge(graph, *jump, table->dispatch_node);
    }
    search->unresolved_jumps.count = unresolved_count;
    ARRAY_SORT_BY_FIRST(&search->boundaries);
    for (uint32_t id = first_new_id; id < search->tables.count; id++)
        read_table(search, &search->tables.rows[id]);
    return search->tables.count > first_new_id &&
           flow_graph_consume_budget(graph, search->boundaries.count * DECODING_STEPS);
}

static bool is_tail_call(const struct flow_graph *graph, const struct instruction *instruction)
{
    for (int step_count = 0; step_count < BACKWARD_SCAN_LIMIT && (instruction = find_predecessor(graph, instruction)) &&
                             instruction->flow == FLOW_FALLTHROUGH;
         step_count++)
        if (instruction->frees_stack)
            return true;
    return false;
}

static void mark_reachable_nodes(struct table_search *search, uint32_t start)
{
    search->queue.count = 0;
    enqueue_node(search, start);
    for (size_t i = 0; i < search->queue.count; i++)
        FLOW_EACH_OUT(edge, search->graph, search->queue.items[i])
    enqueue_node(search, search->graph->edges.items[edge].target);
}

static void connect_unresolved_jumps(struct table_search *search, uint32_t entry)
{
    struct flow_graph *graph = search->graph;
    uint32_t dispatch_node = flow_graph_add_node(graph);
    ARRAY_EACH(jump, &search->unresolved_jumps)
        if (!is_tail_call(graph, get_instruction(graph, *jump)))
            flow_graph_add_edge(graph, *jump, dispatch_node);
    for (uint32_t id = 0; id < search->tables.count; id++) {
        const struct jump_table *table = &search->tables.rows[id];
        bool is_empty =
            graph->nodes.items[table->dispatch_node].first_out_edge == NO_ID;        // Dynamic relocations may fill it.
        if (!is_empty && table->jump_count > 1 && table->entry_size == POINTER_SIZE) // An interpreter's labels.
            flow_graph_add_edge(graph, dispatch_node, table->dispatch_node);
        FLOW_EACH_IN(edge, graph, table->dispatch_node)
        if (is_empty && !is_tail_call(graph, get_instruction(graph, graph->edges.items[edge].source)))
            flow_graph_add_edge(graph, graph->edges.items[edge].source, dispatch_node);
    }
    if (graph->nodes.items[dispatch_node].first_in_edge == NO_ID)
        return;
    start_search(search);
    mark_reachable_nodes(search, entry);
    for (uint32_t node = 0; node < graph->instructions.count; node++) {
        if (search->visit_generations.items[node] != search->generation &&
            !graph->instructions.items[node].is_padding) {
            flow_graph_add_edge(graph, dispatch_node, node);
            mark_reachable_nodes(search, node);
        }
    }
}

void connect_jump_tables(struct flow_graph *graph, uint32_t entry)
{
    struct table_search search = {.graph = graph};
    ARRAY_EACH(instruction, &graph->instructions)
        if (instruction->flow == FLOW_COMPUTED_JUMP)
            ARRAY_PUSH(&search.unresolved_jumps, (uint32_t)(instruction - graph->instructions.items));
    if (!search.unresolved_jumps.count)
        return;
    // Skip page-aligned constants, which may be adrp results that lack their low bits.
    constexpr int PAGE_SIZE = 4096;
    ARRAY_EACH(instruction, &graph->instructions)
        if (instruction->effect == EFFECT_CONSTANT && instruction->value % PAGE_SIZE)
            ARRAY_PUSH(&search.boundaries, instruction->value);
    while (resolve_pending_jumps(&search))
        continue;
    connect_unresolved_jumps(&search, entry);
    id_table_release(&search.tables.table);
    free(search.boundaries.items);
    free(search.unresolved_jumps.items);
    free(search.queue.items);
    free(search.visit_generations.items);
}
