#include "tests/support/pty_session.h"

#include "base/os/file.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

constexpr int TIMEOUT_MS = 60000;
constexpr int POLL_INTERVAL_MS = 5;
#define CLEARS_SCREEN "\033[2J"

static void set_size(struct pty_session *session, int columns, int rows)
{
    emulator_resize(&session->emulator, columns, rows);
    struct winsize size = {.ws_row = (unsigned short)rows, .ws_col = (unsigned short)columns};
    assert_int_equal(ioctl(session->master, TIOCSWINSZ, &size), 0);
}

// Returns the size of `output` without a last UTF-8 sequence or clear-screen prefix, which the next read may continue.
static size_t get_complete_size(const char *output)
{
    const char *last_escape = strrchr(output, *ESCAPE);
    if (last_escape && string_starts_with(CLEARS_SCREEN, last_escape))
        return (size_t)(last_escape - output);
    size_t size = strlen(output);
    while (size && (output[size - 1] & 0xc0) == 0x80)
        size--;
    return size - (size && (output[size - 1] & 0x80));
}

// Feeds the emulator up to and including the next clear-screen sequence. Returns false if `timeout_ms` expires first.
static bool read_output(struct pty_session *session, int timeout_ms)
{
    char *pending_output = session->pending_output;
    for (;;) {
        const char *clear_sequence = strstr(pending_output, CLEARS_SCREEN);
        size_t consumed_size =
            clear_sequence ? (size_t)(clear_sequence - pending_output) : get_complete_size(pending_output);
        emulator_write(&session->emulator, pending_output, consumed_size);
        if (clear_sequence) {
            session->screen = emulator_get_text(&session->emulator);
            emulator_write(&session->emulator, CLEARS_SCREEN, strlen(CLEARS_SCREEN));
            consumed_size += strlen(CLEARS_SCREEN);
        }
        size_t pending_size = strlen(pending_output + consumed_size);
        memmove(pending_output, pending_output + consumed_size, pending_size + 1);
        if (clear_sequence || poll(&(struct pollfd){session->master, POLLIN}, 1, timeout_ms) != 1)
            return clear_sequence != nullptr;
        ssize_t size =
            read(session->master, pending_output + pending_size, sizeof session->pending_output - pending_size - 1);
        assert_true(size > 0);
        pending_output[pending_size + (size_t)size] = '\0';
    }
}

static void wait_for_screen_clear(struct pty_session *session)
{
    int status = -1;
    for (int elapsed_ms = 0; !read_output(session, POLL_INTERVAL_MS); elapsed_ms += POLL_INTERVAL_MS)
        if (elapsed_ms > TIMEOUT_MS || waitpid(session->pid, &status, WNOHANG))
            fail_msg("the browser hangs, or ended with the wait status %#x, on %d by %d:\n%s", status,
                     session->emulator.width, session->emulator.height, emulator_get_text(&session->emulator));
}

// Control-L makes the browser clear the screen and draw it again. The screen just before that is the full response to
// the keys, so no test has to sleep.
const char *press_keys(struct pty_session *session, const char *keys)
{
    const char *sent_keys = format_string("%s\f", keys);
    assert_true(file_write(session->master, sent_keys, strlen(sent_keys)));
    wait_for_screen_clear(session);
    return session->screen;
}

struct pty_session *pty_session_start(int columns, int rows, const char *environment, const char *options)
{
    struct pty_session *session = allocate_zeroed(sizeof *session);
    // Bypass the exit status shim, so that a signal reaches report itself.
    const char *command = format_string(
        "unset NO_COLOR LINES COLUMNS; TERM=xterm %s exec " BUILD_DIR "/bin/report -browse %s", environment, options);
    session->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(session->master >= 0 && !grantpt(session->master) && !unlockpt(session->master));
    session->slave = open(ptsname(session->master), O_RDWR | O_NOCTTY | O_CLOEXEC);
    emulator_init(&session->emulator, columns, rows);
    set_size(session, columns, rows);
    session->pid = fork();
    if (!session->pid) {
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) || setsid() < 0 || ioctl(session->slave, TIOCSCTTY, 0))
            _exit(EXIT_FAILURE);
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            dup2(session->slave, fd);
        execlp("bash", "bash", "-c", format_string("ulimit -c 0; %s", command), nullptr);
        _exit(EXIT_FAILURE);
    }
    wait_for_screen_clear(session);
    press_keys(session, "");
    return session;
}

const char *pty_session_resize(struct pty_session *session, int columns, int rows)
{
    // ncurses sees a resize only when the signal interrupts its wait for a key, or before that begins.
    while (!strstr(read_bytes(format_string("/proc/%d/stat", session->pid)).bytes, ") S "))
        read_output(session, POLL_INTERVAL_MS);
    read_output(session, POLL_INTERVAL_MS);
    set_size(session, columns, rows);
    wait_for_screen_clear(session);
    return press_keys(session, "");
}

bool is_terminal_restored(const struct pty_session *session)
{
    struct termios modes;
    assert_int_equal(tcgetattr(session->slave, &modes), 0);
    return (modes.c_lflag & ECHO) && (modes.c_lflag & ICANON) && (modes.c_iflag & ICRNL) && (modes.c_oflag & ONLCR) &&
           !session->emulator.is_on_alternate_screen && !session->emulator.is_cursor_hidden;
}

int pty_session_wait(struct pty_session *session)
{
    int status = 0;
    for (int elapsed_ms = 0; !waitpid(session->pid, &status, WNOHANG | WUNTRACED); elapsed_ms += POLL_INTERVAL_MS) {
        assert_true(elapsed_ms < TIMEOUT_MS);
        read_output(session, POLL_INTERVAL_MS);
    }
    while (read_output(session, POLL_INTERVAL_MS))
        continue;
    return status;
}

void pty_session_quit(struct pty_session *session)
{
    assert_true(file_write(session->master, "q", 1));
    int status = pty_session_wait(session);
    if (status)
        fail_msg("the browser ended with the wait status %#x, at:\n%s", status, emulator_get_text(&session->emulator));
    assert_true(is_terminal_restored(session));
    close(session->master);
    close(session->slave);
}

const char *get_screen_line(const char *screen, size_t line_index)
{
    for (; line_index && strchr(screen, '\n'); line_index--)
        screen = strchr(screen, '\n') + 1;
    return line_index ? "" : format_string("%.*s", (int)strcspn(screen, "\n"), screen);
}

const char *get_cursor_line(const char *screen)
{
    assert_contains(screen, "\n>");
    return get_screen_line(strstr(screen, "\n>"), 1);
}
