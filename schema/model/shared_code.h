// The warning about functions that identical code folding made one piece of code.
#pragma once

#include "schema/model/symbol_coverage.h"

// Adds to `detail` which of the module's functions share their code, and sets `samples` to the number in those
// functions. Returns false if there is none.
bool describe_shared_code(const struct coverage *coverage, uint32_t module, uint64_t *samples, struct strbuf *detail);
