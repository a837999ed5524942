// Reads a tb6 or tb7 file as a recording: its events and its sample ranges.
#include "formats/vtune/tb/tb.h"

#include "base/os/file.h"
#include "formats/duplicate_ranges.h"
#include "formats/vtune/internal.h"

#include <inttypes.h>

constexpr int RANGE_SIZE = 1 << 20;
constexpr int SAMPLE_FLAG_64_BIT = 1 << 29;
constexpr int KERNEL_SELECTOR = 0x10;
constexpr uint64_t TSC_JUMP_LIMIT = UINT64_C(1) << 48;

struct tb_sample_range {
    uint64_t start, size;
};

struct layout_event {
    uint32_t event; // Event index plus 1, or 0 if no event has this layout.
    uint64_t weight;
};

struct tb_reader {
    struct tb_contents contents;
    ARRAY(struct tb_sample_range) sample_ranges;
    struct layout_event layouts[TB_EVENT_LIMIT];
    double ns_per_tick;
    bool is_windows;
};

// Consumes one record. Sets the cursor's overrun flag if the record is truncated.
static struct cursor read_record(const struct tb_samples *samples, struct cursor *records)
{
    return cursor_read_slice(
        records, samples->record_sizes.items[MIN(cursor_read_u32_at(*records, 0), samples->record_sizes.count - 1)]);
}

static bool is_sample(const struct tb_reader *reader, struct cursor record)
{
    if (reader->contents.samples.is_inferred || !reader->contents.events.count)
        return tb_sample_is_plausible(record);
    uint32_t layout = cursor_read_u32_at(record, 0);
    if (layout >= TB_EVENT_LIMIT || !reader->layouts[layout].event)
        return tb_sample_is_plausible(record);
    // Accept any nonzero 8-bit code selector, not only the known ones.
    uint64_t tsc = cursor_read_u64_at(record, 40);
    return tsc && !(tsc >> 62) && cursor_read_u16_at(record, 24) && cursor_read_u16_at(record, 24) <= UINT8_MAX;
}

static void read_sample_range(void *context, size_t index, struct sample_sink *sink)
{
    const struct tb_reader *reader = context;
    const struct tb_samples *samples = &reader->contents.samples;
    raw_file_load_range(samples->raw_file, reader->sample_ranges.items[index].start,
                        reader->sample_ranges.items[index].size, &sink->range_buffer);
    for (struct cursor records = tb_make_cursor(&sink->range_buffer); cursor_get_remaining(&records);) {
        uint64_t offset =
            reader->sample_ranges.items[index].start + sink->range_buffer.length - cursor_get_remaining(&records);
        struct cursor record = read_record(samples, &records);
        if (!is_sample(reader, record) ||
            raw_file_is_duplicate_range(samples->raw_file, offset, cursor_get_remaining(&record)) ||
            !reader->layouts[cursor_read_u32_at(record, 0)].event)
            continue;
        const struct layout_event *layout_event = &reader->layouts[cursor_read_u32_at(record, 0)];
        // Windows lists its kernel among the modules of every process.
        bool is_kernel = cursor_read_u16_at(record, 24) == KERNEL_SELECTOR && !reader->is_windows;
        struct raw_sample sample = {.time = tb_convert_tsc_to_ns(cursor_read_u64_at(record, 40), reader->ns_per_tick),
                                    .period = layout_event->weight,
                                    .ip = cursor_read_u32_at(record, 36) & SAMPLE_FLAG_64_BIT
                                              ? cursor_read_u64_at(record, 8)
                                              : cursor_read_u32_at(record, 8),
                                    .event = layout_event->event - 1,
                                    .pid = (int32_t)cursor_read_u32_at(record, 32),
                                    .tid = (int32_t)cursor_read_u32_at(record, 28),
                                    .cpu = cursor_read_u16_at(record, 26) & 0xfff,
                                    .space = is_kernel ? SPACE_KERNEL : SPACE_USER};
        sink->add_sample(sink, &sample);
    }
}

static void add_event(struct tb_reader *reader, uint32_t layout, const char *name, const char *family, uint64_t weight)
{
    struct recording *recording = reader->contents.recording;
    ARRAY_PUSH(&recording->events,
               (struct raw_event){.name = name, .family = family, .role = infer_event_role(family)});
    reader->layouts[layout] = (struct layout_event){(uint32_t)recording->events.count, MAX(weight, 1)};
}

// The period of a multiplexed event is scaled by the number of groups of its core type.
static void add_listed_events(struct tb_reader *reader)
{
    struct tb_contents *contents = &reader->contents;
    ARRAY_EACH(event, &contents->events) {
        uint64_t group_count = 1;
        bool has_duplicate_name = false;
        ARRAY_EACH(other_event, &contents->events) {
            group_count = event->group && other_event->core_type == event->core_type
                              ? MAX(group_count, other_event->group)
                              : group_count;
            has_duplicate_name |= other_event->name == event->name && other_event->core_type != event->core_type;
        }
        const char *name =
            has_duplicate_name && event->core_type
                ? string_pool_format(&contents->recording->strings, "%s[%s]", event->name, event->core_type)
                : event->name;
        add_event(reader, event->layout, name, event->name, event->sample_after * group_count);
    }
}

static void add_unlisted_event(struct tb_reader *reader, uint32_t layout, const configured_events *event_configs)
{
    struct recording *recording = reader->contents.recording;
    bool is_configured = layout < event_configs->count && !reader->contents.events.count;
    const char *name =
        is_configured ? event_configs->items[layout].name : string_pool_format(&recording->strings, "event-%u", layout);
    uint64_t weight = is_configured ? event_configs->items[layout].sample_after : 0;
    add_event(reader, layout, name, name, weight);
    diagnostics_add(&recording->diagnostics, DIAGNOSTIC_LAYOUT_INFERRED, recording->name, 1,
                    "The table of events lacks event %u. It is shown as %s%s, and each sample counts as %" PRIu64
                    " event%s",
                    layout, name, is_configured ? ", from its place in the options file" : "", MAX(weight, 1),
                    get_plural_suffix(MAX(weight, 1)));
}

struct sample_scanner {
    struct tb_reader *reader;
    struct strbuf block;
    uint64_t block_start;
    uint64_t last_tsc;
};

// Returns the record at `offset`, or an overrun cursor. Valid until the next call.
static struct cursor load_record(struct sample_scanner *scanner, uint64_t offset)
{
    const struct tb_samples *samples = &scanner->reader->contents.samples;
    uint64_t block_end = scanner->block_start + scanner->block.length;
    if (offset < scanner->block_start ||
        MIN(add_saturating(offset, TB_SAMPLE_SIZE_LIMIT), samples->raw_file->size) > block_end) {
        scanner->block_start = offset - MIN(offset, TB_SAMPLE_SIZE_LIMIT);
        raw_file_load_range(samples->raw_file, scanner->block_start, RANGE_SIZE, &scanner->block);
    }
    struct cursor records = cursor_seek(tb_make_cursor(&scanner->block), offset - scanner->block_start);
    return read_record(samples, &records);
}

// Per-CPU buffers are interleaved in the file, so timestamps jump in both directions, but by less than TSC_JUMP_LIMIT.
static bool is_tsc_near(uint64_t tsc, uint64_t other_tsc)
{
    return MAX(tsc, other_tsc) - MIN(tsc, other_tsc) < TSC_JUMP_LIMIT;
}

// Returns the size of the sample at `offset`, or 0 if it is invalid. The previous or the next sample must confirm its
// timestamp and, if `follows_corruption` is set, its alignment.
static size_t get_valid_sample_size(struct sample_scanner *scanner, uint64_t offset, bool follows_corruption)
{
    struct cursor record = load_record(scanner, offset);
    if (record.overrun || !is_sample(scanner->reader, record) ||
        (follows_corruption && !tb_sample_is_plausible(record)))
        return 0;
    uint64_t tsc = cursor_read_u64_at(record, 40);
    size_t size = cursor_get_remaining(&record);
    if (scanner->last_tsc && is_tsc_near(tsc, scanner->last_tsc))
        return size;
    struct cursor next = load_record(scanner, offset + size);
    if (next.overrun || !is_sample(scanner->reader, next))
        return scanner->last_tsc || follows_corruption ? 0 : size;
    return is_tsc_near(tsc, cursor_read_u64_at(next, 40)) ? size : 0;
}

static void add_corrupt_range_diagnostic(struct tb_reader *reader, uint64_t start, uint64_t end)
{
    const struct tb_samples *samples = &reader->contents.samples;
    uint64_t count = MAX((end - start) / samples->record_sizes.items[0], 1);
    diagnostics_add(&reader->contents.recording->diagnostics, DIAGNOSTIC_DAMAGED_RANGE, samples->raw_file->path, count,
                    "Bytes %" PRIu64 "-%" PRIu64 " hold no samples; about %" PRIu64 " were lost there", start, end,
                    count);
}

static void extend_sample_ranges(struct tb_reader *reader, uint64_t offset, uint64_t size)
{
    struct tb_sample_range *last = reader->sample_ranges.count ? &ARRAY_LAST(&reader->sample_ranges) : nullptr;
    if (last && last->start + last->size == offset && last->size < RANGE_SIZE)
        last->size += size;
    else
        ARRAY_PUSH(&reader->sample_ranges, (struct tb_sample_range){offset, size});
}

// Returns the end offset of the last complete record. The scan continues past the declared end, since an inserted block
// shifts samples beyond it.
static uint64_t scan_samples(struct tb_reader *reader, const configured_events *event_configs)
{
    const struct tb_samples *samples = &reader->contents.samples;
    struct recording *recording = reader->contents.recording;
    uint64_t end = MIN(add_saturating(samples->start, samples->size), samples->raw_file->size),
             valid_end_offset = samples->start;
    SCOPED_VALUE(duplicate_range_detector)
    struct duplicate_range_detector duplicate_detector = duplicate_range_detector_make(samples->raw_file);
    struct sample_scanner scanner = {.reader = reader};
    for (uint64_t offset = valid_end_offset, size; offset < end || offset == valid_end_offset; offset += MAX(size, 1)) {
        if (!(size = get_valid_sample_size(&scanner, offset, offset > valid_end_offset || offset >= end)))
            continue;
        if (offset > valid_end_offset)
            add_corrupt_range_diagnostic(reader, valid_end_offset, offset);
        struct cursor record = load_record(&scanner, offset);
        if (!reader->layouts[cursor_read_u32_at(record, 0)].event)
            add_unlisted_event(reader, cursor_read_u32_at(record, 0), event_configs);
        scanner.last_tsc = cursor_read_u64_at(record, 40);
        recording_extend_time_range(recording, tb_convert_tsc_to_ns(scanner.last_tsc, reader->ns_per_tick));
        duplicate_range_detector_add_samples(
            &duplicate_detector, offset,
            &(struct sample_fingerprint){scanner.last_tsc, cursor_read_u64_at(record, 8), 0, (uint32_t)size}, 1);
        extend_sample_ranges(reader, offset, size);
        valid_end_offset = offset + size;
    }
    if (valid_end_offset < end && end - valid_end_offset >= samples->record_sizes.items[0])
        add_corrupt_range_diagnostic(reader, valid_end_offset, end);
    if (valid_end_offset > end && !samples->is_inferred)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_DAMAGED_RANGE, samples->raw_file->path, 1,
                        "The samples end at byte %" PRIu64 ", where the file's tables say %" PRIu64, valid_end_offset,
                        end);
    raw_file_add_duplicate_diagnostics(samples->raw_file, recording);
    strbuf_release(&scanner.block);
    return valid_end_offset;
}

static void read_samples(struct tb_reader *reader, const configured_events *event_configs)
{
    const struct tb_samples *samples = &reader->contents.samples;
    struct recording *recording = reader->contents.recording;
    uint64_t valid_end_offset = samples->raw_file ? scan_samples(reader, event_configs) : 0;
    uint64_t end = add_saturating(samples->start, samples->size);
    if (reader->contents.corrupt_module_count && !samples->is_inferred && !reader->contents.is_truncated)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_DAMAGED_RANGE, recording->name,
                        reader->contents.corrupt_module_count,
                        "The table of modules is damaged, so samples may lack their module");
    if (samples->raw_file && end > samples->raw_file->size) {
        uint64_t missing_count = (end - valid_end_offset) / samples->record_sizes.items[0];
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_TRUNCATED, samples->raw_file->path, MAX(missing_count, 1),
                        "The file is cut short: bytes %" PRIu64 "-%" PRIu64 ", with %" PRIu64 " sample%s, are missing",
                        samples->raw_file->size, end, missing_count, get_plural_suffix(missing_count));
    } else if (reader->contents.is_truncated && !samples->is_inferred) {
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_TRUNCATED, recording->name, 1,
                        "The file is cut short or damaged in its tables, which come before the samples");
    } else if (!reader->sample_ranges.count && !recording->diagnostics.entries.count) {
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_NO_SAMPLES, recording->name, 1,
                        "The file has no samples; the collection may have only counted events");
    }
    recording->range_count = reader->sample_ranges.count;
}

static void finish_reader(void *context)
{
    struct tb_reader *reader = context;
    ARRAY_EACH(raw_file, &reader->contents.raw_files)
        raw_file_add_diagnostics(*raw_file, reader->contents.recording);
}

static void destroy_reader(void *context)
{
    struct tb_reader *reader = context;
    ARRAY_EACH(raw_file, &reader->contents.raw_files)
        raw_file_destroy(*raw_file);
    free(reader->contents.raw_files.items);
    free(reader->contents.events.items);
    free(reader->contents.modules.items);
    free(reader->contents.samples.record_sizes.items);
    free(reader->sample_ranges.items);
    free(reader);
}

static void recover_without_tables(struct tb_contents *contents, struct raw_file *raw_file)
{
    SCOPED_STRBUF(file_prefix);
    raw_file_load_range(raw_file, 0, TB_SAMPLE_SIZE, &file_prefix);
    free(contents->samples.record_sizes.items);
    contents->samples = tb_find_samples(raw_file);
    if (contents->samples.raw_file || !tb_has_magic(&file_prefix))
        diagnostics_add(&contents->recording->diagnostics, DIAGNOSTIC_LAYOUT_INFERRED, raw_file->path, 1,
                        "The tables at the start of the file are damaged, so samples were looked for by their content");
}

[[nodiscard]] static struct error *read_contents(struct tb_contents *contents, const char *path, const char *temp_dir)
{
    size_t stem_length = tb_get_stem_length(path);
    SCOPED(memory) char *stem = string_format("%.*s", (int)(stem_length ? stem_length : strlen(path)), path);
    if (file_exists(stem) || string_equals(stem, path)) {
        struct raw_file *raw_file;
        TRY(raw_file_open(stem, temp_dir, contents->recording, &raw_file));
        ARRAY_PUSH(&contents->raw_files, raw_file);
        tb_read_container(contents, raw_file);
    }
    size_t consolidated_file_count = contents->raw_files.count;
    tb_read_intermediate_files(contents, stem, temp_dir);
    if (consolidated_file_count && !contents->samples.raw_file)
        recover_without_tables(contents, contents->raw_files.items[0]);
    return contents->raw_files.count ? nullptr
                                     : error_new("%s is no part of a VTune sample file that can be read", path);
}

struct error *vtune_open_samples(const char *path, const configured_events *event_configs, const char *temp_dir,
                                 struct recording *recording)
{
    struct tb_reader *reader = NEW(struct tb_reader);
    struct tb_contents *contents = &reader->contents;
    contents->recording = recording;
    recording->reader = reader;
    recording->read_sample_range = read_sample_range;
    recording->finish_reader = finish_reader;
    recording->destroy_reader = destroy_reader;
    TRY(read_contents(contents, path, temp_dir));
    recording->format = contents->is_version_7 ? "vtune tb7" : "vtune tb6";
    uint64_t frequency = recording->reference_frequency_hz;
    reader->ns_per_tick = frequency ? NANOSECONDS_PER_SECOND / (double)frequency : 1;
    ARRAY_EACH(module, &contents->modules)
        reader->is_windows |= *module->path != '/' && strchr(module->path, '\\');
    add_listed_events(reader);
    read_samples(reader, event_configs);
    tb_add_mappings(contents, reader->ns_per_tick, reader->is_windows);
    if (!frequency && recording->range_count)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_CLOCK_UNKNOWN, recording->name, 1,
                        "The processor's frequency is not known, so there is no CPU time, and a second of elapsed time "
                        "stands for a billion ticks");
    return nullptr;
}
