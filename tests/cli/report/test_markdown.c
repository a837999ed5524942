// -format markdown: every table has it, names are escaped, and it fits in a comment.
#include "reporter/output/markdown_escape.h"
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

constexpr int SIZE_LIMIT = 60000;

// Returns the text outside code spans. Table rows are split into cells first, as Markdown parsers do.
static const char *strip_code_spans(const char *markdown)
{
    SCOPED_STRBUF(plain_text);
    for (const char *position = markdown; *position;) {
        size_t fence = strspn(position, "`");
        if (!fence) {
            strbuf_append_char(&plain_text, *position++);
            continue;
        }
        for (position += fence; strspn(position, "`") != fence; position += MAX(strspn(position, "`"), 1)) {
            assert_true(*position && *position != '\n');
            assert_true(*position != '|' || (position[-1] == '\\' && position[-2] != '\\'));
        }
        position += fence;
    }
    return format_string("%s", strbuf_get_string(&plain_text));
}

TEST(test_random_text_leaves_no_markup_outside_code)
{
    static const char *const parts[] = {"`",  "``", "|", "\\", " ", "<b>", "@a", "#1", "[x](y)", "*", "_",     "&lt;",
                                        "\n", "$",  "~", ":",  "a", "1",   ".",  "(",  ")",      "!", "www.x", "://"};
    for (int round = 0; round < 3000; round++) {
        SCOPED_STRBUF(text);
        SCOPED_STRBUF(markdown);
        for (uint64_t remaining_count = get_random_below(8); remaining_count; remaining_count--)
            strbuf_append(&text, parts[get_random_below(COUNT_OF(parts))]);
        markdown_append_text(&markdown, strbuf_get_string(&text), MARKDOWN_TABLE_CELL);
        const char *plain_text = strip_code_spans(strbuf_get_string(&markdown));
        assert_null(strpbrk(plain_text, "|\\<@#[*_&\n$~!/"));
        assert_not_contains(plain_text, "www.x");
        assert_not_contains(plain_text, ":a:");
    }
}

TEST(test_every_table_supports_markdown_and_escapes_names)
{
    static const char *const reports[] = {"hotspots", "hw-events", "summary", "top-down", "bottom-up",  "callstacks",
                                          "gprof-cc", "timeline",  "samples", "modules",  "diagnostics"};
    RECORD_STACKS("@old", "main|<img src=x> 100", "main|@team #1 100", "main|``[a](b)` 100");
    RECORD_STACKS("@new", "main|<img src=x> 300", "main|![a](b) 90", "main|``[a](b)` 10");
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        const char *markdown = run_checked("report -r ./@new -report %s -format markdown", reports[i]);
        assert_contains(markdown, "|\n|-");
        assert_null(strpbrk(strip_code_spans(markdown), "<@[!"));
    }
    const char *comparison = run_checked("report -r ./@new -r ./@old -format markdown");
    assert_null(strpbrk(strip_code_spans(comparison), "<@[!#"));
    assert_golden("markdown/names.md", comparison);
    assert_golden("markdown/top-down.md", run_checked("report -r ./@new -report top-down -format markdown"));
    assert_contains(run_checked("report -r ./@new -report summary -format markdown"),
                    "### Top Hotspots\n\n| Function |");
}

TEST(test_pipe_is_escaped_only_in_table)
{
    RECORD_STACKS("r", "main|parse 100");
    const char *markdown = run_checked("report -r r -format markdown -filter 'function!=operator|' -metric 'a|b=1'");
    assert_contains(markdown, "`function!=operator|`");
    assert_contains(markdown, "| `a\\|b` |");
}

static void record_long_names(const char *path, int samples)
{
    constexpr int FUNCTION_COUNT = 1500;
    const char **stacks = allocate_zeroed((FUNCTION_COUNT + 1) * sizeof *stacks);
    for (int i = 0; i < FUNCTION_COUNT; i++)
        stacks[i] = format_string("space::vector<pair<%0300d, item%d>>::grow %d", 0, i, i < 20 ? samples : 1);
    record_stacks(path, nullptr, stacks);
}

TEST(test_comparison_fits_comment_limit_and_reports_omissions)
{
    record_long_names("old", 1);
    record_long_names("new", 50);
    run_checked("cp -r old old2; cp -r new new2");
    static const char *const options[] = {"-r new -r old", "-r new -r old -report top-down",
                                          "-r new -r old -report summary -limit 5000",
                                          "-runs 'new{,2}' -baseline-runs 'old{,2}'"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *markdown = run_checked("report %s -format markdown", options[i]);
        assert_true(strlen(markdown) < SIZE_LIMIT);
        assert_contains(markdown, "more rows are left out");
        assert_not_contains(markdown, "0000000000000000");
    }
    const char *markdown = run_checked("report -r new -r old -format markdown");
    assert_contains(markdown, "| Slower (top 5 of 20) |");
    assert_contains(markdown, "`space::vector<pair<..item12..>>::grow`");
    assert_contains(markdown, format_string("\n%zu more rows", 1500 + 5 - count_occurrences(markdown, "::grow")));
}

RUN_CASES(CASE(test_random_text_leaves_no_markup_outside_code), CASE(test_pipe_is_escaped_only_in_table),
          CASE(test_every_table_supports_markdown_and_escapes_names),
          CASE(test_comparison_fits_comment_limit_and_reports_omissions))
