// callstacks: each hot function, and the stacks that it was called through, nearest caller first.
#include "reporter/reports/reports.h"

constexpr double TERMINAL_MIN_PERCENT = 1.0;

enum stack_order {
    STACKS_UNDER_FUNCTIONS, // A function's row has its total, and a stack's first row has the stack's.
    STACKS_BY_FUNCTION,     // Each stack begins with its function, and one function's stacks are together.
    STACKS_BY_WEIGHT,
};

struct hot_stack {
    uint64_t rank; // Of its function.
    uint64_t weight, baseline_weight, path_key;
    uint32_t node, row; // `node` is NO_ID for the sum of the row's stacks below the threshold.
};

typedef ARRAY(struct hot_stack) hot_stacks;

static int compare_stacks(const void *left_item, const void *right_item)
{
    const struct hot_stack *a = left_item, *b = right_item;
    int order = COMPARE(a->rank, b->rank);
    order = order ? order : COMPARE(b->weight, a->weight);
    order = order ? order : COMPARE(b->baseline_weight, a->baseline_weight);
    return order ? order : COMPARE(a->path_key, b->path_key);
}

static enum stack_order get_stack_order(const struct report_options *options)
{
    ARRAY_EACH(name, &options->table.group_by)
        if (string_ends_with(*name, "callstack"))
            return string_equals(*name, "callstack") ? STACKS_BY_WEIGHT : STACKS_BY_FUNCTION;
    return STACKS_UNDER_FUNCTIONS;
}

// Stacks can be thousands of frames deep, so their rows are generated lazily, during output.
struct listing {
    struct row_generator generator;
    enum stack_order stack_order;
    struct aggregate tree, functions;
    hot_stacks stacks;
    struct table_builder builder;
    size_t stack_column;
    double min_percent;
    struct sample_sum other_sums[DIFF_SIDE_COUNT]; // The sum below the threshold, excluding `small_stack_sums`.
    struct sample_sum *small_stack_sums;           // The sum below the threshold, per displayed function.
};

static void accumulate_small_stack(struct listing *listing, uint32_t row, uint64_t rank, const struct sample_sum *sums)
{
    size_t width = listing->tree.width;
    if (listing->stack_order != STACKS_UNDER_FUNCTIONS ||
        !table_builder_is_above_threshold(&listing->builder, aggregate_get_self(&listing->functions, row),
                                          listing->min_percent)) {
        sample_sums_add(listing->other_sums, sums, width);
        return;
    }
    if (rank == NO_ID) // -limit excludes the function.
        return;
    if (sample_sums_are_empty(listing->small_stack_sums + row * width, width))
        ARRAY_PUSH(&listing->stacks,
                   (struct hot_stack){.rank = rank, .path_key = UINT64_MAX, .node = NO_ID, .row = row});
    sample_sums_add(listing->small_stack_sums + row * width, sums, width);
}

// Lists the stacks of the functions that `ranking` has.
static void list_stacks(struct listing *listing, const struct report_context *context, const struct table *ranking)
{
    const struct aggregate *tree = &listing->tree, *functions = &listing->functions;
    SCOPED(memory) uint32_t *ranks = id_map_create(functions->nodes.count);
    SCOPED(memory) uint32_t *rows = id_map_create(tree->nodes.count);
    SCOPED(memory) uint64_t *path_keys = aggregate_compute_path_keys(tree);
    listing->small_stack_sums = NEW_ARRAY(struct sample_sum, functions->nodes.count * tree->width);
    for (uint32_t rank = 0; rank < ranking->rows.count; rank++)
        ranks[ranking->rows.items[rank].item] = rank;
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        for (uint32_t sample_group = 0; sample_group < context->subset.sides[side].sample_groups.count; sample_group++)
            if (tree->node_by_group[side][sample_group] != NO_ID)
                rows[tree->node_by_group[side][sample_group]] = functions->node_by_group[side][sample_group];
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        if (rows[id] == NO_ID)
            continue;
        const struct sample_sum *self = aggregate_get_self(tree, id);
        uint64_t rank = listing->stack_order == STACKS_BY_WEIGHT ? 0 : ranks[rows[id]];
        if (!table_builder_is_above_threshold(&listing->builder, self, listing->min_percent)) {
            accumulate_small_stack(listing, rows[id], rank, self);
            continue;
        }
        if (ranks[rows[id]] == NO_ID)
            continue;
        ARRAY_PUSH(&listing->stacks, (struct hot_stack){rank, report_context_get_weight(context, *self),
                                                        report_context_get_weight(context, self[tree->width - 1]),
                                                        path_keys[id], id, rows[id]});
    }
    ARRAY_SORT(&listing->stacks, compare_stacks);
}

// The nearest caller's row shows `first_row_sums`, unless that is nullptr.
static void add_callers(struct listing *listing, uint32_t leaf, const struct sample_sum *first_row_sums)
{
    static const struct sample_sum zero_sums[DIFF_SIDE_COUNT];
    const struct node *nodes = listing->tree.nodes.rows;
    for (uint32_t id = nodes[leaf].parent; id != AGGREGATE_ROOT && !nodes[id].level; id = nodes[id].parent) {
        const struct sample_sum *sums = first_row_sums && id == nodes[leaf].parent ? first_row_sums : zero_sums;
        struct cell *cells = table_builder_add_row(&listing->builder, &nodes[id].sample_ref, sums, nullptr, 0, id);
        memset(cells, 0, listing->stack_column * sizeof *cells);
        cells[listing->stack_column] = get_node_label_cell(&listing->tree, id);
    }
}

static bool generate_stack_rows(struct row_generator *generator, size_t index)
{
    struct listing *listing = (struct listing *)generator;
    struct table_builder *builder = &listing->builder;
    if (index == listing->stacks.count && !sample_sums_are_empty(listing->other_sums, DIFF_SIDE_COUNT))
        table_builder_add_others_row(builder, listing->other_sums, nullptr, 0);
    if (index >= listing->stacks.count)
        return builder->table->rows.count;
    const struct hot_stack *stack = &listing->stacks.items[index];
    const struct sample_ref *sample_ref = &listing->functions.nodes.rows[stack->row].sample_ref;
    const struct sample_sum *stack_sums = stack->node == NO_ID
                                              ? listing->small_stack_sums + stack->row * listing->tree.width
                                              : aggregate_get_self(&listing->tree, stack->node);
    bool is_under_function = listing->stack_order == STACKS_UNDER_FUNCTIONS;
    if (!is_under_function)
        table_builder_add_row(builder, sample_ref, stack_sums, nullptr, 0, stack->node);
    else if (!index || stack[-1].row != stack->row)
        table_builder_add_row(builder, sample_ref, aggregate_get_self(&listing->functions, stack->row), nullptr, 0,
                              stack->node);
    if (stack->node == NO_ID) {
        struct cell *cells = table_builder_add_others_row(builder, stack_sums, nullptr, 0);
        cells[listing->stack_column] = cells[0];
        cells[0] = EMPTY_CELL;
    } else {
        add_callers(listing, stack->node, is_under_function ? stack_sums : nullptr);
    }
    return true;
}

static void destroy_listing(struct row_generator *generator)
{
    struct listing *listing = (struct listing *)generator;
    aggregate_release(&listing->tree);
    aggregate_release(&listing->functions);
    table_builder_release(&listing->builder);
    free(listing->stacks.items);
    free(listing->small_stack_sums);
    free(listing);
}

[[nodiscard]] static struct error *select_stacks(struct listing *listing, const struct report_context *context)
{
    SCOPED_VALUE(table) struct table ranking = {};
    rank_flat_rows(context, &listing->functions, &ranking);
    size_t function_count = ranking.rows.count;
    TRY(sort_and_limit_flat_rows(context, &listing->functions, &ranking));
    if (listing->stack_order == STACKS_BY_WEIGHT && context->options->table.threshold_percent < 0)
        ranking.rows.count = function_count; // The limit is on stacks here.
    list_stacks(listing, context, &ranking);
    if (listing->stack_order != STACKS_UNDER_FUNCTIONS)
        listing->stacks.count = MIN(listing->stacks.count, table_options_get_row_limit(&context->options->table));
    return nullptr;
}

[[nodiscard]] static struct error *build_callstacks_report(struct report_context *context, struct document *document)
{
    const struct report_options *options = context->options;
    // Stacks that share their nearest callers are far shorter as a tree.
    if (options->output.is_for_terminal && get_stack_order(options) != STACKS_BY_WEIGHT &&
        options->table.threshold_percent < 0)
        return fill_bottom_up_table(context, true, &document->table);
    struct listing *listing = NEW(struct listing);
    struct grouping_list grouping = context->grouping;
    listing->generator = (struct row_generator){.generate = generate_stack_rows, .destroy = destroy_listing};
    listing->stack_order = get_stack_order(context->options);
    listing->min_percent = report_options_get_min_percent(options, options->table.limit ? 0 : TERMINAL_MIN_PERCENT);
    document->table.generator = &listing->generator;
    TRY(report_context_query_stacks(context, grouping, &listing->tree));
    grouping_list_add(&grouping, listing->tree.frame_keys.items[0]);
    TRY(report_context_query_rows(context, grouping, &listing->functions));

    struct table_builder *builder = &listing->builder;
    *builder = table_builder_create(context, &listing->tree, &document->table);
    table_builder_add_group_columns(builder, &grouping);
    listing->stack_column = table_builder_add_column(builder, "Function Stack", COLUMN_GROUP, 0, nullptr);
    table_builder_add_primary_column(builder, "", "", table_builder_get_primary_metric(builder));
    if (options->output.is_for_terminal)
        table_builder_add_percent_column(builder, "%", table_builder_get_primary_metric(builder));
    table_builder_add_detail_columns(builder, &listing->tree.frame_keys);
    return select_stacks(listing, context);
}

const struct report_type callstacks_report = {
    .name = "callstacks",
    .description = "each hot function with each of its stacks",
    .build = build_callstacks_report,
    .extra_grouping_names = (const char *const[]){"callstack", "function-callstack", nullptr},
    .capabilities = METRIC_TABLE_CAPABILITIES | CAN_APPLY_THRESHOLD | CAN_APPLY_MIN_PERCENT,
    .shows_stacks = true,
};
