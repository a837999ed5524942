// Identifies the microarchitecture of an input, and the perf record options for the events of its formulas.
#pragma once

#include "schema/model/metrics.h"
#include "schema/model/row_types.h"

// Returns CORE_OTHER if `input` has no CPU id, or its CPU has no specific formulas.
enum core_design processor_get_design(const struct input *input);
// Such as "Skylake". nullptr for CORE_OTHER.
const char *processor_get_name(enum core_design design);
// Returns the number of top-down categories of `design`, over both levels.
size_t processor_get_category_count(enum core_design design);
// The options of `perf record`.
const char *processor_get_record_options(enum core_design design);
