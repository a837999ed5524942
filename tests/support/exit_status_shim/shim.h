// The interface between the exit status shim and the harness. Each log line is an exit status and a program name.
#pragma once

#include <sys/wait.h>

#define SHIM_DIR BUILD_DIR "/tests/shims"
#define SHIM_LOG_VARIABLE "AFTERPROF_SHIM_LOG"

constexpr int SIGNAL_STATUS_BASE = 128;

// Converts a waitpid status to the shell's $? value.
static inline int get_shell_status(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status);
}
