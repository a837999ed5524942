// microarchitecture: the top-down breakdown of pipeline slots, and the rates derived from generic events.
#include "reporter/reports/reports.h"

#include "reporter/query/groupings/hardware.h"
#include "reporter/reports/hardware/cores.h"
#include "reporter/reports/hardware/processors.h"
#include "reporter/reports/hardware/required_attributes.h"

#include <math.h>

// Warn if the sum of the level 1 fractions differs from 1 by more than this.
constexpr double FIRST_LEVEL_TOLERANCE = 0.15;

static bool is_topdown_category(size_t metric)
{
    return core_metrics[metric].description;
}

static bool is_first_level_category(size_t metric)
{
    return is_topdown_category(metric) && !core_metrics[metric].parent;
}

// The metrics that are available for one input.
struct input_metrics {
    enum core_design design;
    bool has_metric[CORE_METRIC_COUNT];
};

static size_t count_categories(const struct input_metrics *input_metrics)
{
    size_t count = 0;
    for (size_t id = 0; id < CORE_METRIC_COUNT; id++)
        count += input_metrics->has_metric[id] && is_topdown_category(id);
    return count;
}

static bool has_rate_metric(const struct input_metrics *input_metrics)
{
    for (size_t id = 0; id < CORE_METRIC_COUNT; id++)
        if (input_metrics->has_metric[id] && core_metrics[id].denominator)
            return true;
    return false;
}

static struct input_metrics *list_input_metrics(const struct cores *cores, const struct loaded_profile *loaded_profile,
                                                enum diff_side side)
{
    struct input_metrics *metrics_by_input = NEW_ARRAY(struct input_metrics, loaded_profile->profile.inputs.count);
    for (uint32_t input = 0; input < loaded_profile->profile.inputs.count; input++)
        metrics_by_input[input].design = processor_get_design(&loaded_profile->profile.inputs.rows[input]);
    ARRAY_EACH(set, &cores->sets) {
        const struct core_kind *kind = &cores->kinds.items[set->kind];
        if (set->side == side && kind->design != CORE_OTHER)
            metrics_by_input[set->input].design = kind->design;
        for (size_t id = 0; set->side == side && id < CORE_METRIC_COUNT; id++)
            metrics_by_input[set->input].has_metric[id] |= core_kind_has_metric(kind, id);
    }
    return metrics_by_input;
}

static bool has_all_categories(const struct input_metrics *input_metrics)
{
    size_t category_count = count_categories(input_metrics),
           expected_count = processor_get_category_count(input_metrics->design);
    return expected_count ? category_count >= expected_count : category_count > 0;
}

static void append_record_advice(struct strbuf *out, const struct input *input,
                                 const struct input_metrics *input_metrics)
{
    const char *name = processor_get_name(input_metrics->design),
               *options = processor_get_record_options(input_metrics->design);
    if (!name && input->format_version == 1)
        strbuf_append(out, "the release that made it did not keep its processor, so finalize the raw file again");
    else if (processor_get_category_count(input_metrics->design))
        strbuf_appendf(out, "on %s, record with perf record %s", name, options);
    else
        strbuf_appendf(out, "%s, but for CPI and miss rates, record with perf record %s",
                       name || *input->cpu_id ? "there is no top-down breakdown for its processor"
                                              : "it does not name its processor",
                       options);
}

[[nodiscard]] static struct error *check_events(const struct report_context *context, const struct cores *cores,
                                                enum diff_side side)
{
    const struct loaded_profile *loaded_profile = context->profile_set.profiles[side];
    SCOPED(memory) struct input_metrics *metrics_by_input = list_input_metrics(cores, loaded_profile, side);
    SCOPED_STRBUF(advice);
    uint32_t count = loaded_profile->profile.inputs.count, incomplete_count = 0;
    bool has_any = false;
    for (uint32_t input = 0; input < count; input++) {
        has_any |= has_rate_metric(&metrics_by_input[input]);
        if (!has_all_categories(&metrics_by_input[input]) && !incomplete_count++)
            append_record_advice(&advice, &loaded_profile->profile.inputs.rows[input], &metrics_by_input[input]);
    }
    if (!has_any)
        return error_new("%s lacks the events for this report; %s", loaded_profile->name, strbuf_get_string(&advice));
    if (incomplete_count == count)
        console_log(context->console, MESSAGE_WARNING, "%s lacks the events for some columns; %s", loaded_profile->name,
                    advice.bytes);
    else if (incomplete_count)
        console_log(context->console, MESSAGE_WARNING,
                    "%u of the %u inputs of %s lack the events for some columns, and add nothing to those; %s",
                    incomplete_count, count, loaded_profile->name, advice.bytes);
    return nullptr;
}

static enum cell_kind get_metric_unit(size_t metric)
{
    static const enum cell_kind units[] = {
        [UNIT_COUNT] = CELL_COUNT, [UNIT_RATIO] = CELL_RATIO, [UNIT_SHARE] = CELL_PERCENT};
    return units[core_metrics[metric].unit];
}

static struct cell compute_core_metric_cell(const void *cores, size_t metric, const struct sample_sum *sums)
{
    double value = cores_evaluate_metric(cores, metric, sums);
    if (isnan(value))
        return EMPTY_CELL;
    if (get_metric_unit(metric) == CELL_COUNT)
        return COUNT_CELL(CELL_COUNT, (uint64_t)fmin(value, 0x1p63));
    return REAL_CELL(get_metric_unit(metric), get_metric_unit(metric) == CELL_PERCENT ? 100 * value : value);
}

static bool has_first_level(const struct cores *cores)
{
    for (size_t id = 0; id < CORE_METRIC_COUNT; id++)
        if (is_first_level_category(id) && cores_has_metric(cores, id))
            return true;
    return false;
}

// A narrow terminal retains CPI, the level 1 categories and Memory Bound or, without those, the rates.
static unsigned get_column_flags(const struct table_builder *builder, size_t metric)
{
    const struct core_metric *row = &core_metrics[metric];
    if (!cores_has_metric(builder->user_data, metric))
        return get_text_hidden_flag(builder);
    if (row->unit == UNIT_COUNT)
        return COLUMN_OPTIONAL | (metric == CORE_METRIC_CYCLES ? 0 : COLUMN_NO_TRUNCATION);
    if (string_equals(row->name, "memory"))
        return 0;
    bool is_rate = row->unit == UNIT_SHARE && !is_topdown_category(metric);
    return row->parent || (is_rate && has_first_level(builder->user_data)) ? COLUMN_OPTIONAL : 0;
}

static void add_metric_columns(struct table_builder *builder)
{
    for (size_t id = 0; id < CORE_METRIC_COUNT; id++) {
        struct metric_column metric_column = {METRIC_COLUMN_DERIVED, .unit = get_metric_unit(id),
                                              .derive_variant = compute_core_metric_cell, .variant_index = id};
        table_builder_add_metric_column(builder, core_metrics[id].title, core_metrics[id].short_title,
                                        get_column_flags(builder, id), metric_column);
        if (id == CORE_METRIC_CYCLES && cores_has_metric(builder->user_data, id))
            table_builder_add_percent_column(builder, "%", (struct metric_column){METRIC_COLUMN_VALUE});
    }
    prioritize_difference_columns(builder);
}

// Returns the largest child category of `parent`, or CORE_METRIC_COUNT if none has a value. A `parent` of
// CORE_METRIC_COUNT selects level 1.
static size_t find_largest_category(const struct cores *cores, size_t parent, const struct sample_sum *sums)
{
    size_t largest_category = CORE_METRIC_COUNT;
    double max_value = 0;
    for (size_t id = 0; id < CORE_METRIC_COUNT; id++) {
        double value = is_topdown_category(id) && core_metric_get_parent(id) == parent
                           ? cores_evaluate_metric(cores, id, sums)
                           : NAN;
        if (value > max_value) {
            max_value = value;
            largest_category = id;
        }
    }
    return largest_category;
}

static void append_category(struct strbuf *out, const struct cores *cores, size_t metric, const struct sample_sum *sums)
{
    const char *title = core_metrics[metric].title, *colon = strchr(title, ':'), *name = colon ? colon + 1 : title;
    strbuf_appendf(out, "%.*s, with %.1f%% of the slots", (int)strcspn(name, "("), name,
                   100 * cores_evaluate_metric(cores, metric, sums));
}

// Returns the sum of the level 1 fractions, or NaN if a category common to all designs is missing.
static double sum_first_level(const struct cores *cores, const struct sample_sum *sums)
{
    constexpr int COMMON_CATEGORY_COUNT = 4;
    double sum = 0;
    size_t category_count = 0;
    for (size_t id = 0; id < CORE_METRIC_COUNT; id++) {
        double value = is_first_level_category(id) ? cores_evaluate_metric(cores, id, sums) : NAN;
        category_count += !isnan(value);
        sum += isnan(value) ? 0 : value;
    }
    return category_count >= COMMON_CATEGORY_COUNT ? sum : NAN;
}

static void append_conclusion(const struct report_context *context, const struct cores *cores, enum diff_side side,
                              const struct sample_sum *sums, struct strbuf *out)
{
    const char *name = context->profile_set.profiles[side]->name;
    double sum = sum_first_level(cores, sums);
    size_t level1_category = find_largest_category(cores, CORE_METRIC_COUNT, sums);
    if (isnan(sum) || level1_category == CORE_METRIC_COUNT)
        return;
    if (fabs(sum - 1) > FIRST_LEVEL_TOLERANCE)
        console_log(context->console, MESSAGE_WARNING,
                    "the parts of %s add up to %.0f%% of its slots, so its events disagree; they may have had too few "
                    "samples, or unequal running times under counter multiplexing",
                    name, 100 * sum);
    size_t level2_category = find_largest_category(cores, level1_category, sums);
    strbuf_appendf(out, "%sIn %s, the largest part is ", out->length ? " " : "", name);
    append_category(out, cores, level1_category, sums);
    if (level2_category < CORE_METRIC_COUNT) {
        strbuf_append(out, ", and within that ");
        append_category(out, cores, level2_category, sums);
    }
    const char *meaning =
        core_metrics[level2_category < CORE_METRIC_COUNT ? level2_category : level1_category].description;
    strbuf_append(out, ".");
    if (!strstr(out->bytes, meaning))
        strbuf_appendf(out, " %s", meaning);
}

[[nodiscard]] static struct error *build_microarchitecture_report(struct report_context *context,
                                                                  struct document *document)
{
    SCOPED_VALUE(cores) struct cores cores = {};
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    TRY(cores_bind(&cores, &context->profile_set, &context->value_types));
    context->visible_value_type_count = 1;
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        TRY(check_events(context, &cores, side));
    if (cores.is_hybrid)
        grouping_list_add(&context->grouping, &hardware_groupings[BY_CORE_TYPE]);
    TRY(report_context_query_rows(context, context->grouping, &rows));
    cores_compute_periods(&cores, &rows);
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        append_conclusion(context, &cores, side,
                          aggregate_get_total(&rows, AGGREGATE_ROOT) + side * context->value_types.list.count,
                          &document->conclusion);
    return fill_flat_table_with_data(context, &rows, add_metric_columns, &cores, &document->table);
}

const struct report_type microarchitecture_report = {
    .name = "microarchitecture",
    .description = "how the processor's pipeline slots were used",
    .build = build_microarchitecture_report,
    .capabilities = HARDWARE_TABLE_CAPABILITIES | CAN_HIDE_FRAMES,
    .value_type_choice = VALUE_TYPES_CUSTOM,
    .shows_only_groups = true,
    .has_caption = true,
};
