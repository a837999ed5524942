// A shim that wraps a program on the tests' PATH, through a symlink with its name. It runs the real program, exits as
// that does, and logs every nonzero exit status. So the harness detects a failure that the shell would hide:
// in a process substitution, in the background, in a condition, or in a script.
#include "tests/support/exit_status_shim/shim.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int STATUS_NOT_RUN = 127;

// Global because a signal handler takes no argument.
static volatile sig_atomic_t child;

static void forward_signal(int signal_number)
{
    kill(child, signal_number);
}

[[noreturn]] static void exit_with_error(const char *operation)
{
    fprintf(stderr, "exit_status_shim: %s: %s\n", operation, strerror(errno));
    _exit(STATUS_NOT_RUN);
}

// The real program's children then bypass the shim too, which strace requires.
static void remove_shim_from_path(void)
{
    char *path = getenv("PATH");
    const size_t length = strlen(SHIM_DIR ":");
    for (char *entry; path && (entry = strstr(path, SHIM_DIR ":"));)
        memmove(entry, entry + length, strlen(entry + length) + 1);
}

static int run_real_program(char **argv)
{
    static const int forwarded_signals[] = {SIGHUP, SIGINT, SIGTERM};
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    sigprocmask(SIG_BLOCK, &all_signals, &previous_mask);
    child = fork();
    if (child < 0)
        exit_with_error("fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
        execvp(argv[0], argv);
        exit_with_error(argv[0]);
    }
    for (size_t i = 0; i < sizeof forwarded_signals / sizeof *forwarded_signals; i++)
        signal(forwarded_signals[i], forward_signal);
    sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        exit_with_error("waitpid");
    return get_shell_status(status);
}

int main(int, char **argv)
{
    const char *log_path = getenv(SHIM_LOG_VARIABLE);
    int log = open(log_path ? log_path : "", O_WRONLY | O_APPEND | O_CLOEXEC);
    // The harness waits for this lock, so it reads the log only when every shim has exited.
    if (log < 0 || flock(log, LOCK_SH))
        exit_with_error(SHIM_LOG_VARIABLE);
    argv[0] = basename(argv[0]);
    remove_shim_from_path();
    int status = run_real_program(argv);
    if (status)
        dprintf(log, "%d %s\n", status, argv[0]);
    return status;
}
