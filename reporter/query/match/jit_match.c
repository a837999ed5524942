#include "reporter/query/match/jit_match.h"

#include "base/os/path.h"
#include "reporter/query/match/paths.h"
#include "schema/model/jit_identity.h"

static uint32_t get_file(const struct jit_function *function)
{
    return function->profile->functions.rows[function->id].file;
}

static void list_jit_functions(struct loaded_profile *loaded_profile, uint32_t run, bool is_preferred,
                               jit_functions *functions)
{
    struct profile *profile = &loaded_profile->profile;
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        uint32_t file = profile->functions.rows[id].file;
        if (function_is_jit(profile, &profile->functions.rows[id]))
            ARRAY_PUSH(functions,
                       (struct jit_function){profile, id, run, file == NO_ID ? 0 : loaded_profile->file_keys[file],
                                             is_preferred, &loaded_profile->name_keys[id]});
    }
}

// For each module, an input that has it on a stack. A module of JIT code belongs to one input.
static uint32_t *find_module_inputs(const struct profile *profile)
{
    SCOPED(memory) uint32_t *stack_inputs = id_map_create(profile->stacks.count);
    uint32_t *module_inputs = id_map_create(profile->modules.count);
    for (uint32_t id = 0; id < profile->totals.count; id++)
        stack_inputs[profile->totals.rows[id].stack] = profile_get_total_input(profile, &profile->totals.rows[id]);
    for (uint32_t id = profile->stacks.count; id-- > 0;) {
        const struct stack *stack = &profile->stacks.rows[id];
        if (stack_inputs[id] == NO_ID)
            continue;
        module_inputs[profile->locations.rows[stack->location].module] = stack_inputs[id];
        if (stack->caller != NO_ID)
            stack_inputs[stack->caller] = stack_inputs[id];
    }
    return module_inputs;
}

// A source file that a run has JIT functions in.
struct file_use {
    const char *base_name;
    uint32_t run, file;
};

static int compare_file_uses(const void *left, const void *right)
{
    const struct file_use *a = left, *b = right;
    int order = strcmp(a->base_name, b->base_name);
    return order ? order : COMPARE(a->run, b->run);
}

// The uses have one base name, and are sorted by run. A run that shares none of their paths with the earlier runs was
// recorded in another checkout, so its files are paired with theirs as in a comparison.
static void pair_files(const struct profile *profile, const struct file_use *first, const struct file_use *end,
                       uint64_t *file_keys)
{
    SCOPED(id_table) ID_SET(uint32_t) files = {};
    while (first < end) {
        uint32_t earlier_count = files.count, run = first->run;
        bool shares_path = false;
        for (; first < end && first->run == run; first++)
            shares_path |= ID_INTERN(&files, &first->file) < earlier_count;
        if (shares_path || !earlier_count)
            continue;
        SCOPED(array) keyed_paths paths = {};
        for (uint32_t i = 0; i < files.count; i++)
            ARRAY_PUSH(&paths, (struct keyed_path){"", profile_get_file_path(profile, files.rows[i]),
                                                   &file_keys[files.rows[i]], i >= earlier_count});
        pair_paths(&paths);
    }
}

// Makes each input a run, and gives a file one key in all checkouts.
static void assign_runs(const struct loaded_profile *loaded_profile, jit_functions *functions)
{
    const struct profile *profile = &loaded_profile->profile;
    SCOPED(memory) uint32_t *module_inputs = find_module_inputs(profile);
    SCOPED(memory) uint64_t *file_keys = NEW_ARRAY(uint64_t, profile->files.count);
    SCOPED(array) ARRAY(struct file_use) uses = {};
    ARRAY_EACH(function, functions) {
        uint32_t file = get_file(function);
        function->run = module_inputs[profile->functions.rows[function->id].module];
        if (file == NO_ID)
            continue;
        file_keys[file] = function->file_key;
        ARRAY_PUSH(&uses, (struct file_use){path_get_recorded_basename(profile_get_file_path(profile, file)),
                                            function->run, file});
    }
    ARRAY_SORT(&uses, compare_file_uses);
    for (size_t first = 0, end = 0; first < uses.count; first = end) {
        while (end < uses.count && string_equals(uses.items[end].base_name, uses.items[first].base_name))
            end++;
        pair_files(profile, uses.items + first, uses.items + end, file_keys);
    }
    ARRAY_EACH(function, functions)
        if (get_file(function) != NO_ID)
            function->file_key = file_keys[get_file(function)];
}

void loaded_profile_match_jit_functions(struct loaded_profile *loaded_profile)
{
    SCOPED(array) jit_functions functions = {};
    list_jit_functions(loaded_profile, 0, false, &functions);
    if (functions.count && loaded_profile->profile.inputs.count > 1)
        assign_runs(loaded_profile, &functions);
    jit_functions_match(&functions);
}

void match_jit_functions_across_profiles(struct loaded_profile *target, struct loaded_profile *baseline)
{
    struct loaded_profile *const profiles[] = {target, baseline};
    SCOPED(array) jit_functions functions = {};
    for (uint32_t run = 0; run < COUNT_OF(profiles); run++)
        list_jit_functions(profiles[run], run, profiles[run] == target, &functions);
    jit_functions_match(&functions);
    ARRAY_EACH(function, &functions) {
        struct loaded_profile *loaded_profile = profiles[function->run];
        loaded_profile->function_keys[function->id] = hash_combine(
            *function->key, loaded_profile->module_keys[loaded_profile->profile.functions.rows[function->id].module]);
    }
}
