#include "reporter/cli/run_files.h"

#include "base/os/file.h"
#include "base/os/parallel.h"
#include "base/os/path.h"
#include "reporter/cli/locate.h"
#include "schema/store/result_name.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

struct run_file {
    const char *real_path;
    bool is_in_side[DIFF_SIDE_COUNT];
};

struct run_search {
    struct report_arguments *arguments;
    struct console *console;
    run_list *runs;
    struct string_pool paths;
    ID_TABLE(struct run_file, is_in_side) files;
};

static void run_search_release(struct run_search *search)
{
    string_pool_release(&search->paths);
    id_table_release(&search->files.table);
}

static void add_match(struct run_search *search, enum diff_side side, const char *match)
{
    struct arena *arena = &search->arguments->arena;
    SCOPED(memory) char *stored_path = locate_stored_result(search->arguments, match);
    SCOPED(memory) char *real_path = realpath(stored_path ? stored_path : match, nullptr);
    struct run_file *file =
        ID_ROW(&search->files,
               &(struct run_file){.real_path = string_pool_add(&search->paths, real_path ? real_path : match)});
    if (file->is_in_side[side]) {
        console_log(search->console, MESSAGE_WARNING, "%s is given twice; it counts once", match);
        return;
    }

    file->is_in_side[side] = true;
    ARRAY_PUSH(search->runs, (struct run){.name = arena_copy_string(arena, match),
                                          .side = side,
                                          .path = stored_path ? arena_copy_string(arena, stored_path) : nullptr,
                                          .scratch_fd = -1});
}

[[nodiscard]] static struct error *add_matches(struct run_search *search, enum diff_side side, const char *pattern)
{
    SCOPED(memory) char *full_path = result_name_resolve_path(search->arguments->user_data_directory, pattern);
    __attribute__((cleanup(globfree))) glob_t matches = {};
    TRY(file_reject_network_name(pattern));
    if (file_exists(full_path))
        add_match(search, side, full_path);
    else if (glob(full_path, GLOB_BRACE, nullptr, &matches))
        return error_new("nothing matches %s", full_path);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        add_match(search, side, matches.gl_pathv[i]);
    return nullptr;
}

// One running finalize process.
struct finalize_job {
    struct run *run;
    char *directory;
    pid_t pid;
};

struct job_pool {
    struct report_arguments job_arguments; // A shallow copy, with -jobs and -quiet set for the next finalize.
    ARRAY(struct finalize_job) jobs;
    struct error *failure; // A fatal error, as opposed to the failure of one run.
};

static void start_job(struct job_pool *pool, struct run *run)
{
    struct finalize_job job = {.run = run};
    if ((pool->failure = start_finalize_process(&pool->job_arguments, run->name, &job.directory, &job.pid)))
        return;
    ARRAY_PUSH(&pool->jobs, job);
    // Later jobs would repeat the first job's symbol warnings, and the comparability checks warn about runs that
    // differ.
    pool->job_arguments.options.is_quiet = true;
}

static void finish_job(struct job_pool *pool, struct finalize_job *job, int status)
{
    SCOPED(memory) char *directory = job->directory;
    SCOPED(memory) char *path = path_join(directory, RESULT_FILE_NAME);
    struct stat file_status;
    job->run->scratch_fd = WIFEXITED(status) ? file_open_regular(path, &file_status) : -1;
    if (job->run->scratch_fd < 0 && WIFEXITED(status) && errno != ENOENT)
        job->run->exclusion_error = error_new_errno("cannot open its result");
    else if (job->run->scratch_fd < 0)
        job->run->exclusion_error = error_new("finalize produced no result");
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_USAGE && !pool->failure) {
        pool->failure = error_new_usage("finalize rejected its options");
        pool->failure->is_reported = true;
    }
    remove_temp_directory(directory);
    *job = pool->jobs.items[--pool->jobs.count];
}

// True for SIGHUP under nohup, for example.
static bool is_signal_ignored(int signal_number)
{
    struct sigaction action;
    return sigaction(signal_number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// Returns the number of a signal that was forwarded to the jobs, or 0 if a job exited.
static int wait_for_job(struct job_pool *pool, const sigset_t *blocked_signals)
{
    for (int status;;) {
        ARRAY_EACH(job, &pool->jobs) {
            if (waitpid(job->pid, &status, WNOHANG) == job->pid) {
                finish_job(pool, job, status);
                return 0;
            }
        }
        int signal_number = sigwaitinfo(blocked_signals, nullptr);
        if (signal_number <= 0 || signal_number == SIGCHLD || is_signal_ignored(signal_number))
            continue;
        ARRAY_EACH(job, &pool->jobs)
            kill(job->pid, signal_number);
        return signal_number;
    }
}

[[nodiscard]] static struct error *finalize_recordings(struct report_arguments *arguments, struct console *console,
                                                       run_list *runs)
{
    SCOPED(array) ARRAY(struct run *) pending_runs = {};
    ARRAY_EACH(run, runs)
        if (!run->path)
            ARRAY_PUSH(&pending_runs, run);
    struct job_pool pool = {.job_arguments = *arguments};
    char *end = "";
    size_t job_limit = arguments->jobs ? strtoull(arguments->jobs, &end, 10) : parallel_get_default_job_count();
    if (*end || !job_limit || (arguments->jobs && *arguments->jobs == '-'))
        return error_new_usage("-jobs needs a whole number above 0, not '%s'", arguments->jobs);
    pool.job_arguments.jobs = arena_format(&arguments->arena, "%zu", MAX(job_limit / MAX(pending_runs.count, 1), 1));

    sigset_t blocked_signals, old_mask;
    int received_signal = 0;
    descriptors_raise_limit();
    block_termination_signals(&blocked_signals, &old_mask);
    for (size_t started_count = 0;;) {
        while (started_count < pending_runs.count && pool.jobs.count < job_limit && !pool.failure && !received_signal)
            start_job(&pool, pending_runs.items[started_count++]);
        if (!pool.jobs.count)
            break;
        console_show_progress(console, "finalizing the runs", started_count - pool.jobs.count, pending_runs.count);
        int signal_number = wait_for_job(&pool, &blocked_signals);
        received_signal = signal_number ? signal_number : received_signal;
    }
    free(pool.jobs.items);
    console_clear_progress(console);
    if (received_signal)
        raise(received_signal);
    sigprocmask(SIG_SETMASK, &old_mask, nullptr);
    // If the inherited mask blocks the signal, raise() returns. Fail, since some runs were not finalized.
    return received_signal && !pool.failure ? error_new("finalizing was stopped: %s", strsignal(received_signal))
                                            : pool.failure;
}

struct error *find_run_files(struct report_arguments *arguments, struct console *console, run_list *runs)
{
    SCOPED_VALUE(run_search) struct run_search search = {.arguments = arguments, .console = console, .runs = runs};
    ARRAY_EACH(pattern, &arguments->run_patterns)
        TRY(add_matches(&search, DIFF_TARGET, *pattern));
    ARRAY_EACH(pattern, &arguments->baseline_run_patterns)
        TRY(add_matches(&search, DIFF_BASELINE, *pattern));
    return finalize_recordings(arguments, console, runs);
}

struct error *open_run_file(const struct run *run, const struct report_arguments *arguments,
                            struct profile_set *profile_set)
{
    struct result *result;
    TRY(run->path ? result_open(run->path, &result) : result_open_scratch(run->scratch_fd, &result));
    struct loaded_profile *loaded_profile = profile_set_add_profile(profile_set);
    TRY(loaded_profile_open(loaded_profile, result, run->name, nullptr));
    loaded_profile->loop_mode = arguments->loop_mode;
    return profile_set_load_tables(profile_set, true);
}
