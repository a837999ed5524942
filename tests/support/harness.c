#include "tests/support/harness.h"

#include "base/os/file.h"
#include "tests/support/exit_status_shim/shim.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

static struct arena test_arena;
static const char *directory;
static uint64_t random_state;
static bool is_allowed[UINT8_MAX + 1]; // Indexed by exit status; reset after each command.

static const char *move_to_arena(struct strbuf *text)
{
    const char *arena_string = arena_copy(&test_arena, strbuf_get_string(text), text->length);
    strbuf_release(text);
    return arena_string;
}

#define FORMAT_VARARGS(name, last)                  \
    struct strbuf name##_text = {};                 \
    va_list arguments;                              \
    va_start(arguments, last);                      \
    strbuf_vappendf(&name##_text, last, arguments); \
    va_end(arguments);                              \
    const char *name = move_to_arena(&name##_text)

const char *format_string(const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    return text;
}

void *allocate_zeroed(size_t size)
{
    return arena_allocate(&test_arena, size);
}

static struct command_result run_shell(const char *command)
{
    const char *argv[] = {"bash", "-e", "-o", "pipefail", "-O", "inherit_errexit", "-c", command, nullptr};
    const char *out = format_string("%s/out", directory), *err = format_string("%s/err", directory);
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int status = 0;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(posix_spawnp(&pid, "bash", &actions, nullptr, (char **)argv, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    waitpid(pid, &status, 0);
    return (struct command_result){get_shell_status(status), read_bytes(out).bytes, read_bytes(err).bytes};
}

// Waits for the tools that still run, and empties the log.
static char *drain_shim_log(void)
{
    const char *path = format_string("%s/statuses", directory);
    SCOPED(descriptor) int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(flock(fd, LOCK_EX), 0);
    char *log = read_bytes(path).bytes;
    assert_int_equal(ftruncate(fd, 0), 0);
    return log;
}

void allow_status(int status)
{
    is_allowed[(uint8_t)status] = true;
}

struct command_result run_command(const char *command_format, ...)
{
    FORMAT_VARARGS(command, command_format);
    struct command_result outcome = run_shell(command);
    char *log = drain_shim_log();
    for (char *line, *program; *(line = strsep(&log, "\n"));) {
        uint8_t status = (uint8_t)strtol(line, &program, 10);
        if (!is_allowed[status])
            fail_msg("%s ended with the unexpected status %d in\n%s\n%.600s", program + 1, status, command,
                     outcome.err);
    }
    memset(is_allowed, 0, sizeof is_allowed);
    if (strstr(outcome.err, "Sanitizer") || strstr(outcome.err, "runtime error:"))
        fail_msg("%s\n%s", command, outcome.err);
    return outcome;
}

struct command_result expect_status(int status, const char *expected_message, const char *command_format, ...)
{
    FORMAT_VARARGS(command, command_format);
    allow_status(status);
    struct command_result outcome = run_command("%s", command);
    if (outcome.status != status || !strstr(outcome.err, expected_message))
        fail_msg("expected status %d and '%s', but got %d from\n%s\n%.600s", status, expected_message, outcome.status,
                 command, outcome.err);
    return outcome;
}

const char *run_checked(const char *command_format, ...)
{
    FORMAT_VARARGS(command, command_format);
    const char *out = expect_status(0, "", "%s", command).out;
    return arena_copy(&test_arena, out, strlen(out) - string_ends_with(out, "\n"));
}

static bool is_skip_allowed(const char *reason)
{
    const char *list = getenv("ALLOWED_SKIPS");
    if (!list)
        return true;
    char *patterns = read_bytes(list).bytes;
    for (const char *pattern; (pattern = strsep(&patterns, "\n"));)
        if (*pattern != '#' && fnmatch(pattern, reason, 0) == 0)
            return true;
    return false;
}

static void skip_with_reason(const char *reason)
{
    if (!is_skip_allowed(reason))
        fail_msg("%s, and %s allows no skip for that", reason, getenv("ALLOWED_SKIPS"));
    print_message("skipped: %s\n", reason);
    skip();
}

void skip_unless(const char *command, const char *reason)
{
    int status = run_shell(command).status;
    drain_shim_log();
    if (status)
        skip_with_reason(reason);
}

void require_program(const char *program)
{
    skip_unless(format_string("command -v %s", program), format_string("%s is not installed", program));
}

void require_perf(void)
{
    require_program("perf");
    skip_unless("perf record -q -e cpu-clock -o ../probe.data true", "perf cannot record here");
}

void require_strace(void)
{
    skip_unless("strace -o /dev/null true", "strace is not installed, or may not trace here");
}

void require_zstd_sections(void)
{
    skip_unless("objcopy --compress-debug-sections=zstd /bin/true ../probe", "objcopy cannot compress with zstd");
}

int harness_run(const struct CMUnitTest *cases, size_t count, const char *pattern)
{
    SCOPED(array) ARRAY(struct CMUnitTest) selected_cases = {};
    for (size_t i = 0; i < count; i++)
        if (!pattern || fnmatch(pattern, cases[i].name, 0) == 0)
            ARRAY_PUSH(&selected_cases, cases[i]);
    if (!selected_cases.count) {
        print_error("no case matches '%s'\n", pattern);
        return EXIT_FAILURE;
    }
    return _cmocka_run_group_tests("cases", selected_cases.items, selected_cases.count, nullptr, nullptr)
               ? EXIT_FAILURE
               : EXIT_SUCCESS;
}

int harness_set_up(void **)
{
    char *created_path = arena_format(&test_arena, "%s/afterprof-test-XXXXXX", get_temp_directory(nullptr));
    if (!mkdtemp(created_path) || chmod(created_path, 0755) || chdir(created_path) || mkdir("work", 0777) ||
        mkdir("home", 0777) || chdir("work"))
        return -1;
    directory = created_path;
    random_state = 0;
    memset(is_allowed, 0, sizeof is_allowed);
    write_text("../statuses", "");
    setenv(SHIM_LOG_VARIABLE, format_string("%s/statuses", directory), 1);
    if (!string_starts_with(getenv("PATH"), SHIM_DIR))
        setenv("PATH", format_string(SHIM_DIR ":" BUILD_DIR "/bin:%s:/usr/sbin", getenv("PATH")), 1);
    setenv("RUSTUP_HOME", format_string("%s/.rustup", getenv("HOME")), 0);
    setenv("HOME", format_string("%s/home", directory), 1);
    return 0;
}

int harness_tear_down(void **)
{
    const char *command = format_string("chmod -R u+w %s; rm -rf %s", directory, directory);
    // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor)
    int status = chdir("/") || (!getenv("KEEP_TEST_DIRECTORIES") && system(command));
    arena_release(&test_arena);
    return status;
}

void write_bytes(const char *path, const void *bytes, size_t size)
{
    SCOPED(descriptor) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    assert_true(fd >= 0 && file_write(fd, bytes, size) && ftruncate(fd, (off_t)size) == 0);
}

void write_text(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

struct strbuf read_bytes(const char *path)
{
    struct strbuf content = {};
    struct error *err = file_load(path, SIZE_MAX, &content);
    if (err)
        fail_msg("%s", err->message);
    size_t length = content.length;
    return (struct strbuf){(char *)move_to_arena(&content), length, length + 1};
}

void shift_modification_time(const char *path, int seconds)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    status.st_mtim.tv_sec += seconds;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, status.st_mtim};
    assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

size_t count_occurrences(const char *text, const char *substring)
{
    size_t count = 0;
    for (; (text = strstr(text, substring)); text += strlen(substring))
        count++;
    return count;
}

void assert_contains(const char *text, const char *substring)
{
    if (!strstr(text, substring))
        fail_msg("'%s' is not in:\n%.800s", substring, text);
}

void assert_not_contains(const char *text, const char *substring)
{
    if (strstr(text, substring))
        fail_msg("'%s' is in:\n%.800s", substring, text);
}

void assert_near(double value, double expected, double tolerance)
{
    if (!(fabs(value - expected) <= tolerance))
        fail_msg("%.9g is not within %g of %.9g", value, tolerance, expected);
}

uint64_t get_random_below(uint64_t limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 24 ^ random_state << 40) % limit;
}
