// Intact perf recordings in each form, and what their records mean over time.
#include "formats/recording.h"
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/perf_data_builder.h"

#define MAP_AT(recorder, process, address, name) \
    MAP(recorder, .pid = (process), .start = (address), .size = 0x1000, .path = (name))

static void add_samples(struct perf_data_builder *builder)
{
    perf_data_builder_add_comm(builder, 1, 1, "app", true);
    MAP_AT(builder, 1, 0x1000, "/gone/app");
    for (uint64_t i = 0; i < 30; i++)
        SAMPLE(builder, .ip = i % 3 ? 0x1000 + i : KERNEL_ADDRESS, .callers = LIST(CALLCHAIN_CONTEXT_USER, 0x1800));
}

TEST(test_every_form_yields_same_table)
{
    static const uint32_t compressed_types[] = {0, RECORD_COMPRESSED, RECORD_COMPRESSED2},
                          attr_sizes[] = {64, 96, 136, 200};
    for (unsigned form = 0; form < 12; form++) {
        PERF_DATA_BUILDER(builder, .is_pipe = form & 1, .is_swapped = form & 2,
                          .compressed_type = compressed_types[form / 4], .attr_size = attr_sizes[(form + form / 4) % 4],
                          .host = "node");
        add_samples(&builder);
        perf_data_builder_save(&builder, "any name");
        run_checked(form % 3 ? "finalize -strict -force -r r 'any name'"
                             : "cat 'any name' | finalize -strict -force -r r -");
        assert_string_equal(format_sample_counts("r", "host,process,module"), "node=app=app=20 node=app=vmlinux=10");
        assert_near(csv_table_sum_column(run_csv_report("-r r"), "CPU Time"), 0.030, 1e-9);
    }
}

TEST(test_trailing_data_is_reported)
{
    PERF_DATA_BUILDER(builder, .host = "node");
    add_samples(&builder);
    perf_data_builder_save(&builder, "one");
    expect_status(3, "repeat the start of the file", "cat one one >two; finalize -strict -r r two");
    assert_int_equal(get_sample_count("r"), 30);
    expect_status(3, "after the end of the recording",
                  "cp one noisy; echo more >>noisy; finalize -strict -force -r r noisy");
    run_checked("cp one padded; truncate -s 64K padded; finalize -strict -force -r r padded");
}

TEST(test_cycles_sampled_at_frequency_yield_cpu_time)
{
    PERF_DATA_BUILDER(
        builder,
        .events = {{.frequency = 4000, .name = "cycles:P"}, {.config = 1, .frequency = 4000, .name = "instructions"}},
        .event_count = 2);
    MAP_AT(&builder, 1, 0x1000, "/a");
    MAP_AT(&builder, 1, 0x2000, "/b");
    for (uint64_t i = 0; i < 4000; i++) {
        SAMPLE(&builder, .ip = i % 2 ? 0x1000 : 0x2000, .period = i % 2 ? 3000 : 1000);
        SAMPLE(&builder, .event = 1, .ip = 0x1000, .period = 3000);
    }
    perf_data_builder_save(&builder, "perf.data");
    struct csv_table csv = run_csv_report("-group-by module");
    assert_string_equal(csv_table_format_rows(csv, 4), "a=0.750000=12000000=0.500 b=0.250000=0=0.000");
    assert_string_equal(csv_table_find_cell(csv, "a", "Instructions Retired"), "12000000");
    assert_string_equal(format_sample_counts("perf.data", "process-id"), "1=4000");
    assert_contains(run_checked("report -report summary"), "estimated");
}

// Each of 20 threads starts its counter at period 1. At 100 Hz and 3 GHz, a steady period is 30,000,000 cycles.
TEST(test_startup_samples_do_not_count_as_complete_intervals)
{
    static const uint64_t startup_periods[] = {1, 1, 1, 60, 10'000, 30'000};
    for (uint64_t steady_count = 0; steady_count <= 2; steady_count += 2) {
        PERF_DATA_BUILDER(builder, .events = {{.frequency = 100, .name = "cycles"}}, .event_count = 1);
        uint64_t time = START_TIME;
        for (uint32_t tid = 1; tid <= 20; tid++) {
            for (size_t i = 0; i < COUNT_OF(startup_periods); i++)
                SAMPLE(&builder, .tid = tid, .ip = 0x1000, .period = startup_periods[i], .time = time += 10'000);
            for (uint64_t i = 0; i < steady_count; i++)
                SAMPLE(&builder, .tid = tid, .ip = 0x1000, .period = 30'000'000, .time = time += 10'000'000);
        }
        perf_data_builder_save(&builder, "perf.data");
        // Without steady samples, the elapsed time on the one CPU is the limit.
        assert_near(csv_table_sum_column(run_csv_report("-group-by process"), "CPU Time"),
                    steady_count ? 0.4003 : 0.0012, 1e-4);
    }
}

TEST(test_file_from_perf_stat_record_is_intact)
{
    require_perf();
    run_checked("perf stat record -o stat.data -e task-clock true");
    expect_status(0, "only counts events", "finalize -strict -r r stat.data");
}

TEST(test_hybrid_processor_has_one_cpu_time_and_two_event_columns)
{
    PERF_DATA_BUILDER(builder, .event_count = 2,
                      .events = {{.config = UINT64_C(4) << 32, .frequency = 1000, .name = "cpu_core/cycles/P"},
                                 {.config = UINT64_C(8) << 32, .frequency = 1000, .name = "cpu_atom/cycles/P"}});
    for (uint32_t i = 0; i < 900; i++)
        SAMPLE(&builder, .event = i % 3 == 0, .ip = 0x1000, .period = 100 + i);
    perf_data_builder_save(&builder, "perf.data");
    assert_near(csv_table_sum_column(run_csv_report("-r perf.data"), "CPU Time"), 0.9, 1e-6);
    assert_string_equal(format_sample_counts("perf.data", "module"), "[Unknown]=900");
    assert_golden("reading/hybrid-events.txt",
                  run_checked("report -report hw-events -group-by module -show-as samples -format csv"));
    builder.is_killed = true;
    perf_data_builder_save(&builder, "perf.data");
    assert_near(csv_table_sum_column(run_csv_report("-r perf.data"), "CPU Time"), 0.9, 1e-6);
}

TEST(test_events_of_one_name_remain_distinct_and_any_can_be_metric)
{
    PERF_DATA_BUILDER(builder, .event_count = 3,
                      .events = {{1, 2, .name = "page-faults"}, {1, 2, .name = "page-faults"}, {1, 3, .name = "cs"}});
    for (uint32_t event = 0; event < 3; event++)
        SAMPLE(&builder, .event = event, .ip = 1, .period = 10 + event);
    perf_data_builder_save(&builder, "perf.data");
    assert_golden("reading/same-named-events.txt", run_checked("report -R hw-events -group-by cpu -format csv"));
    assert_golden("reading/same-named-metric.txt", run_checked("report -group-by cpu -format csv"));
    assert_string_equal(csv_table_format_rows(run_csv_report("-group-by cpu -event cs"), 2), "cpu_0=12");
    expect_status(2, "did you mean 'page-faults'", "report -event page-fault");
}

TEST(test_leader_sampling_counts_member_deltas)
{
    PERF_DATA_BUILDER(
        builder, .event_count = 2,
        .events = {{.type = 1, .extra_fields = SAMPLE_READ, .read_format = READ_GROUP | READ_ID, .name = "lead"},
                   {1, 2, .extra_fields = SAMPLE_READ, .read_format = READ_GROUP | READ_ID, .name = "member"}});
    SAMPLE(&builder, .ip = 1, .counters = LIST(10, 5));
    SAMPLE(&builder, .ip = 1, .counters = LIST(30, 5), .cpu = 1);
    SAMPLE(&builder, .ip = 1, .counters = LIST(70, 6), .cpu = 2);
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(csv_table_format_rows(run_csv_report("-R hw-events -group-by cpu"), 3),
                        "cpu_2=40=1 cpu_1=20=0 cpu_0=10=5");
}

TEST(test_sample_uses_mappings_at_its_timestamp)
{
    PERF_DATA_BUILDER(builder, 0);
    perf_data_builder_add_comm(&builder, 1, 1, "shell", true);
    MAP(&builder, .start = 0x1000, .size = 0x3000, .path = "/shell");
    SAMPLE(&builder, .ip = 0x2000);
    perf_data_builder_add_fork(&builder, 2, 2, 1);
    MAP_AT(&builder, 1, 0x2000, "/plugin");
    SAMPLE(&builder, .pid = 2, .ip = 0x2000);
    perf_data_builder_add_comm(&builder, 2, 2, "tool", true);
    SAMPLE(&builder, .pid = 2, .ip = 0x2000);
    MAP_AT(&builder, 2, 0x2000, "/tool");
    SAMPLE(&builder, .pid = 2, .ip = 0x2000);
    perf_data_builder_add_fork(&builder, 2, 2, 1); // The pid is used again.
    SAMPLE(&builder, .pid = 2, .ip = 0x2000);
    SAMPLE(&builder, .ip = 0x3000);
    SAMPLE(&builder, .ip = 0x2000, .time = 5); // Written late.
    perf_data_builder_save(&builder, "perf.data");
    assert_golden("reading/mappings-by-time.txt", format_sample_counts("perf.data", "process-id,process,module"));
}

TEST(test_thread_has_last_name_and_command_has_name_at_sample_time)
{
    PERF_DATA_BUILDER(builder, 0);
    perf_data_builder_add_comm(&builder, 1, 1, "app", true);
    perf_data_builder_add_fork(&builder, 1, 2, 1);
    SAMPLE(&builder, .tid = 2, .ip = 1);
    perf_data_builder_add_comm(&builder, 1, 2, "worker", false);
    SAMPLE(&builder, .tid = 2, .ip = 1);
    perf_data_builder_save(&builder, "perf.data");
    assert_golden("reading/thread-names.txt", format_sample_counts("perf.data", "thread,command"));
}

TEST(test_kernel_is_one_module_for_any_mapping_form)
{
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .start = KERNEL_ADDRESS, .size = 0x100000, .path = "[kernel.kallsyms]");
    MAP(&builder, .start = UINT64_MAX, .size = 0x1000, .path = "[kernel.kallsyms]");
    MAP_AT(&builder, 1, KERNEL_ADDRESS + 0x1000, "bare_name");
    MAP_AT(&builder, 1, KERNEL_ADDRESS + 0x2000, "[ext4]");
    for (uint64_t i = 0; i < 3; i++)
        SAMPLE(&builder, .ip = KERNEL_ADDRESS + i * 0x1000);
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(format_sample_counts("perf.data", "function"), "[vmlinux]=2 [ext4]=1");
}

TEST(test_unknown_lost_and_throttled_records_are_accounted_for)
{
    PERF_DATA_BUILDER(builder, 0);
    SAMPLE(&builder, .ip = 1);
    perf_data_builder_add_record(&builder, 60, LIST(1), 1);
    perf_data_builder_add_record(&builder, RECORD_LOST, LIST(100, 42), 2);
    perf_data_builder_add_record(&builder, RECORD_THROTTLE, LIST(1, 100, 100), 3);
    SAMPLE(&builder, .ip = 1);
    perf_data_builder_save(&builder, "perf.data");
    expect_status(3, "dropped 42 samples", "finalize -strict perf.data");
    struct csv_table csv = run_csv_report("-R diagnostics");
    assert_string_equal(csv_table_find_cell(csv, "lost-samples", "Count"), "42");
    assert_string_equal(csv_table_find_cell(csv, "throttled", "Count"), "1");
    assert_string_equal(csv_table_find_cell(csv, "unknown-records", "Count"), "1");
    assert_int_equal(get_sample_count("r000"), 2);
}

TEST(test_fake_compressed_header_in_payload_is_ignored)
{
    PERF_DATA_BUILDER(builder, .is_pipe = true);
    perf_data_builder_add_record(&builder, RECORD_ID_INDEX, (uint64_t[]){0, RECORD_COMPRESSED | UINT64_C(24) << 48}, 2);
    add_samples(&builder);
    perf_data_builder_save(&builder, "perf.data");
    run_checked("finalize -strict perf.data");
    assert_string_equal(format_sample_counts("r000", "process,module"), "app=app=20 app=vmlinux=10");
}

TEST(test_bad_input_gets_one_line_and_leaves_no_result)
{
    static const char *const cases[][2] = {{"missing", "No such file"}, {"text", "not a profile"},
                                           {"empty", "is empty"},       {"folder", "no recording"},
                                           {"newer", "newer version"},  {"\\\\server\\share", "mount it"}};
    PERF_DATA_BUILDER(builder, 0);
    add_samples(&builder);
    perf_data_builder_save(&builder, "good");
    run_checked("echo hello there >text; touch empty; mkdir folder; finalize -r newer good; printf '\\x63' | dd "
                "of=newer/result.db bs=1 seek=63 conv=notrunc");
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct command_result outcome =
            expect_status(1, cases[i / 2][1], i % 2 ? "finalize '%s'" : "report -r '%s'", cases[i / 2][0]);
        assert_contains(outcome.err, cases[i / 2][0]);
        assert_int_equal(count_occurrences(outcome.err, "\n"), 1);
    }
    expect_status(1, "cannot write", "ulimit -f 8; finalize good");
    run_checked("! ls -d r0*");
    expect_status(1, "-force", "finalize -r newer good");
}

TEST(test_options_follow_vtune)
{
    PERF_DATA_BUILDER(builder, 0);
    add_samples(&builder);
    perf_data_builder_save(&builder, "in");
    run_checked("finalize in && finalize --import=in && finalize -r 'run@@@x' in -user-data-dir base && ls r000 r001 "
                "base/run000x");
    run_checked(
        "report -report-out out --format=csv -r 'run@@@x' -user-data-dir base -g-b module && grep -x 'Module,CPU Time' "
        "out");
    expect_status(2, "did you mean '-group-by'", "report -gruop-by module");
    expect_status(2, "did you mean 'source-line'", "report -group-by source_line");
    expect_status(2, "ambiguous", "report -so x");
    expect_status(2, "needs a value", "finalize in -r");
    expect_status(2, "would overwrite", "report -r in -report-output in");
    expect_status(2, "would overwrite", "ln in hard; report -r in -report-output hard");
    expect_status(2, "would overwrite", "ln -s in soft; report -r in -report-output soft");
    expect_status(2, "would overwrite", "finalize -force -create-bug-report in in");
    assert_string_equal(expect_status(0, "", "finalize -quiet in; report -quiet").err, "");
    assert_contains(run_checked("finalize -help && report -version"), "report (afterprof) " AFTERPROF_VERSION);
}

RUN_CASES(CASE(test_every_form_yields_same_table), CASE(test_trailing_data_is_reported),
          CASE(test_cycles_sampled_at_frequency_yield_cpu_time),
          CASE(test_startup_samples_do_not_count_as_complete_intervals),
          CASE(test_file_from_perf_stat_record_is_intact),
          CASE(test_hybrid_processor_has_one_cpu_time_and_two_event_columns),
          CASE(test_events_of_one_name_remain_distinct_and_any_can_be_metric),
          CASE(test_leader_sampling_counts_member_deltas), CASE(test_sample_uses_mappings_at_its_timestamp),
          CASE(test_thread_has_last_name_and_command_has_name_at_sample_time),
          CASE(test_kernel_is_one_module_for_any_mapping_form),
          CASE(test_unknown_lost_and_throttled_records_are_accounted_for),
          CASE(test_fake_compressed_header_in_payload_is_ignored),
          CASE(test_bad_input_gets_one_line_and_leaves_no_result), CASE(test_options_follow_vtune))
