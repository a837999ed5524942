#include "reporter/reports/source/source_text.h"

#include "base/os/directory_walk.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "schema/store/archive_names.h"

#include <md5.h>

constexpr int SOURCE_SIZE_LIMIT = 256 << 20;
constexpr int TAB_WIDTH = 4;

char *module_find_binary_path(const struct loaded_profile *loaded_profile, const struct module *module)
{
    SCOPED(memory)
    char *archive = path_join(loaded_profile->directory ? loaded_profile->directory : "", ARCHIVE_DIRECTORY_NAME);
    SCOPED(memory) char *directory = archive_get_entry_directory(archive, module->identity);
    SCOPED(memory) char *archived_path = path_join(directory, ARCHIVED_BINARY);
    if (loaded_profile->directory && file_exists(archived_path))
        return TAKE(archived_path);
    return file_exists(module->symbols.binary_file) ? string_copy(module->symbols.binary_file) : nullptr;
}

struct source_search {
    const char *recorded_path;
    char *best_path;
    size_t best_suffix_length;
};

static bool evaluate_candidate_path(void *context, const char *path)
{
    struct source_search *search = context;
    const char *recorded_path = search->recorded_path, *name = path_get_recorded_basename(recorded_path);
    // Windows ignores case, and its compilers often record a path in lower case.
    bool is_windows = path_has_drive(recorded_path) || name != path_get_basename(recorded_path);
    if (is_windows ? strcasecmp(path_get_basename(path), name) != 0 : !string_equals(path_get_basename(path), name))
        return true;
    size_t suffix_length = is_windows ? path_count_common_windows_suffix(path, recorded_path)
                                      : path_count_common_suffix(path, recorded_path);
    if (!search->best_path || suffix_length > search->best_suffix_length ||
        (suffix_length == search->best_suffix_length && strcmp(path, search->best_path) < 0)) {
        free(search->best_path);
        search->best_path = string_copy(path);
        search->best_suffix_length = suffix_length;
    }
    return true;
}

// Returns the file under `directories` that has the base name of `recorded_path` and the longest common path suffix
// with it, or nullptr.
static char *find_source_file(const string_list *directories, const char *recorded_path)
{
    struct source_search search = {.recorded_path = recorded_path};
    directory_walk(directories, evaluate_candidate_path, &search);
    return search.best_path;
}

static bool verify_checksum(struct console *console, const char *path, const struct strbuf *content, const char *md5)
{
    char hex[MD5_DIGEST_STRING_LENGTH];
    bool is_equal = string_equals(MD5Data((const uint8_t *)strbuf_get_string(content), content->length, hex), md5);
    if (!is_equal)
        console_log(console, MESSAGE_WARNING,
                    "%s fails the checksum in the debug information: it is not the text that was compiled, so lines "
                    "may not match",
                    path);
    return is_equal;
}

// Returns false, and warns, if the checksum or the modification time shows that the source changed after the build.
static bool is_source_current(const struct report_context *context, const struct sample_ref *sample_ref,
                              const char *path, const struct strbuf *content)
{
    const struct file *file = &sample_ref->loaded_profile->profile.files.rows[sample_ref_get_file(sample_ref)];
    const struct module *module = sample_ref_get_module(sample_ref);
    if (*file->md5)
        return verify_checksum(context->console, path, content, file->md5);
    // The binary may be a later copy, so the recording time is also an upper bound of the build time.
    struct stat source, binary;
    uint64_t build_time_ns = module->recorded_until_ns ? module->recorded_until_ns : UINT64_MAX;
    if (stat(module->symbols.binary_file, &binary) == 0)
        build_time_ns = MIN(build_time_ns, (uint64_t)file_get_mtime_ns(&binary));
    bool is_newer = stat(path, &source) == 0 && (uint64_t)file_get_mtime_ns(&source) > build_time_ns;
    if (is_newer)
        console_log(context->console, MESSAGE_WARNING, "%s is newer than the binary %s, so lines may not match", path,
                    module->name);
    return !is_newer;
}

static void split_lines(const struct strbuf *content, struct arena *arena, string_list *lines)
{
    SCOPED_STRBUF(line);
    for (size_t i = string_starts_with(strbuf_get_string(content), "\xef\xbb\xbf") ? 3 : 0; i < content->length; i++) {
        char byte = content->bytes[i];
        if (byte == '\t')
            strbuf_append_repeated(&line, ' ', TAB_WIDTH - line.length % TAB_WIDTH);
        else if (byte != '\n' && byte != '\r')
            strbuf_append_char(&line, byte);
        if (byte == '\n' || i + 1 == content->length) {
            ARRAY_PUSH(lines, arena_copy_string(arena, strbuf_get_string(&line)));
            strbuf_resize(&line, 0);
        }
    }
}

bool load_source_text(const struct report_context *context, const struct sample_ref *sample_ref, struct arena *arena,
                      string_list *lines)
{
    const char *recorded_path = sample_ref->loaded_profile->profile.files.rows[sample_ref_get_file(sample_ref)].path;
    SCOPED(memory) char *relocated_path = find_source_file(&context->options->source_directories, recorded_path);
    SCOPED_STRBUF(content);
    SCOPED(error)
    struct error *err = file_load(relocated_path ? relocated_path : recorded_path, SOURCE_SIZE_LIMIT, &content);
    if (err) {
        console_log(context->console, MESSAGE_WARNING, "%s; pass its directory with -source-search-dir", err->message);
        return false;
    }
    split_lines(&content, arena, lines);
    return is_source_current(context, sample_ref, relocated_path ? relocated_path : recorded_path, &content);
}
