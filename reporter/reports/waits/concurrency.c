// concurrency: the time spent at each count of running threads, and of runnable threads.
#include "reporter/reports/reports.h"

#include "reporter/query/samples/cursor.h"
#include "reporter/reports/waits/required_events.h"

enum concurrency_value_type { VALUE_RUNNING, VALUE_RUNNABLE, CONCURRENCY_VALUE_TYPE_COUNT };

[[nodiscard]] static struct error *collect_state_intervals(const struct subset *subset, enum diff_side side,
                                                           state_set states, struct concurrency *concurrency_by_input)
{
    const struct subset_side *subset_side = &subset->sides[side];
    SCOPED(memory) uint32_t *input_by_group = id_map_create(subset_side->sample_groups.count);
    SCOPED(sample_cursor) struct sample_cursor *cursor = nullptr;
    for (uint32_t id = 0; id < subset_side->sample_groups.count; id++)
        if (state_set_contains_event(states, sample_group_get_event(subset_side, id)))
            input_by_group[id] = sample_group_get_event(subset_side, id)->input;
    TRY(sample_cursor_open(subset, side, CURSOR_AS_STORED, &cursor));
    for (struct selected_sample sample; sample_cursor_read_sample(cursor, &sample);)
        if (input_by_group[sample.sample_group] != NO_ID)
            concurrency_add_interval(&concurrency_by_input[input_by_group[sample.sample_group]], sample.time_ns,
                                     sample.period);
    return sample_cursor_take_error(cursor);
}

// Inputs have independent clocks, so each is measured separately and the times are summed.
struct error *compute_concurrency_times(const struct subset *subset, enum diff_side side, state_set states,
                                        concurrency_histogram *times)
{
    const struct profile *profile = &subset->sides[side].loaded_profile->profile;
    SCOPED(memory) struct concurrency *concurrency_by_input = NEW_ARRAY(struct concurrency, profile->inputs.count);
    struct error *err = collect_state_intervals(subset, side, states, concurrency_by_input);
    for (uint32_t id = 0; id < profile->inputs.count; id++) {
        concurrency_sort_intervals(&concurrency_by_input[id]);
        if (concurrency_by_input[id].starts.count)
            concurrency_accumulate_histogram(&concurrency_by_input[id], subset->span.from_ns,
                                             MIN(subset->span.to_ns, profile->inputs.rows[id].elapsed_ns), times);
        concurrency_release(&concurrency_by_input[id]);
    }
    return err;
}

struct concurrency_histograms {
    concurrency_histogram times_by_value_type[(size_t)DIFF_SIDE_COUNT * CONCURRENCY_VALUE_TYPE_COUNT];
    size_t level_count;
    struct value_types value_types;
};

static void concurrency_histograms_release(struct concurrency_histograms *histograms)
{
    for (size_t i = 0; i < COUNT_OF(histograms->times_by_value_type); i++)
        free(histograms->times_by_value_type[i].items);
    value_types_release(&histograms->value_types);
}

static void add_rows(struct table_builder *builder, const struct concurrency_histograms *histograms)
{
    double max_value = 1;
    ARRAY_EACH(time, &histograms->times_by_value_type[VALUE_RUNNING])
        max_value = MAX(max_value, (double)*time);
    for (size_t level = 0; level < histograms->level_count; level++) {
        struct sample_sum sums[COUNT_OF(histograms->times_by_value_type)] = {};
        for (size_t i = 0; i < COUNT_OF(sums); i++)
            sums[i].value =
                level < histograms->times_by_value_type[i].count ? histograms->times_by_value_type[i].items[level] : 0;
        struct cell *cells = table_builder_add_row(builder, nullptr, sums, nullptr, 0, 0);
        cells[0] = COUNT_CELL(CELL_COUNT, level);
        cells[builder->sources.count - 1] = REAL_CELL(CELL_BAR, (double)sums[VALUE_RUNNING].value / max_value);
    }
}

[[nodiscard]] static struct error *build_concurrency_report(struct report_context *context, struct document *document)
{
    static const state_set states[] = {STATE_BIT(STATE_RUNNING), STATE_BIT(STATE_RUNNING) | READY_STATES};
    static const char *const titles[] = {"Running Time", "Runnable Time"}, *const short_titles[] = {"Running",
                                                                                                    "Runnable"};
    SCOPED_VALUE(concurrency_histograms) struct concurrency_histograms histograms = {};
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++) {
        TRY(require_context_switches(context, context->profile_set.profiles[side]));
        for (size_t i = 0; i < CONCURRENCY_VALUE_TYPE_COUNT; i++) {
            concurrency_histogram *times =
                &histograms.times_by_value_type[(size_t)side * CONCURRENCY_VALUE_TYPE_COUNT + i];
            TRY(compute_concurrency_times(&context->subset, side, states[i], times));
            histograms.level_count = MAX(histograms.level_count, times->count);
        }
    }
    // The rows are not sample groups, so these value types only describe the columns.
    struct report_context column_context = *context;
    for (size_t i = 0; i < CONCURRENCY_VALUE_TYPE_COUNT; i++)
        value_types_add_states(&histograms.value_types, &context->profile_set, titles[i], 0, false);
    column_context.value_types = histograms.value_types;
    SCOPED_VALUE(table_builder)
    struct table_builder builder = {.context = &column_context,
                                    .noise = {report_context_get_diff_input(&column_context)},
                                    .table = &document->table};
    table_builder_add_column(&builder, "Threads", COLUMN_GROUP, 0, nullptr);
    for (uint32_t i = 0; i < CONCURRENCY_VALUE_TYPE_COUNT; i++)
        table_builder_add_metric_column(&builder, titles[i],
                                        report_context_is_diff(context) ? short_titles[i] : nullptr, 0,
                                        (struct metric_column){METRIC_COLUMN_VALUE, i});
    table_builder_add_column(&builder, "", COLUMN_METRIC, COLUMN_TEXT_ONLY, nullptr);
    add_rows(&builder, &histograms);
    return table_sort_and_limit(&document->table, &context->options->table);
}

const struct report_type concurrency_report = {
    .name = "concurrency",
    .description = "how many threads ran at the same time",
    .build = build_concurrency_report,
    .get_default_grouping = get_default_thread_grouping,
    .capabilities = TABLE_CAPABILITIES | CAN_COMPARE,
    .measure = MEASURE_STATES,
    .shows_only_groups = true,
};
