// What the options of `perf record` imply for waits: attaching, pausing, and the choice of scheduler events.
#include "tests/support/csv_table.h"
#include "tests/support/schedule.h"

enum { TARGET = SCHEDULE_PID, IDLE_TARGET, WORKLOAD };
constexpr uint64_t MILLISECOND = 1000000;

// Each row is "TID=Lifetime=Running Time=Preemption Wait Time=Wait Time=Unknown Time".
static const char *get_thread_states(const char *path)
{
    return csv_table_format_rows(run_csv_report("-r %s -R threads -group-by thread-id -sort-asc TID", path), 6);
}

// The target runs from 400 to 500 ms after perf's reference time.
static void record_attached(const char *command_line, bool has_reference_time, bool has_switches)
{
    PERF_DATA_BUILDER(builder, .is_pipe = true, .command_line = command_line, .event_count = 1,
                      .events = {{TYPE_SOFTWARE, .name = "cpu-clock", .has_switch_records = true}});
    if (has_reference_time)
        perf_data_builder_add_raw_record(&builder, RECORD_FEATURE, 0,
                                         WORDS(FEATURE_CLOCK_DATA, PAIR(1, 1), 2 * START_TIME, START_TIME));
    perf_data_builder_add_raw_record(&builder, RECORD_THREAD_MAP, 0, WORDS(2, TARGET, 0, 0, IDLE_TARGET, 0, 0));
    for (uint32_t tid = TARGET; tid <= WORKLOAD; tid++)
        perf_data_builder_add_raw_record(&builder, RECORD_COMM, 0,
                                         WORDS(PAIR(tid == WORKLOAD ? tid : TARGET, tid), 'a', 0, 0, 0, 0));
    if (has_switches) {
        schedule_add_switch_in(&builder, AT(400, TARGET));
        schedule_add_switch_out(&builder, AT(500, TARGET), false);
    }
    run_checked("rm -f a"); // The age of a file limits the duration of its recording.
    perf_data_builder_save(&builder, "a");
}

TEST(test_attached_recording_lasts_from_attach_to_detach_and_omits_workload)
{
    const char *expected = "1=2.000000=0.100000=0.0=1.900000=0.0 2=2.000000=0.0=0.0=2.000000=0.0";
    record_attached("perf record -k mono -p 1 -- sleep 2", true, true);
    assert_string_equal(get_thread_states("a"), expected);
    assert_string_equal(
        csv_table_format_rows(
            run_csv_report("-r a -R threads -group-by thread-id -time-filter 0.4:0.5 -filter thread-id=1"), 3),
        "1=0.100000=0.100000");
    record_attached("perf record -p 1 sleep 2", false, true);
    assert_string_equal(get_thread_states("a"), expected);
    expect_status(0, "-k mono records when perf attached", "report -r a -R threads");
    record_attached("perf record -p 1 sleep 2", false, false);
    assert_string_equal(get_thread_states("a"), "1=2.000000=0.0=0.0=2.000000=0.0 2=2.000000=0.0=0.0=2.000000=0.0");
}

TEST(test_unrecorded_detach_time_is_reported)
{
    record_attached("perf record -k mono -p 1", true, true);
    assert_string_equal(get_thread_states("a"), "1=0.500000=0.100000=0.0=0.400000=0.0 2=0.500000=0.0=0.0=0.500000=0.0");
    expect_status(0, "does not record when it attached and detached", "report -r a -R waits");
}

TEST(test_every_report_of_waits_mentions_control_pauses)
{
    record_attached("perf record --control fifo:c,a ./server", false, true);
    expect_status(0, "when --control disabled the events", "report -r a -R waits");
    expect_status(0, "when --control disabled the events", "report -r a -R threads");
    expect_status(0, "when --control disabled the events", "report -r a -R concurrency");
    expect_status(0, "when --control disabled the events", "report -r a -measure wall");
}

// Two waits of 10 ms. Only the first has a wakeup, from an interrupt 2 ms before its switch-in.
static void record_wakeup(const char *event_name)
{
    SCHEDULE(builder, "test:unused", .host = "h");
    builder.events[WAKING_EVENT_INDEX].name = event_name;
    schedule_add_formats(&builder, "", "\"\"");
    schedule_add_task_record(&builder, RECORD_COMM, AT(0, TARGET), "server");
    schedule_add_switch_out(&builder, AT(10, TARGET), false);
    schedule_add_sched_waking(&builder, AT(18, 0), TARGET, true);
    schedule_add_switch_in(&builder, AT(20, TARGET));
    schedule_add_switch_out(&builder, AT(30, TARGET), false);
    schedule_add_switch_in(&builder, AT(40, TARGET));
    perf_data_builder_save(&builder, "a");
}

TEST(test_waits_without_wakeup_are_tracked_and_their_share_is_shown)
{
    record_wakeup("sched:sched_waking");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r a -R waits -group-by wakeup"), 3),
                        "unrecorded=0.010000=1 recorded=0.008000=1");
    expect_status(0, "0.010 s (56%) of Wait Time is in 1 wait without a recorded wakeup", "report -r a -R waits");
}

TEST(test_sched_wakeup_in_interrupt_names_no_waker)
{
    record_wakeup("sched:sched_waking");
    assert_string_equal(
        csv_table_find_cell(run_csv_report("-r a -R waits -group-by waker"), "[Interrupt]", "Wait Time"), "0.008000");
    record_wakeup("sched:sched_wakeup");
    assert_string_equal(get_thread_states("a"), "1=0.040000=0.020000=0.002000=0.018000=0.0");
    expect_status(1, "has no waker", "report -r a -R waits -group-by waker");
}

// The thread runs and waits for 50 ms in turn, from 100 to 500 ms.
static void record_switch_samples(const char *command_line, uint64_t frequency)
{
    SCHEDULE(builder, "test:unused", .command_line = command_line);
    builder.events[SWITCH_EVENT_INDEX].is_enabled_late = true;
    builder.events[SWITCH_EVENT_INDEX].frequency = frequency;
    schedule_add_formats(&builder, "", "\"\"");
    schedule_add_task_record(&builder, RECORD_COMM, AT(0, TARGET), "server");
    for (int ms = 100; ms <= 500; ms += 100) {
        schedule_add_sched_switch(&builder, AT(ms, TARGET), STATE_S, 0);
        if (ms < 500)
            schedule_add_sched_switch(&builder, AT(ms + 50, 0), STATE_R, TARGET);
    }
    perf_data_builder_save(&builder, "a");
}

TEST(test_time_outside_ranges_of_delay_is_unknown)
{
    record_switch_samples("perf record -a -D 100 ./server", 0);
    assert_string_equal(get_thread_states("a"), "1=0.500000=0.200000=0.0=0.200000=0.100000");
    record_switch_samples("perf record -a -D 100-220,330-600 ./server", 0);
    assert_string_equal(get_thread_states("a"), "1=0.500000=0.150000=0.0=0.100000=0.250000");
}

TEST(test_sched_switch_at_sampling_frequency_yields_no_states)
{
    record_switch_samples("perf record -a -F 99 ./server", 99);
    assert_string_equal(get_thread_states("a"), "1=0.500000=0.0=0.0=0.0=0.500000");
    expect_status(0, "sched:sched_switch/period=1/", "report -r a -R threads");
}

TEST(test_system_wide_recording_includes_thread_that_never_switches)
{
    PERF_DATA_BUILDER(builder, .host = "h");
    schedule_add_clock_sample(&builder, AT(1, TARGET, 1, .stack = LIST(0x1000)));
    perf_data_builder_add_raw_record(&builder, RECORD_SWITCH_CPU_WIDE, 0,
                                     WORDS(0, 0, START_TIME + 11 * MILLISECOND, 0, FIRST_ID));
    perf_data_builder_save(&builder, "a");
    assert_string_equal(get_thread_states("a"), "1=0.010000=0.010000=0.0=0.0=0.0");
}

RUN_CASES(CASE(test_attached_recording_lasts_from_attach_to_detach_and_omits_workload),
          CASE(test_unrecorded_detach_time_is_reported), CASE(test_every_report_of_waits_mentions_control_pauses),
          CASE(test_waits_without_wakeup_are_tracked_and_their_share_is_shown),
          CASE(test_sched_wakeup_in_interrupt_names_no_waker), CASE(test_time_outside_ranges_of_delay_is_unknown),
          CASE(test_sched_switch_at_sampling_frequency_yields_no_states),
          CASE(test_system_wide_recording_includes_thread_that_never_switches))
