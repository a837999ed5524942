// gprof-cc: for each function its callers, itself and its callees, laid out as gprof2dot reads them.
#include "reporter/reports/reports.h"

#include "reporter/query/call_graph.h"

constexpr int EDGE_INDENT = 2;

struct call_edge {
    uint32_t entry; // The rank of the function whose entry this line is in.
    bool is_callee;
    uint64_t weight;
    uint32_t rank, call;
};

struct printer {
    struct table_builder builder;
    const struct aggregate *tree;
    const struct call_graph *graph;
    size_t name_column;
};

static int compare_call_edges(const void *left_item, const void *right_item)
{
    const struct call_edge *a = left_item, *b = right_item;
    int order = COMPARE(a->entry, b->entry);
    order = order ? order : COMPARE(a->is_callee, b->is_callee);
    order = order ? order : COMPARE(b->weight, a->weight);
    return order ? order : COMPARE(a->rank, b->rank);
}

static struct cell make_index_cell(struct table *table, uint32_t rank)
{
    return TEXT_CELL(arena_format(&table->arena, "[%u]", rank + 1));
}

// A table builder has only self and total sums, so the row is built twice: with the total for the percentage, and with
// the children's sum for the "Children" columns.
static struct cell *add_line(struct printer *printer, const struct call *call, uint32_t function, uint32_t depth)
{
    struct table_builder *builder = &printer->builder;
    struct sample_sum children[2];
    call_compute_children_sums(call, children);
    uint32_t node = printer->graph->calls.rows[printer->graph->functions.rows[function].call].node;
    const struct node *function_node = &printer->tree->nodes.rows[node];
    struct cell label = get_node_label_cell(printer->tree, node), percent_cells[3];
    size_t side_count = report_context_is_diff(builder->context) ? 3 : 1;
    memcpy(percent_cells, table_builder_add_row(builder, nullptr, call->self, call->total, depth, function) + 1,
           side_count * sizeof *percent_cells);
    builder->table->cells.count = builder->table->rows.items[--builder->table->rows.count].first_cell;
    struct cell *cells = table_builder_add_row(builder, function_node->level ? nullptr : &function_node->sample_ref,
                                               call->self, children, depth, function);
    for (size_t i = 0; i < side_count; i++)
        cells[1 + i] = depth ? (struct cell){} : percent_cells[i];
    cells[printer->name_column] = label;
    return cells;
}

static void add_columns(struct printer *printer)
{
    struct table_builder *builder = &printer->builder;
    struct metric_column self = table_builder_get_primary_metric(builder);
    table_builder_add_column(builder, "Index", COLUMN_GROUP, 0, nullptr);
    table_builder_add_call_graph_total(builder);
    table_builder_add_primary_column(builder, "", ":Self", self);
    table_builder_add_primary_column(builder, "", ":Children", (struct metric_column){self.kind, 0, true});
    printer->name_column = table_builder_add_column(builder, "Name", COLUMN_GROUP, COLUMN_INDENTED, nullptr);
    // VTune's layout has this title twice. The column equals the first wherever that is filled.
    table_builder_add_column(builder, "Index", COLUMN_GROUP, COLUMN_SHARES_TITLE, nullptr);
    if (builder->context->options->output.is_for_terminal)
        ARRAY_LAST(&builder->table->columns).short_title = "Entry";
    // Tie-breakers for functions with equal names and times.
    if (grouping_list_contains(&printer->tree->frame_keys, BY_FUNCTION)) {
        table_builder_add_column(builder, "Module", COLUMN_DETAIL, COLUMN_HIDDEN, groupings[BY_MODULE].get_cell);
        table_builder_add_column(builder, "Start Address", COLUMN_DETAIL, COLUMN_HIDDEN, get_start_address_cell);
        table_builder_add_column(builder, "Function (Full)", COLUMN_DETAIL, COLUMN_HIDDEN, get_full_name_cell);
    }
    builder->table->has_unitless_numbers = true;
}

// Fills `order` with the function ids in entry order.
[[nodiscard]] static struct error *rank_functions(struct printer *printer, id_list *order)
{
    struct table *table = printer->builder.table;
    for (uint32_t id = 0; id < printer->graph->functions.count; id++)
        add_line(printer, &printer->graph->calls.rows[printer->graph->functions.rows[id].call], id, 0);
    TRY(table_set_sort_order(table, &printer->builder.context->options->table));
    table_sort(table, 0);
    ARRAY_EACH(row, &table->rows)
        ARRAY_PUSH(order, row->item);
    table->rows.count = table->cells.count = 0;
    return nullptr;
}

static const struct call_edge *add_edge_rows(struct printer *printer, const struct call_edge *next_edge, uint32_t entry,
                                             bool is_callee)
{
    for (; next_edge->entry == entry && next_edge->is_callee == is_callee; next_edge++) {
        const struct call *call = &printer->graph->calls.rows[next_edge->call];
        struct cell index = make_index_cell(printer->builder.table, next_edge->rank);
        add_line(printer, call, is_callee ? call->callee : call->caller, EDGE_INDENT)[printer->name_column + 1] = index;
    }
    return next_edge;
}

[[nodiscard]] static struct error *build_gprof_report(struct report_context *context, struct document *document)
{
    struct table *table = &document->table;
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    TRY(report_context_query_stacks(context, context->grouping, &tree));
    SCOPED_VALUE(call_graph) struct call_graph graph = call_graph_create(&tree);
    SCOPED(array) id_list order = {};
    SCOPED(array) ARRAY(struct call_edge) edges = {};
    SCOPED(memory) uint32_t *ranks = id_map_create(graph.functions.count);
    struct printer printer = {table_builder_create(context, &tree, table), &tree, &graph, 0};
    add_columns(&printer);
    struct error *err = rank_functions(&printer, &order);
    for (uint32_t rank = 0; rank < order.count; rank++)
        ranks[order.items[rank]] = rank;
    for (uint32_t id = 0; id < graph.calls.count; id++) {
        const struct call *call = &graph.calls.rows[id];
        if (call->caller == NO_ID)
            continue;
        ARRAY_PUSH(&edges,
                   (struct call_edge){ranks[call->callee], false, report_context_get_weight(context, *call->total),
                                      ranks[call->caller], id});
        ARRAY_PUSH(&edges,
                   (struct call_edge){ranks[call->caller], true, report_context_get_weight(context, *call->total),
                                      ranks[call->callee], id});
    }
    ARRAY_SORT(&edges, compare_call_edges);
    ARRAY_PUSH(&edges, (struct call_edge){.entry = NO_ID});
    document->appendix_title = "Index by function name";
    table_add_column(&document->appendix, "Index", COLUMN_GROUP, 0);
    table_add_column(&document->appendix, "Function", COLUMN_DETAIL, 0);
    const struct call_edge *next_edge = edges.items;
    for (uint32_t rank = 0; rank < MIN(order.count, table_options_get_row_limit(&context->options->table)); rank++) {
        if (next_edge->entry != rank || next_edge->is_callee)
            table_add_row(table, EDGE_INDENT, 0)[printer.name_column] = TEXT_CELL("<spontaneous>");
        next_edge = add_edge_rows(&printer, next_edge, rank, false);
        struct cell *cells =
            add_line(&printer, &graph.calls.rows[graph.functions.rows[order.items[rank]].call], order.items[rank], 0);
        struct cell *appendix_cells = table_add_row(&document->appendix, 0, 0);
        appendix_cells[0] = cells[0] = cells[printer.name_column + 1] = make_index_cell(table, rank);
        appendix_cells[1] = cells[printer.name_column];
        next_edge = add_edge_rows(&printer, next_edge, rank, true);
        table_add_row(table, 0, 0);
    }
    table_sort_by_default(&document->appendix);
    table_builder_release(&printer.builder);
    return err;
}

const struct report_type gprof_report = {
    .name = "gprof-cc",
    .description = "each function with its callers and callees",
    .build = build_gprof_report,
    .capabilities = METRIC_TABLE_CAPABILITIES,
    .shows_stacks = true,
    .layout = LAYOUT_CALL_GRAPH,
};
