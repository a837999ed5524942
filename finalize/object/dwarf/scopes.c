#include "finalize/object/dwarf/scopes.h"

#include "base/os/parallel.h"

#include <stdatomic.h>

constexpr int UNITS_PER_THREAD = 16;
constexpr int THREAD_LIMIT = 8;

struct scope_traversal {
    struct unit_scopes *unit;
    size_t unassigned_count;
    // Also search for functions that are defined inside classes and functions. That is rare and slow, so only the
    // second pass does it.
    bool is_exhaustive;
};

// An inlined function can claim only addresses that belong to its outermost function.
static bool can_claim_address(const struct unit_scopes *unit, const struct scoped_address *address, uint32_t function)
{
    return function == NO_ID ? address->scope == NO_ID
                             : address->scope >= function && address->scope < unit->scopes.count;
}

// Adds the scope, and assigns the addresses in its ranges to it. Returns whether there were any.
static bool add_scope(struct scope_traversal *traversal, Dwarf_Die *die, uint32_t parent_scope, uint32_t function)
{
    struct unit_scopes *unit = traversal->unit;
    struct code_scope scope = {*die, parent_scope,
                               parent_scope == NO_ID ? 1 : unit->scopes.items[parent_scope].depth + 1, UINT64_MAX};
    uint32_t id = (uint32_t)unit->scopes.count;
    bool has_addresses = false;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t range_offset = 0; (range_offset = dwarf_ranges(die, range_offset, &base, &start, &end)) > 0;) {
        if (start < unit->lowest_code_address)
            continue;
        // A function's first range contains its entry point; its cold partition may have a lower address.
        if (parent_scope != NO_ID || scope.start_address == UINT64_MAX)
            scope.start_address = MIN(scope.start_address, start);
        for (size_t i = ARRAY_UPPER_BOUND(&unit->addresses, start - 1); i < unit->addresses.count; i++) {
            struct scoped_address *address = &unit->addresses.items[i];
            if (address->address >= end)
                break;
            if (can_claim_address(unit, address, function)) {
                traversal->unassigned_count -= address->scope == NO_ID;
                address->scope = id;
                has_addresses = true;
            }
        }
    }
    ARRAY_PUSH(&unit->scopes, scope);
    return has_addresses;
}

// An inlined call can lie outside its parent's ranges, so the function's whole subtree is traversed.
static bool walk_function(struct scope_traversal *traversal, Dwarf_Die *parent, uint32_t parent_scope,
                          uint32_t function, unsigned depth)
{
    bool has_addresses = false;
    if (depth == DIE_DEPTH_LIMIT)
        return false;
    DIE_EACH_CHILD(die, parent) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            has_addresses |= walk_function(traversal, &die, parent_scope, function, depth + 1);
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        uint32_t id = (uint32_t)traversal->unit->scopes.count;
        bool is_needed = add_scope(traversal, &die, parent_scope, function);
        is_needed |= walk_function(traversal, &die, id, function, depth + 1);
        if (!is_needed)
            traversal->unit->scopes.count = id;
        has_addresses |= is_needed;
    }
    return has_addresses;
}

static void walk_declarations(struct scope_traversal *traversal, Dwarf_Die *parent, unsigned depth)
{
    if (depth == DIE_DEPTH_LIMIT)
        return;
    DIE_EACH_CHILD(die, parent) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
            uint32_t id = (uint32_t)traversal->unit->scopes.count;
            if (add_scope(traversal, &die, NO_ID, NO_ID))
                walk_function(traversal, &die, id, id, depth);
            else
                traversal->unit->scopes.count = id;
        }
        if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
            (traversal->is_exhaustive && traversal->unassigned_count && dwarf_haschildren(&die) > 0 &&
             tag != DW_TAG_inlined_subroutine))
            walk_declarations(traversal, &die, depth + 1);
    }
}

void find_unit_scopes(struct unit_scopes *unit, Dwarf_Die *root)
{
    struct scope_traversal traversal = {.unit = unit, .unassigned_count = unit->addresses.count};
    walk_declarations(&traversal, root, 0);
    traversal.is_exhaustive = true;
    if (traversal.unassigned_count)
        walk_declarations(&traversal, root, 0);
}

// libdw is not thread-safe, so each thread has its own Dwarf handle on the same mapping.
struct unit_walker {
    Dwarf *dwarf;
    struct sampled_unit *units;
    size_t count;
    atomic_size_t *next_unit;
};

static void *walk_units(void *item)
{
    const struct unit_walker *walker = item;
    for (size_t index; (index = atomic_fetch_add(walker->next_unit, 1)) < walker->count;) {
        struct sampled_unit *unit = &walker->units[index];
        Dwarf_Die root;
        if (unit->type != DW_UT_compile || !dwarf_offdie(walker->dwarf, dwarf_dieoffset(&unit->root), &root) ||
            root.addr != unit->root.addr)
            continue;
        find_unit_scopes(&unit->scopes, &root);
        ARRAY_EACH(scope, &unit->scopes.scopes)
            scope->die = (Dwarf_Die){.addr = scope->die.addr, .cu = unit->root.cu};
        unit->is_traversed = true;
    }
    return nullptr;
}

void find_unit_scopes_in_parallel(Dwarf *dwarf, struct sampled_unit *units, size_t count, size_t job_count)
{
    struct unit_walker walkers[THREAD_LIMIT];
    size_t thread_count = MIN(MIN(job_count, THREAD_LIMIT), count / UNITS_PER_THREAD);
    atomic_size_t next_unit = 0;
    if (thread_count < 2)
        return;
    for (size_t i = 0; i < thread_count; i++)
        walkers[i] = (struct unit_walker){i ? dwarf_begin_elf(dwarf_getelf(dwarf), DWARF_C_READ, nullptr) : dwarf,
                                          units, count, &next_unit};
    parallel_run(walk_units, walkers, thread_count, sizeof *walkers);
    for (size_t i = 1; i < thread_count; i++)
        dwarf_end(walkers[i].dwarf);
}
