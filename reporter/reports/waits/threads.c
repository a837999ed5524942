// threads: each thread's lifetime, split by state.
#include "reporter/reports/waits/state_columns.h"

#include "reporter/reports/reports.h"

static void add_metric_columns(struct table_builder *builder)
{
    table_builder_add_metric_column(builder, "Lifetime", nullptr, 0, (struct metric_column){METRIC_COLUMN_VALUE});
    add_state_columns(builder);
}

[[nodiscard]] static struct error *build_threads_report(struct report_context *context, struct document *document)
{
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    add_state_value_types(context);
    TRY(report_context_query_rows(context, context->grouping, &rows));
    TRY(fill_flat_table_with_columns(context, &rows, add_metric_columns, &document->table));
    // The thread cell already contains the id.
    for (size_t i = 1; i < rows.frame_keys.count && !context->options->table.group_by.count; i++)
        document->table.columns.items[i].flags |= COLUMN_OPTIONAL;
    return nullptr;
}

struct grouping_list get_default_thread_grouping(bool is_comparison)
{
    if (is_comparison)
        return (struct grouping_list){{groupings[BY_THREAD].diff_substitute}, 1};
    return (struct grouping_list){{&groupings[BY_THREAD], &groupings[BY_PROCESS_ID], &groupings[BY_THREAD_ID]}, 3};
}

const struct report_type threads_report = {
    .name = "threads",
    .description = "how long each thread ran and waited",
    .build = build_threads_report,
    .get_default_grouping = get_default_thread_grouping,
    .capabilities = TABLE_CAPABILITIES | CAN_COMPARE | CAN_GROUP | CAN_APPLY_MIN_PERCENT,
    .measure = MEASURE_STATES,
    .shows_only_groups = true,
};
