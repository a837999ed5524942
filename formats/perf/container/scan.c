// Pass 1 over a file: applies sideband records, lists the sample ranges, decompresses compressed records into a spool
// file, and adds a diagnostic for every byte range without valid records.
#include "formats/perf/reader.h"

#include "base/compression/decompress.h"

#include <errno.h>
#include <inttypes.h>

constexpr int LARGE_RECORD_LIMIT = 256 << 20;

struct perf_scanner {
    struct perf_visitor visitor;
    struct perf_reader *reader;
    struct raw_file *raw_file; // The input file or the spool, whichever is being scanned.
    struct error *first_error;
    const struct perf_header *header; // Of the file.
    uint64_t records_end;

    struct raw_file *spool;
    struct decompressor *stream; // nullptr before the first payload, and after corruption.
    const char *stream_file;
    uint64_t stream_start; // In the spool.
    bool is_first_payload;
    uint64_t skipped_start, skipped_end; // Compressed records of this file that could not be decoded.
    const char *skipped_cause;
};

static void set_spool_error(struct perf_scanner *scanner)
{
    if (!scanner->first_error)
        scanner->first_error = error_new_errno("cannot decompress %s into %s (choose another directory with -temp-dir)",
                                               scanner->stream_file, scanner->reader->temp_dir);
}

static void end_stream(struct perf_scanner *scanner)
{
    if (!scanner->stream || !scanner->spool)
        return;
    decompressor_destroy(TAKE(scanner->stream));
    if (!raw_file_flush(scanner->spool)) {
        set_spool_error(scanner);
        return;
    }
    struct raw_file *file = scanner->raw_file;
    scanner->raw_file = scanner->spool;
    perf_scan_records(scanner->spool, scanner->stream_start, scanner->spool->size, &scanner->reader->layout,
                      &scanner->visitor);
    scanner->raw_file = file;
}

static bool begin_stream(struct perf_scanner *scanner)
{
    struct perf_reader *reader = scanner->reader;
    end_stream(scanner);
    if (scanner->first_error)
        return false;
    if (!scanner->spool) {
        if ((scanner->first_error = raw_file_create_spool(reader->recording->name, reader->temp_dir, &scanner->spool)))
            return false;
        ARRAY_PUSH(&reader->raw_files, scanner->spool);
    }
    scanner->stream = decompressor_create(COMPRESSION_ZSTD, raw_file_append, scanner->spool);
    scanner->stream_file = scanner->raw_file->path;
    scanner->stream_start = scanner->spool->size;
    return true;
}

static void skip_compressed_record(struct perf_scanner *scanner, uint64_t start, uint64_t end, const char *cause)
{
    if (!scanner->skipped_cause) {
        scanner->skipped_cause = cause;
        scanner->skipped_start = start;
        stream_log_add_corruption(scanner->reader);
    }
    scanner->skipped_end = end;
}

static bool handle_compressed_record(struct perf_scanner *scanner, struct cursor payload, uint64_t start, uint64_t end)
{
    bool is_first = scanner->is_first_payload;
    scanner->is_first_payload = false;
    bool starts_frame = detect_compression(payload.next, cursor_get_remaining(&payload)) == COMPRESSION_ZSTD;
    if (starts_frame && (is_first || !scanner->stream) && !begin_stream(scanner))
        return false;
    if (!scanner->stream) {
        skip_compressed_record(scanner, start, end,
                               is_first ? "they continue a stream whose start is missing. If this is one file of a "
                                          "--switch-output series, give all its files together"
                                        : "they follow damage in the stream");
        return true;
    }
    enum decompress_status status = decompressor_feed(scanner->stream, payload.next, cursor_get_remaining(&payload));
    if (status == DECOMPRESS_STOPPED) {
        set_spool_error(scanner);
    } else if (status > DECOMPRESS_END) {
        end_stream(scanner);
        skip_compressed_record(scanner, start, end,
                               status == DECOMPRESS_DAMAGED ? "the stream is damaged there"
                                                            : "they expand more than 2000 times");
    }
    return !scanner->first_error;
}

static bool handle_record(struct perf_visitor *visitor, const struct perf_record *record, uint64_t start, uint64_t end)
{
    struct perf_scanner *scanner = (struct perf_scanner *)visitor;
    struct cursor payload = perf_record_get_compressed_payload(record);
    if (cursor_get_remaining(&payload) && scanner->raw_file != scanner->spool)
        return handle_compressed_record(scanner, payload, start, end);
    struct perf_record complete_record = *record;
    SCOPED_STRBUF(large_record);
    if (record->type == RECORD_TRACING_DATA || record->type == RECORD_SIMPLEPERF_TRACING_DATA ||
        record->type == RECORD_SIMPLEPERF_KERNEL_SYMBOLS || record->type == RECORD_SIMPLEPERF_EVENT_ID) {
        raw_file_load_range(scanner->raw_file, start, MIN(end - start, LARGE_RECORD_LIMIT), &large_record);
        complete_record.body = cursor_seek(
            cursor_create(large_record.bytes, large_record.length, record->body.is_swapped), RECORD_HEADER_SIZE);
    }
    stream_log_add_record(scanner->reader, scanner->raw_file, start, *record);
    perf_record_apply(scanner->reader, complete_record);
    return true;
}

static void handle_record_run(struct perf_visitor *visitor, uint64_t start, uint64_t end, uint64_t sample_count)
{
    struct perf_scanner *scanner = (struct perf_scanner *)visitor;
    struct perf_reader *reader = scanner->reader;
    ARRAY_PUSH(&reader->sample_ranges, (struct perf_sample_range){scanner->raw_file, start, end - start, sample_count,
                                                                  reader->recording->sideband_events.count});
    reader->sample_count += sample_count;
    reader->sample_bytes += end - start;
}

// Corruption that zstd does not detect propagates through back-references, so all later output is unreliable.
static bool handle_decompressed_gap(struct perf_scanner *scanner, enum gap_kind kind, uint64_t start)
{
    diagnostics_add(&scanner->reader->recording->diagnostics,
                    kind == GAP_TRUNCATED ? DIAGNOSTIC_TRUNCATED : DIAGNOSTIC_COMPRESSED_STREAM_BROKEN,
                    scanner->stream_file, 1, "Bytes %" PRIu64 "-%" PRIu64 " of the unpacked stream are %s",
                    start - scanner->stream_start, scanner->spool->size - scanner->stream_start,
                    kind == GAP_TRUNCATED ? "a record that ends early" : "damaged and were not used");
    stream_log_add_corruption(scanner->reader);
    return false;
}

static bool handle_truncated_record(struct perf_scanner *scanner, uint64_t start, uint64_t end,
                                    struct perf_record record)
{
    uint64_t body_size = end - MIN(end, start + RECORD_HEADER_SIZE);
    record.body = cursor_read_slice(&record.body, MIN(body_size, cursor_get_remaining(&record.body)));
    struct cursor payload = perf_record_get_compressed_payload(&record);
    if (!cursor_get_remaining(&payload))
        stream_log_add_corruption(scanner->reader);
    diagnostics_add(&scanner->reader->recording->diagnostics, DIAGNOSTIC_TRUNCATED, scanner->raw_file->path, 1,
                    "The file ends inside the record in bytes %" PRIu64 "-%" PRIu64, start, end);
    return !cursor_get_remaining(&payload) || handle_compressed_record(scanner, payload, start, end);
}

static bool handle_file_header(struct perf_scanner *scanner, uint64_t start, uint64_t header_offset,
                               const struct perf_record *truncated_record)
{
    if (perf_handle_embedded_header(scanner->reader, scanner->raw_file, header_offset)) {
        end_stream(scanner);
        return true;
    }
    if (start < header_offset && start < scanner->header->data_end)
        handle_truncated_record(scanner, start, header_offset, *truncated_record);
    return false;
}

static bool handle_gap(struct perf_visitor *visitor, enum gap_kind kind, uint64_t start, uint64_t end,
                       const struct perf_record *truncated_record)
{
    struct perf_scanner *scanner = (struct perf_scanner *)visitor;
    struct perf_reader *reader = scanner->reader;
    struct diagnostics *diagnostics = &reader->recording->diagnostics;
    const char *path = scanner->raw_file->path;
    if (scanner->raw_file == scanner->spool)
        return handle_decompressed_gap(scanner, kind, start);
    const struct perf_header *header = scanner->header;
    if (header->is_feature_offset_invalid &&
        perf_is_feature_table_offset(scanner->raw_file, reader->layout.is_byte_swapped, header, start)) {
        scanner->records_end = start;
        return false;
    }
    if (kind == GAP_FILE_HEADER)
        return handle_file_header(scanner, start, end, truncated_record);
    bool is_in_features =
        header->is_feature_offset_invalid && start >= header->data_end && end == scanner->raw_file->size;
    if (is_in_features)
        return false;
    if (kind == GAP_TEXT) {
        diagnostics_add(diagnostics, DIAGNOSTIC_TRAILING_TEXT, path, 1,
                        "Bytes %" PRIu64 "-%" PRIu64 " are text, not records", start, end);
        return true;
    }
    if (kind == GAP_TRUNCATED)
        return handle_truncated_record(scanner, start, end, *truncated_record);
    if (scanner->raw_file->may_be_corrupt) {
        diagnostics_add(diagnostics, DIAGNOSTIC_COMPRESSED_STREAM_BROKEN, path, 1,
                        "Bytes %" PRIu64 "-%" PRIu64 " of the unpacked file follow damage, and were not used", start,
                        scanner->raw_file->size);
        return false;
    }
    SCOPED_STRBUF(estimate);
    if (reader->sample_count && !scanner->spool)
        strbuf_appendf(&estimate, "; they had room for about %.0f samples",
                       (double)(end - start) * (double)reader->sample_count / (double)reader->sample_bytes);
    diagnostics_add(diagnostics, DIAGNOSTIC_DAMAGED_RANGE, path, 1,
                    "Bytes %" PRIu64 "-%" PRIu64 " hold no valid records and were skipped%s", start, end,
                    strbuf_get_string(&estimate));
    end_stream(scanner);
    stream_log_add_corruption(reader);
    return true;
}

struct perf_scanner *perf_scanner_create(struct perf_reader *reader)
{
    struct perf_scanner *scanner = NEW(struct perf_scanner);
    *scanner = (struct perf_scanner){.visitor = {.visit_record = handle_record,
                                                 .visit_run = handle_record_run,
                                                 .visit_gap = handle_gap,
                                                 .job_count = reader->job_count,
                                                 .detects_duplicates = true},
                                     .reader = reader};
    return scanner;
}

struct error *perf_scanner_scan_file(struct perf_scanner *scanner, struct raw_file *raw_file,
                                     const struct perf_header *header, uint64_t *records_end)
{
    scanner->raw_file = raw_file;
    scanner->header = header;
    scanner->records_end = 0;
    scanner->is_first_payload = true;
    scanner->skipped_cause = nullptr;
    perf_scan_records(raw_file, header->data_start,
                      header->is_feature_offset_invalid ? raw_file->size : header->data_end, &scanner->reader->layout,
                      &scanner->visitor);
    *records_end = scanner->records_end;
    if (scanner->skipped_cause)
        diagnostics_add(&scanner->reader->recording->diagnostics, DIAGNOSTIC_COMPRESSED_STREAM_BROKEN, raw_file->path,
                        1, "The compressed records in bytes %" PRIu64 "-%" PRIu64 " cannot be decoded: %s",
                        scanner->skipped_start, scanner->skipped_end, scanner->skipped_cause);
    return TAKE(scanner->first_error);
}

struct error *perf_scanner_finish(struct perf_scanner *scanner)
{
    end_stream(scanner);
    recording_extend_time_range(scanner->reader->recording, scanner->visitor.bounds.first_time);
    recording_extend_time_range(scanner->reader->recording, scanner->visitor.bounds.last_time);
    scanner->reader->scheduler.switches = scanner->visitor.switches;
    scanner->reader->malformed_sample_count = scanner->visitor.malformed_sample_count;
    return TAKE(scanner->first_error);
}

void perf_scanner_destroy(struct perf_scanner *scanner)
{
    if (!scanner)
        return;
    decompressor_destroy(scanner->stream);
    sample_bounds_release(&scanner->visitor.bounds);
    free(scanner);
}
