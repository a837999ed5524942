// A persistent search tree with every version of every address space. A version is the id of its root, so a fork copies
// nothing and a lookup is one descent. NO_ID is the empty address space.
#pragma once

#include "base/array.h"
#include "base/id_table.h"

struct mapped_region {
    uint64_t start, end;
    uint64_t offset; // Of `start`, in the module.
    uint32_t module;
    bool is_data;
};

struct region_node {
    struct mapped_region region;
    uint32_t left, right, priority;
};

struct address_map {
    ARRAY(struct region_node) nodes;
    size_t frozen_count; // Nodes from this index on belong to one version, and are modified in place.
};

// Makes all existing versions immutable. Otherwise address_map_set may modify its `version` in place.
static inline void address_map_freeze(struct address_map *map)
{
    map->frozen_count = map->nodes.count;
}

// The new region replaces what it overlaps. With NO_ID for its module, it only removes.
uint32_t address_map_set(struct address_map *map, uint32_t version, struct mapped_region region);
const struct mapped_region *address_map_find(const struct address_map *map, uint32_t version, uint64_t address);
// The lowest region that ends after `address`, or nullptr.
const struct mapped_region *address_map_find_next(const struct address_map *map, uint32_t version, uint64_t address);
// The highest region that starts below `address`, or nullptr.
const struct mapped_region *address_map_find_previous(const struct address_map *map, uint32_t version,
                                                      uint64_t address);
