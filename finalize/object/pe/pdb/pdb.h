// Reads a PDB file through LLVM's tools, whose output is validated as untrusted input. For worker processes only.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/os/pe_file.h"
#include "base/os/workers.h"

struct pdb {
    const struct pe_file *image;
    const struct worker_limits *limits;
    int fd; // Inherited by every tool, so all of them read the file that was verified.
    struct string_pool strings;
};

// A function and a source line. The strings are interned, and valid until pdb_release.
struct pdb_frame {
    const char *function, *file; // `file` is "" if there is no line.
    uint32_t line;
};

struct pdb_lookup {
    uint64_t address;
    const struct pdb_frame *frames; // The innermost first.
    size_t frame_count;             // 0 if no function with debug information contains the address.
};

typedef ARRAY(struct pdb_lookup) pdb_lookups;

// The PDB must be released even if this fails.
[[nodiscard]] struct error *pdb_open(struct pdb *pdb, const char *path, const struct pe_file *image,
                                     const struct worker_limits *limits);
// Sets `*key` to the PDB's GUID and age, in the format of the image's `pdb.key`.
[[nodiscard]] struct error *pdb_read_key(struct pdb *pdb, const char **key);
// Sets the frames of each element of `lookups` from its `address`.
[[nodiscard]] struct error *pdb_lookup_addresses(struct pdb *pdb, pdb_lookups *lookups);
void pdb_release(struct pdb *pdb);
