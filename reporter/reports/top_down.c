// top-down: the call tree from its roots.
#include "reporter/reports/reports.h"

#include "reporter/reports/tree.h"

static void list_callees(struct tree_source *source, struct tree_node parent, tree_node_list *children)
{
    AGGREGATE_EACH_CHILD(child, source->tree, parent.node)
        ARRAY_PUSH(children, make_tree_node(source->tree, child));
}

struct tree_source *create_top_down_source(struct table_builder *builder, const struct aggregate *tree)
{
    struct metric_column self = table_builder_get_primary_metric(builder);
    table_builder_add_column(builder, "Function Stack", COLUMN_GROUP, COLUMN_INDENTED, nullptr);
    table_builder_add_primary_column(builder, "", ":Total", table_builder_get_tree_total_metric(builder));
    table_builder_add_primary_column(builder, "", ":Self", self);
    table_builder_add_detail_columns(builder, &tree->frame_keys);
    struct tree_source *source = NEW(struct tree_source);
    *source = (struct tree_source){tree,
                                   list_callees,
                                   .terminal_min_percent = 1,
                                   .shows_root = true,
                                   .chain_head_length = 2,
                                   .chain_tail_length = 2};
    return source;
}

[[nodiscard]] static struct error *build_top_down_report(struct report_context *context, struct document *document)
{
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    TRY(report_context_query_stacks(context, context->grouping, &tree));
    SCOPED_VALUE(table_builder) struct table_builder builder = table_builder_create(context, &tree, &document->table);
    SCOPED(tree_source) struct tree_source *source = create_top_down_source(&builder, &tree);
    return fill_tree_table(&builder, source);
}

const struct report_type top_down_report = {
    .name = "top-down",
    .description = "the call tree, from callers to callees",
    .build = build_top_down_report,
    .capabilities = METRIC_TABLE_CAPABILITIES | CAN_APPLY_MIN_PERCENT,
    .shows_stacks = true,
    .layout = LAYOUT_TREE,
    .menu = {.key = 'T', .label = "top-down tree"},
};
