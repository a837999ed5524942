// The invariant for damaged input in every format: the output equals that of the intact file, or a loss is reported.
#include "base/cursor.h"
#include "base/os/file.h"
#include "formats/input.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/trace_builder.h"
#include "tests/support/vtune_builder.h"

constexpr int BLOCK_SIZE = 512;
constexpr int TRIAL_COUNT = 60;
constexpr int SAMPLE_COUNT = 600;

// All that a report could show of an input, whatever the order of its samples.
struct input_snapshot {
    struct sample_sink sink;
    const struct recording *recording;
    ARRAY(uint64_t) samples; // A hash of each.
    uint64_t metadata_hash, period_sum, elapsed_ns;
    bool has_loss;
};

static void input_snapshot_release(struct input_snapshot *snapshot)
{
    free(snapshot->samples.items);
    strbuf_release(&snapshot->sink.range_buffer);
    strbuf_release(&snapshot->sink.callchain_buffer);
}

static void hash_sample(struct sample_sink *sink, const struct raw_sample *sample)
{
    struct input_snapshot *snapshot = (struct input_snapshot *)sink;
    const struct recording *recording = snapshot->recording;
    SCOPED_STRBUF(serialized);
    strbuf_appendf(&serialized, "%s %" PRIu64 " %" PRIu64 " %" PRIx64 " %d %d %d ",
                   recording->events.items[sample->event].name, sample->time, sample->period, sample->ip, sample->pid,
                   sample->tid, sample->cpu);
    strbuf_append_bytes(&serialized, sample->callchain, sample->callchain_length * 8);
    for (uint32_t id = recording->stacks.count ? sample->stack : NO_ID; id != NO_ID;) {
        const struct raw_frame *frame = &recording->frames.rows[recording->stacks.rows[id].frame];
        strbuf_appendf(&serialized, "%s %s %s %u ", frame->module, frame->full_name, frame->file, frame->line);
        id = recording->stacks.rows[id].caller;
    }
    for (size_t i = 0; sample->user_state && i < sample->user_state->stack_word_count; i++)
        strbuf_appendf(&serialized, "%" PRIx64 " ", sample->user_state->stack_words[i].value);
    snapshot->period_sum += sample->period;
    ARRAY_PUSH(&snapshot->samples, hash128_compute(serialized.bytes, serialized.length).low);
}

static uint64_t hash_metadata(const struct recording *recording)
{
    SCOPED_STRBUF(serialized);
    strbuf_appendf(&serialized, "%s %" PRIu64 " %" PRIu64 " %" PRIu64, recording->host ? recording->host : "",
                   recording->first_time, recording->last_time, recording->reference_frequency_hz);
    ARRAY_EACH(change, &recording->sideband_events)
        strbuf_appendf(&serialized, " %d %s %s %" PRIx64, change->tid, change->name, change->mapping.path,
                       change->mapping.start);
    return hash128_compute(serialized.bytes, serialized.length).low;
}

static struct input_snapshot read_snapshot(const char *path)
{
    struct input_snapshot snapshot = {.sink.add_sample = hash_sample};
    SCOPED_VALUE(input_list) struct input_list list = {};
    SCOPED(recording) struct recording *recording = nullptr;
    SCOPED(error) struct error *err = input_list_add_path(&list, path);
    err = err ? err : input_open(list.inputs.items, &(struct read_options){.temp_dir = "."}, &recording);
    if ((snapshot.has_loss = err))
        return snapshot;
    snapshot.recording = recording;
    for (size_t part = 0; part < recording->range_count; part++)
        recording->read_sample_range(recording->reader, part, &snapshot.sink);
    if (recording->finish_reader)
        recording->finish_reader(recording->reader);
    ARRAY_EACH(entry, &recording->diagnostics.entries)
        snapshot.has_loss |= entry->kind->severity == SEVERITY_LOSS;
    snapshot.metadata_hash = hash_metadata(recording);
    snapshot.elapsed_ns = recording->last_time - recording->first_time;
    snapshot.recording = nullptr;
    ARRAY_SORT_BY_FIRST(&snapshot.samples);
    return snapshot;
}

// Returns the number of samples in `answer` that are not in `other_data`.
static size_t count_unmatched_samples(const struct input_snapshot *snapshot, const struct input_snapshot *other_data)
{
    size_t unmatched_count = 0, next = 0;
    ARRAY_EACH(sample, &snapshot->samples) {
        while (next < other_data->samples.count && other_data->samples.items[next] < *sample)
            next++;
        if (next < other_data->samples.count && other_data->samples.items[next] == *sample)
            next++;
        else
            unmatched_count++;
    }
    return unmatched_count;
}

enum damage { ZEROED, RANDOMIZED, REPEATED, OVERWRITTEN, SWAPPED, DROPPED, DAMAGE_COUNT };

static void write_damaged(const char *path, struct strbuf intact_file, enum damage damage)
{
    size_t blocks = intact_file.length / BLOCK_SIZE, size = (1 + get_random_below(MIN(blocks / 2, 4))) * BLOCK_SIZE;
    size_t block_count = intact_file.length / size, first = get_random_below(block_count),
           second = (first + 1 + get_random_below(block_count - 1)) % block_count;
    const char *block = intact_file.bytes + first * size, *other_data = intact_file.bytes + second * size;
    SCOPED_STRBUF(file);
    strbuf_append_bytes(&file, intact_file.bytes, first * size);
    for (size_t i = 0; damage <= RANDOMIZED && i < size; i++)
        strbuf_append_char(&file, (char)(damage == RANDOMIZED ? get_random_below(256) : 0));
    for (int copy = 0; damage == REPEATED && copy < 2; copy++)
        strbuf_append_bytes(&file, block, size);
    if (damage == OVERWRITTEN || damage == SWAPPED)
        strbuf_append_bytes(&file, other_data, size);
    strbuf_append_bytes(&file, block + size, intact_file.length - (first + 1) * size);
    if (damage == SWAPPED)
        memcpy(file.bytes + second * size, block, size);
    write_bytes(path, file.bytes, file.length);
}

// The damage that a format cannot detect, as docs/recovery.md lists it.
enum undetectable_damage {
    DETECTS_ALL = 0,
    MISSES_SWAPS = 1,        // Of blocks whose boundaries split records at equal offsets, which splices four records.
    MISSES_DROPS = 2,        // It states no size, so a drop of whole records leaves no trace.
    MISSES_TEXT_CHANGES = 4, // It has no checksum, and any bytes are valid in the name of a thread or module.
};

static void check_damage_invariant(const char *input, const char *file, unsigned undetectable_kinds)
{
    struct strbuf intact_file = read_bytes(file);
    SCOPED_VALUE(input_snapshot) struct input_snapshot intact_snapshot = read_snapshot(input);
    size_t loss_count = 0;
    assert_false(intact_snapshot.has_loss);
    assert_true(intact_snapshot.samples.count >= SAMPLE_COUNT);
    for (int trial = 0; trial < TRIAL_COUNT * DAMAGE_COUNT; trial++) {
        enum damage damage = (enum damage)(trial % DAMAGE_COUNT);
        if (damage == DROPPED && (undetectable_kinds & MISSES_DROPS))
            continue;
        write_damaged(file, intact_file, damage);
        SCOPED_VALUE(input_snapshot) struct input_snapshot damaged_snapshot = read_snapshot(input);
        size_t unmatched_count = count_unmatched_samples(&damaged_snapshot, &intact_snapshot),
               missing_count = count_unmatched_samples(&intact_snapshot, &damaged_snapshot);
        size_t max_spliced_count = damage == SWAPPED && (undetectable_kinds & MISSES_SWAPS) ? 4 : 0;
        bool is_same = unmatched_count == missing_count && unmatched_count <= max_spliced_count &&
                       damaged_snapshot.elapsed_ns == intact_snapshot.elapsed_ns &&
                       (damaged_snapshot.metadata_hash == intact_snapshot.metadata_hash ||
                        (undetectable_kinds & MISSES_TEXT_CHANGES));
        if (!is_same && !damaged_snapshot.has_loss)
            fail_msg("%s, trial %d, damage %d: %zu extra and %zu missing samples, %" PRIu64 " ns elapsed, and no loss",
                     file, trial, damage, unmatched_count, missing_count, damaged_snapshot.elapsed_ns);
        loss_count += damaged_snapshot.has_loss;
    }
    assert_true(loss_count > 0);
    write_bytes(file, intact_file.bytes, intact_file.length);
}

static void add_samples(struct perf_data_builder *builder, size_t count, bool has_fixed_size)
{
    perf_data_builder_add_comm(builder, 1, 1, "app", true);
    MAP(builder, .start = 0x400000, .size = 0x10000, .path = "/gone/app");
    for (size_t i = 0; i < count; i++) {
        uint64_t callers[] = {0x400100 + get_random_below(64), 0x400200, 0x400300, 0};
        SAMPLE(builder, .ip = 0x400000 + get_random_below(4096),
               .callers = callers + (has_fixed_size ? 3 : get_random_below(4)));
    }
}

TEST(test_perf_file_damage_is_harmless_or_reported)
{
    for (unsigned form = 0; form < 8; form++) {
        PERF_DATA_BUILDER(builder, .is_pipe = form & 1, .compressed_type = form & 2 ? RECORD_COMPRESSED2 : 0,
                          .host = "node");
        add_samples(&builder, SAMPLE_COUNT, form & 4);
        perf_data_builder_save(&builder, format_string("form-%u", form));
        check_damage_invariant(format_string("form-%u", form), format_string("form-%u", form),
                               MISSES_SWAPS | (builder.is_pipe ? MISSES_DROPS : 0));
    }
}

TEST(test_compressed_and_thread_file_damage_is_harmless_or_reported)
{
    static const char *const tools[] = {"gzip", "xz", "zstd"};
    PERF_DATA_BUILDER(builder, .host = "node");
    PERF_DATA_BUILDER(header, .host = "node");
    add_samples(&builder, SAMPLE_COUNT, false);
    perf_data_builder_save(&builder, "whole");
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        require_program(tools[i]);
        run_checked("%s -c whole >packed", tools[i]);
        check_damage_invariant("packed", "packed", DETECTS_ALL);
    }
    run_checked("mkdir threads");
    perf_data_builder_add_record(&header, RECORD_FINISHED_INIT, nullptr, 0);
    perf_data_builder_save(&header, "threads/data");
    write_bytes("threads/data.0", builder.data.bytes, builder.data.length);
    check_damage_invariant("threads", "threads/data.0", MISSES_SWAPS | MISSES_DROPS);
}

TEST(test_vtune_sample_file_damage_is_harmless_or_reported)
{
    build_vtune_directory("v");
    for (int version = 6; version <= 7; version++) {
        build_tb_file((struct tb_spec){version, "/x/app", .sample_count = SAMPLE_COUNT}, "v/data.0/a.tb6");
        check_damage_invariant("v", "v/data.0/a.tb6", MISSES_SWAPS);
    }
}

#define SWITCH_FILE "v/data.0/1-7.0-7.0.cs"

// One thread that runs for 8 ms of every 10. On Windows, its counter is in cycles and it has context switches.
static void build_trace_files(struct trace_builder *builder)
{
    constexpr uint64_t MODULE_SIZE = 0x1000;
    constexpr uint64_t MODULE_COUNT = 300;
    uint64_t end_ticks = AT_MS(10 * SAMPLE_COUNT + 5);
    trace_builder_begin_process(builder, "collector", TRACE_START);
    trace_builder_save(builder, "v/data.0/systemcollector-1-node.sc");
    trace_builder_begin_process(builder, "app", TRACE_START);
    for (uint64_t i = 1; i <= MODULE_COUNT; i++)
        MODULE(builder, TRACE_START + i, i * MODULE_SIZE, (i + 1) * MODULE_SIZE - 1, 0,
               format_string("/gone/%" PRIx64, get_random_below(UINT32_MAX)));
    trace_builder_add_end_record(builder, end_ticks);
    trace_builder_save(builder, PROCESS_FILE);
    trace_builder_begin_thread(builder, TRACE_START);
    for (uint64_t i = 1; i < SAMPLE_COUNT; i += 2)
        trace_builder_add_call(builder, AT_MS(10 * i), 0x6b,
                               format_string("name-%" PRIx64, get_random_below(UINT32_MAX)), 0);
    trace_builder_add_end_record(builder, end_ticks);
    trace_builder_save(builder, THREAD_FILE);
    trace_builder_add_sample(builder, TRACE_START, 0, 0);
    for (uint64_t i = 1; i <= SAMPLE_COUNT; i++) {
        uint64_t ip = MODULE_SIZE + get_random_below(MODULE_COUNT * MODULE_SIZE);
        trace_builder_add_sample(builder, AT_MS(10 * i) + get_random_below(MS(1)),
                                 MS(8 * i) * (builder->is_windows ? 200 : 1), ip);
        STACK(builder, .ip = ip, .sp = 0x7000, .frame_pointer = 0x7010, .is_delta = i > 1,
              .words = STACK_WORDS({0x7018, MODULE_SIZE + get_random_below(0x10000), true}, {0x7108, 0x1020, true}));
    }
    trace_builder_save(builder, AUX_FILE);
    for (uint64_t i = 0; builder->is_windows && i < SAMPLE_COUNT; i++) {
        uint64_t start_ticks = AT_MS(10 * i + 1) + get_random_below(MS(1));
        trace_builder_add_run_interval(builder, start_ticks, start_ticks + MS(8));
    }
    if (builder->is_windows)
        trace_builder_save(builder, SWITCH_FILE);
}

// Damage never adds samples, CPU time or elapsed time. A sample after a gap may get up to one interval.
static void assert_not_inflated(const struct input_snapshot *actual, const struct input_snapshot *intact)
{
    assert_in_range(actual->samples.count, 0, intact->samples.count);
    assert_in_range(actual->period_sum, 0, intact->period_sum + intact->period_sum / 50);
    assert_in_range(actual->elapsed_ns, 0, intact->elapsed_ns + NANOSECONDS_PER_SECOND);
}

TEST(test_vtune_trace_damage_is_harmless_or_reported)
{
    static const char *const paths[] = {PROCESS_FILE, THREAD_FILE, (AUX_FILE), SWITCH_FILE};
    for (unsigned form = 0; form < 4; form++) {
        TRACE_BUILDER(builder, .compression = form & 1 ? TRACE_COMPRESSION_ZLIB : TRACE_COMPRESSION_ZSTD,
                      .is_windows = form & 2, .block_size = 6000);
        build_trace_files(&builder);
        SCOPED_VALUE(input_snapshot) struct input_snapshot intact = read_snapshot("v");
        // Linux has no switches, and the other files are read in the same way on both systems.
        for (size_t i = builder.is_windows ? 2 : 0; i < (builder.is_windows ? 4 : 3); i++) {
            check_damage_invariant("v", paths[i],
                                   builder.compression == TRACE_COMPRESSION_ZSTD && i < 2 ? MISSES_TEXT_CHANGES
                                                                                          : DETECTS_ALL);
            struct strbuf original = read_bytes(paths[i]);
            for (int trial = 0; trial < TRIAL_COUNT * 2; trial++) {
                write_damaged(paths[i], original, (enum damage)(trial % DAMAGE_COUNT));
                SCOPED_VALUE(input_snapshot) struct input_snapshot actual = read_snapshot("v");
                assert_not_inflated(&actual, &intact);
            }
            write_bytes(paths[i], original.bytes, original.length);
        }
    }
}

// Writes the blocks of the trace file `original` in the order of the digits in `indexes`.
static void write_trace_blocks(const char *path, struct strbuf original, const char *indexes)
{
    constexpr size_t MAGIC_SIZE = 8;
    struct cursor bytes = cursor_create(original.bytes, original.length, HOST_IS_BIG_ENDIAN);
    SCOPED(array) ARRAY(size_t) offsets = {};
    for (size_t offset = MAGIC_SIZE; offset < original.length; offset += 4 + cursor_read_u32_at(bytes, offset + 4))
        ARRAY_PUSH(&offsets, offset);
    ARRAY_PUSH(&offsets, original.length);
    assert_int_equal(offsets.count, 5);
    SCOPED_STRBUF(file);
    strbuf_append_bytes(&file, original.bytes, MAGIC_SIZE);
    for (; *indexes; indexes++) {
        const size_t *offset = &offsets.items[*indexes - '0'];
        strbuf_append_bytes(&file, original.bytes + offset[0], offset[1] - offset[0]);
    }
    write_bytes(path, file.bytes, file.length);
}

// Every block still decompresses, so only the records can show this damage.
TEST(test_complete_trace_blocks_that_are_repeated_moved_or_dropped_are_loss)
{
    static const struct {
        const char *indexes;
        bool has_all_blocks;
    } orders[] = {{"00123", true}, {"01230123", true}, {"1023", true}, {"0213", true}, {"3210", true},
                  {"123", false},  {"023", false},     {"03", false},  {"0023", false}};
    for (unsigned form = 0; form < 6; form++) {
        const char *path = form < 4 ? AUX_FILE : SWITCH_FILE;
        TRACE_BUILDER(builder, .compression = form & 1 ? TRACE_COMPRESSION_ZLIB : TRACE_COMPRESSION_ZSTD,
                      .is_windows = form >= 2, .block_size = form < 4 ? 13000 : 4500);
        build_trace_files(&builder);
        struct strbuf original = read_bytes(path);
        SCOPED_VALUE(input_snapshot) struct input_snapshot intact = read_snapshot("v");
        assert_false(intact.has_loss);
        for (size_t i = 0; i < COUNT_OF(orders); i++) {
            write_trace_blocks(path, original, orders[i].indexes);
            SCOPED_VALUE(input_snapshot) struct input_snapshot actual = read_snapshot("v");
            if (!actual.has_loss)
                fail_msg("form %u, blocks %s: no loss is reported", form, orders[i].indexes);
            assert_not_inflated(&actual, &intact);
            if (orders[i].has_all_blocks || form >= 4) {
                assert_int_equal(actual.samples.count, SAMPLE_COUNT);
                assert_true(actual.period_sum > intact.period_sum - MS(20));
            } else {
                assert_true(actual.period_sum <= MS(8) * actual.samples.count + MS(10));
            }
            if (strlen(orders[i].indexes) > 4)
                assert_int_equal(count_unmatched_samples(&actual, &intact), 0);
        }
    }
}

TEST(test_vtune_database_damage_is_harmless_or_reported)
{
    build_dicer_database("old", 102, true);
    edit_dicer_database("old", "WITH RECURSIVE n(i) AS (SELECT 5 UNION ALL SELECT i + 1 FROM n WHERE i < 600) "
                               "INSERT INTO samples SELECT i * 1e10, 1e7, 2e6, 1 + i % 3, 1 FROM n");
    check_damage_invariant("old", "old/sqlite-db/dicer.db", MISSES_SWAPS);
    build_dicer_database("new", 211, false);
    build_side_files("new", SAMPLE_COUNT, 1, 3);
    check_damage_invariant("new", "new/sqlite-db/pmu_data/end_tsc/0", DETECTS_ALL);
}

TEST(test_corrupt_event_list_is_reported_as_loss)
{
    PERF_DATA_BUILDER(builder, .events = {{TYPE_RAW, 1, .name = "E1"}}, .event_count = 1);
    SCOPED_STRBUF(map);
    add_samples(&builder, SAMPLE_COUNT, true);
    build_vtune_directory("v");
    perf_data_builder_save(&builder, "v/data.0/7.perf");
    for (int i = 0; i < 90; i++)
        strbuf_appendf(&map, "%d;cpu/event=0x%x,name='E%d'/uk;E%d;%d\n", i, i, i, i, i / 4);
    write_text("v/data.0/map.events", format_string("%smode=4\n", map.bytes));
    check_damage_invariant("v", "v/data.0/map.events", DETECTS_ALL);
    expect_status(3, "map.events", "mv v/data.0/map.events v/data.0/sep.events; finalize -strict v");
}

TEST(test_duplicated_block_loses_no_samples)
{
    PERF_DATA_BUILDER(builder, .host = "node");
    add_samples(&builder, SAMPLE_COUNT, false);
    perf_data_builder_save(&builder, "whole");
    SCOPED_VALUE(input_snapshot) struct input_snapshot intact = read_snapshot("whole");
    for (int trial = 0; trial < 200; trial++) {
        size_t start = trial % 4 ? builder.data_start + get_random_below(builder.data.length / 2) : 0;
        size_t end = MAX(start, builder.data_start) + BLOCK_SIZE + get_random_below(builder.data.length / 4);
        SCOPED_STRBUF(file);
        strbuf_append_bytes(&file, builder.file.bytes, end);
        strbuf_append_bytes(&file, builder.file.bytes + start, builder.file.length - start);
        write_bytes("twice", file.bytes, file.length);
        SCOPED_VALUE(input_snapshot) struct input_snapshot damaged_snapshot = read_snapshot("twice");
        if (count_unmatched_samples(&damaged_snapshot, &intact) ||
            count_unmatched_samples(&intact, &damaged_snapshot) || !damaged_snapshot.has_loss)
            fail_msg("bytes %zu-%zu twice: %zu samples", start, end, damaged_snapshot.samples.count);
    }
    assert_string_equal(format_sample_counts("twice", "host,module"), "node=app=600");
}

TEST(test_concatenated_recordings_use_their_own_events)
{
    for (unsigned form = 0; form < 12; form++) {
        PERF_DATA_BUILDER(first, .is_pipe = form % 3 == 1, .is_killed = form % 3 == 2, .host = "one");
        PERF_DATA_BUILDER(second, .is_pipe = form & 1, .events = {{TYPE_SOFTWARE, 2}}, .event_count = 1,
                          .time = 1000000000);
        add_samples(&first, 30, true);
        add_samples(&second, 20, true);
        perf_data_builder_save(&first, "a");
        perf_data_builder_save(&second, "b");
        bool is_truncated = form >= 6;
        write_bytes("a", first.file.bytes, is_truncated ? first.data_end - 12 : first.file.length);
        expect_status(3, "another recording", "cat a b | finalize -strict -force -r r -");
        struct csv_table csv = run_csv_report("-r r -R hw-events -group-by module");
        assert_near(csv_table_sum_column(csv, "Hardware Event Count:cpu-clock"), is_truncated ? 29e6 : 30e6, 0);
        assert_near(csv_table_sum_column(csv, "Hardware Event Count:page-faults"), 20e6, 0);
    }
}

TEST(test_outlier_time_or_period_is_dropped_and_reported)
{
    constexpr int TIME_FIELD = 32;
    constexpr int PERIOD_FIELD = 48;
    static const struct {
        size_t sample, field;
        uint64_t value;
    } faults[] = {{0, TIME_FIELD, UINT64_C(1) << 60},
                  {50, TIME_FIELD, UINT64_C(1) << 40},
                  {99, TIME_FIELD, UINT64_C(1) << 55},
                  {50, PERIOD_FIELD, UINT64_C(1) << 33},
                  {0, PERIOD_FIELD, UINT64_C(1) << 50}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        PERF_DATA_BUILDER(builder, 0);
        add_samples(&builder, 100, true);
        size_t size = builder.sample_ends.items[1] - builder.sample_ends.items[0];
        memcpy(builder.data.bytes + builder.sample_ends.items[faults[i].sample] - size + faults[i].field,
               &faults[i].value, 8);
        perf_data_builder_save(&builder, "perf.data");
        expect_status(3, "no valid records", "finalize -strict -force -r r perf.data");
        assert_near(csv_table_sum_column(run_csv_report("-r r"), "CPU Time"), 0.099, 1e-9);
        assert_contains(run_checked("report -r r -R summary"),
                        i == 2 ? "Elapsed Time: 0.099s" : "Elapsed Time: 0.100s");
    }
}

TEST(test_corrupt_feature_is_not_used)
{
    PERF_DATA_BUILDER(builder, .host = "node", .architecture = "x86_64");
    add_samples(&builder, 5, true);
    perf_data_builder_save(&builder, "perf.data");
    memset(builder.file.bytes + builder.file.length - 8, 0xa5, 8);
    write_bytes("perf.data", builder.file.bytes, builder.file.length);
    expect_status(3, "lost: architecture", "finalize -strict -r r perf.data");
    assert_string_equal(format_sample_counts("r", "host"), "node=5");
}

// The prescan starts at 2 MiB, and covers 8 MiB in each batch, in blocks of 512 KiB.
constexpr int LARGE_THREAD_COUNT = 40;
constexpr int SAMPLES_PER_THREAD = 2000;
constexpr int LARGE_SAMPLE_COUNT = LARGE_THREAD_COUNT * SAMPLES_PER_THREAD;
constexpr int FIRST_TID = 100;

// Finalizes perf.data serially and in parallel. Both results must have exactly the samples that are not `is_lost`.
static void assert_jobs_recover_samples(const bool *is_lost)
{
    const char *serial_messages = expect_status(3, "", "finalize -strict -force -jobs 1 -r r perf.data").err;
    run_checked("report -r r -R samples -format csv >serial.csv");
    assert_string_equal(expect_status(3, "", "finalize -strict -force -jobs 4 -r r perf.data").err, serial_messages);
    run_checked("report -r r -R samples -format csv | cmp - serial.csv");
    struct csv_table threads = run_csv_report("-r r -group-by tid -show-as samples");
    assert_int_equal(threads.row_count, LARGE_THREAD_COUNT);
    for (int thread = 0; thread < LARGE_THREAD_COUNT; thread++) {
        int expected_count = 0;
        for (int i = thread; i < LARGE_SAMPLE_COUNT; i += LARGE_THREAD_COUNT)
            expected_count += !is_lost[i];
        assert_string_equal(csv_table_find_cell(threads, format_string("%d", FIRST_TID + thread), "Samples"),
                            format_string("%d", expected_count));
    }
}

TEST(test_large_damaged_file_yields_same_samples_for_any_job_count)
{
    constexpr size_t HOLE_INTERVAL = 1 << 20;
    constexpr size_t MAX_DEPTH = 24;
    uint64_t callchain[MAX_DEPTH + 1] = {};
    for (size_t i = 0; i < MAX_DEPTH; i++)
        callchain[i] = 0x400100 + 16 * i;
    PERF_DATA_BUILDER(builder, .host = "node");
    MAP(&builder, .start = 0x400000, .size = 0x10000, .path = "/gone/app");
    for (uint32_t i = 0; i < LARGE_SAMPLE_COUNT; i++)
        SAMPLE(&builder, .tid = FIRST_TID + i % LARGE_THREAD_COUNT, .ip = 0x400000 + get_random_below(256),
               .callers = callchain + get_random_below(MAX_DEPTH));
    perf_data_builder_save(&builder, "perf.data");
    assert_true(builder.data.length > 10 << 20);
    const size_t *sample_ends = builder.sample_ends.items;
    char *data = builder.file.bytes + builder.data_start;
    bool *is_lost = allocate_zeroed(LARGE_SAMPLE_COUNT * sizeof *is_lost);

    // One hole in each MiB, of zeros and of random bytes alternately. The third is larger than a prescan block.
    for (size_t first = 0, hole = 1; hole <= 10; hole++) {
        while (sample_ends[first] < hole * HOLE_INTERVAL)
            first++;
        size_t count = hole == 3 ? 4000 : 1 + get_random_below(200);
        for (size_t offset = sample_ends[first - 1]; offset < sample_ends[first + count - 1]; offset++)
            data[offset] = (char)(hole % 2 ? 0 : get_random_below(256));
        memset(is_lost + first, true, count);
    }
    write_bytes("perf.data", builder.file.bytes, builder.file.length);
    assert_jobs_recover_samples(is_lost);

    // The same file, truncated inside a record.
    size_t complete_count = LARGE_SAMPLE_COUNT / 2;
    memset(is_lost + complete_count, true, LARGE_SAMPLE_COUNT - complete_count);
    write_bytes("perf.data", builder.file.bytes, builder.data_start + sample_ends[complete_count] - 5);
    assert_jobs_recover_samples(is_lost);
}

RUN_CASES(CASE(test_large_damaged_file_yields_same_samples_for_any_job_count),
          CASE(test_perf_file_damage_is_harmless_or_reported),
          CASE(test_compressed_and_thread_file_damage_is_harmless_or_reported),
          CASE(test_vtune_sample_file_damage_is_harmless_or_reported),
          CASE(test_vtune_trace_damage_is_harmless_or_reported),
          CASE(test_complete_trace_blocks_that_are_repeated_moved_or_dropped_are_loss),
          CASE(test_vtune_database_damage_is_harmless_or_reported), CASE(test_corrupt_event_list_is_reported_as_loss),
          CASE(test_duplicated_block_loses_no_samples), CASE(test_concatenated_recordings_use_their_own_events),
          CASE(test_outlier_time_or_period_is_dropped_and_reported), CASE(test_corrupt_feature_is_not_used))
