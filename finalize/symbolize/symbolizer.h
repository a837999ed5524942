// Symbolizes a profile's locations. All parsing of symbols happens in worker processes; one that fails costs
// its module the DWARF, then the symbol table, and nothing else. Call these while the process has one thread.
#pragma once

#include "base/os/workers.h"
#include "finalize/locate/debug_file_locator.h"
#include "finalize/object/symbolization.h"
#include "formats/recording.h"

// A .dwo file, a package or a PDB that was read, for the archive.
struct used_split_file {
    const char *identity; // Of its module.
    struct split_file file;
};

struct symbolizer {
    struct debug_file_locator *locator;
    struct worker_limits limits;
    struct console *console; // May be nullptr.
    bool resymbolizes_all;   // Also look up what cannot be named better, to learn which files it needs.
    bool finds_loops;        // It does so anyway for a profile that has some.
    ARRAY(struct used_split_file) split_files;
    struct string_pool strings;
};

// A location's name is replaced only by one of a higher level.
void symbolizer_run(struct symbolizer *symbolizer, struct profile *profile);
// Clears the unverified names of each module for which a binary is found, since that may be another build.
void symbolizer_clear_unverified_names(struct symbolizer *symbolizer, struct profile *profile);
// Uses the symbols that came with a recording. `modules` has the `count` modules that it added, or NO_ID.
void symbolizer_apply_embedded_symbols(struct symbolizer *symbolizer, struct profile *profile,
                                       const struct recording *recording, const uint32_t *modules, size_t count);
void symbolizer_release(struct symbolizer *symbolizer);
