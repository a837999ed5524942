// Diagnostics for the missing files of a collection, and for data that was omitted or estimated.
#include "formats/vtune/trace/collection.h"

#include <inttypes.h>

void trace_report_missing_file(struct trace_collection *collection, const struct trace_name *owner,
                               enum trace_role role, const char *consequence)
{
    SCOPED(memory) char *path = trace_name_format_sibling_path(owner, role);
    diagnostics_add(&collection->recording->diagnostics, DIAGNOSTIC_MISSING_FILE, path, 1, "This file is missing. %s",
                    consequence);
}

// A process that calls exec has no end record.
static bool is_followed_by_exec(const struct trace_collection *collection, const struct trace_process *process)
{
    return process != &ARRAY_LAST(&collection->processes) && process[1].id.pid == process->id.pid;
}

// A thread without files shows in its creator's pthread_create calls. The main thread's tid is the pid.
static void report_missing_threads(struct trace_collection *collection, const struct trace_process *process)
{
    const struct trace_thread *threads = collection->threads.items + process->first_thread;
    SCOPED(id_table) ID_SET(uint32_t) tids = {};
    uint64_t created_thread_count = 0, found_count = 0;
    for (size_t i = 0; i < process->thread_count; i++) {
        ID_INTERN(&tids, &threads[i].id.tid);
        created_thread_count += threads[i].created_thread_count;
    }
    // The calls of a creator without files are not in `created_thread_count`.
    for (const struct trace_thread *thread = threads; thread < threads + process->thread_count; thread++)
        found_count += thread->id.tid != process->id.pid &&
                       (!thread->creator_tid || ID_FIND(&tids, &thread->creator_tid) != NO_ID);
    if (ID_FIND(&tids, &process->id.pid) == NO_ID) {
        struct trace_name main_thread = process->id;
        main_thread.tid = main_thread.pid;
        main_thread.thread_number = 0;
        trace_report_missing_file(collection, &main_thread, TRACE_FILE_THREAD, "The main thread's samples are lost");
    }
    if (created_thread_count > found_count)
        diagnostics_add(&collection->recording->diagnostics, DIAGNOSTIC_MISSING_FILE, process->file.raw_file->path,
                        created_thread_count - found_count,
                        "The .th and .th.aux files are missing for %" PRIu64 " of the %" PRIu64
                        " thread%s that the process created, so their samples are lost",
                        created_thread_count - found_count, created_thread_count,
                        get_plural_suffix(created_thread_count));
}

static void add_process_diagnostics(struct trace_collection *collection, const struct trace_process *process)
{
    struct diagnostics *diagnostics = &collection->recording->diagnostics;
    if (!process->file.raw_file) {
        trace_report_missing_file(collection, &process->id, TRACE_FILE_PROCESS,
                                  "The process's samples are kept, but it has no name and they have no modules");
        return;
    }
    if (process->thread_count && collection->host.has_description && !collection->host.is_windows)
        report_missing_threads(collection, process);
    if (is_followed_by_exec(collection, process))
        return;
    if (process->is_complete && !process->has_ended)
        diagnostics_add(diagnostics, DIAGNOSTIC_TRACE_UNFINISHED, process->file.raw_file->path, 1,
                        "The process's end is not recorded, so its last samples and modules may never have been "
                        "written");
    if (!process->thread_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_MISSING_FILE, process->file.raw_file->path, 1,
                        "The process has no .th or .th.aux file, and its samples would be in those");
}

void trace_add_diagnostics(struct trace_collection *collection)
{
    struct recording *recording = collection->recording;
    struct diagnostics *diagnostics = &recording->diagnostics;
    ARRAY_EACH(process, &collection->processes)
        add_process_diagnostics(collection, process);
    if (collection->estimated_sample_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_TIME_ESTIMATED, recording->name, collection->estimated_sample_count,
                        "The CPU time of %" PRIu64 " sample%s is estimated as one sampling interval each, since %s",
                        collection->estimated_sample_count, get_plural_suffix(collection->estimated_sample_count),
                        collection->host.ticks_per_second
                            ? "neither context switches nor a CPU time counter are recorded"
                            : "no file states the clock's rate; elapsed times may be "
                              "wrong too");
    vtune_pauses_add_diagnostics(&collection->pauses, collection->paused_cpu_ns, recording);
}

void trace_add_stack_diagnostics(void *context)
{
    struct trace_collection *collection = context;
    struct recording *recording = collection->recording;
    uint64_t incomplete_stack_count = 0, missing_fork_count = 0;
    ARRAY_EACH(thread, &collection->threads) {
        incomplete_stack_count += thread->incomplete_stack_count;
        missing_fork_count += thread->missing_fork_count;
    }
    if (incomplete_stack_count)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_TRACE_STACKS_INCOMPLETE, recording->name,
                        incomplete_stack_count,
                        "%" PRIu64 " stack%s may be short: each is recorded as a change to one that is lost or damaged",
                        incomplete_stack_count, get_plural_suffix(incomplete_stack_count));
    if (missing_fork_count)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_TRACE_FORK_MISSING, recording->name, missing_fork_count,
                        "%" PRIu64 " stack%s of OpenMP workers could not be joined to a fork, which is not recorded",
                        missing_fork_count, get_plural_suffix(missing_fork_count));
}
