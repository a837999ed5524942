// Captures the output of report on a pseudo-terminal.
#pragma once

// Runs report with `options` on a terminal of `columns` by `rows`, and returns its output. `environment` is put before
// the command, as in "PAGER=cat".
const char *run_on_terminal(int columns, int rows, const char *environment, const char *options);
