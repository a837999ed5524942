// timeline: the metric in bins of equal length.
#include "reporter/reports/reports.h"

#include "reporter/query/samples/cursor.h"
#include "reporter/reports/waits/state_columns.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

constexpr int BINNED_CELL_LIMIT = 1 << 22;
constexpr int BATCH_SIZE = 512;

uint64_t timeline_get_bin_edge(const struct timeline_bins *bins, uint64_t index)
{
    uint64_t span = bins->to_ns - bins->from_ns;
    return bins->from_ns + span / bins->count * index + span % bins->count * index / bins->count;
}

static uint64_t get_bin_index(const struct timeline_bins *bins, uint64_t time_ns)
{
    double position = (double)(time_ns - bins->from_ns) * (double)bins->count / (double)(bins->to_ns - bins->from_ns);
    // The last sample's timestamp equals `to_ns`.
    return position < (double)bins->count ? (uint64_t)position : bins->count - 1;
}

// A difference array for the bins that intervals cover completely, so that an interval's cost is independent of its
// length. It has the shape of the sums, and each entry is the change in weight per nanosecond at the start of its bin.
struct bin_rates {
    double *deltas;
    struct sample_sum *unit_sums; // Scratch space for one bin, to find the channels that a slice feeds.
};

// Adds `rate` to the entries from first_index to end_index, which are the indexes of two bins of one row.
static void add_rate(const struct aggregate *rows, enum diff_side side, uint32_t sample_group, double rate,
                     size_t first_index, size_t end_index, const struct bin_rates *rates)
{
    memset(rates->unit_sums, 0, rows->width * sizeof *rates->unit_sums);
    value_types_accumulate(rows->value_types, rows->subset, side, sample_group, (struct sample_sum){0, 1},
                           rates->unit_sums);
    for (size_t i = 0; i < rows->width; i++) {
        rates->deltas[first_index + i] += rate * (double)rates->unit_sums[i].value;
        rates->deltas[end_index + i] -= rate * (double)rates->unit_sums[i].value;
    }
}

static void integrate_rates(const struct aggregate *rows, const struct timeline_bins *bins, const double *deltas)
{
    for (size_t node = 0; node < rows->nodes.count; node++) {
        for (size_t value_type = 0; value_type < rows->width; value_type++) {
            double rate = 0;
            for (uint64_t bin = 0; bin < bins->count; bin++) {
                size_t index = (node * bins->count + bin) * rows->width + value_type;
                if ((rate += deltas[index]) <= 0)
                    continue;
                double weight =
                    rate * (double)(timeline_get_bin_edge(bins, bin + 1) - timeline_get_bin_edge(bins, bin));
                sample_sum_add(&bins->sums[index], (struct sample_sum){0, (uint64_t)fmin(weight + 0.5, 0x1p63)});
            }
        }
    }
}

// Distributes an interval's weight over the bins in proportion to their overlap. The sample count goes to the first
// bin.
static void distribute_interval(const struct aggregate *rows, enum diff_side side, const struct timeline_bins *bins,
                                struct selected_sample sample, uint64_t length_ns, size_t row_index,
                                const struct bin_rates *rates)
{
    uint64_t assigned_weight = 0, first = get_bin_index(bins, sample.time_ns),
             last = get_bin_index(bins, add_saturating(sample.time_ns, length_ns));
    // The three steps are the first bin, all bins between, and the last bin.
    for (uint64_t bin = first; bin <= last; bin = MAX(bin + 1, last - MIN(last, 1))) {
        uint64_t elapsed_ns = MAX(timeline_get_bin_edge(bins, bin + 1), sample.time_ns) - sample.time_ns;
        uint64_t cumulative_weight = bin == last || elapsed_ns >= length_ns
                                         ? sample.period
                                         : (uint64_t)((double)sample.period * ((double)elapsed_ns / (double)length_ns));
        if (bin == first || bin == last)
            value_types_accumulate(rows->value_types, rows->subset, side, sample.sample_group,
                                   (struct sample_sum){bin == first, cumulative_weight - assigned_weight},
                                   bins->sums + row_index + bin * rows->width);
        else
            add_rate(rows, side, sample.sample_group, (double)sample.period / (double)length_ns,
                     row_index + (first + 1) * rows->width, row_index + last * rows->width, rates);
        assigned_weight = cumulative_weight;
    }
}

struct group_representative {
    uint32_t node, event, sample_group;
};

// Maps each sample group to the first group with the same node and event. A sample then costs one random access to a
// large table instead of four.
static uint32_t *find_group_representatives(const struct aggregate *rows, enum diff_side side)
{
    const struct subset_side *subset_side = &rows->subset->sides[side];
    SCOPED(id_table) ID_TABLE(struct group_representative, sample_group) first_groups = {};
    uint32_t *representatives = id_map_create(subset_side->sample_groups.count);
    for (uint32_t id = 0; id < subset_side->sample_groups.count; id++) {
        struct group_representative key = {rows->node_by_group[side][id],
                                           sample_group_get_context(subset_side, id)->event, id};
        bool is_unmergeable = subset_side->sum_count || subset_side->time_class_by_total ||
                              role_is_state(sample_group_get_event(subset_side, id)->role);
        representatives[id] = is_unmergeable ? id : ID_ROW(&first_groups, &key)->sample_group;
    }
    return representatives;
}

// Accumulates samples[0] and the consecutive samples with the same group and bin. Returns their count.
static size_t accumulate_sample_run(const struct aggregate *rows, enum diff_side side, const struct timeline_bins *bins,
                                    const struct selected_sample *samples, size_t count, const struct bin_rates *rates)
{
    const struct subset_side *subset_side = &rows->subset->sides[side];
    struct selected_sample first = samples[0];
    uint32_t node = rows->node_by_group[side][first.sample_group];
    if (node == NO_ID)
        return 1;
    struct sample_sum *sums = bins->sums + node * bins->count * rows->width;
    const struct event *event = sample_group_get_event(subset_side, first.sample_group);
    if (role_is_state(event->role)) {
        if (event_get_state(event) != STATE_BLOCKED_IN_SUM)
            distribute_interval(rows, side, bins, first,
                                sample_scaler_get_unscaled_length(
                                    &subset_side->sample_scaler,
                                    subset_side->sample_groups.rows[first.sample_group].total, first.period),
                                (size_t)(sums - bins->sums), rates);
        return 1;
    }
    uint64_t bin = get_bin_index(bins, first.time_ns);
    struct sample_sum run = {1, first.period};
    // A count that is scaled to time is rounded per sample, so it cannot be summed first.
    bool is_additive = !subset_side->sum_count && (event->ns_per_count == 1 || event->ns_per_count == 0);
    while (is_additive && run.sample_count < count && samples[run.sample_count].sample_group == first.sample_group &&
           get_bin_index(bins, samples[run.sample_count].time_ns) == bin)
        sample_sum_add(&run, (struct sample_sum){1, samples[run.sample_count].period});
    value_types_accumulate(rows->value_types, rows->subset, side, first.sample_group, run, sums + bin * rows->width);
    return run.sample_count;
}

[[nodiscard]] static struct error *bin_samples(const struct aggregate *rows, enum diff_side side,
                                               const struct timeline_bins *bins, const struct bin_rates *rates)
{
    SCOPED(sample_cursor) struct sample_cursor *cursor = nullptr;
    SCOPED(memory) uint32_t *representatives = find_group_representatives(rows, side);
    struct selected_sample samples[BATCH_SIZE];
    TRY(sample_cursor_open(rows->subset, side, CURSOR_AS_STORED, &cursor));
    for (size_t count; (count = sample_cursor_read_batch(cursor, samples, BATCH_SIZE));) {
        for (size_t i = 0; i < count; i++)
            samples[i].sample_group = representatives[samples[i].sample_group];
        for (size_t processed_count = 0; processed_count < count;)
            processed_count +=
                accumulate_sample_run(rows, side, bins, samples + processed_count, count - processed_count, rates);
    }
    return sample_cursor_take_error(cursor);
}

struct error *compute_timeline_bins(const struct aggregate *rows, uint64_t bin_count, struct timeline_bins *bins)
{
    const struct profile_set *profile_set = rows->subset->profile_set;
    struct time_span span = rows->subset->span;
    uint64_t elapsed_ns = 0;
    for (enum diff_side side = 0; side < profile_set->profile_count; side++)
        elapsed_ns = MAX(elapsed_ns, loaded_profile_get_elapsed_ns(profile_set->profiles[side]));
    *bins =
        (struct timeline_bins){span.from_ns, MAX(MIN(span.to_ns, elapsed_ns), span.from_ns + 1), bin_count, nullptr};
    if (rows->nodes.count * bin_count > BINNED_CELL_LIMIT)
        return error_new_usage("%u groups in %" PRIu64 " bins are too many rows; use a -filter, or fewer bins",
                               rows->nodes.count - 1, bin_count);
    bins->sums = NEW_ARRAY(struct sample_sum, rows->nodes.count * bin_count * rows->width);
    bool has_intervals = measure_traits[rows->subset->measure].selected_states;
    SCOPED(memory) double *deltas = NEW_ARRAY(double, has_intervals ? rows->nodes.count * bin_count * rows->width : 0);
    SCOPED(memory) struct sample_sum *unit_sums = NEW_ARRAY(struct sample_sum, rows->width);
    for (enum diff_side side = 0; side < profile_set->profile_count; side++)
        TRY(bin_samples(rows, side, bins, &(struct bin_rates){deltas, unit_sums}));
    if (has_intervals)
        integrate_rates(rows, bins, deltas);
    return nullptr;
}

static void add_bins(struct table_builder *builder, const struct timeline_bins *bins,
                     const struct sample_ref *sample_ref, uint32_t node, size_t first_column)
{
    size_t width = builder->context->profile_set.profile_count * builder->context->value_types.list.count;
    assert(bins->sums);
    for (uint64_t bin = 0; bin < bins->count; bin++) {
        const struct sample_sum *sums = bins->sums + (node * bins->count + bin) * width;
        struct cell *cells = table_builder_add_row(builder, sample_ref, sums, nullptr, 0, node);
        cells[first_column] = COUNT_CELL(CELL_COUNT, bin);
        cells[first_column + 1] = COUNT_CELL(CELL_SECONDS, timeline_get_bin_edge(bins, bin));
        cells[first_column + 2] = COUNT_CELL(CELL_SECONDS, timeline_get_bin_edge(bins, bin + 1));
        cells[builder->sources.count - 1] =
            REAL_CELL(CELL_BAR, (double)report_context_get_weight(builder->context, *sums));
    }
}

static void scale_bars(struct table *table)
{
    double max_value = 1;
    ARRAY_EACH(cell, &table->cells)
        max_value = cell->kind == CELL_BAR ? MAX(max_value, cell->real) : max_value;
    ARRAY_EACH(cell, &table->cells)
        if (cell->kind == CELL_BAR)
            cell->real /= max_value;
}

[[nodiscard]] static struct error *build_timeline_report(struct report_context *context, struct document *document)
{
    const struct report_options *options = context->options;
    struct table *table = &document->table;
    struct grouping_list grouping = options->table.group_by.count ? context->grouping : (struct grouping_list){};
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    bool shows_states = context->measure == MEASURE_WALL && options->show_as == SHOW_VALUES;
    if (shows_states)
        add_state_value_types(context);
    TRY(report_context_query_rows(context, grouping, &rows));
    SCOPED_VALUE(table_builder) struct table_builder builder = table_builder_create(context, &rows, table);
    SCOPED_VALUE(table) struct table ranking = {};
    SCOPED_VALUE(timeline_bins) struct timeline_bins bins = {};
    TRY(compute_timeline_bins(&rows, options->table.bin_count, &bins));
    table_builder_add_group_columns(&builder, &grouping);
    size_t first_column = table_builder_add_column(&builder, "timeBin", COLUMN_GROUP, 0, nullptr);
    table_builder_add_column(&builder, "Bin Start Time", COLUMN_GROUP, 0, nullptr);
    table_builder_add_column(&builder, "Bin End Time", COLUMN_GROUP, COLUMN_OPTIONAL, nullptr);
    table_builder_add_primary_column(&builder, "", ":Self", table_builder_get_primary_metric(&builder));
    if (shows_states)
        add_state_columns(&builder);
    table_builder_add_column(&builder, "", COLUMN_METRIC, COLUMN_TEXT_ONLY, nullptr);
    rank_flat_rows(context, &rows, &ranking);
    for (size_t i = 0; i < MIN(ranking.rows.count, table_options_get_row_limit(&options->table)); i++)
        add_bins(&builder, &bins, &rows.nodes.rows[ranking.rows.items[i].item].sample_ref, ranking.rows.items[i].item,
                 first_column);
    scale_bars(table);
    TRY(table_sort_by_options(table, &options->table));
    if (!grouping.count)
        table->rows.count = MIN(table->rows.count, table_options_get_row_limit(&options->table));
    return nullptr;
}

const struct report_type timeline_report = {
    .name = "timeline",
    .description = "how much ran in each interval of time",
    .build = build_timeline_report,
    .capabilities = METRIC_TABLE_CAPABILITIES | CAN_BIN_TIME,
    .shows_only_groups = true,
    .layout = LAYOUT_TIMELINE,
};
