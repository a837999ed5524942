// A program can remap its code onto huge pages at the same address. The recording then shows anonymous memory there,
// but the code is still that of the file.
#pragma once

#include "finalize/import/address_map.h"
#include "schema/model/profile.h"

// Like address_map_set, but remapped code remains attributed to its file. `program_module` is the process's executable.
uint32_t map_preserving_remapped_text(struct address_map *spaces, uint32_t space, struct mapped_region region,
                                      const struct profile *module_table, uint32_t program_module);
