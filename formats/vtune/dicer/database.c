// dicer.db, which VTune's own finalization writes.
#include "formats/vtune/dicer/database.h"

#include "base/os/file.h"
#include "formats/raw_file.h"
#include "formats/vtune/event_map.h"
#include "formats/vtune/internal.h"

constexpr int SAMPLES_PER_RANGE = 1 << 16;
constexpr int CPU_LIMIT = 1 << 16;
constexpr int SAMPLE_LIMIT = 1 << 28;
constexpr int64_t UNIX_TIME_OF_2008_NS = INT64_C(1199145600) * NANOSECONDS_PER_SECOND;

struct error *dicer_run_query(struct dicer_reader *reader, const char *sql, dicer_row_visitor *visitor, void *context)
{
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    int code = sqlite3_prepare_v2(reader->database, sql, -1, &statement, nullptr);
    while (statement && (code = sqlite3_step(statement)) == SQLITE_ROW)
        visitor(context, statement);
    bool is_corruption_ignored = statement && code == SQLITE_CORRUPT && reader->allows_corruption;
    reader->corrupt_row_count += is_corruption_ignored;
    return code == SQLITE_DONE || is_corruption_ignored ? nullptr
                                                        : database_make_error(reader->database, "read", reader->path);
}

struct error *dicer_run_optional_query(struct dicer_reader *reader, const char *sql, dicer_row_visitor *visitor,
                                       void *context)
{
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    if (sqlite3_prepare_v2(reader->database, sql, -1, &statement, nullptr) == SQLITE_ERROR)
        return nullptr;
    return dicer_run_query(reader, sql, visitor, context);
}

static bool is_pause_marker(const struct dicer_reader *reader, const struct dicer_sample *sample)
{
    return sample->is_timer && sample->context_id != NO_ID &&
           reader->contexts.rows[sample->context_id].has_null_address &&
           vtune_pauses_has_overlap(&reader->pauses, sample->time - MIN(sample->time, sample->period), sample->time);
}

void dicer_add_sample_row(struct dicer_reader *reader, int64_t time, int64_t period, int64_t context_row,
                          int64_t thread_row, bool is_timer)
{
    struct dicer_sample sample = {.time = dicer_convert_ticks_to_ns(time),
                                  .period = (uint64_t)MAX(period, 0),
                                  .context_id =
                                      ID_FIND(&reader->contexts, &(struct dicer_sample_context){.row = context_row}),
                                  .thread = ID_FIND(&reader->threads, &(struct dicer_thread){.row = thread_row}),
                                  .is_timer = is_timer};
    reader->corrupt_row_count +=
        (sample.context_id == NO_ID && context_row >= 0) || (sample.thread == NO_ID && thread_row >= 0);
    struct dicer_event *event = sample.context_id == NO_ID || is_timer
                                    ? nullptr
                                    : &reader->events.items[reader->contexts.rows[sample.context_id].event];
    if (event && !event->is_sampled)
        event->whole_run_count = add_saturating(event->whole_run_count, sample.period);
    else if (is_pause_marker(reader, &sample))
        reader->paused_cpu_ns = add_saturating(reader->paused_cpu_ns, sample.period);
    else if (reader->samples.count < SAMPLE_LIMIT)
        ARRAY_PUSH(&reader->samples, sample);
}

static void read_sample(void *context, sqlite3_stmt *row)
{
    struct dicer_reader *reader = context;
    reader->corrupt_row_count += sqlite3_column_int(row, 5);
    dicer_add_sample_row(reader, sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                         dicer_get_foreign_key(row, 2), dicer_get_foreign_key(row, 3), sqlite3_column_int(row, 4));
}

// Rows are ordered by pid, then by process start time. A second process row with the same pid is an exec.
static void read_thread(void *context, sqlite3_stmt *row)
{
    struct dicer_reader *reader = context;
    struct recording *recording = reader->recording;
    struct dicer_thread thread = {sqlite3_column_int64(row, 0), sqlite3_column_int(row, 1), sqlite3_column_int(row, 2)};
    const struct sideband_event *last_event =
        recording->sideband_events.count ? &ARRAY_LAST(&recording->sideband_events) : nullptr;
    struct sideband_event sideband_event = {
        .time = last_event && last_event->pid == thread.pid
                    ? MAX(dicer_convert_ticks_to_ns(sqlite3_column_int64(row, 5)), 1)
                    : 1,
        .kind = SIDEBAND_EXEC,
        .pid = thread.pid,
        .tid = thread.pid,
        .parent_pid = sqlite3_column_int(row, 6), // The dd_process rowid, compared with the next row's.
        .name = string_pool_add(&recording->strings, database_get_text(row, 3))};
    if (last_event && last_event->pid == thread.pid && last_event->parent_pid == sideband_event.parent_pid)
        sideband_event.time = last_event->time;
    else
        recording_add_sideband_event(recording, sideband_event);
    const char *name = database_get_text(row, 4), *suffix = strstr(name, " (TID: ");
    sideband_event.kind = SIDEBAND_COMM;
    sideband_event.tid = thread.tid;
    sideband_event.name =
        string_pool_add_bytes(&recording->strings, name, suffix ? (size_t)(suffix - name) : strlen(name));
    recording_add_sideband_event(recording, sideband_event);
    ID_INTERN(&reader->threads, &thread);
}

static void read_time_range(void *context, sqlite3_stmt *row)
{
    struct recording *recording = ((struct dicer_reader *)context)->recording;
    recording_extend_time_range(recording, dicer_convert_ticks_to_ns(sqlite3_column_int64(row, 0)));
    recording_extend_time_range(recording, dicer_convert_ticks_to_ns(sqlite3_column_int64(row, 1)));
}

static void read_frequency(void *context, sqlite3_stmt *row)
{
    struct recording *recording = ((struct dicer_reader *)context)->recording;
    recording->reference_frequency_hz = (uint64_t)MAX(sqlite3_column_int64(row, 0), 0);
}

static void read_package(void *context, sqlite3_stmt *row)
{
    struct recording *recording = ((struct dicer_reader *)context)->recording;
    int64_t cpu = sqlite3_column_int64(row, 0);
    if (cpu < 0 || cpu >= CPU_LIMIT)
        return;
    while (recording->package_by_cpu.count <= (size_t)cpu)
        ARRAY_PUSH(&recording->package_by_cpu, -1);
    recording->package_by_cpu.items[cpu] = sqlite3_column_int(row, 1);
}

// dd_callsite.type_cs refers to the frame whose function type determines the time class.
static const char time_class_query[] =
    "SELECT s.rowid, f.type FROM dd_sample s LEFT JOIN dd_callsite c ON c.rowid = s.callsite "
    "LEFT JOIN dd_callsite t ON t.rowid = c.type_cs LEFT JOIN dd_code_location l ON l.rowid = t.code_loc "
    "LEFT JOIN dd_function_range r ON r.rowid = l.func_range LEFT JOIN dd_function_instance i ON i.rowid = r.func_inst "
    "LEFT JOIN dd_function f ON f.rowid = i.function";

static void read_time_class(void *context, sqlite3_stmt *row)
{
    constexpr int TYPE_OVERHEAD = 2;
    constexpr int TYPE_SYNC = 5;
    constexpr int TYPE_SYSTEM_OVERHEAD = 6;
    struct dicer_reader *reader = context;
    uint32_t id = ID_FIND(&reader->contexts, &(struct dicer_sample_context){.row = sqlite3_column_int64(row, 0)});
    int type = sqlite3_column_int(row, 1);
    bool is_overhead = type == TYPE_OVERHEAD || type == TYPE_SYSTEM_OVERHEAD;
    if (id != NO_ID)
        reader->contexts.rows[id].time_class = is_overhead         ? DICER_OVERHEAD
                                               : type == TYPE_SYNC ? DICER_SPIN
                                                                   : DICER_EFFECTIVE;
}

static void add_time_class_labels(struct dicer_reader *reader)
{
    static const char *const names[] = {[DICER_EFFECTIVE] = TIME_CLASS_EFFECTIVE,
                                        [DICER_SPIN] = TIME_CLASS_SPIN,
                                        [DICER_OVERHEAD] = TIME_CLASS_OVERHEAD};
    reader->class_key = recording_add_attribute(reader->recording, LABEL_TIME_CLASS);
    for (uint64_t class = DICER_EFFECTIVE; class < COUNT_OF(names); class++)
        ID_INTERN(&reader->recording->label_texts, &(struct raw_label_text){reader->class_key, class, names[class]});
}

static void set_row_found(void *is_found, sqlite3_stmt *row)
{
    *(bool *)is_found = row;
}

// An analysis may omit either view. A view that exists but cannot be read is an error.
[[nodiscard]] static struct error *read_view(struct dicer_reader *reader, bool is_timer)
{
    const char *view = is_timer ? "cpu_data" : "pmu_data";
    SCOPED(memory) char *existence_query = string_format("SELECT 1 FROM sqlite_master WHERE name = '%s'", view);
    SCOPED(memory)
    char *sample_query =
        string_format("SELECT d.end_tsc, %s, d.attr, b.dd_thread, %d, d.__bucket_idx > 0 AND b.rowid IS NULL "
                      "FROM %s d LEFT JOIN dd_band b ON b.rowid = d.__bucket_idx",
                      is_timer ? "(d.duration + 5) / 10" : "d.count", is_timer, view);
    bool is_present = false;
    TRY(dicer_run_query(reader, existence_query, set_row_found, &is_present));
    return is_present ? dicer_run_query(reader, sample_query, read_sample, reader) : nullptr;
}

// Some results have the same hardware samples in the side files and in pmu_data, so only one source is read.
[[nodiscard]] static struct error *read_samples(struct dicer_reader *reader)
{
    bool has_side_rows = false;
    SCOPED(error) struct error *err = dicer_read_side_files(reader, &has_side_rows);
    if (err && !reader->allows_corruption)
        return TAKE(err);
    reader->corrupt_row_count += err != nullptr;
    if (!has_side_rows)
        TRY(read_view(reader, false));
    size_t hardware_sample_count = reader->samples.count;
    TRY(read_view(reader, true));
    reader->clock_event = (uint32_t)reader->recording->events.count;
    if (reader->samples.count > hardware_sample_count)
        ARRAY_PUSH(&reader->recording->events, (struct raw_event){"CPU_TIME", "CPU_TIME", ROLE_CLOCK, 0});
    return nullptr;
}

static void add_pause(void *context, sqlite3_stmt *row)
{
    struct dicer_reader *reader = context;
    ARRAY_PUSH(&reader->pauses, (struct vtune_pause){dicer_convert_ticks_to_ns(sqlite3_column_int64(row, 0)),
                                                     dicer_convert_ticks_to_ns(sqlite3_column_int64(row, 1))});
}

static void set_null_address_flag(void *context, sqlite3_stmt *row)
{
    struct dicer_reader *reader = context;
    uint32_t id = ID_FIND(&reader->contexts, &(struct dicer_sample_context){.row = sqlite3_column_int64(row, 0)});
    if (id != NO_ID)
        reader->contexts.rows[id].has_null_address = true;
}

[[nodiscard]] static struct error *read_pauses(struct dicer_reader *reader)
{
    TRY(dicer_run_optional_query(reader, "SELECT start_tsc, end_tsc FROM dd_paused_range", add_pause, reader));
    vtune_pauses_merge(&reader->pauses);
    if (!reader->pauses.count)
        return nullptr;
    return dicer_run_optional_query(reader, "SELECT rowid FROM dd_sample WHERE coalesce(ip, 0) = 0",
                                    set_null_address_flag, reader);
}

static void read_integrity_result(void *context, sqlite3_stmt *row)
{
    ((struct dicer_reader *)context)->corrupt_row_count += !string_equals(database_get_text(row, 0), "ok");
}

[[nodiscard]] static struct error *read_database(struct dicer_reader *reader)
{
    SCOPED(database) sqlite3 *database = nullptr;
    TRY(database_open_untrusted(reader->path, true, &database));
    reader->database = database;
    // Ordinary queries silently skip many kinds of corrupt pages.
    TRY(dicer_run_query(reader, "PRAGMA quick_check(1)", read_integrity_result, reader));
    TRY(dicer_run_query(reader,
                        "SELECT t.rowid, p.pid, t.thread_id, p.name, t.name, p.start_tsc, p.rowid FROM dd_thread t "
                        "LEFT JOIN dd_process p ON p.rowid = t.process ORDER BY p.pid, p.start_tsc, p.rowid",
                        read_thread, reader));
    TRY(dicer_run_optional_query(reader, "SELECT start_tsc, end_tsc FROM global_elapsed_time_data", read_time_range,
                                 reader));
    TRY(dicer_run_optional_query(reader, "SELECT cpu_frequency FROM dd_marker_info WHERE cpu_frequency > 0 LIMIT 1",
                                 read_frequency, reader));
    TRY(dicer_run_optional_query(
        reader,
        "SELECT substr(h.name, 5), substr(p.name, 9) FROM dd_hw_context h JOIN dd_core c ON c.rowid = h.core "
        "JOIN dd_package p ON p.rowid = c.package",
        read_package, reader));
    TRY(dicer_read_contexts(reader));
    TRY(dicer_run_optional_query(reader, time_class_query, read_time_class, reader));
    TRY(read_pauses(reader));
    TRY(read_samples(reader));
    return dicer_read_waits(reader);
}

[[nodiscard]] static struct error *read_and_validate_database(struct dicer_reader *reader)
{
    bool allows_corruption = reader->allows_corruption;
    bool has_pending_journal = database_has_pending_journal(reader->path);
    if (!has_pending_journal || allows_corruption)
        TRY(read_database(reader));
    if (!has_pending_journal && !reader->corrupt_row_count)
        return nullptr;
    const char *corruption_reason =
        has_pending_journal ? "has changes that were left in its journal" : "has rows that are broken or missing";
    if (!allows_corruption)
        return error_new("it %s", corruption_reason);
    diagnostics_add(&reader->recording->diagnostics, DIAGNOSTIC_DATABASE_DAMAGED, reader->path,
                    MAX(reader->corrupt_row_count, 1), "The database %s, so what it still has was read",
                    corruption_reason);
    return nullptr;
}

static void read_sample_range(void *context, size_t range_index, struct sample_sink *sink)
{
    const struct dicer_reader *reader = context;
    if (range_index + 1 == reader->recording->range_count)
        dicer_emit_waits(reader, sink);
    for (size_t i = range_index * SAMPLES_PER_RANGE;
         i < MIN((range_index + 1) * SAMPLES_PER_RANGE, reader->samples.count); i++) {
        const struct dicer_sample *source_sample = &reader->samples.items[i];
        struct dicer_sample_context sample_context = {.event = reader->unknown_event, .stack = NO_ID, .cpu = -1};
        struct dicer_thread thread = dicer_get_thread(reader, source_sample->thread);
        sample_context =
            source_sample->context_id == NO_ID ? sample_context : reader->contexts.rows[source_sample->context_id];
        sink->add_sample(
            sink, &(struct raw_sample){.time = source_sample->time,
                                       .period = source_sample->period,
                                       .event = source_sample->is_timer ? reader->clock_event : sample_context.event,
                                       .pid = thread.pid,
                                       .tid = thread.tid,
                                       .cpu = sample_context.cpu,
                                       .space = SPACE_UNKNOWN,
                                       .labels = &(struct raw_label){reader->class_key, sample_context.time_class},
                                       .label_count = sample_context.time_class != DICER_UNCLASSIFIED,
                                       .stack = sample_context.stack,
                                       .uncharged_frame_count = sample_context.uncharged_frame_count});
    }
}

static void destroy_reader(void *context)
{
    struct dicer_reader *reader = context;
    id_table_release(&reader->contexts.table);
    id_table_release(&reader->threads.table);
    id_table_release(&reader->wait_contexts.table);
    free(reader->pauses.items);
    free(reader->waits.items);
    free(reader->samples.items);
    free(reader->events.items);
    free(reader);
}

// Restores the recording to its initial state, so that the raw files can be imported instead.
static void roll_back_import(struct dicer_reader *reader)
{
    struct recording *recording = reader->recording;
    recording->events.count = recording->sideband_events.count = recording->package_by_cpu.count = 0;
    recording_clear_stacks(recording);
    recording->first_time = recording->last_time = 0;
    recording->state_source = STATES_NONE;
    sched_event_log_release(&recording->sched_events);
    destroy_reader(reader);
}

struct error *vtune_open_database(const char *path, bool allows_corruption, struct recording *recording)
{
    struct dicer_reader *reader = NEW(struct dicer_reader);
    *reader = (struct dicer_reader){.path = path, .recording = recording, .allows_corruption = allows_corruption};
    SCOPED(raw_file) struct raw_file *raw_file = nullptr;
    struct error *err = read_and_validate_database(reader);
    for (size_t i = 0; !err && i < reader->events.count; i++)
        if (!reader->events.items[i].is_sampled && reader->events.items[i].whole_run_count)
            vtune_add_event_count(recording, recording->events.items[i].name, reader->events.items[i].whole_run_count);
    bool has_data = reader->samples.count || reader->waits.count;
    if (!err && has_data)
        err = raw_file_open(path, get_temp_directory(nullptr), recording, &raw_file);
    if (!err && recording->last_time > recording->first_time)
        recording->elapsed_ns = recording->last_time - recording->first_time;
    if (err || !has_data) {
        roll_back_import(reader);
        return err;
    }
    bool has_time_range = recording->first_time;
    for (size_t i = 0; !has_time_range && i < reader->samples.count; i++)
        recording_extend_time_range(recording, reader->samples.items[i].time);
    vtune_pauses_add_diagnostics(&reader->pauses, reader->paused_cpu_ns, recording);
    add_time_class_labels(reader);
    recording->format = "vtune database";
    recording->capabilities.charges_callers = recording->capabilities.has_loops = recording->stacks.count > 0;
    recording->elapsed_ns = 0;
    recording->clock_offset_ns = UNIX_TIME_OF_2008_NS;
    recording->range_count = reader->samples.count / SAMPLES_PER_RANGE + 1;
    recording->reader = reader;
    recording->read_sample_range = read_sample_range;
    recording->destroy_reader = destroy_reader;
    return nullptr;
}
