#include "reporter/reports/plan.h"

#include "base/cli/options.h"
#include "reporter/query/groupings/hardware.h"

// `target_name` names the report or the format that has `capabilities`, for messages.
[[nodiscard]] static struct error *validate_capabilities(const struct report_options *options,
                                                         enum capability capabilities, const char *target_name)
{
    const struct table_options *table = &options->table;
    const struct {
        enum capability capability;
        bool is_used;
        const char *option;
    } requirements[] = {
        {CAN_GROUP, table->group_by.count, "-group-by"},
        {CAN_SORT, table_options_has_sort_keys(table), "sorting"},
        {CAN_SELECT_COLUMNS, table->columns.count, "-column"},
        {CAN_LIMIT, table->limit, "-limit"},
        {CAN_APPLY_THRESHOLD, table->threshold_percent >= 0, "-cumulative-threshold-percent"},
        {CAN_COMPARE, options->diff.has_two_results, "a second result"},
        {CAN_COMBINE_RUNS, options->diff.has_runs, "-runs"},
        {CAN_SHOW_SOURCE, table->source_objects.count, "-source-object"},
        {CAN_BIN_TIME, table->has_timeline_knob, "a knob of the timeline report"},
        {CAN_SELECT_EVENT, options->query.event, "-event"},
        {CAN_ADD_METRICS, table->metrics.count, "-metric"},
        {CAN_SHOW_INCLUSIVE, table->is_inclusive, "-inclusive"},
        {CAN_APPLY_MIN_PERCENT, table->min_percent > 0, "-min-percent"},
        {CAN_HIDE_FRAMES, options->query.hide_patterns.count, "-hide"},
        {CAN_SHOW_PERCENT, options->diff.normalizes && options->show_as == SHOW_PERCENT, "-normalize"},
        {CAN_SHOW_PERCENT, options->show_as == SHOW_PERCENT, "-show-as percent"},
    };
    for (size_t i = 0; i < COUNT_OF(requirements); i++)
        if (requirements[i].is_used && !(capabilities & requirements[i].capability))
            return error_new_usage("%s does not apply to %s; leave it out, or use the hotspots report",
                                   requirements[i].option, target_name);
    return nullptr;
}

[[nodiscard]] static struct error *validate_row_limits(const struct table_options *table)
{
    if (table->source_objects.count && table->threshold_percent >= 0)
        return error_new_usage(
            "-cumulative-threshold-percent does not apply to -source-object; use -sort-desc and -limit");
    if (table->source_objects.count && table->min_percent > 0)
        return error_new_usage("-min-percent does not apply to -source-object; use -sort-desc and -limit");
    if (table->threshold_percent >= 0 && (table->is_inclusive || table->min_percent > 0))
        return error_new_usage("-cumulative-threshold-percent cannot be combined with %s; use -min-percent alone",
                               table->is_inclusive ? "-inclusive" : "-min-percent");
    return nullptr;
}

// A profile format runs its own queries, so the report's measure, grouping and capabilities do not apply to it.
static bool is_report_built(const struct report_options *options)
{
    return !options->output.format->write_profile;
}

static bool has_fixed_measure(const struct report_options *options)
{
    return is_report_built(options) && options->table.report->measure != MEASURE_CPU;
}

[[nodiscard]] static struct error *validate_measure(const struct report_options *options, const struct plan *plan,
                                                    enum capability capabilities, const char *target_name)
{
    enum measure measure = options->query.measure;
    const char *name = measure_traits[measure].name;
    bool is_implied = has_fixed_measure(options) && string_equals(name, measure_traits[plan->measure].name);
    bool can_select = (capabilities & CAN_SELECT_MEASURE) && !plan->report->rejects_measure;
    if (plan->lists_samples && options->show_as == SHOW_SAMPLES)
        return error_new_usage("-show-as does not apply to %s; leave it out", target_name);
    if (measure != MEASURE_CPU && !is_implied && !can_select)
        return error_new_usage("-measure %s does not apply to %s; leave it out, or use the hotspots report", name,
                               target_name);
    if (measure != MEASURE_CPU && options->query.event)
        return error_new_usage("-measure %s and -event are mutually exclusive; remove one", name);
    if (plan->value_type_choice == VALUE_TYPES_CUSTOM && options->diff.regression_percent >= 0)
        return error_new_usage("-fail-on-regression does not apply to %s; use the hotspots report", target_name);
    if (measure == MEASURE_ELAPSED && options->table.metrics.count)
        return error_new_usage("-metric does not apply to -measure elapsed; leave one out");
    if ((has_fixed_measure(options) || plan->value_type_choice == VALUE_TYPES_CUSTOM) &&
        options->show_as == SHOW_SAMPLES)
        return error_new_usage("-show-as samples does not apply to %s; leave it out", target_name);
    return nullptr;
}

[[nodiscard]] static struct error *validate_format(const struct output_format *format, const struct report_type *report)
{
    bool has_stacks = report->shows_stacks || (report->capabilities & CAN_SHOW_SOURCE);
    bool is_computed_by_viewer = format->is_interactive && report->value_type_choice != VALUE_TYPES_CUSTOM;
    if (format->needs_outline && !report->has_outline)
        return error_new_usage("-format %s is for the summary only; use csv or json", format->name);
    if (format->write_profile && !is_computed_by_viewer && !has_stacks)
        return error_new_usage("-format %s writes stacks, so it cannot show the %s report; use text, csv or json",
                               format->name, report->name);
    return nullptr;
}

[[nodiscard]] static struct error *validate_groupings(const struct report_options *options,
                                                      const struct grouping_registry *registry, const struct plan *plan)
{
    SCOPED(array) conditions filters = {};
    struct grouping_list used_groupings = plan->grouping;
    TRY(filter_parse_conditions(registry, &options->query.filters, &filters));
    ARRAY_EACH(filter, &filters) {
        if (plan->measure == MEASURE_STATES && (filter->grouping->is_code || filter->grouping->is_wait_only))
            return error_new_usage(
                "-filter %s would leave out parts of the threads' lives, so it does not apply to the %s "
                "report; use -measure wall",
                filter->grouping->name, plan->report->name);
        grouping_list_add(&used_groupings, filter->grouping);
    }
    if (plan->measure == MEASURE_STATES &&
        (options->query.root_patterns.count || grouping_list_filter(&plan->grouping, true).count))
        return error_new_usage(
            "running time has no stacks, so the %s report cannot group or filter by code; use -measure wall",
            plan->report->name);
    bool has_states = measure_traits[plan->measure].selected_states;
    for (size_t i = 0; i < used_groupings.count; i++) {
        if (used_groupings.items[i]->is_wait_only && !has_states)
            return error_new_usage("%s is about waits; use it with -report waits, -measure wait or -measure wall",
                                   used_groupings.items[i]->name);
        if (grouping_is_branch_only(used_groupings.items[i]) && plan->measure != MEASURE_BRANCHES)
            return error_new_usage("%s is about branches; use it with -report branches", used_groupings.items[i]->name);
        if (grouping_is_sample_only(used_groupings.items[i]) && plan->measure == MEASURE_BRANCHES)
            return error_new_usage("%s is about the samples of an event, and does not apply to branches",
                                   used_groupings.items[i]->name);
        if (grouping_is_sample_only(used_groupings.items[i]) && has_states &&
            !measure_traits[plan->measure].counts_cpu_time)
            return error_new_usage("%s is about the samples of an event, and waits have none; use it with -event",
                                   used_groupings.items[i]->name);
    }
    return nullptr;
}

static bool has_time_class_column(const struct report_options *options)
{
    const string_list *lists[] = {&options->table.columns, &options->table.sort_ascending,
                                  &options->table.sort_descending};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        ARRAY_EACH(title, lists[i])
            for (enum time_class class = CLASS_EFFECTIVE; class < CLASS_COUNT; class++) {
                SCOPED(memory) char *class_title = string_format("CPU Time:%s", time_class_titles[class]);
                const char *side_end = strchr(*title, ':');
                if (is_title_match(class_title, *title) || (side_end && is_title_match(class_title, side_end + 1)))
                    return true;
            }
    return has_value_query(&options->table.columns);
}

void report_type_list_groupings(const struct report_type *report, const struct grouping_registry *registry,
                                string_list *names)
{
    grouping_registry_list_names(registry, names);
    for (const char *const *name = report->extra_grouping_names; name && *name; name++)
        ARRAY_PUSH(names, *name);
}

[[nodiscard]] static struct error *resolve_grouping(const struct report_options *options,
                                                    const struct grouping_registry *registry,
                                                    struct grouping_list *list)
{
    const struct report_type *report = options->table.report;
    SCOPED(array) string_list valid_names = {};
    bool is_comparison = options->diff.has_two_results || options->diff.has_runs, has_source_file = false;
    report_type_list_groupings(report, registry, &valid_names);
    ARRAY_EACH(name, &options->table.group_by)
        has_source_file |= string_equals(*name, groupings[BY_SOURCE_FILE].name);
    ARRAY_EACH(name, &options->table.group_by) {
        size_t index;
        TRY(find_row_by_name("grouping", *name, valid_names.items, valid_names.count, sizeof *valid_names.items,
                             &index));
        const struct grouping *grouping = grouping_registry_find(registry, *name);
        if (!grouping) // It is one of the report's `extra_grouping_names`.
            grouping = &groupings[BY_FUNCTION];
        if (grouping == &groupings[BY_SOURCE_LINE] && !has_source_file)
            grouping_list_add(list, &groupings[BY_SOURCE_FILE]);
        grouping_list_add(list, is_comparison && grouping->diff_substitute ? grouping->diff_substitute : grouping);
    }
    if (!list->count)
        *list = is_report_built(options) && report->get_default_grouping ? report->get_default_grouping(is_comparison)
                                                                         : GROUPED_BY(BY_FUNCTION);
    return nullptr;
}

static bool needs_time_classes(const struct report_options *options)
{
    enum time_class_policy policy = options->table.report->time_classes;
    return policy == TIME_CLASSES_ALWAYS ||
           (policy == TIME_CLASSES_IF_NAMED && is_report_built(options) && has_time_class_column(options));
}

static bool needs_code_tables(const struct report_options *options, const struct plan *plan)
{
    const struct report_type *report = plan->report;
    if (!is_report_built(options) || !report->shows_only_groups || report->needs_code || plan->shows_stacks)
        return true;
    bool is_ungrouped_timeline = (report->capabilities & CAN_BIN_TIME) && !options->table.group_by.count;
    return (grouping_list_needs_code(&plan->grouping) && !is_ungrouped_timeline) ||
           options->table.source_objects.count || options->query.hide_patterns.count;
}

struct error *plan_init(struct plan *plan, const struct report_options *options,
                        const struct grouping_registry *registry)
{
    const struct report_type *report = options->table.report;
    const struct output_format *format = options->output.format;
    bool is_built = is_report_built(options);
    enum capability capabilities = is_built ? report->capabilities : format->capabilities;
    SCOPED(memory)
    char *target_name =
        is_built ? string_format("the %s report", report->name) : string_format("-format %s", format->name);
    bool keeps_events = is_built || (format->has_multiple_events && report->value_type_choice == VALUE_TYPES_PER_EVENT);
    bool is_captioned_table = report->has_caption || ((capabilities & CAN_SHOW_PERCENT) && !report->has_outline);
    *plan = (struct plan){.report = report,
                          .measure = has_fixed_measure(options) ? report->measure : options->query.measure,
                          .value_type_choice = keeps_events ? report->value_type_choice : VALUE_TYPES_PRIMARY,
                          .classifies_time = needs_time_classes(options),
                          .lists_samples = is_built && report->get_sample_attributes,
                          .shows_stacks = (is_built ? report->shows_stacks : !format->is_interactive) ||
                                          options->table.is_inclusive || options->query.root_patterns.count,
                          .has_caption = report_options_is_human_readable(options) && is_captioned_table};
    TRY(validate_format(format, report));
    TRY(validate_capabilities(options, capabilities, target_name));
    TRY(validate_row_limits(&options->table));
    TRY(validate_measure(options, plan, capabilities, target_name));
    TRY(resolve_grouping(options, registry, &plan->grouping));
    if (is_built && report->shows_only_groups)
        grouping_list_add_address_space(&plan->grouping);
    if (plan->lists_samples)
        plan->grouping = report->get_sample_attributes(options, registry);
    TRY(validate_groupings(options, registry, plan));
    if (options->table.is_inclusive && grouping_list_contains(&plan->grouping, BY_ADDRESS))
        return error_new_usage("-inclusive does not apply to addresses; group by source-line");
    plan->needs_code = needs_code_tables(options, plan);
    return nullptr;
}

void plan_configure_context(const struct plan *plan, struct report_context *context)
{
    context->measure = plan->measure;
    context->grouping = plan->grouping;
    context->classifies_time = plan->classifies_time;
    context->has_unlimited_attribute_keys = plan->lists_samples;
}

struct error *plan_prepare_context(const struct plan *plan, struct report_context *context)
{
    return plan->report->prepare ? plan->report->prepare(context) : nullptr;
}

struct error *report_options_apply_normalize(struct report_options *options)
{
    if (!options->diff.normalizes)
        return nullptr;
    if (options->show_as == SHOW_SAMPLES)
        return error_new_usage("-normalize shows percentages, so it cannot be combined with -show-as samples");
    if (!options->output.format->scales_baseline)
        options->show_as = SHOW_PERCENT;
    return nullptr;
}
