// The bottom-up report, inclusive time, and the samples report.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

static void record_tree(void)
{
    RECORD_STACKS("r", "main|parse|std::vector::grow|alloc 10", "main|walk|walk|alloc 20", "main|walk|walk 30",
                  "main|walk|std::sort|compare 38", "std::thread::run|std::sort 2");
}

static const char *format_rows(const char *options, size_t columns)
{
    return csv_table_format_rows(run_csv_report("-r r -show-as samples %s", options), columns);
}

TEST(test_inclusive_time_counts_recursion_once_and_sorts)
{
    record_tree();
    assert_string_equal(format_rows("-inclusive -limit 5", 3),
                        "main=0=98 walk=30=88 std::sort=2=40 compare=38=38 alloc=30=30");
    assert_string_equal(format_rows("-inclusive -group-by module", 3), "[Dynamic code]=100=100");
    assert_string_equal(format_rows("-inclusive -group-by process,function -limit 1", 4), "app=main=0=98");
    assert_string_equal(
        csv_table_find_cell(run_csv_report("-r r -inclusive -metric 'ms={cpu-clock}/1e6'"), "walk", "ms:Inclusive"),
        "88.0000");
    assert_string_equal(
        csv_table_find_cell(run_csv_report("-r r -r r -inclusive"), "main", "Result 2:CPU Time:Inclusive"), "0.098000");
    assert_string_equal(format_rows("-inclusive -filter function=walk -filter function=parse", 3),
                        "walk=30=88 parse=0=10");
    assert_string_equal(format_rows("-inclusive -filter 'function!=*r*' -limit 2", 3), "main=0=98 walk=30=88");
    expect_status(0, "no function is named 'wlak'; near it: walk",
                  "report -r r -filter function=alloc -filter function=wlak");
    expect_status(2, "-inclusive does not apply", "report -r r -inclusive -report top-down");
}

TEST(test_bottom_up_leads_from_functions_to_their_callers)
{
    record_tree();
    assert_golden("callers_and_samples/bottom-up.csv", run_checked("report -q -r r -report bottom-up -format csv"));
    assert_string_equal(
        format_rows("-report bottom-up -filter function=alloc -group-by process", 2),
        "app=30  alloc=30   walk=20    walk=20     main=20   std::vector::grow=10    parse=10     main=10");
}

TEST(test_root_option_retains_only_its_subtree)
{
    record_tree();
    assert_string_equal(format_rows("-report top-down -root std::sort", 3),
                        "Total=40=0  std::sort=40=2   compare=38=38");
    assert_string_equal(format_rows("-report top-down -root walk -limit 3", 3), "Total=88=0  walk=88=0   walk=50=30");
}

TEST(test_pruned_nodes_are_summed_in_one_row)
{
    record_tree();
    assert_string_equal(format_rows("-min-percent 31 -sort-asc samples", 2), "compare=38 [Others]=62");
    assert_string_equal(format_rows("-min-percent 45 -report top-down", 3),
                        "Total=100=0  main=98=0   walk=88=0    walk=50=30     [Others]=20=20    [Others]=38=38   "
                        "[Others]=10=10  [Others]=2=2");
    assert_string_equal(
        format_rows("-min-percent 15 -report callstacks -filter function!=compare -filter function!=walk", 3),
        "alloc==30 =walk=20 =walk=0 =main=0 =std::vector::grow=10 =parse=0 =main=0 [Others]==2");
    assert_string_equal(format_rows("-min-percent 50 -report callstacks -filter function=alloc", 3),
                        "alloc==30 =walk=20 =walk=0 =main=0 =[Others]=10");
}

TEST(test_limit_does_not_affect_pruning)
{
    record_tree();
    assert_string_equal(
        csv_table_find_cell(run_csv_report("-r r -R callstacks -min-percent 31 -limit 1"), "[Others]", "CPU Time"),
        "0.062000");
}

TEST(test_hidden_frames_are_charged_to_their_callers)
{
    record_tree();
    const char *hide = "-hide 'function=std::*' -hide function=alloc";
    assert_string_equal(format_rows(hide, 2), "walk=50 compare=38 parse=10 std::sort=2");
    assert_string_equal(format_rows(format_string("%s -filter 'function-stack=*grow'", hide), 2), "parse=10");
    assert_string_equal(format_rows(format_string("%s -filter function=parse", hide), 2), "parse=10");
    assert_contains(run_checked("report -q -r r %s -format folded", hide), "main;walk;compare 38000000\n");
    expect_status(0, "near it: std::sort", "report -r r -hide function=sort");
    expect_status(2, "unknown -hide key", "report -r r -hide 'function !=a'");
    expect_status(2, "is system code", "report -r " FIXTURES "result-1 -root munmap -call-stack-mode user-only");
}

TEST(test_samples_report_has_one_row_per_sample_in_time_order)
{
    record_tree();
    struct csv_table csv = run_csv_report("-r r -report samples -column stack");
    assert_int_equal(csv.row_count, 100);
    for (size_t row = 1; row < csv.row_count; row++)
        assert_true(csv_table_get_number(csv, row, "Time") >= csv_table_get_number(csv, row - 1, "Time"));
    assert_golden(
        "callers_and_samples/samples.csv",
        run_checked(
            "report -q -r r -R samples -format csv -column Stack -filter function=alloc -time-filter .04: -limit 3"));
    assert_string_equal(run_checked("report -q -r r -R samples -format csv -column function,period -time-filter .97:"),
                        "Period,Function\n1000000,compare");
    expect_status(2, "does not apply", "report -r r -report samples -sort-asc period");
}

TEST(test_truncated_stacks_are_reported)
{
    RECORD_STACKS("r", "main|work 70", "alone 30");
    expect_status(0, "30% of the stacks in r are cut short, most often in [Dynamic code]",
                  "report -r r -report bottom-up");
    assert_not_contains(expect_status(0, "", "report -r r -report top-down -filter function=work").err, "cut short");
}

TEST(test_function_without_self_time_is_shown_with_callees)
{
    write_text("app.c", "int inner(volatile int *p) { return *p * 7; }\n"
                        "int outer(volatile int *p)\n{\n    return inner(p);\n}\n"
                        "int main(void) { return outer(&(int){0}); }\n");
    run_checked("gcc -g -O1 -fno-inline-functions -fno-inline -fcf-protection=none app.c -o app");
    PERF_DATA_BUILDER(builder);
    struct program program = program_map(&builder, "app", WITH_BUILD_ID);
    // At -O1 the call is the first instruction of outer, and is 5 bytes long.
    SAMPLE(&builder, .ip = program_get_symbol_address(program, "inner"),
           .callers = LIST(program_get_symbol_address(program, "outer") + 5));
    perf_data_builder_save(&builder, "perf.data");
    struct csv_table csv = run_csv_report("-source-object function=outer -sort-desc inclusive");
    assert_string_equal(csv_table_get_cell(csv, 0, "Source"), "    return inner(p);");
    assert_string_equal(csv_table_get_cell(csv, 0, "CPU Time:Inclusive"), "0.001000");
}

TEST(test_inclusive_times_and_samples_equal_those_of_perf)
{
    require_perf();
    run_checked("g++ -std=c++17 -O1 -g -fno-omit-frame-pointer -pthread " PROGRAMS "templates.cpp -o app; "
                "perf record -q -e cpu-clock:u -F 2000 -g ./app 0.5; finalize -r r perf.data");
    struct csv_table inclusive = run_csv_report("-r r -inclusive -inline-mode off -show-as percent");
    const char *names[] = {"main", "work::run_for"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *perf_output =
            run_checked("perf report --children --no-inline -g none -s sym --stdio | awk '$4 == \"%s\" "
                        "{print $1}'",
                        names[i]);
        assert_true(strtod(perf_output, nullptr) > 1);
        assert_near(strtod(csv_table_find_cell(inclusive, names[i], "CPU Time:Inclusive"), nullptr),
                    strtod(perf_output, nullptr), 0.006);
    }
    const char *relative_time = "NR == 1 {first = $2} {printf \"%d %.0f %d\\n\", $1, ($2 - first) * 1e6, $3}";
    struct csv_table report_output = run_csv_report("-r r -report samples");
    char *perf_output =
        (char *)run_checked("perf script -G --ns -F tid,time,period | tr -d : | awk '%s'", relative_time);
    assert_int_equal(count_occurrences(perf_output, "\n") + 1, report_output.row_count);
    for (size_t row = 0; row < report_output.row_count; row++) {
        assert_near(strtod(perf_output, &perf_output), csv_table_get_number(report_output, row, "TID"), 0);
        assert_near(
            strtod(perf_output, &perf_output),
            (csv_table_get_number(report_output, row, "Time") - csv_table_get_number(report_output, 0, "Time")) * 1e6,
            1);
        assert_near(strtod(perf_output, &perf_output), csv_table_get_number(report_output, row, "Period"), 0);
    }
}

RUN_CASES(CASE(test_inclusive_time_counts_recursion_once_and_sorts),
          CASE(test_bottom_up_leads_from_functions_to_their_callers), CASE(test_root_option_retains_only_its_subtree),
          CASE(test_pruned_nodes_are_summed_in_one_row), CASE(test_limit_does_not_affect_pruning),
          CASE(test_hidden_frames_are_charged_to_their_callers),
          CASE(test_samples_report_has_one_row_per_sample_in_time_order), CASE(test_truncated_stacks_are_reported),
          CASE(test_function_without_self_time_is_shown_with_callees),
          CASE(test_inclusive_times_and_samples_equal_those_of_perf))
