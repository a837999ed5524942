#include "reporter/html/data/measures.h"

#include "reporter/diff/sampling_noise.h"
#include "reporter/reports/waits/required_events.h"

#include <math.h>

constexpr int EVENT_LIMIT = 12;

// The report context for another -measure or -event. It owns its value types and, if `owns_subset`, its subset, and
// borrows the rest. Its console is quiet, since the user did not request this measure.
struct context_variant {
    struct report_context context;
    struct console console;
    bool owns_subset;
};

static struct context_variant *add_variant(struct page_measures *measures, const struct report_context *context)
{
    struct context_variant *variant = NEW(struct context_variant);
    *variant = (struct context_variant){.context = *context, .console = {.is_quiet = true}};
    variant->context.console = &variant->console;
    variant->context.value_types = (struct value_types){};
    ARRAY_PUSH(&measures->variants, variant);
    return variant;
}

static const char *get_measure_name(const struct report_context *context, const struct value_type *value_type)
{
    return value_type->is_time ? measure_traits[context->measure].name : value_type->event;
}

static void add_measure_source(struct page_measures *measures, const struct report_context *context)
{
    struct diff_input diff_input = report_context_get_diff_input(context);
    ARRAY_PUSH(&measures->sources, (struct measure_source){context, (uint32_t)measures->list.count});
    for (size_t i = 0; i < context->value_types.list.count; i++) {
        const struct value_type *value_type = &context->value_types.list.items[i];
        enum measure_use use = i ? USE_OPERAND : USE_SELECTABLE;
        ARRAY_PUSH(&measures->list,
                   (struct page_measure){get_measure_name(context, value_type),
                                         value_type->is_time ? value_type->title : value_type->event,
                                         value_type->is_time, context->measure == MEASURE_STATES ? USE_STATE : use});
        for (size_t side_index = 0; side_index < DIFF_SIDE_COUNT; side_index++)
            ARRAY_LAST(&measures->list).max_sample_weights[side_index] =
                !i && report_context_is_diff(context) ? get_max_sample_weight(&diff_input, side_index) : INFINITY;
    }
}

static bool is_selectable(const struct page_measures *measures, const char *name)
{
    ARRAY_EACH(measure, &measures->list)
        if (measure->use == USE_SELECTABLE && string_equals(measure->name, name))
            return true;
    return false;
}

static void add_event_measure(struct page_measures *measures, const struct report_context *sample_context,
                              const char *event)
{
    struct report_context *context = &add_variant(measures, sample_context)->context;
    // This fails if one side of a comparison does not have the event, which is then skipped.
    SCOPED(error) struct error *err = value_types_add_primary(&context->value_types, &context->profile_set, event);
    const struct value_type *value_type = context->value_types.list.items;
    if (!err && value_type && !is_selectable(measures, get_measure_name(context, value_type)))
        add_measure_source(measures, context);
}

[[nodiscard]] static struct error *add_event_measures(struct page_measures *measures,
                                                      const struct report_context *sample_context)
{
    SCOPED_VALUE(value_types) struct value_types events = {};
    TRY(value_types_add_per_event(&events, &sample_context->profile_set, nullptr));
    if (events.list.count)
        add_event_measure(measures, sample_context, nullptr);
    for (size_t i = 0; i < MIN(events.list.count, EVENT_LIMIT); i++)
        add_event_measure(measures, sample_context, events.list.items[i].event);
    measures->omitted_event_count = events.list.count - MIN(events.list.count, EVENT_LIMIT);
    return nullptr;
}

static bool is_grouping_applicable(const struct grouping *grouping, enum measure measure)
{
    bool has_states = measure_traits[measure].selected_states;
    return has_states ? !grouping->is_per_sample : !grouping->is_wait_only;
}

// Whether every profile has the data for the measure, and all groupings and filters apply to it.
static bool is_measure_applicable(const struct report_context *context)
{
    bool is_applicable = true;
    for (size_t i = 0; i < context->grouping.count; i++)
        is_applicable &= is_grouping_applicable(context->grouping.items[i], context->measure);
    ARRAY_EACH(condition, &context->conditions)
        is_applicable &= is_grouping_applicable(condition->grouping, context->measure);
    for (enum diff_side side = 0; is_applicable && side < context->profile_set.profile_count; side++) {
        SCOPED(error)
        struct error *missing_data_error = require_measure_events(context, context->profile_set.profiles[side]);
        is_applicable = !missing_data_error;
    }
    return is_applicable;
}

static void add_state_value_types(struct report_context *context)
{
    static const struct {
        const char *title;
        state_set states;
    } state_columns[] = {{"Running", STATE_BIT(STATE_RUNNING)},
                         {"Ready", READY_STATES},
                         {"Waiting", BLOCKED_STATES},
                         {"Unknown", STATE_BIT(STATE_UNKNOWN)}};
    for (size_t i = 0; i < COUNT_OF(state_columns); i++)
        value_types_add_states(&context->value_types, &context->profile_set, state_columns[i].title,
                               state_columns[i].states, false);
}

[[nodiscard]] static struct error *add_measure(struct page_measures *measures,
                                               const struct report_context *base_context, enum measure measure)
{
    if (measure == base_context->measure)
        return measure == MEASURE_CPU ? add_event_measures(measures, base_context) : nullptr;
    struct context_variant *variant = add_variant(measures, base_context);
    struct report_context *context = &variant->context;
    context->measure = measure;
    if (!is_measure_applicable(context))
        return nullptr;
    context->subset = (struct subset){};
    context->user_formulas = (formula_columns){};
    context->summed_attributes = (string_list){};
    variant->owns_subset = true;
    TRY(report_context_select_samples(context));
    if (measure == MEASURE_CPU)
        return add_event_measures(measures, context);
    if (measure == MEASURE_STATES)
        add_state_value_types(context);
    else
        value_types_add_measure(&context->value_types, &context->profile_set, measure);
    add_measure_source(measures, context);
    return nullptr;
}

struct error *page_measures_collect(const struct report_context *context, struct page_measures *measures)
{
    static const enum measure measure_ids[] = {MEASURE_CPU, MEASURE_WAIT, MEASURE_WALL, MEASURE_ELAPSED,
                                               MEASURE_STATES};
    add_measure_source(measures, context);
    for (size_t i = 0; i < COUNT_OF(measure_ids); i++)
        TRY(add_measure(measures, context, measure_ids[i]));
    return nullptr;
}

void page_measures_release(struct page_measures *measures)
{
    ARRAY_EACH(variant, &measures->variants) {
        value_types_release(&(*variant)->context.value_types);
        if ((*variant)->owns_subset)
            subset_release(&(*variant)->context.subset);
        free(*variant);
    }
    free(measures->list.items);
    free(measures->sources.items);
    free(measures->variants.items);
}
