// Assigns equal keys to the corresponding rows of two builds. A function's key is recomputed from what is stable across
// rebuilds: its module, its file and its stable name. Functions that are equal in those are indistinguishable, so they
// merge into one row. Only a module that is the same build on both sides keeps its exact rows.
#include "reporter/query/loaded_profile.h"

#include "base/os/path.h"
#include "reporter/query/match/jit_match.h"
#include "reporter/query/match/lambdas.h"
#include "reporter/query/match/moved_loops.h"
#include "reporter/query/match/paths.h"
#include "schema/model/clone_suffix.h"
#include "schema/model/jit_identity.h"
#include "schema/model/loops.h"

enum { TARGET, BASELINE, SIDE_COUNT };

struct match_entry {
    uint64_t stem_key; // A hash of the module and the name, without the lines of lambdas.
    uint64_t file_key; // 0 if the file is unknown.
    uint64_t side, line, name_key;
    uint64_t lambda_order;
    uint64_t *key;
    bool is_loop;
};

typedef ARRAY(struct match_entry) match_entries;

// The build key of a module on each side: 0 for none, or MULTIPLE_BUILDS.
struct module_builds {
    uint64_t key;
    uint64_t builds[SIDE_COUNT];
};

constexpr int MULTIPLE_BUILDS = 1;
typedef ID_TABLE(struct module_builds, builds) builds_by_module;

static void match_paths(struct loaded_profile *const profiles[SIDE_COUNT])
{
    SCOPED(array) keyed_paths modules = {};
    SCOPED(array) keyed_paths files = {};
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = &profiles[side]->profile;
        for (uint32_t id = 0; id < profile->modules.count; id++) {
            const struct module *module = &profile->modules.rows[id];
            ARRAY_PUSH(&modules, (struct keyed_path){module->name, module_get_display_path(module),
                                                     &profiles[side]->module_keys[id], side == BASELINE});
        }
        for (uint32_t id = 0; id < profile->files.count; id++) {
            const char *path = profile->files.rows[id].path;
            ARRAY_PUSH(&files, (struct keyed_path){path_get_recorded_basename(path), path,
                                                   &profiles[side]->file_keys[id], side == BASELINE});
        }
    }
    pair_paths(&modules);
    pair_paths(&files);
}

// A build has different rows with and without debug information. A kernel has different rows at each load address.
static uint64_t get_build_key(const struct module *module)
{
    const char *id = *module->build_id ? module->build_id : module->symbols.file_build_id;
    return hash_combine(hash_string(*id && module->kind == MODULE_FILE ? id : module->identity),
                        *module->symbols.debug_file != 0);
}

// With line tables only, the discriminator of inlined functions with equal names depends on which of them were sampled.
static bool may_lack_qualified_name(const struct function *function)
{
    return function->file != NO_ID && function->name == function->full_name && !function->loop.depth;
}

static void list_builds(struct loaded_profile *const profiles[SIDE_COUNT], builds_by_module *modules)
{
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = &profiles[side]->profile;
        for (uint32_t id = 0; id < profile->modules.count; id++) {
            uint64_t *stored_build =
                &ID_ROW(modules, &(struct module_builds){.key = profiles[side]->module_keys[id]})->builds[side];
            uint64_t build = get_build_key(&profile->modules.rows[id]);
            *stored_build = *stored_build && *stored_build != build ? MULTIPLE_BUILDS : build;
        }
    }
}

static bool is_module_unchanged(builds_by_module *modules, uint64_t key)
{
    const uint64_t *builds = ID_ROW(modules, &(struct module_builds){.key = key})->builds;
    return builds[TARGET] == builds[BASELINE] && builds[TARGET] != MULTIPLE_BUILDS;
}

// Removes the suffix of a clone, and addresses, as in "func@0x1139".
static const char *get_stable_name(const char *name, struct string_pool *strings)
{
    const char *suffix = find_clone_suffix(name), *end = suffix ? suffix : name + strlen(name), *uncopied_text = name;
    SCOPED_STRBUF(stable_name);
    for (const char *address = name; (address = strstr(address, "0x")) && address < end; address += strlen("0x")) {
        if (address == name || address[-1] != '@')
            continue;
        strbuf_append_bytes(&stable_name, uncopied_text, (size_t)(address - uncopied_text));
        strbuf_append(&stable_name, "0x...");
        uncopied_text = address + strlen("0x") + strspn(address + strlen("0x"), "0123456789abcdef");
    }
    if (uncopied_text == name && !suffix)
        return name;
    strbuf_append_bytes(&stable_name, uncopied_text, (size_t)(end - uncopied_text));
    return string_pool_add(strings, stable_name.bytes);
}

// A loop keeps its address, unless its function is also named only by an address. All such loops merge into one row.
static const char *get_stable_loop_name(const char *name, struct string_pool *strings)
{
    struct loop_name loop_name;
    if (!loop_name_parse(name, &loop_name) || string_starts_with(loop_name.function_name, "func@0x"))
        return get_stable_name(name, strings);
    const char *function_name = get_stable_name(
        string_pool_add_bytes(strings, loop_name.function_name, loop_name.function_name_length), strings);
    return string_pool_format(strings, "%.*s%s]", (int)(loop_name.function_name - name), name, function_name);
}

// Appends the name without its line or address, which edits change. Returns that line or address, or 0.
static uint64_t append_name_stem(const struct function *function, struct strbuf *stem)
{
    SCOPED_STRBUF(stripped_name);
    uint64_t position = function->loop.depth ? strip_loop_position(function->full_name, &stripped_name) : 0;
    uint64_t line = strip_lambda_lines(position ? stripped_name.bytes : function->full_name, stem);
    return position ? position : line;
}

static void add_match_entries(struct loaded_profile *loaded_profile, uint64_t side, builds_by_module *builds,
                              match_entries *module_entries, match_entries *name_entries)
{
    struct profile *profile = &loaded_profile->profile;
    SCOPED_STRBUF(stem);
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        struct function *function = &profile->functions.rows[id];
        uint64_t module = loaded_profile->module_keys[function->module];
        if (function_is_jit(profile, function))
            continue;
        if (is_module_unchanged(builds, module) && !may_lack_qualified_name(function)) {
            loaded_profile->function_keys[id] = hash_combine(loaded_profile->name_keys[id], module);
            continue;
        }
        const char *(*get_name)(const char *, struct string_pool *) =
            function->loop.depth ? get_stable_loop_name : get_stable_name;
        function->name = get_name(function->name, &profile->strings);
        function->full_name = get_name(function->full_name, &profile->strings);
        strbuf_resize(&stem, 0);
        struct match_entry entry = {.file_key = function->file == NO_ID ? 0 : loaded_profile->file_keys[function->file],
                                    .side = side,
                                    .line = append_name_stem(function, &stem),
                                    .name_key = hash_string(function->full_name),
                                    .lambda_order = function->lambda_order,
                                    .key = &loaded_profile->name_keys[id],
                                    .is_loop = function->loop.depth};
        entry.stem_key = hash_string(strbuf_get_string(&stem));
        ARRAY_PUSH(name_entries, entry);
        entry.stem_key = hash_combine(entry.stem_key, module);
        entry.key = &loaded_profile->function_keys[id];
        ARRAY_PUSH(module_entries, entry);
    }
}

static int compare_match_entries(const void *left, const void *right)
{
    const struct match_entry *a = left, *b = right;
    int order = COMPARE(a->stem_key, b->stem_key);
    order = order ? order : COMPARE(a->file_key, b->file_key);
    order = order ? order : COMPARE(a->side, b->side);
    order = order ? order : COMPARE(a->line, b->line);
    return order ? order : COMPARE(a->name_key, b->name_key);
}

// A function without a file could be any function of the same name, so the file keys of all of them are ignored.
static void clear_ambiguous_file_keys(match_entries *entries)
{
    SCOPED(id_table) ID_SET(uint64_t) ambiguous_stems = {};
    ARRAY_EACH(entry, entries)
        if (!entry->file_key)
            ID_INTERN(&ambiguous_stems, &entry->stem_key);
    ARRAY_EACH(entry, entries)
        if (ID_FIND(&ambiguous_stems, &entry->stem_key) != NO_ID)
            entry->file_key = 0;
}

static bool is_new_row(const struct match_entry *entry, const struct match_entry *first)
{
    return entry == first || compare_match_entries(entry - 1, entry) != 0;
}

// The entries differ only in the lines of their lambdas, or the positions of their loops.
static void pair_by_position(struct match_entry *first, const struct match_entry *end)
{
    SCOPED(array) ARRAY(struct positional_function) rows = {};
    size_t target_count = 0;
    for (const struct match_entry *entry = first; entry < end; entry++) {
        if (is_new_row(entry, first)) {
            ARRAY_PUSH(&rows, (struct positional_function){entry->line, entry->lambda_order, *entry->key, false});
            target_count += entry->side == TARGET;
        }
    }
    if (!target_count || target_count == rows.count)
        return;
    struct positional_function *first_baseline_row = rows.items + target_count;
    (first->is_loop ? pair_loops : pair_lambdas)((struct function_range){rows.items, first_baseline_row},
                                                 (struct function_range){first_baseline_row, rows.items + rows.count});
    size_t count = 0;
    for (struct match_entry *entry = first; entry < end; entry++) {
        count += is_new_row(entry, first);
        *entry->key = rows.items[count - 1].key;
    }
}

static void set_keys(match_entries *entries)
{
    clear_ambiguous_file_keys(entries);
    ARRAY_SORT(entries, compare_match_entries);
    ARRAY_EACH(entry, entries)
        *entry->key = hash_combine(hash_combine(entry->stem_key, entry->file_key), entry->name_key);
    for (size_t first = 0, end = 0; first < entries->count; first = end) {
        const struct match_entry *first_entry = &entries->items[first];
        while (end < entries->count && entries->items[end].stem_key == first_entry->stem_key &&
               entries->items[end].file_key == first_entry->file_key)
            end++;
        if (first_entry->line)
            pair_by_position(entries->items + first, entries->items + end);
    }
}

void match_profiles(struct loaded_profile *target, struct loaded_profile *baseline)
{
    struct loaded_profile *const profiles[SIDE_COUNT] = {target, baseline};
    SCOPED(id_table) builds_by_module builds = {};
    SCOPED(array) match_entries module_entries = {};
    SCOPED(array) match_entries name_entries = {};
    match_paths(profiles);
    list_builds(profiles, &builds);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        add_match_entries(profiles[side], side, &builds, &module_entries, &name_entries);
    set_keys(&module_entries);
    set_keys(&name_entries);
    match_jit_functions_across_profiles(target, baseline);
}
