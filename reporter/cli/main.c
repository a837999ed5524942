#include "reporter/cli/option_table.h"
#include "reporter/cli/run.h"

#include <signal.h>

int main(int argc, char **argv)
{
    SCOPED_VALUE(report_arguments) struct report_arguments arguments;
    struct error *err = report_arguments_parse(&arguments, argc, argv);
    struct console console = {.program = "report", .is_quiet = arguments.options.is_quiet};
    if (err)
        return (int)console_report_error(&console, err);
    if (arguments.prints_help || arguments.prints_version) {
        if (arguments.prints_help)
            print_help(&arguments.option_table, stdout);
        else
            puts("report (afterprof) " AFTERPROF_VERSION);
        return fflush(stdout) ? EXIT_FAILED : EXIT_OK;
    }
    // Both then come as a failed write.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return (int)execute_report(&arguments, &console);
}
