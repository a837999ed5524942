#include "reporter/html/data/histogram.h"

#include "reporter/html/data/pack.h"
#include "reporter/query/samples/cursor.h"

constexpr int MIN_BIN_WIDTH_NS = 1000;

struct histogram_bin {
    uint32_t series, track, stack, bin;
    struct sample_sum sample_sum;
};

typedef ID_TABLE(struct histogram_bin, sample_sum) histogram;

static struct time_bins make_time_bins(struct time_span span, uint64_t width_ns)
{
    uint64_t first = span.from_ns / width_ns;
    return (struct time_bins){span, width_ns, first, (span.to_ns - 1) / width_ns - first + 1};
}

struct time_bins time_bins_choose(const struct report_context *context, uint64_t limit)
{
    static const unsigned steps[] = {1, 2, 5};
    struct time_span span = context->subset.span;
    uint64_t elapsed_ns = 0;
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        elapsed_ns = MAX(elapsed_ns, loaded_profile_get_elapsed_ns(context->profile_set.profiles[side]));
    span.from_ns = MIN(span.from_ns, UINT64_MAX - 1);
    // The last sample falls on the end itself.
    span.to_ns = MAX(MIN(span.to_ns, add_saturating(elapsed_ns, 1)), span.from_ns + 1);
    for (uint64_t scale = MIN_BIN_WIDTH_NS;; scale *= 10) {
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            struct time_bins bins = make_time_bins(span, steps[i] * scale);
            if (bins.count <= MAX(limit, 2))
                return bins;
        }
    }
}

static uint32_t get_bin_index(const struct time_bins *bins, uint64_t time_ns)
{
    return (uint32_t)MIN(MAX(time_ns / bins->width_ns, bins->first) - bins->first, bins->count - 1);
}

struct histogram_builder {
    const struct binning_config *config;
    const struct sample_index_map *index_map;
    const struct report_context *context;
    struct sample_sum *sums; // All zero between uses.
    histogram *cells;
};

// A value type that sums a field gets its value from the sample group, not from a single sample.
static void accumulate_sample_sum(const struct histogram_builder *builder, uint32_t sample_group, uint32_t bin,
                                  struct sample_sum sample_sum, bool is_field_sum)
{
    const struct binning_config *config = builder->config;
    const struct sample_index_map *index_map = builder->index_map;
    const struct value_types *value_types = &builder->context->value_types;
    uint32_t event = sample_group_get_context(&builder->context->subset.sides[index_map->side], sample_group)->event;
    struct histogram_bin cell = {
        .track = config->tracks->position_by_id[index_map->track_of_sample_group[sample_group]],
        .stack = config->pruned_stacks->position_by_id
                     [config->pruned_stacks->pruned_id_by_stack[index_map->stack_of_sample_group[sample_group]]],
        .bin = bin};
    value_types_accumulate(value_types, &builder->context->subset, index_map->side, sample_group, sample_sum,
                           builder->sums);
    ARRAY_EACH(value_type, &value_types->value_types_by_event[index_map->side][event]) {
        struct sample_sum *sum = &builder->sums[index_map->side * value_types->list.count + *value_type];
        cell.series = page_get_series_index(config->model, index_map->source, *value_type, index_map->side);
        if ((value_types->list.items[*value_type].sum_ordinal > 0) == is_field_sum && (sum->sample_count || sum->value))
            sample_sum_add(&ID_ROW(builder->cells, &cell)->sample_sum, *sum);
        *sum = (struct sample_sum){};
    }
}

// Distributes an interval's weight over the bins in proportion to their overlap. The sample count goes to the first
// bin.
static void accumulate_interval(const struct histogram_builder *builder, struct selected_sample sample,
                                uint64_t length_ns)
{
    const struct time_bins *bins = &builder->config->bins;
    uint32_t first = get_bin_index(bins, sample.time_ns),
             last_bin = get_bin_index(bins, add_saturating(sample.time_ns, length_ns));
    uint64_t remaining_weight = sample.period;
    for (uint32_t bin = first; bin <= last_bin; bin++) {
        uint64_t start_ns = MAX((bins->first + bin) * bins->width_ns, sample.time_ns);
        uint64_t overlap_ns = (bins->first + bin + 1) * bins->width_ns - start_ns;
        double overlap_weight = (double)overlap_ns * ((double)sample.period / (double)MAX(length_ns, 1));
        uint64_t weight_share =
            bin == last_bin || overlap_weight >= (double)remaining_weight ? remaining_weight : (uint64_t)overlap_weight;
        accumulate_sample_sum(builder, sample.sample_group, bin, (struct sample_sum){bin == first, weight_share},
                              false);
        remaining_weight -= weight_share;
    }
}

[[nodiscard]] static struct error *accumulate_index_map(const struct binning_config *config,
                                                        const struct sample_index_map *index_map, histogram *cells)
{
    const struct report_context *context = index_map->source->context;
    const struct subset_side *side = &context->subset.sides[index_map->side];
    SCOPED(memory)
    struct sample_sum *sums = NEW_ARRAY(struct sample_sum, DIFF_SIDE_COUNT * context->value_types.list.count);
    struct histogram_builder builder = {config, index_map, context, sums, cells};
    uint32_t untimed_bin = (uint32_t)config->bins.count;
    SCOPED(sample_cursor) struct sample_cursor *cursor = nullptr;
    TRY(sample_cursor_open(&context->subset, index_map->side, CURSOR_AS_STORED, &cursor));
    for (struct selected_sample sample;
         cells->count <= config->cell_limit && sample_cursor_read_sample(cursor, &sample);) {
        if (index_map->stack_of_sample_group[sample.sample_group] == NO_ID)
            continue;
        enum state_event state = event_get_state(sample_group_get_event(side, sample.sample_group));
        struct sample_sum sample_sum = {1, sample.period};
        if (state == STATE_COUNT)
            accumulate_sample_sum(&builder, sample.sample_group, get_bin_index(&config->bins, sample.time_ns),
                                  sample_sum, false);
        else if (state == STATE_BLOCKED_IN_SUM)
            accumulate_sample_sum(&builder, sample.sample_group, untimed_bin, sample_sum, false);
        else
            accumulate_interval(&builder, sample,
                                sample_scaler_get_unscaled_length(&side->sample_scaler,
                                                                  side->sample_groups.rows[sample.sample_group].total,
                                                                  sample.period));
    }
    for (uint32_t sample_group = 0; side->sum_count && sample_group < side->sample_groups.count; sample_group++)
        if (index_map->stack_of_sample_group[sample_group] != NO_ID)
            accumulate_sample_sum(&builder, sample_group, untimed_bin, (struct sample_sum){}, true);
    return sample_cursor_take_error(cursor);
}

// A run is the bins of one series, track and stack.
static int compare_runs(const struct histogram_bin *a, const struct histogram_bin *b)
{
    int order = COMPARE(a->series, b->series);
    order = order ? order : COMPARE(a->track, b->track);
    return order ? order : COMPARE(a->stack, b->stack);
}

static int compare_cells(const void *left_item, const void *right_item)
{
    const struct histogram_bin *a = left_item, *b = right_item;
    int order = compare_runs(a, b);
    return order ? order : COMPARE(a->bin, b->bin);
}

enum { TRACK_DELTA, STACK_DELTA, RUN_LENGTH, BIN_DELTA, SAMPLES, EXCESS, COLUMN_COUNT };

// Each value is encoded as its excess over sample count * minimum period, which is zero for a fixed period.
static json_t *pack_series(const struct histogram_bin *first, const struct histogram_bin *end, struct strbuf *columns)
{
    uint64_t period = first < end ? UINT64_MAX : 0, run_count = 0;
    for (const struct histogram_bin *cell = first; cell < end; cell++)
        if (cell->sample_sum.sample_count)
            period = MIN(period, cell->sample_sum.value / cell->sample_sum.sample_count);
    struct histogram_bin previous_bin = {};
    for (const struct histogram_bin *run = first, *cell = first; run < end; run = cell, run_count++) {
        for (uint32_t bin = 0; cell < end && compare_runs(run, cell) == 0; bin = cell++->bin) {
            pack_number(&columns[BIN_DELTA], cell->bin - bin);
            pack_number(&columns[SAMPLES], cell->sample_sum.sample_count);
            pack_number(&columns[EXCESS], cell->sample_sum.value - cell->sample_sum.sample_count * period);
        }
        pack_number(&columns[TRACK_DELTA], run->track - previous_bin.track);
        pack_number(&columns[STACK_DELTA], run->stack - (run->track == previous_bin.track ? previous_bin.stack : 0));
        pack_number(&columns[RUN_LENGTH], (uint64_t)(cell - run));
        previous_bin = *run;
    }
    return json_pack("{so so so}", "runs", json_create_count(run_count), "cells",
                     json_create_count((uint64_t)(end - first)), "period", json_create_count(period));
}

struct error *store_histogram(const struct binning_config *config, json_t *page, json_t *columns,
                              bool *is_within_limits)
{
    static const char *const names[COLUMN_COUNT] = {"runTrackStep", "runStackStep", "runLength",
                                                    "cellBinStep",  "cellSamples",  "cellExcess"};
    const struct time_bins *bins = &config->bins;
    struct strbuf packed_columns[COLUMN_COUNT] = {};
    SCOPED(id_table) histogram cells = {};
    ARRAY_EACH(index_map, &config->model->index_maps)
        TRY(accumulate_index_map(config, index_map, &cells));
    *is_within_limits = cells.count <= config->cell_limit;
    if (!*is_within_limits)
        return nullptr;
    // A sentinel that terminates the last series.
    ID_APPEND(&cells, &(struct histogram_bin){.series = NO_ID});
    qsort(cells.rows, cells.count, sizeof *cells.rows, compare_cells);
    json_t *series = json_array();
    const struct histogram_bin *end = cells.rows;
    for (uint32_t id = 0; id < page_get_series_count(config->model); id++) {
        const struct histogram_bin *first = end;
        while (end->series == id)
            end++;
        json_array_append_new(series, pack_series(first, end, packed_columns));
    }
    store_packed_columns(columns, names, packed_columns, COLUMN_COUNT);
    json_object_set_new(page, "series", series);
    json_object_set_new(page, "bins",
                        json_pack("{so so so so so}", "from", json_create_count(bins->span.from_ns), "to",
                                  json_create_count(bins->span.to_ns), "width", json_create_count(bins->width_ns),
                                  "first", json_create_count(bins->first), "count", json_create_count(bins->count)));
    return nullptr;
}
