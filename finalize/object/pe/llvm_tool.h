// Runs the LLVM tools that read Microsoft's formats, each as a supervised child process. For worker processes only.
#pragma once

#include "base/error.h"
#include "base/os/workers.h"

#define LLVM_SYMBOLIZER "llvm-symbolizer"
#define LLVM_PDBUTIL "llvm-pdbutil"
#define LLVM_UNDNAME "llvm-undname"

bool llvm_tool_is_installed(const char *name);
// `arguments` starts with the tool's name and ends with nullptr. `input` may be nullptr. `output` receives the tool's
// stdout even on failure; the error then has the form "llvm-pdbutil crashed (Aborted)".
[[nodiscard]] struct error *llvm_tool_run(const char *const *arguments, const struct strbuf *input,
                                          const struct worker_limits *limits, struct strbuf *output);
// Returns an inheritable memfd that contains `content`, or -1 with errno set.
int llvm_tool_create_input_file(const struct strbuf *content);
// Returns the /proc/self/fd path by which a tool opens the inherited descriptor `fd`.
char *llvm_tool_format_fd_path(int fd);
// Returns the next line, NUL-terminated in place, and advances `*rest` past it. Returns nullptr at the end.
char *llvm_tool_read_line(char **remaining_output);
