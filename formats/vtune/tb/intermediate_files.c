// Recovers the intermediate files of a collector that crashed before it consolidated them into a tb6 or tb7 file. No
// real example was available: each file is assumed to be one section of the consolidated file, and is used only if it
// validates as such.
#include "formats/vtune/tb/tb.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/vtune/vtune.h"

constexpr int FILE_SIZE_LIMIT = 1 << 30;
constexpr int DATA_FILE_LIMIT = 1024;
constexpr int COPY_BLOCK_SIZE = 4 << 20;

size_t tb_get_stem_length(const char *path)
{
    for (const char *dot = path_get_basename(path); (dot = strstr(dot, ".tb")); dot++)
        if ((dot[3] == '6' || dot[3] == '7') && (!dot[4] || (dot[4] == '_' && (!dot[5] || dot[5] == '_'))))
            return (size_t)(dot + 4 - path);
    return 0;
}

bool vtune_is_sample_file(const char *path, const struct strbuf *file_prefix)
{
    return tb_has_magic(file_prefix) || tb_get_stem_length(path);
}

bool vtune_is_same_file_set(const char *a, const char *b)
{
    size_t stem_length = tb_get_stem_length(a);
    return stem_length && stem_length == tb_get_stem_length(b) && strncmp(a, b, stem_length) == 0;
}

struct recovery_state {
    struct tb_contents *contents;
    const char *stem, *temp_dir;
    struct strbuf used_names, rejected_names, bytes;
    bool has_intermediate_files;
};

static struct raw_file *open_intermediate_file(struct recovery_state *recovery, const char *suffix)
{
    SCOPED(memory) char *path = string_format("%s%s", recovery->stem, suffix);
    struct raw_file *raw_file = nullptr;
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return nullptr;
    recovery->has_intermediate_files = true;
    SCOPED(error) struct error *err = raw_file_open(path, recovery->temp_dir, recovery->contents->recording, &raw_file);
    if (err)
        diagnostics_add(&recovery->contents->recording->diagnostics, DIAGNOSTIC_READ_ERROR, path, 1, "%s",
                        err->message);
    else
        ARRAY_PUSH(&recovery->contents->raw_files, raw_file);
    return raw_file;
}

static struct cursor load_intermediate_file(struct raw_file *file, uint64_t limit, struct strbuf *bytes)
{
    strbuf_resize(bytes, 0);
    if (file)
        raw_file_load_range(file, 0, limit, bytes);
    return tb_make_cursor(bytes);
}

static void record_file_usage(struct recovery_state *recovery, const struct raw_file *file, bool is_used)
{
    if (file)
        strbuf_append_item(is_used ? &recovery->used_names : &recovery->rejected_names, ", ",
                           file->path + strlen(recovery->stem));
}

// Replaces the samples if `candidate` has more. Both are copies of one stream, so they are never combined.
static bool replace_samples_if_more(struct tb_contents *contents, struct tb_samples candidate)
{
    bool is_larger = tb_count_samples(&candidate) > tb_count_samples(&contents->samples);
    free(is_larger ? contents->samples.record_sizes.items : candidate.record_sizes.items);
    contents->samples = is_larger ? candidate : contents->samples;
    return is_larger;
}

static bool append_file(struct raw_file *concatenated_file, struct raw_file *file, struct strbuf *bytes)
{
    bool is_copied = true;
    for (uint64_t offset = 0; is_copied && offset < file->size; offset += COPY_BLOCK_SIZE) {
        raw_file_load_range(file, offset, COPY_BLOCK_SIZE, bytes);
        is_copied = raw_file_append(concatenated_file, (const uint8_t *)bytes->bytes, bytes->length);
    }
    return raw_file_flush(concatenated_file) && is_copied;
}

// Later data files with the same `record_size` are assumed to continue `first`.
static struct raw_file *concatenate_data_files(struct recovery_state *recovery, struct raw_file *first,
                                               uint32_t record_size)
{
    struct raw_file *concatenated_file = first;
    for (unsigned file_index = 1; file_index < DATA_FILE_LIMIT && concatenated_file->size % record_size == 0;
         file_index++) {
        SCOPED(memory) char *suffix = string_format("__data.tmp%u", file_index);
        struct raw_file *file = open_intermediate_file(recovery, suffix);
        if (!file)
            break;
        struct tb_samples next_samples = tb_infer_samples(file);
        bool is_compatible = next_samples.raw_file && next_samples.record_sizes.items[0] == record_size;
        free(next_samples.record_sizes.items);
        if (is_compatible && concatenated_file == first) {
            SCOPED(error)
            struct error *err = raw_file_create_spool(first->path, recovery->temp_dir, &concatenated_file);
            if (!err)
                ARRAY_PUSH(&recovery->contents->raw_files, concatenated_file);
            is_compatible = !err && append_file(concatenated_file, first, &recovery->bytes);
        }
        record_file_usage(recovery, file, is_compatible && append_file(concatenated_file, file, &recovery->bytes));
    }
    return concatenated_file->size < first->size ? first : concatenated_file;
}

static void recover_samples(struct recovery_state *recovery, struct raw_file *container)
{
    struct tb_contents *contents = recovery->contents;
    struct raw_file *file = open_intermediate_file(recovery, "__data.tmp0");
    struct tb_samples samples = file ? tb_infer_samples(file) : (struct tb_samples){};
    record_file_usage(recovery, samples.raw_file ? nullptr : file, false);
    if (samples.raw_file) {
        samples.raw_file = concatenate_data_files(recovery, file, samples.record_sizes.items[0]);
        samples.size = samples.raw_file->size;
        record_file_usage(recovery, replace_samples_if_more(contents, samples) ? file : nullptr, true);
    }
    if (container && !tb_count_samples(&contents->samples))
        replace_samples_if_more(contents, tb_find_samples(container));
    record_file_usage(recovery, contents->samples.raw_file == container ? container : nullptr, true);
}

static void recover_modules(struct recovery_state *recovery, struct raw_file *container)
{
    struct tb_contents *contents = recovery->contents;
    struct raw_file *modules = open_intermediate_file(recovery, "__new_module.tmp");
    struct raw_file *records = open_intermediate_file(recovery, "__legacy_module_record.tmp");
    struct raw_file *strings = open_intermediate_file(recovery, "__legacy_module_strings.tmp");
    SCOPED_STRBUF(string_bytes);
    bool uses_current_format =
        container &&
        tb_read_modules(contents, load_intermediate_file(modules, FILE_SIZE_LIMIT, &recovery->bytes), container);
    bool uses_legacy_format =
        tb_read_legacy_modules(contents, load_intermediate_file(records, FILE_SIZE_LIMIT, &recovery->bytes),
                               load_intermediate_file(strings, FILE_SIZE_LIMIT, &string_bytes));
    const struct raw_file *files[] = {modules, records, strings};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        bool is_used = i ? uses_legacy_format : uses_current_format && !uses_legacy_format;
        record_file_usage(recovery, is_used || !contents->modules.count ? files[i] : nullptr, is_used);
    }
}

static void add_recovery_diagnostic(const struct recovery_state *recovery)
{
    const struct tb_contents *contents = recovery->contents;
    diagnostics_add(&contents->recording->diagnostics, DIAGNOSTIC_INTERMEDIATE_FILES, recovery->stem, 1,
                    "The collector died before it consolidated its intermediate files, which is why VTune cannot load "
                    "this raw data. Salvaged from: %s%s%s%s%s",
                    recovery->used_names.length ? recovery->used_names.bytes : "none of them",
                    recovery->rejected_names.length ? ". Not plausible, so not used: " : "",
                    strbuf_get_string(&recovery->rejected_names),
                    contents->samples.raw_file ? "" : ". No piece has samples",
                    contents->modules.count ? "" : ". No piece has modules, so addresses stay unnamed");
}

void tb_read_intermediate_files(struct tb_contents *contents, const char *stem, const char *temp_dir)
{
    struct recovery_state recovery = {.contents = contents, .stem = stem, .temp_dir = temp_dir};
    const struct raw_file *consolidated_file = contents->samples.raw_file;
    size_t module_count = contents->modules.count;
    struct raw_file *container = open_intermediate_file(&recovery, "_");
    bool was_truncated = contents->is_truncated;
    if (container)
        tb_read_container(contents, container);
    contents->is_truncated = was_truncated;
    recover_samples(&recovery, container);
    struct raw_file *events = open_intermediate_file(&recovery, "__legacy_event.tmp0");
    if (!contents->events.count) {
        tb_read_legacy_events(contents, load_intermediate_file(events, FILE_SIZE_LIMIT, &recovery.bytes));
        record_file_usage(&recovery, events, contents->events.count);
    }
    recover_modules(&recovery, container);
    if (recovery.has_intermediate_files && consolidated_file && contents->samples.raw_file == consolidated_file &&
        contents->modules.count == module_count)
        diagnostics_add(&contents->recording->diagnostics, DIAGNOSTIC_INTERMEDIATE_FILES_IGNORED, stem, 1,
                        "Its intermediate files were left behind. They repeat it, so they were not used");
    else if (recovery.has_intermediate_files)
        add_recovery_diagnostic(&recovery);
    strbuf_release(&recovery.used_names);
    strbuf_release(&recovery.rejected_names);
    strbuf_release(&recovery.bytes);
}
