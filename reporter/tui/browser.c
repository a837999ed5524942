#include "reporter/tui/browser.h"

#include "reporter/tui/actions/keys.h"
#include "schema/model/findings.h"

// Logs finalize's warnings again: for a raw recording, finalize has just printed them where the browser hides them.
static void log_finding_warnings(const struct loaded_profile *loaded_profile, struct console *console)
{
    SCOPED_VALUE(coverage) struct coverage coverage = coverage_compute(&loaded_profile->profile, nullptr);
    SCOPED_VALUE(findings) struct findings findings = findings_collect(&loaded_profile->profile, &coverage);
    ARRAY_EACH(finding, &findings.list)
        if (finding->is_about_module ? finding_is_significant_module(finding, coverage.samples)
                                     : finding->severity != SEVERITY_NOTE)
            console_log(console, MESSAGE_WARNING, "%s: %s: %s", loaded_profile->name, finding->subject,
                        finding->detail);
}

struct error *run_browser(const struct browser_host *host, const struct report_options *options,
                          struct console *console, struct grouping_registry *registry)
{
    SCOPED_VALUE(session) struct session session = {.cache = {.host = host, .registry = registry}};
    struct navigation_target initial_target = {.options = *options, .arena = &session.arena};
    SCOPED(browser_query) struct browser_query *validation_query = nullptr;
    struct profile_set *profile_set = &session.cache.profile_set;
    struct console capturing_console = *console;
    capturing_console.captured_messages = &session.result_warnings;
    // Validate the options and the terminal first, because loading or finalizing the results can be slow.
    TRY(browser_query_create(&session.cache, options, &validation_query));
    TRY(terminal_check_capabilities());

    TRY(host->load_results(host->context, &capturing_console, profile_set));
    for (enum diff_side side = 0; side < profile_set->profile_count; side++)
        grouping_registry_add_recorded_fields(registry, profile_set->profiles[side]);
    TRY(session_push_screen(&session, &initial_target));
    for (enum diff_side side = 0; side < profile_set->profile_count; side++)
        log_finding_warnings(profile_set->profiles[side], &capturing_console);
    TRY(terminal_open());
    while (!session.should_quit) {
        session_draw(&session);
        terminal_refresh();
        dispatch_key(&session, terminal_read_key());
    }
    terminal_close();
    return nullptr;
}
