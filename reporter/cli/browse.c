#include "reporter/cli/browse.h"

#include "reporter/cli/open.h"
#include "reporter/cli/option_table.h"
#include "reporter/reports/report_type.h"
#include "reporter/tui/browser.h"

struct host_context {
    struct report_arguments *arguments;                // The process's command line.
    ARRAY(struct report_arguments *) parsed_arguments; // They own the options that parse_arguments returned.
    bool has_missing_input;
};

static void host_context_release(struct host_context *host)
{
    ARRAY_EACH(arguments, &host->parsed_arguments) {
        report_arguments_release(*arguments);
        free(*arguments);
    }
    array_cleanup(&host->parsed_arguments);
}

[[nodiscard]] static struct error *reject_unsupported_options(const struct report_arguments *arguments)
{
    const char *name = report_arguments_find_option(arguments, REJECTED_IN_BROWSER);
    return name ? error_new_usage("-%s does not apply to -browse; leave one of them out", name) : nullptr;
}

static bool is_same_argument(const struct option_argument *a, const struct option_argument *b)
{
    return string_equals(a->name, b->name) && (!a->value || string_equals(a->value, b->value));
}

[[nodiscard]] static struct error *reject_loading_changes(const struct report_arguments *old_arguments,
                                                          const struct report_arguments *new_arguments)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) option_arguments old_list = {};
    SCOPED(array) option_arguments new_list = {};
    report_arguments_list_options(old_arguments, AFFECTS_LOADING, &arena, &old_list);
    report_arguments_list_options(new_arguments, AFFECTS_LOADING, &arena, &new_list);
    size_t index = 0;
    while (index < old_list.count && index < new_list.count &&
           is_same_argument(&old_list.items[index], &new_list.items[index]))
        index++;
    const option_arguments *changed_list = index < new_list.count ? &new_list : &old_list;
    if (index >= changed_list->count)
        return nullptr;
    return error_new("-%s requires reloading the result; quit, and pass it on the command line",
                     changed_list->items[index].name);
}

static void list_arguments(void *context, const struct report_options *options, struct arena *arena,
                           option_arguments *list)
{
    struct report_arguments arguments = *((struct host_context *)context)->arguments;
    arguments.options = *options;
    arguments.report_name = options->table.report->name;
    arguments.opens_browser = false;
    report_arguments_list_options(&arguments, ANY_OPTION, arena, list);
}

[[nodiscard]] static struct error *parse_arguments(void *context, const string_list *user_arguments,
                                                   struct report_options *options)
{
    struct host_context *host = context;
    struct arena *arena = &host->arguments->arena;
    SCOPED(array) option_arguments current_arguments = {};
    SCOPED(array) string_list argv = {};
    list_arguments(host, options, arena, &current_arguments);
    ARRAY_PUSH(&argv, "report");
    ARRAY_EACH(argument, &current_arguments) {
        ARRAY_PUSH(&argv, arena_format(arena, "-%s", argument->name));
        if (argument->value)
            ARRAY_PUSH(&argv, argument->value);
    }
    ARRAY_EACH(argument, user_arguments)
        ARRAY_PUSH(&argv, arena_copy_string(arena, *argument));
    struct report_arguments *arguments = NEW(struct report_arguments);
    ARRAY_PUSH(&host->parsed_arguments, arguments);
    TRY(report_arguments_parse(arguments, (int)argv.count, (char **)argv.items));
    TRY(reject_loading_changes(host->arguments, arguments));
    TRY(reject_unsupported_options(arguments));
    *options = arguments->options;
    return nullptr;
}

[[nodiscard]] static struct error *load_results(void *context, struct console *console, struct profile_set *profile_set)
{
    struct host_context *host = context;
    return open_results(host->arguments, console, profile_set, &host->has_missing_input);
}

static void log_result_warnings(void *context, const struct report_context *report_context, bool shows_stacks)
{
    warn_about_results(((struct host_context *)context)->arguments, report_context, shows_stacks);
}

struct error *browse_results(struct report_arguments *arguments, struct console *console,
                             struct grouping_registry *registry, bool *has_missing_input)
{
    SCOPED_VALUE(host_context) struct host_context context = {.arguments = arguments};
    struct browser_host host = {.context = &context,
                                .load_results = load_results,
                                .log_result_warnings = log_result_warnings,
                                .parse_arguments = parse_arguments,
                                .list_arguments = list_arguments};
    TRY(reject_unsupported_options(arguments));
    TRY(run_browser(&host, &arguments->options, console, registry));
    *has_missing_input = context.has_missing_input;
    return nullptr;
}
