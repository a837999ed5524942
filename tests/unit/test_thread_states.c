// The thread state machine, its event merger and its gap index, and the parser of perf's command line.
#include "finalize/import/states/thread_state_tracker.h"
#include "formats/perf/coverage/record_options.h"
#include "tests/support/harness.h"

constexpr int32_t TID = 7;
constexpr uint32_t WAKER = 42;
constexpr uint64_t MICROSECOND = 1000;
constexpr uint64_t MILLISECOND = 1000000;
constexpr uint64_t ORIGIN = 1000 * MILLISECOND;

#define TIME(ms) (ORIGIN + (uint64_t)((ms) * (double)MILLISECOND + 0.5))
#define EVENT(event_kind, ms, event_cpu, ...) \
    {TIME(ms), .pid = TID, .tid = TID, .cpu = event_cpu, .kind = event_kind, __VA_ARGS__}
#define IN(ms, cpu) EVENT(SCHED_SWITCH_IN, ms, cpu)
#define BLOCK(ms, cpu) EVENT(SCHED_SWITCH_OUT, ms, cpu, .reason = REASON_BLOCKED)
#define PREEMPT(ms, cpu) EVENT(SCHED_SWITCH_OUT, ms, cpu, .reason = REASON_PREEMPTED)
#define WAKE(ms, cpu) EVENT(SCHED_WAKEUP, ms, cpu)
#define EXEC(ms) EVENT(SCHED_EXEC, ms, 0)
#define EXIT(ms, cpu) EVENT(SCHED_THREAD_EXIT, ms, cpu)
#define GAP(start_ms, end_ms, cpu) ((struct coverage_gap){TIME(start_ms), TIME(end_ms), cpu})
#define EVENTS(...)                  \
    (const struct raw_sched_event[]) \
    {                                \
        __VA_ARGS__,                 \
        {                            \
        }                            \
    }

// A recording of 100 ms.
struct scenario {
    const struct raw_sched_event *events; // Terminated by a zero time.
    struct coverage_gap gaps[2];
    struct thread_state_config config;
    uint64_t last_exec_time;
};

struct interval_log {
    struct strbuf text;
    uint64_t end_time;
};

// "blocked*:30" is a wait with a waker that ends at 30 ms. "?" denotes a wait whose wakeup was not recorded.
static void log_interval(void *context, const struct state_interval *interval)
{
    static const char *const names[STATE_COUNT] = {"running", "preempted", "ready", "blocked", "", "unknown"};
    struct interval_log *log = context;
    assert_true(!log->end_time || log->end_time == interval->start_time);
    assert_true(interval->end_time > interval->start_time);
    log->end_time = interval->end_time;
    uint64_t end_us = (interval->end_time - ORIGIN) / MICROSECOND;
    const char *suffix = interval->wakeup == WAKEUP_UNRECORDED ? "?" : interval->waker == WAKER ? "*" : "";
    strbuf_append_item(&log->text, " ", format_string("%s%s:%g", names[interval->state], suffix, (double)end_us / 1e3));
}

static const char *run_scenario(struct scenario scenario)
{
    SCOPED_VALUE(sched_event_log) struct sched_event_log sched_events = {};
    struct recording_coverage coverage = {};
    struct sched_event_merger merger = {};
    struct interval_log log = {};
    for (const struct raw_sched_event *event = scenario.events; event->time; event++)
        sched_event_log_add_event(&sched_events, event, WAKER, NO_ID);
    for (const struct coverage_gap *gap = scenario.gaps; gap < scenario.gaps + COUNT_OF(scenario.gaps); gap++)
        coverage_add_gap(&coverage, gap->start_time, gap->end_time, gap->cpu);
    gap_index_build(&scenario.config.gaps, &coverage);
    scenario.config.start_time = TIME(0);
    scenario.config.end_time = TIME(100);
    scenario.config.has_switches = true;
    sched_event_merger_add(&merger, &sched_events, sched_events.threads.rows);
    compute_thread_states(&scenario.config, &(struct tracked_thread){TID, scenario.last_exec_time, &merger},
                          log_interval, &log);
    const char *intervals = format_string("%s", strbuf_get_string(&log.text));
    strbuf_release(&log.text);
    gap_index_release(&scenario.config.gaps);
    free(coverage.gaps.items);
    free(merger.heap.items);
    return intervals;
}

#define assert_intervals(expected, ...) assert_string_equal(run_scenario((struct scenario){__VA_ARGS__}), expected)

TEST(test_events_in_any_order_yield_contiguous_intervals)
{
    assert_intervals(
        "ready:5 running:10 blocked*:20 ready*:25 running:30 preempted:40 running:50 blocked?:60 running:70",
        EVENTS(IN(25, 1), PREEMPT(30, 1), IN(60, 1), EXIT(70, 1), WAKE(20, 0), EVENT(SCHED_THREAD_START, 0, 0),
               IN(5, 0), BLOCK(10, 0), IN(40, 0), BLOCK(50, 0)));
}

TEST(test_contradicting_events_yield_unknown_time)
{
    assert_intervals("running:10 unknown:30 blocked?:40 unknown:50 running:60 unknown:100",
                     EVENTS(EXEC(0), BLOCK(10, 0), BLOCK(30, 0), IN(40, 0), IN(50, 0), BLOCK(60, 0)));
}

TEST(test_gap_on_any_cpu_ends_wait)
{
    assert_intervals("running:10 blocked:20 unknown:50 running:100", EVENTS(EXEC(0), BLOCK(10, 0), IN(50, 0)),
                     {GAP(20, 30, 1)});
    assert_intervals("running:10 blocked:20 unknown:30 blocked*:45 ready*:50 running:100",
                     EVENTS(EXEC(0), BLOCK(10, 0), WAKE(45, 1), IN(50, 0)), {GAP(20, 30, 1)});
}

TEST(test_only_gap_on_its_own_cpu_affects_running_thread)
{
    assert_intervals("running:50", EVENTS(EXEC(0), EXIT(50, 0)), {GAP(20, 30, 1)});
    assert_intervals("running:20 unknown:40 running:50", EVENTS(EXEC(0), EXIT(50, 0)),
                     {GAP(35, 40, 0), GAP(20, 30, GAP_ALL_CPUS)});
    assert_intervals("running:10 unknown:15 running:20 running:30 unknown:35 running:50",
                     EVENTS(EXEC(0), EVENT(SCHED_SAMPLE, 20, 0), EXIT(50, 0)), {GAP(10, 15, 0), GAP(30, 35, 0)});
}

TEST(test_lost_start_or_exit_yields_unknown_time)
{
    assert_intervals("running:20 unknown:100", EVENTS(EXEC(0)), {GAP(20, 30, 0)});
    assert_intervals("unknown:30 running:50", EVENTS(EXIT(50, 0)), {GAP(20, 30, 0)});
    assert_intervals("blocked?:10 unknown:100", EVENTS(IN(10, 0)), .last_exec_time = TIME(20));
}

TEST(test_undated_gaps_leave_only_intervals_with_both_ends)
{
    assert_intervals("unknown:10 blocked?:20 unknown:100", EVENTS(BLOCK(10, 0), IN(20, 0)),
                     .config.has_undated_gaps = true);
}

TEST(test_wakeup_just_before_switch_out_ends_that_wait)
{
    assert_intervals("running:10 blocked*:10 ready*:20 running:100",
                     EVENTS(EXEC(0), WAKE(9.99, 1), BLOCK(10, 0), IN(20, 0)));
    assert_intervals("running:10 blocked*:15 ready*:20 running:100",
                     EVENTS(EXEC(0), WAKE(9.99, 1), BLOCK(10, 0), WAKE(15, 1), IN(20, 0)));
    assert_intervals("running:10 blocked*:10 ready*:20 running:100",
                     EVENTS(EXEC(0), WAKE(5, 1), BLOCK(10, 0), IN(20, 0)), .config.includes_all_wakeups = true);
}

TEST(test_wakeup_that_cannot_have_raced_is_ignored)
{
    const char *expected = "running:10 blocked?:20 running:100";
    assert_intervals(expected, EVENTS(EXEC(0), WAKE(5, 1), BLOCK(10, 0), IN(20, 0)));
    assert_intervals(expected, EVENTS(EXEC(0), WAKE(9.99, 0), BLOCK(10, 0), IN(20, 0)));
    assert_intervals(expected, EVENTS(EXEC(0), WAKE(9.99, 1), BLOCK(10, 0), IN(20, 0)),
                     .config.has_late_wakeups = true);
    assert_intervals(expected,
                     EVENTS(EXEC(0), WAKE(9.98, 1), EVENT(SCHED_FUTEX_CALL, 9.99, 0), BLOCK(10, 0), IN(20, 0)));
}

TEST(test_deferred_wakeup_ends_wait_without_waker)
{
    assert_intervals("running:10 blocked:15 ready:20 running:100",
                     EVENTS(EXEC(0), BLOCK(10, 0), EVENT(SCHED_DEFERRED_WAKEUP, 15, 0), IN(20, 0)));
}

TEST(test_untraced_child_has_no_states)
{
    assert_intervals("", EVENTS(EVENT(SCHED_THREAD_START, 10, 0)), .config.excludes_new_threads = true);
    assert_intervals("ready:100", EVENTS(EVENT(SCHED_THREAD_START, 10, 0)));
}

static const char *describe_options(const char *command_line)
{
    SCOPED_VALUE(perf_record_options) struct perf_record_options options = perf_record_options_parse(command_line);
    return format_string("%s%s%" PRIu64 " bytes, %zu ranges, %" PRIu64 " ms", options.is_attached ? "attached, " : "",
                         options.has_control ? "control, " : "", options.buffer_size, options.enabled_ranges.count,
                         options.sleep_ns / MILLISECOND);
}

TEST(test_options_of_perf_record_end_at_workload)
{
    assert_string_equal(describe_options("/usr/bin/perf record -gp 5 -m8M -- /bin/sleep 1.5"),
                        "attached, 8388608 bytes, 0 ranges, 1500 ms");
    assert_string_equal(describe_options("perf sched record --control fd:3 --mmap-pages=3 -D 1-2,5-9 sleep 1m"),
                        "control, 16384 bytes, 2 ranges, 60000 ms");
    assert_string_equal(describe_options("perf record --call-graph dwarf -g python -m 5 -p 1 --control x"),
                        "0 bytes, 0 ranges, 0 ms");
    assert_string_equal(describe_options(nullptr), "0 bytes, 0 ranges, 0 ms");
}

RUN_CASES(CASE(test_events_in_any_order_yield_contiguous_intervals), CASE(test_contradicting_events_yield_unknown_time),
          CASE(test_gap_on_any_cpu_ends_wait), CASE(test_only_gap_on_its_own_cpu_affects_running_thread),
          CASE(test_lost_start_or_exit_yields_unknown_time),
          CASE(test_undated_gaps_leave_only_intervals_with_both_ends),
          CASE(test_wakeup_just_before_switch_out_ends_that_wait), CASE(test_wakeup_that_cannot_have_raced_is_ignored),
          CASE(test_deferred_wakeup_ends_wait_without_waker), CASE(test_untraced_child_has_no_states),
          CASE(test_options_of_perf_record_end_at_workload))
