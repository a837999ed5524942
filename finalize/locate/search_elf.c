// The search for a module's binary, its debug file and dwz's alternate file.
#include "finalize/locate/search.h"

#include "base/compression/zlib_block.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "finalize/locate/running_system.h"

#include <errno.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"
#define FORMAT(search, ...) string_pool_format(&(search)->locator->strings, __VA_ARGS__)

// Tests one candidate file. Returns true if the search is complete.
typedef bool candidate_callback(struct search *search, const struct elf_file *file);

// Some candidate paths are guesses, at which a directory or a kallsyms file is no error.
static const struct elf_file *probe_candidate(struct search *search, const char *path, const char *display_path)
{
    const struct elf_file *file = search_probe_file(search, path, display_path);
    if (!file && errno != EISDIR && !string_equals(path_get_basename(display_path), "kallsyms"))
        search_reject_unreadable(search, display_path);
    return file;
}

static bool try_candidate_path(struct search *search, const char *path, candidate_callback *callback)
{
    const struct elf_file *file = probe_candidate(search, path, string_pool_add(&search->locator->strings, path));
    return file && callback(search, file);
}

static bool try_indexed_files(struct search *search, indexed_files candidates, candidate_callback *callback)
{
    ARRAY_EACH(candidate, &candidates) {
        const struct elf_file *file = probe_candidate(search, candidate->path, candidate->display_path);
        if (file && callback(search, file))
            return true;
    }
    return false;
}

static bool try_archived_file(struct search *search, const char *name, candidate_callback *callback)
{
    ARRAY_EACH(archive, &search->locator->options->archives)
        if (try_candidate_path(search, search_get_archive_path(search, *archive, name), callback))
            return true;
    return false;
}

// Tries a path under the sysroot, then as it is.
static bool try_rooted_path(struct search *search, const char *path, candidate_callback *callback)
{
    const char *sysroot = search->locator->options->sysroot;
    return (sysroot && try_candidate_path(search, FORMAT(search, "%s%s", sysroot, path), callback)) ||
           try_candidate_path(search, path, callback);
}

static bool try_debuginfod_cache(struct search *search, const char *id, candidate_callback *callback)
{
    const char *configured_path = getenv("DEBUGINFOD_CACHE_PATH"), *cache = getenv("XDG_CACHE_HOME"),
               *home = getenv("HOME");
    const char *directories[] = {configured_path, cache ? FORMAT(search, "%s/debuginfod_client", cache) : nullptr,
                                 home ? FORMAT(search, "%s/.cache/debuginfod_client", home) : nullptr,
                                 home ? FORMAT(search, "%s/.debuginfod_client_cache", home) : nullptr};
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (directories[i] &&
            (try_candidate_path(search, FORMAT(search, "%s/%s/executable", directories[i], id), callback) ||
             try_candidate_path(search, FORMAT(search, "%s/%s/debuginfo", directories[i], id), callback)))
            return true;
    return false;
}

// Tries every store that is indexed by build id.
static bool try_build_id_stores(struct search *search, const char *id, candidate_callback *callback)
{
    static const char *const cached_names[] = {"/elf", "/vdso", "/debug", ""};
    const char *cache = locator_get_cache_directory(search->locator, id);
    if (strlen(id) < 3)
        return false;
    for (size_t i = 0; cache && i < COUNT_OF(cached_names); i++)
        if (try_candidate_path(search, FORMAT(search, "%s%s", cache, cached_names[i]), callback))
            return true;
    return try_indexed_files(search, search_index_find_by_build_id(locator_get_bundle_index(search->locator), id),
                             callback) ||
           try_rooted_path(search, FORMAT(search, SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2),
                           callback) ||
           try_debuginfod_cache(search, id, callback);
}

static unsigned get_debug_rank(const struct elf_file *file)
{
    return !file ? 0 : file->has_debug_info ? 2 : file->has_symbols;
}

static bool is_complete(const struct module_files *files)
{
    return files->binary && files->debug && files->debug->has_debug_info;
}

static bool accept_file(struct search *search, const struct elf_file *file)
{
    struct module_files *files = search->files;
    if (file->has_code && !files->binary)
        files->binary = file;
    if (get_debug_rank(file) > get_debug_rank(files->debug))
        files->debug = file;
    if (module_files_get_primary(files))
        search->rejection = &files->debug_rejection;
    return is_complete(files);
}

// The expected build id, or "".
static const char *get_expected_build_id(const struct search *search)
{
    const struct elf_file *primary_file = module_files_get_primary(search->files);
    if (primary_file)
        return primary_file->build_id;
    return *search->module->build_id ? search->module->build_id : search->module->symbols.file_build_id;
}

static bool verify_candidate(struct search *search, const struct elf_file *file, enum file_origin origin)
{
    struct module_files *files = search->files;
    if (file->is_truncated) {
        search_reject_file(search, file->display_path, KIND_NAME(BINARY_UNREADABLE), "is cut short");
        return false;
    }
    if (module_files_get_primary(files)) {
        if (is_same_build_id(get_expected_build_id(search), file->build_id))
            return accept_file(search, file);
        if (get_debug_rank(file) > get_debug_rank(files->debug))
            search_reject_file(search, file->display_path, KIND_NAME(BUILD_ID_MISMATCH),
                               "is not shown by a build id to be the same build");
        return false;
    }
    SCOPED_STRBUF(rejection);
    struct verification_result result = verify_module_file(search->module, file, origin, &rejection);
    if (!result.verification) {
        search_reject_file(search, file->display_path, result.rejection_kind, rejection.bytes);
        return false;
    }
    if (file->has_code || get_debug_rank(file))
        files->verification_result = result;
    return accept_file(search, file);
}

static bool accept_verified_copy(struct search *search, const struct elf_file *file)
{
    return verify_candidate(search, file, ORIGIN_COPY);
}

static bool has_crc(const struct elf_file *file, uint32_t expected_crc)
{
    SCOPED_STRBUF(content);
    SCOPED(error) struct error *err = file_load(file->path, SIZE_MAX, &content);
    return !err && zlib_block_compute_crc32(content.bytes, content.length) == expected_crc;
}

static bool is_same_build(const struct elf_file *a, const struct elf_file *b)
{
    if (*a->build_id || *b->build_id)
        return a->build_id == b->build_id;
    SCOPED_STRBUF(content);
    SCOPED(error) struct error *err = file_load(a->path, SIZE_MAX, &content);
    return !err && has_crc(b, zlib_block_compute_crc32(content.bytes, content.length));
}

// Without an id, the file whose path is most like the recorded one wins. A tie between different builds is rejected.
static bool try_same_basename_files(struct search *search, indexed_files candidates)
{
    if (*get_expected_build_id(search) || search->files->binary)
        return try_indexed_files(search, candidates, accept_verified_copy);
    const struct elf_file *best_match = nullptr, *ambiguous_match = nullptr;
    size_t best_suffix_length = 0;
    ARRAY_EACH(candidate, &candidates) {
        const struct elf_file *file = probe_candidate(search, candidate->path, candidate->display_path);
        size_t suffix_length = path_count_common_suffix(candidate->display_path, search->module->path);
        SCOPED_STRBUF(rejection);
        if (!file || !file->has_code)
            continue;
        if (file->is_truncated || !verify_module_file(search->module, file, ORIGIN_COPY, &rejection).verification) {
            accept_verified_copy(search, file);
        } else if (!best_match || suffix_length > best_suffix_length) {
            best_match = file;
            best_suffix_length = suffix_length;
            ambiguous_match = nullptr;
        } else if (suffix_length == best_suffix_length && !is_same_build(best_match, file)) {
            ambiguous_match = file;
        }
    }
    if (ambiguous_match)
        search_reject_file(search, best_match->display_path, KIND_NAME(AMBIGUOUS_BINARY),
                           FORMAT(search, "and %s are different builds that both fit", ambiguous_match->display_path));
    return best_match && !ambiguous_match && accept_verified_copy(search, best_match);
}

// A kernel module is recorded as "[name]", or as a file that may since have been packed or unpacked.
static bool try_kernel_module_names(struct search *search, struct search_index *index)
{
    static const char *const extensions[] = {".ko", ".ko.xz", ".ko.zst", ".ko.gz", ".ko.debug"};
    const char *name = search->module->name + (*search->module->name == '[');
    SCOPED(memory) char *stem = string_format("%.*s", (int)strcspn(name, ".]"), name);
    SCOPED(memory) char *dashed_stem = string_copy(stem);
    for (char *underscore = dashed_stem; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    SCOPED(array) indexed_files candidates = {};
    const char *stems[] = {stem, dashed_stem};
    for (size_t form = 0; form < (string_equals(stem, dashed_stem) ? 1 : 2); form++) {
        for (size_t i = 0; i < COUNT_OF(extensions); i++) {
            indexed_files matching_files =
                search_index_find_by_name(index, FORMAT(search, "%s%s", stems[form], extensions[i]));
            ARRAY_EACH(file, &matching_files)
                ARRAY_PUSH(&candidates, *file);
        }
    }
    return try_same_basename_files(search, candidates);
}

static bool try_search_dirs(struct search *search)
{
    struct search_index *index = locator_get_directory_index(search->locator);
    ARRAY_EACH(directory, &search->locator->options->search_dirs)
        search_record_attempt(search, "under %s", *directory);
    if (try_indexed_files(search, search_index_find_by_build_id(index, get_expected_build_id(search)),
                          accept_verified_copy))
        return true;
    return search->module->kind == MODULE_KERNEL_MODULE
               ? try_kernel_module_names(search, index)
               : try_same_basename_files(search, search_index_find_by_name(index, search->module->name));
}

static bool try_path(struct search *search, const char *path, enum file_origin origin)
{
    const struct elf_file *file = search_probe_file(search, path, nullptr);
    if (file)
        return verify_candidate(search, file, origin);
    if (errno == ENOENT || errno == ENOTDIR)
        search_record_attempt(search, "%s (not there)", path);
    else
        search_reject_unreadable(search, path);
    return false;
}

static bool try_recorded_path(struct search *search)
{
    const struct module *module = search->module;
    const char *sysroot = search->locator->options->sysroot;
    if (*module->path != '/')
        return false;
    if (sysroot && try_path(search, FORMAT(search, "%s%s", sysroot, module->path), ORIGIN_COPY))
        return true;
    // A kernel module has no shape to check.
    if (module->kind == MODULE_KERNEL_MODULE && !*module->build_id)
        return false;
    return try_path(search, module->path, search->was_deleted ? ORIGIN_DELETED_PATH : ORIGIN_RECORDED_PATH);
}

// Where a copy of the same build ran under another name.
static bool try_recorded_copies(struct search *search)
{
    struct debug_file_locator *locator = search->locator;
    uint32_t build =
        ID_FIND(&locator->builds,
                &(struct build_entry){.build_id = string_pool_add(&locator->strings, search->module->build_id)});
    uint32_t copy = build == NO_ID || search->files->binary ? NO_ID : locator->builds.rows[build].last_copy;
    for (; copy != NO_ID; copy = locator->copies.rows[copy].previous) {
        const char *path = locator->copies.rows[copy].path;
        if (*path == '/' && !string_equals(path, search->module->path) &&
            try_rooted_path(search, path, accept_verified_copy))
            return true;
    }
    return false;
}

static bool try_installed_kernel(struct search *search)
{
    const char *release = search->module->kernel_release;
    return search->module->kind == MODULE_KERNEL && *search->module->build_id && *release &&
           (try_rooted_path(search, FORMAT(search, SYSTEM_DEBUG_DIRECTORY "/boot/vmlinux-%s", release),
                            accept_verified_copy) ||
            try_rooted_path(search, FORMAT(search, SYSTEM_DEBUG_DIRECTORY "/lib/modules/%s/vmlinux", release),
                            accept_verified_copy) ||
            try_rooted_path(search, FORMAT(search, "/lib/modules/%s/build/vmlinux", release), accept_verified_copy));
}

static bool try_running_vdso(struct search *search)
{
    const struct module *module = search->module;
    if (module->kind != MODULE_VDSO || search->files->binary ||
        !(*module->build_id || verify_running_kernel(module, &search->locator->strings)))
        return false;
    struct cursor image = get_running_vdso();
    if (!search->locator->vdso_copy)
        search->locator->vdso_copy =
            search_index_store_bytes(&search->locator->bundles, image.next, cursor_get_remaining(&image));
    const char *path = search->locator->vdso_copy;
    const struct elf_file *file = path ? search_probe_file(search, path, "the running kernel's vdso") : nullptr;
    return file && accept_verified_copy(search, file);
}

static bool accept_debug_link_file(struct search *search, const struct elf_file *file)
{
    const struct elf_file *binary = search->files->binary;
    if (file == binary)
        return false;
    if (file->is_truncated)
        search_reject_file(search, file->display_path, KIND_NAME(BINARY_UNREADABLE), "is cut short");
    else if (*binary->build_id ? binary->build_id == file->build_id : has_crc(file, binary->debug_link_crc))
        return accept_file(search, file);
    else
        search_reject_file(search, file->display_path, KIND_NAME(BUILD_ID_MISMATCH),
                           "is the debug file of another build");
    return false;
}

static bool try_debug_link(struct search *search)
{
    const struct elf_file *binary = search->files->binary;
    if (!binary || !*binary->debug_link)
        return false;
    const char *name = path_get_basename(binary->debug_link);
    SCOPED(memory) char *binary_directory = path_get_directory(binary->path);
    SCOPED(memory) char *recorded_directory = path_get_directory(search->module->path);
    search_record_attempt(search, "its debug link, %s", name);
    return try_archived_file(search, ARCHIVED_DEBUG, accept_debug_link_file) ||
           try_indexed_files(search, search_index_find_by_name(locator_get_directory_index(search->locator), name),
                             accept_debug_link_file) ||
           try_candidate_path(search, FORMAT(search, "%s/%s", binary_directory, name), accept_debug_link_file) ||
           try_candidate_path(search, FORMAT(search, "%s/.debug/%s", binary_directory, name), accept_debug_link_file) ||
           try_rooted_path(search, FORMAT(search, "%s/%s", recorded_directory, name), accept_debug_link_file) ||
           try_rooted_path(search, FORMAT(search, "%s/.debug/%s", recorded_directory, name), accept_debug_link_file) ||
           try_rooted_path(search, FORMAT(search, SYSTEM_DEBUG_DIRECTORY "%s/%s", recorded_directory, name),
                           accept_debug_link_file);
}

// The binary may have given an id that the recording lacks.
static bool try_build_id(struct search *search)
{
    const char *id = get_expected_build_id(search);
    if (!*id)
        return false;
    if (try_indexed_files(search, search_index_find_by_build_id(locator_get_directory_index(search->locator), id),
                          accept_verified_copy))
        return true;
    search_record_attempt(search,
                          "perf's cache and bundles, " SYSTEM_DEBUG_DIRECTORY " and debuginfod's cache, for id %s", id);
    return try_build_id_stores(search, id, accept_verified_copy);
}

static bool accept_alternate_file(struct search *search, const struct elf_file *file)
{
    if (file->is_truncated)
        search_reject_file(search, file->display_path, KIND_NAME(BINARY_UNREADABLE), "is cut short");
    else if (file->build_id == search->files->debug->alternate_id)
        search->files->alternate = file;
    else
        search_reject_file(search, file->display_path, KIND_NAME(BUILD_ID_MISMATCH), "is of another build");
    return search->files->alternate;
}

static bool try_alternate(struct search *search, const struct elf_file *debug)
{
    const char *link = debug->alternate_link;
    SCOPED(memory) char *real_path = realpath(debug->path, nullptr);
    SCOPED(memory) char *directory = path_get_directory(real_path ? real_path : debug->path);
    search->rejection = &search->files->alternate_rejection;
    search_record_attempt(search, "its alternate debug file, %s", link);
    return try_archived_file(search, ARCHIVED_ALTERNATE, accept_alternate_file) ||
           try_indexed_files(
               search, search_index_find_by_build_id(locator_get_directory_index(search->locator), debug->alternate_id),
               accept_alternate_file) ||
           try_rooted_path(search, *link == '/' ? link : FORMAT(search, "%s/%s", directory, link),
                           accept_alternate_file) ||
           try_build_id_stores(search, debug->alternate_id, accept_alternate_file) ||
           try_indexed_files(
               search, search_index_find_by_name(locator_get_directory_index(search->locator), path_get_basename(link)),
               accept_alternate_file);
}

static bool try_archives(struct search *search)
{
    ARRAY_EACH(archive, &search->locator->options->archives)
        search_record_attempt(search, "%s", *archive);
    return try_archived_file(search, ARCHIVED_BINARY, accept_verified_copy) ||
           try_archived_file(search, ARCHIVED_DEBUG, accept_verified_copy);
}

void search_elf_files(struct search *search)
{
    static bool (*const steps[])(struct search *) = {try_archives,        try_search_dirs,      try_recorded_path,
                                                     try_recorded_copies, try_installed_kernel, try_running_vdso,
                                                     try_debug_link,      try_build_id};
    for (size_t i = 0; i < COUNT_OF(steps) && !steps[i](search); i++)
        continue;
    const struct elf_file *debug = search->files->debug;
    if (debug && *debug->alternate_id)
        try_alternate(search, debug);
}
