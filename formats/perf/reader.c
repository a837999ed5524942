// Opens the files of one recording: headers first, since any of them may supply the layout, then the records.
#include "formats/perf/reader.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/perf/perf.h"
#include "formats/perf/records/branch_stack.h"

#include <inttypes.h>
#include <time.h>

constexpr int SEARCH_BLOCK_SIZE = 64 << 10;

static void reader_destroy(void *context)
{
    struct perf_reader *reader = context;
    ARRAY_EACH(raw_file, &reader->raw_files)
        raw_file_destroy(*raw_file);
    free(reader->raw_files.items);
    free(reader->sample_ranges.items);
    tracepoints_destroy(reader->tracepoints, reader->layout.events.count);
    free(reader->scheduler.events);
    free(reader->scheduler.pid_namespace.mappings.items);
    strbuf_release(&reader->tracing_data);
    perf_layout_release(&reader->layout);
    id_table_release(&reader->build_ids.table);
    id_table_release(&reader->deferred_callchains.table);
    id_table_release(&reader->counters.table);
    id_table_release(&reader->cpus.table);
    id_table_release(&reader->exited_tids.table);
    stream_log_release(&reader->stream_log);
    id_table_release(&reader->cpu_wide_ids.table);
    strbuf_release(&reader->split_record);
    arena_release(&reader->arena);
    free(reader);
}

static void reader_finish(void *context)
{
    struct perf_reader *reader = context;
    ARRAY_EACH(raw_file, &reader->raw_files)
        raw_file_add_diagnostics(*raw_file, reader->recording);
}

static struct perf_reader *reader_create(struct recording *recording, const char *temp_dir)
{
    struct perf_reader *reader = NEW(struct perf_reader);
    reader->recording = recording;
    reader->temp_dir = temp_dir;
    recording->format = "perf";
    recording->reader = reader;
    recording->read_sample_range = perf_read_sample_range;
    recording->finish_reader = reader_finish;
    recording->destroy_reader = reader_destroy;
    return reader;
}

static void read_features(struct perf_reader *reader, struct raw_file *raw_file, const struct perf_header *header,
                          uint64_t table_offset)
{
    uint64_t end = perf_features_read(reader, raw_file, header, table_offset);
    if (end)
        perf_handle_trailing_data(reader, raw_file, end);
}

static bool read_metadata(struct perf_reader *reader, struct raw_file *raw_file, struct perf_header *header)
{
    if (!perf_header_read(raw_file, &reader->layout, header))
        return false;
    strbuf_appendf(&reader->recording->headers,
                   "header of %s: %s, %s byte order, data in bytes %" PRIu64 "-%" PRIu64 "\n", raw_file->path,
                   header->is_pipe ? "pipe" : "file", reader->layout.is_byte_swapped ? "other" : "native",
                   header->data_start, header->data_end);
    reader->is_directory |= header->features[0] >> FEATURE_DIRECTORY & 1;
    reader->is_android |= header->features[2] || header->features[3];
    if (header->is_pipe || header->is_unfinished)
        return true;
    header->is_feature_offset_invalid =
        !perf_is_feature_table_offset(raw_file, reader->layout.is_byte_swapped, header, header->data_end);
    if (!header->is_feature_offset_invalid)
        read_features(reader, raw_file, header, header->data_end);
    return true;
}

struct recording *perf_open_metadata(const char *path, const char *temp_dir, struct perf_header *header)
{
    SCOPED(recording) struct recording *recording = recording_create(path);
    SCOPED(raw_file) struct raw_file *raw_file = nullptr;
    SCOPED(error) struct error *err = raw_file_open(path, temp_dir, recording, &raw_file);
    return !err && read_metadata(reader_create(recording, temp_dir), raw_file, header) ? TAKE(recording) : nullptr;
}

[[nodiscard]] static struct error *copy_reference_layout(struct perf_reader *reader, const struct read_options *options)
{
    SCOPED(recording) struct recording *reference_recording = nullptr;
    struct error *err = options->open_path(options->layout_source_path, options->temp_dir, &reference_recording);
    if (err)
        return error_wrap(err, "-like");
    if (reference_recording->read_sample_range != perf_read_sample_range)
        return error_new("-like: %s is not a perf recording", options->layout_source_path);
    struct perf_layout *layout = &((struct perf_reader *)reference_recording->reader)->layout;
    ARRAY_EACH(event, &layout->events)
        event->name = event->name ? arena_copy_string(&reader->arena, event->name) : nullptr;
    perf_layout_release(&reader->layout);
    reader->layout = *layout;
    *layout = (struct perf_layout){};
    perf_layout_remap_ids(reader);
    diagnostics_add(&reader->recording->diagnostics, DIAGNOSTIC_HEADER_MISSING, reader->recording->name, 1,
                    "There is no header; the events and their layout were taken from %s", options->layout_source_path);
    return nullptr;
}

[[nodiscard]] static struct error *find_layout(struct perf_reader *reader, const struct read_options *options,
                                               bool has_header)
{
    if (options->layout_source_path)
        return copy_reference_layout(reader, options);
    if (perf_layout_infer(reader) || has_header)
        return nullptr;
    struct raw_file *first_file = reader->raw_files.items[0];
    SCOPED_STRBUF(file_prefix);
    raw_file_load_range(first_file, 0, 8, &file_prefix);
    if (first_file->unreadable_byte_count)
        return error_new("cannot read %s: %s", first_file->path, strerror(first_file->read_errno));
    if (!reader->recording->size && reader->recording->diagnostics.entries.count)
        return error_new("%s is compressed, and is truncated or corrupt before the first decodable byte",
                         first_file->path);
    if (!reader->recording->size)
        return error_new("%s is empty; the recorder may have terminated before it wrote anything", first_file->path);
    if (perf_has_header(&file_prefix))
        return error_new("%s: the perf header is truncated or corrupt (file size %" PRIu64
                         " bytes), and no valid record follows it",
                         first_file->path, first_file->size);
    return error_new("%s is not a profile: it has no perf or VTune header, and no perf records", first_file->path);
}

// Returns the offset of the first record in a file with a zero-filled header.
static uint64_t skip_zeros(struct raw_file *raw_file, bool is_big_endian)
{
    SCOPED_STRBUF(block);
    for (uint64_t offset = 0; offset < raw_file->size; offset += SEARCH_BLOCK_SIZE) {
        raw_file_load_range(raw_file, offset, SEARCH_BLOCK_SIZE, &block);
        for (size_t i = 0; i < block.length; i++)
            if (block.bytes[i])
                return is_big_endian ? (offset + i) / 4 * 4 : offset + i;
    }
    return raw_file->size;
}

// `records_end` is the offset at which pass 1 found the feature table, or 0.
static void recover_features(struct perf_reader *reader, struct raw_file *raw_file, const struct perf_header *header,
                             uint64_t records_end)
{
    struct diagnostics *diagnostics = &reader->recording->diagnostics;
    uint64_t end = reader->next_recording_file == raw_file ? reader->next_recording_offset : raw_file->size;
    if (records_end) {
        diagnostics_add(diagnostics, DIAGNOSTIC_DAMAGED_RANGE, raw_file->path, 1,
                        "The records end at byte %" PRIu64 ", where the header says %" PRIu64
                        ", so a part of the file was %s",
                        records_end, header->data_end, records_end > header->data_end ? "put in" : "left out");
        read_features(reader, raw_file, header, records_end);
    } else if (header->data_end > end) {
        diagnostics_add(diagnostics, DIAGNOSTIC_TRUNCATED, raw_file->path, 1,
                        "The file is cut short: bytes %" PRIu64 "-%" PRIu64
                        " (%.1f%% of its records) are missing, and the build ids and host details after them",
                        end, header->data_end,
                        100.0 * (double)(header->data_end - MAX(end, header->data_start)) /
                            (double)(header->data_end - header->data_start));
    } else if (!reader->next_recording_file || header->data_end < end) {
        read_features(reader, raw_file, header, header->data_end);
    }
}

[[nodiscard]] static struct error *scan_file(struct perf_reader *reader, struct perf_scanner *scanner,
                                             struct raw_file *raw_file, struct perf_header header, bool is_data_file)
{
    struct diagnostics *diagnostics = &reader->recording->diagnostics;
    if (!header.data_start) {
        header.data_end = raw_file->size;
        if (!is_data_file)
            header.data_start = skip_zeros(raw_file, reader->layout.is_byte_swapped != HOST_IS_BIG_ENDIAN);
        header.is_unfinished = header.data_start > 0;
    }
    reader->is_unfinished |= header.is_unfinished;
    if (header.is_unfinished)
        diagnostics_add(diagnostics, DIAGNOSTIC_UNFINISHED, raw_file->path, 1,
                        "The recorder was killed or is still running. Every whole sample on disk (bytes %" PRIu64
                        "-%" PRIu64 ") was recovered; those still in its buffers, the build ids and the host details "
                        "were never written",
                        MIN(header.data_start, raw_file->size), raw_file->size);
    uint64_t records_end;
    TRY(perf_scanner_scan_file(scanner, raw_file, &header, &records_end));
    if (header.is_feature_offset_invalid)
        recover_features(reader, raw_file, &header, records_end);
    return nullptr;
}

// Without timestamps, file order is chronological only if each thread wrote to one ring buffer, not to one per CPU.
static void set_sample_order(struct perf_reader *reader)
{
    struct recording *recording = reader->recording;
    if (recording->last_time || !reader->sample_count)
        return;
    bool is_in_order = reader->cpus.count <= 1;
    ARRAY_EACH(event, &reader->layout.events)
        is_in_order &= !perf_event_has_flag(event, ATTR_WRITE_BACKWARD);
    recording->sample_order = is_in_order ? ORDER_BY_POSITION : ORDER_UNKNOWN;
    recording->capabilities.has_monotonic_clock = false;
    for (size_t i = 0; is_in_order && i < recording->sideband_events.count; i++)
        if (recording->sideband_events.items[i].mapping.space != SPACE_KERNEL)
            recording->sideband_events.items[i].time = i + 2; // After a sample range with i preceding sideband events.
}

static void describe_events(struct perf_reader *reader)
{
    struct recording *recording = reader->recording;
    ARRAY_EACH(event, &reader->layout.events) {
        ARRAY_PUSH(&recording->events, perf_event_describe(event, &recording->strings));
        recording->requires_sequential_read |= (event->sample_type & SAMPLE_READ) != 0;
        recording->capabilities.has_user_state |= (event->sample_type & (SAMPLE_STACK_USER | SAMPLE_REGS_USER)) != 0;
        recording->capabilities.has_branches |= perf_event_has_branch_stack(event);
        recording->capabilities.has_monotonic_clock |=
            perf_event_has_flag(event, ATTR_USE_CLOCK_ID) && event->clock_id == CLOCK_MONOTONIC;
        strbuf_appendf(&recording->headers,
                       "event %s: type %" PRIu32 ", config 0x%" PRIx64 ", period %" PRIu64 ", sample_type 0x%" PRIx64
                       ", read_format 0x%" PRIx64 ", flags 0x%" PRIx64 "\n",
                       ARRAY_LAST(&recording->events).name, event->type, event->config, event->period,
                       event->sample_type, event->read_format, event->flags);
    }
    if (!recording->os && recording->kernel_release && *recording->kernel_release)
        recording->os = string_pool_format(&recording->strings, "Linux %s", recording->kernel_release);
    reader->label_field_mask = perf_register_label_keys(&reader->layout, recording, &reader->label_keys);
    reader->label_field_mask |= recording->capabilities.has_branches ? SAMPLE_BRANCH_STACK : 0;
    reader->tracepoints = tracepoints_read(&reader->tracing_data, &reader->layout, recording);
    pid_namespace_detect(&reader->scheduler.pid_namespace, reader);
    perf_coverage_set_idle_time(reader);
    scheduler_init(&reader->scheduler, &reader->layout, reader->tracepoints, recording);
    recording->range_count = reader->sample_ranges.count;
}

// A missing or unreadable file loses only its own samples. Running out of file descriptors or temporary space is an
// error, and must not be reported as a defect of the recording.
[[nodiscard]] static struct error *open_files(struct perf_reader *reader, const struct raw_input *input)
{
    ARRAY_EACH(path, &input->files) {
        struct raw_file *raw_file, *previous = reader->raw_files.count ? ARRAY_LAST(&reader->raw_files) : nullptr;
        SCOPED(error)
        struct error *err =
            raw_file_open_with_shared_spool(previous, *path, reader->temp_dir, reader->recording, &raw_file);
        if (!err)
            ARRAY_PUSH(&reader->raw_files, raw_file);
        else if (error_is_resource_exhaustion(err) || (!reader->raw_files.count && path == &ARRAY_LAST(&input->files)))
            return TAKE(err);
        else
            diagnostics_add(&reader->recording->diagnostics, DIAGNOSTIC_READ_ERROR, *path, 1, "%s", err->message);
    }
    return nullptr;
}

// Loads kcore_dir/kallsyms, which `perf record --kcore` saves.
static void load_kernel_symbols(struct recording *recording, const struct raw_input *input)
{
    constexpr int KALLSYMS_SIZE_LIMIT = 1 << 30;
    if (!input->data_file_prefix || recording->kallsyms.length)
        return;
    SCOPED(memory) char *directory = path_get_directory(input->data_file_prefix);
    SCOPED(memory) char *path = path_join(directory, "kcore_dir/kallsyms");
    SCOPED(error)
    struct error *err = file_exists(path) ? file_load(path, KALLSYMS_SIZE_LIMIT, &recording->kallsyms) : nullptr;
    if (err)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_METADATA_LOST, path, 1, "%s", err->message);
}

[[nodiscard]] static struct error *open_next_recording(const void *previous_reader, const struct read_options *options,
                                                       struct recording **out);

[[nodiscard]] static struct error *read_files(struct perf_reader *reader, const struct raw_input *input,
                                              const struct read_options *options)
{
    size_t file_count = reader->raw_files.count;
    reader->job_count = options->thread_count;
    SCOPED(memory) struct perf_header *headers = NEW_ARRAY(struct perf_header, file_count);
    bool has_header = false, has_pipe = false;
    for (size_t i = 0; i < file_count; i++) {
        has_header |= read_metadata(reader, reader->raw_files.items[i], &headers[i]);
        has_pipe |= headers[i].is_pipe;
    }
    bool is_layout_usable = has_pipe && perf_pipe_has_leading_event(reader->raw_files.items[0], &reader->layout);
    is_layout_usable |= reader->layout.events.count;
    ARRAY_EACH(event, &reader->layout.events) // A corrupt attr table would make every sample undecodable.
        is_layout_usable &= event->sample_type && event->sample_type <= UINT32_MAX;
    if (!is_layout_usable)
        TRY(find_layout(reader, options, has_header));

    SCOPED(perf_scanner) struct perf_scanner *scanner = perf_scanner_create(reader);
    for (size_t i = 0; i < file_count; i++) {
        struct raw_file *raw_file = reader->raw_files.items[i];
        uint32_t file_index;
        bool is_data_file = input_parse_data_file_index(input, raw_file->path, &file_index);
        if (is_data_file)
            TRY(perf_scanner_finish(scanner)); // Each data file has its own zstd stream.
        TRY(scan_file(reader, scanner, raw_file, headers[i], is_data_file));
    }
    TRY(perf_scanner_finish(scanner));
    perf_mappings_add_build_ids(reader);
    describe_events(reader);
    set_sample_order(reader);
    perf_add_diagnostics(reader, input);
    reader->recording->open_next = reader->next_recording_file ? open_next_recording : nullptr;
    return nullptr;
}

struct error *perf_open(const struct raw_input *input, const struct read_options *options, struct recording *recording)
{
    struct perf_reader *reader = reader_create(recording, options->temp_dir);
    TRY(open_files(reader, input));
    TRY(read_files(reader, input, options));
    load_kernel_symbols(recording, input);
    return nullptr;
}

struct error *perf_open_stream(struct raw_file *spool, const struct read_options *options, struct recording *recording)
{
    struct perf_reader *reader = reader_create(recording, options->temp_dir);
    ARRAY_PUSH(&reader->raw_files, spool);
    return read_files(reader, &(struct raw_input){.kind = INPUT_PERF, .name = recording->name}, options);
}

[[nodiscard]] static struct error *open_next_recording(const void *previous_reader, const struct read_options *options,
                                                       struct recording **out)
{
    const struct perf_reader *preceding_reader = previous_reader;
    const char *file_name =
        preceding_reader->file_name ? preceding_reader->file_name : preceding_reader->next_recording_file->path;
    SCOPED(memory)
    char *name =
        string_format("%s (recording %" PRIu64 ")", file_name, preceding_reader->preceding_recording_count + 2);
    SCOPED(recording) struct recording *recording = recording_create(name);
    struct perf_reader *reader = reader_create(recording, options->temp_dir);
    reader->file_name = arena_copy_string(&reader->arena, file_name);
    reader->preceding_recording_count = preceding_reader->preceding_recording_count + 1;
    ARRAY_PUSH(&reader->raw_files, raw_file_open_suffix(preceding_reader->next_recording_file,
                                                        preceding_reader->next_recording_offset, recording));
    TRY(read_files(reader, &(struct raw_input){.kind = INPUT_PERF, .name = name}, options));
    *out = TAKE(recording);
    return nullptr;
}
