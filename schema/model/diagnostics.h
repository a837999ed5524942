// A list of the losses, inferences and omissions of an import.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "schema/model/diagnostic_kinds.h"

struct diagnostic_entry {
    const struct diagnostic_kind *kind;
    const char *subject, *detail; // The detail ends with the kind's advice.
    uint64_t count;
};

struct diagnostics {
    ARRAY(struct diagnostic_entry) entries;
    struct arena arena;
};

// After 1,000 entries, further ones are added to a single entry for their kind.
PRINTF_LIKE(5)
void diagnostics_add(struct diagnostics *list, enum diagnostic_id id, const char *subject, uint64_t count,
                     const char *format, ...);
void diagnostics_release(struct diagnostics *list);
