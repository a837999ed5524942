// Threads' states from each kind of recording, and the reports and measures that show them.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"
#include "tests/support/schedule.h"
#include "tests/support/vtune_builder.h"

enum { MAIN = SCHEDULE_PID, SERVER, FUTEX_WAIT_PRIVATE = 128 };
enum recorded_events { HAS_RECORDS = 1, HAS_SAMPLES = 2, HAS_WAKERS = 4, HAS_FUTEX = 8, HAS_ALL = 15 };

#define FUTEX_FIELDS \
    "\tfield:u32 * uaddr;\toffset:8;\tsize:8;\tsigned:0;\n\tfield:int op;\toffset:16;\tsize:8;\tsigned:0;\n"

struct scenario {
    struct perf_data_builder *builder;
    enum recorded_events contents;
};

static void switch_out(struct scenario scenario, struct event_context context, uint64_t state)
{
    if (scenario.contents & HAS_SAMPLES)
        schedule_add_sched_switch(scenario.builder, context, state, 0);
    if (scenario.contents & HAS_RECORDS)
        schedule_add_switch_out(scenario.builder, context, state == STATE_R);
}

static void switch_in(struct scenario scenario, double ms, uint32_t tid)
{
    if (scenario.contents & HAS_RECORDS)
        schedule_add_switch_in(scenario.builder, AT(ms, tid));
    else
        schedule_add_sched_switch(scenario.builder, AT(ms), STATE_R, tid);
}

// In milliseconds:     0    10   20   30   40   50   60   70   80   90  100
//              main    |run | nap    |r|run| lock   |r|run|disk|run     |
//            server         |r|run     |pre |run      |
static void record_scenario(const char *path, enum recorded_events contents)
{
    SCHEDULE(builder, "syscalls:sys_enter_futex", .host = "h");
    struct scenario scenario = {&builder, contents};
    run_checked("test -e waiter || gcc -O1 -g -pthread -fno-ipa-cp " PROGRAMS "waiter.c -o waiter");
    schedule_add_formats(&builder, FUTEX_FIELDS, "\"%d\", REC->op");
    schedule_add_task_record(&builder, RECORD_COMM, AT(0, MAIN), "waiter");
    struct program program = program_map(&builder, "waiter", WITH_BUILD_ID);
    uint64_t main = program_get_symbol_address(program, "main") + 1,
             serve = program_get_symbol_address(program, "serve") + 1;
    const uint64_t *sleep_stack = LIST(program_get_symbol_address(program, "nap"), main);
    const uint64_t *lock_stack = LIST(program_get_symbol_address(program, "take_budget"), main);
    const uint64_t *read_stack = LIST(program_get_symbol_address(program, "receive"), main);
    const uint64_t *compute_stack = LIST(program_get_symbol_address(program, "compute"), serve);
    for (int ms = 0; ms < 100; ms++) {
        if (ms < 10 || (ms >= 32 && ms < 40) || (ms >= 62 && ms < 70) || ms >= 80)
            schedule_add_clock_sample(&builder, AT(ms + 0.5, MAIN, .stack = LIST(main)));
        if ((ms >= 12 && ms < 35) || (ms >= 45 && ms < 65))
            schedule_add_clock_sample(&builder, AT(ms + 0.5, SERVER, .stack = compute_stack));
    }
    schedule_add_task_record(&builder, RECORD_FORK, AT(10, SERVER), nullptr);
    schedule_add_task_record(&builder, RECORD_COMM, AT(11, SERVER), "server");
    switch_in(scenario, 12, SERVER);
    switch_out(scenario, AT(35, SERVER, .stack = compute_stack), STATE_R);
    switch_in(scenario, 45, SERVER);
    schedule_add_task_record(&builder, RECORD_EXIT, AT(65, SERVER), nullptr);
    switch_out(scenario, AT(10, MAIN, .stack = sleep_stack), STATE_S);
    switch_in(scenario, 32, MAIN);
    if (contents & HAS_FUTEX)
        schedule_add_tracepoint(&builder, AT(39.99, MAIN),
                                (uint64_t[]){program_get_symbol_address(program, "budget"), FUTEX_WAIT_PRIVATE}, 16);
    switch_out(scenario, AT(40, MAIN, .stack = lock_stack), STATE_S);
    switch_in(scenario, 62, MAIN);
    switch_out(scenario, AT(70, MAIN, .stack = read_stack), STATE_D);
    switch_in(scenario, 80, MAIN);
    schedule_add_task_record(&builder, RECORD_EXIT, AT(100, MAIN), nullptr);
    if (contents & HAS_WAKERS) {
        schedule_add_sched_waking(&builder, AT(30, SERVER, .stack = compute_stack), MAIN, true);
        schedule_add_sched_waking(&builder, AT(60, SERVER, .stack = LIST(serve)), MAIN, false);
    }
    perf_data_builder_save(&builder, path);
}

// Each row's first cell, and these columns in milliseconds.
static const char *format_milliseconds(struct csv_table csv, const char *first, const char *second)
{
    const char *text = "";
    for (size_t row = 0; row < csv.row_count; row++)
        text = format_string("%s%s%s=%.0f%s", text, row ? " " : "", csv.cells[(row + 1) * csv.column_count],
                             1e3 * csv_table_get_number(csv, row, first),
                             second ? format_string("+%.0f", 1e3 * csv_table_get_number(csv, row, second)) : "");
    return text;
}

static const char *format_waits(const char *options)
{
    return format_milliseconds(run_csv_report("-r r -R waits %s", options), "Wait Time", "Preemption Wait Time");
}

static void assert_states_add_up(struct csv_table threads)
{
    static const char *const parts[] = {"Running Time", "Preemption Wait Time", "Wait Time", "Unknown Time"};
    for (size_t row = 0; row < threads.row_count; row++) {
        double sum = 0;
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            sum += csv_table_get_number(threads, row, parts[i]);
        assert_near(sum, csv_table_get_number(threads, row, "Lifetime"), 3e-6);
    }
}

TEST(test_switch_records_alone_yield_every_state_and_no_stack)
{
    record_scenario("a", HAS_RECORDS);
    run_checked("finalize -q -r r a");
    assert_string_equal(format_waits(""), "[No stack recorded]=54+12");
    assert_string_equal(format_waits("-group-by wait-reason"), "blocked=54+0 preempted=0+10 new=0+2");
    assert_golden("waits/threads.csv", run_checked("report -r r -R threads -format csv"));
    assert_golden("waits/concurrency.csv", run_checked("report -r r -R concurrency -format csv"));
    expect_status(0, "-e sched:sched_switch", "report -r r -R waits");
    expect_status(1, "-e sched:sched_waking", "report -r r -R waits -group-by waker");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -R hw-events -group-by host"), 2), "h=89000000");
    assert_int_equal(run_csv_report("-r r -R hw-events -group-by host").column_count, 2);
    assert_string_equal(run_checked("sqlite3 r/result.db 'select sum(samples) from sample_totals'"), "89");
    assert_string_equal(
        run_checked("sqlite3 r/result.db \"select sum(count) from state_totals where state = 'blocked'\""), "3");
}

TEST(test_samples_supply_stacks_reasons_wakers_and_locks)
{
    record_scenario("a", HAS_ALL);
    run_checked("finalize -q -r r a");
    assert_golden("waits/waits.csv", run_checked("report -q -r r -R waits -format csv -column Wait,Longest"));
    assert_string_equal(format_waits("-group-by wait-reason"), "sleep=40+0 disk=10+0 preempted=0+10 woken=0+4 new=0+2");
    assert_string_equal(format_waits("-group-by waker"), "[Interrupt]=20+2 server (TID: 2)=20+2 [Unknown]=10+12");
    assert_string_equal(format_waits("-group-by waker-function"), "[Interrupt]=20+2 serve=20+2 [Unknown]=10+12");
    assert_string_equal(format_waits("-filter sync-object=budget"), "take_budget=20+2");
    assert_string_equal(format_waits("-filter waker=server -group-by sync-object"), "budget=20+2");
    assert_string_equal(format_waits("-filter wait-reason=disk -call-stack-mode all"), "[vmlinux]=10+0");
    assert_string_equal(format_waits("-time-filter 0.025:0.045 -filter thread-id=1"), "nap=5+2 take_budget=5+0");
    expect_status(0, "ends of futex calls were not recorded", "report -r r -R waits");
    expect_status(2, "is about waits", "report -r r -group-by waker");
}

TEST(test_sched_switch_fields_alone_give_same_states)
{
    record_scenario("a", HAS_ALL);
    record_scenario("b", HAS_ALL & ~HAS_RECORDS);
    const char *options = "-q -R waits -group-by thread,function,wait-reason,waker -format csv";
    assert_string_equal(run_checked("report -r b %s", options), run_checked("report -r a %s", options));
    assert_string_equal(run_checked("report -q -r b -R threads"), run_checked("report -q -r a -R threads"));
}

TEST(test_each_measure_reaches_reports_exports_comparisons_and_merges)
{
    record_scenario("a", HAS_ALL);
    record_scenario("b", HAS_RECORDS | HAS_SAMPLES);
    run_checked("finalize -q -r r a; finalize -q -r old b; finalize -q -r both old r");
    assert_string_equal(format_milliseconds(run_csv_report("-r r -measure wait"), "Wait Time", nullptr),
                        "nap=20 take_budget=20 receive=10");
    assert_golden("waits/wall.folded", run_checked("report -q -r r -measure wall -format folded"));
    assert_string_equal(
        format_milliseconds(run_csv_report("-r r -measure wall -group-by thread-id"), "Wall Time", nullptr),
        "1=100 2=55");
    assert_string_equal(format_milliseconds(run_csv_report("-r r -measure elapsed"), "Elapsed Time", nullptr),
                        "main=43 compute=40");
    assert_golden("waits/timeline.csv",
                  run_checked("report -q -r r -measure wall -R timeline -report-knob bin-count=4 -format csv"));
    assert_string_equal(csv_table_find_cell(run_csv_report("-r r -r old -R waits"), "nap", "Difference:Wait Time"),
                        "-0.002000");
    assert_string_equal(
        csv_table_find_cell(run_csv_report("-r both -R waits -group-by waker-function"), "serve", "Wait Count"), "1");
    assert_string_equal(run_checked("report -q -merge old r -R concurrency"),
                        run_checked("report -q -r both -R concurrency"));
    assert_int_equal(run_csv_report("-r r -R samples -measure wait").row_count, 3);
    assert_contains(run_checked("report -q -r r -measure wait -format perf-script"), "20000000 wait-time:");
    assert_contains(run_checked("report -q -r r -measure wait -format callgrind"), "events: Wait_Time_ns");
    const char *firefox = run_checked("report -q -r r -format firefox");
    assert_contains(firefox, "\"Waiting (disk)\"");
    assert_int_equal(count_occurrences(firefox, "{\"type\":\"Wait\""), 7);
    const char *summary = run_checked("report -q -r r -R summary -measure wait");
    assert_contains(summary, "CPU Time: 0.089s");
    assert_contains(summary, "Wait Time: 0.050s");
    assert_contains(summary, "Serial Time: 0.075s");
    expect_status(2, "does not apply to the hw-events", "report -r r -R hw-events -measure wait");
    assert_string_equal(
        format_milliseconds(run_csv_report("-r r -measure wall -filter function=nap"), "Wall Time", nullptr),
        "[Waiting]=20 [Ready]=2");
    assert_not_contains(run_checked("report -q -r r -R summary -filter function=nap"), "Serial Time");
    expect_status(2, "parts of the threads' lives", "report -r r -R concurrency -filter module=waiter");
    expect_status(2, "does not apply to the threads", "report -r r -R threads -measure wall");
}

TEST(test_missing_data_is_rejected_with_remedy)
{
    RECORD_STACKS("plain", "main 3");
    expect_status(1, "record with perf record --switch-events", "report -r plain -R waits");
    expect_status(1, "record with perf record --switch-events", "report -r plain -measure elapsed");
    expect_status(1, "finalize the raw file again", "report -r " FIXTURES "result-1 -measure wall");
}

TEST(test_idle_profile_names_its_longest_waits)
{
    PERF_DATA_BUILDER(builder, .host = "h");
    schedule_add_task_record(&builder, RECORD_COMM, AT(0, MAIN), "waiter");
    schedule_add_clock_sample(&builder, AT(1, MAIN, .stack = LIST(0x1000)));
    schedule_add_switch_out(&builder, AT(2, MAIN), false);
    schedule_add_switch_in(&builder, AT(3002, MAIN));
    perf_data_builder_save(&builder, "a");
    assert_contains(run_checked("report -q -r a -R summary"), "waited longest are waiter (TID: 1) (3.00 s)");
}

// One thread runs and waits for 10 ms in turn. `dropped` has a bit for each of its 8 switches.
static struct csv_table list_threads_without_records(unsigned dropped, bool reports_loss)
{
    PERF_DATA_BUILDER(builder, .host = "h");
    schedule_add_task_record(&builder, RECORD_COMM, AT(0, MAIN), "waiter");
    for (unsigned i = 0; i < 8; i++) {
        if (dropped >> i & 1)
            continue;
        if (reports_loss && i && (dropped >> (i - 1) & 1))
            schedule_add_task_record(&builder, RECORD_LOST, AT(10 * (i + 1), MAIN), nullptr);
        if (i % 2)
            schedule_add_switch_in(&builder, AT(10 * (i + 1), MAIN));
        else
            schedule_add_switch_out(&builder, AT(10 * (i + 1), MAIN), false);
    }
    schedule_add_task_record(&builder, RECORD_EXIT, AT(90, MAIN), nullptr);
    perf_data_builder_save(&builder, "a");
    return run_csv_report("-r a -R threads");
}

TEST(test_lost_switch_leaves_unknown_time)
{
    assert_string_equal(format_milliseconds(list_threads_without_records(0, false), "Wait Time", "Unknown Time"),
                        "waiter (TID: 1)=40+0");
    assert_string_equal(format_milliseconds(list_threads_without_records(1 << 3, false), "Wait Time", "Unknown Time"),
                        "waiter (TID: 1)=30+20");
    assert_string_equal(format_milliseconds(list_threads_without_records(1 << 2, false), "Wait Time", "Unknown Time"),
                        "waiter (TID: 1)=30+20");
    // The remaining scheduler events are consistent, so only the LOST record reveals the loss.
    assert_string_equal(format_milliseconds(list_threads_without_records(3 << 3, true), "Wait Time", "Unknown Time"),
                        "waiter (TID: 1)=20+30");
    for (int round = 0; round < 10; round++) {
        struct csv_table threads = list_threads_without_records((unsigned)get_random_below(64) << 1, true);
        assert_states_add_up(threads);
        assert_near(csv_table_get_number(threads, 0, "Lifetime"), 0.09, 1e-9);
        assert_true(csv_table_get_number(threads, 0, "Wait Time") <= 0.04 &&
                    csv_table_get_number(threads, 0, "Running Time") <= 0.05);
    }
}

TEST(test_states_sum_to_total_wherever_file_is_truncated)
{
    record_scenario("a", HAS_ALL);
    struct strbuf intact_file = read_bytes("a");
    for (int round = 0; round < 20; round++) {
        write_bytes("cut", intact_file.bytes, intact_file.length - 1000 - get_random_below(1200));
        struct csv_table threads = run_csv_report("-r cut -R threads");
        assert_int_equal(threads.row_count, 2);
        assert_states_add_up(threads);
        assert_true(csv_table_get_number(threads, 0, "Running Time") <= 0.046 &&
                    csv_table_sum_column(threads, "Wait Time") <= 0.054);
    }
}

// The second CPU's last buffer is missing, and with it the thread's run from 40 to 50 and the start of another thread.
TEST(test_wait_past_last_complete_round_is_unknown)
{
    PERF_DATA_BUILDER(builder, .is_killed = true);
    perf_data_builder_add_raw_record(&builder, RECORD_ID_INDEX, 0, WORDS(2, FIRST_ID, 0, 0, 1, FIRST_ID + 1, 0, 1, 1));
    schedule_add_task_record(&builder, RECORD_COMM, AT(0, MAIN), "waiter");
    schedule_add_switch_out(&builder, AT(10, MAIN), false);
    schedule_add_switch_in(&builder, AT(20, MAIN));
    perf_data_builder_add_raw_record(&builder, RECORD_FINISHED_ROUND, 0, nullptr, 0);
    schedule_add_switch_out(&builder, AT(30, MAIN), false);
    schedule_add_switch_in(&builder, AT(55, SERVER));
    schedule_add_switch_out(&builder, AT(60, SERVER), false);
    schedule_add_switch_in(&builder, AT(60, MAIN));
    schedule_add_switch_out(&builder, AT(70, MAIN), false);
    perf_data_builder_save(&builder, "a");
    assert_string_equal(
        format_milliseconds(run_csv_report("-r a -R threads -group-by thread-id"), "Wait Time", "Unknown Time"),
        "1=10+30 2=0+65");
}

TEST(test_waits_that_are_open_count_for_time_recorded)
{
    PERF_DATA_BUILDER(builder, .host = "h");
    for (uint32_t tid = MAIN; tid < MAIN + 4; tid++)
        perf_data_builder_add_comm(&builder, SCHEDULE_PID, tid, "pool", false);
    schedule_add_clock_sample(&builder, AT(1, MAIN, 1, .stack = LIST(0x1000)));
    schedule_add_clock_sample(&builder, AT(101, MAIN, 1, .stack = LIST(0x1000)));
    schedule_add_switch_out(&builder, AT(31, MAIN + 1), false);
    schedule_add_switch_in(&builder, AT(41, MAIN + 2));
    perf_data_builder_save(&builder, "a");
    assert_string_equal(
        format_milliseconds(run_csv_report("-r a -R threads -group-by thread-id"), "Running Time", "Wait Time"),
        "1=100+0 3=60+40 2=30+70 4=0+100");
    run_checked("finalize -q -r r a");
    assert_string_equal(format_waits("-group-by wait-reason"), "unknown=140+0 blocked=70+0");
    assert_contains(run_checked("report -q -r r -R diagnostics"), "3 waits began before the recording or outlasted it");
}

TEST(test_sums_of_off_cpu_time_have_no_count)
{
    PERF_DATA_BUILDER(
        builder, .event_count = 2,
        .events = {{TYPE_SOFTWARE, .name = "cpu-clock"}, {TYPE_SOFTWARE, SOFTWARE_BPF_OUTPUT, .name = "offcpu-time"}});
    schedule_add_task_record(&builder, RECORD_COMM, AT(0, MAIN), "waiter");
    for (int ms = 1; ms <= 20; ms++)
        schedule_add_clock_sample(&builder, AT(ms, MAIN, .stack = LIST(0x1000)));
    schedule_add_task_record(&builder, RECORD_EXIT, AT(100, MAIN), nullptr);
    SAMPLE(&builder, .event = 1, .pid = MAIN, .ip = 0x1000, .period = 70000000,
           .time = (~UINT64_C(0) << 32) - START_TIME);
    perf_data_builder_save(&builder, "a");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r a -R waits -group-by process"), 4),
                        "waiter=0.070000==");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r a -R threads -group-by process"), 6),
                        "waiter=0.100000=0.020000=0.0=0.070000=0.010000");
    expect_status(1, "has no context switches", "report -r a -R concurrency");
}

TEST(test_spinning_is_inferred_from_names)
{
    RECORD_STACKS("a", "main|GOMP_parallel|work 5", "main|GOMP_parallel|gomp_team_barrier_wait_end 3",
                  "main|gomp_team_barrier_wait_end|task 2", "main|__kmpc_for_static_init_4 1");
    const char *summary = run_checked("report -q -r a -R summary -format csv");
    assert_contains(summary, "Effective Time,0.007000\n2,Spin Time,0.003000\n2,Overhead Time,0.001000");
    assert_contains(summary, "inferred");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r a -column 'CPU Time:Spin Time'"),
                                            "gomp_team_barrier_wait_end", "CPU Time:Spin Time"),
                        "0.003000");
    assert_not_contains(run_checked("report -q -r a -column 'CPU Time' -format csv"), "Spin");
}

TEST(test_database_has_its_own_waits_and_classes)
{
    build_vtune_directory("v");
    build_dicer_database("v", 102, true);
    edit_dicer_database("v", "ALTER TABLE dd_callsite ADD type_cs; UPDATE dd_callsite SET type_cs = rowid;"
                             "ALTER TABLE dd_function ADD type; UPDATE dd_function SET type = 5 WHERE name = 'memcpy';"
                             "UPDATE dd_function SET type = 6 WHERE name = 'main';"
                             "CREATE TABLE dd_sync_object AS SELECT 'Mutex 0x1' name;"
                             "CREATE TABLE dd_wait AS SELECT 4 wait_cs, 1 signal_cs, 1 sync_object;"
                             "CREATE TABLE wait_data(start_tsc, end_tsc, attr, __bucket_idx);"
                             "INSERT INTO wait_data VALUES (11e9, 16e9, 1, 1), (21e9, 22e9, 1, 1)");
    struct csv_table waits = run_csv_report("-r v -R waits -group-by function,sync-object,waker-function");
    assert_string_equal(csv_table_format_rows(waits, 6), "work=Mutex 0x1=main=0.600000=2=0.500000");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r v -R threads -group-by thread-id"), 6),
                        "8=3.000000=0.004000=0.0=0.600000=2.396000");
    const char *summary = run_checked("report -q -r v -R summary -format csv");
    assert_contains(summary, "Effective Time,0.001000\n2,Spin Time,0.002000\n2,Overhead Time,0.001000");
    assert_not_contains(summary, "inferred");
}

TEST(test_live_waits_match_what_program_measured)
{
    static const char *const modes[] = {"record -m 4M --switch-events -e context-switches/period=1/ --call-graph dwarf",
                                        "record -m 4M --switch-events -e sched:sched_switch -e sched:sched_waking -e "
                                        "'syscalls:sys_*_futex' --call-graph dwarf"};
    skip_unless("perf record -q -o probe -e sched:sched_switch true", "perf cannot record here");
    run_checked("gcc -O1 -g -pthread -fno-ipa-cp " PROGRAMS "waiter.c -o waiter");
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        struct csv_table measured_times =
            csv_table_parse(run_command("perf %s -q -o a ./waiter; finalize -q -force -r r a", modes[mode]).out);
        struct csv_table waits = run_csv_report("-r r -R waits");
        for (size_t row = 0; row < measured_times.row_count; row++) {
            const char *name = csv_table_get_cell(measured_times, row, "Function");
            double off_cpu = strtod(csv_table_find_cell(waits, name, "Wait Time"), nullptr) +
                             strtod(csv_table_find_cell(waits, name, "Preemption Wait Time"), nullptr);
            // On a busy machine, what a thread was to wait for may be done before it comes to wait.
            assert_in_range(strtoul(csv_table_find_cell(waits, name, "Wait Count"), nullptr, 10), row ? 2 : 8, 8);
            assert_near(off_cpu, csv_table_get_number(measured_times, row, "Seconds"), 0.03);
        }
        assert_states_add_up(run_csv_report("-r r -R threads"));
    }
    assert_contains(format_waits("-filter function=receive -group-by waker-function"), "send_byte=");
    assert_contains(format_waits("-filter function=take_budget -group-by sync-object"), "budget=");
}

RUN_CASES(CASE(test_switch_records_alone_yield_every_state_and_no_stack),
          CASE(test_samples_supply_stacks_reasons_wakers_and_locks),
          CASE(test_sched_switch_fields_alone_give_same_states),
          CASE(test_each_measure_reaches_reports_exports_comparisons_and_merges),
          CASE(test_missing_data_is_rejected_with_remedy), CASE(test_idle_profile_names_its_longest_waits),
          CASE(test_lost_switch_leaves_unknown_time), CASE(test_states_sum_to_total_wherever_file_is_truncated),
          CASE(test_wait_past_last_complete_round_is_unknown), CASE(test_waits_that_are_open_count_for_time_recorded),
          CASE(test_sums_of_off_cpu_time_have_no_count), CASE(test_spinning_is_inferred_from_names),
          CASE(test_database_has_its_own_waits_and_classes), CASE(test_live_waits_match_what_program_measured))
