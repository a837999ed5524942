// The contents of a tb6 or tb7 file, read from the container or from the intermediate files of a crashed collector.
#pragma once

#include "base/cursor.h"
#include "formats/raw_file.h"

constexpr int TB_SAMPLE_SIZE = 48;
constexpr int TB_SAMPLE_SIZE_LIMIT = 1 << 16;
constexpr int TB_MODULE_SIZE = 144;
constexpr int TB_EVENT_LIMIT = 4096;
constexpr int TB_PATH_LIMIT = 4096;

struct tb_event {
    uint32_t layout; // The layout number in its sample records.
    uint32_t group;  // Multiplexing group, or 0 if the event is not multiplexed.
    uint64_t sample_after;
    const char *name, *core_type;
};

struct tb_module {
    uint64_t pid, address, length, load_tsc, unload_tsc;
    bool is_process_name;
    const char *path;
};

typedef ARRAY(struct tb_module) tb_modules;

struct tb_samples {
    struct raw_file *raw_file;    // nullptr if there are none.
    uint64_t start, size;         // As declared; may extend past the end of the file.
    ARRAY(uint32_t) record_sizes; // Indexed by layout number; the last entry also applies to higher numbers.
    bool is_inferred;
};

struct tb_contents {
    struct recording *recording;
    ARRAY(struct raw_file *) raw_files;
    ARRAY(struct tb_event) events;
    tb_modules modules;
    struct tb_samples samples;
    uint64_t corrupt_module_count;
    bool is_version_7, is_truncated;
};

static inline struct cursor tb_make_cursor(const struct strbuf *bytes)
{
    return cursor_create(bytes->bytes, bytes->length, HOST_IS_BIG_ENDIAN);
}

// container.c. Each function sets only the parts of `contents` that are still missing.
bool tb_has_magic(const struct strbuf *file_prefix);
void tb_read_container(struct tb_contents *contents, struct raw_file *raw_file);
void tb_read_legacy_events(struct tb_contents *contents, struct cursor section);
// Both replace the module list and return true if they find more modules. `strings` contains the records' paths.
bool tb_read_modules(struct tb_contents *contents, struct cursor records, struct raw_file *strings);
bool tb_read_legacy_modules(struct tb_contents *contents, struct cursor records, struct cursor strings);
// Returns nullptr unless `bytes` starts with a nonempty, printable, NUL-terminated string.
const char *tb_read_string(struct cursor bytes, struct string_pool *strings);
// intermediate_files.c. Reads the files named `stem` plus a suffix. Their samples replace the container's if they are
// more numerous.
void tb_read_intermediate_files(struct tb_contents *contents, const char *stem, const char *temp_dir);
// The length of the path prefix that a sample file shares with its intermediate files, or 0.
size_t tb_get_stem_length(const char *path);
// records.c
bool tb_sample_is_plausible(struct cursor record);
// tb_infer_samples expects only records in the file; tb_find_samples searches it. The result's `raw_file` is nullptr if
// there are none.
struct tb_samples tb_infer_samples(struct raw_file *raw_file);
struct tb_samples tb_find_samples(struct raw_file *raw_file);
uint64_t tb_count_samples(const struct tb_samples *samples);
// modules.c
void tb_add_mappings(struct tb_contents *contents, double ns_per_tick, bool is_windows);
static inline uint64_t tb_convert_tsc_to_ns(uint64_t tsc, double ns_per_tick)
{
    double time = (double)tsc * ns_per_tick;
    return time < 0x1p62 ? (uint64_t)time : INT64_MAX;
}
