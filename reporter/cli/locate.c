#include "reporter/cli/locate.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "reporter/cli/option_table.h"
#include "schema/model/loops.h"
#include "schema/store/result_name.h"

#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static void append_option(string_list *argv, const char *name, const char *value)
{
    if (value) {
        ARRAY_PUSH(argv, name);
        ARRAY_PUSH(argv, value);
    }
}

static bool requires_finalize(const struct report_arguments *arguments)
{
    return report_arguments_find_option(arguments, FORCES_FINALIZE) != nullptr;
}

static char *find_stored_result(const struct report_arguments *arguments, const char *path)
{
    SCOPED(memory) char *parent_directory = path_get_directory(path);
    bool is_marker = result_name_is_marker(path) && !file_is_directory(path);
    return requires_finalize(arguments) ? nullptr : result_locate(is_marker ? parent_directory : path);
}

static void build_finalize_argv(const struct report_arguments *arguments, const char *input, const char *directory,
                                struct arena *arena, string_list *argv)
{
    SCOPED(array) option_arguments forwarded_options = {};
    SCOPED(memory) char *stored_path = find_stored_result(arguments, input);
    ARRAY_PUSH(argv, "finalize");
    // The warnings about a stored result were printed when it was created.
    ARRAY_PUSH(argv, arguments->options.is_quiet || stored_path ? "-quiet" : "-no-summary");
    append_option(argv, "-r", directory);
    report_arguments_list_options(arguments, FORWARDED, arena, &forwarded_options);
    ARRAY_EACH(option, &forwarded_options) {
        ARRAY_PUSH(argv, arena_format(arena, "-%s", option->name));
        if (option->value)
            ARRAY_PUSH(argv, option->value);
    }
    append_option(argv, "-not-input", arguments->options.output.path);
    append_option(argv, "-loop-mode", arguments->loop_mode != LOOPS_HIDDEN ? "loop-and-function" : nullptr);
    append_option(argv, "--", input);
    ARRAY_PUSH(argv, nullptr);
}

[[nodiscard]] static struct error *spawn_finalize(const string_list *argv, pid_t *pid)
{
    SCOPED(memory) char *executable_path = realpath("/proc/self/exe", nullptr);
    SCOPED(memory) char *directory = path_get_directory(executable_path ? executable_path : "/");
    SCOPED(memory) char *sibling_path = path_join(directory, "finalize");
    posix_spawnattr_t attributes;
    sigset_t empty_mask;
    sigemptyset(&empty_mask);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &empty_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    errno = posix_spawnp(pid, access(sibling_path, X_OK) ? "finalize" : sibling_path, nullptr, &attributes,
                         (char **)argv->items, environ);
    posix_spawnattr_destroy(&attributes);
    return errno ? error_new_errno("cannot run finalize, which must be in report's directory or on PATH") : nullptr;
}

struct error *start_finalize_process(const struct report_arguments *arguments, const char *input, char **directory,
                                     pid_t *pid)
{
    SCOPED(memory)
    char *temp_directory = path_join(get_temp_directory(arguments->options.output.temp_directory), "afterprof-XXXXXX");
    SCOPED(array) string_list argv = {};
    SCOPED_VALUE(arena) struct arena arena = {};
    if (!mkdtemp(temp_directory))
        return error_new_errno("cannot create a temporary directory in %s (choose another with -temp-dir)",
                               get_temp_directory(arguments->options.output.temp_directory));
    build_finalize_argv(arguments, input, temp_directory, &arena, &argv);
    struct error *err = spawn_finalize(&argv, pid);
    if (err)
        rmdir(temp_directory);
    else
        *directory = TAKE(temp_directory);
    return err;
}

// Forwards each of `blocked_signals` to finalize, so that this process survives to remove the temporary result. Stores
// the wait status in `status`, and the last forwarded signal, if any, in `received_signal`.
static void wait_for_finalize(pid_t pid, const sigset_t *blocked_signals, int *status, int *received_signal)
{
    while (waitpid(pid, status, WNOHANG) == 0) {
        int signal_number = sigwaitinfo(blocked_signals, nullptr);
        if (signal_number > 0 && signal_number != SIGCHLD)
            kill(pid, *received_signal = signal_number);
    }
}

[[nodiscard]] static struct error *open_finalized_result(const char *path, int status, struct located_result *out)
{
    if (!WIFEXITED(status) || !file_exists(path)) {
        struct error *err = error_new("cannot report on %s: finalize produced no result", out->name);
        err->status = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_USAGE ? EXIT_USAGE : EXIT_FAILED;
        err->is_reported = WIFEXITED(status) && WEXITSTATUS(status) <= EXIT_USAGE && WEXITSTATUS(status) != EXIT_OK;
        return err;
    }
    out->has_missing_input = WEXITSTATUS(status) != EXIT_OK;
    return result_open(path, &out->result);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    remove(path);
    return 0;
}

void remove_temp_directory(const char *directory)
{
    constexpr int OPEN_DIRECTORY_LIMIT = 8;
    nftw(directory, remove_entry, OPEN_DIRECTORY_LIMIT, FTW_DEPTH | FTW_PHYS); // It may contain an archive.
}

void block_termination_signals(sigset_t *blocked_signals, sigset_t *old_mask)
{
    static const int signal_numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    sigemptyset(blocked_signals);
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++)
        sigaddset(blocked_signals, signal_numbers[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, blocked_signals, old_mask);
}

[[nodiscard]] static struct error *finalize_to_temp_result(const struct report_arguments *arguments,
                                                           struct located_result *out)
{
    SCOPED(memory) char *directory = nullptr;
    sigset_t blocked_signals, old_mask;
    int status = 0, received_signal = 0;
    pid_t pid = 0;
    block_termination_signals(&blocked_signals, &old_mask);
    struct error *err = start_finalize_process(arguments, out->name, &directory, &pid);
    if (directory) {
        SCOPED(memory) char *path = path_join(directory, RESULT_FILE_NAME);
        wait_for_finalize(pid, &blocked_signals, &status, &received_signal);
        err = open_finalized_result(path, status, out);
        remove_temp_directory(directory);
    }
    if (received_signal)
        raise(received_signal);
    sigprocmask(SIG_SETMASK, &old_mask, nullptr);
    return err;
}

// A directory that finalize has created but not written to yet is not a result.
static bool contains_result(const char *directory)
{
    static const char *const marker_names[] = {RESULT_FILE_NAME, "config", "data.0", "sqlite-db"};
    for (size_t i = 0; i < COUNT_OF(marker_names); i++) {
        SCOPED(memory) char *path = path_join(directory, marker_names[i]);
        if (file_exists(path))
            return true;
    }
    return false;
}

[[nodiscard]] static struct error *resolve_result_path(struct report_arguments *arguments, const char *name,
                                                       const char **path)
{
    SCOPED(memory)
    char *full_path = name && string_equals(name, "-") ? string_copy(name)
                                                       : result_name_resolve_path(arguments->user_data_directory,
                                                                                  name ? name : DEFAULT_RESULT_PATTERN);
    SCOPED(memory)
    char *latest_path = strstr(full_path, "@@@") ? result_name_find_latest(full_path, !name, contains_result) : nullptr;
    TRY(file_reject_network_name(name));
    *path = arena_copy_string(&arguments->arena, latest_path ? latest_path : name ? full_path : "perf.data");
    if (string_equals(*path, "-") || file_exists(*path))
        return nullptr;
    return name ? error_new_errno("cannot open %s", *path)
                : error_new("there is no result and no perf.data here; name one with -r");
}

// Returns false for an unreadable result, whose error is reported when it is opened.
static bool is_missing_loops(const char *path)
{
    SCOPED(result) struct result *result = nullptr;
    SCOPED_VALUE(profile) struct profile profile = {};
    SCOPED(error) struct error *err = result_open(path, &result);
    err = err ? err : result_load_tables(result, &profile, TABLE_BIT(TABLE_INPUT));
    return !err && !profile_has_complete_loop_search(&profile);
}

char *locate_stored_result(const struct report_arguments *arguments, const char *path)
{
    SCOPED(memory) char *stored_path = find_stored_result(arguments, path);
    return stored_path && arguments->loop_mode != LOOPS_HIDDEN && is_missing_loops(stored_path) ? nullptr
                                                                                                : TAKE(stored_path);
}

struct error *locate_result(struct report_arguments *arguments, const char *name, struct located_result *out)
{
    *out = (struct located_result){};
    TRY(resolve_result_path(arguments, name, &out->name));
    SCOPED(memory) char *path = locate_stored_result(arguments, out->name);
    if (!path)
        return finalize_to_temp_result(arguments, out);
    SCOPED(memory) char *directory = path_get_directory(path);
    out->directory = arena_copy_string(&arguments->arena, directory);
    return result_open(path, &out->result);
}

// The mtime alone is not sufficient: a renamed file keeps its mtime, and symbolizing again updates the result's.
static bool is_newer_recording(const struct stat *raw_status, const struct stat *result_status,
                               const struct profile *profile)
{
    bool matches_input_size = false, replaces_input = false;
    for (uint32_t id = 0; id < profile->inputs.count; id++) {
        const struct input *input = &profile->inputs.rows[id];
        matches_input_size |= input->size == (uint64_t)raw_status->st_size;
        replaces_input |= string_equals(path_get_basename(input->path), "perf.data") &&
                          (uint64_t)file_get_mtime_ns(raw_status) > input->start_unix_ns + input->elapsed_ns;
    }
    if (file_get_mtime_ns(raw_status) > file_get_mtime_ns(result_status))
        return true;
    if (matches_input_size)
        return false;
    return (replaces_input && S_ISREG(raw_status->st_mode)) ||
           file_get_ctime_ns(raw_status) > file_get_ctime_ns(result_status);
}

void warn_if_result_outdated(const struct report_arguments *arguments, const char *directory,
                             const struct profile *profile, struct console *console)
{
    if (!directory)
        return;
    SCOPED(memory) char *result_path = path_join(directory, RESULT_FILE_NAME);
    SCOPED(memory) char *sibling_raw_path = path_join(directory, "perf.data");
    const char *raw_path = arguments->results.count || file_exists(sibling_raw_path) ? sibling_raw_path : "perf.data";
    struct stat raw_status, result_status;
    if (stat(raw_path, &raw_status) == 0 && stat(result_path, &result_status) == 0 &&
        is_newer_recording(&raw_status, &result_status, profile))
        console_log(console, MESSAGE_WARNING, "this report is of %s, but %s is newer; add -r %s to see that", directory,
                    raw_path, raw_path);
}

struct error *locate_merged_results(struct report_arguments *arguments, struct console *console, string_list *paths)
{
    SCOPED_VALUE(string_pool) struct string_pool seen_paths = {};
    if (requires_finalize(arguments))
        return error_new_usage(
            "-merge does not finalize results again; to apply symbol options, merge them with finalize");
    ARRAY_EACH(pattern, &arguments->merge_patterns) {
        SCOPED(memory) char *full_path = result_name_resolve_path(arguments->user_data_directory, *pattern);
        __attribute__((cleanup(globfree))) glob_t matches = {};
        size_t result_count = 0;
        TRY(file_reject_network_name(*pattern));
        bool is_literal = file_exists(full_path);
        if (!is_literal && glob(full_path, GLOB_BRACE, nullptr, &matches))
            return error_new("nothing matches %s", full_path);
        for (size_t i = 0; i < (is_literal ? 1 : matches.gl_pathc); i++) {
            const char *match = is_literal ? full_path : matches.gl_pathv[i];
            SCOPED(memory) char *path = result_locate(match);
            SCOPED(memory) char *real_path = path ? realpath(path, nullptr) : nullptr;
            result_count += path != nullptr;
            if (!real_path)
                console_log(console, MESSAGE_WARNING, "%s is not a result, so it is left out", match);
            else if (!string_pool_add_new(&seen_paths, real_path))
                console_log(console, MESSAGE_WARNING, "%s is given twice; it counts once", match);
            else
                ARRAY_PUSH(paths, arena_copy_string(&arguments->arena, path));
        }
        if (!result_count && !is_literal)
            return error_new("%s matches no result; make them with finalize -each", full_path);
    }
    return paths->count ? nullptr : error_new("-merge names no result; make them with finalize -each");
}
