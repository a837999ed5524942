#include "finalize/object/dwarf/regions.h"

#include "schema/model/openmp.h"

constexpr int NAMESPACE_DEPTH_LIMIT = 64;

static const char *get_name(Dwarf_Die *function)
{
    const char *name = die_get_string(function, DW_AT_name);
    name = name ? name : die_get_linkage_name(function);
    return name ? name : "";
}

// The definition in `file` that starts last at or before `line`. The instances of a template start at the same line,
// and Clang emits each directly before its regions, so the highest address below `address` decides among them.
struct parent_search {
    uint64_t file, line, address;
    Dwarf_Die best_die;
    uint64_t best_line, best_address;
    bool is_ambiguous;
};

static void evaluate_parent_candidate(struct parent_search *search, Dwarf_Die *function)
{
    const char *symbol = die_get_linkage_name(function);
    uint64_t line = die_get_number(function, DW_AT_decl_line);
    // A lambda or a member of a local class may end before the region, and DWARF does not record its last line.
    if (!line || line > search->line || line < search->best_line || dwarf_hasattr(function, DW_AT_declaration) ||
        die_has_attribute(function, DW_AT_artificial) || die_get_number(function, DW_AT_decl_file) != search->file ||
        (symbol && string_starts_with(symbol, "_ZZ")) || openmp_find_suffix(get_name(function)))
        return;
    Dwarf_Addr address = 0;
    if (dwarf_lowpc(function, &address) || address > search->address)
        address = 0;
    if (line == search->best_line && address <= search->best_address) {
        search->is_ambiguous |=
            !search->best_address && die_get_declaration(*function).addr != die_get_declaration(search->best_die).addr;
        return;
    }
    *search = (struct parent_search){search->file, search->line, search->address, *function, line, address, false};
}

static void search_scope(struct parent_search *search, Dwarf_Die *scope, unsigned depth)
{
    DIE_EACH_CHILD(child, scope) {
        if (dwarf_tag(&child) == DW_TAG_subprogram)
            evaluate_parent_candidate(search, &child);
        else if (dwarf_tag(&child) == DW_TAG_namespace && depth < NAMESPACE_DEPTH_LIMIT)
            search_scope(search, &child, depth + 1);
    }
}

static bool find_parent_by_line(Dwarf_Die *region, Dwarf_Die *parent)
{
    Dwarf_Die unit;
    Dwarf_Addr address = 0;
    if (!dwarf_diecu(region, &unit, nullptr, nullptr) || dwarf_lowpc(region, &address))
        return false;
    struct parent_search search = {die_get_number(region, DW_AT_decl_file), die_get_number(region, DW_AT_decl_line),
                                   address};
    search_scope(&search, &unit, 0);
    *parent = search.best_die;
    return search.best_line && !search.is_ambiguous;
}

bool region_find_parent(struct die_tree *tree, Dwarf_Die *function, Dwarf_Die *parent)
{
    const char *name = get_name(function), *suffix = openmp_find_suffix(name);
    if (!suffix)
        return false;
    // GCC nests a region in its parent.
    for (Dwarf_Die child_die = die_get_declaration(*function); die_find_parent(tree, &child_die, parent);
         child_die = *parent)
        if (dwarf_tag(parent) == DW_TAG_subprogram && !openmp_find_suffix(get_name(parent)))
            return true;
    // Clang leaves the parent out of the names of tasks and, in older versions, of all regions. The symbol of a lambda
    // does not give the name that is shown for it.
    return (suffix == name || string_starts_with(name, "_ZZ")) && find_parent_by_line(function, parent);
}
