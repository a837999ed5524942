#include "reporter/diff/profile_diff.h"

#include "reporter/diff/normalize.h"
#include "reporter/diff/sampling_noise.h"

#include <math.h>

constexpr int NAME_WIDTH = 60;
// The source of a growth below this fraction of the total is searched only if the growth is significant.
constexpr double NOTABLE_SHARE = 0.01;

const char *profile_diff_format_row_name(const struct profile_diff *diff, const struct diff_row *row,
                                         struct arena *arena)
{
    SCOPED_STRBUF(name);
    diff->append_short_name(&name, row->name, NAME_WIDTH);
    return arena_copy_string(arena, strbuf_get_string(&name));
}

struct interval diff_row_get_percent_interval(const struct diff_row *row)
{
    return (struct interval){fmax(100 * row->estimate.low / row->baseline_value, -100),
                             100 * row->estimate.high / row->baseline_value};
}

const char *format_metric_value(struct arena *arena, enum cell_kind unit, double value)
{
    SCOPED_STRBUF(text);
    struct cell cell = cell_from_real(unit, value);
    cell_append_text(&text, &cell, NUMBERS_HUMAN_READABLE);
    return arena_copy_string(arena, strbuf_get_string(&text));
}

const char *diff_input_get_metric_title(const struct diff_input *input)
{
    const struct value_type *value_type = input->value_types->list.items;
    return value_type->is_time ? value_type->title : value_type->event;
}

static void describe_metric(struct profile_diff *diff, const struct diff_input *input)
{
    const struct value_type *value_type = input->value_types->list.items;
    diff->value_type_title = string_pool_add(&diff->strings, diff_input_get_metric_title(input));
    diff->metric = input->counts_samples ? "Samples" : diff->value_type_title;
    diff->total_unit = value_type->is_time && !input->counts_samples ? CELL_SECONDS : CELL_COUNT;
    diff->unit = input->normalizes ? CELL_PERCENT : diff->total_unit;
    diff->total.name = "the total";
    diff->total.module = "";
}

struct diff_row *profile_diff_intern_row(struct profile_diff *diff, const struct aggregate *rows, uint32_t node)
{
    struct diff_row *row = ID_ROW(&diff->rows, &(struct diff_row){.key = rows->nodes.rows[node].key});
    if (row->name)
        return row;
    const struct grouping_list *grouping = &rows->frame_keys;
    bool has_single_module =
        grouping_list_contains(grouping, BY_FUNCTION) || grouping_list_contains(grouping, BY_ADDRESS);
    SCOPED_STRBUF(label);
    aggregate_append_label(rows, node, &label);
    row->name = string_pool_add(&diff->strings, strbuf_get_string(&label));
    row->module = "";
    if (has_single_module && !grouping_list_contains(grouping, BY_MODULE))
        row->module = string_pool_add(&diff->strings, sample_ref_get_module(&rows->nodes.rows[node].sample_ref)->name);
    return row;
}

static uint32_t find_row(struct profile_diff *diff, uint64_t key)
{
    return ID_FIND(&diff->rows, &(struct diff_row){.key = key});
}

static struct row_values get_row_values(void *context, uint64_t key)
{
    struct profile_diff *diff = context;
    uint32_t id = find_row(diff, key);
    if (id == NO_ID)
        return (struct row_values){};
    return (struct row_values){diff->rows.rows[id].target_value, diff->rows.rows[id].baseline_value};
}

// Appends the name of `counterpart`, qualified enough to distinguish it from `row`.
static void append_counterpart_name(struct strbuf *out, const struct profile_diff *diff, const struct diff_row *row,
                                    const struct diff_row *counterpart)
{
    bool changes_module = *counterpart->module && !string_equals(counterpart->module, row->module);
    if (string_equals(counterpart->name, row->name)) {
        strbuf_append(out, changes_module ? "the module " : "another row of this name");
    } else {
        diff->append_short_name(out, counterpart->name, NAME_WIDTH);
        strbuf_append(out, changes_module ? " in " : "");
    }
    strbuf_append(out, changes_module ? counterpart->module : "");
}

static void annotate_move_destination(struct profile_diff *diff, struct diff_row *destination,
                                      const struct diff_row *source, const struct move *move)
{
    static const char *const relations[] = {[MOVE_FROM_SAME_NAME] = "",
                                            [MOVE_FROM_CALLEE] = ", which it no longer calls, as after inlining",
                                            [MOVE_FROM_CALLER] = ", which now calls it",
                                            [MOVE_FROM_REMOVED_ROW] = ", which is gone, as after inlining or renaming"};
    SCOPED_STRBUF(note);
    if (move->kind == MOVE_FROM_REMOVED_ROW)
        strbuf_append(&note, "perhaps moved from ");
    else if (move->is_complete)
        strbuf_append(&note, "only moved from ");
    else
        strbuf_appendf(&note, "%.0f%% of it moved from ", 100 * move->size / diff_row_get_difference(destination));
    append_counterpart_name(&note, diff, destination, source);
    strbuf_append(&note, relations[move->kind]);
    destination->note = string_pool_add(&diff->strings, strbuf_get_string(&note));
}

// Without this note, the source row would appear to be an improvement.
static void annotate_move_source(struct profile_diff *diff, const struct diff_row *destination, struct diff_row *source,
                                 const struct move *move)
{
    double loss = -diff_row_get_difference(source);
    if (loss <= 0 || fmin(move->size, diff_row_get_difference(destination)) < COMPLETE_MOVE_FRACTION * loss)
        return;
    SCOPED_STRBUF(note);
    strbuf_append(&note, move->kind == MOVE_FROM_REMOVED_ROW ? "perhaps moved to " : "moved to ");
    append_counterpart_name(&note, diff, source, destination);
    source->note = string_pool_add(&diff->strings, strbuf_get_string(&note));
}

// Annotates each row that gained time from another row, and that source row.
static void explain_growth(struct profile_diff *diff)
{
    struct row_value_lookup rows = {get_row_values, diff};
    for (uint32_t id = 0; id < diff->rows.count; id++) {
        struct diff_row *row = &diff->rows.rows[id];
        double growth = diff_row_get_difference(row);
        bool is_notable =
            row->estimate.is_significant || growth > NOTABLE_SHARE * profile_diff_get_baseline_total(diff);
        struct move move;
        if (growth <= 0 || !is_notable || !moves_find_source(&diff->moves, &rows, row->key, &move))
            continue;
        uint32_t source = find_row(diff, move.source);
        if (source == NO_ID)
            continue;
        annotate_move_destination(diff, row, &diff->rows.rows[source], &move);
        annotate_move_source(diff, row, &diff->rows.rows[source], &move);
    }
}

double profile_diff_add_run(struct profile_diff *diff, const struct diff_input *input, const struct aggregate *rows,
                            size_t profile_index, struct run *run, uint32_t run_index)
{
    struct sampling_noise noise = sampling_noise_create(input);
    size_t sum_index = profile_index * input->value_types->list.count;
    struct sample_sum total = aggregate_get_total(rows, AGGREGATE_ROOT)[sum_index];
    double scale = get_side_scale(input, total);
    bool has_row = false;
    if (!diff->metric)
        describe_metric(diff, input);
    run->total = sampling_noise_measure_sum(&noise, profile_index, 0, total, 1);
    series_add_total(&diff->series, run->side, run->total);
    diff->run_counts[run->side]++;
    if (isfinite(run->loss.sample_count))
        diff->lost_values[run->side] += run_get_loss_ratio(run) * scale * run->total.value;
    AGGREGATE_EACH_CHILD(node, rows, AGGREGATE_ROOT) {
        const struct diff_row *row = profile_diff_intern_row(diff, rows, node);
        series_add_measurement(
            &diff->series, run->side, run_index, (uint32_t)(row - diff->rows.rows),
            sampling_noise_measure_sum(&noise, profile_index, 0, aggregate_get_self(rows, node)[sum_index], scale));
        has_row |= !rows->is_inclusive || aggregate_get_total(rows, node)[sum_index].value;
    }
    // Under -inclusive, filters on code select rows and not samples.
    run->has_selected_samples &= has_row;
    return scale;
}

static void set_values(struct diff_row *row, const struct moments *sides, const struct estimate *estimate)
{
    row->target_value = sides[DIFF_TARGET].mean;
    row->baseline_value = sides[DIFF_BASELINE].mean;
    row->estimate = *estimate;
}

void profile_diff_finish(struct profile_diff *diff)
{
    struct series *series = &diff->series;
    series_finish(series, diff->rows.count, diff->run_counts);
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++)
        diff->lost_values[side] /= (double)MAX(diff->run_counts[side], 1);
    set_values(&diff->total, series->total, &series->total_estimate);
    for (uint32_t id = 0; id < diff->rows.count; id++)
        set_values(&diff->rows.rows[id], series->rows.items[id].sides, &series->estimates[id]);
    moves_average_links(&diff->moves, diff->run_counts);
    explain_growth(diff);
}

static int compare_absolute_differences(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    int order = COMPARE(fabs(diff_row_get_difference(b)), fabs(diff_row_get_difference(a)));
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->module, b->module);
}

void profile_diff_list_significant(const struct profile_diff *diff, int sign, diff_row_list *significant_rows)
{
    for (uint32_t id = 0; id < diff->rows.count; id++)
        if (diff->rows.rows[id].estimate.is_significant && sign * diff_row_get_difference(&diff->rows.rows[id]) > 0)
            ARRAY_PUSH(significant_rows, diff->rows.rows[id]);
    ARRAY_SORT(significant_rows, compare_absolute_differences);
}

void profile_diff_release(struct profile_diff *diff)
{
    id_table_release(&diff->rows.table);
    moves_release(&diff->moves);
    series_release(&diff->series);
    string_pool_release(&diff->strings);
}
