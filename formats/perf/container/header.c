#include "formats/perf/container/header.h"

constexpr int PIPE_HEADER_SIZE = 16;
constexpr int OLD_HEADER_SIZE = 72; // Without feature bits.
constexpr int FILE_HEADER_SIZE = 104;
constexpr int SECTION_SIZE = 16;
constexpr int MIN_ATTR_ENTRY_SIZE = 64 + SECTION_SIZE;
constexpr int MAX_ATTR_ENTRY_SIZE = 4096;
constexpr int ID_LIMIT = 1 << 24;

static bool has_magic_prefix(struct cursor bytes)
{
    static const char magics[][9] = {"PERFILE2", "2ELIFREP", "PERFFILE", "ELIFFREP"};
    const uint8_t *word = cursor_skip(&bytes, 8);
    for (size_t i = 0; word && i < COUNT_OF(magics); i++)
        if (memcmp(word, magics[i], 8) == 0)
            return true;
    return false;
}

bool perf_has_header(const struct strbuf *file_prefix)
{
    return has_magic_prefix(cursor_create(file_prefix->bytes, file_prefix->length, false));
}

bool perf_is_header_start(struct cursor bytes)
{
    if (!has_magic_prefix(bytes))
        return false;
    bytes.is_swapped = (*bytes.next != 'P') != HOST_IS_BIG_ENDIAN;
    uint64_t size = cursor_read_u64_at(bytes, 8), stride = cursor_read_u64_at(bytes, 16);
    uint32_t first_type = cursor_read_u32_at(bytes, PIPE_HEADER_SIZE);
    if (size == PIPE_HEADER_SIZE)
        return first_type == RECORD_ATTR || first_type == RECORD_FEATURE;
    return size == FILE_HEADER_SIZE && stride >= MIN_ATTR_ENTRY_SIZE && stride <= MAX_ATTR_ENTRY_SIZE;
}

// The bitmap is an array of the writer's `long`, whose width matters only on a big-endian writer. The position of
// FEATURE_HOSTNAME, which perf always sets, gives the width.
static void read_feature_bits(struct cursor bitmap, struct perf_header *header)
{
    bool is_big_endian = bitmap.is_swapped != HOST_IS_BIG_ENDIAN;
    bool has_32_bit_words = is_big_endian && !(cursor_read_u64_at(bitmap, 0) >> FEATURE_HOSTNAME & 1) &&
                            cursor_read_u32_at(bitmap, 0) >> FEATURE_HOSTNAME & 1;
    for (size_t i = 0; i < COUNT_OF(header->features); i++) {
        uint64_t word = cursor_read_u64(&bitmap);
        header->features[i] = has_32_bit_words ? word << 32 | word >> 32 : word;
    }
}

static void read_events(struct raw_file *raw_file, struct perf_layout *layout, uint64_t stride, struct cursor table)
{
    SCOPED_STRBUF(ids);
    uint64_t id_budget = MIN(raw_file->size, (uint64_t)ID_LIMIT * 8);
    while (cursor_get_remaining(&table) >= stride) {
        struct perf_event event = perf_event_decode(cursor_read_slice(&table, stride - SECTION_SIZE));
        uint64_t offset = cursor_read_u64(&table), size = cursor_read_u64(&table);
        raw_file_load_range(raw_file, offset, MIN(size, id_budget), &ids);
        id_budget -= ids.length;
        perf_layout_add_event(layout, event, cursor_create(ids.bytes, ids.length, layout->is_byte_swapped));
    }
}

bool perf_header_read(struct raw_file *raw_file, struct perf_layout *layout, struct perf_header *header)
{
    SCOPED_STRBUF(bytes);
    raw_file_load_range(raw_file, 0, FILE_HEADER_SIZE, &bytes);
    if (!perf_has_header(&bytes))
        return false;
    layout->is_byte_swapped = (bytes.bytes[0] != 'P') != HOST_IS_BIG_ENDIAN;
    struct cursor fields = cursor_seek(cursor_create(bytes.bytes, bytes.length, layout->is_byte_swapped), 8);
    uint64_t size = cursor_read_u64(&fields);
    if (size == PIPE_HEADER_SIZE) {
        *header = (struct perf_header){.is_pipe = true, .data_start = size, .data_end = raw_file->size};
        return true;
    }
    uint64_t stride = cursor_read_u64(&fields), table_offset = cursor_read_u64(&fields),
             table_size = cursor_read_u64(&fields);
    uint64_t data_start = cursor_read_u64(&fields), data_size = cursor_read_u64(&fields);
    if (fields.overrun || size < OLD_HEADER_SIZE || data_start < size || stride > MAX_ATTR_ENTRY_SIZE ||
        (table_size && (stride < MIN_ATTR_ENTRY_SIZE || table_size % stride || table_size / stride > PERF_EVENT_LIMIT)))
        return false;

    // A killed recorder leaves `data_size` at 0, and feature bits set for sections that it never wrote.
    *header = (struct perf_header){.is_unfinished = !data_size,
                                   .data_start = data_start,
                                   .data_end = data_size ? add_saturating(data_start, data_size) : raw_file->size};
    if (size >= FILE_HEADER_SIZE)
        read_feature_bits(cursor_seek(fields, SECTION_SIZE), header);
    if (table_size && !layout->events.count) {
        raw_file_load_range(raw_file, table_offset, table_size, &bytes);
        read_events(raw_file, layout, stride, cursor_create(bytes.bytes, bytes.length, layout->is_byte_swapped));
    }
    return true;
}

bool perf_pipe_has_leading_event(struct raw_file *raw_file, const struct perf_layout *layout)
{
    SCOPED_STRBUF(bytes);
    raw_file_load_range(raw_file, PIPE_HEADER_SIZE, RECORD_HEADER_SIZE, &bytes);
    uint32_t type = cursor_read_u32_at(cursor_create(bytes.bytes, bytes.length, layout->is_byte_swapped), 0);
    return type == RECORD_ATTR || type == RECORD_FEATURE;
}
