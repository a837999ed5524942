// A compiler outlines each OpenMP region into a function of its own. This relates a region to its parent, the function
// in whose source it is written.
#pragma once

#include "base/strbuf.h"
#include "schema/model/profile.h"

// The start of the suffix that marks `name` as that of an outlined region, as in "solve._omp_fn.0", or nullptr.
const char *openmp_find_suffix(const char *name);
// Appends the name of the parent, or with `is_full` its full name. Returns false, and appends nothing, if `function` is
// not a region or its parent is unknown.
bool openmp_append_parent_name(const struct function *function, bool is_full, struct strbuf *out);
// Whether the names of `candidate` are those of the parent of `region`.
bool openmp_is_parent(const struct function *region, const struct function *candidate);
// The frame of the function whose source contains the code of `frame`: loops, and regions that are inlined into a
// region, are skipped.
uint32_t frame_find_source_function(const struct profile *profile, uint32_t frame);
