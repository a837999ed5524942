// The files of a user-mode collection are in one directory, and only their names identify their role and owner:
//
//     PARENT-PID.N.trace[.aux]             a process, N rising at each exec
//     PARENT-PID.N-TID.M.th[.aux] and .cs  one of its threads
//     userapicollector-PID-*.th            ITT API calls of a thread, such as its name
//     systemcollector-*.sc                 the host's clocks
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

// In sort order.
enum trace_role {
    TRACE_FILE_PROCESS,
    TRACE_FILE_PROCESS_AUX,
    TRACE_FILE_THREAD,
    TRACE_FILE_THREAD_AUX,
    TRACE_FILE_SWITCHES,
    TRACE_FILE_ANNOTATIONS,
    TRACE_FILE_SYSTEM,
    TRACE_FILE_UNUSED, // A collector file that is not read.
};

struct trace_name {
    const char *path;
    enum trace_role role;
    uint32_t parent_pid, pid, exec_number;
    uint32_t tid, thread_number;
};

typedef ARRAY(struct trace_name) trace_names;

// Returns false if `path` is not a collection file. `name` borrows `path`.
bool trace_name_parse(const char *path, struct trace_name *name);
// Lists the relevant files in the directory of `path`: each process followed by its threads, then the other files.
[[nodiscard]] struct error *trace_list_file_names(const char *path, struct arena *arena, trace_names *names);
bool trace_name_is_process_file(const struct trace_name *name);
bool trace_name_is_thread_file(const struct trace_name *name);
bool trace_name_is_same_process(const struct trace_name *a, const struct trace_name *b);
bool trace_name_is_same_thread(const struct trace_name *a, const struct trace_name *b);
// Returns the path of the file with `role` for the same process or thread, whether or not it exists. The caller frees
// it.
char *trace_name_format_sibling_path(const struct trace_name *name, enum trace_role role);
