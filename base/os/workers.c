#include "base/os/workers.h"

#include "base/os/file.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

constexpr int POLL_INTERVAL_MS = 20;
constexpr int READ_SIZE = 1 << 16;
constexpr int PIPE_SIZE = 1 << 19;
constexpr int JOB_LIMIT = 256;
constexpr int DOUBLING_MS = 250;

struct worker {
    struct worker_task *task; // nullptr while idle.
    pid_t pid;
    uint64_t started_ms, checked_ms, inherited_mib;
};

static uint64_t get_time_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

// Polling statm, unlike RLIMIT_AS, excludes mapped files and reserved address space.
static uint64_t read_private_memory_mib(pid_t pid)
{
    SCOPED(memory) char *path = string_format("/proc/%d/statm", pid);
    SCOPED(descriptor) int fd = open(path, O_RDONLY | O_CLOEXEC);
    char line[128] = "", *next = line;
    file_read(fd, line, sizeof line - 1);
    uint64_t pages[3]; // All, resident, shared.
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        pages[i] = strtoull(next, &next, 10);
    return (pages[1] - MIN(pages[1], pages[2])) * (uint64_t)getpagesize() >> 20;
}

[[noreturn]] static void exec_program(const struct worker_task *task, int output)
{
    if (dup2(task->input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
        execv(task->program, (char *const *)task->arguments);
    _exit(EXIT_FAILED);
}

[[noreturn]] static void run_child(struct worker_task *task, int fd, pid_t parent)
{
    assert(task);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGTERM, SIG_DFL);
    if (getppid() != parent)
        _exit(EXIT_FAILED);
    setrlimit(RLIMIT_CORE, &(struct rlimit){});
    // Redirect stderr to /dev/null: glibc's abort messages would interleave with the parent's log lines.
    int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null_fd >= 0)
        dup2(null_fd, STDERR_FILENO);
    if (!task->run)
        exec_program(task, fd);
    task->run(task->context, &task->reply);
    _exit(file_write(fd, task->reply.bytes, task->reply.length) ? EXIT_OK : EXIT_FAILED);
}

// False with errno set.
static bool start_worker(struct worker *worker, struct pollfd *channel, struct worker_task *task)
{
    int pipe_fds[2] = {-1, -1};
    pid_t parent = getpid(), pid = pipe2(pipe_fds, O_CLOEXEC) ? -1 : fork();
    if (pid == 0) {
        close(pipe_fds[0]);
        run_child(task, pipe_fds[1], parent);
    }
    descriptor_cleanup(&pipe_fds[1]);
    if (pid < 0) {
        descriptor_cleanup(&pipe_fds[0]);
        return false;
    }
    fcntl(pipe_fds[0], F_SETPIPE_SZ, PIPE_SIZE); // So that a worker seldom waits for a busy caller.
    *worker = (struct worker){task, pid, get_time_ms(), get_time_ms(), read_private_memory_mib(parent)};
    *channel = (struct pollfd){.fd = pipe_fds[0], .events = POLLIN};
    return true;
}

static bool is_limit_exceeded(struct worker *worker, const struct worker_limits *limits)
{
    struct worker_task *task = worker->task;
    uint64_t now = get_time_ms();
    if (now - worker->checked_ms < POLL_INTERVAL_MS)
        return false;
    worker->checked_ms = now;
    if (limits->timeout_seconds && (now - worker->started_ms) / 1000 >= limits->timeout_seconds)
        snprintf(task->failure, sizeof task->failure, "took more than %" PRIu64 " s", limits->timeout_seconds);
    else if (limits->memory_mib &&
             read_private_memory_mib(worker->pid) > add_saturating(worker->inherited_mib, limits->memory_mib))
        snprintf(task->failure, sizeof task->failure, "needed more than %" PRIu64 " MiB", limits->memory_mib);
    return *task->failure;
}

// False once the worker has closed its end.
static bool receive_reply(struct worker *worker, const struct pollfd *channel)
{
    if (!channel->revents)
        return true;
    char bytes[READ_SIZE];
    ssize_t size = TEMP_FAILURE_RETRY(read(channel->fd, bytes, sizeof bytes));
    if (size > 0)
        strbuf_append_bytes(&worker->task->reply, bytes, (size_t)size);
    return size > 0;
}

static void reap_worker(struct worker *worker, struct pollfd *channel)
{
    struct worker_task *task = TAKE(worker->task);
    int status = 0;
    if (*task->failure)
        kill(worker->pid, SIGKILL);
    close(channel->fd);
    *channel = (struct pollfd){.fd = -1};
    TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0));
    if (*task->failure)
        return;
    if (WIFSIGNALED(status))
        snprintf(task->failure, sizeof task->failure, "crashed (%s)", strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status))
        snprintf(task->failure, sizeof task->failure, "failed with status %d", WEXITSTATUS(status));
}

static size_t get_allowed_job_count(size_t job_count, const struct worker_limits *limits, uint64_t start_ms)
{
    size_t allowed_count = 2;
    for (uint64_t doubling_count = (get_time_ms() - start_ms) / DOUBLING_MS;
         doubling_count && allowed_count < job_count; doubling_count--)
        allowed_count *= 2;
    return limits->ramps_up ? MIN(allowed_count, job_count) : job_count;
}

void workers_run(struct worker_task *tasks, size_t count, const struct worker_limits *limits, struct console *console,
                 const char *stage)
{
    // Each worker inherits the pipes of the others, and needs descriptors of its own.
    size_t job_count = MAX(MIN(MIN(limits->job_count, JOB_LIMIT), descriptors_get_limit() / 8), 1), started_count = 0,
           done_count = 0;
    struct worker workers[JOB_LIMIT] = {};
    struct pollfd channels[JOB_LIMIT];
    for (size_t i = 0; i < job_count; i++)
        channels[i] = (struct pollfd){.fd = -1};
    uint64_t start_ms = get_time_ms();
    signal(SIGCHLD, SIG_DFL); // If our parent ignored it, a worker's status would be thrown away.
    for (bool is_busy = limits->idle_callback; done_count < count;) {
        if (console)
            console_show_progress(console, stage, done_count, count);
        for (size_t i = 0, allowed_count = get_allowed_job_count(job_count, limits, start_ms);
             i < allowed_count && started_count < count; i++) {
            if (workers[i].task)
                continue;
            if (start_worker(&workers[i], &channels[i], &tasks[started_count])) {
                started_count++;
            } else if (started_count > done_count) {
                break; // fork or pipe2 may succeed after another worker exits.
            } else {
                snprintf(tasks[started_count].failure, sizeof tasks->failure, "could not start (%s)", strerror(errno));
                done_count = ++started_count;
            }
        }
        // Other work would only slow the workers down while they have all processors.
        bool has_other_work = is_busy && started_count - done_count < job_count;
        int ready_count =
            poll(channels, job_count, has_other_work || done_count == started_count ? 0 : POLL_INTERVAL_MS);
        if (ready_count < 0)
            continue;
        if (has_other_work && !ready_count)
            is_busy = limits->idle_callback(limits->idle_context);
        for (size_t i = 0; i < job_count; i++) {
            if (workers[i].task &&
                (!receive_reply(&workers[i], &channels[i]) || is_limit_exceeded(&workers[i], limits))) {
                reap_worker(&workers[i], &channels[i]);
                done_count++;
            }
        }
    }
}
