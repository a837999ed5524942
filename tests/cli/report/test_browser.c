// report -browse, through a pseudo-terminal.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"
#include "tests/support/pty_session.h"
#include "tests/support/terminal.h"

#include "base/os/file.h"

#include <ctype.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int WIDE_COLUMN_COUNT = 250;
constexpr int TALL_ROW_COUNT = 60;

static void record_app(const char *path, int in_token)
{
    RECORD_STACKS(path, format_string("main|parse|token %d", in_token), "main|parse 100",
                  "main|solve|step|operator* 250", "main|solve|step 150", "main|solve|solve|token 60",
                  "main|print|operator[] 30", "main|print|token 10");
}

static void finalize_demo(void)
{
    run_checked("finalize -q -r demo -search-dir " RECORDINGS " " RECORDINGS "demo.data");
}

// As a user would copy it from the screen.
static const char *get_displayed_command(struct pty_session *session)
{
    const char *start = strchr(press_keys(session, "c"), '\n') + 1;
    const char *command = format_string("%.*s", (int)(strstr(start, "\n\n") - start), start);
    press_keys(session, ESCAPE);
    return command;
}

// The cells of a line of text, which are separated by two spaces.
static string_list split_fields(const char *line)
{
    string_list fields = {.items = allocate_zeroed((strlen(line) + 1) * sizeof *fields.items)};
    while (*(line += strspn(line, " "))) {
        const char *end = strstr(line, "  ");
        end = end ? end : line + strlen(line);
        fields.items[fields.count++] = format_string("%.*s", (int)(end - line), line);
        line = end;
    }
    return fields;
}

static bool parse_metric(const char *field, double *value)
{
    char *end;
    *value = strtod(field, &end);
    return end > field && isdigit((unsigned char)end[-1]) && !end[strspn(end, "s%*")];
}

// Without a tree's guides, and up to where it is shortened.
static const char *find_name_start(const char *field)
{
    const char *name = field + strspn(field, "<|`+- "), *gap = strstr(name, "..");
    return gap ? format_string("%.*s", (int)(gap - name), name) : name;
}

// Each metric must match a number in the line that rounds to it. gprof-cc prints more digits than the browser.
static bool line_has_row(const char *line, string_list row)
{
    string_list printed_value = split_fields(line);
    ARRAY_EACH(field, &row) {
        double displayed_value, value;
        bool is_metric = parse_metric(*field, &displayed_value);
        bool is_matched = !is_metric && strstr(line, find_name_start(*field));
        for (size_t i = 0; is_metric && !is_matched && i < printed_value.count; i++) {
            is_matched = parse_metric(printed_value.items[i], &value) &&
                         fabs(value - displayed_value) < (strchr(*field, '%') ? 0.0501 : 0.000501);
            printed_value.items[i] = is_matched ? "" : printed_value.items[i];
        }
        if (!is_matched)
            return false;
    }
    return true;
}

// Runs the command line that the browser shows, and finds the screen's rows in its output, in the same order. The
// terminal must be WIDE and TALL.
static void assert_screen_matches_report(struct pty_session *session, size_t min_row_count)
{
    const char *screen = press_keys(session, ""), *command = get_displayed_command(session);
    bool is_calls_view = strstr(command, "gprof-cc");
    // gprof-cc has no details, and no share for a caller or a callee.
    size_t share_count = strstr(screen, "Difference") ? 3 : 1, matched_count = 0, next_index = 0;
    const char *printed_value = run_checked("%s -q", command);
    size_t printed_count = count_occurrences(printed_value, "\n") + 1;
    for (size_t number = 2; number + 2 < TALL_ROW_COUNT; number++) {
        const char *line = get_screen_line(screen, number);
        string_list row = split_fields(line + (*line == '>'));
        double metric;
        if (!row.count || !parse_metric(row.items[0], &metric))
            continue;
        if (is_calls_view) {
            row.count = 3 * share_count + 1 - (matched_count ? share_count : 0);
            row.items += matched_count ? share_count : 0;
            next_index = 0;
        }
        while (next_index < printed_count && !line_has_row(get_screen_line(printed_value, next_index), row))
            next_index++;
        if (next_index++ == printed_count)
            fail_msg("%s does not print\n%s\nbut\n%.1500s", command, line, printed_value);
        matched_count++;
    }
    if (matched_count < min_row_count)
        fail_msg("only %zu rows have figures in\n%s", matched_count, screen);
}

static void assert_command(struct pty_session *session, const char *keys, const char *command, size_t min_row_count)
{
    press_keys(session, keys);
    assert_string_equal(get_displayed_command(session), command);
    assert_screen_matches_report(session, min_row_count);
}

TEST(test_each_view_fits_80_by_24)
{
    static const char *const steps[][2] = {{"hotspots", ""},
                                           {"calls", ENTER},
                                           {"top-down", "TE"},
                                           {"flame", "f" DOWN DOWN RIGHT},
                                           {"flame-zoomed", ENTER},
                                           {"bottom-up", "o" HOME "e"
                                                         "E"},
                                           {"timeline", "r"},
                                           {"keys", "?"}};
    record_app("r", 400);
    struct pty_session *session = pty_session_start(80, 24, "NO_COLOR=1", "-r r");
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        assert_golden(format_string("browser/%s.txt", steps[i][0]), press_keys(session, steps[i][1]));
    pty_session_quit(session);
}

TEST(test_each_view_has_metrics_of_its_command_line)
{
    finalize_demo();
    struct pty_session *session =
        pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", "demo -source-search-dir " RECORDINGS);
    const char *extra_options = " -source-search-dir " RECORDINGS,
               *lambda = "'function=app::Engine::run::{lambda@demo.cpp:36}'";
    assert_command(session, "", format_string("report -r demo%s", extra_options), 15);
    assert_command(session, ENTER, format_string("report -report gprof-cc -r demo%s", extra_options), 2);
    assert_command(session, "s", format_string("report -r demo -source-object %s%s", lambda, extra_options), 2);
    assert_contains(get_cursor_line(session->screen), "key");
    assert_command(session, "a",
                   format_string("report -r demo -group-by address -source-object %s%s", lambda, extra_options), 3);
    assert_command(session, "TE", format_string("report -report top-down -r demo%s", extra_options), 20);
    assert_command(session, "BE", format_string("report -report bottom-up -r demo%s", extra_options), 20);
    assert_command(session, "f" DOWN DOWN, format_string("report -report top-down -r demo%s", extra_options), 1);
    assert_command(session, "r", format_string("report -report timeline -r demo%s", extra_options), 30);
    assert_command(session, "oI", format_string("report -r demo -inclusive%s", extra_options), 20);
    assert_command(session, "0", format_string("report -r demo -inclusive -sort-desc 'CPU Time'%s", extra_options), 20);
    assert_command(session, "0", format_string("report -r demo -inclusive -sort-asc 'CPU Time'%s", extra_options), 20);
    const char *summary = press_keys(session, "i");
    assert_contains(summary, get_screen_line(run_checked("%s", get_displayed_command(session)), 1));
    pty_session_quit(session);
}

TEST(test_filtering_needs_no_reload_and_escape_undoes_it)
{
    finalize_demo();
    struct pty_session *session = pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", "-r demo");
    const char *first = session->screen, *thread = "-filter 'thread=demo (TID: 26443)'";
    assert_command(session, "t" DOWN ENTER, format_string("report -r demo %s", thread), 10);
    assert_command(session, "d", format_string("report -r demo %s -filter module=demo", thread), 10);
    assert_command(session, "d", format_string("report -r demo %s", thread), 10);
    assert_command(session, "t", "report -r demo", 10);
    assert_command(session, HOME DOWN "x", "report -r demo -hide function=app::mix", 10);
    assert_not_contains(session->screen, " app::mix");
    assert_command(session, "/fill" ENTER "R", "report -r demo -hide function=app::mix -root app::Engine::fill", 1);
    assert_command(session, "ugm" ENTER, "report -r demo -group-by module", 3);
    assert_command(session, ENTER, "report -r demo -filter module=demo", 10);
    assert_command(session, "uMSS" ENTER, "report -r demo -show-as samples", 10);
    assert_command(session, "L5" ENTER, "report -r demo -show-as samples -min-percent 5", 5);
    assert_command(session, ":-hide 'function=std::*' -inl off" ENTER,
                   "report -r demo -hide 'function=std::*' -show-as samples -inline-mode off -min-percent 5", 2);
    while (!strstr(press_keys(session, ESCAPE), "This is the first screen"))
        continue;
    assert_string_equal(press_keys(session, HOME), first);
    // The result is open, and is not looked for again.
    run_checked("mv demo moved");
    assert_contains(press_keys(session, "t" ENTER "T"), "70.8% of all");
    pty_session_quit(session);
}

TEST(test_range_of_timeline_retains_samples_of_its_bins)
{
    finalize_demo();
    struct csv_table bins = run_csv_report("-r demo -report timeline -show-as samples");
    struct pty_session *session = pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", "-r demo");
    double sum = 0;
    for (size_t bin = 1; bin <= 3; bin++)
        sum += csv_table_get_number(bins, bin, "Samples:Self");
    assert_contains(press_keys(session, "r" DOWN ENTER DOWN DOWN ENTER), format_string(" in %.0f samples", sum));
    assert_contains(session->screen, "Hotspots by function");
    assert_screen_matches_report(session, 5);
    assert_contains(press_keys(session, "ur" END ENTER HOME ENTER),
                    format_string(" in %" PRIu64 " samples", get_sample_count("demo")));
    pty_session_quit(session);
}

TEST(test_default_options_are_first_state)
{
    static const char *const options[] = {
        "--sort dso,sym --children -limit 5",
        "-R top-down -group-by thread,function -min-percent 3 -time-filter 0.5:1",
        "-R bottom-up -call-stack-mode user-only -show-as percent",
        "-R hw-events -filter 'function=app::*' -column Count",
        "-R gprof-cc -root app::Engine::run",
        "-R timeline -report-knob bin-count=4 -report-knob group-by=thread -report-knob start=1",
        "-metric 'Twice=2*{cpu-clock}' -cumulative-threshold-percent 80",
        "-source-object function=app::mix -inclusive",
        "-option-file options"};
    finalize_demo();
    write_text("options", "-group-by source-line\n-filter module=demo\n");
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct pty_session *session =
            pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", format_string("-r demo %s", options[i]));
        assert_string_equal(run_checked("%s -q", get_displayed_command(session)),
                            run_checked("report -q -r demo %s", options[i]));
        assert_screen_matches_report(session, 2);
        pty_session_quit(session);
    }
    struct pty_session *session = pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", "-r demo -R samples");
    assert_string_equal(get_displayed_command(session), "report -report samples -r demo -limit 1000");
    pty_session_quit(session);
}

TEST(test_comparison_has_every_view)
{
    record_app("old", 400);
    record_app("new", 900);
    struct pty_session *session = pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "NO_COLOR=1", "-r new -r old");
    assert_contains(get_cursor_line(session->screen), "0.500s*");
    assert_command(session, "", "report -r new -r old", 5);
    assert_contains(press_keys(session, "v"),
                    get_screen_line(run_on_terminal(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", "-r new -r old"), 0));
    assert_contains(session->screen, "+0.500s");
    assert_command(session, ESCAPE ENTER, "report -report gprof-cc -r new -r old", 4);
    assert_command(session, "TE", "report -report top-down -r new -r old", 10);
    assert_command(session, "BE", "report -report bottom-up -r new -r old", 10);
    assert_command(session, "o" HOME "x", "report -r new -r old -hide function=token", 4);
    assert_contains(press_keys(session, "uf"), "|+parse");
    assert_contains(session->screen, "|solve");
    assert_contains(press_keys(session, ":-normalize" ENTER), "|-solve");
    assert_command(session, "o", "report -r new -r old -show-as percent -normalize", 5);
    press_keys(session, ESCAPE ESCAPE);
    // A key shows the columns that do not fit.
    press_keys(session, "T");
    assert_not_contains(pty_session_resize(session, 80, 24), "Self");
    assert_contains(press_keys(session, ">>>"), "Self");
    pty_session_quit(session);
}

TEST(test_key_changes_event)
{
    PERF_DATA_BUILDER(builder, .events = {{1, 0, .name = "cpu-clock"}, {1, 2, .name = "page-faults"}},
                      .event_count = 2);
    MAP(&builder, .start = 0x1000, .size = 0x1000, .path = "/missing/app");
    for (uint32_t i = 0; i < 30; i++)
        SAMPLE(&builder, .event = i % 3 == 0, .ip = i % 2 ? KERNEL_ADDRESS : 0x1010);
    perf_data_builder_save(&builder, "two.data");
    run_checked("finalize -q -r r two.data");
    struct pty_session *session = pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", "-r r");
    assert_command(session, "\t", "report -r r -event page-faults", 2);
    assert_contains(session->screen, "page-faults in 10 samples");
    assert_command(session, "T", "report -report top-down -r r -event page-faults", 3);
    assert_contains(press_keys(session, "ok"), "in 5 samples, 50.0% of all");
    assert_screen_matches_report(session, 1);
    assert_command(session, "kMC" ENTER, "report -r r", 2);
    // Missing data is reported, and the state is unchanged.
    assert_contains(press_keys(session, "MW" ENTER), "perf record");
    assert_string_equal(get_displayed_command(session), "report -r r");
    pty_session_quit(session);
}

TEST(test_key_changes_measure)
{
    require_perf();
    run_checked(
        "perf record -q -e cpu-clock -g --switch-events -o perf.data bash -c 'sleep 0.05; sleep 0.1; seq 500000' "
        ">/dev/null; finalize -q -r r perf.data");
    struct pty_session *session = pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", "-r r");
    assert_command(session, "MW" ENTER, "report -r r -measure wait", 1);
    assert_contains(session->screen, "Wait Time");
    assert_command(session, "MW" ENTER "T", "report -report top-down -r r -measure wall", 2);
    assert_command(session, "r", "report -report timeline -r r -measure wall", 30);
    assert_command(session, "W", "report -report waits -r r", 0);
    pty_session_quit(session);
}

TEST(test_search_filters_rows_or_expands_their_ancestors)
{
    record_app("r", 400);
    struct pty_session *session = pty_session_start(80, 24, "", "-r r");
    assert_contains(press_keys(session, "/OPER"), "2 of 5 rows");
    assert_contains(get_cursor_line(press_keys(session, ENTER)), "25.0%  operator*");
    assert_not_contains(session->screen, "token");
    assert_contains(get_cursor_line(press_keys(session, ESCAPE)), "operator*");
    assert_contains(session->screen, "token");
    // These are the arrows of a terminal that has left its keypad mode.
    assert_contains(get_cursor_line(press_keys(session, "\033[B\033[B\033[A")), "step");
    press_keys(session, UP);
    // A name is not a glob, so this must not also match operator[].
    assert_contains(press_keys(session, "x"), "operator[]");
    assert_contains(press_keys(session, "uTC/token" ENTER),
                    "Match 1 of 3; n is the next. With what they call, they have 47.0%");
    assert_contains(get_cursor_line(session->screen), "40.0%");
    assert_contains(get_cursor_line(press_keys(session, "n")), "6.0%");
    assert_contains(get_cursor_line(press_keys(session, "NN")), "1.0%");
    assert_contains(press_keys(session, "f/token" ENTER "N"), "1.0%  0.010s  token");
    assert_contains(press_keys(session, "/nowhere" ENTER), "nothing here has 'nowhere'");
    pty_session_quit(session);
}

TEST(test_same_named_functions_are_disambiguated)
{
    write_text("a.cpp", "static int twin(int x) { return x + 1; }\nint twin(long x) { return x; }\n"
                        "int other(int);\nint main() { return twin(1) + other(2); }\n");
    write_text("b.cpp", "static int twin(int x) { return x * 3; }\nint other(int x) { return twin(x); }\n");
    run_checked("g++ -g a.cpp b.cpp -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "app.data");
    run_checked("finalize -q -r r app.data");
    struct pty_session *session = pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", "-r r");
    SCOPED_STRBUF(lines);
    press_keys(session, "/twin" ENTER);
    for (int i = 0; i < 3; i++) {
        strbuf_append(&lines, get_cursor_line(press_keys(session, "s")));
        assert_screen_matches_report(session, 1);
        press_keys(session, ESCAPE DOWN);
    }
    assert_contains(lines.bytes, "x + 1");
    assert_contains(lines.bytes, "long x");
    assert_contains(lines.bytes, "x * 3");
    pty_session_quit(session);
}

// The emulator fails the test on a bell, or on a sequence that would set the title.
TEST(test_names_are_escaped_on_screen_and_in_command_line)
{
    RECORD_STACKS("r", "main|a\033]0;title\a\033[2Jb 50", "main|it's $(touch ran) `touch ran` %n \\* 40",
                  "main|\xe6\x97\xa5\xe6\x9c\xac\xff\xc2\x9b 30", format_string("main|long<%0300d> 20", 7),
                  "main|rest 10");
    struct pty_session *session = pty_session_start(80, 24, "LC_ALL=C", "-r r");
    assert_contains(session->screen, "a\\x1b]0;title\\x07\\x1b[2Jb");
    assert_contains(session->screen, "\xe6\x97\xa5\xe6\x9c\xac\\xff\\xc2\\x9b");
    for (size_t row = 0; row < 4; row++) {
        for (const char *key = "VbsfB"; *key; key++)
            press_keys(session, format_string("%c%s", *key, *key == 'V' ? ESCAPE : "o"));
        press_keys(session, HOME);
        for (size_t i = 0; i < row; i++)
            press_keys(session, DOWN);
        press_keys(session, "R");
        struct csv_table csv =
            csv_table_parse(format_string("%s\n", run_checked("%s -format csv", get_displayed_command(session))));
        assert_int_equal(csv.row_count, 1);
        assert_near(csv_table_get_number(csv, 0, "CPU Time"), 0.05 - 0.01 * (double)row, 1e-9);
        press_keys(session, "u");
    }
    assert_false(file_exists("ran"));
    pty_session_quit(session);
}

TEST(test_warnings_can_be_reached)
{
    run_checked("head -c 50000 " RECORDINGS "demo.data >cut.data");
    const char *printed_value = run_command("report -r cut.data -filter thread=dem -filter thread=demo").err;
    struct pty_session *session =
        pty_session_start(WIDE_COLUMN_COUNT, TALL_ROW_COUNT, "", "-r cut.data -filter thread=dem -filter thread=demo");
    assert_contains(get_screen_line(session->screen, 0), " warnings: w");
    press_keys(session, "w");
    assert_true(count_occurrences(printed_value, "report: warning: ") >= 2);
    for (const char *position = printed_value; (position = strstr(position, "report: warning: "));)
        assert_contains(session->screen, get_screen_line(position += strlen("report: warning: "), 0));
    assert_contains(printed_value, "finalize: warning: ");
    assert_contains(session->screen, format_string("%.60s", strstr(printed_value, "finalize: warning: ") +
                                                                strlen("finalize: warning: ")));
    pty_session_quit(session);
}

TEST(test_browser_handles_resize_and_no_color)
{
    finalize_demo();
    struct pty_session *small_session = pty_session_start(80, 24, "NO_COLOR=1", "-r demo");
    struct pty_session *large_session = pty_session_start(132, 40, "NO_COLOR=1", "-r demo");
    struct pty_session *color_session = pty_session_start(80, 24, "NO_COLOR=", "-r demo");
    for (const char *key = "oTfi?"; *key; key++) {
        const char *small_screen = press_keys(small_session, format_string("%c", *key)),
                   *large_screen = press_keys(large_session, format_string("%c", *key));
        assert_string_equal(pty_session_resize(small_session, 132, 40), large_screen);
        assert_string_equal(pty_session_resize(small_session, 80, 24), small_screen);
    }
    assert_true(color_session->emulator.has_used_color);
    assert_false(small_session->emulator.has_used_color);
    pty_session_quit(small_session);
    pty_session_quit(large_session);
    pty_session_quit(color_session);
}

TEST(test_any_signal_restores_terminal)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGABRT, SIGXCPU};
    record_app("r", 400);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct pty_session *session = pty_session_start(80, 24, "", "-r r");
        assert_false(is_terminal_restored(session));
        if (numbers[i] == SIGINT)
            assert_true(file_write(session->master, "\003", 1));
        else
            kill(session->pid, numbers[i]);
        int status = pty_session_wait(session);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == numbers[i]);
        assert_true(is_terminal_restored(session));
    }
}

TEST(test_browser_exits_on_hangup_even_under_nohup)
{
    record_app("r", 400);
    struct pty_session *session = pty_session_start(80, 24, "trap '' HUP; TERM=xterm", "-r r");
    int status;
    press_keys(session, "/half");
    close(session->master);
    alarm(60);
    assert_int_equal(waitpid(session->pid, &status, 0), session->pid);
    alarm(0);
    assert_int_equal(status, 0);
}

TEST(test_unsupported_options_are_rejected_by_name)
{
    static const char *const options[] = {"-format csv",     "-report-output out", "-csv-delimiter tab",
                                          "-report-width 9", "-embed-source",      "-fail-on-regression 5",
                                          "-column ?",       "-no-pager",          "-runs r"};
    record_app("r", 400);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        expect_status(2, format_string("%.*s ", (int)strcspn(options[i], " "), options[i]),
                      "set -f; report -browse -r r %s", options[i]);
    expect_status(2, "-inclusive does not apply to the top-down report", "report -browse -r r -R top-down -inclusive");
    assert_string_equal(expect_status(2, "-browse needs a terminal", "report -browse -r missing").out, "");
    allow_status(2);
    assert_contains(run_on_terminal(80, 24, "TERM=dumb", "-browse -r r || true"), "cannot draw on the terminal 'dumb'");
    allow_status(2);
    assert_contains(run_on_terminal(80, 24, "TERM=none-such", "-browse -r r || true"),
                    "no description of the terminal");
}

TEST(test_invalid_prompt_input_changes_no_state)
{
    static const char *const invalid_inputs[][2] = {{"-format csv", "-format does not apply to -browse"},
                                                    {"-r r", "requires reloading the result"},
                                                    {"-filter 'open", "the quote ' is not closed"},
                                                    {"-group-by modul", "module"},
                                                    {"-time-filter 3:1", "ends before it begins"}};
    record_app("r", 400);
    struct pty_session *session = pty_session_start(80, 24, "", "-r r");
    const char *first = session->screen;
    for (size_t i = 0; i < COUNT_OF(invalid_inputs); i++) {
        assert_contains(press_keys(session, format_string(":%s" ENTER, invalid_inputs[i][0])), invalid_inputs[i][1]);
        assert_string_equal(press_keys(session, HOME), first);
    }
    pty_session_quit(session);
}

TEST(test_random_keys_do_not_crash_browser)
{
    static const char *const moves[] = {UP, DOWN, DOWN, DOWN, LEFT, RIGHT, HOME, END, ENTER, ENTER, ESCAPE, "/a\r"};
    static const char letters[] = "bsaoTBfiWDwvVctdkSrRxXugM\tI01nN+-eECHm?<> ";
    static const char *const results[] = {"-r demo", "-r demo -r r", "-r demo -time-filter 50:", "-r empty"};
    static const int sizes[][2] = {{80, 24}, {1, 1}, {20, 5}, {3, 30}, {200, 3}};
    PERF_DATA_BUILDER(builder, 0);
    perf_data_builder_add_comm(&builder, 1, 1, "app", true);
    perf_data_builder_save(&builder, "empty.data");
    run_checked("finalize -q -r empty empty.data");
    finalize_demo();
    record_app("r", 400);
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        struct pty_session *session = pty_session_start(81, 24, "", results[i]);
        for (size_t size = 0; size < COUNT_OF(sizes); size++) {
            pty_session_resize(session, sizes[size][0], sizes[size][1]);
            for (int step = 0; step < 150; step++)
                press_keys(session, get_random_below(2)
                                        ? moves[get_random_below(COUNT_OF(moves))]
                                        : format_string("%c", letters[get_random_below(strlen(letters))]));
        }
        press_keys(session, ESCAPE);
        pty_session_quit(session);
    }
}

RUN_CASES(CASE(test_each_view_fits_80_by_24), CASE(test_each_view_has_metrics_of_its_command_line),
          CASE(test_filtering_needs_no_reload_and_escape_undoes_it),
          CASE(test_range_of_timeline_retains_samples_of_its_bins), CASE(test_default_options_are_first_state),
          CASE(test_comparison_has_every_view), CASE(test_key_changes_event), CASE(test_key_changes_measure),
          CASE(test_search_filters_rows_or_expands_their_ancestors), CASE(test_same_named_functions_are_disambiguated),
          CASE(test_names_are_escaped_on_screen_and_in_command_line), CASE(test_warnings_can_be_reached),
          CASE(test_browser_handles_resize_and_no_color), CASE(test_any_signal_restores_terminal),
          CASE(test_browser_exits_on_hangup_even_under_nohup), CASE(test_unsupported_options_are_rejected_by_name),
          CASE(test_invalid_prompt_input_changes_no_state), CASE(test_random_keys_do_not_crash_browser))
