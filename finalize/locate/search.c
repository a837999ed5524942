#include "finalize/locate/search.h"

#include <errno.h>

static struct search_index *populate_index(struct search_index *index, bool *is_populated, const string_list *roots)
{
    if (!*is_populated)
        ARRAY_EACH(root, roots)
            search_index_add(index, *root);
    *is_populated = true;
    return index;
}

struct search_index *locator_get_directory_index(struct debug_file_locator *locator)
{
    return populate_index(&locator->search_dirs, &locator->is_indexed, &locator->options->search_dirs);
}

struct search_index *locator_get_bundle_index(struct debug_file_locator *locator)
{
    return populate_index(&locator->bundles, &locator->has_read_bundles, &locator->options->bundles);
}

static bool is_resource_exhaustion(int error_number)
{
    return error_number == EMFILE || error_number == ENFILE || error_number == ENOMEM;
}

const struct elf_file *search_probe_file(struct search *search, const char *path, const char *display_path)
{
    struct debug_file_locator *locator = search->locator;
    struct probed_file *probed_file =
        ID_ROW(&locator->probed_files,
               &(struct probed_file){.path = string_pool_add(&locator->strings, path), .probe = search->probe});
    if (!probed_file->file && (!probed_file->error_number || is_resource_exhaustion(probed_file->error_number))) {
        probed_file->file = search->probe(path, &locator->strings);
        if (!probed_file->file && errno == ENOEXEC) {
            const char *decompressed_path = search_index_decompress_file(&locator->bundles, path);
            probed_file->file = decompressed_path ? search->probe(decompressed_path, &locator->strings) : nullptr;
        }
        probed_file->error_number = errno;
        if (probed_file->file)
            probed_file->file->display_path = display_path ? display_path : probed_file->path;
    }
    errno = probed_file->error_number;
    return probed_file->file;
}

const char *locator_get_cache_directory(struct debug_file_locator *locator, const char *build_id)
{
    const char *configured_directory = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (strlen(build_id) < 3 || !(configured_directory || home))
        return nullptr;
    return string_pool_format(&locator->strings, "%s%s/.build-id/%.2s/%s",
                              configured_directory ? configured_directory : home, configured_directory ? "" : "/.debug",
                              build_id, build_id + 2);
}

const char *search_get_archive_path(struct search *search, const char *archive, const char *name)
{
    SCOPED(memory) char *directory = archive_get_entry_directory(archive, search->module->identity);
    return string_pool_format(&search->locator->strings, "%s/%s", directory, name);
}

void search_record_attempt(struct search *search, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strbuf_append_item(&search->tried_paths, "; ", "");
    strbuf_vappendf(&search->tried_paths, format, arguments);
    va_end(arguments);
}

void search_reject_file(struct search *search, const char *path, const char *kind, const char *reason)
{
    search_record_attempt(search, "%s (%s)", path, reason);
    if (!search->rejection->text)
        *search->rejection =
            (struct rejection_reason){kind, string_pool_format(&search->locator->strings, "%s %s", path, reason)};
}

void search_reject_unreadable(struct search *search, const char *path)
{
    const char *reason = describe_open_failure(errno, &search->locator->strings);
    if (reason)
        search_reject_file(search, path, KIND_NAME(BINARY_UNREADABLE), reason);
}

const char *locator_strip_deleted_suffix(struct debug_file_locator *locator, const char *path)
{
    size_t length = get_length_without_deleted_suffix(path);
    return path[length] ? string_pool_add_bytes(&locator->strings, path, length) : path;
}
