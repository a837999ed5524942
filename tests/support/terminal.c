#include "tests/support/terminal.h"

#include "tests/support/harness.h"

const char *run_on_terminal(int columns, int rows, const char *environment, const char *options)
{
    require_program("script");
    write_text("on-terminal",
               format_string("stty cols %d rows %d; %s report %s\n", columns, rows, environment, options));
    return run_checked("script -qc 'bash on-terminal' /dev/null </dev/null | tr -d '\\r'");
}
