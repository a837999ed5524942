// VTune's user-mode traces: tasks, modules and times.
#include "tests/support/csv_table.h"
#include "tests/support/trace_builder.h"
#include "tests/support/vtune_builder.h"

static const struct test_module app = {0x400000, 0x410000, 0, "/gone/app"};

static const char *format_seconds_by_group(const char *grouping)
{
    run_checked("finalize -force -r r v");
    return csv_table_format_rows(run_csv_report("-r r -group-by %s", grouping), 2);
}

static double get_total_seconds(const char *module)
{
    return strtod(csv_table_find_cell(run_csv_report("-r r -group-by module"), module, "CPU Time"), nullptr);
}

// Modules "a", "b" and "c" are at 0x1000, 0x2000 and 0x3000.
static void begin_with_three_modules(struct trace_builder *builder)
{
    trace_builder_begin_process(builder, "app", TRACE_START);
    for (uint64_t i = 1; i <= 3; i++)
        MODULE(builder, TRACE_START, 0x1000 * i, 0x1000 * i + 0xfff, 0,
               format_string(builder->is_windows ? "C:\\x\\%c" : "/gone/%c", (int)('a' + i - 1)));
}

static void save_process_and_thread(struct trace_builder *builder)
{
    trace_builder_add_end_record(builder, AT_MS(1000));
    trace_builder_save(builder, PROCESS_FILE);
    trace_builder_save_thread(builder);
}

TEST(test_every_compression_opens_under_any_name)
{
    for (enum trace_compression compression = TRACE_COMPRESSION_ZSTD; compression <= TRACE_COMPRESSION_NONE;
         compression++) {
        TRACE_BUILDER(builder, .compression = compression, .block_size = 1000);
        build_traces(&builder, 100);
        run_checked("finalize -strict -force -r r v");
        assert_string_equal(format_sample_counts("r", "module"), "app=100");
        assert_near(get_total_seconds("app"), 1, 1e-6);
    }
    const char *summary = run_checked("report -r r -R summary");
    assert_contains(summary, "Computer Name: node");
    assert_contains(summary, "start time: 00:00:00 01/01/2020");
    static const char *const names[] = {"v/data.0", (AUX_FILE), "v/data.0/*", ("v " PROCESS_FILE)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        run_checked("finalize -strict -force -r r %s", names[i]);
        assert_int_equal(get_sample_count("r"), 100);
    }
    run_checked("gzip -k " AUX_FILE "; gzip " PROCESS_FILE "; finalize -strict -force -r r v");
    assert_string_equal(format_sample_counts("r", "module"), "app=100");
}

TEST(test_excess_cpu_time_is_attributed_to_previous_sample)
{
    TRACE_BUILDER(builder, 0);
    begin_with_three_modules(&builder);
    save_process_and_thread(&builder);
    trace_builder_add_sample(&builder, AT_MS(0), MS(500), 0x3000);
    trace_builder_add_sample(&builder, AT_MS(100), MS(510), 0x1000);
    trace_builder_add_sample(&builder, AT_MS(104), MS(520), 0x2000);
    trace_builder_save(&builder, AUX_FILE);
    assert_string_equal(format_seconds_by_group("module"), "a=0.016000 b=0.004000");
}

TEST(test_paused_time_is_excluded_and_reported)
{
    TRACE_BUILDER(builder, 0);
    begin_with_three_modules(&builder);
    trace_builder_add_call(&builder, AT_MS(100), 0x67, nullptr, 0);
    trace_builder_add_call(&builder, AT_MS(110), 0x66, nullptr, 0);
    trace_builder_add_call(&builder, AT_MS(610), 0x67, nullptr, 0);
    save_process_and_thread(&builder);
    trace_builder_add_sample(&builder, AT_MS(100), 0, 0);
    trace_builder_add_sample(&builder, AT_MS(110), MS(10), 0x1000);
    trace_builder_add_sample(&builder, AT_MS(610), MS(410), 0);
    trace_builder_add_sample(&builder, AT_MS(620), MS(420), 0x2000);
    trace_builder_save(&builder, AUX_FILE);
    assert_string_equal(format_seconds_by_group("module"), "a=0.010000 b=0.010000");
    const char *summary = run_checked("report -r r -R summary");
    assert_contains(summary, "Paused Time: 0.600s");
    assert_contains(summary, "CPU Time Left Out: 0.400s");
}

TEST(test_windows_cpu_time_is_derived_from_context_switches_or_estimated)
{
    TRACE_BUILDER(builder, .is_windows = true);
    begin_with_three_modules(&builder);
    save_process_and_thread(&builder);
    trace_builder_add_sample(&builder, AT_MS(0), 0, 0);
    trace_builder_add_sample(&builder, AT_MS(20), 0, 0x1000);
    trace_builder_add_sample(&builder, AT_MS(50), 0, 0x2000);
    trace_builder_save(&builder, AUX_FILE);
    expect_status(0, "2 samples is estimated", "finalize -r r v");
    assert_string_equal(format_seconds_by_group("module"), "a=0.010000 b=0.010000");
    trace_builder_add_run_interval(&builder, AT_MS(0), AT_MS(12));
    trace_builder_add_run_interval(&builder, AT_MS(17), AT_MS(22));
    trace_builder_add_run_interval(&builder, AT_MS(49), AT_MS(60));
    trace_builder_save(&builder, "v/data.0/1-7.0-7.0.cs");
    assert_not_contains(expect_status(0, "", "cp v/data.0/1-7.0-{7,99}.0.cs; finalize -strict -force -r r v").err,
                        "estimated");
    assert_string_equal(format_seconds_by_group("module"), "a=0.015000 b=0.003000");
    assert_contains(run_checked("report -r r -R summary"), "start time: 00:00:00 01/01/2020");
}

// The builder's processor runs at 2 GHz, and trace_builder_add_sample divides by 100.
static uint64_t convert_ms_to_cycle_counter(uint64_t ms)
{
    return MS(ms) * 2 * 100;
}

TEST(test_windows_times_without_switches_come_from_either_kind_of_counter)
{
    for (int is_cycles = 0; is_cycles <= 1; is_cycles++) {
        TRACE_BUILDER(builder, .is_windows = true);
        begin_with_three_modules(&builder);
        save_process_and_thread(&builder);
        trace_builder_add_sample(&builder, AT_MS(0), 0, 0);
        trace_builder_add_sample(&builder, AT_MS(20), is_cycles ? convert_ms_to_cycle_counter(16) : MS(16), 0x1000);
        trace_builder_add_sample(&builder, AT_MS(50), is_cycles ? convert_ms_to_cycle_counter(19) : MS(19), 0x2000);
        trace_builder_save(&builder, AUX_FILE);
        assert_not_contains(expect_status(0, "", "finalize -strict -r r%d v", is_cycles).err, "estimated");
        assert_string_equal(csv_table_format_rows(run_csv_report("-r r%d -group-by module", is_cycles), 2),
                            "a=0.016000 b=0.003000");
    }
}

TEST(test_on_windows_address_zero_marks_pause_only_during_one)
{
    TRACE_BUILDER(builder, .is_windows = true);
    begin_with_three_modules(&builder);
    trace_builder_add_call(&builder, AT_MS(100), 0x66, nullptr, 0);
    trace_builder_add_call(&builder, AT_MS(600), 0x67, nullptr, 0);
    save_process_and_thread(&builder);
    trace_builder_add_sample(&builder, AT_MS(0), 0, 0x3000);
    trace_builder_add_sample(&builder, AT_MS(10), convert_ms_to_cycle_counter(4), 0);
    trace_builder_add_sample(&builder, AT_MS(90), convert_ms_to_cycle_counter(14), 0x1000);
    trace_builder_add_sample(&builder, AT_MS(600), convert_ms_to_cycle_counter(414), 0);
    trace_builder_save(&builder, AUX_FILE);
    assert_string_equal(format_seconds_by_group("module"), "a=0.010000 [Unknown]=0.004000");
    assert_contains(run_checked("report -r r -R summary"), "CPU Time Left Out: 0.400s");
}

TEST(test_address_belongs_to_module_of_its_time)
{
    TRACE_BUILDER(builder, 0);
    trace_builder_begin_process(&builder, "app", TRACE_START);
    MODULE(&builder, AT_MS(15), 0x1000, 0x1fff, 0, "/gone/first");
    MODULE(&builder, AT_MS(25), 0x1000, 0x1fff, 0, "/gone/second");
    save_process_and_thread(&builder);
    for (uint64_t i = 0; i <= 4; i++)
        trace_builder_add_sample(&builder, AT_MS(10 * i), MS(10 * i), i < 4 ? 0x1fff : 0x2000);
    trace_builder_save(&builder, AUX_FILE);
    // A map that some other process left under this pid names nothing.
    write_text("perf-7.map", "2000 10 stranger\n");
    run_checked("finalize -r r v -search-dir .");
    assert_string_equal(format_sample_counts("r", "function"), "[first]=2 [Dynamic code]=1 [second]=1");
}

static void save_named_thread(const char *path_prefix, uint32_t tid, uint64_t start_ms, const char *given_name)
{
    TRACE_BUILDER(builder, .tid = tid);
    trace_builder_begin_thread(&builder, AT_MS(start_ms));
    if (given_name)
        trace_builder_add_call(&builder, AT_MS(start_ms), 0x6b, given_name, 0);
    // As before 2015, the samples are in this file.
    trace_builder_add_sample(&builder, AT_MS(start_ms), 0, 0);
    trace_builder_add_sample(&builder, AT_MS(start_ms + 10), MS(10), app.start);
    trace_builder_add_call(&builder, AT_MS(start_ms + 11), 0x11e, "system", 0);
    trace_builder_add_end_record(&builder, AT_MS(start_ms + 11));
    trace_builder_save(&builder, format_string("v/data.0/%s-%u.0.th", path_prefix, tid));
}

TEST(test_threads_and_execs_have_their_names)
{
    TRACE_BUILDER(builder, 0);
    trace_builder_begin_process(&builder, "launcher", TRACE_START);
    MODULE(&builder, TRACE_START, app.start, app.end, 0, "/gone/launcher");
    trace_builder_save(&builder, PROCESS_FILE);
    save_named_thread("1-7.0", 7, 0, "starter");
    trace_builder_begin_process(&builder, "app", AT_MS(100));
    trace_builder_add_module(&builder, AT_MS(100), app);
    trace_builder_add_end_record(&builder, AT_MS(200));
    trace_builder_save(&builder, "v/data.0/1-7.1.trace");
    save_named_thread("1-7.1", 7, 100, nullptr);
    save_named_thread("1-7.1", 8, 100, nullptr);
    builder.tid = 8;
    trace_builder_begin_thread(&builder, AT_MS(100));
    trace_builder_add_call(&builder, AT_MS(100), 0x6b, "worker", 0);
    trace_builder_save(&builder, "v/data.0/userapicollector-7-ab-8-cd.th");
    run_checked("finalize -strict -r r v");
    assert_string_equal(format_sample_counts("r", "module"), "app=2 launcher=1");
    assert_string_equal(format_sample_counts("r", "process"), "app=2 launcher=1");
    assert_string_equal(format_sample_counts("r", "thread"), "starter (TID: 7)=1 system (TID: 7)=1 worker (TID: 8)=1");
}

TEST(test_unusable_database_falls_back_to_traces)
{
    TRACE_BUILDER(builder, 0);
    build_vtune_directory("v");
    build_dicer_database("v", 102, true);
    build_traces(&builder, 100);
    run_checked("finalize -r database v; finalize -from-raw -r raw v");
    assert_int_equal(get_sample_count("database"), 4);
    assert_int_equal(get_sample_count("raw"), 100);
    expect_status(0, "database is damaged", "echo half >v/sqlite-db/dicer.db-journal; finalize -r r v");
    assert_int_equal(get_sample_count("r"), 100);
    // Where the traces have nothing either, what the database still has is best.
    expect_status(0, "is missing", "rm " AUX_FILE "; finalize -force -r r v");
    assert_int_equal(get_sample_count("r"), 4);
}

RUN_CASES(CASE(test_every_compression_opens_under_any_name),
          CASE(test_excess_cpu_time_is_attributed_to_previous_sample), CASE(test_paused_time_is_excluded_and_reported),
          CASE(test_windows_cpu_time_is_derived_from_context_switches_or_estimated),
          CASE(test_windows_times_without_switches_come_from_either_kind_of_counter),
          CASE(test_on_windows_address_zero_marks_pause_only_during_one),
          CASE(test_address_belongs_to_module_of_its_time), CASE(test_threads_and_execs_have_their_names),
          CASE(test_unusable_database_falls_back_to_traces))
