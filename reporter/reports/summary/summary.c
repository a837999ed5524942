// summary: totals, platform information and data quality, in VTune's sections.
#include "reporter/reports/summary/section.h"

#include "base/os/file.h"
#include "reporter/query/symbol_coverage.h"
#include "schema/model/findings.h"

#include <inttypes.h>
#include <time.h>

constexpr int TOP_HOTSPOTS = 5;
constexpr int FINDING_LIST_LIMIT = 8;

static void add_input_text(struct summary *summary, uint32_t level, const char *name, size_t offset)
{
    const struct profile *profile = &summary->loaded_profile->profile;
    SCOPED(array) string_list values = {};
    SCOPED_STRBUF(text);
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        ARRAY_PUSH(&values, *(const char *const *)((const char *)&profile->inputs.rows[id] + offset));
    strbuf_append_distinct_values(&text, &values);
    summary_add_entry(summary, level, name, text.length ? summary_make_text_cell(summary, &text) : UNKNOWN_CELL);
}

static void add_date(struct summary *summary, const char *name, uint64_t unix_ns, bool is_estimated)
{
    time_t seconds = (time_t)(unix_ns / NANOSECONDS_PER_SECOND);
    struct tm calendar_time;
    char date[64] = "";
    strftime(date, sizeof date, "%H:%M:%S %d/%m/%Y UTC", gmtime_r(&seconds, &calendar_time));
    summary_add_entry(summary, 1, name,
                      unix_ns ? TEXT_CELL(arena_format(&summary->document->table.arena, "%s%s", date,
                                                       is_estimated ? " (from the file's date)" : ""))
                              : UNKNOWN_CELL);
}

static void add_platform(struct summary *summary)
{
    const struct profile *profile = &summary->loaded_profile->profile;
    uint64_t start = 0, stop = 0, size = 0, frequency = 0, cpu_count = 0;
    bool is_estimated = false;
    for (uint32_t id = 0; id < profile->inputs.count; id++) {
        const struct input *input = &profile->inputs.rows[id];
        if (input->start_unix_ns) {
            start = start ? MIN(start, input->start_unix_ns) : input->start_unix_ns;
            stop = MAX(stop, add_saturating(input->start_unix_ns, input->elapsed_ns));
        }
        is_estimated |= input->start_is_estimated;
        size = add_saturating(size, input->size);
        frequency = MAX(frequency, input->cpu_frequency_hz);
        cpu_count = MAX(cpu_count, input->cpu_count);
    }
    summary_add_entry(summary, 0, "Collection and Platform Info", EMPTY_CELL);
    add_input_text(summary, 1, "Application Command Line", offsetof(struct input, command_line));
    add_input_text(summary, 1, "Operating System", offsetof(struct input, os));
    add_input_text(summary, 1, "Computer Name", offsetof(struct input, host));
    summary_add_entry(summary, 1, "Result Size", COUNT_CELL(CELL_BYTES, size));
    add_date(summary, "Collection start time", start, is_estimated);
    add_date(summary, "Collection stop time", stop, is_estimated);
    add_input_text(summary, 1, "Collector Type", offsetof(struct input, collector));
    add_input_text(summary, 1, "Input", offsetof(struct input, path));
    add_input_text(summary, 1, "Input Format", offsetof(struct input, format));
    summary_add_entry(summary, 1, "CPU", EMPTY_CELL);
    add_input_text(summary, 2, "Name", offsetof(struct input, cpu_name));
    summary_add_entry(summary, 2, "Frequency", make_nonzero_cell(CELL_HERTZ, frequency));
    summary_add_entry(summary, 2, "Logical CPU Count", make_nonzero_cell(CELL_COUNT, cpu_count));
}

[[nodiscard]] static struct error *add_hotspots(struct summary *summary, const struct report_context *context)
{
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    TRY(report_context_query_rows(context, context->grouping, &rows));
    SCOPED_VALUE(table) struct table ranking = {};
    SCOPED_VALUE(table_builder)
    struct table_builder builder =
        table_builder_create(context, &rows, summary_add_entry(summary, 0, "Top Hotspots", EMPTY_CELL));
    ARRAY_LAST(&summary->document->outline).is_ranking = true;
    size_t visible_count = context->options->table.limit ? context->options->table.limit : TOP_HOTSPOTS;
    SCOPED(memory) struct sample_sum *other_sums = NEW_ARRAY(struct sample_sum, rows.width);
    rank_flat_rows(context, &rows, &ranking);
    table_builder_add_group_columns(&builder, &rows.frame_keys);
    if (grouping_list_contains(&rows.frame_keys, BY_FUNCTION) && !grouping_list_contains(&rows.frame_keys, BY_MODULE))
        table_builder_add_column(&builder, "Module", COLUMN_DETAIL, COLUMN_TRUNCATE_END, groupings[BY_MODULE].get_cell);
    size_t label_count = builder.sources.count;
    table_builder_add_primary_column(&builder, "", "", table_builder_get_primary_metric(&builder));
    if (!report_context_is_diff(context))
        table_builder_add_primary_column(&builder, "% of ", "(%)",
                                         (struct metric_column){METRIC_COLUMN_PERCENT, 0, false});
    for (size_t i = 0; i < ranking.rows.count; i++) {
        uint32_t node = ranking.rows.items[i].item;
        if (i < visible_count)
            table_builder_add_row(&builder, &rows.nodes.rows[node].sample_ref, aggregate_get_self(&rows, node), nullptr,
                                  0, node);
        else
            sample_sums_add(other_sums, aggregate_get_self(&rows, node), rows.width);
    }
    struct cell *cells = ranking.rows.count > visible_count
                             ? table_builder_add_row(&builder, nullptr, other_sums, nullptr, 0, 0)
                             : nullptr;
    for (size_t i = 0; cells && i < label_count; i++)
        cells[i] = TEXT_CELL(i ? "N/A" : "[Others]");
    return nullptr;
}

struct event_sum {
    const char *title;
    struct sample_sum sample_sum;
};

static void add_events(struct summary *summary)
{
    static const struct column columns[] = {
        {"Hardware Event Type", COLUMN_GROUP, .short_title = "Type"},
        {"Hardware Event Count", COLUMN_METRIC, .short_title = "Count"},
        {"Hardware Event Sample Count", COLUMN_METRIC, .short_title = "Sample Count"},
        {"Events Per Sample", COLUMN_METRIC}};
    const struct subset_side *side = summary_get_side(summary);
    const struct loaded_profile *loaded_profile = summary->loaded_profile;
    SCOPED(id_table) ID_TABLE(struct event_sum, sample_sum) sums = {};
    struct table *table = summary_add_entry(summary, 0, "Hardware Events", EMPTY_CELL);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        ARRAY_PUSH(&table->columns, columns[i]);
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        const char *title = loaded_profile->event_titles[sample_group_get_context(side, id)->event];
        if (!role_is_derived(sample_group_get_event(side, id)->role))
            sample_sum_add(&ID_ROW(&sums, &(struct event_sum){title, {}})->sample_sum,
                           side->sample_groups.rows[id].sample_sum);
    }
    for (uint32_t id = 0; id < sums.count; id++) {
        struct sample_sum sum = sums.rows[id].sample_sum;
        struct cell cells[] = {TEXT_CELL(sums.rows[id].title), COUNT_CELL(CELL_COUNT, sum.value),
                               COUNT_CELL(CELL_COUNT, sum.sample_count),
                               COUNT_CELL(CELL_COUNT, sum.sample_count ? sum.value / sum.sample_count : 0)};
        memcpy(table_add_row(table, 0, id), cells, sizeof cells);
    }
    table_sort_by_default(table);
}

// Whole-run counts have no address or timestamp, so filters do not apply to them.
static void add_whole_run_counts(struct summary *summary)
{
    const struct profile *profile = &summary->loaded_profile->profile;
    SCOPED(id_table) ID_TABLE(struct event_sum, sample_sum) sums = {};
    for (uint32_t id = 0; id < profile->diagnostics.count; id++) {
        const struct diagnostic *row = &profile->diagnostics.rows[id];
        if (string_equals(row->kind, KIND_NAME(EVENT_COUNT)))
            sample_sum_add(&ID_ROW(&sums, &(struct event_sum){row->subject, {}})->sample_sum,
                           (struct sample_sum){0, row->count});
    }
    if (sums.count)
        summary_add_entry(summary, 0, "Event Counts of the Whole Run", EMPTY_CELL);
    for (uint32_t id = 0; id < sums.count; id++)
        summary_add_entry(summary, 1, sums.rows[id].title, COUNT_CELL(CELL_COUNT, sums.rows[id].sample_sum.value));
}

// `measured_subset` is the subset under the measure that was requested, which decides the warnings about modules.
static void add_quality(struct summary *summary, const struct subset *measured_subset)
{
    SCOPED_VALUE(coverage)
    struct coverage coverage = subset_compute_coverage(&summary->context->subset, summary->side);
    bool measures_cpu = measured_subset->measure == MEASURE_CPU;
    SCOPED_VALUE(coverage)
    struct coverage time_coverage =
        measures_cpu ? (struct coverage){} : subset_compute_coverage(measured_subset, summary->side);
    const struct coverage *reported_coverage = measures_cpu ? &coverage : &time_coverage;
    SCOPED_VALUE(findings)
    struct findings findings = findings_collect(&summary->loaded_profile->profile, reported_coverage);
    struct arena *arena = &summary->document->table.arena;
    size_t loss_count = findings_count_losses(&findings), listed_count = 0;
    summary_add_entry(summary, 0, "Data Quality", EMPTY_CELL);
    summary_add_entry(summary, 1, "Status",
                      TEXT_CELL(loss_count                                                 ? "incomplete"
                                : coverage.samples || summary->context->subset.is_filtered ? "complete"
                                                                                           : "no samples"));
    summary_add_entry(summary, 1, "Samples", COUNT_CELL(CELL_COUNT, coverage.samples));
    summary_add_entry(summary, 1, "Samples With a Function Name",
                      REAL_CELL(CELL_PERCENT, compute_percent(coverage.named_samples, coverage.samples)));
    if (!measures_cpu)
        summary_add_entry(
            summary, 1, arena_format(arena, "%s With a Function Name", reported_coverage->unit),
            REAL_CELL(CELL_PERCENT, compute_percent(reported_coverage->named_samples, reported_coverage->samples)));
    summary_add_entry(summary, 1, "Losses", COUNT_CELL(CELL_COUNT, loss_count));
    ARRAY_EACH(finding, &findings.list) {
        bool is_significant = finding->is_about_module
                                  ? finding_is_significant_module(finding, reported_coverage->samples)
                                  : finding->severity > SEVERITY_NOTE;
        if (is_significant && (finding->severity == SEVERITY_LOSS || !summary->context->options->table.hides_issues) &&
            listed_count++ < FINDING_LIST_LIMIT)
            summary_add_entry(summary, 1, finding->severity == SEVERITY_LOSS ? "Loss" : "Warning",
                              TEXT_CELL(arena_format(arena, "%s: %s", finding->subject, finding->detail)));
    }
    if (listed_count > FINDING_LIST_LIMIT)
        summary_add_entry(summary, 1, "Warning",
                          TEXT_CELL(arena_format(arena, "%zu more; -report diagnostics lists them.",
                                                 listed_count - FINDING_LIST_LIMIT)));
}

[[nodiscard]] static struct error *build_summary_report(struct report_context *context, struct document *document)
{
    SCOPED_VALUE(derived_context) struct derived_context cpu_context = {};
    if (context->measure != MEASURE_CPU)
        TRY(derived_context_create(context, MEASURE_CPU, &cpu_context));
    struct report_context *sampled_context = context->measure == MEASURE_CPU ? context : &cpu_context.context;
    struct summary summary = {.document = document};
    bool is_diff = report_context_is_diff(context);
    if (is_diff)
        TRY(add_hotspots(&summary, context));
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++) {
        summary = (struct summary){sampled_context, document, context->profile_set.profiles[side], side, 0};
        if (is_diff)
            summary_add_entry(&summary, 0,
                              (report_options_is_human_readable(context->options) ? side_labels : side_titles)[side],
                              TEXT_CELL(summary.loaded_profile->name));
        summary.level = is_diff;
        TRY(summary_add_times(&summary));
        if (!is_diff)
            TRY(add_hotspots(&summary, context));
        add_platform(&summary);
        add_events(&summary);
        add_whole_run_counts(&summary);
        add_quality(&summary, &context->subset);
    }
    return nullptr;
}

const struct report_type summary_report = {
    .name = "summary",
    .description = "totals, the machine, and what was lost",
    .build = build_summary_report,
    .capabilities = SAMPLE_CAPABILITIES | CAN_GROUP | CAN_LIMIT | CAN_COMPARE | CAN_SHOW_PERCENT,
    .time_classes = TIME_CLASSES_ALWAYS,
    .has_outline = true,
    .menu = {.key = 'i', .label = "summary"},
};
