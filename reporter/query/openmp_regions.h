// Relates the rows of OpenMP regions to the row of the function in whose source they are written.
#pragma once

#include "reporter/query/grouping.h"

bool is_openmp_region_of_function(const struct sample_ref *region, const struct sample_ref *parent);
// Whether they are the same function, a function and its region, or two regions of one function.
bool have_same_source_function(const struct sample_ref *a, const struct sample_ref *b);
