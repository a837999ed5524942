#include "finalize/symbolize/loops/machine_loops.h"

#include "base/strbuf.h"
#include "finalize/symbolize/loops/jump_tables.h"
#include "finalize/symbolize/loops/loop_forest.h"
#include "schema/model/loops.h"

constexpr int PART_LIMIT = 8;

static bool has_cold_suffix(const struct symbol *part)
{
    return strstr(part->name, ".cold");
}

static bool has_overlap(const symbol_table *parts, const struct symbol *candidate)
{
    ARRAY_EACH(part, parts)
        if (symbol_has_address(part, candidate->address) || symbol_has_address(candidate, part->address))
            return true;
    return false;
}

static bool has_interior_jump(struct flow_graph *graph, const struct symbol *source, const symbol_table *parts)
{
    for (struct instruction instruction = {}; flow_graph_consume_budget(graph, DECODING_STEPS) &&
                                              code_image_decode_next(graph->image, source, &instruction);)
        ARRAY_EACH(part, parts)
            if (instruction_has_target(&instruction) && instruction.value != part->address &&
                symbol_has_address(part, instruction.value))
                return true;
    return false;
}

// A tail call targets a function's start. A jump into the middle, in either direction, links two partitions.
static bool add_parts(struct flow_graph *graph, symbol_table *parts)
{
    size_t previous_count = parts->count;
    ARRAY_SORT_BY_FIRST(&graph->exits);
    ARRAY_EACH(target, &graph->exits) {
        const struct symbol *candidate = code_image_find_function(graph->image, *target);
        bool is_repeated = target > graph->exits.items && target[-1] == *target;
        if (!candidate || is_repeated || parts->count == PART_LIMIT || has_overlap(parts, candidate))
            continue;
        bool can_be_cold = !*candidate->name || has_cold_suffix(candidate);
        if (*target != candidate->address || (can_be_cold && has_interior_jump(graph, candidate, parts)))
            ARRAY_PUSH(parts, *candidate);
    }
    symbol_table_sort(parts);
    return parts->count > previous_count;
}

static bool is_entered_from_other_part(const struct flow_graph *graph, const struct symbol *part)
{
    ARRAY_EACH(instruction, &graph->instructions)
        if (instruction_has_target(instruction) && instruction->value == part->address &&
            !symbol_has_address(part, instruction->address))
            return true;
    return false;
}

// Without other evidence the hot partition is the last one, since linkers place unlikely code first.
static const struct symbol *find_hot_part(const struct flow_graph *graph, const symbol_table *parts)
{
    for (size_t i = parts->count; i-- > 1;)
        if (!has_cold_suffix(&parts->items[i]) && !is_entered_from_other_part(graph, &parts->items[i]))
            return &parts->items[i];
    return parts->items;
}

static void collect_loop_instructions(const struct flow_graph *graph, const struct loop_forest *forest,
                                      const struct symbol *hot_part, struct machine_loops *detected_loops)
{
    ARRAY_EACH(cycle, &forest->cycles)
        ARRAY_PUSH(&detected_loops->loops,
                   (struct machine_loop){
                       .start = UINT64_MAX, .parent = cycle->parent, .depth = cycle->depth, .vector_sets = ""});
    ARRAY_EACH(instruction, &graph->instructions) {
        uint32_t id = forest->innermost_cycles[instruction - graph->instructions.items];
        if (id != NO_ID)
            ARRAY_PUSH(&detected_loops->instructions,
                       (struct loop_instruction){instruction->address, instruction->size, id});
        for (; id < detected_loops->loops.count; id = detected_loops->loops.items[id].parent) {
            uint64_t *start = &detected_loops->loops.items[id].start;
            if (*start == UINT64_MAX ||
                (symbol_has_address(hot_part, instruction->address) && !symbol_has_address(hot_part, *start)))
                *start = instruction->address;
        }
    }
    ARRAY_EACH(loop, &detected_loops->loops) {
        uint32_t header = forest->cycles.items[loop - detected_loops->loops.items].header;
        loop->header = header < graph->instructions.count ? graph->instructions.items[header].address : loop->start;
    }
}

struct vector_use {
    const char *isa_set;
    uint32_t loop, bits;
};

static int compare_vector_uses(const void *lhs, const void *rhs)
{
    const struct vector_use *a = lhs, *b = rhs;
    int order = strcmp(a->isa_set, b->isa_set);
    return order ? order : COMPARE(a->bits, b->bits);
}

// The evidence among the instructions of one loop.
struct vector_evidence {
    int32_t arithmetic_bits, logic_bits;
    bool accesses_vector, has_scalar, has_unknown;
};

static void add_evidence(struct vector_evidence *evidence, const struct instruction *instruction)
{
    int32_t bits = instruction->vector_bits ? instruction->vector_bits : PACKED_SCALABLE;
    if (instruction->vector_role == VECTOR_ARITHMETIC)
        evidence->arithmetic_bits = MAX(evidence->arithmetic_bits, bits);
    if (instruction->vector_role == VECTOR_LOGIC)
        evidence->logic_bits = MAX(evidence->logic_bits, bits);
    evidence->accesses_vector |= instruction->accesses_vector;
    evidence->has_scalar |= instruction->vector_role == VECTOR_SCALAR;
    evidence->has_unknown |= instruction->vector_role == VECTOR_UNKNOWN;
}

// Logic counts only in a loop that loads or stores whole vectors, and works on no single element.
static int32_t get_packed_bits(const struct vector_evidence *evidence)
{
    bool is_logic_counted = evidence->accesses_vector && !evidence->has_scalar;
    int32_t bits = MAX(evidence->arithmetic_bits, is_logic_counted ? evidence->logic_bits : PACKED_NONE);
    return bits == PACKED_NONE && evidence->has_unknown ? PACKED_UNKNOWN : bits;
}

// In VTune's form: "AVX(128); AVX(256); AVX2(256)".
static void describe_vectors(const struct flow_graph *graph, const struct loop_forest *forest,
                             struct string_pool *strings, struct machine_loops *detected_loops)
{
    SCOPED(id_table) ID_SET(struct vector_use) uses = {};
    SCOPED(memory) struct vector_evidence *evidence = NEW_ARRAY(struct vector_evidence, detected_loops->loops.count);
    ARRAY_EACH(instruction, &graph->instructions) {
        uint32_t id = forest->innermost_cycles[instruction - graph->instructions.items];
        if (id >= detected_loops->loops.count)
            continue;
        add_evidence(&evidence[id], instruction);
        if (instruction->vector_set)
            ID_INTERN(&uses, &(struct vector_use){instruction->vector_set, id, instruction->vector_bits});
    }
    for (size_t id = 0; id < detected_loops->loops.count; id++)
        detected_loops->loops.items[id].packed_bits = get_packed_bits(&evidence[id]);
    if (uses.count)
        qsort(uses.rows, uses.count, sizeof *uses.rows, compare_vector_uses);
    for (uint32_t id = 0; id < uses.count; id++) {
        const char **sets = &detected_loops->loops.items[uses.rows[id].loop].vector_sets;
        SCOPED_STRBUF(set_list);
        strbuf_append(&set_list, *sets);
        strbuf_append_item(&set_list, "; ", uses.rows[id].isa_set);
        if (uses.rows[id].bits)
            strbuf_appendf(&set_list, "(%u)", uses.rows[id].bits);
        *sets = string_pool_add(strings, set_list.bytes);
    }
}

// Data between the instructions is undecodable too, but control does not reach it.
static bool can_reach_undecodable(const struct flow_graph *graph, uint32_t entry)
{
    SCOPED(memory) bool *is_reached = NEW_ARRAY(bool, graph->nodes.count);
    SCOPED(array) id_list worklist = {};
    ARRAY_PUSH(&worklist, entry);
    while (worklist.count) {
        uint32_t node = worklist.items[--worklist.count];
        if (is_reached[node])
            continue;
        is_reached[node] = true;
        if (node < graph->instructions.count && graph->instructions.items[node].flow == FLOW_UNDECODABLE)
            return true;
        FLOW_EACH_OUT(edge, graph, node)
        ARRAY_PUSH(&worklist, graph->edges.items[edge].target);
    }
    return false;
}

bool detect_machine_loops(struct code_image *image, const struct symbol *function, uint64_t work_limit,
                          struct string_pool *strings, struct machine_loops *detected_loops)
{
    SCOPED_VALUE(flow_graph) struct flow_graph graph = {.image = image, .remaining_steps = work_limit};
    SCOPED(array) symbol_table parts = {};
    const struct symbol *hot_part;
    uint32_t entry;
    ARRAY_PUSH(&parts, *function);
    do {
        flow_graph_build(&graph, &parts);
        hot_part = find_hot_part(&graph, &parts);
        entry = flow_graph_find_instruction(&graph, hot_part->address);
        if (entry == NO_ID || !graph.remaining_steps)
            return false;
        connect_jump_tables(&graph, entry);
    } while (add_parts(&graph, &parts));
    if (can_reach_undecodable(&graph, entry))
        return false;
    SCOPED_VALUE(loop_forest) struct loop_forest forest = loop_forest_build(&graph, entry);
    if (!graph.remaining_steps)
        return false;
    collect_loop_instructions(&graph, &forest, hot_part, detected_loops);
    describe_vectors(&graph, &forest, strings, detected_loops);
    return true;
}

const struct loop_instruction *machine_loops_find_instruction(const struct machine_loops *detected_loops,
                                                              uint64_t address)
{
    size_t upper_bound = ARRAY_UPPER_BOUND(&detected_loops->instructions, address);
    const struct loop_instruction *instruction =
        upper_bound ? &detected_loops->instructions.items[upper_bound - 1] : nullptr;
    return instruction && address - instruction->address < instruction->size ? instruction : nullptr;
}

void machine_loops_release(struct machine_loops *detected_loops)
{
    free(detected_loops->loops.items);
    free(detected_loops->instructions.items);
}
