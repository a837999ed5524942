// Shell quoting and word splitting of command lines.
#pragma once

#include "base/cli/options.h"
#include "base/strbuf.h"

// Adds printable lines of at most `width` columns, which run the command when they are pasted into bash.
void shell_append_command(struct strbuf *out, const option_arguments *arguments, size_t width);
// Splits `line` into arguments. Handles quotes and backslashes as a shell does, and performs no expansion.
[[nodiscard]] struct error *shell_split_arguments(const char *line, struct arena *arena, string_list *arguments);
