// Each step validates a record together with its successor:
//
//     ... | valid | valid | valid | torn? | ~~~ corrupt ~~~ | resync | valid | ...
//           fast    fast            full    skipped byte by   strict
//                                           byte
//
// Every record outside a valid range gets the full validation. If that fails, a gap extends from its start to the next
// resync point: a record that passes the strict validation.
#include "formats/perf/recovery/record_scanner.h"

#include "formats/perf/container/header.h"
#include "formats/perf/recovery/prescan.h"

#include <ctype.h>

// After a range from the prescan, the next one probably starts soon, so the window after a jump is small.
constexpr int WINDOW_SIZE = 512 << 10;
constexpr int JUMP_WINDOW_SIZE = RECORD_SIZE_LIMIT + (16 << 10);
constexpr int RUN_SIZE = VALID_RANGE_SIZE / 2;
constexpr int LOOKAHEAD_RECORD_COUNT = 4;
constexpr int TEXT_LIMIT = RECORD_SIZE_LIMIT;

// In order of increasing confidence.
enum record_validity {
    VALIDITY_INVALID,
    VALIDITY_UNKNOWN_TYPE, // Only the size is plausible.
    VALIDITY_TRUNCATED,    // A plausible header, but the range ends before the record does.
    VALIDITY_HEADER_VALID, // A plausible header, with content that cannot be validated.
    VALIDITY_VALID,        // The size matches the content.
    VALIDITY_END_OF_RANGE,
};

struct record_candidate {
    enum record_validity validity;
    uint32_t type;
    uint64_t total_size; // Including any payload.
    uint64_t ip;
    struct record_values values;
    bool has_payload, is_sample;
};

struct record_scanner {
    struct raw_file *raw_file;
    struct perf_layout *layout;
    struct perf_visitor *visitor;
    struct duplicate_range_detector duplicate_detector;
    uint64_t end;
    struct strbuf window;
    uint64_t window_start;
    uint64_t run_start, run_sample_count;
    bool run_has_records;
    struct prescan prescan;
    sample_fingerprints fingerprints;
};

// Returns the bytes from `offset` on: at least RECORD_SIZE_LIMIT, unless the range ends. Valid until the next call.
static inline struct cursor load_window(struct record_scanner *scanner, uint64_t offset)
{
    uint64_t window_end = scanner->window_start + scanner->window.length;
    if (offset < scanner->window_start || MIN(offset + RECORD_SIZE_LIMIT, scanner->end) > window_end) {
        // Retain the previous record in the window, because it is validated after its successor.
        bool is_jump = offset > window_end && window_end;
        scanner->window_start = is_jump ? offset : offset - MIN(offset, RECORD_SIZE_LIMIT);
        raw_file_load_range(scanner->raw_file, scanner->window_start,
                            MIN(is_jump ? JUMP_WINDOW_SIZE : WINDOW_SIZE, scanner->end - scanner->window_start),
                            &scanner->window);
    }
    size_t window_offset = offset - scanner->window_start;
    return cursor_create(scanner->window.bytes + window_offset, scanner->window.length - window_offset,
                         scanner->layout->is_byte_swapped);
}

HOT_INLINE enum record_validity validate_sample(struct record_scanner *scanner, const struct perf_record *record,
                                                struct record_candidate *candidate, bool is_strict)
{
    uint32_t index = perf_layout_get_sample_event(scanner->layout, record->body);
    if (index == NO_ID)
        return VALIDITY_HEADER_VALID;
    struct perf_sample sample;
    enum sample_decode_status decode_status =
        decode_validated_sample(scanner->layout, index, record->body, &sample, &candidate->values);
    const struct perf_event *event = &scanner->layout->events.items[index];
    if (decode_status == DECODE_FAILED ||
        (is_strict && ((record->misc & MISC_UNUSED_MASK) || !perf_sample_is_plausible(event, &sample))))
        return VALIDITY_INVALID;
    candidate->ip = sample.ip;
    candidate->is_sample = true;
    return decode_status == DECODE_EXACT ? VALIDITY_VALID : VALIDITY_HEADER_VALID;
}

static enum record_validity validate_non_sample(struct record_scanner *scanner, uint64_t offset,
                                                struct perf_record record, struct record_candidate *candidate)
{
    uint64_t payload_size = perf_record_get_payload_size(&record);
    candidate->total_size = add_saturating(candidate->total_size, payload_size);
    candidate->has_payload = payload_size > 0;
    bool has_plausible_type = record.type < RECORD_PLAUSIBLE_END || perf_record_is_simpleperf(record.type);
    if (!record.type || candidate->total_size < RECORD_HEADER_SIZE)
        return VALIDITY_INVALID;
    if (candidate->total_size > scanner->end - offset)
        return has_plausible_type ? VALIDITY_TRUNCATED : VALIDITY_INVALID;
    if (!has_plausible_type)
        return VALIDITY_UNKNOWN_TYPE;
    uint64_t time = record.type < RECORD_ATTR ? perf_layout_split_sample_id(scanner->layout, &record.body).time : 0;
    if (!perf_record_has_valid_content(&record))
        return VALIDITY_HEADER_VALID;
    // Other records' timestamps do not extend the recording, and `perf inject` synthesizes some of them.
    if (record.type == RECORD_FORK || record.type == RECORD_EXIT || record.type == RECORD_COMM ||
        perf_record_is_switch(record.type))
        candidate->values.time = time;
    return VALIDITY_VALID;
}

static inline struct record_candidate validate_record(struct record_scanner *scanner, uint64_t offset, bool is_strict)
{
    if (scanner->end - offset < RECORD_HEADER_SIZE)
        return (struct record_candidate){.validity =
                                             offset == scanner->end ? VALIDITY_END_OF_RANGE : VALIDITY_TRUNCATED};
    struct perf_record record;
    struct record_candidate candidate = {.total_size =
                                             perf_record_peek_corrected(load_window(scanner, offset), &record)};
    candidate.type = record.type;
    if (record.type == RECORD_SAMPLE && candidate.total_size == cursor_get_remaining(&record.body) + RECORD_HEADER_SIZE)
        candidate.validity = validate_sample(scanner, &record, &candidate, is_strict);
    else
        candidate.validity = validate_non_sample(scanner, offset, record, &candidate);
    return candidate;
}

static bool has_plausible_values(struct record_scanner *scanner, uint64_t offset, struct record_candidate candidate)
{
    const struct sample_bounds *bounds = &scanner->visitor->bounds;
    if (sample_bounds_contains_values(bounds, candidate.values))
        return true;
    struct record_values lookahead_values[LOOKAHEAD_RECORD_COUNT];
    size_t lookahead_count = 0;
    struct record_candidate next = candidate;
    for (int step = 0; step < LOOKAHEAD_RECORD_COUNT; step++) {
        offset += next.total_size;
        next = validate_record(scanner, offset, false);
        if (next.validity != VALIDITY_VALID && next.validity != VALIDITY_HEADER_VALID)
            break;
        if (next.values.time)
            lookahead_values[lookahead_count++] = next.values;
    }
    return sample_bounds_accepts_record(bounds, scanner->layout, candidate.values, lookahead_values, lookahead_count);
}

// True if the record at `offset` passes the strict validation that is required next to corruption.
static bool is_resync_point(struct record_scanner *scanner, uint64_t offset)
{
    struct record_candidate candidate = validate_record(scanner, offset, true);
    if (candidate.validity != VALIDITY_VALID || !has_plausible_values(scanner, offset, candidate))
        return false;
    // Any bytes are valid content for these types, so the next record must confirm them.
    if (candidate.type != RECORD_COMPRESSED && candidate.type != RECORD_COMPRESSED2 && candidate.type != RECORD_ATTR)
        return true;
    struct record_candidate next = validate_record(scanner, offset + candidate.total_size, true);
    return next.validity >= VALIDITY_VALID || (next.validity == VALIDITY_TRUNCATED && next.type == candidate.type);
}

static bool is_file_header(struct record_scanner *scanner, uint64_t offset)
{
    return perf_is_header_start(load_window(scanner, offset));
}

// Returns the offset of the first resync point or file header in [offset, limit), or `limit`.
static uint64_t find_resync_point(struct record_scanner *scanner, uint64_t offset, uint64_t limit)
{
    for (; offset < limit && scanner->end - offset >= RECORD_HEADER_SIZE; offset++) {
        uint32_t type = cursor_read_u32_at(load_window(scanner, offset), 0);
        if (type < RECORD_PLAUSIBLE_END ? type && is_resync_point(scanner, offset) : is_file_header(scanner, offset))
            return offset;
    }
    return limit;
}

// A false header can have a size that happens to end at a real record. A sequence of real records then starts inside it
// and ends at `end`. A single match proves nothing, since tables of small integers contain many.
static bool contains_valid_records(struct record_scanner *scanner, uint64_t start, uint64_t end)
{
    for (uint64_t offset = start + 1; (offset = find_resync_point(scanner, offset, end)) < end; offset++) {
        if (is_file_header(scanner, offset))
            return true;
        for (struct record_candidate candidate;
             offset < end && (candidate = validate_record(scanner, offset, false)).validity >= VALIDITY_HEADER_VALID;)
            offset += candidate.total_size;
        if (offset == end)
            return true;
    }
    return false;
}

// For a valid record that is followed by corruption.
static bool is_intact_before_gap(struct record_scanner *scanner, uint64_t offset, struct record_candidate candidate)
{
    uint64_t end = offset + candidate.total_size;
    for (uint64_t inner_offset = offset + 1; inner_offset < end; inner_offset++)
        if (is_file_header(scanner, inner_offset))
            return false;
    if (is_file_header(scanner, end))
        return true;
    bool is_followed_by_zeros = !cursor_read_u64_at(load_window(scanner, end), 0);
    return validate_record(scanner, offset, true).validity == VALIDITY_VALID &&
           sample_bounds_accepts_record_before_gap(&scanner->visitor->bounds, scanner->layout, candidate.values,
                                                   is_followed_by_zeros);
}

// Any bytes parse as a record of some unknown type, but are seldom followed by a valid record.
static bool has_valid_successor(struct record_scanner *scanner, uint64_t end)
{
    struct record_candidate next = validate_record(scanner, end, false);
    return next.validity >= VALIDITY_TRUNCATED ||
           (next.validity == VALIDITY_UNKNOWN_TYPE &&
            validate_record(scanner, end + next.total_size, false).validity >= VALIDITY_VALID);
}

static bool is_record_acceptable(struct record_scanner *scanner, uint64_t offset, struct record_candidate candidate)
{
    if (candidate.validity == VALIDITY_INVALID || candidate.validity == VALIDITY_TRUNCATED ||
        !has_plausible_values(scanner, offset, candidate))
        return false;
    uint64_t end = offset + candidate.total_size;
    if (candidate.validity == VALIDITY_VALID)
        return has_valid_successor(scanner, end) || is_intact_before_gap(scanner, offset, candidate);
    if (candidate.validity == VALIDITY_UNKNOWN_TYPE)
        return !is_file_header(scanner, offset) && validate_record(scanner, end, false).validity >= VALIDITY_VALID &&
               find_resync_point(scanner, offset + 1, end) == end;
    if (candidate.has_payload)
        return true;
    if (validate_record(scanner, end, false).validity >= VALIDITY_HEADER_VALID)
        return !contains_valid_records(scanner, offset, end);
    return (has_valid_successor(scanner, end) || candidate.type >= RECORD_ATTR) &&
           find_resync_point(scanner, offset + 1, end) == end;
}

static void end_run(struct record_scanner *scanner, uint64_t end, uint64_t next_start)
{
    if (scanner->run_has_records)
        scanner->visitor->visit_run(scanner->visitor, scanner->run_start, end, scanner->run_sample_count);
    scanner->run_start = next_start;
    scanner->run_sample_count = 0;
    scanner->run_has_records = false;
}

static void add_to_run(struct record_scanner *scanner, uint64_t offset, uint64_t sample_count)
{
    if (offset - scanner->run_start >= RUN_SIZE || !scanner->run_has_records)
        end_run(scanner, offset, offset);
    scanner->run_sample_count += sample_count;
    scanner->run_has_records = true;
}

static bool accept_record(struct record_scanner *scanner, uint64_t offset, struct record_candidate candidate)
{
    struct perf_visitor *visitor = scanner->visitor;
    uint64_t end = offset + candidate.total_size;
    if (candidate.is_sample) {
        add_to_run(scanner, offset, 1);
        visitor->malformed_sample_count += candidate.validity != VALIDITY_VALID;
        sample_bounds_add_sample(&visitor->bounds, candidate.values);
        if (visitor->detects_duplicates)
            duplicate_range_detector_add_samples(
                &scanner->duplicate_detector, offset,
                &(struct sample_fingerprint){candidate.values.time, candidate.ip, 0, (uint32_t)candidate.total_size},
                1);
        return true;
    }
    struct perf_record record;
    perf_record_peek_corrected(load_window(scanner, offset), &record);
    if (perf_record_is_switch(candidate.type) && candidate.values.time) {
        add_to_run(scanner, offset, 0);
        switch_counts_add(&visitor->switches, &record);
        sample_bounds_add_time(&visitor->bounds, candidate.values.time);
        return true;
    }
    // Pass 2 iterates over a run by the records' size fields, and processes every switch in it.
    bool has_nonstandard_size = candidate.has_payload || candidate.type == RECORD_COMPRESSED2;
    if (has_nonstandard_size || perf_record_is_switch(candidate.type) || !visitor->bounds.last_time)
        end_run(scanner, offset, end);
    else if (offset - scanner->run_start >= RUN_SIZE)
        end_run(scanner, offset, offset);
    return visitor->visit_record(visitor, &record, offset, end);
}

static void accept_range(struct record_scanner *scanner, const struct valid_range *range,
                         const sample_fingerprints *fingerprints)
{
    struct perf_visitor *visitor = scanner->visitor;
    struct sample_bounds *bounds = &visitor->bounds;
    add_to_run(scanner, range->start, range->sample_count);
    sample_bounds_add_time(bounds, range->bounds.first_time);
    sample_bounds_add_time(bounds, range->bounds.last_time);
    bounds->recent_time = range->bounds.recent_time;
    bounds->sample_count += range->sample_count;
    bounds->last_buffer_key = range->sample_count ? range->bounds.last_buffer_key : bounds->last_buffer_key;
    visitor->switches.total_count += range->switches.total_count;
    visitor->switches.cpu_wide_count += range->switches.cpu_wide_count;
    visitor->switches.preemption_count += range->switches.preemption_count;
    if (visitor->detects_duplicates)
        duplicate_range_detector_add_samples(&scanner->duplicate_detector, range->start,
                                             fingerprints->items + range->first_fingerprint, range->sample_count);
}

// Accepts the valid ranges from `offset` on, and returns the offset of the first record after them.
static uint64_t accept_valid_ranges(struct record_scanner *scanner, uint64_t offset)
{
    const struct sample_bounds *bounds = &scanner->visitor->bounds;
    for (;;) {
        const sample_fingerprints *fingerprints = &scanner->fingerprints;
        const struct valid_range *range = prescan_find_range(&scanner->prescan, bounds, offset, &fingerprints);
        struct valid_range local_range;
        if (!range) {
            scanner->fingerprints.count = 0;
            uint64_t limit = MIN(offset + VALID_RANGE_SIZE, prescan_get_next_start(&scanner->prescan, offset));
            local_range = scan_valid_range(scanner->layout, bounds, load_window(scanner, offset), offset, limit,
                                           &scanner->fingerprints);
            range = &local_range;
            fingerprints = &scanner->fingerprints;
        }
        if (range->end == offset)
            return offset;
        accept_range(scanner, range, fingerprints);
        offset = range->end;
    }
}

static bool is_trailing_text(struct record_scanner *scanner, uint64_t offset)
{
    struct cursor remaining_bytes = load_window(scanner, offset);
    if (scanner->end - offset > TEXT_LIMIT || scanner->end - offset < RECORD_HEADER_SIZE)
        return false;
    while (cursor_get_remaining(&remaining_bytes)) {
        uint8_t byte = cursor_read_u8(&remaining_bytes);
        if (byte < ' ' && !isspace(byte) && byte != '\033')
            return false;
    }
    return true;
}

static enum gap_kind classify_gap(struct record_scanner *scanner, uint64_t start, uint64_t end,
                                  enum record_validity validity)
{
    if (end < scanner->end)
        return is_file_header(scanner, end) ? GAP_FILE_HEADER : GAP_CORRUPT;
    if (validity == VALIDITY_TRUNCATED)
        return GAP_TRUNCATED;
    return is_trailing_text(scanner, start) ? GAP_TEXT : GAP_CORRUPT;
}

// Skips invalid bytes. Returns the offset of the next record, or the end of the range.
static uint64_t skip_gap(struct record_scanner *scanner, uint64_t offset, enum record_validity validity)
{
    uint64_t next_offset =
        is_file_header(scanner, offset) ? offset : find_resync_point(scanner, offset + 1, scanner->end);
    enum gap_kind kind = classify_gap(scanner, offset, next_offset, validity);
    struct perf_record record;
    perf_record_peek_corrected(load_window(scanner, offset), &record);
    end_run(scanner, offset, next_offset);
    if (!scanner->visitor->visit_gap(scanner->visitor, kind, offset, next_offset, &record))
        return scanner->end;
    return kind == GAP_FILE_HEADER ? find_resync_point(scanner, next_offset + 1, scanner->end) : next_offset;
}

void perf_scan_records(struct raw_file *raw_file, uint64_t start, uint64_t end, struct perf_layout *layout,
                       struct perf_visitor *visitor)
{
    struct record_scanner scanner = {
        .raw_file = raw_file, .layout = layout, .visitor = visitor, .end = MIN(end, raw_file->size)};
    uint64_t offset = scanner.run_start = MIN(start, scanner.end);
    scanner.prescan = (struct prescan){raw_file, layout, scanner.end, visitor->job_count};
    if (visitor->detects_duplicates)
        scanner.duplicate_detector = duplicate_range_detector_make(raw_file);
    for (struct record_candidate candidate;
         (candidate = validate_record(&scanner, offset, false)).validity != VALIDITY_END_OF_RANGE;) {
        if (!is_record_acceptable(&scanner, offset, candidate))
            offset = skip_gap(&scanner, offset, candidate.validity);
        else if (accept_record(&scanner, offset, candidate))
            offset = accept_valid_ranges(&scanner, offset + candidate.total_size);
        else
            break;
    }
    end_run(&scanner, offset, offset);
    duplicate_range_detector_release(&scanner.duplicate_detector);
    prescan_release(&scanner.prescan);
    free(scanner.fingerprints.items);
    strbuf_release(&scanner.window);
}
