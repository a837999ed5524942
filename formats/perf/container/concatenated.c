// Handles data after the end of a recording: padding, another recording appended by `cat` or `>>`, or a duplicate.
#include "formats/perf/reader.h"

#include <inttypes.h>

constexpr int PADDING_BLOCK_SIZE = 1 << 20;
constexpr int HEADER_PEEK_SIZE = 64;

bool perf_handle_embedded_header(struct perf_reader *reader, struct raw_file *raw_file, uint64_t offset)
{
    struct diagnostics *diagnostics = &reader->recording->diagnostics;
    uint64_t duplicate_size = raw_file_count_equal_bytes(raw_file, 0, offset);
    if (offset + duplicate_size == raw_file->size && duplicate_size <= offset) {
        diagnostics_add(diagnostics, DIAGNOSTIC_REPEATED_RANGE, raw_file->path, 1,
                        "Bytes %" PRIu64 "-%" PRIu64 " repeat the start of the file, and count once", offset,
                        raw_file->size);
        return false;
    }
    if (duplicate_size >= offset) {
        diagnostics_add(diagnostics, DIAGNOSTIC_REPEATED_RANGE, raw_file->path, 1,
                        "The file starts afresh at byte %" PRIu64, offset);
        return true;
    }
    if (reader->next_recording_file) {
        diagnostics_add(diagnostics, DIAGNOSTIC_TRAILING_DATA, raw_file->path, 1,
                        "Bytes %" PRIu64 "-%" PRIu64 " are another recording, and were not read: `tail -c +%" PRIu64
                        "` gives it as a file",
                        offset, raw_file->size, offset + 1);
        return false;
    }
    reader->next_recording_file = raw_file;
    reader->next_recording_offset = offset;
    diagnostics_add(diagnostics, DIAGNOSTIC_JOINED_RECORDINGS, raw_file->path, 1,
                    "At byte %" PRIu64 " begins another recording, which was read as an input of its own", offset);
    return false;
}

// Tape archives and block copies pad a file with zeros.
static uint64_t skip_zero_padding(struct raw_file *raw_file, uint64_t offset)
{
    SCOPED_STRBUF(trailing_bytes);
    for (size_t zero_count = PADDING_BLOCK_SIZE; zero_count == PADDING_BLOCK_SIZE; offset += zero_count) {
        raw_file_load_range(raw_file, offset, PADDING_BLOCK_SIZE, &trailing_bytes);
        for (zero_count = 0; zero_count < trailing_bytes.length && !trailing_bytes.bytes[zero_count];)
            zero_count++;
    }
    return offset;
}

void perf_handle_trailing_data(struct perf_reader *reader, struct raw_file *raw_file, uint64_t size)
{
    SCOPED_STRBUF(trailing_bytes);
    uint64_t end = skip_zero_padding(raw_file, size);
    while (end < raw_file->size && raw_file_count_equal_bytes(raw_file, 0, end) >= size) {
        diagnostics_add(&reader->recording->diagnostics, DIAGNOSTIC_REPEATED_RANGE, raw_file->path, 1,
                        "Bytes %" PRIu64 "-%" PRIu64 " repeat the start of the file, and count once", end, end + size);
        end = skip_zero_padding(raw_file, end + size);
    }
    if (end >= raw_file->size)
        return;
    raw_file_load_range(raw_file, end, HEADER_PEEK_SIZE, &trailing_bytes);
    if (perf_is_header_start(cursor_create(trailing_bytes.bytes, trailing_bytes.length, false)))
        perf_handle_embedded_header(reader, raw_file, end);
    else
        diagnostics_add(&reader->recording->diagnostics, DIAGNOSTIC_TRAILING_DATA, raw_file->path, 1,
                        "Bytes %" PRIu64 "-%" PRIu64 " come after the end of the recording and were not read", end,
                        raw_file->size);
}
