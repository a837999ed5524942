// From VTune 2018 on, hardware samples are in files next to dicer.db, as packed records that an XML file describes.
#include "formats/vtune/dicer/database.h"

#include "base/cursor.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/vtune/xml.h"

constexpr int64_t TICKS_PER_DAY = INT64_C(86400) * 10 * NANOSECONDS_PER_SECOND;
constexpr size_t CHUNKS_SIZE_LIMIT = (size_t)16 << 30;

// Field offsets in a record, or 0 for an absent field. The timestamp is at offset 0.
struct record_layout {
    uint64_t context_offset, thread_offset, weight_offset, end_offset;
};

static void add_fields(xmlNode *list, uint64_t field_size, struct record_layout *layout)
{
    for (xmlNode *field = xmlFirstElementChild(list); field; field = xmlNextElementSibling(field)) {
        const char *name = xml_get_attribute(field, "path");
        if (!string_equals((const char *)field->name, "field"))
            continue;
        if (name && field_size == 4 && string_equals(name, "dd_sample"))
            layout->context_offset = layout->end_offset;
        if (name && field_size == 4 && string_equals(name, "__bucket_idx.dd_thread"))
            layout->thread_offset = layout->end_offset;
        if (name && field_size == 8 && string_equals(name, "count"))
            layout->weight_offset = layout->end_offset;
        layout->end_offset += field_size;
    }
}

// `name` and the chunk names are untrusted, so only their base names are used.
[[nodiscard]] static struct error *load_chunks(const char *directory, const char *name, struct strbuf *records)
{
    SCOPED(memory) char *mapping_path = string_format("%s/%s/mapping.xml", directory, path_get_basename(name));
    SCOPED(xml) xmlDoc *mapping = nullptr;
    SCOPED_VALUE(string_pool) struct string_pool loaded_chunk_names = {};
    TRY(xml_load_file(mapping_path, &mapping));
    for (xmlNode *entry = xmlFirstElementChild(xmlDocGetRootElement(mapping)); entry;
         entry = xmlNextElementSibling(entry)) {
        const char *chunk = xml_get_attribute(entry, "value");
        if (!chunk || !string_pool_add_new(&loaded_chunk_names, path_get_basename(chunk)))
            continue;
        SCOPED(memory)
        char *path = string_format("%s/%s/%s", directory, path_get_basename(name), path_get_basename(chunk));
        TRY(file_load(path, CHUNKS_SIZE_LIMIT, records));
    }
    return nullptr;
}

// Records are sorted by timestamp, so the order check detects zero fill, random bytes and displaced blocks.
static void add_records(struct dicer_reader *reader, struct cursor records, uint64_t size, struct record_layout layout)
{
    int64_t previous_time = 0;
    while (cursor_get_remaining(&records)) {
        struct cursor record = cursor_read_slice(&records, size);
        int64_t time = (int64_t)cursor_read_u64_at(record, 0),
                weight = (int64_t)cursor_read_u64_at(record, layout.weight_offset);
        struct dicer_sample_context sample_context = {.row =
                                                          (int32_t)cursor_read_u32_at(record, layout.context_offset)};
        bool is_time_in_sequence = time >= previous_time && time - previous_time < TICKS_PER_DAY;
        bool is_valid =
            time > 0 && weight >= 0 && (is_time_in_sequence || ID_FIND(&reader->contexts, &sample_context) != NO_ID);
        reader->corrupt_row_count += !is_valid || time < previous_time;
        if (!is_valid)
            continue;
        dicer_add_sample_row(reader, time, weight, sample_context.row,
                             layout.thread_offset ? (int32_t)cursor_read_u32_at(record, layout.thread_offset) : -1,
                             false);
        previous_time = time;
    }
}

struct error *dicer_read_side_files(struct dicer_reader *reader, bool *has_rows)
{
    SCOPED(memory) char *database_directory = path_get_directory(reader->path);
    SCOPED(memory) char *directory = path_join(database_directory, "pmu_data");
    SCOPED(memory) char *path = path_join(directory, "container.metadata");
    SCOPED(xml) xmlDoc *description = nullptr;
    if (!file_exists(path))
        return nullptr;
    TRY(xml_load_file(path, &description));
    xmlNode *entry = xml_find_next_element(description, nullptr, "entry");
    const char *name = xml_get_attribute(entry, "path"), *declared_count = xml_get_attribute(entry, "size");
    uint64_t count = declared_count ? strtoull(declared_count, nullptr, 10) : 0;
    if (!name || !count || count == UINT64_MAX)
        return nullptr;
    struct record_layout layout = {.end_offset = 8};
    add_fields(xml_find_next_element(description, entry, "indexFields"), 4, &layout);
    add_fields(xml_find_next_element(description, entry, "int64Fields"), 8, &layout);
    add_fields(xml_find_next_element(description, entry, "doubleFields"), 8, &layout);
    SCOPED_STRBUF(bytes);
    TRY(load_chunks(directory, name, &bytes));
    uint64_t size = bytes.length / count;
    if (!layout.context_offset || !layout.weight_offset || bytes.length % count || size < layout.end_offset)
        return error_new("the files in %s do not hold the %s samples that %s describes", directory, declared_count,
                         path_get_basename(path));
    add_records(reader, cursor_create(bytes.bytes, bytes.length, HOST_IS_BIG_ENDIAN), size, layout);
    *has_rows = true;
    return nullptr;
}
