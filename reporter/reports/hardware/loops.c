// loops: a row for each loop of the machine code.
#include "reporter/reports/reports.h"

#include "reporter/query/inclusive.h"
#include "reporter/reports/hardware/trip_counts.h"
#include "schema/model/loops.h"

// Smaller percentages are printed as 0.0%.
constexpr double MIN_VISIBLE_PERCENT = 0.05;

static const struct loop_info *get_loop_info(const struct sample_ref *sample_ref)
{
    return &sample_ref_get_function(sample_ref)->loop;
}

static struct cell get_depth_cell(const struct sample_ref *sample_ref)
{
    return COUNT_CELL(CELL_COUNT, get_loop_info(sample_ref)->depth);
}

static struct cell get_line_cell(const struct sample_ref *sample_ref)
{
    return get_loop_info(sample_ref)->line ? COUNT_CELL(CELL_COUNT, get_loop_info(sample_ref)->line) : UNKNOWN_CELL;
}

static struct cell get_vector_sets_cell(const struct sample_ref *sample_ref)
{
    return *get_loop_info(sample_ref)->vector_sets ? TEXT_CELL(get_loop_info(sample_ref)->vector_sets) : EMPTY_CELL;
}

static struct cell get_packed_width_cell(const struct sample_ref *sample_ref)
{
    int32_t bits = get_loop_info(sample_ref)->packed_bits;
    if (bits <= PACKED_UNKNOWN)
        return EMPTY_CELL;
    if (bits <= PACKED_SCALABLE)
        return TEXT_CELL(bits == PACKED_NONE ? "no" : "scalable");
    return TEXT_CELL(string_pool_format(&sample_ref->loaded_profile->cache->cell_texts, "%d-bit", bits));
}

static void add_columns(struct table_builder *builder, const struct grouping_list *grouping,
                        uint32_t first_trip_value_type)
{
    struct metric_column self = table_builder_get_primary_metric(builder),
                         total = {.kind = self.kind, .is_inclusive = true};
    table_builder_add_group_columns(builder, grouping);
    table_builder_add_primary_column(builder, "", ":Self", self);
    table_builder_add_percent_column(builder, "%", self);
    table_builder_add_primary_column(builder, "", ":Total", total);
    if (first_trip_value_type)
        add_trip_count_columns(builder, first_trip_value_type);
    table_builder_add_column(builder, "Depth", COLUMN_DETAIL, 0, get_depth_cell);
    // VTune's database stores only a loop's instruction sets, so for VTune inputs that column has priority on a narrow
    // terminal.
    const struct profile *profile = &builder->context->profile_set.profiles[DIFF_TARGET]->profile;
    bool has_packing_info = profile->inputs.count && !profile->inputs.rows->charges_callers;
    table_builder_add_column(builder, "Packed Arithmetic", COLUMN_DETAIL, has_packing_info ? 0 : COLUMN_OPTIONAL,
                             get_packed_width_cell);
    ARRAY_LAST(&builder->table->columns).short_title = "Packed";
    table_builder_add_column(builder, "Vector Instruction Set", COLUMN_DETAIL, has_packing_info ? COLUMN_OPTIONAL : 0,
                             get_vector_sets_cell);
    table_builder_add_detail_columns(builder, grouping);
    if (!grouping_list_contains(grouping, BY_SOURCE_LINE))
        table_builder_add_column(builder, "Source Line", COLUMN_DETAIL, COLUMN_OPTIONAL, get_line_cell);
}

[[nodiscard]] static struct error *build_loops_report(struct report_context *context, struct document *document)
{
    const struct report_options *options = context->options;
    struct inclusive_query query = {.grouping = context->grouping, .value_types = &context->value_types};
    grouping_list_add(&query.grouping, &groupings[BY_FUNCTION]);
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    uint32_t first_trip_value_type = add_trip_count_value_types(context);
    TRY(query_run_inclusive(&context->subset, &query, &rows));
    if (first_trip_value_type)
        TRY(compute_trip_counts(context, first_trip_value_type, &rows));
    SCOPED_VALUE(table_builder) struct table_builder builder = table_builder_create(context, &rows, &document->table);
    add_columns(&builder, &query.grouping, first_trip_value_type);
    double min_percent = report_options_get_min_percent(
        options, table_options_has_sort_keys(&options->table) || options->table.limit ? 0 : MIN_VISIBLE_PERCENT);
    size_t loop_count = 0;
    AGGREGATE_EACH_CHILD(row, &rows, AGGREGATE_ROOT) {
        const struct sample_ref *sample_ref = &rows.nodes.rows[row].sample_ref;
        loop_count += get_loop_info(sample_ref)->depth != 0;
        if (get_loop_info(sample_ref)->depth &&
            table_builder_is_above_threshold(&builder, aggregate_get_total(&rows, row), min_percent))
            table_builder_add_row(&builder, sample_ref, aggregate_get_self(&rows, row), aggregate_get_total(&rows, row),
                                  0, row);
    }
    if (!loop_count)
        console_log(context->console, MESSAGE_WARNING, "no sample lies in a known loop");
    table_sort_by_default(&document->table);
    return table_sort_and_limit(&document->table, &options->table);
}

const struct report_type loops_report = {
    .name = "loops",
    .description = "time by loop, and whether it is vectorised",
    .build = build_loops_report,
    .capabilities = METRIC_TABLE_CAPABILITIES | CAN_APPLY_MIN_PERCENT,
    .needs_loops = true,
};
