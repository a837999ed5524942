// Wakers and wait stacks in PID namespaces, in softirqs, and in recordings without tracepoint formats.
#include "tests/support/csv_table.h"
#include "tests/support/schedule.h"

enum { CLIENT = SCHEDULE_PID, SERVER, GLOBAL_CLIENT = 9001, GLOBAL_SERVER, GLOBAL_OUTSIDER };
constexpr uint8_t SOFTIRQ_FLAG = 0x10;
constexpr uint8_t HARDIRQ_FLAG = 0x08;

static const char *const kernel_functions[] = {"_text",
                                               "process_backlog",
                                               "rcu_core",
                                               "handle_softirqs",
                                               "__irq_exit_rcu",
                                               "__local_bh_enable_ip",
                                               "__dev_queue_xmit",
                                               "ksys_read",
                                               "__x64_sys_read",
                                               "__arm64_sys_futex",
                                               "_etext"};
enum { BACKLOG = 1, RCU, SOFTIRQS, IRQ_EXIT, BH_ENABLE, XMIT, KSYS_READ, SYS_READ, SYS_FUTEX };
#define KERNEL(function) (KERNEL_ADDRESS + UINT64_C(0x100) * (function) + 1)

static void start_recording(struct perf_data_builder *builder)
{
    SCOPED_STRBUF(kallsyms);
    for (size_t i = 0; i < COUNT_OF(kernel_functions); i++)
        strbuf_appendf(&kallsyms, "%" PRIx64 " T %s\n", KERNEL(i) - 1, kernel_functions[i]);
    write_text("kallsyms", strbuf_get_string(&kallsyms));
    schedule_add_formats(builder, "", "\"\"");
    MAP(builder, .start = KERNEL_ADDRESS, .size = 0x100 * (COUNT_OF(kernel_functions) - 1), .offset = KERNEL_ADDRESS,
        .path = "[kernel.kallsyms]_text");
    schedule_add_task_record(builder, RECORD_COMM, AT(0, CLIENT), "client");
    schedule_add_task_record(builder, RECORD_COMM, AT(0, SERVER), "server");
}

static void finalize_recording(struct perf_data_builder *builder)
{
    perf_data_builder_save(builder, "perf.data");
    run_checked("finalize -q -force -r r perf.data -kallsyms kallsyms");
}

static const char *get_wait_times(const char *options)
{
    return csv_table_format_rows(run_csv_report("-r r -measure wait %s", options), 2);
}

TEST(test_payload_ids_are_translated_into_pid_namespace)
{
    SCHEDULE(builder, "a:b", .host = "h");
    start_recording(&builder);
    schedule_add_sched_switch(&builder, AT(10, CLIENT, .global_tid = GLOBAL_CLIENT), STATE_S, GLOBAL_SERVER);
    schedule_add_sched_waking(&builder, AT(30, SERVER, .global_tid = GLOBAL_SERVER), GLOBAL_CLIENT, false);
    schedule_add_sched_switch(&builder, AT(40, SERVER, .global_tid = GLOBAL_SERVER), STATE_R, GLOBAL_CLIENT);
    schedule_add_sched_switch(&builder, AT(50, CLIENT, .global_tid = GLOBAL_CLIENT), STATE_S, GLOBAL_OUTSIDER);
    // This global tid equals the client's local tid, but belongs to a thread outside the namespace.
    schedule_add_sched_waking(&builder, AT(51, 0, .global_tid = GLOBAL_OUTSIDER), CLIENT, false);
    schedule_add_sched_waking(&builder, AT(55, 0, .global_tid = GLOBAL_OUTSIDER), GLOBAL_CLIENT, false);
    schedule_add_sched_switch(&builder, AT(60, 0, .global_tid = GLOBAL_OUTSIDER), STATE_S, GLOBAL_CLIENT);
    finalize_recording(&builder);
    assert_string_equal(get_wait_times("-group-by waker -filter thread=client"),
                        "server (TID: 2)=0.020000 [Idle or outside namespace] (TID: 0)=0.005000");
    struct csv_table threads = run_csv_report("-r r -report threads");
    assert_near(csv_table_sum_column(threads, "Lifetime"), 0.120, 1e-6);
    assert_near(csv_table_sum_column(threads, "Running Time"), 0.050, 1e-6);
}

TEST(test_reused_global_tid_maps_to_each_thread_in_order)
{
    SCHEDULE(builder, "a:b", .host = "h");
    start_recording(&builder);
    for (uint32_t i = 1; i <= 2; i++) {
        schedule_add_task_record(&builder, RECORD_FORK, AT(20 * i, 10 + i), nullptr);
        schedule_add_sched_switch(&builder, AT(20 * i + 1, CLIENT, .global_tid = GLOBAL_CLIENT), STATE_S,
                                  GLOBAL_SERVER);
        // The thread's only sample follows its exit, and has no tid.
        schedule_add_task_record(&builder, RECORD_EXIT, AT(20 * i + 1 + 3 * i, 10 + i), nullptr);
        schedule_add_sched_switch(&builder, AT(20 * i + 10, UINT32_MAX, .global_tid = GLOBAL_SERVER), STATE_X,
                                  GLOBAL_CLIENT);
    }
    finalize_recording(&builder);
    assert_near(csv_table_sum_column(run_csv_report("-r r -report threads -filter thread-id=11"), "Running Time"),
                0.003, 1e-6);
    assert_near(csv_table_sum_column(run_csv_report("-r r -report threads -filter thread-id=12"), "Running Time"),
                0.006, 1e-6);
}

TEST(test_softirq_belongs_to_thread_only_while_it_transmits)
{
    const struct {
        const uint64_t *kernel_stack;
        uint8_t flags;
        const char *expected;
    } cases[] = {
        {LIST(KERNEL(BACKLOG), KERNEL(SOFTIRQS), KERNEL(BH_ENABLE), KERNEL(XMIT)), SOFTIRQ_FLAG, "server (TID: 2)"},
        {LIST(KERNEL(BACKLOG), KERNEL(SOFTIRQS), KERNEL(BH_ENABLE), KERNEL(XMIT)), SOFTIRQ_FLAG | HARDIRQ_FLAG},
        {LIST(KERNEL(BACKLOG), KERNEL(SOFTIRQS), KERNEL(IRQ_EXIT), KERNEL(BH_ENABLE), KERNEL(XMIT)), SOFTIRQ_FLAG},
        {LIST(KERNEL(RCU), KERNEL(SOFTIRQS), KERNEL(BH_ENABLE), KERNEL(XMIT)), SOFTIRQ_FLAG},
        {LIST(KERNEL(BACKLOG), KERNEL(SOFTIRQS), KERNEL(BH_ENABLE), KERNEL(KSYS_READ)), SOFTIRQ_FLAG},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCHEDULE(builder, "a:b", .host = "h");
        start_recording(&builder);
        schedule_add_switch_out(&builder, AT(10, CLIENT), false);
        schedule_add_sched_waking(&builder,
                                  AT(30, SERVER, .kernel_stack = cases[i].kernel_stack, .common_flags = cases[i].flags),
                                  CLIENT, false);
        schedule_add_switch_in(&builder, AT(31, CLIENT));
        finalize_recording(&builder);
        assert_string_equal(get_wait_times("-group-by waker -filter thread=client"),
                            format_string("%s=0.020000", cases[i].expected ? cases[i].expected : "[Interrupt]"));
    }
}

TEST(test_waits_are_grouped_by_outermost_syscall_frame)
{
    const uint64_t *kernel_stacks[] = {LIST(KERNEL(KSYS_READ), KERNEL(SYS_READ)), LIST(KERNEL(KSYS_READ)),
                                       LIST(KERNEL(KSYS_READ), KERNEL(SYS_FUTEX)), LIST(KERNEL(RCU))};
    SCHEDULE(builder, "a:b", .host = "h");
    start_recording(&builder);
    for (size_t i = 0; i < COUNT_OF(kernel_stacks); i++) {
        double start_ms = 10 * (double)(i + 1);
        schedule_add_sched_switch(&builder, AT(start_ms, CLIENT, .kernel_stack = kernel_stacks[i]), STATE_S, 0);
        schedule_add_switch_out(&builder, AT(start_ms, CLIENT), false);
        schedule_add_switch_in(&builder, AT(start_ms + 4 - (double)i, CLIENT));
    }
    finalize_recording(&builder);
    assert_string_equal(get_wait_times("-group-by syscall -filter thread=client"),
                        "read=0.007000 futex=0.002000 [Unknown]=0.001000");
    assert_string_equal(get_wait_times("-group-by thread -filter syscall=futex"), "client (TID: 1)=0.002000");
    expect_status(1, "finalize -kallsyms", "report -r perf.data -R waits -group-by syscall");
}

TEST(test_killed_recording_has_wait_stacks_for_each_common_header_size)
{
    // The offset of prev_pid and the payload's size, both counted from the end of common_pid.
    static const size_t layouts[][2] = {{16, 56}, {20, 64}, {24, 64}, {16, 52}, {20, 56}};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        SCHEDULE(builder, "sched:sched_switch", .is_killed = true);
        uint32_t payload[16] = {};
        payload[layouts[i][0] / 4] = CLIENT;
        schedule_add_task_record(&builder, RECORD_COMM, AT(0, CLIENT), "client");
        MAP(&builder, .start = 0x400000, .size = 0x1000, .path = "/missing/client");
        schedule_add_tracepoint(&builder, AT(9.99, CLIENT, .stack = LIST(0x400010)), payload, layouts[i][1]);
        schedule_add_switch_out(&builder, AT(10, CLIENT), false);
        schedule_add_switch_in(&builder, AT(30, CLIENT));
        perf_data_builder_save(&builder, "perf.data");
        run_checked("finalize -q -force -r r perf.data");
        assert_string_equal(get_wait_times("-group-by module"), "client=0.020000");
    }
}

RUN_CASES(CASE(test_waits_are_grouped_by_outermost_syscall_frame),
          CASE(test_payload_ids_are_translated_into_pid_namespace),
          CASE(test_reused_global_tid_maps_to_each_thread_in_order),
          CASE(test_softirq_belongs_to_thread_only_while_it_transmits),
          CASE(test_killed_recording_has_wait_stacks_for_each_common_header_size))
