// Raw files have almost no identifying data for a binary, but VTune's database has the MD5 of each one that it found.
#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/vtune/dicer/database.h"
#include "formats/vtune/internal.h"

constexpr int MD5_DIGIT_COUNT = 32;

struct checksum_entry {
    const char *path;
    const char *checksum; // Empty if the path has several.
};

struct checksum_reader {
    struct string_pool *strings;
    ID_TABLE(struct checksum_entry, checksum) checksums;
};

static const char *intern_normalized_path(struct string_pool *strings, const char *path)
{
    SCOPED(memory) char *copy = string_copy(path);
    path_normalize(copy);
    return string_pool_add(strings, copy);
}

static void read_checksum(void *context, sqlite3_stmt *row)
{
    struct checksum_reader *reader = context;
    const char *text = database_get_text(row, 1);
    if (strlen(text) != MD5_DIGIT_COUNT || strspn(text, "0123456789abcdef") != MD5_DIGIT_COUNT)
        return;
    struct checksum_entry new_entry = {intern_normalized_path(reader->strings, database_get_text(row, 0)),
                                       string_pool_add(reader->strings, text)};
    struct checksum_entry *existing_entry = ID_ROW(&reader->checksums, &new_entry);
    if (existing_entry->checksum != new_entry.checksum)
        existing_entry->checksum = "";
}

void vtune_add_checksums(const char *path, struct recording *recording)
{
    SCOPED(database) sqlite3 *database = nullptr;
    if (!recording->sideband_events.count || !file_exists(path))
        return;
    SCOPED(error) struct error *err = database_open_untrusted(path, true, &database);
    if (err)
        return;
    struct checksum_reader reader = {.strings = &recording->strings};
    err = dicer_run_query(&(struct dicer_reader){.path = path, .database = database},
                          "SELECT bin_path, lower(bin_checksum) FROM dd_module_file", read_checksum, &reader);
    ARRAY_EACH(sideband_event, &recording->sideband_events) {
        struct raw_mapping *mapping = &sideband_event->mapping;
        if (err || sideband_event->kind != SIDEBAND_MMAP ||
            (mapping->kind != MAPPING_ELF_IMAGE && mapping->kind != MAPPING_WINDOWS))
            continue;
        uint32_t row =
            ID_FIND(&reader.checksums,
                    &(struct checksum_entry){intern_normalized_path(reader.strings, mapping->path), nullptr});
        if (row != NO_ID)
            mapping->checksum = reader.checksums.rows[row].checksum;
    }
    id_table_release(&reader.checksums.table);
}
