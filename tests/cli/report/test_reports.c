// Reports: their layouts, and the sums that must agree between them.
#include "base/os/database.h"
#include "formats/recording.h"
#include "schema/model/tables.h"
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

static void finalize_demo(void)
{
    run_checked("finalize -r r -search-dir " RECORDINGS " " RECORDINGS "demo.data");
}

static void record_tree(void)
{
    RECORD_STACKS("r", "main|parse|alloc 10", "main|walk|walk|alloc 20", "main|walk|walk 30", "main|walk 40");
}

TEST(test_every_grouping_has_same_total)
{
    finalize_demo();
    double total = (double)get_sample_count("r");
    char *names = (char *)run_checked("report '-group-by=?' | sed -n '/^function$/,/^input$/p'");
    assert_int_equal(count_occurrences(names, "\n") + 1, 16);
    for (const char *name; (name = strsep(&names, "\n"));) {
        assert_near(csv_table_sum_column(run_csv_report("-r r -show-as samples -group-by %s", name), "Samples"), total,
                    0);
        assert_near(
            csv_table_sum_column(
                run_csv_report("-r r -show-as samples -group-by thread,%s -inline-mode off -call-stack-mode user-only",
                               name),
                "Samples"),
            total, 0);
        assert_near(csv_table_sum_column(run_csv_report("-r r -show-as samples -R top-down -group-by %s", name),
                                         "Samples:Self"),
                    total, 0);
    }
    assert_near(csv_table_sum_column(run_csv_report("-r r -show-as percent"), "CPU Time"), 100, 0.05);
}

TEST(test_columns_are_those_of_contract)
{
    static const char *const options[] = {"",
                                          "-R hw-events",
                                          "-group-by module",
                                          "-group-by source-line",
                                          "-R top-down",
                                          "-R callstacks",
                                          "-R timeline",
                                          "-R diagnostics",
                                          "-R summary",
                                          "-r r -group-by module",
                                          "-column 'module path,time'"};
    SCOPED_STRBUF(headers);
    finalize_demo();
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *header = run_checked("report -r r -format csv %s | sed -n 1p", options[i]);
        strbuf_append_item(&headers, "\n\n",
                           format_string("report%s%s\n%s", *options[i] ? " " : "", options[i], header));
    }
    assert_golden("reports/columns.txt", headers.bytes);
    assert_contains(run_checked("report -r r '-column=?'"),
                    "Available values for '-column' option are:\nFunction\nCPU Time\n");
}

TEST(test_trees_self_equals_hotspots)
{
    finalize_demo();
    struct csv_table flat = run_csv_report("-r r -show-as samples"),
                     tree = run_csv_report("-r r -show-as samples -R top-down");
    for (size_t row = 0; row < flat.row_count; row++) {
        double self = 0;
        for (size_t node = 0; node < tree.row_count; node++)
            if (string_equals(csv_table_get_cell(tree, node, "Function (Full)"),
                              csv_table_get_cell(flat, row, "Function (Full)")))
                self += csv_table_get_number(tree, node, "Samples:Self");
        assert_near(self, csv_table_get_number(flat, row, "Samples"), 0);
    }
}

TEST(test_halves_and_bins_of_time_sum_to_total)
{
    finalize_demo();
    double total_time = csv_table_sum_column(run_csv_report("-r r"), "CPU Time"),
           early = csv_table_sum_column(run_csv_report("-r r -time-filter :0.3"), "CPU Time");
    assert_true(early > 0.1 && early < total_time - 0.1);
    assert_near(early + csv_table_sum_column(run_csv_report("-r r -time-filter 0.3:"), "CPU Time"), total_time, 1e-9);
    struct csv_table bins = run_csv_report("-r r -R timeline -report-knob bin-count=7 -report-knob group-by=thread");
    assert_int_equal(bins.row_count, 14);
    assert_near(csv_table_sum_column(bins, "CPU Time:Self"), total_time, 1e-9);
    assert_near(strtod(run_checked("report -r r -format folded | awk '{sum += $NF} END {print sum / 1e9}'"), nullptr),
                total_time, 1e-5);
    assert_contains(run_checked("report -r r -R timeline"), "########");
}

TEST(test_time_filter_is_half_open)
{
    PERF_DATA_BUILDER(builder, 0);
    for (uint64_t second = 0; second < 4; second++)
        SAMPLE(&builder, .ip = 1, .cpu = (uint32_t)second, .time = 1 + second * 1000000000);
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(csv_table_format_rows(run_csv_report("-group-by cpu -time-filter 1:3"), 1), "cpu_1 cpu_2");
    expect_status(2, "ends before it begins", "report -time-filter 3:1");
}

TEST(test_recursion_counts_once)
{
    record_tree();
    assert_golden("reports/recursion-top-down.txt",
                  csv_table_format_rows(run_csv_report("-r r -R top-down -show-as samples"), 3));
    assert_golden("reports/recursion-gprof.txt",
                  run_checked("report -r r -R gprof-cc -show-as samples -format csv | sed -n 7,12p"));
    assert_golden(
        "reports/recursion-callstacks.txt",
        csv_table_format_rows(run_csv_report("-r r -R callstacks -show-as samples -filter function=alloc"), 3));
    assert_string_equal(
        csv_table_format_rows(run_csv_report("-r r -R callstacks -group-by callstack -show-as samples -limit 2"), 3),
        "walk==40 =main=0 walk==30 =walk=0 =main=0");
    assert_int_equal(run_csv_report("-r r -R top-down -limit 3").row_count, 3);
}

TEST(test_filters_combine_and_work_everywhere)
{
    record_tree();
    assert_string_equal(format_sample_counts("r -filter 'function=al*' -filter function=main", "function"), "alloc=30");
    assert_string_equal(format_sample_counts("r -filter function=alloc -filter function-stack!=parse", "function"),
                        "alloc=20");
    assert_string_equal(
        format_sample_counts("r -filter 'Function Stack=w?lk' -filter 'module=[Dynamic code]' -filter function!=alloc",
                             "function"),
        "walk=70");
    assert_string_equal(run_checked("report -r r -filter function-stack=parse -format folded -group-by process"),
                        "app;main;parse;alloc 10000000");
    assert_contains(run_checked("report -r r -filter function=alloc -R summary"), "CPU Time: 0.030s");
    assert_int_equal(get_sample_count("r -filter function=walk"), 70);
    assert_near(csv_table_sum_column(run_csv_report("-r r -R timeline -filter function=alloc"), "CPU Time:Self"), 0.03,
                1e-9);
    expect_status(0, "no sample of r passes", "report -r r -filter process=other");
    expect_status(2, "did you mean 'module'", "report -r r -filter modul=x");
}

TEST(test_rows_are_sorted_and_truncated)
{
    RECORD_STACKS("r", "c 50", "b 20", "a 20", "d 10");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r"), 1), "c a b d");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -sort-asc 'CPU Time' -limit 2"), 1), "d a");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -sort-desc function"), 1), "d c b a");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -cumulative-threshold-percent 51"), 1), "c a");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -cumulative-threshold-percent 50"), 1), "c");
}

TEST(test_system_code_can_be_charged_to_its_caller)
{
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .start = 0x1000, .size = 0x1000, .path = "/gone/app");
    MAP(&builder, .start = 0x2000, .size = 0x1000, .path = "/usr/lib/gone.so");
    SAMPLE(&builder, .ip = KERNEL_ADDRESS, .callers = LIST(CALLCHAIN_CONTEXT_USER, 0x2010, 0x1010));
    SAMPLE(&builder, .ip = KERNEL_ADDRESS);
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(format_sample_counts("perf.data", "module"), "vmlinux=2");
    assert_string_equal(format_sample_counts("perf.data -call-stack-mode user-plus-one", "module"),
                        "gone.so=1 vmlinux=1");
    assert_string_equal(format_sample_counts("perf.data -call-stack-mode user-only", "module"), "app=1 vmlinux=1");
}

TEST(test_recording_without_stacks_gets_hint)
{
    RECORD_STACKS("r", "a 2", "b 1");
    assert_int_equal(
        count_occurrences(expect_status(0, "perf record -g", "report -r r -R top-down -format csv").out, "\n "), 2);
}

TEST(test_output_is_independent_of_job_count)
{
    PERF_DATA_BUILDER(builder, 0);
    struct program program = program_map(&builder, RECORDINGS "demo", WITH_BUILD_ID);
    for (int i = 0; i < 80000; i++)
        SAMPLE(&builder, .tid = 1 + (uint32_t)get_random_below(3),
               .ip = program.start + get_random_below(program.end - program.start),
               .callers = LIST(program.start + 100 * get_random_below(20)));
    perf_data_builder_save(&builder, "perf.data");
    run_checked(
        "for jobs in 1 5; do finalize -r $jobs -jobs $jobs perf.data; for options in '' '-group-by source-line,thread' "
        "'-R top-down' '-R callstacks' "
        "'-R gprof-cc' '-R timeline' '-format folded' '-format pprof"
        "' '-format html'; do report -r $jobs $options; done "
        ">$jobs.out; done; cmp 1.out 5.out");
}

TEST(test_source_and_instructions_are_shown_with_their_metric)
{
    run_checked("mkdir src; cp " PROGRAMS "spin.c src; gcc -g -O1 -Wl,--build-id src/spin.c -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    run_checked("finalize -r r perf.data");
    struct csv_table csv = run_csv_report("-r r -source-object function=inlined");
    assert_near(csv_table_sum_column(csv, "CPU Time"),
                strtod(csv_table_find_cell(run_csv_report("-r r"), "inlined", "CPU Time"), nullptr), 1e-9);
    assert_contains(run_checked("report -r r -source-object function=inlined -format csv | grep '^spin.c,14,0'"),
                    "        sink = sink + 3;");
    assert_int_equal(run_csv_report("-r r -source-object source-file=spin.c").row_count,
                     count_occurrences(read_bytes("src/spin.c").bytes, "\n"));
    assert_contains(run_checked("report -r r -source-object module=app -group-by address"), "ret");
    expect_status(2, "ambiguous", "report -r r -source-object 'function=*in*'");
    expect_status(0, "-source-search-dir", "mkdir moved; mv src moved; report -r r -source-object function=hot");
    assert_string_equal(expect_status(0, "", "report -r r -source-object function=hot -source-search-dir moved").err,
                        "");
    expect_status(0, "is newer than the binary",
                  "touch moved/src/spin.c; report -r r -source-object function=hot -source-search-dir moved");
    require_program("clang");
    run_checked("clang -g -O1 -Wl,--build-id moved/src/spin.c -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    assert_string_equal(
        expect_status(0, "", "touch moved/src/spin.c; report -r perf.data -source-object function=hot").err, "");
    expect_status(0, "fails the checksum", "echo >>moved/src/spin.c; report -r perf.data -source-object function=hot");
}

TEST(test_unsupported_features_are_rejected_by_name)
{
    static const char *const rejected_options[][2] = {
        {"-collect hotspots", "perf record"},     {"-R affinity", "thread,cpu"},
        {"-format xml", "summary only"},          {"-R summary -column x", "-column"},
        {"-report-knob bin-count=3", "timeline"}, {"-format folded -limit 1", "-limit"},
        {"-fail-on-regression 1", "two results"}, {"-column Allocations", "unknown column"}};
    record_tree();
    for (size_t i = 0; i < COUNT_OF(rejected_options); i++)
        expect_status(2, rejected_options[i][1], "report -r r %s", rejected_options[i][0]);
}

TEST(test_sql_views_agree_with_reports)
{
    require_program("sqlite3");
    finalize_demo();
    assert_string_equal(
        run_checked("sqlite3 r/result.db \"SELECT function || '=' || samples FROM function_totals ORDER BY "
                    "samples DESC LIMIT 1\""),
        csv_table_format_rows(run_csv_report("-r r -show-as samples -limit 1"), 2));
    run_checked(
        "for view in sample line module; do [ $(sqlite3 r/result.db \"SELECT sum(samples) FROM ${view}_totals\") = "
        "%" PRIu64 " ] || exit; done",
        get_sample_count("r"));
}

static int interrupt_query(void *)
{
    return 1;
}

TEST(test_query_cost_is_linear_in_row_count)
{
    constexpr int TOTAL_COUNT = 5000;
    constexpr int STEPS_PER_TOTAL = 1000;
    static const char *const sources[] = {
        "sample_totals",
        "sample_totals WHERE tid > 0 AND module != ''",
        "function_totals",
        "line_totals",
        "module_totals",
        "sample_totals JOIN stack_frames USING (stack)",
        "stack_frames JOIN sample_totals USING (stack)",
        "stack_frames LEFT JOIN sample_totals USING (stack)",
        "stack_frames f, sample_totals t WHERE t.stack = f.stack AND f.module != ''",
    };
    PERF_DATA_BUILDER(builder, .event_count = 1, .events = {{.type = TYPE_SOFTWARE}});
    for (uint32_t i = 0; i < TOTAL_COUNT; i++)
        SAMPLE(&builder, .pid = 1 + i % 20, .ip = 0x1000 + i);
    perf_data_builder_save(&builder, "perf.data");
    run_checked("finalize -r r perf.data");
    SCOPED(database) sqlite3 *database = nullptr;
    assert_int_equal(sqlite3_open("r/result.db", &database), SQLITE_OK);
    sqlite3_progress_handler(database, TOTAL_COUNT * STEPS_PER_TOTAL, interrupt_query, nullptr);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        SCOPED(statement) sqlite3_stmt *query = nullptr;
        sqlite3_prepare_v2(database, format_string("SELECT sum(samples) FROM %s", sources[i]), -1, &query, nullptr);
        if (sqlite3_step(query) != SQLITE_ROW)
            fail_msg("%s: %s", sources[i], sqlite3_errmsg(database));
        assert_int_equal(sqlite3_column_int(query, 0), TOTAL_COUNT);
    }
}

TEST(test_result_of_each_format_yields_its_known_reports)
{
    constexpr int LAST_RELEASED_VERSION = 2;
    for (int version = 1; version <= LAST_RELEASED_VERSION; version++) {
        const char *directory = format_string(FIXTURES "result-%d", version);
        run_checked(
            "cd %s; while IFS=: read -r name options; do report -q -r . $options | cmp - expected/$name; done <reports",
            directory);
        run_checked("finalize -force -r again -finalization-mode deferred %s; report -q -r again -format csv | cmp - "
                    "%s/expected/hotspots.csv",
                    directory, directory);
    }
}

RUN_CASES(CASE(test_every_grouping_has_same_total), CASE(test_columns_are_those_of_contract),
          CASE(test_trees_self_equals_hotspots), CASE(test_halves_and_bins_of_time_sum_to_total),
          CASE(test_time_filter_is_half_open), CASE(test_recursion_counts_once),
          CASE(test_filters_combine_and_work_everywhere), CASE(test_rows_are_sorted_and_truncated),
          CASE(test_system_code_can_be_charged_to_its_caller), CASE(test_recording_without_stacks_gets_hint),
          CASE(test_output_is_independent_of_job_count), CASE(test_source_and_instructions_are_shown_with_their_metric),
          CASE(test_unsupported_features_are_rejected_by_name), CASE(test_sql_views_agree_with_reports),
          CASE(test_query_cost_is_linear_in_row_count), CASE(test_result_of_each_format_yields_its_known_reports))
