// Percentiles, timelines, time filters and warnings under the wait and wall measures.
#include "tests/support/csv_table.h"
#include "tests/support/schedule.h"

enum { MAIN = SCHEDULE_PID };

// Adds a wait in `stack` at start_ms, and returns the time at which it ends.
static double add_wait(struct perf_data_builder *builder, uint32_t tid, double start_ms, double duration_ms,
                       const uint64_t *stack)
{
    schedule_add_sched_switch(builder, AT(start_ms, tid, .stack = stack), STATE_S, 0);
    schedule_add_switch_out(builder, AT(start_ms, tid), false);
    schedule_add_switch_in(builder, AT(start_ms + duration_ms, tid));
    return start_ms + duration_ms;
}

static void start_recording(struct perf_data_builder *builder)
{
    schedule_add_formats(builder, "", "\"\"");
    schedule_add_task_record(builder, RECORD_COMM, AT(0, MAIN), "app");
    MAP(builder, .start = 0x400000, .size = 0x1000, .path = "/missing/often");
    MAP(builder, .start = 0x500000, .size = 0x1000, .path = "/missing/long");
}

TEST(test_percentiles_are_shown_on_request)
{
    SCHEDULE(builder, "a:b", .host = "h");
    start_recording(&builder);
    double time_ms = 0;
    for (int i = 0; i < 200; i++) // The durations are 1 to 200 ms, out of order.
        time_ms = add_wait(&builder, MAIN, time_ms + 1, i * 77 % 200 + 1, LIST(0x400010));
    add_wait(&builder, MAIN, time_ms + 1, 7, LIST(0x500010));
    perf_data_builder_save(&builder, "a");
    struct csv_table rows =
        run_csv_report("-r a -R waits -group-by module -column 'Wait Time,Median Wait,99th Percentile Wait'");
    assert_string_equal(csv_table_find_cell(rows, "often", "Median Wait"), "0.100500");
    assert_string_equal(csv_table_find_cell(rows, "often", "99th Percentile Wait"), "0.198000");
    assert_string_equal(csv_table_find_cell(rows, "long", "99th Percentile Wait"), "0.007000");
    assert_not_contains(run_checked("report -q -r a -R waits -format csv"), "Median");
}

TEST(test_wait_counts_in_every_timeline_bin_that_it_covers)
{
    constexpr int BIN_COUNT = 20;
    constexpr int BIN_MS = 10;
    double expected_ms[BIN_COUNT] = {};
    SCHEDULE(builder, "a:b", .host = "h");
    start_recording(&builder);
    for (uint32_t tid = 2; tid < 40; tid++) {
        int start_ms = 1 + (int)get_random_below(100), duration_ms = 1 + (int)get_random_below(95);
        add_wait(&builder, tid, start_ms, duration_ms, LIST(0x400010));
        schedule_add_task_record(&builder, RECORD_EXIT, AT(start_ms + duration_ms + 1, tid), nullptr);
        for (int ms = start_ms; ms < start_ms + duration_ms; ms++)
            expected_ms[ms / BIN_MS]++;
    }
    schedule_add_task_record(&builder, RECORD_EXIT, AT(BIN_COUNT * BIN_MS, MAIN), nullptr);
    perf_data_builder_save(&builder, "a");
    struct csv_table bins = run_csv_report("-r a -R timeline -measure wall -report-knob bin-count=%d", BIN_COUNT);
    for (size_t bin = 0; bin < BIN_COUNT; bin++)
        assert_near(csv_table_get_number(bins, bin, "Wait Time"), expected_ms[bin] / 1000, 1e-7);
}

// The thread lives for 100 ms, runs from 1 to 20 ms, and has 70 ms of summed waits.
TEST(test_time_filter_shows_summed_waits_as_unknown_time)
{
    PERF_DATA_BUILDER(
        builder, .event_count = 2,
        .events = {{TYPE_SOFTWARE, .name = "cpu-clock"}, {TYPE_SOFTWARE, SOFTWARE_BPF_OUTPUT, .name = "offcpu-time"}});
    schedule_add_task_record(&builder, RECORD_COMM, AT(0, MAIN), "app");
    for (int ms = 1; ms <= 20; ms++)
        schedule_add_clock_sample(&builder, AT(ms, MAIN, .stack = LIST(0x1000)));
    schedule_add_task_record(&builder, RECORD_EXIT, AT(100, MAIN), nullptr);
    SAMPLE(&builder, .event = 1, .pid = MAIN, .ip = 0x1000, .period = 70000000,
           .time = (~UINT64_C(0) << 32) - START_TIME);
    perf_data_builder_save(&builder, "a");
    assert_string_equal(
        csv_table_format_rows(run_csv_report("-r a -R threads -group-by process -time-filter 0.0105:0.0805"), 6),
        "app=0.070000=0.010000=0.0=0.0=0.060000");
    assert_near(csv_table_sum_column(run_csv_report("-r a -measure wall -group-by process -time-filter 0.0105:0.0805"),
                                     "Wall Time"),
                0.070, 1e-6);
}

TEST(test_warnings_weight_waits_by_their_time)
{
    SCHEDULE(builder, "a:b", .host = "h");
    start_recording(&builder);
    double time_ms = 0;
    for (int i = 0; i < 100; i++)
        time_ms = add_wait(&builder, MAIN, time_ms + 1, 0.1, LIST(0x400010, 0x400020));
    add_wait(&builder, MAIN, time_ms + 1, 1990, LIST(0x500010));
    perf_data_builder_save(&builder, "a");
    run_checked("finalize -q -r r a");
    const char *warnings = expect_status(0, "long: 99.5% of Wait Time", "report -r r -R waits").err;
    assert_contains(warnings, "cut short, most often in long");
    assert_not_contains(warnings, "often:");
    const char *summary = run_checked("report -q -r r -R summary -measure wait");
    assert_contains(summary, "Wait Time With a Function Name: 0.0%");
    assert_contains(summary, "Warning: long: 99.5% of Wait Time");
}

RUN_CASES(CASE(test_percentiles_are_shown_on_request), CASE(test_wait_counts_in_every_timeline_bin_that_it_covers),
          CASE(test_time_filter_shows_summed_waits_as_unknown_time), CASE(test_warnings_weight_waits_by_their_time))
