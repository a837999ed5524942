#include "tests/support/csv_table.h"
#include "tests/support/program.h"

static const char *compare_samples()
{
    return csv_table_format_rows(run_csv_report("-r new -r old -show-as samples"), 3);
}

static const char *merge_samples()
{
    run_checked("finalize -force -r merged new old");
    return format_sample_counts("merged", "function");
}

TEST(test_tiers_of_function_are_one_row)
{
    RECORD_STACKS("r", "JS:~fib /srv/app.js:3:13 1", "JS:^fib /srv/app.js:3:13 2", "JS:*fib /srv/app.js:3:13 4",
                  "JS:*fib /srv/app.js:9:13 5");
    struct csv_table hotspots = run_csv_report("-r r -show-as samples");
    assert_string_equal(csv_table_format_rows(hotspots, 2), "fib=7 fib=5");
    assert_string_equal(csv_table_get_cell(hotspots, 0, "Function (Full)"), "JS:*fib /srv/app.js:3:13");
    assert_string_equal(csv_table_get_cell(hotspots, 0, "Source File"), "app.js");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -show-as samples -group-by source-line"), 3),
                        "app.js=3=7 app.js=9=5");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -show-as samples -filter 'function=JS:~*'"), 2),
                        "fib=7");
    require_program("sqlite3");
    assert_string_equal(run_checked("sqlite3 r/result.db 'SELECT function, samples FROM function_totals ORDER BY 2'"),
                        "fib|5\nfib|7");
}

TEST(test_overloads_remain_distinct_and_filters_match_either_name)
{
    RECORD_STACKS("r", "long W.fib(int) 5", "long W.fib(long) 3", "Interpreter 1");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -show-as samples -filter function=W.fib"), 2),
                        "W.fib=5 W.fib=3");
    assert_string_equal(
        csv_table_format_rows(run_csv_report("-r r -show-as samples -filter 'function=long W.fib(long)'"), 2),
        "W.fib=3");
}

TEST(test_folded_stacks_mark_python_frames)
{
    RECORD_STACKS("r", "py::run:/a.py|run|JS:*run /a.js:1:1 2");
    assert_string_equal(run_checked("report -r r -format folded -show-as samples"), "py::run;run;run 2");
}

// Earlier releases stored the symbol as both names, with no file.
TEST(test_stored_symbols_are_parsed_when_result_is_read)
{
    require_program("sqlite3");
    run_checked("mkdir r; cp " FIXTURES "result-2/result.db r; chmod u+w r/result.db");
    uint64_t sample_count = get_sample_count("r");
    run_checked("sqlite3 r/result.db \"UPDATE module SET kind = 6; UPDATE frame SET file = NULL, line = 0;"
                "UPDATE function SET file = NULL, name = 'julia_solve_' || id, full_name = 'julia_solve_' || id;"
                "UPDATE function SET loop_depth = 0\"");
    struct csv_table hotspots = run_csv_report("-r r -show-as samples");
    assert_true(csv_table_count_rows(hotspots, "solve") > 0);
    assert_not_contains(csv_table_format_rows(hotspots, 1), "julia_");
    assert_int_equal(get_sample_count("r"), sample_count);
}

TEST(test_paths_lines_tiers_and_counters_do_not_affect_matching)
{
    RECORD_STACKS("old", "JS:^parse /old/app.js:10:18 9", "py::load:/old/a/__init__.py 7",
                  "py::load:/old/b/__init__.py 6", "julia_solve_7 5", "void [app] W::Run()[QuickJitted] 3",
                  "void A$$Lambda$1/0x00007f1000000a08.run() 2");
    RECORD_STACKS("new", "JS:*parse /new/app.js:11:20 9", "py::load:/new/b/__init__.py 6",
                  "py::load:/new/a/__init__.py 7", "julia_solve_9 5", "void [app] W::Run()[OptimizedTier1] 3",
                  "void A$$Lambda$4/0x00007f2000000c48.run() 2");
    assert_string_equal(compare_samples(), "parse=9=9 load=7=7 load=6=6 solve=5=5 W::Run=3=3 A$$Lambda.run=2=2");
    assert_string_equal(merge_samples(), "parse=18 load=14 load=12 solve=10 W::Run=6 A$$Lambda.run=4");
}

TEST(test_functions_of_one_name_remain_distinct_only_where_their_positions_agree)
{
    RECORD_STACKS("old", "JS:*run /app.js:10:6 9", "JS:*run /app.js:20:6 2", "JS:*run /app.js:5:9 4");
    RECORD_STACKS("new", "JS:*run /app.js:20:6 2", "JS:*run /app.js:10:6 9", "JS:*run /app.js:5:9 4");
    assert_string_equal(compare_samples(), "run=9=9 run=4=4 run=2=2");
    assert_string_equal(merge_samples(), "run=18 run=8 run=4");
    // After ten inserted lines, line 20 has the function that was on line 10.
    RECORD_STACKS("new", "JS:*run /app.js:30:6 2", "JS:*run /app.js:20:6 9", "JS:*run /app.js:5:9 4");
    assert_string_equal(compare_samples(), "run=11=11 run=4=4");
    assert_string_equal(merge_samples(), "run=22 run=8");
    assert_string_equal(csv_table_get_cell(run_csv_report("-r merged"), 0, "Function (Full)"), "JS:run");
}

TEST(test_jvm_lambda_classes_remain_distinct_only_within_process)
{
    RECORD_STACKS("old", "void A$$Lambda$1/0x0a08.run() 1", "void A$$Lambda$2/0x0c48.run() 9");
    RECORD_STACKS("new", "void A$$Lambda$1/0x0a08.run() 9", "void A$$Lambda$2/0x0c48.run() 1");
    assert_string_equal(format_sample_counts("old", "function"), "A$$Lambda.run=9 A$$Lambda.run=1");
    assert_string_equal(compare_samples(), "A$$Lambda.run=10=10");
    assert_string_equal(merge_samples(), "A$$Lambda.run=20");
}

TEST(test_injected_modules_are_one_module)
{
    write_text("code.c", "void run_guest(void) {}\n");
    run_checked(
        "for module in 7-3 8-4; do gcc -shared -nostdlib -Wl,--build-id=0x0${module/-/0} code.c -o jitted-$module.so; "
        "done");
    record_all_code("jitted-7-3.so", WITH_BUILD_ID, 1, "old");
    record_all_code("jitted-8-4.so", WITH_BUILD_ID, 1, "new");
    struct csv_table comparison = run_csv_report("-r new -r old -show-as samples -filter function=run_guest");
    assert_int_equal(comparison.row_count, 1);
    run_checked("finalize -r merged new old");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r merged -group-by module"), 1), "[Dynamic code]");
}

RUN_CASES(CASE(test_folded_stacks_mark_python_frames), CASE(test_tiers_of_function_are_one_row),
          CASE(test_overloads_remain_distinct_and_filters_match_either_name),
          CASE(test_stored_symbols_are_parsed_when_result_is_read),
          CASE(test_paths_lines_tiers_and_counters_do_not_affect_matching),
          CASE(test_functions_of_one_name_remain_distinct_only_where_their_positions_agree),
          CASE(test_jvm_lambda_classes_remain_distinct_only_within_process), CASE(test_injected_modules_are_one_module))
