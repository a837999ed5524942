#include "finalize/object/symbol_table.h"

#include "base/strbuf.h"

// How far back to look for a function that has labels or small functions inside it.
constexpr int NESTED_SYMBOL_LIMIT = 64;

bool is_mapping_symbol(const char *name)
{
    if (name[0] != '$' || !name[1] || !strchr("adtx", name[1]))
        return false;
    return !name[2] || name[2] == '.' || string_starts_with(name, "$xrv");
}

void symbol_table_sort(symbol_table *table)
{
    ARRAY_SORT_BY_FIRST(table);
}

// "malloc" is a better name than "__libc_malloc".
static bool is_preferred_symbol(const struct symbol *a, const struct symbol *b)
{
    int order = COMPARE(a->is_label, b->is_label);
    order = order ? order : COMPARE(b->address, a->address);
    order = order ? order : COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
    order = order ? order : COMPARE(a->is_local, b->is_local);
    order = order ? order : COMPARE(a->is_weak, b->is_weak);
    order = order ? order : COMPARE(strlen(a->name), strlen(b->name));
    return (order ? order : strcmp(a->name, b->name)) < 0;
}

const struct symbol *symbol_table_find(const symbol_table *table, uint64_t address)
{
    const struct symbol *best_symbol = nullptr;
    size_t end = ARRAY_UPPER_BOUND(table, address);
    for (size_t i = end; i-- > 0;) {
        const struct symbol *symbol = &table->items[i];
        bool is_alias = best_symbol && best_symbol->address == symbol->address;
        if (!is_alias && (end - i > NESTED_SYMBOL_LIMIT || (best_symbol && !best_symbol->is_label)))
            break;
        if (address - symbol->address < symbol->size && (!best_symbol || is_preferred_symbol(symbol, best_symbol)))
            best_symbol = symbol;
    }
    return best_symbol;
}

symbol_table symbol_table_get_aliases(const symbol_table *table, const struct symbol *symbol)
{
    size_t end = ARRAY_UPPER_BOUND(table, symbol->address),
           first = symbol->address ? ARRAY_UPPER_BOUND(table, symbol->address - 1) : 0;
    return (symbol_table){.items = table->items + first, .count = end - first};
}

// Of the symbols visited so far, `name` has the highest end address, `end`. All others end by `other_names_end`.
struct furthest_symbol {
    const char *name;
    uint64_t end, other_names_end;
};

static void update_furthest_symbol(struct furthest_symbol *furthest, const struct symbol *symbol)
{
    uint64_t end = add_saturating(symbol->address, symbol->size);
    if (string_equals(symbol->name, furthest->name))
        furthest->end = MAX(furthest->end, end);
    else if (end > furthest->end)
        *furthest = (struct furthest_symbol){symbol->name, end, furthest->end};
    else
        furthest->other_names_end = MAX(furthest->other_names_end, end);
}

void symbol_table_drop_conflicts(symbol_table *table)
{
    struct furthest_symbol furthest = {.name = ""};
    size_t retained_count = 0;
    for (size_t i = 0; i < table->count; i++) {
        update_furthest_symbol(&furthest, &table->items[i]);
        uint64_t start = MAX(table->items[i].address, furthest.other_names_end);
        uint64_t end = i + 1 < table->count ? MIN(furthest.end, table->items[i + 1].address) : furthest.end;
        if (start < end)
            table->items[retained_count++] =
                (struct symbol){.address = start, .size = end - start, .name = furthest.name};
    }
    table->count = retained_count;
}

uint64_t symbol_table_find_next_start(const symbol_table *table, uint64_t address)
{
    size_t next = ARRAY_UPPER_BOUND(table, address);
    return next < table->count ? table->items[next].address : UINT64_MAX;
}
