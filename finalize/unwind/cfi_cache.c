#include "finalize/unwind/cfi_cache.h"

#include "finalize/symbolize/object_format.h"
#include "finalize/unwind/cfi_server.h"

#include <pthread.h>

struct rule_block {
    const char *path;
    uint64_t start;
    const struct unwind_rule *rules; // Sorted by address.
    size_t rule_count;
};

struct cfi_cache {
    const struct profile *module_table;
    struct debug_file_locator *locator;
    struct cfi_server server;
    pthread_mutex_t lock;
    ID_TABLE(struct rule_block, rules) blocks;
    ID_SET(const char *) failed_paths;
    struct arena arena;
    struct strbuf response;
};

struct cfi_cache *cfi_cache_create(const struct profile *module_table, struct symbolizer *symbolizer)
{
    struct cfi_cache *cache = NEW(struct cfi_cache);
    cache->module_table = module_table;
    cache->locator = symbolizer->locator;
    locator_register_profile(cache->locator, module_table);
    cache->server = cfi_server_start(&symbolizer->limits);
    pthread_mutex_init(&cache->lock, nullptr);
    return cache;
}

static bool fetch_rule_block(struct cfi_cache *cache, const struct cfi_file *file, struct rule_block *block)
{
    if (!cfi_server_request_rules(&cache->server, file, block->start, block->start + RULE_BLOCK_SIZE, &cache->response))
        return false;
    SCOPED(array) ARRAY(struct unwind_rule) rules = {};
    struct unwind_rule rule;
    for (struct cursor response = cursor_create(cache->response.bytes, cache->response.length, false);
         cursor_get_remaining(&response);) {
        if (!unwind_rule_decode(&response, &cache->arena, &rule))
            return false;
        ARRAY_PUSH(&rules, rule);
    }
    if ((block->rule_count = rules.count))
        block->rules =
            memcpy(arena_allocate(&cache->arena, rules.count * sizeof rule), rules.items, rules.count * sizeof rule);
    return true;
}

static struct rule_lookup find_rule(struct cfi_cache *cache, const struct cfi_file *file, uint64_t address)
{
    struct rule_block block = {.path = file->path, .start = address - address % RULE_BLOCK_SIZE};
    uint32_t id = ID_FIND(&cache->blocks, &block);
    if (id == NO_ID) {
        if (ID_FIND(&cache->failed_paths, &file->path) != NO_ID || !fetch_rule_block(cache, file, &block)) {
            ID_INTERN(&cache->failed_paths, &file->path);
            return (struct rule_lookup){.status = UNWIND_SERVER_FAILED};
        }
        id = ID_INTERN(&cache->blocks, &block);
    }
    block = cache->blocks.rows[id];
    size_t upper_bound = array_find_upper_bound(block.rules, block.rule_count, sizeof *block.rules, address);
    if (upper_bound && address < block.rules[upper_bound - 1].end)
        return (struct rule_lookup){.rule = &block.rules[upper_bound - 1]};
    return (struct rule_lookup){.status = UNWIND_NO_RULE};
}

static struct rule_lookup find_rule_in_file(struct cfi_cache *cache, const struct module *module, uint64_t offset,
                                            uint16_t machine)
{
    const struct module_files *files = locator_find_files(cache->locator, module);
    const struct elf_file *file = module_files_get_primary(files);
    uint64_t address;
    if (!file)
        return (struct rule_lookup){.status = UNWIND_NO_BINARY};
    if (file->machine != machine)
        return (struct rule_lookup){.status = UNWIND_OTHER_MACHINE};
    if (!get_object_format(module)->translate_offset(module, file, offset, &address))
        return (struct rule_lookup){.status = UNWIND_UNMAPPED};
    bool has_entry_point =
        (module->kind == MODULE_FILE || module->kind == MODULE_ELF_IMAGE) && !module_is_generated_code(module);
    struct cfi_file source = {has_entry_point ? SOURCE_PROGRAM : SOURCE_FRAGMENT, machine, file->path,
                              files->debug ? files->debug->path : ""};
    if (module->kind == MODULE_WINDOWS)
        source.kind = SOURCE_PE_IMAGE;
    struct rule_lookup lookup = find_rule(cache, &source, address);
    if (lookup.status == UNWIND_NO_RULE && !files->binary)
        lookup.status = UNWIND_NO_BINARY;
    lookup.is_generated_code = module_is_generated_code(module);
    return lookup;
}

static struct rule_lookup find_rule_in_jitdump(struct cfi_cache *cache, const struct module *module, uint64_t offset,
                                               uint16_t machine)
{
    const struct module_files *files = locator_find_files(cache->locator, module);
    struct rule_lookup lookup = {.status = UNWIND_NO_RULE};
    if (files->symbol_map_count)
        lookup = find_rule(cache, &(struct cfi_file){SOURCE_JIT_DUMP, machine, files->symbol_maps->path, ""}, offset);
    lookup.is_generated_code = true;
    return lookup;
}

struct rule_lookup cfi_cache_find_rule(struct cfi_cache *cache, struct module_offset module_offset, uint16_t machine)
{
    const struct module *module = &cache->module_table->modules.rows[module_offset.module];
    if (module->kind == MODULE_ANONYMOUS)
        return (struct rule_lookup){.status = UNWIND_NO_RULE, .is_generated_code = true};
    if (!module_traits[module->kind].has_unwinding_rules && module->kind != MODULE_JIT_DUMP)
        return (struct rule_lookup){.status = UNWIND_UNMAPPED};
    pthread_mutex_lock(&cache->lock);
    struct rule_lookup lookup = module->kind == MODULE_JIT_DUMP
                                    ? find_rule_in_jitdump(cache, module, module_offset.offset, machine)
                                    : find_rule_in_file(cache, module, module_offset.offset, machine);
    pthread_mutex_unlock(&cache->lock);
    return lookup;
}

void cfi_cache_destroy(struct cfi_cache *cache)
{
    if (!cache)
        return;
    cfi_server_stop(&cache->server);
    pthread_mutex_destroy(&cache->lock);
    id_table_release(&cache->blocks.table);
    id_table_release(&cache->failed_paths.table);
    arena_release(&cache->arena);
    strbuf_release(&cache->response);
    free(cache);
}
