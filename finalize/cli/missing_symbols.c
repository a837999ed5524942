#include "finalize/cli/missing_symbols.h"

void missing_symbols_add(struct missing_symbols *symbols, const struct profile *stored_profile, bool *is_outdated)
{
    SCOPED(memory) uint32_t *module_ids = id_map_create(stored_profile->modules.count);
    for (uint32_t id = 0; id < stored_profile->modules.count; id++) {
        struct module module = stored_profile->modules.rows[id];
        module.symbols = (struct symbol_origin){};
        module_ids[id] = profile_add_module(&symbols->profile, module);
    }
    for (uint32_t id = 0; id < stored_profile->locations.count; id++) {
        const struct location *location = &stored_profile->locations.rows[id];
        if (location->level >= (location->is_data ? LEVEL_SYMBOLS : LEVEL_DEBUG_INFO))
            continue;
        struct location unnamed_copy = location_strip_symbols(location, module_ids[location->module]);
        uint32_t location_id = ID_INTERN(&symbols->profile.locations, &unnamed_copy);
        ARRAY_PUSH(&symbols->list, (struct missing_symbol){location_id, location->level, is_outdated});
    }
}

void missing_symbols_resolve(struct missing_symbols *symbols, const struct symbolizer *symbolizer)
{
    SCOPED_VALUE(symbolizer)
    struct symbolizer name_symbolizer = {.locator = symbolizer->locator, .limits = symbolizer->limits};
    symbolizer_run(&name_symbolizer, &symbols->profile);
    name_symbolizer.locator = nullptr;
    ARRAY_EACH(symbol, &symbols->list)
        *symbol->is_outdated |= symbols->profile.locations.rows[symbol->location].level > symbol->stored_level;
}

void missing_symbols_release(struct missing_symbols *symbols)
{
    profile_release(&symbols->profile);
    array_cleanup(&symbols->list);
}
