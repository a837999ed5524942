// Tasks that run in child processes, so that a crash, a hang or a runaway allocation costs one task only. A task
// sees a copy of the caller's memory and returns bytes through a pipe. Call this only while the process has one thread.
#pragma once

#include "base/cli/console.h"
#include "base/strbuf.h"

struct worker_limits {
    size_t job_count;
    uint64_t timeout_seconds, memory_mib; // For each task; 0 means none.
    // Called, if set, instead of waiting. It works for a few milliseconds, and returns whether work remains.
    bool (*idle_callback)(void *context);
    void *idle_context;
    // Start with two workers and double the number every 250 ms, so that a short run does not pay the peak memory of
    // all its tasks at once.
    bool ramps_up;
};

struct worker_task {
    void (*run)(void *context, struct strbuf *reply);
    void *context;
    // Without `run`, the task is this program. It reads the descriptor `input`, and its output is the reply.
    const char *program;
    const char *const *arguments;
    int input;
    struct strbuf reply;
    char failure[80]; // Empty if the task finished; otherwise such as "crashed (Segmentation fault)".
};

// Tasks start in order. `console` may be nullptr; `stage` is a literal.
void workers_run(struct worker_task *tasks, size_t count, const struct worker_limits *limits, struct console *console,
                 const char *stage);
