#include "finalize/object/dwarf/definitions.h"

#include "base/strbuf.h"
#include "schema/model/clone_suffix.h"

// Otherwise only sampled units are read, so this bounds the extra time for a large program.
constexpr uint64_t INDEXED_SIZE_LIMIT = 64 << 20;

// Returns false if some units were not read.
static bool add_definitions(struct definition_index *index)
{
    Dwarf_Die root;
    uint8_t unit_type;
    int status;
    for (Dwarf_CU *unit = nullptr;
         (status = dwarf_get_units(index->dwarf, unit, &unit, nullptr, &unit_type, &root, nullptr)) == 0;) {
        if (!root.addr || unit_type == DW_UT_skeleton || dwarf_dieoffset(&root) > INDEXED_SIZE_LIMIT)
            return false;
        DIE_EACH_CHILD(child, &root) {
            if (dwarf_tag(&child) != DW_TAG_subprogram || dwarf_hasattr(&child, DW_AT_declaration))
                continue;
            const char *linkage_name = die_get_linkage_name(&child);
            const char *name =
                string_pool_add(&index->strings, linkage_name ? linkage_name : die_get_string(&child, DW_AT_name));
            ID_INTERN(&index->names, &name);
        }
    }
    return status > 0;
}

bool definition_index_can_contain(struct definition_index *index, const char *symbol)
{
    if (!index->is_built)
        index->is_complete = add_definitions(index);
    index->is_built = true;
    const char *suffix = find_clone_suffix(symbol);
    const char *name =
        string_pool_add_bytes(&index->strings, symbol, suffix ? (size_t)(suffix - symbol) : strlen(symbol));
    return !index->is_complete || ID_FIND(&index->names, &name) != NO_ID;
}

void definition_index_release(struct definition_index *index)
{
    id_table_release(&index->names.table);
    string_pool_release(&index->strings);
}
