// What a module's name and verification say about where its code and its symbols came from.
#pragma once

#include "base/strbuf.h"
#include "schema/model/profile.h"

// Whether it is the C library, its loader, or a compiler's runtime library, in whatever directory.
bool module_is_runtime_library(const struct module *module);
// Sets `description`, which must be empty, to a warning about the modules that were named from a file that may be of
// another build. Returns false if there is none.
bool describe_unverified_modules(const struct profile *profile, struct strbuf *description);
