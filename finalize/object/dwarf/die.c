#include "finalize/object/dwarf/die.h"

constexpr int REFERENCE_CHAIN_LIMIT = 16;

static struct child_span get_child_span(struct die_tree *tree, Dwarf_Die *parent)
{
    uint32_t previous_count = tree->spans.count;
    struct child_span *span = ID_ROW(&tree->spans, &(struct child_span){parent->addr, tree->children.count, 0});
    if (tree->spans.count > previous_count) {
        DIE_EACH_CHILD(child, parent)
            ARRAY_PUSH(&tree->children, (uintptr_t)child.addr);
        span->count = tree->children.count - span->first_index;
    }
    return *span;
}

bool die_find_parent(struct die_tree *tree, Dwarf_Die *die, Dwarf_Die *parent)
{
    const uintptr_t target = (uintptr_t)die->addr;
    char *const bytes = die->addr;
    if (!dwarf_diecu(die, parent, nullptr, nullptr))
        return false;
    for (unsigned depth = 0; depth < DIE_DEPTH_LIMIT; depth++) {
        struct child_span span = get_child_span(tree, parent);
        size_t upper_bound = span.count ? array_find_upper_bound(tree->children.items + span.first_index, span.count,
                                                                 sizeof(uint64_t), target)
                                        : 0;
        if (!upper_bound)
            return false;
        uint64_t distance = target - tree->children.items[span.first_index + upper_bound - 1];
        if (!distance)
            return true;
        *parent = (Dwarf_Die){.addr = bytes - distance, .cu = parent->cu};
    }
    return false;
}

void die_tree_release(struct die_tree *tree)
{
    id_table_release(&tree->spans.table);
    free(tree->children.items);
}

// libdw treats DW_FORM_ref_sup4 as unit-relative. DW_FORM_GNU_ref_alt has the same encoding and resolves correctly.
static bool resolve_reference(Dwarf_Attribute *reference, Dwarf_Die *target)
{
    if (reference && reference->form == DW_FORM_ref_sup4)
        reference->form = DW_FORM_GNU_ref_alt;
    return dwarf_formref_die(reference, target);
}

static bool follow_origin_reference(Dwarf_Die *die)
{
    Dwarf_Attribute reference;
    Dwarf_Die origin;
    if (!(dwarf_attr(die, DW_AT_abstract_origin, &reference) || dwarf_attr(die, DW_AT_specification, &reference)) ||
        !resolve_reference(&reference, &origin))
        return false;
    *die = origin;
    return true;
}

// Some attributes of a split unit's root DIE are in the skeleton unit, which only libdw can reach.
Dwarf_Attribute *die_find_attribute(Dwarf_Die *die, unsigned attribute, Dwarf_Attribute *value)
{
    if (dwarf_tag(die) == DW_TAG_compile_unit)
        return dwarf_attr_integrate(die, attribute, value);
    Dwarf_Die current_die = *die;
    for (unsigned i = 0; !dwarf_attr(&current_die, attribute, value); i++)
        if (i == REFERENCE_CHAIN_LIMIT || !follow_origin_reference(&current_die))
            return nullptr;
    return value;
}

bool die_has_attribute(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return die_find_attribute(die, attribute, &value);
}

bool die_get_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute value;
    return resolve_reference(die_find_attribute(die, attribute, &value), target);
}

const char *die_get_string(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(die_find_attribute(die, attribute, &value));
}

uint64_t die_get_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Word number = 0;
    return dwarf_formudata(die_find_attribute(die, attribute, &value), &number) == 0 ? number : 0;
}

const char *die_get_linkage_name(Dwarf_Die *die)
{
    const char *name = die_get_string(die, DW_AT_linkage_name);
    return name ? name : die_get_string(die, DW_AT_MIPS_linkage_name);
}

Dwarf_Die die_get_declaration(Dwarf_Die die)
{
    for (unsigned i = 0; i < REFERENCE_CHAIN_LIMIT && follow_origin_reference(&die); i++)
        continue;
    return die;
}

int die_get_language(Dwarf_Die *die)
{
    Dwarf_Die unit;
    return dwarf_diecu(die, &unit, nullptr, nullptr) ? (int)die_get_number(&unit, DW_AT_language) : 0;
}

bool die_is_cpp(Dwarf_Die *die)
{
    constexpr int LANGUAGE_CPP_17 = 0x2a;
    constexpr int LANGUAGE_CPP_20 = 0x2b;
    int language = die_get_language(die);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 || language == LANGUAGE_CPP_17 ||
           language == LANGUAGE_CPP_20 || language == DW_LANG_ObjC_plus_plus;
}
