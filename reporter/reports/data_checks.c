// Validates that the profiles have the data that the options require, and warns about missing data.
#include "reporter/reports/report_context.h"

#include "reporter/query/groupings/syscall.h"
#include "reporter/query/symbol_coverage.h"
#include "reporter/reports/waits/required_events.h"

constexpr int UNNAMED_PERCENT_LIMIT = 1;

// Returns the detail of the diagnostic for unreadable tracepoint formats, or nullptr if there is none.
static const char *get_missing_fields_reason(const struct profile *profile)
{
    for (uint32_t id = 0; id < profile->diagnostics.count; id++)
        if (string_equals(profile->diagnostics.rows[id].kind, KIND_NAME(FIELDS_UNREAD)))
            return profile->diagnostics.rows[id].detail;
    return nullptr;
}

[[nodiscard]] static struct error *check_attribute(const struct report_context *context,
                                                   const struct loaded_profile *loaded_profile, const char *attribute,
                                                   const char *name)
{
    if (!attribute || !loaded_profile->profile.contexts.count)
        return nullptr;
    const struct builtin_attribute *builtin_attribute = builtin_attribute_find(attribute);
    uint32_t old_input_count = loaded_profile_count_v1_inputs(loaded_profile);
    bool is_present = loaded_profile_find_attribute(loaded_profile, attribute) != NO_ID;
    if (!is_present && old_input_count)
        return error_new("%s was made by a release that kept no %s; finalize the raw file again", loaded_profile->name,
                         name);
    bool is_from_fields = !builtin_attribute || string_starts_with(builtin_attribute->record_option, RECORD_WAITS);
    if (!is_present && is_from_fields && get_missing_fields_reason(&loaded_profile->profile))
        return error_new("%s has no %s. %s", loaded_profile->name, name,
                         get_missing_fields_reason(&loaded_profile->profile));
    if (!is_present && !builtin_attribute)
        return error_new(
            "%s has no %s; -group-by ? lists its fields, and perf record -e SYSTEM:TRACEPOINT records more",
            loaded_profile->name, name);
    if (!is_present)
        return error_new("%s has no %s; record with perf record %s", loaded_profile->name, name,
                         builtin_attribute->record_option);
    if (old_input_count)
        console_log(context->console, MESSAGE_WARNING,
                    "%u of the inputs of %s were read by a release that kept no %s; finalize their raw files again",
                    old_input_count, loaded_profile->name, name);
    return nullptr;
}

[[nodiscard]] static struct error *check_syscalls(const struct loaded_profile *loaded_profile,
                                                  const struct grouping_list *groupings_in_use)
{
    for (size_t i = 0; i < groupings_in_use->count; i++)
        if (groupings_in_use->items[i] == &syscall_grouping && loaded_profile->module_keys &&
            !loaded_profile_has_syscalls(loaded_profile))
            return error_new("%s shows no system calls; they need %s", loaded_profile->name,
                             loaded_profile_has_waits_with_stacks(loaded_profile)
                                 ? "stacks with kernel frames, and the kernel's symbols (finalize -kallsyms)"
                                 : "the stacks of waits: perf record " RECORD_WAKERS);
    return nullptr;
}

// Rejects a -root in system code under a -call-stack-mode that would remove it from nearly every stack.
[[nodiscard]] static struct error *check_roots(const struct report_context *context,
                                               const struct loaded_profile *loaded_profile)
{
    const struct profile *profile = &loaded_profile->profile;
    enum stack_mode mode = context->options->query.stack_mode;
    if (!context->root_conditions.count || mode == STACK_ALL || mode == STACK_AS_RECORDED)
        return nullptr;
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.rows[id];
        for (uint32_t frame = location->frame; frame != NO_ID; frame = profile->frames.rows[frame].inlined_into) {
            struct sample_ref sample_ref = {loaded_profile, id, frame, NO_ID, NO_ID};
            if (evaluate_conditions(context->root_conditions.items, context->root_conditions.count, &sample_ref) &&
                module_is_system(profile, sample_ref_get_module(&sample_ref)))
                return error_new_usage("-root %s is system code, which -call-stack-mode hides; leave that option out",
                                       sample_ref_get_function(&sample_ref)->name);
        }
    }
    return nullptr;
}

static void warn_if_empty(const struct report_context *context, enum diff_side side)
{
    const struct loaded_profile *loaded_profile = context->profile_set.profiles[side];
    bool needs_samples = !measure_traits[context->measure].selected_states;
    if (needs_samples && !loaded_profile_has_samples(loaded_profile))
        console_log(context->console, MESSAGE_WARNING, "%s has no samples; -report diagnostics gives the likely cause",
                    loaded_profile->name);
    else if (subset_is_empty(&context->subset.sides[side]) && context->subset.is_filtered)
        console_log(context->console, MESSAGE_WARNING, "no sample of %s passes the filters", loaded_profile->name);
    else if (subset_is_empty(&context->subset.sides[side]) && !needs_samples)
        console_log(context->console, MESSAGE_WARNING, "no thread of %s waited", loaded_profile->name);
}

// This occurs when the filter uses a field of one event, and the grouping a field of another.
static void warn_if_values_missing(const struct report_context *context, struct subset_side *side,
                                   const struct grouping *grouping)
{
    if (!grouping->is_per_sample || subset_is_empty(side))
        return;
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        struct sample_ref sample_ref = subset_get_sample_ref(side, id, false);
        if (side->sample_groups.rows[id].sample_sum.sample_count &&
            grouping_get_cell(grouping, &sample_ref).kind != CELL_UNKNOWN)
            return;
    }
    console_log(context->console, MESSAGE_WARNING, "none of the selected samples of %s has %s",
                side->loaded_profile->name, grouping->name);
}

static void warn_about_inferred_classes(const struct report_context *context,
                                        const struct loaded_profile *loaded_profile)
{
    if (context->classifies_time && context->options->table.columns.count &&
        !loaded_profile_has_recorded_time_classes(loaded_profile))
        console_log(context->console, MESSAGE_WARNING,
                    "spin and overhead time in %s are inferred from the names of functions", loaded_profile->name);
}

// The warnings of finalize are based on CPU samples, so they miss a module in which threads only wait.
static void warn_about_unnamed_time(const struct report_context *context, enum diff_side side)
{
    const struct loaded_profile *loaded_profile = context->profile_set.profiles[side];
    bool shows_code = grouping_list_filter(&context->grouping, true).count && loaded_profile->module_keys;
    if (!shows_code || !measure_traits[context->measure].selected_states)
        return;
    SCOPED_VALUE(coverage) struct coverage coverage = subset_compute_coverage(&context->subset, side);
    for (uint32_t id = 0; id < loaded_profile->profile.modules.count; id++) {
        const struct module_coverage *module = &coverage.modules[id];
        double unnamed_percent = compute_percent(module->samples - module->named_samples, coverage.samples);
        SCOPED_STRBUF(problem);
        if (unnamed_percent > UNNAMED_PERCENT_LIMIT &&
            coverage_describe_problem(&loaded_profile->profile, &coverage, id, &problem))
            console_log(context->console, MESSAGE_WARNING, "%s: %s", loaded_profile->profile.modules.rows[id].name,
                        problem.bytes);
    }
}

struct error *report_context_validate_data(const struct report_context *context)
{
    struct grouping_list used_groupings = context->grouping;
    ARRAY_EACH(condition, &context->conditions)
        grouping_list_add(&used_groupings, condition->grouping);
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++) {
        const struct loaded_profile *loaded_profile = context->profile_set.profiles[side];
        TRY(require_measure_events(context, loaded_profile));
        for (size_t i = 0; i < used_groupings.count; i++)
            TRY(check_attribute(context, loaded_profile, used_groupings.items[i]->attribute,
                                used_groupings.items[i]->name));
        ARRAY_EACH(attribute, &context->summed_attributes)
            TRY(check_attribute(context, loaded_profile, *attribute, *attribute));
        TRY(check_syscalls(loaded_profile, &used_groupings));
        TRY(check_roots(context, loaded_profile));
        warn_if_empty(context, side);
        for (size_t i = 0; i < context->grouping.count; i++)
            warn_if_values_missing(context, &context->subset.sides[side], context->grouping.items[i]);
        warn_about_inferred_classes(context, loaded_profile);
        warn_about_thread_states(context, side);
        warn_about_unnamed_time(context, side);
        if (context->subset.sides[side].attribute_grouper.exceeds_key_limit)
            console_log(
                context->console, MESSAGE_WARNING,
                "%s has over %d different values to group by, so those in no more than one of %d samples are in "
                "[Other values]; a -filter still finds any of them",
                loaded_profile->name, ATTRIBUTE_KEY_LIMIT, ATTRIBUTE_KEY_LIMIT);
    }
    return nullptr;
}
