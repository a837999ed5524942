#include "reporter/diff/moves.h"

#include <math.h>

// A link counts as removed or added if its size on one side is at most this fraction of its size on the other.
constexpr double RESIDUAL_FRACTION = 0.1;
constexpr double MIN_REPORTED_FRACTION = 0.25;

struct collector {
    const struct diff_input *input;
    enum diff_side first_side;
    const double *scales;
};

static void add_link(link_table *links, const struct collector *collector, uint64_t from, uint64_t to,
                     const struct sample_sum *sums)
{
    const struct diff_input *input = collector->input;
    struct link *link = ID_ROW(links, &(struct link){.from = from, .to = to});
    for (size_t profile_index = 0; profile_index < input->profile_set->profile_count; profile_index++)
        link->sizes[collector->first_side + profile_index] +=
            collector->scales[profile_index] *
            (double)diff_input_get_weight(input, sums[profile_index * input->value_types->list.count]);
}

static bool has_functions(const struct grouping_list *grouping)
{
    return grouping_list_contains(grouping, BY_FUNCTION) || grouping_list_contains(grouping, BY_FUNCTION_ONLY) ||
           grouping_list_contains(grouping, BY_SOURCE_FUNCTION);
}

[[nodiscard]] static struct error *collect_name_links(struct moves *moves, const struct collector *collector)
{
    const struct grouping_list *grouping = collector->input->grouping;
    struct grouping_list function_grouping = *grouping, non_code_grouping = grouping_list_filter(grouping, false);
    SCOPED_VALUE(aggregate) struct aggregate parts = {};
    grouping_list_add(&function_grouping, &groupings[BY_FUNCTION]);
    TRY(query_run(collector->input->subset,
                  &(struct query){QUERY_FLAT, function_grouping, collector->input->value_types}, &parts));
    AGGREGATE_EACH_CHILD(part, &parts, AGGREGATE_ROOT) {
        const struct sample_ref *sample_ref = &parts.nodes.rows[part].sample_ref;
        const struct sample_sum *sums = aggregate_get_self(&parts, part);
        uint64_t row = grouping_list_get_key(grouping, sample_ref),
                 context_key = grouping_list_get_key(&non_code_grouping, sample_ref);
        add_link(&moves->names.table, collector,
                 hash_combine(context_key, hash_string(sample_ref_get_function(sample_ref)->name)), row, sums);
        if (!has_functions(grouping))
            continue;
        add_link(&moves->modules.table, collector,
                 hash_combine(context_key, grouping_get_key(&groupings[BY_MODULE], sample_ref)), row, sums);
        add_link(&moves->builds.table, collector, row, hash_string(sample_ref_get_module(sample_ref)->name), sums);
    }
    return nullptr;
}

static void collect_build_links(struct moves *moves, const struct collector *collector)
{
    const struct profile_set *profile_set = collector->input->profile_set;
    for (size_t profile_index = 0; profile_index < profile_set->profile_count; profile_index++) {
        const struct profile *profile = &profile_set->profiles[profile_index]->profile;
        for (uint32_t id = 0; id < profile->modules.count; id++) {
            const struct module *module = &profile->modules.rows[id];
            struct link build = {.from = hash_string(module->name), .to = hash_string(module->build_id)};
            if (*module->build_id)
                ID_ROW(&moves->builds.table, &build)->sizes[collector->first_side + profile_index] = 1;
        }
    }
}

[[nodiscard]] static struct error *collect_call_links(struct moves *moves, const struct collector *collector)
{
    const struct grouping_list *grouping = collector->input->grouping;
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    TRY(query_run(collector->input->subset, &(struct query){QUERY_STACKS, *grouping, collector->input->value_types},
                  &tree));
    bool has_function_rows = has_functions(grouping);
    SCOPED(memory) uint64_t *rows = NEW_ARRAY(uint64_t, tree.nodes.count);
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree.nodes.count; id++) {
        const struct node *node = &tree.nodes.rows[id];
        if (node->level)
            continue;
        rows[id] = grouping_list_get_key(grouping, &node->sample_ref);
        add_link(&moves->frames, collector, rows[id], rows[id], aggregate_get_total(&tree, id));
        bool has_caller = node->parent != AGGREGATE_ROOT && !tree.nodes.rows[node->parent].level;
        if (has_function_rows && has_caller && rows[node->parent] != rows[id])
            add_link(&moves->calls.table, collector, rows[node->parent], rows[id], aggregate_get_total(&tree, id));
    }
    return nullptr;
}

struct error *moves_collect_links(struct moves *moves, const struct diff_input *input, enum diff_side first_side,
                                  const double *scales)
{
    struct collector collector = {input, first_side, scales};
    if (!grouping_list_filter(input->grouping, true).count)
        return nullptr;
    TRY(collect_name_links(moves, &collector));
    collect_build_links(moves, &collector);
    return collect_call_links(moves, &collector);
}

void moves_average_links(struct moves *moves, const size_t run_counts[DIFF_SIDE_COUNT])
{
    link_table *tables[] = {&moves->calls.table, &moves->names.table, &moves->modules.table};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (uint32_t id = 0; id < tables[i]->count; id++)
            for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++)
                tables[i]->rows[id].sizes[side] /= (double)MAX(run_counts[side], 1);
}

static int compare_links(const void *left, const void *right)
{
    const struct link *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

static void sort_links(struct links *links)
{
    if (links->by_from.count == links->table.count)
        return;
    for (uint32_t id = 0; id < links->table.count; id++) {
        const struct link *link = &links->table.rows[id];
        ARRAY_PUSH(&links->by_from, *link);
        ARRAY_PUSH(&links->by_to, (struct link){link->to, link->from, {link->sizes[0], link->sizes[1]}});
    }
    ARRAY_SORT(&links->by_from, compare_links);
    ARRAY_SORT(&links->by_to, compare_links);
}

// Returns a borrowed range of the sorted list: the links whose `from` is `key`.
static link_list find_links_from_key(const link_list *sorted_links, uint64_t key)
{
    size_t first = key ? ARRAY_UPPER_BOUND(sorted_links, key - 1) : 0, end = ARRAY_UPPER_BOUND(sorted_links, key);
    return (link_list){.items = end > first ? sorted_links->items + first : nullptr, .count = end - first};
}

static double get_link_growth(const struct link *link)
{
    return link->sizes[DIFF_TARGET] - link->sizes[DIFF_BASELINE];
}

static bool is_link_removed(const struct link *link)
{
    return get_link_growth(link) < 0 && link->sizes[DIFF_TARGET] <= RESIDUAL_FRACTION * link->sizes[DIFF_BASELINE];
}

static bool is_link_added(const struct link *link)
{
    return get_link_growth(link) > 0 && link->sizes[DIFF_BASELINE] <= RESIDUAL_FRACTION * link->sizes[DIFF_TARGET];
}

// Adds `size` to `move`, whose source is the row with the largest contribution.
static void add_move_source(struct move *move, double *largest_size, uint64_t source, double size)
{
    move->size += size;
    if (size > *largest_size) {
        *largest_size = size;
        move->source = source;
    }
}

static bool is_same_build(const struct moves *moves, uint64_t key)
{
    link_list modules = find_links_from_key(&moves->builds.by_from, key);
    ARRAY_EACH(module, &modules) {
        link_list builds = find_links_from_key(&moves->builds.by_from, module->to);
        ARRAY_EACH(build, &builds)
            if (build->sizes[DIFF_TARGET] > 0 && build->sizes[DIFF_BASELINE] > 0)
                return true;
    }
    return false;
}

static struct move find_move_from_same_name(const struct moves *moves, uint64_t key)
{
    struct move move = {.kind = MOVE_FROM_SAME_NAME};
    double largest_size = 0;
    link_list names = find_links_from_key(&moves->names.by_to, key);
    ARRAY_EACH(name, &names) {
        if (!is_link_added(name))
            continue;
        const struct link *nearest_link = nullptr;
        link_list row_links = find_links_from_key(&moves->names.by_from, name->to);
        ARRAY_EACH(row_link, &row_links)
            if (is_link_removed(row_link) &&
                (!nearest_link || fabs(get_link_growth(row_link) + get_link_growth(name)) <
                                      fabs(get_link_growth(nearest_link) + get_link_growth(name))))
                nearest_link = row_link;
        if (nearest_link)
            add_move_source(&move, &largest_size, nearest_link->to,
                            fmin(get_link_growth(name), -get_link_growth(nearest_link)));
    }
    return move;
}

// The callees of an inlined function become callees of its caller, so added calls are subtracted from removed calls.
static struct move find_move_from_callees(const struct moves *moves, uint64_t key)
{
    struct move move = {.kind = MOVE_FROM_CALLEE};
    double largest_size = 0;
    if (is_same_build(moves, key))
        return move;
    link_list calls = find_links_from_key(&moves->calls.by_from, key);
    ARRAY_EACH(call, &calls)
        if (is_link_removed(call) || is_link_added(call))
            add_move_source(&move, &largest_size, call->to, -get_link_growth(call));
    return move;
}

static struct move find_move_from_callers(const struct moves *moves, const struct row_value_lookup *rows, uint64_t key)
{
    struct move move = {.kind = MOVE_FROM_CALLER};
    double largest_size = 0;
    link_list calls = find_links_from_key(&moves->calls.by_to, key);
    ARRAY_EACH(call, &calls) {
        struct row_values caller = rows->find_values(rows->context, call->to);
        if (is_link_added(call) && caller.baseline > caller.target && !is_same_build(moves, call->to))
            add_move_source(&move, &largest_size, call->to,
                            fmin(get_link_growth(call), caller.baseline - caller.target));
    }
    return move;
}

// Frame-pointer unwinding skips the caller of a frameless function, so a callee may have appeared as a sibling.
static bool may_be_related(struct moves *moves, uint64_t key, uint64_t other_key)
{
    link_list calls = find_links_from_key(&moves->calls.by_to, other_key);
    ARRAY_EACH(call, &calls)
        if (ID_FIND(&moves->calls.table, &(struct link){.from = call->to, .to = key}) != NO_ID)
            return true;
    return !calls.count;
}

// A heuristic, so `growth` must match the size of one removed row, or the sum of all removed rows.
static struct move find_move_from_removed_rows(struct moves *moves, uint64_t key, double growth)
{
    struct move combined_move = {.kind = MOVE_FROM_REMOVED_ROW}, nearest_move = combined_move;
    double largest_size = 0;
    link_list modules = find_links_from_key(&moves->modules.by_to, key);
    ARRAY_EACH(module, &modules) {
        link_list module_rows = find_links_from_key(&moves->modules.by_from, module->to);
        ARRAY_EACH(row, &module_rows) {
            if (row->sizes[DIFF_TARGET] > 0 || !may_be_related(moves, key, row->to))
                continue;
            add_move_source(&combined_move, &largest_size, row->to, -get_link_growth(row));
            if (fabs(-get_link_growth(row) - growth) < fabs(nearest_move.size - growth))
                nearest_move = (struct move){MOVE_FROM_REMOVED_ROW, row->to, -get_link_growth(row), false};
        }
    }
    // A sum of many small rows that only one side sampled by chance does not explain the growth.
    bool is_combined_nearer = fabs(combined_move.size - growth) < fabs(nearest_move.size - growth) &&
                              largest_size >= MIN_REPORTED_FRACTION * growth;
    struct move move = is_combined_nearer ? combined_move : nearest_move;
    return move.size >= COMPLETE_MOVE_FRACTION * growth && growth >= COMPLETE_MOVE_FRACTION * move.size
               ? move
               : (struct move){};
}

bool moves_find_source(struct moves *moves, const struct row_value_lookup *rows, uint64_t key, struct move *move)
{
    struct row_values row = rows->find_values(rows->context, key);
    double growth = row.target - row.baseline;
    sort_links(&moves->calls);
    sort_links(&moves->names);
    sort_links(&moves->modules);
    sort_links(&moves->builds);
    struct move candidate_moves[] = {find_move_from_same_name(moves, key), find_move_from_callees(moves, key),
                                     find_move_from_callers(moves, rows, key)};
    *move = candidate_moves[0];
    for (size_t i = 1; i < COUNT_OF(candidate_moves) && move->size < COMPLETE_MOVE_FRACTION * growth; i++)
        if (candidate_moves[i].size > move->size)
            *move = candidate_moves[i];
    if (move->size < MIN_REPORTED_FRACTION * growth && !is_same_build(moves, key))
        *move = find_move_from_removed_rows(moves, key, growth);
    move->is_complete = move->size >= COMPLETE_MOVE_FRACTION * growth;
    return move->size >= MIN_REPORTED_FRACTION * growth;
}

bool moves_is_on_stack(const struct moves *moves, uint64_t key, enum diff_side side)
{
    for (const struct link *link = moves->frames.rows; link < moves->frames.rows + moves->frames.count; link++)
        if (link->from == key)
            return link->sizes[side] > 0;
    return false;
}

static void links_release(struct links *links)
{
    id_table_release(&links->table.table);
    array_cleanup(&links->by_from);
    array_cleanup(&links->by_to);
}

void moves_release(struct moves *moves)
{
    id_table_release(&moves->frames.table);
    links_release(&moves->calls);
    links_release(&moves->names);
    links_release(&moves->modules);
    links_release(&moves->builds);
}
