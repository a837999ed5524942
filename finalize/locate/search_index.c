#include "finalize/locate/search_index.h"

#include "base/compression/decompress.h"
#include "base/os/file.h"
#include "base/os/path.h"

#include <archive.h>
#include <archive_entry.h>
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <unistd.h>

constexpr int ID_KEY_DIGITS = 16;
constexpr int BUNDLE_BLOCK_SIZE = 1 << 20;
constexpr uint64_t EXTRACTED_BYTES_LIMIT = UINT64_C(16) << 30;

static void record_unreadable_path(struct search_index *index, const char *path, const char *cause)
{
    if (index->unread_path)
        return;
    index->unread_path = string_pool_add(index->strings, path);
    index->unread_reason =
        string_pool_format(index->strings, "could not be searched: %s", cause ? cause : "it is damaged");
}

static void add_file(struct search_index *index, const char *path, const char *display_path, uint32_t member)
{
    display_path = string_pool_add(index->strings, display_path);
    struct indexed_file file = {path_get_basename(display_path), string_pool_add(index->strings, path), display_path,
                                index->by_name.count, member};
    ARRAY_PUSH(&index->by_name, file);
    index->is_sorted = false;
}

static const char *create_temp_file(struct search_index *index, int *fd)
{
    SCOPED(error) struct error *err = temp_file_create(get_temp_directory(index->temp_dir), fd);
    if (err)
        return nullptr;
    ARRAY_PUSH(&index->temp_fds, *fd);
    return string_pool_format(index->strings, "/proc/%d/fd/%d", getpid(), *fd);
}

const char *search_index_store_bytes(struct search_index *index, const void *bytes, size_t size)
{
    int fd;
    const char *path = create_temp_file(index, &fd);
    return path && file_write(fd, bytes, size) ? path : nullptr;
}

static bool write_chunk(void *fd, const uint8_t *bytes, size_t size)
{
    return file_write(*(int *)fd, bytes, size);
}

const char *search_index_decompress_file(struct search_index *index, const char *path)
{
    struct stat status;
    SCOPED(descriptor) int source_fd = file_open_regular(path, &status);
    if (source_fd < 0)
        return nullptr;
    SCOPED(memory) char *block = NEW_ARRAY(char, BUNDLE_BLOCK_SIZE);
    size_t size = file_read(source_fd, block, BUNDLE_BLOCK_SIZE);
    enum compression kind = detect_compression(block, size);
    int destination_fd;
    errno = ENOEXEC;
    const char *decompressed_path = kind == COMPRESSION_NONE ? nullptr : create_temp_file(index, &destination_fd);
    if (!decompressed_path)
        return nullptr;
    SCOPED(decompressor) struct decompressor *decompressor = decompressor_create(kind, write_chunk, &destination_fd);
    enum decompress_status decompress_status = DECOMPRESS_MORE;
    for (; size && decompress_status <= DECOMPRESS_END; size = file_read(source_fd, block, BUNDLE_BLOCK_SIZE))
        decompress_status = decompressor_feed(decompressor, block, size);
    errno = decompress_status == DECOMPRESS_STOPPED ? ENOSPC : EBADMSG;
    return decompress_status == DECOMPRESS_END ? decompressed_path : nullptr;
}

// False with errno set.
static bool copy_range(int source_fd, uint64_t offset, uint64_t size, int destination_fd)
{
    for (off_t next = (off_t)offset; (uint64_t)next < offset + size;)
        if (TEMP_FAILURE_RETRY(sendfile(destination_fd, source_fd, &next, offset + size - (uint64_t)next)) <= 0)
            return false;
    return true;
}

static bool is_cached_name(const char *name)
{
    static const char *const cached_names[] = {"elf", "debug", "vdso", "kallsyms"};
    for (size_t i = 0; i < COUNT_OF(cached_names); i++)
        if (string_equals(name, cached_names[i]))
            return true;
    return false;
}

// The member passes through a file of its own, in which its build id is read. Returns an error text or nullptr.
static const char *add_member(struct search_index *index, struct archive *bundle, const char *display_path)
{
    SCOPED(descriptor) int fd = -1;
    SCOPED(error) struct error *err = temp_file_create(get_temp_directory(index->temp_dir), &fd);
    if (err || (!index->members.count && !create_temp_file(index, &index->store_fd)))
        return strerror(errno);
    if (archive_read_data_into_fd(bundle, fd) != ARCHIVE_OK)
        return archive_error_string(bundle) ? archive_error_string(bundle) : "it is damaged";
    SCOPED(memory) char *path = string_format("/proc/self/fd/%d", fd);
    const struct elf_file *elf = elf_file_probe(path, index->strings);
    if (!elf && errno != ENOEXEC)
        return strerror(errno);
    struct bundle_member member = {(uint64_t)lseek(index->store_fd, 0, SEEK_END), (uint64_t)lseek(fd, 0, SEEK_END),
                                   elf ? elf->build_id : nullptr, nullptr};
    if (!copy_range(fd, 0, member.size, index->store_fd))
        return strerror(errno);
    add_file(index, "", display_path, (uint32_t)index->members.count);
    ARRAY_PUSH(&index->members, member);
    return nullptr;
}

// The bundle's own paths are never used to write.
static void add_bundle(struct search_index *index, const char *path)
{
    struct archive *bundle = archive_read_new();
    struct archive_entry *entry;
    uint64_t remaining_bytes = EXTRACTED_BYTES_LIMIT;
    const char *failure = nullptr;
    archive_read_support_filter_bzip2(bundle);
    archive_read_support_filter_gzip(bundle);
    archive_read_support_filter_xz(bundle);
    archive_read_support_filter_zstd(bundle);
    archive_read_support_format_tar(bundle);
    int status = archive_read_open_filename(bundle, path, BUNDLE_BLOCK_SIZE);
    while (!failure && status >= ARCHIVE_WARN && (status = archive_read_next_header(bundle, &entry)) != ARCHIVE_EOF &&
           status >= ARCHIVE_WARN) {
        const char *name = archive_entry_pathname(entry);
        if (!name || !is_cached_name(path_get_basename(name)) || archive_entry_filetype(entry) != AE_IFREG)
            continue;
        SCOPED(memory) char *member_path = string_format("%s:%s", path, name);
        bool exceeds_limit = ckd_sub(&remaining_bytes, remaining_bytes, (uint64_t)archive_entry_size(entry));
        failure = exceeds_limit ? "it holds more than 16 GiB" : add_member(index, bundle, member_path);
    }
    if (failure || status < ARCHIVE_WARN)
        record_unreadable_path(index, path, failure ? failure : archive_error_string(bundle));
    archive_read_free(bundle);
}

static void add_regular_file(struct search_index *index, const char *path, bool is_named_by_user)
{
    // Other tar files under a directory can be huge, and hold nothing for us.
    if (strstr(path_get_basename(path), is_named_by_user ? ".tar" : ".data.tar"))
        add_bundle(index, path);
    else
        add_file(index, path, path, NO_ID);
}

static bool is_new_directory(struct search_index *index, const char *path, const struct stat *status)
{
    struct statfs system;
    uint32_t old_count = index->visited_directories.count;
    if (ID_INTERN(&index->visited_directories, &(struct visited_directory){status->st_dev, status->st_ino}) < old_count)
        return false;
    return statfs(path, &system) || (system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC);
}

// The kernel follows at most 40 links in one path, which directories that link to each other soon exceed.
static const char *resolve_parent_symlinks(struct arena *arena, const char *path)
{
    SCOPED(memory) char *directory = path_get_directory(path);
    SCOPED(memory) char *real_directory = realpath(directory, nullptr);
    return real_directory ? arena_format(arena, "%s/%s", real_directory, path_get_basename(path)) : path;
}

static bool is_out_of_descriptors(void)
{
    return errno == EMFILE || errno == ENFILE;
}

void search_index_add(struct search_index *index, const char *root)
{
    SCOPED(array) string_list pending_paths = {};
    SCOPED_VALUE(arena) struct arena arena = {};
    ARRAY_PUSH(&pending_paths, root);
    for (size_t next = 0; next < pending_paths.count; next++) {
        const char *path = pending_paths.items[next];
        struct stat status;
        if (stat(path, &status) && errno == ELOOP)
            path = resolve_parent_symlinks(&arena, path);
        if (stat(path, &status))
            continue;
        if (S_ISREG(status.st_mode))
            add_regular_file(index, path, next == 0);
        if (!S_ISDIR(status.st_mode) || !is_new_directory(index, path, &status))
            continue;
        struct dirent **entries = nullptr;
        int count = scandir(path, &entries, nullptr, versionsort);
        if (count < 0 && (next == 0 || is_out_of_descriptors()))
            record_unreadable_path(index, path, strerror(errno));
        for (int i = 0; i < count; i++) {
            SCOPED(memory) struct dirent *entry = entries[i];
            SCOPED(memory) char *entry_path = path_join(path, entry->d_name);
            if (entry->d_type == DT_REG)
                add_regular_file(index, entry_path, false);
            else if (!string_equals(entry->d_name, ".") && !string_equals(entry->d_name, ".."))
                ARRAY_PUSH(&pending_paths, arena_copy_string(&arena, entry_path));
        }
        free(entries);
    }
}

static int compare_files(const void *left, const void *right)
{
    const struct indexed_file *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : COMPARE(a->order, b->order);
}

// Ids are padded or truncated by recorders, so only their start is a key.
static const char *make_build_id_key(struct search_index *index, const char *build_id)
{
    return string_pool_add_bytes(index->strings, build_id, strnlen(build_id, ID_KEY_DIGITS));
}

// perf stores a file without an id, a kallsyms or a compressed module, in a directory that is named for one.
static const char *read_build_id_key(struct search_index *index, const struct indexed_file *file)
{
    SCOPED_VALUE(string_pool) struct string_pool scratch = {};
    SCOPED(memory) char *directory = path_get_directory(file->display_path);
    const char *id = nullptr;
    if (file->member != NO_ID) {
        id = index->members.items[file->member].build_id;
    } else if (!string_ends_with(file->key, ".o")) {
        const struct elf_file *elf = elf_file_probe(file->path, &scratch);
        if (!elf && is_out_of_descriptors())
            record_unreadable_path(index, file->path, strerror(errno));
        id = elf ? elf->build_id : nullptr;
    }
    return make_build_id_key(index, id ? id : is_cached_name(file->key) ? path_get_basename(directory) : "");
}

static void sort_index(struct search_index *index)
{
    if (index->is_sorted)
        return;
    index->is_sorted = true;
    index->by_id.count = index->by_lower_name.count = 0;
    ARRAY_EACH(file, &index->by_name) {
        struct indexed_file by_id = *file;
        by_id.key = read_build_id_key(index, file);
        if (*by_id.key)
            ARRAY_PUSH(&index->by_id, by_id);
    }
    ARRAY_SORT(&index->by_name, compare_files);
    ARRAY_SORT(&index->by_id, compare_files);
}

static void extract_member(struct search_index *index, struct indexed_file *file)
{
    struct bundle_member *member = &index->members.items[file->member];
    int fd;
    if (!member->path) {
        const char *path = create_temp_file(index, &fd);
        if (path && copy_range(index->store_fd, member->offset, member->size, fd))
            member->path = path;
        else
            record_unreadable_path(index, file->display_path, strerror(errno));
    }
    file->path = member->path ? member->path : "";
}

static indexed_files find_files_by_key(struct search_index *index, const indexed_files *files, const char *key)
{
    size_t low = 0, high = files->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(files->items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; high < files->count && string_equals(files->items[high].key, key); high++)
        if (files->items[high].member != NO_ID)
            extract_member(index, &files->items[high]);
    return (indexed_files){.items = high > low ? files->items + low : nullptr, .count = high - low};
}

indexed_files search_index_find_by_name(struct search_index *index, const char *name)
{
    sort_index(index);
    return find_files_by_key(index, &index->by_name, name);
}

static const char *make_lowercase_key(struct search_index *index, const char *name)
{
    SCOPED(memory) char *lowercase = string_copy(name);
    for (char *letter = lowercase; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return string_pool_add(index->strings, lowercase);
}

indexed_files search_index_find_ignoring_case(struct search_index *index, const char *name)
{
    sort_index(index);
    if (!index->by_lower_name.count) {
        ARRAY_EACH(file, &index->by_name) {
            struct indexed_file lowercase = *file;
            lowercase.key = make_lowercase_key(index, file->key);
            ARRAY_PUSH(&index->by_lower_name, lowercase);
        }
        ARRAY_SORT(&index->by_lower_name, compare_files);
    }
    return find_files_by_key(index, &index->by_lower_name, make_lowercase_key(index, name));
}

indexed_files search_index_find_by_build_id(struct search_index *index, const char *build_id)
{
    sort_index(index);
    return find_files_by_key(index, &index->by_id, make_build_id_key(index, build_id));
}

void search_index_release(struct search_index *index)
{
    ARRAY_EACH(fd, &index->temp_fds)
        close(*fd);
    free(index->temp_fds.items);
    free(index->members.items);
    free(index->by_name.items);
    free(index->by_id.items);
    free(index->by_lower_name.items);
    id_table_release(&index->visited_directories.table);
}
