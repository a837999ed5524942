// The search for a Windows module's image, for the PDB files that may be its own, and for MinGW's debug file. Windows
// ignores the case of names, so this does too.
#include "finalize/locate/search.h"

#include "base/compression/zlib_block.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "base/os/pe_file.h"

#include <errno.h>
#include <inttypes.h>

#define FORMAT(search, ...) string_pool_format(&(search)->locator->strings, __VA_ARGS__)

constexpr int WINDOWS_PAGE_SIZE = 4096;
constexpr int PATH_DEPTH_LIMIT = 64;

static void add_candidate(string_list *candidates, const char *path)
{
    ARRAY_EACH(candidate, candidates)
        if (string_equals(*candidate, path))
            return;
    ARRAY_PUSH(candidates, path);
}

// nullptr if the directory has nothing of that name.
static const char *find_directory_entry(struct search *search, const char *directory, const char *name)
{
    SCOPED(memory) char *exact_path = path_join(directory, name);
    if (file_exists(exact_path))
        return string_pool_add(&search->locator->strings, exact_path);
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list names = {};
    error_destroy(directory_list(directory, &arena, &names));
    ARRAY_EACH(entry, &names)
        if (strcasecmp(*entry, name) == 0)
            return FORMAT(search, "%s/%s", directory, *entry);
    return nullptr;
}

// Adds what a relative path with either kind of slash leads to, if anything. It never leads out of the directory.
static void add_relative_candidate(struct search *search, const char *directory, const char *relative_path,
                                   string_list *candidates)
{
    SCOPED(memory) char *parts = string_copy(relative_path);
    char *remainder = parts;
    for (const char *part; directory && (part = strsep(&remainder, "\\/"));)
        if (*part)
            directory = string_equals(part, "..") ? nullptr : find_directory_entry(search, directory, part);
    if (directory && !file_is_directory(directory))
        add_candidate(candidates, directory);
}

// A sysroot may be a copy of a drive, a directory with one for each drive, or any directory on the way to the file. So
// the whole path is tried, and then shorter suffixes.
static void add_under_sysroot(struct search *search, const char *recorded_path, string_list *candidates)
{
    static const char system_root[] = "\\SystemRoot\\";
    const char *sysroot = search->locator->options->sysroot;
    if (!sysroot)
        return;
    if (strncasecmp(recorded_path, system_root, strlen(system_root)) == 0)
        recorded_path = FORMAT(search, "C:\\Windows\\%s", recorded_path + strlen(system_root));
    if (path_has_drive(recorded_path))
        add_relative_candidate(search, sysroot, FORMAT(search, "%c%s", *recorded_path, recorded_path + 2), candidates);
    for (size_t depth = 0; *recorded_path && depth < PATH_DEPTH_LIMIT; depth++) {
        add_relative_candidate(search, sysroot, recorded_path, candidates);
        recorded_path += strcspn(recorded_path, "\\/");
        recorded_path += strspn(recorded_path, "\\/");
    }
}

static void add_from_search_dirs(struct search *search, const char *name, string_list *candidates)
{
    indexed_files matching_files = search_index_find_ignoring_case(locator_get_directory_index(search->locator), name);
    ARRAY_EACH(file, &matching_files)
        add_candidate(candidates, file->path);
}

static void add_archived_candidates(struct search *search, const char *name, string_list *candidates)
{
    ARRAY_EACH(archive, &search->locator->options->archives) {
        const char *path = search_get_archive_path(search, *archive, name);
        if (file_exists(path))
            add_candidate(candidates, path);
    }
}

static void add_beside_image(struct search *search, const char *relative_path, string_list *candidates)
{
    SCOPED(memory) char *directory = path_get_directory(search->files->binary->path);
    add_relative_candidate(search, directory, relative_path, candidates);
}

static const struct elf_file *probe_candidate(struct search *search, const char *path)
{
    const struct elf_file *file = search_probe_file(search, path, nullptr);
    if (!file && errno == ENOEXEC)
        search_reject_file(search, path, KIND_NAME(BINARY_UNREADABLE), "is not a PE image");
    else if (!file)
        search_reject_unreadable(search, path);
    else if (file->is_truncated)
        search_reject_file(search, path, KIND_NAME(BINARY_UNREADABLE), "is cut short");
    return file && !file->is_truncated ? file : nullptr;
}

static uint64_t count_pages(uint64_t size)
{
    return size / WINDOWS_PAGE_SIZE + (size % WINDOWS_PAGE_SIZE != 0);
}

static bool is_checked_by_md5(const struct module *module)
{
    return *module->checksum;
}

// Raw files have nothing to tell an image by but its name and its size in memory. VTune's database may have its MD5.
static bool matches_recorded_image(struct search *search, const struct elf_file *file)
{
    const struct module *module = search->module;
    const char *stored_build_id = module->symbols.file_build_id;
    uint32_t size = pe_file_downcast(file)->image_size;
    if (count_pages(size) != count_pages(module->text_end)) {
        search_reject_file(search, file->display_path, KIND_NAME(SHAPE_MISMATCH),
                           FORMAT(search,
                                  "is another build: its image size is 0x%" PRIx32 ", but the recording has 0x%" PRIx64,
                                  size, module->text_end));
        return false;
    }
    if (*stored_build_id && !string_equals(stored_build_id, file->build_id)) {
        search_reject_file(
            search, file->display_path, KIND_NAME(BUILD_ID_MISMATCH),
            FORMAT(search, "is build %s, but this result was named from %s", file->build_id, stored_build_id));
        return false;
    }
    SCOPED_STRBUF(rejection);
    struct verification_result result = is_checked_by_md5(module) ? verify_file_checksum(module, file->path, &rejection)
                                                                  : (struct verification_result){};
    if (result.rejection_kind) {
        search_reject_file(search, file->display_path, result.rejection_kind, rejection.bytes);
        return false;
    }
    return file->has_code;
}

static bool compute_file_crc(const struct elf_file *file, uint32_t *checksum)
{
    SCOPED_STRBUF(content);
    SCOPED(error) struct error *err = file_load(file->path, SIZE_MAX, &content);
    *checksum = zlib_block_compute_crc32(content.bytes, content.length);
    return !err;
}

// Without a GUID, the id is made of fields that a linker may leave empty.
static bool is_same_build(const struct elf_file *a, const struct elf_file *b)
{
    uint32_t first, second;
    if (a->build_id != b->build_id)
        return false;
    return *pe_file_downcast(a)->pdb.key ||
           (compute_file_crc(a, &first) && compute_file_crc(b, &second) && first == second);
}

// Of the images that fit, the one whose path is most like the recorded one wins. A tie between builds is rejected.
// False if the search should go on elsewhere.
static bool choose_image(struct search *search, const string_list *candidates)
{
    const struct elf_file *best_match = nullptr, *ambiguous_match = nullptr;
    size_t best_suffix_length = 0;
    ARRAY_EACH(path, candidates) {
        const struct elf_file *file = probe_candidate(search, *path);
        size_t suffix_length = path_count_common_windows_suffix(*path, search->module->path);
        if (!file || !matches_recorded_image(search, file))
            continue;
        if (!best_match || suffix_length > best_suffix_length) {
            best_match = file;
            best_suffix_length = suffix_length;
            ambiguous_match = nullptr;
        } else if (suffix_length == best_suffix_length && !is_same_build(best_match, file)) {
            ambiguous_match = file;
        }
    }
    if (ambiguous_match) {
        // This matters more than any file that did not fit.
        *search->rejection = (struct rejection_reason){};
        search_reject_file(search, best_match->display_path, KIND_NAME(AMBIGUOUS_BINARY),
                           FORMAT(search, "and %s are different builds that both fit", ambiguous_match->display_path));
    }
    search->files->binary = ambiguous_match ? nullptr : best_match;
    return search->files->binary;
}

static bool find_image(struct search *search)
{
    const struct search_options *options = search->locator->options;
    SCOPED(array) string_list candidates = {};
    ARRAY_EACH(archive, &options->archives)
        search_record_attempt(search, "%s", *archive);
    add_archived_candidates(search, ARCHIVED_BINARY, &candidates);
    if (choose_image(search, &candidates))
        return true;
    candidates.count = 0;
    ARRAY_EACH(directory, &options->search_dirs)
        search_record_attempt(search, "under %s", *directory);
    add_from_search_dirs(search, path_get_recorded_basename(search->module->path), &candidates);
    if (choose_image(search, &candidates))
        return true;
    candidates.count = 0;
    if (options->sysroot)
        search_record_attempt(search, "its path under %s", options->sysroot);
    add_under_sysroot(search, search->module->path, &candidates);
    return choose_image(search, &candidates);
}

static bool is_in_key_directory(const char *path, const char *key)
{
    SCOPED(memory) char *directory = path_get_directory(path);
    return strcasecmp(path_get_basename(directory), key) == 0;
}

// Only a worker can tell which is the image's own. A symbol store may have hundreds of the name, so sort by likelihood.
static void list_pdbs(struct search *search, const struct pdb_reference *pdb)
{
    const char *name = path_get_recorded_basename(pdb->path), *sysroot = search->locator->options->sysroot;
    const char *store_path = FORMAT(search, "%s/%s/%s", name, pdb->key, name);
    SCOPED(array) string_list candidates = {};
    SCOPED(array) string_list same_name_paths = {};
    search_record_attempt(search, "its PDB, %s", store_path);
    add_archived_candidates(search, ARCHIVED_PDB, &candidates);
    add_from_search_dirs(search, name, &same_name_paths);
    ARRAY_EACH(path, &same_name_paths)
        if (is_in_key_directory(*path, pdb->key))
            add_candidate(&candidates, *path);
    add_beside_image(search, name, &candidates);
    add_beside_image(search, store_path, &candidates);
    add_relative_candidate(search, sysroot, store_path, &candidates);
    add_under_sysroot(search, pdb->path, &candidates);
    ARRAY_EACH(path, &same_name_paths)
        add_candidate(&candidates, *path);
    struct module_files *files = search->files;
    files->pdbs = arena_allocate(&search->locator->strings.arena, candidates.count * sizeof *files->pdbs);
    ARRAY_EACH(path, &candidates)
        files->pdbs[files->pdb_count++] = *path;
}

static void follow_debug_link(struct search *search)
{
    const struct elf_file *image = search->files->binary;
    const char *name = path_get_recorded_basename(image->debug_link);
    SCOPED(array) string_list candidates = {};
    search_record_attempt(search, "its debug link, %s", name);
    add_archived_candidates(search, ARCHIVED_DEBUG, &candidates);
    add_beside_image(search, name, &candidates);
    add_beside_image(search, FORMAT(search, ".debug/%s", name), &candidates);
    add_from_search_dirs(search, name, &candidates);
    ARRAY_EACH(path, &candidates) {
        const struct elf_file *file = probe_candidate(search, *path);
        uint32_t checksum;
        if (!file || file == image)
            continue;
        if (compute_file_crc(file, &checksum) && checksum == image->debug_link_crc) {
            search->files->debug = file;
            return;
        }
        search_reject_file(search, file->display_path, KIND_NAME(BUILD_ID_MISMATCH),
                           "is the debug file of another build");
    }
}

void search_pe_files(struct search *search)
{
    struct module_files *files = search->files;
    if (!find_image(search))
        return;
    const struct pe_file *image = pe_file_downcast(files->binary);
    files->verification_result.verification =
        is_checked_by_md5(search->module) ? VERIFIED_BY_CHECKSUM : VERIFIED_BY_SHAPE;
    search->rejection = &files->debug_rejection;
    if (image->common.has_debug_info || image->common.has_symbols)
        files->debug = files->binary;
    if (!image->common.has_debug_info && *image->common.debug_link)
        follow_debug_link(search);
    if (*path_get_recorded_basename(image->pdb.path))
        list_pdbs(search, &image->pdb);
}
