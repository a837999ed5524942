// -runs and -baseline-runs: the table, the gate, and the warnings about outlier runs.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/page_driver.h"
#include "tests/support/program.h"
#include "tests/support/terminal.h"

#define SIDES "-runs 'new?' -baseline-runs 'old?'"

// Run N of a side is N percent slower than its first. Each has its own host, so that none is a copy of another.
static void record_side(const char *side, int runs, int parse, int solve)
{
    for (int i = 0; i < runs; i++)
        record_stacks(format_string("%s%d", side, i), format_string("%s%d", side, i),
                      (const char *[]){format_string("main|parse %d", parse + parse * i / 100),
                                       format_string("main|solve %d", solve + solve * i / 100), nullptr});
}

TEST(test_table_has_means_interval_and_significance)
{
    record_side("old", 4, 1000, 3000);
    record_side("new", 3, 1500, 3000);
    RECORD_STACKS("new3", "main|parse 1545", "main|solve 3090", "main|rare 8");
    assert_golden("runs/comparison.csv", run_checked("report " SIDES " -format csv"));
    assert_golden("runs/one-side.csv", run_checked("report -runs new0 -runs 'new[1-3]' -format csv"));
    assert_golden("runs/terminal.txt", run_on_terminal(80, 50, "", SIDES));
    assert_golden("runs/comparison.md",
                  expect_status(3, "parse", "report " SIDES " -format markdown -fail-on-regression 2").out);
    assert_string_equal(csv_table_find_cell(run_csv_report(SIDES " -show-as samples"), "rare", "Result 1:Samples"),
                        "2.00000");
    assert_string_equal(
        csv_table_format_rows(run_csv_report("-runs 'new?.data' -baseline-runs 'old?.data' -search-dir maps"), 7),
        csv_table_format_rows(run_csv_report(SIDES), 7));
}

TEST(test_gate_fails_on_row_or_on_total)
{
    record_side("old", 4, 1000, 3000);
    record_side("new", 4, 1500, 2500);
    struct command_result outcome =
        expect_status(3, "regression: parse grew by 12.5% of the old total, and 10% is allowed",
                      "report " SIDES " -fail-on-regression 10 -limit 1");
    assert_int_equal(count_occurrences(outcome.err, "\n"), 1);
    assert_string_equal(run_command("report " SIDES " -fail-on-regression 13 >/dev/null").err, "");
    record_side("new", 4, 1150, 3450);
    outcome = expect_status(3, "regression: the total grew by 15.0%", "report " SIDES " -fail-on-regression 13");
    assert_int_equal(count_occurrences(outcome.err, "\n"), 1);
    expect_status(3, "regression: the total", "report " SIDES " -fail-on-regression 13 -show-as percent");
    run_checked("report -runs 'old?' -baseline-runs 'new?' -fail-on-regression 0");
    run_checked("report " SIDES " -fail-on-regression 3 -normalize");
    assert_string_equal(csv_table_find_cell(run_csv_report(SIDES " -normalize"), "parse", "Significant"), "no");
}

TEST(test_underpowered_gate_does_not_pass_silently)
{
    record_side("old", 3, 1000, 3000);
    RECORD_STACKS("new0", "main|parse 1000", "main|solve 3000");
    RECORD_STACKS("new1", "main|parse 1200", "main|solve 3400");
    expect_status(1, "error: too few runs to decide: one run",
                  "report -runs new0 -baseline-runs 'old?' -fail-on-regression 2 -quiet");
    expect_status(0, "no fewer than 4 runs a side would do", "report -runs new0 -baseline-runs 'old?'");
    assert_string_equal(
        csv_table_find_cell(run_csv_report("-runs new0 -baseline-runs 'old?'"), "parse", "Difference Low:CPU Time"),
        "");
    expect_status(0, "warning: too few runs to decide: the total may have grown by up to",
                  "report " SIDES " -fail-on-regression 2");
    RECORD_STACKS("new1", "main|parse 3000", "main|solve 9000");
    expect_status(1, "runs a side would do", "report " SIDES " -fail-on-regression 2");
    struct command_result outcome = expect_status(1, "has no sample in the selection",
                                                  "report " SIDES " -fail-on-regression 2 -filter function=pars");
    assert_int_equal(count_occurrences(outcome.err, "near it: parse"), 1);
}

static void record_event(const char *path, struct test_event event, struct test_event second)
{
    PERF_DATA_BUILDER(builder, .host = path, .events = {event, second}, .event_count = second.name ? 2 : 1);
    for (uint32_t i = 0; i < 100; i++)
        SAMPLE(&builder, .ip = 1, .event = second.name && i % 2);
    perf_data_builder_save(&builder, path);
}

TEST(test_run_with_other_events_is_reported_and_excluded_if_necessary)
{
    const struct test_event clock = {1, 0, .name = "cpu-clock"}, faults = {1, 2, .name = "page-faults"}, none = {};
    record_event("a.data", faults, none);
    record_event("b.data", clock, none);
    record_event("c.data", clock, none);
    record_event("d.data", clock, faults);
    struct command_result outcome =
        expect_status(0, "a.data is left out", "report -runs '?.data' -show-as samples -format csv");
    assert_contains(outcome.err, "d.data recorded other events (cpu-clock, page-faults)");
    assert_near(csv_table_get_number(csv_table_parse(outcome.out), 0, "Mean:Samples"), 250.0 / 3, 1e-3);
    struct csv_table events = run_csv_report("-runs '[b-d].data' -report hw-events -show-as samples");
    assert_near(csv_table_get_number(events, 0, "Mean:Hardware Event Sample Count:page-faults"), 50, 0);
    expect_status(1, "none of -baseline-runs can be used", "report -runs '[bc].data' -baseline-runs a.data");
    expect_status(2, "cycles", "report -runs '?.data' -event cycles");
}

TEST(test_outlier_runs_are_reported)
{
    record_side("old", 4, 1000, 3000);
    record_side("new", 4, 1000, 3000);
    assert_string_equal(run_command("report " SIDES " >/dev/null").err, "");
    RECORD_STACKS("new4", "main|parse 1500", "main|solve 4500");
    RECORD_STACKS("old4", "main|parse 2500", "main|solve 1500");
    struct command_result outcome =
        expect_status(0, "new4 lies far from the other runs of its side: its CPU Time is 6.000s", "report " SIDES);
    assert_contains(outcome.err, "old4 lies far from the other runs of its side: parse has 2.500s in it");

    RECORD_STACKS("unnamed", "main|parse 1000", "main|solve 3000");
    run_checked("rm -r new4 old4; finalize -r new5 unnamed.data; head -c 150000 old1.data >cut.data; echo text >new6;"
                "finalize -r old5 -search-dir maps cut.data");
    allow_status(1);
    outcome = expect_status(0, "new5 lacks the symbols of", "report " SIDES " -runs ./new0 -format markdown");
    assert_contains(outcome.err, "old5 is incomplete");
    assert_contains(outcome.err, "new6 is left out");
    assert_contains(outcome.err, "./new0 is given twice");
    assert_contains(outcome.out, "Warning: old5 is incomplete");
    assert_contains(outcome.out, "New is 5 runs");
}

TEST(test_rows_match_as_they_do_between_two_results)
{
    run_checked("for build in old0 old1 new0 new1; do mkdir $build; echo >>blanks; cat blanks " PROGRAMS "lambdas.cpp "
                ">$build/lambdas.cpp; g++ -std=c++17 -g -pthread $build/lambdas.cpp -o $build/app || exit; done");
    static const char *const builds[] = {"old0", "old1", "new0", "new1"};
    for (size_t i = 0; i < COUNT_OF(builds); i++)
        record_all_code(format_string("%s/app", builds[i]), WITH_BUILD_ID, 1, format_string("%s.data", builds[i]));
    run_checked("mkdir results; for run in *.data; do finalize -r results/$run $run; done");
    static const char *const keys[] = {"function", "function-only", "source-file", "module,function"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct csv_table pair_table = run_csv_report("-r results/new0.data -r results/old0.data -group-by %s", keys[i]);
        struct csv_table runs =
            run_csv_report("-runs 'results/new*' -baseline-runs 'results/old*' -group-by %s", keys[i]);
        assert_string_equal(csv_table_format_rows(runs, 4), csv_table_format_rows(pair_table, 4));
        assert_int_equal(run_csv_report("-runs 'results/*' -group-by %s", keys[i]).row_count, pair_table.row_count);
    }
}

TEST(test_rows_match_when_first_runs_omit_them)
{
    RECORD_STACKS("new0", "f::{lambda@a.cpp:25} 20", "parse.llvm.1 50");
    RECORD_STACKS("new1", "f::{lambda@a.cpp:25} 20", "parse.llvm.1 50", "g::{lambda@a.cpp:45} 30", "scan.isra.0 8");
    RECORD_STACKS("old0", "f::{lambda@a.cpp:20} 20", "parse.llvm.2 50");
    RECORD_STACKS("old1", "f::{lambda@a.cpp:20} 20", "parse.llvm.3 50", "g::{lambda@a.cpp:40} 30", "scan.cold 6");
    assert_string_equal(csv_table_format_rows(run_csv_report(SIDES), 3),
                        "parse=0.050000=0.050000 f::{lambda@a.cpp:25}=0.020000=0.020000 "
                        "g::{lambda@a.cpp:45}=0.015000=0.015000 scan=0.004000=0.003000");
    assert_int_equal(run_csv_report(SIDES " -filter 'function=*.llvm.*'").row_count, 1);
}

TEST(test_groupings_and_filters_match_single_result)
{
    static const char *const options[] = {"-filter 'function!=main'",
                                          "-inline-mode off",
                                          "-call-stack-mode user-only",
                                          "-time-filter 0:0.05",
                                          "-root main",
                                          "-hide 'module=libc*'",
                                          "-min-percent 5",
                                          "-show-as percent",
                                          "-limit 2",
                                          "-cumulative-threshold-percent 50"};
    run_checked("finalize -r r0 -search-dir " RECORDINGS " " RECORDINGS "demo.data; cp -r r0 r1");
    char *names = (char *)run_checked("report '-group-by=?' | grep -vx -e 'Available.*' -e thread");
    for (const char *name; (name = strsep(&names, "\n"));) {
        allow_status(1);
        allow_status(2);
        struct command_result single_outcome = run_command("report -r r0 -group-by %s -format csv", name);
        if (single_outcome.status) {
            expect_status(single_outcome.status, name, "report -runs 'r?' -group-by %s", name);
            continue;
        }
        struct csv_table runs = run_csv_report("-runs 'r?' -group-by %s", name),
                         single_table = csv_table_parse(single_outcome.out);
        assert_int_equal(runs.row_count, single_table.row_count);
        assert_near(csv_table_sum_column(runs, "Mean:CPU Time"), csv_table_sum_column(single_table, "CPU Time"), 1e-4);
    }
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_string_equal(csv_table_format_rows(run_csv_report("-runs 'r?' %s", options[i]), 2),
                            csv_table_format_rows(run_csv_report("-r r0 %s", options[i]), 2));
    assert_string_equal(csv_table_find_cell(run_csv_report("-runs 'r?' -inclusive"), "main", "Mean:CPU Time:Inclusive"),
                        csv_table_find_cell(run_csv_report("-r r0 -inclusive"), "main", "CPU Time:Inclusive"));
    assert_int_equal(run_csv_report("-runs 'r?' -group-by thread").row_count,
                     run_csv_report("-r r0 -r r1 -group-by thread").row_count);
    expect_status(0, "differ from run to run", "report -runs 'r?' -group-by thread-id");
}

TEST(test_ratio_counts_only_in_runs_where_it_has_value)
{
    RECORD_STACKS("r0", "a 10", "b 10");
    RECORD_STACKS("r1", "a 30");
    struct csv_table csv =
        run_csv_report("-runs 'r?' -metric 'One={cpu-clock}/{cpu-clock}' -metric 'Ms={cpu-clock}/1000000'");
    assert_string_equal(csv_table_find_cell(csv, "b", "Mean:One"), "1.00000");
    assert_string_equal(csv_table_find_cell(csv, "b", "Mean:Ms"), "5.00000");
}

static void add_switch(struct perf_data_builder *builder, uint64_t time, uint16_t misc)
{
    size_t start = builder->data.length;
    builder->time = time;
    perf_data_builder_add_record(builder, RECORD_SWITCH, nullptr, 0);
    memcpy(builder->data.bytes + start + sizeof(uint32_t), &misc, sizeof misc);
    memcpy(builder->data.bytes + start + sizeof(uint64_t), &(uint64_t){PAIR(1, 1)}, sizeof(uint64_t));
}

// The wait is followed by `sample_count` CPU samples of 1 ms.
static void record_one_wait(const char *path, uint64_t wait_ms, uint64_t sample_count)
{
    constexpr int MILLISECOND = 1000000;
    PERF_DATA_BUILDER(builder, 0);
    perf_data_builder_add_comm(&builder, 1, 1, "app", true);
    add_switch(&builder, MILLISECOND, 0);
    SAMPLE(&builder, .ip = 1);
    add_switch(&builder, UINT64_C(2) * MILLISECOND, MISC_SWITCH_OUT);
    add_switch(&builder, (2 + wait_ms) * MILLISECOND, 0);
    for (uint64_t i = 1; i <= sample_count; i++)
        SAMPLE(&builder, .ip = 1, .time = (2 + wait_ms + i) * MILLISECOND);
    perf_data_builder_save(&builder, path);
}

TEST(test_single_long_wait_is_significant)
{
    for (uint64_t i = 0; i < 4; i++) {
        record_one_wait(format_string("old%" PRIu64, i), 500 + i, 1);
        record_one_wait(format_string("new%" PRIu64, i), 750 + i, 1);
    }
    assert_near(csv_table_sum_column(run_csv_report(SIDES " -measure wait"), "Difference:Wait Time"), 0.25, 1e-4);
    assert_near(csv_table_sum_column(run_csv_report(SIDES " -measure elapsed"), "Result 1:Elapsed Time"),
                csv_table_sum_column(run_csv_report("-r new0 -measure elapsed"), "Elapsed Time"), 0.01);
    static const char *const measures[] = {"wait", "wall"};
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        expect_status(3, "regression: the total grew", "report " SIDES " -measure %s -fail-on-regression 2",
                      measures[i]);
        expect_status(3, "regression: ", "report -r new0 -r old0 -measure %s -fail-on-regression 2", measures[i]);
        run_checked("report -r old3 -r old0 -measure %s -fail-on-regression 2", measures[i]);
    }
}

// The process is the only row, so each format tests the total.
static const struct {
    const char *options;
    bool is_significant;
} measure_cases[] = {{"-r busier -r base -measure cpu", true},
                     {"-r longer -r base -measure cpu", false},
                     {"-r longer -r base -measure wait", true},
                     {"-r busier -r base -measure wait", false},
                     {"-r longer -r base -measure wall", true},
                     {"-r similar -r base -measure wall", false},
                     {"-r busier -r base -measure elapsed", true},
                     {"-r similar -r base -measure elapsed", false},
                     {"-r busier -r base -show-as samples", true},
                     {"-r busier -r base -normalize", false},
                     {"-r longer -r base -measure wall -normalize", false}};

static void record_measure_cases(void)
{
    record_one_wait("base", 100, 100);
    record_one_wait("similar", 100, 110);
    record_one_wait("busier", 100, 300);
    record_one_wait("longer", 1500, 110);
}

TEST(test_every_measure_has_one_significance_in_every_format)
{
    record_measure_cases();
    for (size_t i = 0; i < COUNT_OF(measure_cases); i++) {
        const char *command = format_string("report -q %s -group-by process -format", measure_cases[i].options);
        bool expected = measure_cases[i].is_significant;
        assert_int_equal(count_occurrences(run_checked("%s text", command), "* beyond sampling noise"), expected);
        assert_int_equal(count_occurrences(run_checked("%s markdown", command), "Differences in bold"), expected);
        assert_int_equal(count_occurrences(run_checked("%s markdown", command), "No single row changed"), !expected);
        assert_int_equal(count_occurrences(run_checked("%s json", command), "\"rows\": [{\"name\": \"app\""), expected);
        assert_int_equal(count_occurrences(run_checked("%s svg | grep -m1 '^from '", command), "within sampling noise"),
                         !expected);
    }
}

TEST(test_every_measure_has_that_significance_in_page)
{
    record_measure_cases();
    SCOPED_STRBUF(steps);
    SCOPED_STRBUF(expected);
    for (size_t i = 0; i < COUNT_OF(measure_cases); i++) {
        run_checked("report -q %s -group-by process -format html >%zu.html", measure_cases[i].options, i);
        strbuf_appendf(
            &steps, "open %zu.html\neval document.querySelector('#hotspots td.grew, #hotspots td.shrank') !== null\n",
            i);
        strbuf_append_item(&expected, "\n", measure_cases[i].is_significant ? "true" : "false");
    }
    write_text("steps", strbuf_get_string(&steps));
    assert_string_equal(run_page_steps("chromium"), strbuf_get_string(&expected));
}

TEST(test_inapplicable_options_are_rejected_by_name)
{
    record_side("new", 1, 10, 10);
    expect_status(2, "-runs does not apply to the top-down report", "report -runs new0 -report top-down");
    expect_status(2, "-runs does not apply to -format folded", "report -runs new0 -format folded");
    expect_status(2, "-source-object does not apply to -runs", "report -runs new0 -source-object function=parse");
    expect_status(2, "-baseline-runs needs -runs", "report -baseline-runs new0");
    expect_status(2, "-runs does not go with -r", "report -runs new0 -r new0");
    expect_status(2, "-fail-on-regression needs", "report -runs new0 -fail-on-regression 1");
    expect_status(2, "put their patterns in quotes", "report -runs new0 new0.data -baseline-runs new0");
    expect_status(2, "-jobs needs", "report -runs new0.data -jobs many");
    expect_status(2, "would overwrite", "report -runs new0 -report-output new0.data");
    expect_status(1, "nothing matches old?", "report " SIDES);
}

// Each mock finalize waits until the other has begun, and so would wait forever if they ran in turn.
TEST(test_recordings_are_finalized_in_parallel_without_leftover_files)
{
    record_side("new", 2, 10, 10);
    write_text("finalize", "#!/bin/bash\ntouch began.$$\n"
                           "for _ in $(seq 500); do [ $(ls began.* | wc -l) = 2 ] && exec " BUILD_DIR
                           "/bin/finalize \"$@\"; sleep 0.02; done\n");
    run_checked("chmod +x finalize; mkdir scratch; cp " BUILD_DIR "/bin/report .");
    assert_contains(run_checked("./report -runs 'new?.data' -jobs 2 -temp-dir scratch -format markdown"), "2 runs");
    assert_string_equal(run_checked("ls -A scratch"), "");

    write_text("finalize", "#!/bin/bash\nkill -TERM $PPID\nexec sleep 10\n");
    expect_status(143, "", "./report -runs 'new?.data' -jobs 2 -temp-dir scratch");
    assert_string_equal(run_checked("ls -A scratch"), "");
}

RUN_CASES(CASE(test_every_measure_has_one_significance_in_every_format),
          CASE(test_every_measure_has_that_significance_in_page), CASE(test_table_has_means_interval_and_significance),
          CASE(test_gate_fails_on_row_or_on_total), CASE(test_underpowered_gate_does_not_pass_silently),
          CASE(test_run_with_other_events_is_reported_and_excluded_if_necessary), CASE(test_outlier_runs_are_reported),
          CASE(test_rows_match_as_they_do_between_two_results), CASE(test_rows_match_when_first_runs_omit_them),
          CASE(test_groupings_and_filters_match_single_result), CASE(test_ratio_counts_only_in_runs_where_it_has_value),
          CASE(test_single_long_wait_is_significant), CASE(test_inapplicable_options_are_rejected_by_name),
          CASE(test_recordings_are_finalized_in_parallel_without_leftover_files))
