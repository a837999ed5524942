#include "formats/vtune/trace/trace.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/vtune/trace/collection.h"

bool trace_is_collection_file(const char *path, const struct strbuf *)
{
    struct trace_name name;
    return trace_name_parse(path, &name) && trace_name_is_process_file(&name);
}

bool trace_is_file_of_input(const struct raw_input *input, const char *path)
{
    struct trace_name name;
    if (!trace_name_parse(path, &name))
        return false;
    SCOPED(memory) char *input_directory = path_get_directory(input->name);
    SCOPED(memory) char *directory = path_get_directory(path);
    return string_equals(input_directory, directory) || file_is_same(input_directory, directory);
}

struct error *trace_list_files(const struct raw_input *input, struct arena *arena, archived_file_list *files)
{
    SCOPED(array) trace_names names = {};
    TRY(trace_list_file_names(input->name, arena, &names));
    ARRAY_EACH(name, &names)
        ARRAY_PUSH(files, (struct archived_file){name->path, path_get_basename(name->path)});
    return nullptr;
}

// A file that cannot be opened gets a diagnostic. Only resource exhaustion is an error.
[[nodiscard]] static struct error *open_file(struct trace_collection *collection, const char *path,
                                             const char *temp_dir, struct trace_file *file)
{
    // `gzip -k` leaves both files, and the uncompressed one is listed first.
    if (file->raw_file)
        return nullptr;
    struct recording *recording = collection->recording;
    const struct raw_file *previous = collection->raw_files.count ? ARRAY_LAST(&collection->raw_files) : nullptr;
    struct stat status;
    bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    SCOPED(error)
    struct error *err = is_special
                            ? error_new("%s is not a regular file", path)
                            : raw_file_open_with_shared_spool(previous, path, temp_dir, recording, &file->raw_file);
    if (err && error_is_resource_exhaustion(err))
        return TAKE(err);
    if (err)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_READ_ERROR, path, 1, "%s", err->message);
    else
        ARRAY_PUSH(&collection->raw_files, file->raw_file);
    return nullptr;
}

// Returns the file slot for `name`. Names are sorted, so its process or thread is the last one added or a new one.
static struct trace_file *get_file_slot(struct trace_collection *collection, const struct trace_name *name)
{
    if (!collection->processes.count || !trace_name_is_same_process(&ARRAY_LAST(&collection->processes).id, name))
        ARRAY_PUSH(&collection->processes,
                   (struct trace_process){.id = *name, .first_thread = collection->threads.count});
    struct trace_process *process = &ARRAY_LAST(&collection->processes);
    if (!trace_name_is_thread_file(name))
        return name->role == TRACE_FILE_PROCESS ? &process->file : &process->aux;
    if (!collection->threads.count || !trace_name_is_same_thread(&ARRAY_LAST(&collection->threads).id, name)) {
        ARRAY_PUSH(&collection->threads,
                   (struct trace_thread){.id = *name, .process_index = collection->processes.count - 1});
        process->thread_count++;
    }
    struct trace_thread *thread = &ARRAY_LAST(&collection->threads);
    collection->has_aux_files |= name->role == TRACE_FILE_THREAD_AUX;
    if (name->role == TRACE_FILE_SWITCHES)
        return &thread->switches;
    return name->role == TRACE_FILE_THREAD ? &thread->file : &thread->aux;
}

// Windows records context switches for threads that the collector never traced.
static bool is_orphan_switch_file(const trace_names *names, const struct trace_name *name)
{
    return name->role == TRACE_FILE_SWITCHES &&
           (name == names->items || !trace_name_is_same_thread(name - 1, name) || name[-1].role == name->role);
}

static void read_system_file(struct trace_collection *collection, struct trace_file *file)
{
    trace_file_set_expansion_limit(file, &collection->expansion_budget);
    SCOPED_VALUE(trace_stream) struct trace_stream stream = trace_stream_open(file, nullptr);
    for (const struct trace_record *record; (record = trace_stream_read_record(&stream));)
        trace_host_add_record(&collection->host, record, &collection->recording->strings);
    trace_stream_finish_metadata(&stream, &collection->expansion_budget, collection->recording);
}

struct annotated_thread {
    uint32_t pid, tid;
    const char *name;
};

typedef ID_TABLE(struct annotated_thread, name) annotated_threads;

[[nodiscard]] static struct error *read_metadata_files(struct trace_collection *collection, const trace_names *names,
                                                       const char *temp_dir, annotated_threads *annotations)
{
    ARRAY_EACH(name, names) {
        struct trace_file file = {};
        if (trace_name_is_process_file(name))
            continue;
        TRY(open_file(collection, name->path, temp_dir, &file));
        if (name->role == TRACE_FILE_SYSTEM) {
            read_system_file(collection, &file);
            continue;
        }
        struct annotated_thread thread = {.pid = name->pid};
        thread.name = trace_read_annotated_name(collection, &file, &thread.tid);
        if (thread.name)
            ID_INTERN(annotations, &thread);
    }
    return nullptr;
}

static void emit_process_events(struct trace_collection *collection, const struct trace_process *process)
{
    struct recording *recording = collection->recording;
    if (!process->ticks.start)
        return;
    int32_t pid = (int32_t)process->id.pid;
    uint64_t start_ns = trace_host_convert_to_ns(&collection->host, process->ticks.start);
    recording_add_sideband_event(
        recording, (struct sideband_event){
                       .time = start_ns, .kind = SIDEBAND_EXEC, .pid = pid, .tid = pid, .name = process->name});
    trace_modules_emit_mappings(&process->modules, &collection->host, pid, start_ns, recording);
    recording_extend_time_range(recording, start_ns);
    recording_extend_time_range(recording, trace_host_convert_to_ns(&collection->host, process->ticks.end));
    recording->capabilities.has_user_state |= process->has_stacks;
    if (!recording->architecture && process->modules.list.count)
        recording->architecture = process->modules.is_32_bit ? "i686" : "x86_64";
}

// A name set by the program takes precedence over the system's thread name.
static void emit_thread_events(struct trace_collection *collection, const struct trace_thread *thread,
                               annotated_threads *annotations)
{
    uint32_t row = ID_FIND(annotations, &(struct annotated_thread){thread->id.pid, thread->id.tid, nullptr});
    const char *user_name = thread->user_name || row == NO_ID ? thread->user_name : annotations->rows[row].name;
    struct sideband_event sideband_event = {.time = trace_host_convert_to_ns(&collection->host, thread->ticks.start),
                                            .kind = SIDEBAND_FORK,
                                            .pid = (int32_t)thread->id.pid,
                                            .tid = (int32_t)thread->id.tid,
                                            .parent_pid = (int32_t)thread->id.pid,
                                            .parent_tid = (int32_t)thread->id.pid};
    recording_add_sideband_event(collection->recording, sideband_event);
    sideband_event.kind = SIDEBAND_COMM;
    sideband_event.name = user_name ? user_name : thread->system_name;
    recording_add_sideband_event(collection->recording, sideband_event);
}

static void set_recording_metadata(const struct trace_collection *collection, struct recording *recording)
{
    const struct trace_host *host = &collection->host;
    recording->format = "vtune trace";
    recording->host = host->name;
    recording->cpu_name = host->cpu_name;
    recording->cpu_frequency_hz = host->nominal_cpu_hz;
    if (host->has_description)
        recording->os = host->is_windows ? "Windows" : "Linux";
    if (recording->first_time)
        recording->start_unix_ns = trace_host_get_unix_ns(host, recording->first_time);
    ARRAY_EACH(thread, &collection->threads)
        if (thread->counted_sample_count)
            recording->range_count = collection->threads.count;
    if (recording->range_count)
        ARRAY_PUSH(&recording->events, (struct raw_event){"CPU_TIME", "CPU_TIME", ROLE_CLOCK, 0});
}

static void destroy_reader(void *context)
{
    struct trace_collection *collection = context;
    ARRAY_EACH(process, &collection->processes) {
        free(process->modules.list.items);
        free(process->pauses.items);
        trace_forks_release(&process->forks);
    }
    ARRAY_EACH(thread, &collection->threads) {
        free(thread->samples.items);
        free(thread->ordered_samples.items);
    }
    ARRAY_EACH(raw_file, &collection->raw_files)
        raw_file_destroy(*raw_file);
    free(collection->raw_files.items);
    free(collection->processes.items);
    free(collection->threads.items);
    free(collection->pauses.items);
    arena_release(&collection->arena);
    free(collection);
}

struct error *trace_open(const char *path, const char *temp_dir, bool expects_samples, struct recording *recording)
{
    struct trace_collection *collection = NEW(struct trace_collection);
    collection->recording = recording;
    collection->expects_samples = expects_samples;
    recording->reader = collection;
    recording->read_sample_range = trace_read_sample_range;
    recording->finish_reader = trace_add_stack_diagnostics;
    recording->destroy_reader = destroy_reader;

    SCOPED(array) trace_names names = {};
    SCOPED(id_table) annotated_threads annotations = {};
    TRY(trace_list_file_names(path, &collection->arena, &names));
    ARRAY_EACH(name, &names)
        if (trace_name_is_process_file(name) && !is_orphan_switch_file(&names, name))
            TRY(open_file(collection, name->path, temp_dir, get_file_slot(collection, name)));
    ARRAY_EACH(process, &collection->processes)
        trace_process_read(collection, process);
    TRY(read_metadata_files(collection, &names, temp_dir, &annotations));
    trace_host_calibrate_clock(&collection->host);
    ARRAY_EACH(thread, &collection->threads)
        trace_thread_scan(collection, thread);
    ARRAY_EACH(thread, &collection->threads)
        trace_thread_validate_samples(collection, thread);
    ARRAY_EACH(process, &collection->processes)
        trace_process_validate_times(collection, process);
    vtune_pauses_merge(&collection->pauses);
    trace_compute_cpu_times(collection);

    ARRAY_EACH(process, &collection->processes)
        emit_process_events(collection, process);
    ARRAY_EACH(thread, &collection->threads)
        if (thread->counted_sample_count)
            emit_thread_events(collection, thread, &annotations);
    set_recording_metadata(collection, recording);
    trace_add_diagnostics(collection);
    return nullptr;
}
