// The summary of a comparison, time that moved between rows, and -normalize.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"
#include "tests/support/terminal.h"

#define BOTH "-r new -r old"

static const char *get_verdict(const char *options)
{
    return run_checked("report %s -format markdown -limit 1", options);
}

TEST(test_verdict_precedes_table_only_in_human_readable_formats)
{
    RECORD_STACKS("old", "main|parse 1000", "main|solve 2000", "main|print 1000", "main|idle 100");
    RECORD_STACKS("new", "main|parse 1500", "main|solve 2010", "main|print 700", "main|idle 100", "main|log 200");
    assert_golden("comparison/verdict.txt", run_on_terminal(80, 50, "", BOTH));
    assert_golden("comparison/verdict.md", run_checked("report " BOTH " -format markdown"));
    assert_true(string_starts_with(run_checked("report " BOTH), "Function "));
    run_checked("for name in hw-events summary top-down bottom-up callstacks gprof-cc timeline; do report " BOTH
                " -R $name -format markdown | sed -n 1p | grep -q 'grew by 10.0%%' || exit; done");
    assert_contains(get_verdict("-r old -r new"), "CPU Time fell by 9.1%");
    assert_contains(get_verdict("-r old -r old"), "No single row changed significantly.");
}

TEST(test_two_result_gate_fails_on_distributed_regression)
{
    RECORD_STACKS("old", "a 1000", "b 1000", "c 1000", "d 1000");
    RECORD_STACKS("new", "a 1150", "b 1150", "c 1150", "d 1150");
    expect_status(3, "regression: the total grew by 15.0%", "report " BOTH " -fail-on-regression 5");
    assert_string_equal(run_command("report " BOTH " -fail-on-regression 16").err, "");
    expect_status(3, "regression: a grew by 3.8%", "report " BOTH " -fail-on-regression 3");
    RECORD_STACKS("new", "a 1040", "b 1040", "c 1040", "d 1040");
    expect_status(0, "warning: too few samples to decide: the total", "report " BOTH " -fail-on-regression 3");
}

TEST(test_normalize_compares_shares)
{
    RECORD_STACKS("old", "main|a 1000", "main|b 3000");
    RECORD_STACKS("new", "main|a 2000", "main|b 6000");
    expect_status(3, "regression", "report " BOTH " -fail-on-regression 2");
    assert_not_contains(run_checked("report " BOTH " -fail-on-regression 2 -normalize 2>&1"), "*");
    assert_not_contains(run_checked("report " BOTH " -normalize -report top-down"), "*");
    assert_string_equal(csv_table_format_rows(run_csv_report(BOTH " -normalize"), 4),
                        "b=75.000=75.000=0.000 a=25.000=25.000=0.000");
    assert_contains(run_checked("report " BOTH " -normalize -format folded"), "main;a 2000000000 2000000000");
    assert_contains(run_checked("report " BOTH " -normalize -format svg"), "from 2.000 s to 2.000 s (+0.0%), within");

    RECORD_STACKS("new", "main|a 1000", "main|b 1000");
    struct command_result outcome =
        expect_status(3, "a grew by 25.0% of its side's", "report " BOTH " -normalize -fail-on-regression 20");
    assert_contains(outcome.out, "25.0%*");
    assert_contains(get_verdict(BOTH " -normalize"), "| +25.0 points | +100.0% | from 25.0% to 50.0% |");
    expect_status(2, "-normalize needs", "report -r new -normalize");
    expect_status(2, "-show-as samples", "report " BOTH " -normalize -show-as samples");
}

TEST(test_inlining_and_its_reverse_only_move_time)
{
    RECORD_STACKS("old", "main|parse 500", "main|parse|scan 1000", "main|parse|scan|read 700", "main|solve|scan 300");
    RECORD_STACKS("new", "main|parse 1450", "main|parse|read 700", "main|solve|scan 300");
    assert_contains(get_verdict(BOTH), "only moved from scan, which it no longer calls");
    assert_contains(get_verdict(BOTH), "| moved to parse |");
    assert_contains(get_verdict("-r old -r new"), "only moved from parse, which now calls it");
    expect_status(3, "is allowed (only moved from scan", "report " BOTH " -fail-on-regression 2");
    for (int i = 0; i < 4; i++) {
        RECORD_STACKS(format_string("old%d", i), format_string("main|parse %d", 500 + i), "main|parse|scan 1000");
        RECORD_STACKS(format_string("new%d", i), format_string("main|parse %d", 1450 + i));
    }
    run_checked("rm -r old3");
    assert_contains(get_verdict("-runs 'new?' -baseline-runs 'old?'"), "only moved from scan");

    RECORD_STACKS("new", "main|parse 2500", "main|parse|read 700", "main|solve|scan 300");
    assert_contains(get_verdict(BOTH), "50% of it moved from scan");
}

TEST(test_improvement_elsewhere_does_not_mask_regression)
{
    RECORD_STACKS("old", "main|load|parse 500", "main|solve|sort 1000", "main|load|parse|scan 2000");
    RECORD_STACKS("new", "main|load|parse 1500", "main|load|parse|scan 1000");
    assert_not_contains(get_verdict(BOTH), "moved");
}

TEST(test_move_without_stacks_is_marked_uncertain)
{
    RECORD_STACKS("old", "parse 500", "scan 1000");
    RECORD_STACKS("new", "parse 1450");
    assert_contains(get_verdict(BOTH), "perhaps moved from scan, which is gone");
    RECORD_STACKS("new", "parse 3000");
    assert_not_contains(get_verdict(BOTH), "moved");
}

TEST(test_function_is_new_only_if_it_was_on_no_old_stack)
{
    RECORD_STACKS("old", "main|parse|scan 1000", "main|print 300");
    RECORD_STACKS("new", "main|parse|scan 1000", "main|parse 500", "main|log 200");
    assert_contains(get_verdict(BOTH), "| +0.500s | from 0 |");
    assert_contains(get_verdict(BOTH), "| +0.200s | new |");
    assert_contains(get_verdict("-r old -r new"), "| -0.500s | -100.0% |");
    assert_contains(get_verdict("-r old -r new"), "| -0.200s | gone |");
}

TEST(test_tree_has_inclusive_differences_in_time)
{
    RECORD_STACKS("old", "main|parse|work 50", "main|layout|work 200");
    RECORD_STACKS("new", "main|parse|work 200", "main|layout|work 200");
    struct csv_table tree = run_csv_report(BOTH " -report top-down");
    assert_near(csv_table_get_number(tree, 1, "Difference:CPU Time:Total"), 0.15, 1e-9);
    assert_contains(run_checked("report " BOTH " -report top-down -format markdown"),
                    "`layout` | 0.200s | 0.200s | 0s |");
    assert_contains(run_checked("report " BOTH " -report gprof-cc -format markdown"),
                    "| 0.400s | 0.250s | **0.150s** |");
    assert_contains(run_checked("report " BOTH " -report top-down -normalize -format markdown"),
                    "`layout` | 50.0% | 80.0% |");
}

TEST(test_human_readable_output_labels_new_and_old)
{
    RECORD_STACKS("a", "main|parse 50");
    RECORD_STACKS("b", "main|parse 200");
    static const char *const reports[] = {"hotspots", "summary", "top-down", "bottom-up", "gprof-cc", "timeline"};
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        const char *options = format_string("-r a -r b -report %s", reports[i]);
        const char *outputs[] = {run_on_terminal(120, 0, "", options),
                                 run_checked("report %s -format markdown", options)};
        for (size_t j = 0; j < COUNT_OF(outputs); j++) {
            assert_contains(outputs[j], "Old");
            assert_not_contains(outputs[j], "Result 2");
        }
        assert_contains(run_checked("report %s -format csv", options), "Result 2");
    }
}

static void record_work_in_module(const char *module, const char *path)
{
    PERF_DATA_BUILDER(builder, 0);
    struct program program = program_map(&builder, module, WITH_BUILD_ID);
    uint64_t ip = program_get_symbol_address(program, "work");
    for (int i = 0; i < 500; i++)
        SAMPLE(&builder, .ip = ip);
    perf_data_builder_save(&builder, path);
}

TEST(test_function_in_another_module_counts_as_moved)
{
    run_checked("echo 'void work(void) {}' >work.c; echo 'int main() {}' >main.c; gcc -g main.c work.c -o app;"
                "gcc -g -shared -fPIC work.c -o libwork.so");
    record_work_in_module("app", "old");
    record_work_in_module("libwork.so", "new");
    assert_contains(get_verdict(BOTH), "only moved from the module app");
    assert_contains(get_verdict(BOTH " -group-by module"), "only moved from app");
}

static void record_app(int inner_samples, int outer_samples, const char *path)
{
    PERF_DATA_BUILDER(builder, 0);
    struct program program = program_map(&builder, "app", WITH_BUILD_ID);
    uint64_t inner = program_get_symbol_address(program, "work"), outer = program_get_symbol_address(program, "main");
    for (int i = 0; i < inner_samples + outer_samples; i++)
        SAMPLE(&builder, .ip = i < inner_samples ? inner : outer);
    perf_data_builder_save(&builder, path);
}

TEST(test_nothing_is_inlined_within_one_build)
{
    run_checked("echo 'void work(void) {} int main() {}' >main.c; gcc -g -Wl,--build-id main.c -o app");
    record_app(1000, 500, "old");
    record_app(0, 1450, "new");
    assert_not_contains(get_verdict(BOTH), "moved");
    run_checked("finalize -r old-result old; gcc -g -Wl,--build-id -O1 main.c -o app");
    record_app(0, 1450, "new");
    assert_contains(get_verdict("-r new -r old-result"), "perhaps moved from work");
}

RUN_CASES(CASE(test_function_is_new_only_if_it_was_on_no_old_stack), CASE(test_tree_has_inclusive_differences_in_time),
          CASE(test_human_readable_output_labels_new_and_old), CASE(test_nothing_is_inlined_within_one_build),
          CASE(test_verdict_precedes_table_only_in_human_readable_formats),
          CASE(test_two_result_gate_fails_on_distributed_regression), CASE(test_normalize_compares_shares),
          CASE(test_inlining_and_its_reverse_only_move_time), CASE(test_improvement_elsewhere_does_not_mask_regression),
          CASE(test_move_without_stacks_is_marked_uncertain), CASE(test_function_in_another_module_counts_as_moved))
