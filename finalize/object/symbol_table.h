// Named address ranges from any source, sorted once. Names belong to whoever filled the table.
#pragma once

#include "base/array.h"

struct symbol {
    uint64_t address, size;
    const char *name;
    bool is_local; // Others of the same name may be different functions.
    bool is_weak;
    bool is_label; // Its size is a guess, so a function that covers the same address wins.
};

typedef ARRAY(struct symbol) symbol_table;

// Arm and RISC-V mark where code and data begin with symbols such as "$x", "$d.1" and "$xrv64i2p1".
bool is_mapping_symbol(const char *name);
void symbol_table_sort(symbol_table *table);
// Among aliases the choice is fixed, whatever their order was.
const struct symbol *symbol_table_find(const symbol_table *table, uint64_t address);
// All symbols that start where `symbol`, an item of the table, does. The result is a view.
symbol_table symbol_table_get_aliases(const symbol_table *table, const struct symbol *symbol);
// For code that was replaced at unknown times: leaves only the addresses to which all symbols give one name.
void symbol_table_drop_conflicts(symbol_table *table);
// The first address above `address` at which a symbol starts, or UINT64_MAX.
uint64_t symbol_table_find_next_start(const symbol_table *table, uint64_t address);
