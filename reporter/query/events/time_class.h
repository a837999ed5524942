// Classifies CPU time as effective, or as spin or overhead time of a threading runtime. VTune's database records the
// class. For every other input it is inferred from the names on the stack.
#pragma once

#include "reporter/query/loaded_profile.h"

enum time_class { CLASS_ANY, CLASS_EFFECTIVE, CLASS_SPIN, CLASS_OVERHEAD, CLASS_COUNT };

extern const char *const time_class_titles[CLASS_COUNT];

// Whether every input has recorded classes, so that none is inferred.
bool loaded_profile_has_recorded_time_classes(const struct loaded_profile *loaded_profile);
// Returns the class of each total. Requires the code tables. The caller frees the array.
uint8_t *classify_totals(const struct loaded_profile *loaded_profile);
