// The files under the directories that the user named and in `perf archive` bundles, listed once and looked up by name
// or by build id. Lookups give paths in a fixed order.
#pragma once

#include "base/array.h"
#include "base/os/elf_file.h"

struct indexed_file {
    const char *key;
    const char *path, *display_path;
    size_t order;
    uint32_t member; // In the index's `members`, or NO_ID for a file on disk.
};

// A file of a bundle. It lies in the store, and gets a descriptor of its own only when a lookup finds it.
struct bundle_member {
    uint64_t offset, size;
    const char *build_id, *path;
};

typedef ARRAY(struct indexed_file) indexed_files;

struct visited_directory {
    uint64_t device, inode;
};

// A zeroed index with `strings` set is empty.
struct search_index {
    struct string_pool *strings;
    const char *temp_dir;
    indexed_files by_name, by_id;
    indexed_files by_lower_name; // Made when it is first needed.
    bool is_sorted;
    ID_SET(struct visited_directory) visited_directories;
    ARRAY(int) temp_fds;
    ARRAY(struct bundle_member) members;
    int store_fd;
    const char *unread_path, *unread_reason; // The first thing that could not be read, or nullptr.
};

// `path` is a directory, a bundle, or a single file.
void search_index_add(struct search_index *index, const char *path);
// The results are views, which must not be freed. A kallsyms file is listed under the id that its directory is named
// for.
indexed_files search_index_find_by_name(struct search_index *index, const char *name);
indexed_files search_index_find_ignoring_case(struct search_index *index, const char *name);
indexed_files search_index_find_by_build_id(struct search_index *index, const char *build_id);
// Keeps `bytes` in a scratch file for as long as the index lives, and gives a path that child processes can open.
const char *search_index_store_bytes(struct search_index *index, const void *bytes, size_t size);
// Keeps a compressed file's content in the same way. nullptr with errno set, to ENOEXEC if it is not compressed and to
// EBADMSG if it is damaged.
const char *search_index_decompress_file(struct search_index *index, const char *path);
void search_index_release(struct search_index *index);
