// Converts the memory access labels of a context to trait flags, by which value types select samples.
#pragma once

#include "reporter/query/loaded_profile.h"
#include "schema/model/hardware_labels.h"

enum access_trait {
    IS_ACCESS = 1,
    IS_LOAD = 2,
    IS_STORE = 4,
    IS_WRITE = 8, // A store, or the load of an atomic operation.
    IS_HITM = 16,
    FIRST_LEVEL_TRAIT = 32,
};

// Each common memory level has a trait, and all other levels share the last one.
constexpr int LEVEL_TRAIT_COUNT = MEMORY_COMMON_LEVEL_COUNT + 1;

// Returns the traits of each context. The caller frees the array.
uint32_t *compute_access_traits(const struct loaded_profile *loaded_profile);
