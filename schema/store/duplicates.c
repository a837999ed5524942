#include "schema/store/duplicates.h"

// The low bits of an address are the same whether or not its mapping record survived.
constexpr uint64_t PAGE_OFFSET_MASK = 0xfff;

// What a sample's hash covers besides its time, period, pid, tid, CPU and the page offset of its address.
enum hash_flags : unsigned {
    HASH_NAMES = 1,      // The event, the command, and the module and offset. Truncation can lose all of these.
    HASH_CALLERS = 2,    // The same for each caller. Unwinding depends on which binaries were found.
    HASH_WITHOUT_JIT = 4 // Omits addresses in JIT code, whose offsets depend on whether the jitdump was found.
};

struct sample_hashes {
    ARRAY(uint64_t) sorted_hashes;
    unsigned flags;
    bool is_loaded;
};

struct thread_key {
    uint32_t input;
    int32_t pid, tid;
};

struct duplicate_search {
    const struct profile *profile;
    chunk_locator *locate_chunks;
    void *context;
    struct input_statistics *statistics;
    struct sample_hashes *hashes; // By input.
    uint64_t *total_hashes;       // By total, for the flags of its input. 0 if not computed yet.
    ID_SET(struct thread_key) threads;
};

struct input_statistics *compute_input_statistics(const struct profile *profile)
{
    struct input_statistics *statistics = NEW_ARRAY(struct input_statistics, profile->inputs.count);
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        statistics[id].sampled_thread = NO_ID;
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        const struct total *total = &profile->totals.rows[id];
        struct input_statistics *input = &statistics[profile_get_total_input(profile, total)];
        if (role_is_derived(profile_get_total_role(profile, total))) {
            input->derived_sample_count += total->samples;
            continue;
        }
        input->sample_count += total->samples;
        input->sampled_thread = profile->contexts.rows[total->context].thread;
        input->has_jit_dump |= profile->modules.rows[profile_get_leaf(profile, total)->module].kind == MODULE_JIT_DUMP;
    }
    for (uint32_t id = 0; id < profile->diagnostics.count; id++) {
        const struct diagnostic *row = &profile->diagnostics.rows[id];
        if (row->input != NO_ID && row->severity == SEVERITY_LOSS &&
            !string_equals(row->kind, KIND_NAME(LOST_SAMPLES)) && !string_equals(row->kind, KIND_NAME(THROTTLED)))
            statistics[row->input].damage_count++;
    }
    return statistics;
}

#define HASH_WORDS(...) hash128_compute((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})).low

// The profile's strings are interned, so a pointer identifies a string.
static uint64_t hash_location(const struct profile *profile, const struct location *location, unsigned flags)
{
    const struct module *module = &profile->modules.rows[location->module];
    if ((flags & HASH_WITHOUT_JIT) && (module->kind == MODULE_ANONYMOUS || module->kind == MODULE_JIT_DUMP))
        return 0;
    if (!(flags & HASH_NAMES))
        return location->offset & PAGE_OFFSET_MASK;
    return HASH_WORDS(location->offset, (uintptr_t)module->path, (uintptr_t)module->build_id);
}

static struct thread_key get_thread_key(const struct profile *profile, uint32_t thread)
{
    const struct process *process = &profile->processes.rows[profile->threads.rows[thread].process];
    return (struct thread_key){process->input, process->pid, profile->threads.rows[thread].tid};
}

static uint64_t hash_total(const struct profile *profile, const struct total *total, unsigned flags)
{
    const struct context *context = &profile->contexts.rows[total->context];
    struct thread_key thread = get_thread_key(profile, context->thread);
    uint64_t hash = HASH_WORDS((uint32_t)thread.pid, (uint32_t)thread.tid, (uint32_t)context->cpu);
    if (flags & HASH_NAMES)
        hash = HASH_WORDS(hash, (uintptr_t)profile->events.rows[context->event].name, (uintptr_t)context->command);
    for (uint32_t id = total->stack; id != NO_ID; id = flags & HASH_CALLERS ? profile->stacks.rows[id].caller : NO_ID) {
        const struct location *location = &profile->locations.rows[profile->stacks.rows[id].location];
        hash = HASH_WORDS(hash, hash_location(profile, location, flags));
    }
    return hash;
}

// Derived samples follow from the others, and are compared only where an input has nothing else.
static void add_sample_hashes(struct duplicate_search *search, uint32_t input, const struct sample_batch *batch)
{
    const struct profile *profile = search->profile;
    struct sample_hashes *hashes = &search->hashes[input];
    ARRAY_EACH(sample, &batch->samples) {
        const struct total *total = &profile->totals.rows[sample->key];
        if (search->statistics[input].sample_count && role_is_derived(profile_get_total_role(profile, total)))
            continue;
        uint64_t *total_hash = &search->total_hashes[sample->key];
        if (!*total_hash)
            *total_hash = hash_total(profile, total, hashes->flags);
        uint64_t time = profile->inputs.rows[input].clock_origin_ns + sample->time;
        ARRAY_PUSH(&hashes->sorted_hashes, HASH_WORDS(*total_hash, time, sample->period));
    }
}

[[nodiscard]] static struct error *load_hashes(struct duplicate_search *search, uint32_t input, unsigned flags)
{
    struct sample_hashes *hashes = &search->hashes[input];
    if (hashes->is_loaded && hashes->flags == flags)
        return nullptr;
    struct result *result;
    const struct chunk_directory *directory;
    SCOPED_VALUE(sample_batch) struct sample_batch batch = {};
    TRY(search->locate_chunks(search->context, input, &result, &directory));
    if (!search->total_hashes)
        search->total_hashes = NEW_ARRAY(uint64_t, search->profile->totals.count);
    ARRAY_EACH(dictionary, &directory->dictionaries)
        for (size_t i = 0; dictionary->input == input && i < dictionary->totals.count; i++)
            search->total_hashes[dictionary->totals.items[i]] = 0;
    hashes->flags = flags;
    hashes->sorted_hashes.count = 0;
    ARRAY_EACH(chunk, &directory->chunks) {
        if (directory->dictionaries.items[chunk->dictionary].input != input)
            continue;
        TRY(result_read_chunk(result, directory, chunk, &batch));
        add_sample_hashes(search, input, &batch);
    }
    ARRAY_SORT_BY_FIRST(&hashes->sorted_hashes);
    hashes->is_loaded = true;
    return nullptr;
}

static bool is_multiset_subset(const struct sample_hashes *subset, const struct sample_hashes *superset)
{
    size_t index = 0;
    ARRAY_EACH(hash, &subset->sorted_hashes) {
        while (index < superset->sorted_hashes.count && superset->sorted_hashes.items[index] < *hash)
            index++;
        if (index == superset->sorted_hashes.count || superset->sorted_hashes.items[index++] != *hash)
            return false;
    }
    return true;
}

// Whether the tables allow that `copy` is all or part of `original`, which has at least as many samples.
static bool may_be_copy(struct duplicate_search *search, uint32_t copy_id, uint32_t original_id)
{
    const struct input *copy = &search->profile->inputs.rows[copy_id];
    const struct input *original = &search->profile->inputs.rows[original_id];
    const struct input_statistics *statistics = &search->statistics[copy_id];
    if (*copy->host && *original->host && copy->host != original->host)
        return false;
    if (copy->fingerprint == original->fingerprint)
        return true;
    // An intact file with other bytes is another run, unless it is from the same invocation of the recorder, as one
    // file of a --switch-output series is.
    bool is_same_invocation = *copy->host && copy->host == original->host && *copy->command_line &&
                              copy->command_line == original->command_line;
    if (!statistics->sample_count || !(statistics->damage_count || is_same_invocation) ||
        copy->clock_origin_ns > add_saturating(original->clock_origin_ns, original->elapsed_ns) ||
        original->clock_origin_ns > add_saturating(copy->clock_origin_ns, copy->elapsed_ns))
        return false;
    struct thread_key thread = get_thread_key(search->profile, statistics->sampled_thread);
    thread.input = original_id;
    return ID_FIND(&search->threads, &thread) != NO_ID;
}

// A fingerprint covers only the size and both ends of a file. Where it is equal, everything is compared that both
// imports must agree on.
static unsigned choose_hash_flags(const struct duplicate_search *search, uint32_t copy_id, uint32_t original_id)
{
    const struct input *copy = &search->profile->inputs.rows[copy_id];
    const struct input *original = &search->profile->inputs.rows[original_id];
    const struct input_statistics *left = &search->statistics[copy_id], *right = &search->statistics[original_id];
    unsigned flags = left->has_jit_dump == right->has_jit_dump ? 0 : HASH_WITHOUT_JIT;
    if (copy->fingerprint != original->fingerprint || copy->format_version != original->format_version ||
        left->damage_count != right->damage_count)
        return flags;
    return flags | HASH_NAMES | (copy->pending_stacks || original->pending_stacks ? 0 : HASH_CALLERS);
}

// Orders input ids from the most complete to the least.
static int compare_completeness(const void *left_id, const void *right_id, void *context)
{
    const struct duplicate_search *search = context;
    uint32_t a = *(const uint32_t *)left_id, b = *(const uint32_t *)right_id;
    const struct input *left = &search->profile->inputs.rows[a], *right = &search->profile->inputs.rows[b];
    int order = COMPARE(search->statistics[b].sample_count, search->statistics[a].sample_count);
    order = order ? order : COMPARE(search->statistics[a].damage_count, search->statistics[b].damage_count);
    order = order ? order : COMPARE(left->pending_stacks, right->pending_stacks);
    order = order ? order : COMPARE(right->format_version, left->format_version);
    order = order ? order : COMPARE(search->statistics[b].has_jit_dump, search->statistics[a].has_jit_dump);
    order = order ? order : strcmp(left->path, right->path);
    return order ? order : COMPARE(a, b);
}

[[nodiscard]] static struct error *find_original(struct duplicate_search *search, uint32_t copy,
                                                 const id_list *retained_inputs, uint32_t *original)
{
    ARRAY_EACH(candidate, retained_inputs) {
        if (!may_be_copy(search, copy, *candidate))
            continue;
        unsigned flags = choose_hash_flags(search, copy, *candidate);
        TRY(load_hashes(search, *candidate, flags));
        TRY(load_hashes(search, copy, flags));
        if (is_multiset_subset(&search->hashes[copy], &search->hashes[*candidate])) {
            *original = *candidate;
            array_cleanup(&search->hashes[copy].sorted_hashes);
            break;
        }
    }
    return nullptr;
}

static void duplicate_search_release(struct duplicate_search *search)
{
    for (uint32_t id = 0; id < search->profile->inputs.count; id++)
        array_cleanup(&search->hashes[id].sorted_hashes);
    free(search->hashes);
    free(search->statistics);
    free(search->total_hashes);
    id_table_release(&search->threads.table);
}

struct error *duplicates_find(const struct profile *profile, chunk_locator *locate_chunks, void *context,
                              uint32_t **original_ids)
{
    uint32_t input_count = profile->inputs.count;
    *original_ids = nullptr;
    if (input_count < 2)
        return nullptr;
    SCOPED_VALUE(duplicate_search)
    struct duplicate_search search = {.profile = profile,
                                      .locate_chunks = locate_chunks,
                                      .context = context,
                                      .statistics = compute_input_statistics(profile),
                                      .hashes = NEW_ARRAY(struct sample_hashes, input_count)};
    for (uint32_t id = 0; id < profile->threads.count; id++) {
        struct thread_key thread = get_thread_key(profile, id);
        ID_INTERN(&search.threads, &thread);
    }
    SCOPED(array) id_list sorted_inputs = {};
    SCOPED(array) id_list retained_inputs = {};
    SCOPED(memory) uint32_t *originals = id_map_create(input_count);
    for (uint32_t id = 0; id < input_count; id++)
        ARRAY_PUSH(&sorted_inputs, id);
    qsort_r(sorted_inputs.items, input_count, sizeof(uint32_t), compare_completeness, &search);
    ARRAY_EACH(input, &sorted_inputs) {
        TRY(find_original(&search, *input, &retained_inputs, &originals[*input]));
        if (originals[*input] == NO_ID)
            ARRAY_PUSH(&retained_inputs, *input);
    }
    if (retained_inputs.count < input_count)
        *original_ids = TAKE(originals);
    return nullptr;
}

bool *duplicates_log_warnings(const struct profile *profile, const uint32_t *original_ids, struct console *console)
{
    bool *is_duplicate = NEW_ARRAY(bool, profile->inputs.count);
    for (uint32_t id = 0; id < profile->inputs.count; id++) {
        if (original_ids[id] == NO_ID)
            continue;
        const char *path = profile->inputs.rows[id].path, *original = profile->inputs.rows[original_ids[id]].path;
        is_duplicate[id] = true;
        if (path == original)
            console_log(console, MESSAGE_WARNING, "%s is given twice; it counts once", path);
        else
            console_log(console, MESSAGE_WARNING, "%s is given twice, since %s has all its samples; it counts once",
                        path, original);
    }
    return is_duplicate;
}
