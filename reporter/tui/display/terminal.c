#include "reporter/tui/display/terminal.h"

#include "base/cli/printable.h"
#include "reporter/tui/display/terminfo.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include <curses.h>
#include <term.h>

constexpr int ESCAPE_DELAY_MS = 25;
constexpr int PALETTE_SIZE = 256;
constexpr int DIRECT_COLOR_COUNT = 1 << 24;
constexpr int REDRAW_BYTE = 'L' & 0x1f;
constexpr int DELETE_BYTE = 0x7f;
constexpr int DEFAULT_COLOR = -1;

static const struct style_definition {
    attr_t monochrome_attributes, color_attributes;
    short foreground, background, palette_background;
} style_definitions[STYLE_COUNT] = {
    [STYLE_PLAIN] = {A_NORMAL, A_NORMAL, DEFAULT_COLOR, DEFAULT_COLOR, DEFAULT_COLOR},
    [STYLE_HEADING] = {A_BOLD, A_BOLD, DEFAULT_COLOR, DEFAULT_COLOR, DEFAULT_COLOR},
    [STYLE_BAR] = {A_REVERSE, A_BOLD, COLOR_WHITE, COLOR_BLUE, 24},
    [STYLE_CURSOR] = {A_REVERSE, A_REVERSE, DEFAULT_COLOR, DEFAULT_COLOR, DEFAULT_COLOR},
    [STYLE_DIM] = {A_DIM, A_DIM, DEFAULT_COLOR, DEFAULT_COLOR, DEFAULT_COLOR},
    [STYLE_NOTICE] = {A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_YELLOW, 222},
    [STYLE_HOT] = {A_NORMAL, A_NORMAL, COLOR_RED, DEFAULT_COLOR, DEFAULT_COLOR},
    [STYLE_WARM] = {A_NORMAL, A_NORMAL, COLOR_GREEN, DEFAULT_COLOR, DEFAULT_COLOR},
    [STYLE_FLAME_RED] = {A_NORMAL, A_NORMAL, COLOR_BLACK, COLOR_RED, 209},
    [STYLE_FLAME_ORANGE] = {A_NORMAL, A_NORMAL, COLOR_BLACK, COLOR_YELLOW, 215},
    [STYLE_FLAME_YELLOW] = {A_NORMAL, A_NORMAL, COLOR_BLACK, COLOR_YELLOW, 221},
    [STYLE_FLAME_GRAY] = {A_NORMAL, A_NORMAL, COLOR_BLACK, COLOR_WHITE, 250},
    [STYLE_FLAME_BLUE] = {A_NORMAL, A_NORMAL, COLOR_BLACK, COLOR_CYAN, 111},
    [STYLE_FLAME_MATCH] = {A_BOLD | A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_MAGENTA, 213},
};

// Global, because a process has one terminal and the signal handler needs access to its state.
static struct {
    SCREEN *screen;
    bool has_color;
    struct termios saved_modes;
    char restore_sequence[256]; // Control sequences that reset the terminal.
    volatile sig_atomic_t needs_restore;
} terminal;

struct error *terminal_check_capabilities(void)
{
    const char *term_variable = getenv("TERM"), *name = term_variable ? term_variable : "";
    int setup_status;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_new_usage("-browse needs a terminal for its input and its output; leave it out, or use ssh -t");
    terminfo_export_entry(name);
    if (setupterm(nullptr, STDOUT_FILENO, &setup_status) == ERR)
        return error_new_usage("-browse has no description of the terminal '%s'; try TERM=xterm", name);
    bool can_move_cursor = cursor_address;
    del_curterm(cur_term);
    return can_move_cursor ? nullptr
                           : error_new_usage("-browse cannot draw on the terminal '%s'; try TERM=xterm", name);
}

// Must be async-signal-safe. A background job has already restored the terminal when it was stopped.
static void restore_terminal(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    if (!terminal.needs_restore || (foreground > 0 && foreground != getpgrp()))
        return;
    terminal.needs_restore = false;
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal.saved_modes);
    if (write(STDOUT_FILENO, terminal.restore_sequence, strlen(terminal.restore_sequence)) < 0)
        return;
}

static void handle_fatal_signal(int signal_number)
{
    restore_terminal();
    raise(signal_number);
}

static bool is_fatal_signal(int signal_number)
{
    static const int nonfatal_signals[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    for (size_t i = 0; i < COUNT_OF(nonfatal_signals); i++)
        if (signal_number == nonfatal_signals[i])
            return false;
    return true;
}

// ncurses catches only SIGINT and SIGTERM, and exits with status 1 on them. It does handle SIGTSTP and SIGWINCH.
static void install_signal_handlers(void)
{
    struct sigaction new_action = {.sa_handler = handle_fatal_signal, .sa_flags = SA_RESETHAND}, old_action;
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        if (is_fatal_signal(signal_number) && sigaction(signal_number, nullptr, &old_action) == 0 &&
            old_action.sa_handler == SIG_DFL)
            sigaction(signal_number, &new_action, nullptr);
}

static int append_restore_byte(int byte)
{
    size_t length = strlen(terminal.restore_sequence);
    if (length + 1 < sizeof terminal.restore_sequence)
        terminal.restore_sequence[length] = (char)byte;
    return byte;
}

static void build_restore_sequence(void)
{
    const char *sequences[] = {exit_attribute_mode, cursor_normal, keypad_local, exit_ca_mode ? exit_ca_mode : "\n"};
    for (size_t i = 0; i < COUNT_OF(sequences); i++)
        if (sequences[i])
            tputs(sequences[i], 1, append_restore_byte);
}

// xterm's palette has a 6x6x6 color cube at the indexes 16 to 231, and then a gray ramp.
static int convert_palette_to_rgb(int index)
{
    static const int levels[] = {0, 95, 135, 175, 215, 255};
    constexpr int FIRST_CUBE_INDEX = 16;
    constexpr int FIRST_GRAY_INDEX = 232;
    if (index >= FIRST_GRAY_INDEX)
        return (8 + 10 * (index - FIRST_GRAY_INDEX)) * 0x010101;
    index -= FIRST_CUBE_INDEX;
    return levels[index / 36] << 16 | levels[index / 6 % 6] << 8 | levels[index % 6];
}

// On a direct-color terminal, a color number above 7 is a packed RGB value. See RGB in user_caps(5).
static int select_background_color(const struct style_definition *definition)
{
    if (definition->palette_background != DEFAULT_COLOR && COLORS == DIRECT_COLOR_COUNT)
        return convert_palette_to_rgb(definition->palette_background);
    return COLORS == PALETTE_SIZE && tigetflag("RGB") <= 0 ? definition->palette_background : definition->background;
}

static void init_colors(void)
{
    const char *no_color_variable = getenv("NO_COLOR");
    terminal.has_color =
        !(no_color_variable && *no_color_variable) && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (short style = STYLE_PLAIN + 1; terminal.has_color && style < STYLE_COUNT; style++)
        init_extended_pair(style, style_definitions[style].foreground,
                           select_background_color(&style_definitions[style]));
}

// A terminal sends these sequences outside keypad application mode, as just after a suspend. Unless they are defined,
// their final letters are read as keystrokes.
static void define_normal_mode_keys(void)
{
    static const struct {
        const char *bytes;
        int key;
    } arrows[] = {{"\033[A", KEY_UP},   {"\033[B", KEY_DOWN}, {"\033[C", KEY_RIGHT},
                  {"\033[D", KEY_LEFT}, {"\033[H", KEY_HOME}, {"\033[F", KEY_END}};
    for (size_t i = 0; i < COUNT_OF(arrows); i++)
        if (!key_defined(arrows[i].bytes))
            define_key(arrows[i].bytes, arrows[i].key);
}

struct error *terminal_open(void)
{
    // All of report's output is UTF-8, whatever the locale is, and ncurses must measure it as printable.c does.
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "");
    if (tcgetattr(STDIN_FILENO, &terminal.saved_modes))
        return error_new_errno("cannot read the terminal attributes of standard input");
    install_signal_handlers();
    memory_set_exhaustion_handler(restore_terminal);
    terminal.needs_restore = true;
    terminal.screen = newterm(nullptr, stdout, stdin);
    if (!terminal.screen)
        return error_new("cannot initialize the terminal: newterm failed");
    build_restore_sequence();
    cbreak();
    noecho();
    keypad(stdscr, true);
    define_normal_mode_keys();
    typeahead(-1);
    if (!getenv("ESCDELAY"))
        set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    init_colors();
    return nullptr;
}

void terminal_close(void)
{
    endwin();
    terminal.needs_restore = false;
    delscreen(terminal.screen);
}

struct area terminal_erase(void)
{
    erase();
    return (struct area){0, (size_t)LINES, (size_t)COLS};
}

void terminal_write(size_t line, size_t column, size_t width, enum style style, const char *text)
{
    if (line >= (size_t)LINES || column >= (size_t)COLS)
        return;
    SCOPED_STRBUF(printable_text);
    width = MIN(width, (size_t)COLS - column);
    strbuf_append_printable(&printable_text, text);
    strbuf_resize(&printable_text, printable_get_prefix_length(strbuf_get_string(&printable_text), width));
    strbuf_append_repeated(&printable_text, ' ', width - printable_get_width(strbuf_get_string(&printable_text)));
    attr_t attributes =
        terminal.has_color ? style_definitions[style].color_attributes : style_definitions[style].monochrome_attributes;
    wattr_set(stdscr, attributes, terminal.has_color ? (short)style : 0, nullptr);
    mvwaddstr(stdscr, (int)line, (int)column, strbuf_get_string(&printable_text));
}

bool terminal_has_color(void)
{
    return terminal.has_color;
}

void terminal_refresh(void)
{
    refresh();
}

int terminal_read_key(void)
{
    static const int key_mappings[][2] = {{KEY_UP, KEYCODE_UP},
                                          {KEY_DOWN, KEYCODE_DOWN},
                                          {KEY_LEFT, KEYCODE_LEFT},
                                          {KEY_RIGHT, KEYCODE_RIGHT},
                                          {KEY_PPAGE, KEYCODE_PAGE_UP},
                                          {KEY_NPAGE, KEYCODE_PAGE_DOWN},
                                          {KEY_HOME, KEYCODE_HOME},
                                          {KEY_END, KEYCODE_END},
                                          {KEY_BTAB, KEYCODE_BACK_TAB},
                                          {KEY_ENTER, KEYCODE_ENTER},
                                          {KEY_F(1), KEYCODE_HELP},
                                          {KEY_BACKSPACE, KEYCODE_BACKSPACE},
                                          {DELETE_BYTE, KEYCODE_BACKSPACE},
                                          {'\b', KEYCODE_BACKSPACE},
                                          {REDRAW_BYTE, KEYCODE_REDRAW}};
    refresh();
    errno = 0;
    int key = getch();
    if (key == ERR)
        return errno == EINTR ? KEYCODE_REDRAW : KEYCODE_EOF;
    if (key == REDRAW_BYTE)
        clearok(curscr, true);
    for (size_t i = 0; i < COUNT_OF(key_mappings); i++)
        if (key == key_mappings[i][0])
            return key_mappings[i][1];
    return key <= UINT8_MAX ? key : KEYCODE_REDRAW;
}

void terminal_unread_key(int key)
{
    ungetch(key);
}
