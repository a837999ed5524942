#include "reporter/cli/open.h"

#include "reporter/cli/hints.h"
#include "reporter/cli/locate.h"
#include "reporter/cli/missing_loops.h"
#include "schema/model/command_line.h"
#include "schema/model/findings.h"
#include "schema/model/module_origin.h"

struct error *open_results(struct report_arguments *arguments, struct console *console, struct profile_set *profile_set,
                           bool *has_missing_input)
{
    const struct output_options *output = &arguments->options.output;
    if (arguments->merge_patterns.count) {
        SCOPED(array) string_list paths = {};
        TRY(locate_merged_results(arguments, console, &paths));
        TRY(loaded_profile_open_merged(profile_set_add_profile(profile_set), &paths, console));
    }
    for (size_t i = 0; i < arguments->results.count || !profile_set->profile_count; i++) {
        struct located_result located_result;
        TRY(locate_result(arguments, arguments->results.count ? arguments->results.items[i] : nullptr,
                          &located_result));
        *has_missing_input |= located_result.has_missing_input;
        TRY(loaded_profile_open(profile_set_add_profile(profile_set), located_result.result, located_result.name,
                                located_result.directory));
    }
    for (size_t side = 0; side < profile_set->profile_count; side++) {
        profile_set->profiles[side]->loop_mode = arguments->loop_mode;
        if (!output->embeds_command_line && !output->format->shows_program_arguments)
            profile_redact_command_lines(&profile_set->profiles[side]->profile);
    }
    return nullptr;
}

static void warn_about_losses(const struct loaded_profile *loaded_profile, struct console *console)
{
    const char *first_kind = nullptr;
    size_t loss_count = 0;
    for (uint32_t id = 0; id < loaded_profile->profile.diagnostics.count; id++) {
        const struct diagnostic *row = &loaded_profile->profile.diagnostics.rows[id];
        if (row->severity != SEVERITY_LOSS)
            continue;
        if (!first_kind || strcmp(row->kind, first_kind) < 0)
            first_kind = row->kind;
        loss_count++;
    }
    if (first_kind)
        console_log(console, MESSAGE_WARNING, "%s is incomplete (%s%s); -report diagnostics says what is missing",
                    loaded_profile->name, first_kind, loss_count > 1 ? ", and more" : "");
}

static void warn_about_duplicates(const struct loaded_profile *loaded_profile, struct console *console)
{
    SCOPED_VALUE(findings) struct findings duplicates = {};
    findings_add_duplicates(&duplicates, &loaded_profile->profile);
    if (duplicates.list.count)
        console_log(console, MESSAGE_WARNING, "%zu recording%s may be in %s twice; -report diagnostics lists them",
                    duplicates.list.count, get_plural_suffix(duplicates.list.count), loaded_profile->name);
}

static void warn_about_unverified_modules(const struct loaded_profile *loaded_profile, struct console *console)
{
    SCOPED_STRBUF(description);
    if (describe_unverified_modules(&loaded_profile->profile, &description))
        console_log(console, MESSAGE_WARNING, "%s: %s", loaded_profile->name, description.bytes);
}

bool warn_if_stacks_missing(const struct loaded_profile *loaded_profile, struct console *console)
{
    if (!loaded_profile_has_samples(loaded_profile) || loaded_profile_has_stacks(loaded_profile))
        return false;
    console_log(console, MESSAGE_WARNING,
                "%s has no call stacks; record them with perf record -g, or with --call-graph dwarf for code "
                "without frame pointers",
                loaded_profile->name);
    return true;
}

void warn_about_results(const struct report_arguments *arguments, const struct report_context *context,
                        bool shows_stacks)
{
    warn_about_unmatched_patterns(context);
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++) {
        const struct loaded_profile *loaded_profile = context->profile_set.profiles[side];
        warn_about_losses(loaded_profile, context->console);
        warn_about_unverified_modules(loaded_profile, context->console);
        warn_about_duplicates(loaded_profile, context->console);
        warn_about_missing_loops(loaded_profile, context->console);
        // A wait is attributed to a caller, so truncated stacks affect even a flat report of waits.
        bool attributes_waits = measure_traits[context->measure].selected_states &&
                                grouping_list_filter(&context->grouping, true).count && loaded_profile->module_keys;
        if (attributes_waits ? loaded_profile_has_stacks(loaded_profile)
                             : shows_stacks && !warn_if_stacks_missing(loaded_profile, context->console))
            warn_about_truncated_stacks(context, side);
        warn_if_result_outdated(arguments, loaded_profile->directory, &loaded_profile->profile, context->console);
    }
}
