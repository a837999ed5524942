// Property test of the coverage model. A simulated scheduler with known states writes to simulated ring buffers, in
// each recording style and with each kind of loss. No state may exceed its true duration, and without a loss all are
// exact.
#include "tests/support/csv_table.h"
#include "tests/support/schedule.h"

constexpr int CPU_COUNT = 3;
constexpr int THREAD_COUNT = 7;
constexpr int TICK_COUNT = 400;
constexpr int TICKS_PER_ROUND = 25;
constexpr int SCHEDULES_PER_CASE = 4;
constexpr uint64_t TICK_NS = 250000;
constexpr uint64_t BUFFER_SIZE = 4096;

enum true_state { UNSTARTED, RUNNING, PREEMPTED, WOKEN, BLOCKED, EXITED, TRUE_STATE_COUNT };
enum loss_kind {
    LOSS_NONE,
    LOSS_OVERFLOW,
    LOSS_CORRUPTION,
    LOSS_TRUNCATION,
    LOSS_OVERWRITE,
    LOSS_LATE_START,
    LOSS_MISSING_CPU
};

static const struct recording_style {
    const char *name;
    uint64_t omitted_fields;
    bool is_system_wide, has_switch_records, has_tracepoints;
} styles[] = {
    {"--switch-events", SAMPLE_CPU | SAMPLE_IDENTIFIER, .has_switch_records = true},
    {"--switch-events --sample-identifier", SAMPLE_CPU, .has_switch_records = true},
    {"--switch-events -a", .is_system_wide = true, .has_switch_records = true},
    {"--switch-events -a -e sched:*", .is_system_wide = true, .has_switch_records = true, .has_tracepoints = true},
    {"-a -e sched:*", .is_system_wide = true, .has_tracepoints = true},
    {"-e sched:*", .has_tracepoints = true},
};

struct simulated_buffer {
    struct strbuf bytes;
    ARRAY(size_t) record_offsets;
    uint64_t pending_lost_count, total_lost_count, enabled_time;
    uint32_t running_tid;
};

struct simulation {
    const struct recording_style *style;
    enum loss_kind loss;
    struct perf_data_builder *builder;
    struct simulated_buffer buffers[CPU_COUNT];
    enum true_state states[THREAD_COUNT + 1]; // By tid.
    uint64_t state_times[THREAD_COUNT + 1], durations[THREAD_COUNT + 1][TRUE_STATE_COUNT];
    uint64_t time;
};

static void add_field(const struct simulation *simulation, struct strbuf *body, uint64_t field, uint64_t value)
{
    if (!(simulation->style->omitted_fields & field))
        strbuf_append_u64(body, value);
}

// With one event, each CPU has an id of its own.
static uint64_t get_event_id(const struct simulation *simulation, uint32_t event, uint32_t cpu)
{
    return FIRST_ID + (simulation->style->has_tracepoints ? event : cpu);
}

static void add_sample_id(const struct simulation *simulation, struct strbuf *body, uint32_t cpu, uint32_t tid,
                          uint64_t time)
{
    strbuf_append_u64(body, PAIR(tid ? SCHEDULE_PID : 0, tid));
    strbuf_append_u64(body, time);
    add_field(simulation, body, SAMPLE_CPU, cpu);
    add_field(simulation, body, SAMPLE_IDENTIFIER, get_event_id(simulation, CLOCK_EVENT_INDEX, cpu));
}

static void append_record(struct simulated_buffer *buffer, uint32_t type, uint16_t misc, const struct strbuf *body)
{
    ARRAY_PUSH(&buffer->record_offsets, buffer->bytes.length);
    strbuf_append_u64(&buffer->bytes, PAIR(type, misc | (body->length + RECORD_HEADER_SIZE) << 16));
    strbuf_append_bytes(&buffer->bytes, body->bytes, body->length);
}

// As in the kernel, a record that does not fit is dropped, and a LOST record precedes the next one that fits.
static void write_record(struct simulation *simulation, uint32_t cpu, uint32_t type, uint16_t misc,
                         const struct strbuf *body, uint64_t time)
{
    constexpr size_t LOST_SIZE_LIMIT = 64;
    struct simulated_buffer *buffer = &simulation->buffers[cpu];
    if (simulation->loss == LOSS_OVERFLOW && buffer->bytes.length + body->length + LOST_SIZE_LIMIT > BUFFER_SIZE) {
        buffer->pending_lost_count++;
        buffer->total_lost_count++;
        return;
    }
    if (buffer->pending_lost_count) {
        SCOPED_STRBUF(lost);
        strbuf_append_u64(&lost, FIRST_ID + cpu);
        strbuf_append_u64(&lost, buffer->pending_lost_count);
        add_sample_id(simulation, &lost, cpu, buffer->running_tid, time);
        append_record(buffer, RECORD_LOST, 0, &lost);
        buffer->pending_lost_count = 0;
    }
    append_record(buffer, type, misc, body);
}

static void write_sideband(struct simulation *simulation, uint32_t cpu, uint32_t type, uint16_t misc,
                           const uint64_t *words, size_t count)
{
    SCOPED_STRBUF(body);
    strbuf_append_bytes(&body, words, 8 * count);
    add_sample_id(simulation, &body, cpu, simulation->buffers[cpu].running_tid, simulation->time);
    write_record(simulation, cpu, type, misc, &body, simulation->time);
}

// `payload` follows the common fields of a tracepoint. CPU samples have stacks of any size, as with --call-graph dwarf.
static void write_sample(struct simulation *simulation, uint32_t cpu, uint32_t event, uint64_t time,
                         const uint64_t *payload, size_t count)
{
    uint32_t tid = simulation->buffers[cpu].running_tid;
    if ((!tid && !simulation->style->is_system_wide) || time < simulation->buffers[cpu].enabled_time)
        return;
    SCOPED_STRBUF(body);
    size_t depth = event == CLOCK_EVENT_INDEX ? get_random_below(100) : 0;
    add_field(simulation, &body, SAMPLE_IDENTIFIER, get_event_id(simulation, event, cpu));
    strbuf_append_bytes(&body, (uint64_t[]){0x1000, PAIR(tid ? SCHEDULE_PID : 0, tid), time}, 24);
    add_field(simulation, &body, SAMPLE_CPU, cpu);
    strbuf_append_bytes(&body, (uint64_t[]){1, depth}, 16);
    for (size_t i = 0; i < depth; i++)
        strbuf_append_u64(&body, 0x1000);
    if (event != CLOCK_EVENT_INDEX) {
        strbuf_append_bytes(&body, (uint32_t[]){(uint32_t)(8 * count + 12), event, tid}, 12);
        strbuf_append_bytes(&body, payload, 8 * count);
        strbuf_append_u32(&body, 0);
    }
    write_record(simulation, cpu, RECORD_SAMPLE, MISC_USER, &body, time);
}

static void set_state(struct simulation *simulation, uint32_t tid, enum true_state state)
{
    simulation->durations[tid][simulation->states[tid]] += simulation->time - simulation->state_times[tid];
    simulation->states[tid] = state;
    simulation->state_times[tid] = simulation->time;
}

static void write_switch_record(struct simulation *simulation, uint32_t cpu, uint16_t misc)
{
    uint32_t tid = simulation->buffers[cpu].running_tid;
    bool is_system_wide = simulation->style->is_system_wide;
    if (simulation->style->has_switch_records && (is_system_wide || (tid && simulation->states[tid] != EXITED)))
        write_sideband(simulation, cpu, is_system_wide ? RECORD_SWITCH_CPU_WIDE : RECORD_SWITCH, misc, (uint64_t[]){0},
                       is_system_wide);
}

static void write_task_record(struct simulation *simulation, uint32_t cpu, uint32_t type, uint32_t tid)
{
    write_sideband(simulation, cpu, type, 0,
                   WORDS(PAIR(SCHEDULE_PID, SCHEDULE_PID), PAIR(tid, SCHEDULE_PID), simulation->time));
}

// The waker is whatever runs on `cpu`. Per task, a wakeup on an idle CPU is not recorded.
static void wake_thread(struct simulation *simulation, uint32_t cpu, uint32_t tid, uint64_t time)
{
    if (simulation->style->has_tracepoints)
        write_sample(simulation, cpu, WAKING_EVENT_INDEX, time, WORDS(tid));
}

// Returns 0 if the randomly chosen thread is not ready.
static uint32_t pick_ready_thread(const struct simulation *simulation)
{
    uint32_t tid = 1 + (uint32_t)get_random_below(THREAD_COUNT);
    bool is_ready = simulation->states[tid] == PREEMPTED || simulation->states[tid] == WOKEN;
    return is_ready && simulation->state_times[tid] + TICK_NS / 2 < simulation->time ? tid : 0;
}

static void switch_threads(struct simulation *simulation, uint32_t cpu, enum true_state next_state)
{
    struct simulated_buffer *buffer = &simulation->buffers[cpu];
    uint32_t previous_tid = buffer->running_tid, next_tid = pick_ready_thread(simulation);
    if (!previous_tid && !next_tid)
        return;
    bool has_racing_wakeup = previous_tid && next_state == BLOCKED && !get_random_below(5);
    if (has_racing_wakeup)
        wake_thread(simulation, (cpu + 1) % CPU_COUNT, previous_tid, simulation->time - 1000);
    if (previous_tid && next_state == EXITED)
        write_task_record(simulation, cpu, RECORD_EXIT, previous_tid);
    if (previous_tid)
        set_state(simulation, previous_tid, has_racing_wakeup ? WOKEN : next_state);
    uint64_t kernel_state = next_state == BLOCKED ? STATE_S : next_state == EXITED ? STATE_X : STATE_R;
    if (simulation->style->has_tracepoints && (next_state != EXITED || simulation->style->is_system_wide))
        write_sample(simulation, cpu, SWITCH_EVENT_INDEX, simulation->time,
                     WORDS(0, 0, previous_tid, kernel_state, 0, 0, next_tid));
    write_switch_record(simulation, cpu, MISC_SWITCH_OUT | (next_state == PREEMPTED ? MISC_SWITCH_PREEMPTED : 0));
    buffer->running_tid = next_tid;
    if (next_tid)
        set_state(simulation, next_tid, RUNNING);
    write_switch_record(simulation, cpu, 0);
}

static void simulate_cpu_tick(struct simulation *simulation, uint32_t cpu)
{
    uint32_t running_tid = simulation->buffers[cpu].running_tid,
             other_tid = 1 + (uint32_t)get_random_below(THREAD_COUNT);
    if (simulation->states[other_tid] == UNSTARTED && running_tid && !get_random_below(3)) {
        write_task_record(simulation, cpu, RECORD_FORK, other_tid);
        set_state(simulation, other_tid, PREEMPTED);
    } else if (simulation->states[other_tid] == BLOCKED && !get_random_below(3)) {
        wake_thread(simulation, cpu, other_tid, simulation->time);
        set_state(simulation, other_tid, WOKEN);
    }
    simulation->time += 5000;
    if (running_tid && get_random_below(3))
        write_sample(simulation, cpu, CLOCK_EVENT_INDEX, simulation->time, nullptr, 0);
    else if (running_tid > 1 && !get_random_below(60))
        switch_threads(simulation, cpu, EXITED);
    else
        switch_threads(simulation, cpu, running_tid && get_random_below(3) ? BLOCKED : PREEMPTED);
    simulation->time += 5000;
}

// Under --overwrite, only the newest records that fit remain, and they are written newest first.
static void drain_buffers(struct simulation *simulation)
{
    struct strbuf *data = &simulation->builder->data;
    for (uint32_t cpu = 0; cpu < CPU_COUNT - (simulation->loss == LOSS_MISSING_CPU); cpu++) {
        struct simulated_buffer *buffer = &simulation->buffers[cpu];
        size_t end = buffer->bytes.length;
        if (simulation->loss != LOSS_OVERWRITE)
            strbuf_append_bytes(data, buffer->bytes.bytes, end);
        for (size_t i = simulation->loss == LOSS_OVERWRITE ? buffer->record_offsets.count : 0; i--;) {
            size_t start = buffer->record_offsets.items[i];
            if (buffer->bytes.length - start <= 8 * BUFFER_SIZE)
                strbuf_append_bytes(data, buffer->bytes.bytes + start, end - start);
            end = start;
        }
        buffer->record_offsets.count = buffer->bytes.length = 0;
    }
    perf_data_builder_add_raw_record(simulation->builder, RECORD_FINISHED_ROUND, 0, nullptr, 0);
}

static void write_metadata(struct simulation *simulation)
{
    const struct recording_style *style = simulation->style;
    struct perf_data_builder *builder = simulation->builder;
    SCOPED(array) ARRAY(uint64_t) index = {};
    builder->event_count = style->has_tracepoints ? 4 : 1;
    builder->cpu_count = CPU_COUNT;
    builder->command_line = format_string("perf record -m 32K %s", style->name);
    ARRAY_PUSH(&index, 0);
    for (uint32_t event = 0; event < builder->event_count; event++) {
        builder->events[event].omitted_fields = style->omitted_fields;
        builder->events[event].is_enabled_late = simulation->loss == LOSS_LATE_START;
        builder->events[event].writes_backward = simulation->loss == LOSS_OVERWRITE;
        for (uint32_t cpu = 0; cpu < CPU_COUNT - (simulation->loss == LOSS_MISSING_CPU); cpu++, index.items[0]++) {
            const uint64_t entry[] = {get_event_id(simulation, event, cpu), cpu, cpu,
                                      style->is_system_wide ? UINT64_MAX : SCHEDULE_PID};
            for (size_t i = 0; i < COUNT_OF(entry); i++)
                ARRAY_PUSH(&index, entry[i]);
        }
    }
    perf_data_builder_add_raw_record(builder, RECORD_ID_INDEX, 0, index.items, index.count);
    if (style->has_tracepoints)
        schedule_add_formats(builder, "", "\"\"");
}

static void write_lost_totals(struct simulation *simulation)
{
    for (uint32_t cpu = 0; cpu < CPU_COUNT && simulation->loss == LOSS_OVERFLOW; cpu++) {
        SCOPED_STRBUF(body);
        strbuf_append_bytes(&body, (uint64_t[]){simulation->buffers[cpu].total_lost_count, 0, 0}, 24);
        add_field(simulation, &body, SAMPLE_CPU, 0);
        add_field(simulation, &body, SAMPLE_IDENTIFIER, simulation->style->has_tracepoints ? 0 : FIRST_ID + cpu);
        perf_data_builder_add_raw_record(simulation->builder, RECORD_LOST_SAMPLES, 0, (const uint64_t *)body.bytes,
                                         body.length / 8);
    }
}

static void damage_file(struct simulation *simulation, size_t metadata_size, const char *path)
{
    struct perf_data_builder *builder = simulation->builder;
    size_t start = builder->data_start + metadata_size, size = builder->data_end - start;
    size_t offset = start + size / 8 + get_random_below(size * 3 / 4);
    if (simulation->loss == LOSS_CORRUPTION)
        memset(builder->file.bytes + offset, 0, 1000 + get_random_below(size / 10));
    write_bytes(path, builder->file.bytes, simulation->loss == LOSS_TRUNCATION ? offset : builder->file.length);
}

static void record_simulation(struct simulation *simulation, const char *path)
{
    SCHEDULE(builder, "test:unused", .host = "h");
    simulation->builder = &builder;
    write_metadata(simulation);
    size_t metadata_size = builder.data.length;
    uint64_t enabled_time = START_TIME + get_random_below(TICK_COUNT / 2) * TICK_NS;
    for (uint32_t cpu = 0; cpu < CPU_COUNT && simulation->loss == LOSS_LATE_START; cpu++)
        simulation->buffers[cpu].enabled_time = enabled_time;
    simulation->time = START_TIME;
    simulation->buffers[0].running_tid = SCHEDULE_PID;
    set_state(simulation, SCHEDULE_PID, RUNNING);
    write_sideband(simulation, 0, RECORD_COMM, MISC_COMM_EXEC, WORDS(PAIR(SCHEDULE_PID, SCHEDULE_PID), 'a'));
    for (uint64_t tick = 1; tick < TICK_COUNT; tick++) {
        simulation->time = START_TIME + tick * TICK_NS;
        for (uint32_t cpu = 0; cpu < CPU_COUNT; cpu++)
            simulate_cpu_tick(simulation, cpu);
        if (!get_random_below(TICKS_PER_ROUND) && simulation->loss != LOSS_OVERWRITE)
            drain_buffers(simulation);
    }
    // This record gives the recording the simulation's end.
    write_task_record(simulation, 0, RECORD_EXIT, 0);
    for (uint32_t tid = 1; tid <= THREAD_COUNT; tid++)
        set_state(simulation, tid, EXITED);
    drain_buffers(simulation);
    write_lost_totals(simulation);
    perf_data_builder_save(&builder, path);
    damage_file(simulation, metadata_size, path);
    for (struct simulated_buffer *buffer = simulation->buffers; buffer < simulation->buffers + CPU_COUNT; buffer++) {
        strbuf_release(&buffer->bytes);
        free(buffer->record_offsets.items);
    }
    simulation->builder = nullptr;
}

// Returns the reported duration of the state.
static double check_state(const struct simulation *simulation, struct csv_table threads, size_t row, const char *column,
                          uint64_t true_ns, bool is_exact)
{
    constexpr double ROUNDING_SECONDS = 1.5e-6;
    double seconds = csv_table_get_number(threads, row, column), true_seconds = (double)true_ns / 1e9;
    if (seconds > true_seconds + ROUNDING_SECONDS || (is_exact && seconds < true_seconds - ROUNDING_SECONDS))
        fail_msg("perf record %s: %s of thread %s is %.6f s, and the true duration is %.6f s", simulation->style->name,
                 column, csv_table_get_cell(threads, row, "TID"), seconds, true_seconds);
    return seconds;
}

// Returns the share of the threads' true lifetimes that has a known state.
static double check_simulation(const struct recording_style *style, enum loss_kind loss)
{
    struct simulation simulation = {style, loss};
    record_simulation(&simulation, "a");
    run_command("finalize -q -force -finalization-mode none -r r a");
    struct csv_table threads = run_csv_report("-r r -R threads");
    bool has_all_switches = style->has_switch_records || style->is_system_wide;
    bool is_exact = loss == LOSS_NONE && has_all_switches;
    double known_seconds = 0, lifetime_seconds = 0;
    for (size_t row = 0; row < threads.row_count; row++) {
        const uint64_t *durations = simulation.durations[(size_t)csv_table_get_number(threads, row, "TID")];
        // A wait without a recorded wakeup lasts until the thread runs.
        bool has_all_wakeups = style->has_tracepoints && style->is_system_wide && loss != LOSS_LATE_START;
        known_seconds += check_state(&simulation, threads, row, "Running Time", durations[RUNNING], is_exact);
        known_seconds += check_state(&simulation, threads, row, "Wait Time",
                                     durations[BLOCKED] + (has_all_wakeups ? 0 : durations[WOKEN]), is_exact);
        known_seconds += check_state(&simulation, threads, row, "Preemption Wait Time",
                                     durations[PREEMPTED] + (style->has_tracepoints ? durations[WOKEN] : 0), is_exact);
        if (is_exact)
            check_state(&simulation, threads, row, "Unknown Time", 0, true);
    }
    for (uint32_t tid = 1; tid <= THREAD_COUNT; tid++)
        for (enum true_state state = RUNNING; state < EXITED; state++)
            lifetime_seconds += (double)simulation.durations[tid][state] / 1e9;
    if (csv_table_sum_column(threads, "Running Time") > 0) {
        struct csv_table concurrency = run_csv_report("-r r -R concurrency");
        for (size_t level = CPU_COUNT + 1; level < concurrency.row_count; level++)
            assert_near(csv_table_get_number(concurrency, level, "Running Time"), 0, 0);
    }
    return known_seconds / lifetime_seconds;
}

// The lower bound on the known share keeps a result of only unknown time from passing.
static void check_loss(enum loss_kind loss, double min_known_share)
{
    for (const struct recording_style *style = styles; style < styles + COUNT_OF(styles); style++) {
        if (loss == LOSS_MISSING_CPU && (style->omitted_fields & SAMPLE_CPU)) // -C adds that field.
            continue;
        double known_share = 0;
        for (int i = 0; i < SCHEDULES_PER_CASE; i++)
            known_share += check_simulation(style, loss) / SCHEDULES_PER_CASE;
        if (known_share < min_known_share && (style->has_switch_records || style->is_system_wide))
            fail_msg("perf record %s: the known share is %.3f, below %.3f", style->name, known_share, min_known_share);
    }
}

TEST(test_without_loss_all_states_are_exact)
{
    check_loss(LOSS_NONE, 0.9999);
}

TEST(test_no_state_is_overstated_after_buffer_overflows)
{
    check_loss(LOSS_OVERFLOW, 0.15);
}

TEST(test_no_state_is_overstated_around_corrupt_bytes)
{
    check_loss(LOSS_CORRUPTION, 0.3);
}

TEST(test_no_state_is_overstated_in_truncated_file)
{
    check_loss(LOSS_TRUNCATION, 0.1);
}

TEST(test_no_state_is_overstated_in_overwritten_buffers)
{
    check_loss(LOSS_OVERWRITE, 0.1);
}

TEST(test_no_state_is_overstated_before_events_are_enabled)
{
    check_loss(LOSS_LATE_START, 0.4);
}

TEST(test_no_state_is_overstated_without_records_of_one_cpu)
{
    check_loss(LOSS_MISSING_CPU, 0.05);
}

RUN_CASES(CASE(test_without_loss_all_states_are_exact), CASE(test_no_state_is_overstated_after_buffer_overflows),
          CASE(test_no_state_is_overstated_around_corrupt_bytes), CASE(test_no_state_is_overstated_in_truncated_file),
          CASE(test_no_state_is_overstated_in_overwritten_buffers),
          CASE(test_no_state_is_overstated_before_events_are_enabled),
          CASE(test_no_state_is_overstated_without_records_of_one_cpu))
