#include "reporter/reports/report_context.h"

#include "reporter/query/events/event_list.h"
#include "reporter/query/groupings/hardware.h"
#include "reporter/query/inclusive.h"
#include "schema/model/hardware_labels.h"

struct error *report_context_parse_conditions(struct report_context *context)
{
    const struct report_options *options = context->options;
    SCOPED(array) conditions filters = {};
    TRY(filter_parse_conditions(context->registry, &options->query.filters, &filters));
    ARRAY_EACH(filter, &filters) {
        bool is_row_filter = options->table.is_inclusive && filter->grouping->is_code && !filter->is_on_any_frame;
        ARRAY_PUSH(is_row_filter ? &context->row_filters : &context->conditions, *filter);
    }
    if (context->row_filters.count && (options->output.format->is_interactive || options->table.source_objects.count))
        return error_new_usage("-inclusive with -filter %s does not apply to %s; use -root, or a -stack key",
                               context->row_filters.items->grouping->name,
                               options->table.source_objects.count ? "-source-object" : "-format html");
    ARRAY_EACH(name, &options->query.root_patterns) {
        const char *pattern = *name + (string_starts_with(*name, "function=") ? strlen("function=") : 0);
        ARRAY_PUSH(&context->root_conditions,
                   (struct condition){.grouping = &groupings[BY_FUNCTION], .pattern = pattern});
    }
    TRY(formula_columns_parse(&context->user_formulas, &options->table.metrics, &context->arena));
    formula_columns_list_fields(&context->user_formulas, &context->summed_attributes);
    return filter_parse_hide_patterns(&options->query.hide_patterns, &context->hide_conditions);
}

struct selection report_context_get_selection(const struct report_context *context)
{
    const struct report_options *options = context->options;
    return (struct selection){.conditions = context->conditions.items,
                              .condition_count = context->conditions.count,
                              .frame_filter = {context->hide_conditions.items, context->root_conditions.items,
                                               context->hide_conditions.count, context->root_conditions.count},
                              .span = report_options_get_time_span(options),
                              .stack_mode = options->query.stack_mode,
                              .hides_inlines = options->query.hides_inlines,
                              .measure = context->measure,
                              .includes_sampled_events = context->user_formulas.count,
                              .groupings = context->grouping,
                              .has_unlimited_attribute_keys = context->has_unlimited_attribute_keys,
                              .summed_attributes = context->summed_attributes,
                              .classifies_time = context->classifies_time};
}

struct error *report_context_select_samples(struct report_context *context)
{
    struct selection selection = report_context_get_selection(context);
    subset_release(&context->subset);
    return subset_create(&context->profile_set, &selection, &context->subset);
}

// Adds the instruction count and CPI, either both or neither, as VTune does.
[[nodiscard]] static struct error *add_cpi_metrics(struct report_context *context)
{
    static const enum metric_id ids[] = {METRIC_INSTRUCTIONS, METRIC_CPI};
    SCOPED_VALUE(formula_columns) formula_columns cpi_columns = {};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        TRY(formula_columns_add(&cpi_columns, &metrics[ids[i]]));
    ARRAY_EACH(column, &cpi_columns)
        ARRAY_EACH(operand, &column->formula.operands)
            if (!is_operand_available(&context->profile_set, context->options->query.event, *operand))
                return nullptr;
    context->builtin_formulas = cpi_columns;
    cpi_columns = (formula_columns){};
    return formula_columns_bind(&context->builtin_formulas, &context->value_types, &context->subset, nullptr);
}

// Without -event, a query on a field selects the first event that has the field.
static const char *select_primary_event(const struct report_context *context)
{
    SCOPED(array) string_list matching_events = {};
    if (context->options->query.event)
        return context->options->query.event;
    value_types_list_events_with_values(&context->subset, &matching_events);
    bool uses_data_symbols = grouping_list_contains_name(&context->grouping, hardware_groupings[BY_DATA_SYMBOL].name);
    ARRAY_EACH(condition, &context->conditions)
        uses_data_symbols |= condition->grouping == &hardware_groupings[BY_DATA_SYMBOL];
    if (uses_data_symbols && !matching_events.count)
        list_event_titles_with_label(&context->profile_set, LABEL_DATA_VARIABLE, &matching_events);
    if (matching_events.count > 1)
        console_log(context->console, MESSAGE_WARNING,
                    "%zu events have such values, and this counts only %s; -event chooses another, and -report "
                    "hw-events shows them all",
                    matching_events.count, matching_events.items[0]);
    return matching_events.count ? matching_events.items[0] : nullptr;
}

struct error *report_context_choose_value_types(struct report_context *context, enum value_type_choice choice)
{
    struct value_types *value_types = &context->value_types;
    if (choice == VALUE_TYPES_CUSTOM)
        return nullptr;
    if (context->measure != MEASURE_CPU)
        value_types_add_measure(value_types, &context->profile_set, context->measure);
    else if (choice == VALUE_TYPES_PER_EVENT)
        TRY(value_types_add_per_event(value_types, &context->profile_set, context->options->query.event));
    else
        TRY(value_types_add_primary(value_types, &context->profile_set, select_primary_event(context)));
    context->visible_value_type_count = value_types->list.count;
    if (choice != VALUE_TYPES_PER_EVENT && value_types->list.items->missing_input_count)
        console_log(context->console, MESSAGE_WARNING,
                    "%zu of %zu inputs sampled no event that measures time; -report hw-events and -event show their "
                    "samples",
                    value_types->list.items->missing_input_count, value_types->input_count);
    if (context->measure != MEASURE_CPU || choice == VALUE_TYPES_PER_EVENT)
        return nullptr;
    if (context->classifies_time && report_context_is_time_metric(context)) {
        context->first_class_value_type = (uint32_t)value_types->list.count;
        for (enum time_class class = CLASS_EFFECTIVE; class < CLASS_COUNT; class++)
            value_types_add_time_class(value_types, 0, class);
    }
    return choice == VALUE_TYPES_WITH_CPI ? add_cpi_metrics(context) : nullptr;
}

struct error *report_context_add_user_formulas(struct report_context *context)
{
    struct value_types *value_types = &context->value_types;
    size_t first = value_types->list.count;
    TRY(formula_columns_bind(&context->user_formulas, value_types, &context->subset, context->options->query.event));
    context->shows_user_formulas = true;
    for (size_t id = first; id < value_types->list.count; id++) {
        const struct value_type *value_type = &value_types->list.items[id];
        if (value_type->missing_input_count)
            console_log(context->console, MESSAGE_WARNING, "%zu of %zu inputs lack %s, so they add nothing to it",
                        value_type->missing_input_count, value_types->input_count,
                        value_type->event ? value_type->event : "an event of -metric");
    }
    return nullptr;
}

struct error *report_context_query_rows(const struct report_context *context, struct grouping_list grouping,
                                        struct aggregate *rows)
{
    return query_run(&context->subset, &(struct query){QUERY_FLAT, grouping, &context->value_types}, rows);
}

struct error *report_context_query_visible_rows(const struct report_context *context, struct aggregate *rows)
{
    if (!context->options->table.is_inclusive)
        return report_context_query_rows(context, context->grouping, rows);
    struct inclusive_query query = {.grouping = context->grouping,
                                    .value_types = &context->value_types,
                                    .conditions = context->row_filters.items,
                                    .condition_count = context->row_filters.count};
    return query_run_inclusive(&context->subset, &query, rows);
}

struct error *report_context_query_stacks(const struct report_context *context, struct grouping_list grouping,
                                          struct aggregate *tree)
{
    return query_run(&context->subset, &(struct query){QUERY_STACKS, grouping, &context->value_types}, tree);
}

struct diff_input report_context_get_diff_input(const struct report_context *context)
{
    return (struct diff_input){.profile_set = &context->profile_set,
                               .subset = &context->subset,
                               .value_types = &context->value_types,
                               .visible_value_type_count = context->visible_value_type_count,
                               .measure = context->measure,
                               .grouping = &context->grouping,
                               .query_options = &context->options->query,
                               .filters = &context->conditions,
                               .hide_conditions = &context->hide_conditions,
                               .root_conditions = &context->root_conditions,
                               .row_filters = &context->row_filters,
                               .counts_samples = context->options->show_as == SHOW_SAMPLES,
                               .normalizes = context->options->diff.normalizes};
}

void report_context_release(struct report_context *context)
{
    formula_columns_release(&context->builtin_formulas);
    formula_columns_release(&context->user_formulas);
    value_types_release(&context->value_types);
    subset_release(&context->subset);
    profile_set_release(&context->profile_set);
    array_cleanup(&context->conditions);
    array_cleanup(&context->hide_conditions);
    array_cleanup(&context->root_conditions);
    array_cleanup(&context->row_filters);
    array_cleanup(&context->summed_attributes);
    arena_release(&context->arena);
}

struct error *derived_context_create(const struct report_context *base_context, enum measure measure,
                                     struct derived_context *derived)
{
    derived->options = *base_context->options;
    derived->options.show_as = SHOW_VALUES;
    derived->context =
        (struct report_context){.options = &derived->options,
                                .console = base_context->console,
                                .measure = measure,
                                .registry = base_context->registry,
                                .conditions = base_context->conditions,
                                .hide_conditions = base_context->hide_conditions,
                                .root_conditions = base_context->root_conditions,
                                .classifies_time = base_context->classifies_time && measure == MEASURE_CPU,
                                .profile_set = base_context->profile_set};
    TRY(report_context_select_samples(&derived->context));
    return report_context_choose_value_types(&derived->context, VALUE_TYPES_PRIMARY);
}

void derived_context_release(struct derived_context *derived)
{
    value_types_release(&derived->context.value_types);
    subset_release(&derived->context.subset);
}
