// -help, the man pages and the completions, which must each cover every option and every report.
#include "reporter/cli/option_table.h"
#include "tests/support/harness.h"

#define PACKAGING SOURCE_DIR "/packaging/"

static const char *const tools[] = {"finalize", "report"};

// Whether `word` is in `text`, and not only as a part of a longer name.
static void assert_has_word(const char *description, const char *text, const char *word)
{
    char *remaining_text = (char *)format_string("%s", text);
    for (const char *token; (token = strsep(&remaining_text, " ,|\n"));)
        if (string_equals(token, word))
            return;
    fail_msg("%s lacks %s", description, word);
}

// The rows of the tool's table of options, read from its source so that a fault in the help cannot hide one. Each line
// has a name without dashes, which begins with a second dash for one of perf's.
static char *list_option_names(const char *tool)
{
    const char *source = string_equals(tool, "report") ? "reporter/cli/option_table.c" : "finalize/cli/settings.c";
    return (char *)run_checked("sed -nE '/^static const struct option_spec [a-z_]*specs/,/^};/ {"
                               "/PERF_ALIAS|is_unlisted/ s/^[^\"]*\"([a-z-]+)\".*/-\\1/p; s/^ *\\{\"([a-z-]+)\".*/\\1/p"
                               "}' " SOURCE_DIR "/%s; echo option-file",
                               source);
}

static void assert_has_every_option(const char *description, const char *tool, const char *text)
{
    char *names = list_option_names(tool);
    for (const char *name; (name = strsep(&names, "\n"));)
        assert_has_word(format_string("%s of %s", description, tool), text, format_string("-%s", name));
}

// The error for an unknown report lists the real ones.
static void assert_has_every_report(const char *description, const char *text)
{
    const char *list =
        strstr(expect_status(2, "one of: ", "report -report xyzzy -r " FIXTURES "result-1").err, "one of: ");
    char *names = (char *)format_string("%s", list + strlen("one of: "));
    for (const char *name; (name = strsep(&names, ", )\n"));)
        if (*name)
            assert_has_word(description, text, name);
}

// `command_line` is the command line up to the cursor.
static const char *list_bash_completions(const char *command_line)
{
    return run_checked("source " PACKAGING "completion.bash; set -- %s; _afterprof $1 \"${@: -1}\" \"${@: -2:1}\";"
                       "echo \"${COMPREPLY[*]}\"",
                       command_line);
}

static const char *list_zsh_completions(const char *command_line)
{
    write_text("complete.zsh",
               format_string("compadd() { print -r -- $@[2,-1] }; f() { . " PACKAGING "completion.zsh }\n"
                             "words=(%s); CURRENT=$#words; PREFIX=$words[-1]; f\n",
                             command_line));
    return run_checked("zsh complete.zsh");
}

static void assert_completes_everything(const char *(*complete)(const char *command_line))
{
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        assert_has_every_option("the completion", tools[i], complete(format_string("%s -", tools[i])));
    assert_has_every_report("the completion", complete("report -report ''"));
    assert_has_word("the completion", complete("report --"), "--group-by");
    assert_has_word("the completion", complete("report --"), "--no-children");
    assert_has_word("the completion", complete("report --format ''"), "markdown");
    assert_has_word("the completion", complete("report -measure ''"), "wall");
    assert_has_word("the completion", complete("finalize -loop-mode ''"), "loop-only");
}

TEST(test_options_are_read_from_source_completely)
{
    SCOPED_VALUE(report_arguments) struct report_arguments arguments;
    report_arguments_init(&arguments);
    const struct option_table *table = &arguments.option_table;
    size_t completions = 0;
    for (size_t i = 0; i < table->count; i++)
        completions += table->specs[i].kind != OPTION_REFUSED;
    // The last line, which is -option-file, has no line end.
    assert_int_equal(count_occurrences(list_option_names("report"), "\n"), completions);
    assert_has_word("the list", list_option_names("finalize"), "search-dir");
    assert_has_word("the list", list_option_names("finalize"), "-symfs");
}

TEST(test_help_has_everything_under_heading)
{
    constexpr int LARGEST_GROUP = 8;
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        // Without the examples and the descriptions, which may mention an option that has no row.
        assert_has_every_option("the help", tools[i], run_checked("%s -help | sed -n 's/   .*//; /^  -/p'", tools[i]));
        assert_string_equal(run_checked("%s -help | awk -v RS= '{rows = gsub(/\\n  -/, \"&\")} "
                                        "rows && (rows > %d || !/^[A-Z][^\\n]*:\\n/) || !rows && /:$/'",
                                        tools[i], LARGEST_GROUP),
                            "");
    }
    assert_has_every_report("the help", run_checked("report -help | awk '/^  [a-z]/ {print $1}'"));
}

TEST(test_man_pages_have_everything)
{
    require_program("man");
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        struct command_result page =
            expect_status(0, "", "LC_ALL=C MANWIDTH=80 man --warnings -l " BUILD_DIR "/packaging/%s.1", tools[i]);
        assert_string_equal(page.err, "");
        write_text(tools[i], page.out);
        assert_has_every_option("the man page", tools[i],
                                run_checked("sed -n '/^OPTIONS/,/^EXIT/ {/^ \\{7\\}-/p}' %s", tools[i]));
        assert_contains(page.out, "\n   General\n");
        assert_contains(page.out, format_string("EXAMPLES\n       %s ", tools[i]));
    }
    assert_has_every_report("the man page", run_checked("sed -n '/^REPORTS/,/^OPTIONS/ {/^ \\{7\\}[a-z]/p}' report"));
}

TEST(test_bash_completes_everything)
{
    assert_completes_everything(list_bash_completions);
}

TEST(test_zsh_completes_everything)
{
    require_program("zsh");
    assert_completes_everything(list_zsh_completions);
}

RUN_CASES(CASE(test_options_are_read_from_source_completely), CASE(test_help_has_everything_under_heading),
          CASE(test_man_pages_have_everything), CASE(test_bash_completes_everything),
          CASE(test_zsh_completes_everything))
