// Follows the guide, and the other pages that show a session, as a reader would: with an installed afterprof, on a
// terminal. A session is a block marked "console", in which a command begins with "$ " and its output follows.
//
// Numbers differ from run to run, so only words are compared. Every word that a page shows must be in the real output
// in the same order, and each table must begin with the same name. The real output may have more, such as a warning.
// So a page must show a run without rows that came by chance, such as an interrupt's. A command must succeed, unless
// the next one is "echo $?".
#include "tests/support/harness.h"

#include <ctype.h>
#include <stdio.h>

#define GUIDE "docs/guide.md"
#define SESSION_START "\n```console\n"
#define STATUS_COMMAND "echo $?"

// Wider than the pages' terminal, so that a longer process id or number cannot push a column out.
constexpr int TERMINAL_COLUMNS = 120;

struct step {
    const char *command, *documented_output;
};

typedef ARRAY(struct step) step_list;

static bool is_rule(const char *line)
{
    return string_starts_with(line, "--") && !line[strspn(line, "- ")];
}

// A source view has some lines around the sampled ones, so one stray sample can add an empty line to it.
static bool is_empty_source_line(const char *line)
{
    const char *after_file = line + strcspn(line, " ");
    return *after_file && !after_file[strspn(after_file, " 0123456789")];
}

static bool is_in_word(char c)
{
    return isalnum((uint8_t)c) || c == '_';
}

// Omits numbers, ids and absolute paths. The first word after a table's rule gets a ^ before it.
static void add_line_words(const char *line, bool *begins_table, string_list *words)
{
    for (const char *position = line; *position;) {
        int length = 0;
        while (is_in_word(position[length]))
            length++;
        bool is_path = *position == '/' && (position == line || position[-1] == ' ');
        if (length && strcspn(position, "0123456789") >= (size_t)length) {
            ARRAY_PUSH(words, format_string("%s%.*s", *begins_table ? "^" : "", length, position));
            *begins_table = false;
        }
        position += is_path ? strcspn(position, " ") : (size_t)MAX(length, 1);
    }
}

static string_list split_words(const char *output)
{
    string_list words = {};
    char *remaining_text = (char *)format_string("%s", output);
    bool begins_table = false;
    for (const char *line; (line = strsep(&remaining_text, "\n"));) {
        begins_table |= is_rule(line);
        if (!is_empty_source_line(line))
            add_line_words(line, &begins_table, &words);
        // Instructions depend on the compiler and the processor.
        if (string_ends_with(line, "  Assembly"))
            break;
    }
    return words;
}

// nullptr if the real output has all that is shown.
static const char *find_first_missing_word(const char *documented_output, const char *actual_output)
{
    SCOPED(array) string_list expected = split_words(documented_output);
    SCOPED(array) string_list match_result = split_words(actual_output);
    size_t matched = 0;
    ARRAY_EACH(word, &match_result)
        if (matched < expected.count && string_equals(*word, expected.items[matched]))
            matched++;
    return matched < expected.count ? expected.items[matched] : nullptr;
}

static void add_session_steps(char *session, step_list *steps)
{
    while (session) {
        assert_true(string_starts_with(session, "$ "));
        struct step step = {strsep(&session, "\n") + strlen("$ "), ""};
        while (session && string_ends_with(step.command, "\\"))
            step.command = format_string("%s\n%s", step.command, strsep(&session, "\n"));
        while (session && !string_starts_with(session, "$ "))
            step.documented_output = format_string("%s%s\n", step.documented_output, strsep(&session, "\n"));
        ARRAY_PUSH(steps, step);
    }
}

// Takes the section with this heading, or the whole page if that is nullptr.
static step_list parse_steps(const char *page, const char *heading)
{
    step_list steps = {};
    char *text = read_bytes(format_string("../installed/share/doc/afterprof/%s", page)).bytes;
    if (heading) {
        text = strstr(text, format_string("\n## %s\n", heading));
        assert_non_null(text);
        char *next = strstr(text + 1, "\n## ");
        if (next)
            *next = '\0';
    }
    while ((text = strstr(text, SESSION_START))) {
        char *session = text + strlen(SESSION_START);
        text = strstr(session, "\n```\n");
        assert_non_null(text);
        add_session_steps((char *)format_string("%.*s", (int)(text - session), session), &steps);
    }
    assert_true(steps.count > 0);
    return steps;
}

// Each command has a shell of its own, so a file carries the working directory from one to the next. The build's tools
// are taken off the PATH, and so are their exit status shims.
static struct command_result run_in_terminal(const char *command)
{
    write_text("../typed", format_string("top=$(dirname \"$PWD\"); cd \"$(cat \"$top/folder\")\" || exit\n"
                                         "PATH=$top/installed/bin:${PATH#*" BUILD_DIR "/bin:}\n"
                                         "export LC_ALL=C TERM=dumb AFTERPROF_PAGER=\n"
                                         "stty cols %d rows 50\n"
                                         "%s\n"
                                         "status=$?; pwd >\"$top/folder\"; exit $status\n",
                                         TERMINAL_COLUMNS, command));
    // A progress bar erases its line before the next text is written.
    return run_command("script -qec 'bash ../typed' /dev/null | tr -d '\\r' | sed 's/.*\\x1b\\[K//'");
}

static void run_guide_section(const char *page, const char *heading)
{
    SCOPED(array) step_list steps = parse_steps(page, heading);
    for (size_t i = 0; i < steps.count; i++) {
        struct step step = steps.items[i];
        bool shows_status = i + 1 < steps.count && string_equals(steps.items[i + 1].command, STATUS_COMMAND);
        long status = shows_status ? strtol(steps.items[++i].documented_output, nullptr, 10) : 0;
        struct command_result outcome = run_in_terminal(step.command);
        const char *missing = find_first_missing_word(step.documented_output, outcome.out);
        if (outcome.status == status && !missing)
            continue;
        // cmocka truncates long messages.
        fprintf(stderr, "%s shows\n$ %s\n%sbut it printed\n%s%s", page, step.command, step.documented_output,
                outcome.out, outcome.err);
        if (outcome.status != status)
            fail_msg("the status is %d, and not %ld", outcome.status, status);
        fail_msg("'%s' is missing or out of place", missing);
    }
}

static void install_tools(void)
{
    require_program("script");
    run_checked("cmake --install " BUILD_DIR " --prefix ../installed; pwd >../folder");
}

// `privileged` has those of the section's options for perf record that a machine may refuse.
static void set_up_guide(const char *privileged)
{
    // Unlike require_perf, this does not wait a second for perf's BPF thread in each case.
    require_program("perf");
    skip_unless(format_string("perf record -q --no-bpf-event -o ../probe.data %s true", privileged),
                "perf cannot record here");
    install_tools();
    run_guide_section(GUIDE, "Before you start");
}

TEST(test_guide_output_may_differ_only_in_numbers)
{
    const char *documented_output = "Function  Time\n--------  ----\nhot  0.5s  /a/b\nwarm  0.1s\n";
    assert_null(find_first_missing_word(documented_output,
                                        "warning\nFunction Time More\n--- --- --\nhot 12s /c\nnew 1s\nwarm 1s\n"));
    assert_string_equal(find_first_missing_word(documented_output, "Function Time\n--- ---\nnew 2s\nhot 1s\nwarm 1s\n"),
                        "^hot");
    assert_string_equal(find_first_missing_word(documented_output, "Function Time\n--- ---\nhot 2s\nwarmer 1s\n"),
                        "warm");
    assert_null(find_first_missing_word("a.c  1\na.c  2  int x;\n", "a.c  2  int x;\n"));
    assert_string_equal(find_first_missing_word(documented_output, "Function Share\n--- ---\nhot 2s\nwarm 1s\n"),
                        "Time");
}

// Its recording is a fixture, so the numbers are compared too.
TEST(test_readme_shows_demo)
{
    install_tools();
    run_checked("cp " RECORDINGS "demo.data perf.data; id=$(readelf -n " RECORDINGS
                "demo | awk '/Build ID/ {print $3}');"
                "install -D " RECORDINGS "demo ~/.debug/.build-id/${id:0:2}/${id:2}/elf");
    SCOPED(array) step_list steps = parse_steps("README.md", nullptr);
    ARRAY_EACH(step, &steps)
        assert_string_equal(run_in_terminal(format_string("stty cols 100; %s", step->command)).out,
                            step->documented_output);
}

TEST(test_guide_finds_hot_code)
{
    set_up_guide("");
    run_guide_section(GUIDE, "Find the hot code");
}

TEST(test_guide_finds_callers)
{
    set_up_guide("--call-graph dwarf");
    run_guide_section(GUIDE, "Find who calls it");
}

TEST(test_guide_explains_waits)
{
    set_up_guide("--call-graph dwarf -m 8M -e sched:sched_switch -e 'syscalls:sys_*_futex'");
    run_guide_section(GUIDE, "See why the program waits");
}

TEST(test_guide_explains_slow_loop)
{
    set_up_guide("");
    run_guide_section(GUIDE, "See why a loop is slow");
}

TEST(test_guide_compares_two_builds)
{
    set_up_guide("");
    run_guide_section(GUIDE, "Compare two builds in CI");
}

TEST(test_guide_recovers_killed_recording)
{
    set_up_guide("");
    run_guide_section(GUIDE, "Rescue a killed recording");
}

TEST(test_guide_works_on_another_machine)
{
    set_up_guide("");
    run_guide_section(GUIDE, "Work on another machine");
}

TEST(test_every_guide_section_is_tested)
{
    assert_int_equal(count_occurrences(read_bytes(SOURCE_DIR "/" GUIDE).bytes, "\n## "), 8);
}

TEST(test_guide_continuation_pages_run)
{
    set_up_guide("--call-graph dwarf");
    run_guide_section("docs/questions.md", nullptr);
    run_guide_section("docs/perf.md", nullptr);
}

RUN_CASES(CASE(test_guide_output_may_differ_only_in_numbers), CASE(test_readme_shows_demo),
          CASE(test_guide_finds_hot_code), CASE(test_guide_finds_callers), CASE(test_guide_explains_waits),
          CASE(test_guide_explains_slow_loop), CASE(test_guide_compares_two_builds),
          CASE(test_guide_recovers_killed_recording), CASE(test_guide_works_on_another_machine),
          CASE(test_every_guide_section_is_tested), CASE(test_guide_continuation_pages_run))
