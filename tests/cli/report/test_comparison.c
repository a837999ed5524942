// Two results side by side, and the gate on regressions.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

TEST(test_result_does_not_differ_from_itself)
{
    run_checked("finalize -r r -search-dir " RECORDINGS " " RECORDINGS "demo.data");
    char *names =
        (char *)run_checked("report '-group-by=?' | grep -vx -e 'Available.*' -e cgroup -e data-address "
                            "-e wait-reason -e 'wake.*' -e syscall -e sync-object -e 'memory-.*' -e 'target-.*' "
                            "-e 'data-.*' -e 'cache-line.*'");
    for (const char *name; (name = strsep(&names, "\n"));) {
        struct csv_table csv = run_csv_report("-r r -r r -fail-on-regression 0 -group-by %s", name);
        assert_int_equal(csv.row_count,
                         run_csv_report("-r r -group-by %s", name).row_count / (string_equals(name, "thread") ? 2 : 1));
        for (size_t row = 0; row < csv.row_count; row++)
            assert_string_equal(csv_table_get_cell(csv, row, "Difference:CPU Time"), "0.0");
    }
    run_checked("for name in hw-events summary top-down callstacks gprof-cc timeline; do report -r r -r r -R $name "
                "-format json "
                "|| exit; done");
}

// Each sample falls on a function by chance, as in a real run.
static void record_run(const char *path, uint64_t extra_in_parse)
{
    uint64_t counts[3] = {extra_in_parse};
    for (int i = 0; i < 5000; i++) {
        uint64_t fifth = get_random_below(5);
        counts[MIN(fifth, 2)]++;
    }
    RECORD_STACKS(path, format_string("main|parse %" PRIu64, counts[0]),
                  format_string("main|print %" PRIu64, counts[1]), format_string("main|solve %" PRIu64, counts[2]));
}

TEST(test_injected_regression_fails_gate_and_rerun_passes)
{
    record_run("old", 0);
    for (int i = 0; i < 10; i++) {
        record_run("rerun", 0);
        assert_not_contains(run_checked("report -r rerun -r old -fail-on-regression 0.1"), "*");
    }
    record_run("new", 500);
    struct command_result outcome =
        expect_status(3, "regression: parse grew by", "report -r new -r old -fail-on-regression 5 -limit 2");
    assert_contains(outcome.err, "regression: the total grew by 10.0%");
    assert_int_equal(count_occurrences(outcome.err, "\n"), 2);
    assert_int_equal(count_occurrences(outcome.out, "s*"), 1);
    run_checked("report -r new -r old -fail-on-regression 15 && report -r old -r new -fail-on-regression 5");
}

TEST(test_rows_match_across_rebuilds)
{
    run_checked("mkdir old new; cp " PROGRAMS "lambdas.cpp old; { echo; echo; cat old/lambdas.cpp; } >new/lambdas.cpp;"
                "for build in old new; do g++ -std=c++17 -g -pthread $build/lambdas.cpp -o $build/app || exit; done");
    record_all_code("old/app", WITH_BUILD_ID, 1, "old.data");
    record_all_code("new/app", WITH_BUILD_ID, 1, "new.data");
    struct csv_table csv = run_csv_report("-r new.data -r old.data");
    assert_int_equal(csv.row_count, run_csv_report("-r new.data").row_count);
    for (size_t row = 0; row < csv.row_count; row++)
        assert_string_equal(csv_table_get_cell(csv, row, "Difference:CPU Time"), "0.0");
    assert_int_equal(csv_table_count_rows(csv, "app::Engine::run::{lambda@lambdas.cpp:39}"), 1);
}

TEST(test_lambdas_of_one_function_are_distinguished)
{
    write_text("two.cpp",
               "int main(int count, char **) {\nif (count) return [] { return 1; }();\nreturn [] { return 2; }(); }\n");
    run_checked("g++ -g two.cpp -o app");
    for (int variant_index = 0; variant_index < 2; variant_index++) {
        PERF_DATA_BUILDER(builder, 0);
        struct program program = program_map(&builder, "app", WITH_BUILD_ID);
        uint64_t ip =
            program_get_symbol_address(program, variant_index ? "_ZZ4mainENKUlvE0_clEv" : "_ZZ4mainENKUlvE_clEv");
        for (int i = 0; i < 50; i++)
            SAMPLE(&builder, .ip = ip);
        perf_data_builder_save(&builder, variant_index ? "new" : "old");
    }
    assert_golden("comparison/two-lambdas.txt",
                  csv_table_format_rows(run_csv_report("-r new -r old -show-as samples"), 3));
}

TEST(test_both_sides_are_measured_by_one_event)
{
    static const struct test_event events[] = {
        {1, 0, .name = "cpu-clock"}, {1, 0, .name = "cpu-clock:ppp"}, {1, 2, .name = "page-faults"}};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        PERF_DATA_BUILDER(builder, .events = {events[i]}, .event_count = 1);
        SAMPLE(&builder, .ip = 1);
        perf_data_builder_save(&builder, format_string("%zu.data", i));
    }
    assert_string_equal(csv_table_format_rows(run_csv_report("-r 0.data -r 1.data -event cpu-clock -group-by cpu"), 4),
                        "cpu_0=0.001000=0.001000=0.0");
    expect_status(1, "has no samples of", "report -r 2.data -r 0.data -fail-on-regression 1");
}

TEST(test_lambdas_match_when_only_one_side_sampled_some)
{
    RECORD_STACKS("old", "f::{lambda@a.cpp:10} 1", "f::{lambda@a.cpp:20} 20", "f::{lambda@a.cpp:35} 30", "gone 5");
    RECORD_STACKS("new", "f::{lambda@a.cpp:25} 20", "f::{lambda@a.cpp:40} 31");
    assert_golden("comparison/partly-sampled-lambdas.txt",
                  csv_table_format_rows(run_csv_report("-r new -r old -show-as samples"), 4));
    assert_contains(run_checked("report -r new -r old -show-as samples -format folded"),
                    "f::{lambda@a.cpp:40} 30 31\n");
}

// Samples the first bytes of the same-named functions, lowest address first.
static void record_helpers(const char *build, uint64_t first_count, uint64_t second_count)
{
    PERF_DATA_BUILDER(builder, 0);
    struct program program = program_map(&builder, format_string("%s/app", build), WITH_BUILD_ID);
    char *symbols = (char *)run_checked("nm -n %s/app | grep ' helper$'", build);
    uint64_t first = strtoull(strsep(&symbols, "\n"), nullptr, 16), second = strtoull(symbols, nullptr, 16);
    for (uint64_t i = 0; i < first_count + second_count; i++)
        SAMPLE(&builder, .ip = program.bias + (i < first_count ? first : second));
    perf_data_builder_save(&builder, format_string("%s.data", build));
}

TEST(test_same_named_functions_match_by_their_files_or_are_added_up)
{
    run_checked("mkdir -p old/a old/b; echo 'int main() {}' >old/main.c");
    write_text("old/a/util.c", "static int helper(void) { return 1; } int a(void) { return helper(); }\n");
    write_text("old/b/util.c", "static int helper(void) { return 2; } int b(void) { return helper(); }\n");
    run_checked(
        "cp -r old new; (cd old; gcc -g main.c a/util.c b/util.c -o app); cd new; gcc -g main.c b/util.c a/util.c -o "
        "app");
    record_helpers("old", 100, 1);
    record_helpers("new", 0, 100);
    const char *comparison = "-r new.data -r old.data -show-as samples -fail-on-regression 1";
    assert_string_equal(csv_table_format_rows(run_csv_report("%s", comparison), 3), "helper=100=100 helper=0=1");
    run_checked("strip -g old/app new/app");
    assert_string_equal(csv_table_format_rows(run_csv_report("%s", comparison), 3), "helper=100=101");
}

TEST(test_build_specific_suffixes_do_not_affect_matching)
{
    RECORD_STACKS("old", "parse.llvm.123 50", "scan.constprop.0 20", "scan.cold 10", "A$$Lambda/0x00a0.run 9",
                  "main.part 5");
    RECORD_STACKS("new", "parse.llvm.987 50", "scan.isra.0 30", "A$$Lambda/0x0bb0.run 9", "main.part 5");
    assert_golden("comparison/build-suffixes.txt",
                  csv_table_format_rows(run_csv_report("-r new -r old -show-as samples"), 3));
}

RUN_CASES(CASE(test_same_named_functions_match_by_their_files_or_are_added_up),
          CASE(test_build_specific_suffixes_do_not_affect_matching), CASE(test_result_does_not_differ_from_itself),
          CASE(test_injected_regression_fails_gate_and_rerun_passes), CASE(test_rows_match_across_rebuilds),
          CASE(test_lambdas_of_one_function_are_distinguished), CASE(test_both_sides_are_measured_by_one_event),
          CASE(test_lambdas_match_when_only_one_side_sampled_some))
