// Compatibility with perf report's options, and terminal output.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"
#include "tests/support/terminal.h"

#define HASHTABLE(key) "std::_Hashtable<" key ", std::pair<" key " const, int>, std::allocator<int>>::find"

static void record_program(void)
{
    RECORD_STACKS("r", "main|a|b|c|d|e|f|run|" HASHTABLE("long") " 2000",
                  "main|a|b|c|d|e|f|run|" HASHTABLE("short") " 1500",
                  "main|a|b|c|d|e|f|run|parse|" HASHTABLE("long") " 490", "main|a|b|c|d|e|f|run|rare 9", "main|tiny 1");
}

static void assert_same_output(const char *perf_options, const char *report_options)
{
    assert_string_equal(run_checked("report -q %s", perf_options), run_checked("report -q %s", report_options));
}

TEST(test_options_of_perf_report_work)
{
    record_program();
    assert_same_output("-i r --stdio --sort dso,sym", "-r r -group-by module,function");
    assert_same_output("--input=r --children --percent-limit 1", "-r r -inclusive -min-percent 1");
    assert_same_output("-i r --children --no-children --comms app,b --pid 1 --tid=1 --dsos '[Dynamic code]'", "-r r");
    assert_same_output("-i r --symbols 'rare," HASHTABLE("long") "'",
                       "-r r -filter function=rare -filter 'sym=*<long*'");
    assert_same_output("-r r -i off", "-r r -inline-mode off");
    assert_int_equal(run_csv_report("-i r --pid 2").row_count, 0);
    run_checked("mkdir root; finalize -i r.data --symfs root -r again");
    assert_int_equal(get_sample_count("again"), 4000);
}

TEST(test_usage_error_suggests_correct_option)
{
    record_program();
    expect_status(1, "-report-output", "report -r r -o out.txt");
    expect_status(1, "report -report top-down", "report top-down");
    expect_status(1, "report -help", "report help");
    expect_status(2, "-source-object function=main", "report annotate main");
    expect_status(0, "near it: [Dynamic code]. A value must match whole, and *", "report -r r -filter module=dynamic");
    expect_status(2, "did you mean '-limit'", "report -limt 3");
    assert_not_contains(expect_status(2, "-help", "report --demangle").err, "did you mean");
    assert_not_contains(expect_status(2, "one of", "report -group-by parent").err, "did you mean");
    allow_status(2);
    assert_contains(run_on_terminal(80, 0, "", "-r r -format pprof"), "-report-output");
}

TEST(test_terminal_gets_caption_distinct_names_and_folded_trees)
{
    record_program();
    assert_golden("perf_compat/hotspots.txt", run_on_terminal(60, 0, "", "-q -r r"));
    assert_golden("perf_compat/top-down.txt",
                  run_on_terminal(80, 0, "", "-q -r r -report top-down -filter function!=tiny"));
    assert_golden("perf_compat/callstacks.txt", run_on_terminal(80, 0, "", "-q -r r -report callstacks -limit 1"));
    assert_contains(run_on_terminal(80, 0, "", "-q -r r -report top-down -min-percent 0"), "tiny");
    assert_contains(run_on_terminal(60, 0, "", "-q -r r -r r -report top-down"), "`-parse");
    assert_contains(run_on_terminal(120, 0, "", "-q -r r -r ./r/"), "Old is ");
    assert_int_equal(count_occurrences(run_on_terminal(500, 0, "", "-q -r r --sort dso,sym"), "Module"), 1);
    assert_contains(run_checked("report -q -r r -sort-asc %% -limit 1"), "tiny");
    assert_not_contains(run_checked("report -q -r r -report-width 80"), "[Others]");
}

TEST(test_only_long_output_goes_through_pager)
{
    const char *marker = "PAGER='sed s/^/paged:/'";
    record_program();
    assert_contains(run_on_terminal(80, 5, marker, "-q -r r"), "paged:rare");
    assert_not_contains(run_on_terminal(80, 50, marker, "-q -r r"), "paged:");
    assert_not_contains(run_on_terminal(80, 5, marker, "-q -r r --stdio"), "paged:");
    assert_contains(run_on_terminal(80, 5, "PAGER=no-such-pager", "-q -r r"), "rare");
    assert_not_contains(run_on_terminal(80, 5, "PAGER=true", "-q -r r -report samples"), "error");
}

RUN_CASES(CASE(test_options_of_perf_report_work), CASE(test_usage_error_suggests_correct_option),
          CASE(test_terminal_gets_caption_distinct_names_and_folded_trees),
          CASE(test_only_long_output_goes_through_pager))
