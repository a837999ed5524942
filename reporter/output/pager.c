#include "reporter/output/pager.h"

#include "base/strbuf.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int COMMAND_NOT_FOUND = 127;

int pager_start(pid_t *pid)
{
    const char *pager = getenv("AFTERPROF_PAGER") ? getenv("AFTERPROF_PAGER") : getenv("PAGER");
    int pipe_fds[2];
    if ((pager && !*pager) || pipe2(pipe_fds, O_CLOEXEC))
        return -1;
    // LESS=FRSX truncates long lines and does not clear the screen. If the pager is not found, cat prints the report.
    SCOPED(memory)
    char *command = string_format("trap : INT; export LESS=\"${LESS-FRSX}\"\n%s\n[ $? != %d ] || cat",
                                  pager ? pager : "command -v less >/dev/null || exec cat; less", COMMAND_NOT_FOUND);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pipe_fds[0], STDIN_FILENO);
    int error_number =
        posix_spawn(pid, "/bin/sh", &actions, nullptr, (char *[]){"sh", "-c", command, nullptr}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(pipe_fds[0]);
    if (error_number) {
        close(pipe_fds[1]);
        return -1;
    }
    // The pager now controls the terminal, and handles SIGINT.
    signal(SIGINT, SIG_IGN);
    return pipe_fds[1];
}

void pager_wait(pid_t pid)
{
    TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
}
