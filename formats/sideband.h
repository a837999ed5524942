// Sideband events: the changes to tasks and address spaces from which the importer resolves a sample's address.
#pragma once

#include "schema/model/row_types.h"

enum address_space { SPACE_USER, SPACE_KERNEL, SPACE_GUEST, SPACE_UNKNOWN };

enum sideband_kind {
    SIDEBAND_COMM,
    SIDEBAND_EXEC,
    SIDEBAND_FORK,
    SIDEBAND_EXISTING_TASK, // A task that predates the recording. It does not inherit the parent's mappings.
    SIDEBAND_MMAP,
    SIDEBAND_MUNMAP,
};

enum mapping_kind {
    MAPPING_FILE,
    MAPPING_ANONYMOUS,
    MAPPING_VDSO,
    MAPPING_KERNEL, // `path` is a symbol name, and `offset` is that symbol's run-time address or 0.
    MAPPING_KERNEL_MODULE,
    MAPPING_BPF,        // `path` is the program's name.
    MAPPING_JIT_DUMP,   // `offset` is the file offset of the code in the jitdump.
    MAPPING_WINDOWS,    // `offset` is relative to the load address.
    MAPPING_ELF_LOADED, // `offset` is relative to the load address of the first executable segment.
    MAPPING_ELF_IMAGE,  // `offset` is relative to the load address of the first segment.
    MAPPING_GENERATED,  // JIT code for which there is no perf map or jitdump.
};
constexpr int MAPPING_KIND_COUNT = MAPPING_GENERATED + 1;

struct mapping_traits {
    enum module_kind module_kind;
    // In SPACE_KERNEL it can be user code: its collector lists mappings that all processes share with the kernel's.
    bool can_be_global_user_code;
};

extern const struct mapping_traits mapping_traits[MAPPING_KIND_COUNT];

struct raw_mapping {
    enum mapping_kind kind;
    enum address_space space;
    bool is_data;
    uint64_t start, size, offset;
    const char *path;
    const char *build_id; // In hex, or empty.
    const char *checksum; // The MD5 of the file in hex, or empty.
    uint64_t image_size;  // For a MAPPING_ELF_IMAGE that spans all segments of its file; otherwise 0.
    uint64_t device, inode, generation;
};

struct sideband_event {
    uint64_t time;
    enum sideband_kind kind;
    int32_t pid, tid, parent_pid, parent_tid;
    const char *name;
    struct raw_mapping mapping;
};
