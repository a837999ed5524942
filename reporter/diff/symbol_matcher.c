#include "reporter/diff/symbol_matcher.h"

struct keys {
    uint64_t *items;
    uint32_t count;
};

static struct keys get_keys(const struct loaded_profile *loaded_profile, enum key_kind kind)
{
    const struct profile *profile = &loaded_profile->profile;
    const struct keys key_arrays[] = {[KEY_KIND_MODULE] = {loaded_profile->module_keys, profile->modules.count},
                                      [KEY_KIND_FILE] = {loaded_profile->file_keys, profile->files.count},
                                      [KEY_KIND_FUNCTION] = {loaded_profile->function_keys, profile->functions.count},
                                      [KEY_KIND_NAME] = {loaded_profile->name_keys, profile->functions.count}};
    return key_arrays[kind];
}

static uint32_t find_representative(struct symbol_matcher *matcher, uint32_t id)
{
    struct matcher_entry *entries = matcher->entries.rows;
    while (entries[id].representative != id)
        id = entries[id].representative = entries[entries[id].representative].representative;
    return id;
}

static void union_entries(struct symbol_matcher *matcher, uint32_t a, uint32_t b)
{
    a = find_representative(matcher, a);
    b = find_representative(matcher, b);
    matcher->entries.rows[MAX(a, b)].representative = MIN(a, b);
}

// Uses the profile's keys from before matching. Two builds may have different lambdas on one line, so a function's
// build is part of its identity.
static void find_entries(struct symbol_matcher *matcher, const struct loaded_profile *loaded_profile,
                         struct matcher_entries *entries_out)
{
    const struct profile *profile = &loaded_profile->profile;
    for (enum key_kind kind = 0; kind < KEY_KIND_COUNT; kind++) {
        struct keys keys = get_keys(loaded_profile, kind);
        for (uint32_t id = 0; id < keys.count; id++) {
            uint64_t identity = hash_combine(kind, keys.items[id]);
            if (kind == KEY_KIND_FUNCTION || kind == KEY_KIND_NAME)
                identity = hash_combine(
                    identity, hash_string(profile->modules.rows[profile->functions.rows[id].module].identity));
            struct matcher_entry new_entry = {.identity = identity, .representative = matcher->entries.count};
            ARRAY_PUSH(&entries_out->ids_by_kind[kind], ID_INTERN(&matcher->entries, &new_entry));
        }
    }
}

static void matcher_entries_release(struct matcher_entries *entries)
{
    for (enum key_kind kind = 0; kind < KEY_KIND_COUNT; kind++)
        array_cleanup(&entries->ids_by_kind[kind]);
}

struct first_row {
    uint64_t key;
    uint32_t id;
};

// Maps a key to the first row that has it.
typedef ID_TABLE(struct first_row, id) key_index;

static void index_keys(struct keys keys, key_index *index)
{
    for (uint32_t id = 0; id < keys.count; id++)
        ID_INTERN(index, &(struct first_row){keys.items[id], id});
}

static uint32_t find_first_row(key_index *index, uint64_t key)
{
    uint32_t entry_id = ID_FIND(index, &(struct first_row){.key = key});
    return entry_id == NO_ID ? NO_ID : index->rows[entry_id].id;
}

static void union_equal_keys(struct symbol_matcher *matcher, const struct loaded_profile *loaded_profile,
                             const struct matcher_entries *entries)
{
    for (enum key_kind kind = 0; kind < KEY_KIND_COUNT; kind++) {
        struct keys keys = get_keys(loaded_profile, kind);
        SCOPED(id_table) key_index index = {};
        index_keys(keys, &index);
        for (uint32_t id = 0; id < keys.count; id++)
            union_entries(matcher, entries->ids_by_kind[kind].items[id],
                          entries->ids_by_kind[kind].items[find_first_row(&index, keys.items[id])]);
    }
}

// One of two profiles that are being matched.
struct match_operand {
    struct loaded_profile *loaded_profile;
    const struct matcher_entries *entries;
    struct matcher_entries counterparts; // Row ids in the other profile, not entry ids. NO_ID for none.
};

static void match_operand_release(struct match_operand *operand)
{
    matcher_entries_release(&operand->counterparts);
}

static void record_new_name(struct symbol_matcher *matcher, const struct match_operand *operand, uint32_t id)
{
    const struct function *matched_function = &operand->loaded_profile->profile.functions.rows[id];
    const struct function *original_function = &operand->loaded_profile->unmatched_profile->profile.functions.rows[id];
    struct matcher_entry *entry = &matcher->entries.rows[operand->entries->ids_by_kind[KEY_KIND_FUNCTION].items[id]];
    if (matched_function->name == original_function->name &&
        matched_function->full_name == original_function->full_name)
        return;
    entry->name = string_pool_add(&matcher->strings, matched_function->name);
    entry->full_name = string_pool_add(&matcher->strings, matched_function->full_name);
}

static void union_with_counterparts(struct symbol_matcher *matcher, struct match_operand *operand,
                                    const struct match_operand *other_operand)
{
    for (enum key_kind kind = 0; kind < KEY_KIND_COUNT; kind++) {
        struct keys keys = get_keys(operand->loaded_profile, kind);
        SCOPED(id_table) key_index index = {};
        index_keys(get_keys(other_operand->loaded_profile, kind), &index);
        for (uint32_t id = 0; id < keys.count; id++) {
            uint32_t counterpart = find_first_row(&index, keys.items[id]);
            ARRAY_PUSH(&operand->counterparts.ids_by_kind[kind], counterpart);
            if (counterpart == NO_ID)
                continue;
            union_entries(matcher, operand->entries->ids_by_kind[kind].items[id],
                          other_operand->entries->ids_by_kind[kind].items[counterpart]);
            if (kind == KEY_KIND_FUNCTION)
                record_new_name(matcher, operand, id);
        }
    }
}

static void match_operands(struct symbol_matcher *matcher, struct match_operand *target, struct match_operand *baseline)
{
    loaded_profile_save_unmatched(target->loaded_profile);
    loaded_profile_save_unmatched(baseline->loaded_profile);
    match_profiles(target->loaded_profile, baseline->loaded_profile);
    union_with_counterparts(matcher, target, baseline);
    union_with_counterparts(matcher, baseline, target);
}

// Matching modifies a profile, so this copies the list. The rows keep their ids, since they are distinct in the list.
static void load_symbol_list(const struct symbol_list *list, struct loaded_profile *loaded_profile)
{
    const struct profile *profile = &list->profile;
    for (uint32_t id = 0; id < profile->modules.count; id++)
        profile_add_module(&loaded_profile->profile, profile->modules.rows[id]);
    for (uint32_t id = 0; id < profile->files.count; id++)
        profile_add_file(&loaded_profile->profile, profile->files.rows[id].path, nullptr);
    for (uint32_t id = 0; id < profile->functions.count; id++)
        profile_add_function(&loaded_profile->profile, profile->functions.rows[id]);
    loaded_profile_compute_keys(loaded_profile);
}

// Row `id` of the run maps to `row` of the list, which may be an existing row.
static uint32_t add_list_entry(struct symbol_matcher *matcher, struct symbol_list *list,
                               const struct match_operand *run, enum key_kind kind, uint32_t id, uint32_t row)
{
    id_list *entries = &list->entries.ids_by_kind[kind];
    uint32_t entry = run->entries->ids_by_kind[kind].items[id];
    if (row == entries->count)
        ARRAY_PUSH(entries, entry);
    union_entries(matcher, entries->items[row], entry);
    return row;
}

// A matched module or file uses the list's path, so that later runs find one candidate instead of several.
static void extend_list(struct symbol_matcher *matcher, struct symbol_list *list, const struct match_operand *run)
{
    const struct profile *source = &run->loaded_profile->unmatched_profile->profile;
    struct profile *destination = &list->profile;
    SCOPED(memory) uint32_t *modules = id_map_create(source->modules.count);
    SCOPED(memory) uint32_t *files = id_map_create(source->files.count);
    for (uint32_t id = 0; id < source->modules.count; id++) {
        struct module module = source->modules.rows[id];
        uint32_t counterpart = run->counterparts.ids_by_kind[KEY_KIND_MODULE].items[id];
        module.path = counterpart == NO_ID ? module.path : destination->modules.rows[counterpart].path;
        modules[id] = add_list_entry(matcher, list, run, KEY_KIND_MODULE, id, profile_add_module(destination, module));
    }
    for (uint32_t id = 0; id < source->files.count; id++) {
        files[id] = run->counterparts.ids_by_kind[KEY_KIND_FILE].items[id];
        if (files[id] == NO_ID)
            files[id] = add_list_entry(matcher, list, run, KEY_KIND_FILE, id,
                                       profile_add_file(destination, source->files.rows[id].path, nullptr));
    }
    for (uint32_t id = 0; id < source->functions.count; id++) {
        if (run->counterparts.ids_by_kind[KEY_KIND_FUNCTION].items[id] != NO_ID)
            continue;
        struct function function = source->functions.rows[id];
        function.module = modules[function.module];
        function.file = id_map_get(files, function.file);
        uint32_t row = profile_add_function(destination, function);
        add_list_entry(matcher, list, run, KEY_KIND_FUNCTION, id, row);
        add_list_entry(matcher, list, run, KEY_KIND_NAME, id, row);
    }
}

void symbol_matcher_add_run(struct symbol_matcher *matcher, enum diff_side side, struct loaded_profile *loaded_profile)
{
    struct symbol_list *list = &matcher->lists[side];
    SCOPED_VALUE(matcher_entries) struct matcher_entries entries = {};
    SCOPED_VALUE(loaded_profile) struct loaded_profile list_profile = {};
    SCOPED_VALUE(match_operand)
    struct match_operand list_operand = {.loaded_profile = &list_profile, .entries = &list->entries};
    SCOPED_VALUE(match_operand) struct match_operand run = {.loaded_profile = loaded_profile, .entries = &entries};
    find_entries(matcher, loaded_profile, &entries);
    union_equal_keys(matcher, loaded_profile, &entries);
    load_symbol_list(list, &list_profile);
    match_operands(matcher, &list_operand, &run);
    extend_list(matcher, list, &run);
}

void symbol_matcher_match_sides(struct symbol_matcher *matcher)
{
    SCOPED_VALUE(loaded_profile) struct loaded_profile target_profile = {};
    SCOPED_VALUE(loaded_profile) struct loaded_profile baseline_profile = {};
    SCOPED_VALUE(match_operand)
    struct match_operand target = {.loaded_profile = &target_profile, .entries = &matcher->lists[DIFF_TARGET].entries};
    SCOPED_VALUE(match_operand)
    struct match_operand baseline = {.loaded_profile = &baseline_profile,
                                     .entries = &matcher->lists[DIFF_BASELINE].entries};
    load_symbol_list(&matcher->lists[DIFF_TARGET], &target_profile);
    load_symbol_list(&matcher->lists[DIFF_BASELINE], &baseline_profile);
    match_operands(matcher, &target, &baseline);
}

void symbol_matcher_apply_keys(struct symbol_matcher *matcher, struct loaded_profile *loaded_profile)
{
    SCOPED_VALUE(matcher_entries) struct matcher_entries entries = {};
    find_entries(matcher, loaded_profile, &entries);
    loaded_profile_save_unmatched(loaded_profile);
    for (enum key_kind kind = 0; kind < KEY_KIND_COUNT; kind++) {
        struct keys keys = get_keys(loaded_profile, kind);
        for (uint32_t id = 0; id < keys.count; id++)
            keys.items[id] =
                matcher->entries.rows[find_representative(matcher, entries.ids_by_kind[kind].items[id])].identity;
    }
    for (uint32_t id = 0; id < loaded_profile->profile.functions.count; id++) {
        const struct matcher_entry *entry = &matcher->entries.rows[entries.ids_by_kind[KEY_KIND_FUNCTION].items[id]];
        if (entry->name) {
            loaded_profile->profile.functions.rows[id].name = entry->name;
            loaded_profile->profile.functions.rows[id].full_name = entry->full_name;
        }
    }
}

void symbol_matcher_release(struct symbol_matcher *matcher)
{
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        profile_release(&matcher->lists[side].profile);
        matcher_entries_release(&matcher->lists[side].entries);
    }
    id_table_release(&matcher->entries.table);
    string_pool_release(&matcher->strings);
}
