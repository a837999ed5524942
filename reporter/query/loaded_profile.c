#include "reporter/query/loaded_profile.h"

#include "base/os/file.h"
#include "schema/model/jit_identity.h"
#include "schema/store/duplicates.h"

// The offsets of the synthetic locations for thread states follow those of enum stack_end.
constexpr int FIRST_STATE_OFFSET = STACK_END_UNRECORDED + 1;

static const char *get_stack_end_name(uint64_t offset)
{
    static const char *const frame_names[FIRST_STATE_OFFSET + STATE_COUNT] = {
        [STACK_END_UNKNOWN] = "[Unknown stack frame(s)]",
        [STACK_END_SKIPPED] = "[Skipped stack frame(s)]",
        [STACK_END_STITCH] = "[Stitch point frame(s)]",
        [STACK_END_UNRECORDED] = "[No stack recorded]",
        [FIRST_STATE_OFFSET + STATE_RUNNING] = "[Running, not sampled]",
        [FIRST_STATE_OFFSET + STATE_PREEMPTED] = "[Preempted]",
        [FIRST_STATE_OFFSET + STATE_READY] = "[Ready]",
        [FIRST_STATE_OFFSET + STATE_BLOCKED] = "[Waiting]",
        [FIRST_STATE_OFFSET + STATE_BLOCKED_IN_SUM] = "[Waiting]",
        [FIRST_STATE_OFFSET + STATE_UNKNOWN] = "[Unknown state]"};
    return frame_names[offset < COUNT_OF(frame_names) ? offset : STACK_END_UNKNOWN];
}

static void add_state_locations(struct loaded_profile *loaded_profile)
{
    struct profile *profile = &loaded_profile->profile;
    loaded_profile->first_state_location = NO_ID;
    for (uint32_t id = 0; id < profile->locations.count && loaded_profile->first_state_location == NO_ID; id++) {
        struct location marker_location = profile->locations.rows[id];
        if (marker_location.offset != STACK_END_UNRECORDED ||
            profile->modules.rows[marker_location.module].kind != MODULE_STACK_END)
            continue;
        loaded_profile->first_state_location = profile->locations.count;
        for (enum state_event state = 0; state < STATE_COUNT; state++) {
            struct location location =
                make_unsymbolized_location(marker_location.module, FIRST_STATE_OFFSET + state, false);
            ID_APPEND(&profile->locations, &location);
        }
    }
}

static const char *get_placeholder_name(struct profile *profile, const struct location *location)
{
    const struct module *module = &profile->modules.rows[location->module];
    if (module->kind == MODULE_UNMAPPED)
        return "[Outside any known module]";
    if (module->kind == MODULE_STACK_END)
        return get_stack_end_name(location->offset);
    return *module->name == '[' ? module->name : string_pool_format(&profile->strings, "[%s]", module->name);
}

static void add_placeholder_frames(struct profile *profile)
{
    SCOPED(memory) uint32_t *frames = id_map_create(profile->modules.count);
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        struct location *location = &profile->locations.rows[id];
        if (location->frame != NO_ID)
            continue;
        bool is_stack_end = profile->modules.rows[location->module].kind == MODULE_STACK_END;
        if (frames[location->module] == NO_ID || is_stack_end) {
            const char *name = string_pool_add(&profile->strings, get_placeholder_name(profile, location));
            uint32_t function = ID_APPEND(&profile->functions, &(struct function){.name = name,
                                                                                  .full_name = name,
                                                                                  .module = location->module,
                                                                                  .file = NO_ID,
                                                                                  .aliases = "",
                                                                                  .folded_names = ""});
            frames[location->module] = ID_APPEND(&profile->frames, &(struct frame){NO_ID, function, NO_ID, 0});
        }
        location->frame = frames[location->module];
        location->address = is_stack_end ? 0 : location->address;
    }
}

// The file name of an injected module differs for each compilation, so the module is shown as all other JIT code is.
static void rename_injected_modules(struct profile *profile)
{
    for (uint32_t id = 0; id < profile->modules.count; id++)
        if (module_is_injected_jit(&profile->modules.rows[id]))
            profile->modules.rows[id].name = string_pool_add(&profile->strings, DYNAMIC_CODE_MODULE_NAME);
}

struct event_name {
    const char *name;
    uint64_t input;
    uint32_t count;
};

// The same event in several inputs has one title. Two events of one name in one input get distinct titles.
static void set_event_titles(struct loaded_profile *loaded_profile)
{
    struct profile *profile = &loaded_profile->profile;
    SCOPED(id_table) ID_TABLE(struct event_name, count) event_names = {};
    loaded_profile->event_titles = NEW_ARRAY(const char *, profile->events.count);
    for (uint32_t id = 0; id < profile->events.count; id++) {
        const struct event *event = &profile->events.rows[id];
        uint32_t ordinal = ++ID_ROW(&event_names, &(struct event_name){event->name, event->input, 0})->count;
        loaded_profile->event_titles[id] =
            ordinal == 1 ? event->name : string_pool_format(&profile->strings, "%s#%u", event->name, ordinal);
    }
}

struct error *loaded_profile_open(struct loaded_profile *loaded_profile, struct result *result, const char *name,
                                  const char *directory)
{
    *loaded_profile = (struct loaded_profile){
        .name = name, .directory = directory, .result = result, .cache = NEW(struct query_intern_tables)};
    TRY(result_load_tables(result, &loaded_profile->profile, ALL_TABLES & ~CODE_TABLES & ~TABLE_BIT(TABLE_TOTAL)));
    ARRAY_PUSH(&loaded_profile->parts,
               (struct loaded_profile_part){.path = name, .input_count = loaded_profile->profile.inputs.count});
    set_event_titles(loaded_profile);
    return nullptr;
}

struct error *loaded_profile_load_totals(struct loaded_profile *loaded_profile, bool with_code)
{
    if (loaded_profile->result) {
        TRY(result_load_tables(loaded_profile->result, &loaded_profile->profile,
                               TABLE_BIT(TABLE_TOTAL) | (with_code ? CODE_TABLES : 0)));
        loaded_profile->parts.items->total_count = loaded_profile->profile.totals.count;
    }
    if (with_code && !loaded_profile->module_keys) {
        profile_parse_jit_names(&loaded_profile->profile);
        rename_injected_modules(&loaded_profile->profile);
        add_state_locations(loaded_profile);
        add_placeholder_frames(&loaded_profile->profile);
        profile_apply_loop_mode(&loaded_profile->profile, loaded_profile->loop_mode);
        loaded_profile_compute_keys(loaded_profile);
    }
    return nullptr;
}

// stat() runs after the file is opened, so a part that was replaced before then is detected.
struct error *loaded_profile_open_part(const struct loaded_profile_part *part, struct result **out)
{
    SCOPED(result) struct result *result = nullptr;
    struct stat status;
    TRY(result_open(part->path, &result));
    if (stat(part->path, &status) || status.st_ino != part->inode || file_get_mtime_ns(&status) != part->modified_ns)
        return error_new("%s was replaced while it was being read; run the report again", part->path);
    *out = TAKE(result);
    return nullptr;
}

[[nodiscard]] static struct error *merge_part(struct loaded_profile *loaded_profile, const char *path)
{
    SCOPED(result) struct result *result = nullptr;
    SCOPED_VALUE(profile) struct profile profile = {};
    SCOPED_VALUE(merge_map) struct merge_map map = {};
    struct stat status;
    if (stat(path, &status))
        return error_new_errno("cannot open %s", path);
    TRY(result_open(path, &result));
    TRY(result_load(result, &profile));
    ARRAY_PUSH(&loaded_profile->parts, (struct loaded_profile_part){.path = path,
                                                                    .first_input = loaded_profile->profile.inputs.count,
                                                                    .input_count = profile.inputs.count,
                                                                    .first_total = loaded_profile->profile.totals.count,
                                                                    .total_count = profile.totals.count,
                                                                    .inode = status.st_ino,
                                                                    .modified_ns = file_get_mtime_ns(&status)});
    profile_merge(&loaded_profile->profile, &profile, nullptr, &map);
    return nullptr;
}

struct error *loaded_profile_list_chunks(const struct loaded_profile *loaded_profile,
                                         const struct loaded_profile_part *part, struct result *result,
                                         struct chunk_directory *directory)
{
    const struct merge_map *retained_ids = loaded_profile->merged_inputs ? &loaded_profile->retained_ids : nullptr;
    const struct input *inputs = retained_ids ? loaded_profile->merged_inputs : loaded_profile->profile.inputs.rows;
    TRY(result_list_chunks(result, inputs + part->first_input, part->input_count, part->total_count, directory));
    if (!retained_ids && !part->first_input)
        return nullptr;
    ARRAY_EACH(dictionary, &directory->dictionaries) {
        dictionary->input += part->first_input;
        dictionary->input = retained_ids ? retained_ids->inputs[dictionary->input] : dictionary->input;
        size_t count = 0;
        // A total of another input has no id if that input was removed. Reading such a chunk then fails.
        ARRAY_EACH(total, &dictionary->totals) {
            *total = retained_ids ? retained_ids->totals[part->first_total + *total] : part->first_total + *total;
            if (*total == NO_ID)
                break;
            count++;
        }
        dictionary->totals.count = count;
    }
    size_t count = 0;
    ARRAY_EACH(chunk, &directory->chunks)
        if (directory->dictionaries.items[chunk->dictionary].input != NO_ID)
            directory->chunks.items[count++] = *chunk;
    directory->chunks.count = count;
    return nullptr;
}

// The one part that is open while duplicates are searched for.
struct open_part {
    const struct loaded_profile *loaded_profile;
    const struct loaded_profile_part *part;
    struct result *result;
    struct chunk_directory directory;
};

static void open_part_release(struct open_part *open_part)
{
    chunk_directory_release(&open_part->directory);
    result_destroy(TAKE(open_part->result));
}

[[nodiscard]] static struct error *locate_part_chunks(void *context, uint32_t input, struct result **result,
                                                      const struct chunk_directory **directory)
{
    struct open_part *open_part = context;
    const struct loaded_profile_part *part = open_part->loaded_profile->parts.items;
    while (input >= part->first_input + part->input_count)
        part++;
    if (part != open_part->part) {
        open_part_release(open_part);
        open_part->part = part;
        TRY(loaded_profile_open_part(part, &open_part->result));
        TRY(loaded_profile_list_chunks(open_part->loaded_profile, part, open_part->result, &open_part->directory));
    }
    *result = open_part->result;
    *directory = &open_part->directory;
    return nullptr;
}

[[nodiscard]] static struct error *remove_duplicates(struct loaded_profile *loaded_profile, struct console *console)
{
    SCOPED_VALUE(open_part) struct open_part open_part = {.loaded_profile = loaded_profile};
    SCOPED(memory) uint32_t *original_ids = nullptr;
    TRY(duplicates_find(&loaded_profile->profile, locate_part_chunks, &open_part, &original_ids));
    if (!original_ids)
        return nullptr;
    SCOPED_VALUE(profile) struct profile merged_profile = loaded_profile->profile;
    SCOPED(memory) bool *is_removed = duplicates_log_warnings(&merged_profile, original_ids, console);
    loaded_profile->profile = (struct profile){};
    profile_copy_without_inputs(&loaded_profile->profile, &merged_profile, is_removed, &loaded_profile->retained_ids);
    loaded_profile->merged_inputs = NEW_ARRAY(struct input, merged_profile.inputs.count);
    for (uint32_t id = 0; id < merged_profile.inputs.count; id++)
        loaded_profile->merged_inputs[id].clock_origin_ns = merged_profile.inputs.rows[id].clock_origin_ns;
    return nullptr;
}

struct error *loaded_profile_open_merged(struct loaded_profile *loaded_profile, const string_list *paths,
                                         struct console *console)
{
    *loaded_profile = (struct loaded_profile){.name = "the merged result", .cache = NEW(struct query_intern_tables)};
    ARRAY_EACH(path, paths)
        TRY(merge_part(loaded_profile, *path));
    TRY(remove_duplicates(loaded_profile, console));
    set_event_titles(loaded_profile);
    return nullptr;
}

static void *duplicate_array(const void *items, size_t count, size_t item_size)
{
    void *copy = memory_allocate_zeroed(count, item_size);
    return count ? memcpy(copy, items, count * item_size) : copy;
}

// The snapshot copies only the arrays that matching modifies, and shares the others.
void loaded_profile_save_unmatched(struct loaded_profile *loaded_profile)
{
    const struct profile *profile = &loaded_profile->profile;
    struct loaded_profile *snapshot = duplicate_array(loaded_profile, 1, sizeof *loaded_profile);
    snapshot->profile.functions.rows =
        duplicate_array(profile->functions.rows, profile->functions.count, sizeof(struct function));
    snapshot->module_keys = duplicate_array(loaded_profile->module_keys, profile->modules.count, sizeof(uint64_t));
    snapshot->file_keys = duplicate_array(loaded_profile->file_keys, profile->files.count, sizeof(uint64_t));
    snapshot->function_keys =
        duplicate_array(loaded_profile->function_keys, profile->functions.count, sizeof(uint64_t));
    snapshot->name_keys = duplicate_array(loaded_profile->name_keys, profile->functions.count, sizeof(uint64_t));
    loaded_profile->unmatched_profile = snapshot;
}

uint64_t loaded_profile_get_elapsed_ns(const struct loaded_profile *loaded_profile)
{
    uint64_t elapsed_ns = 0;
    for (uint32_t id = 0; id < loaded_profile->profile.inputs.count; id++)
        elapsed_ns = MAX(elapsed_ns, loaded_profile->profile.inputs.rows[id].elapsed_ns);
    return MIN(elapsed_ns, INT64_MAX);
}

bool loaded_profile_has_stacks(const struct loaded_profile *loaded_profile)
{
    for (uint32_t id = 0; id < loaded_profile->profile.stacks.count; id++)
        if (loaded_profile->profile.stacks.rows[id].caller != NO_ID)
            return true;
    return false;
}

uint32_t loaded_profile_find_attribute(const struct loaded_profile *loaded_profile, const char *name)
{
    for (uint32_t id = 0; id < loaded_profile->profile.attributes.count; id++)
        if (string_equals(loaded_profile->profile.attributes.rows[id].name, name))
            return id;
    return NO_ID;
}

const struct label *loaded_profile_find_label(const struct loaded_profile *loaded_profile, uint32_t context,
                                              const char *attribute)
{
    const struct profile *profile = &loaded_profile->profile;
    for (uint32_t id = profile->contexts.rows[context].labels; id != NO_ID; id = profile->labels.rows[id].previous)
        if (string_equals(profile->attributes.rows[profile->labels.rows[id].attribute].name, attribute))
            return &profile->labels.rows[id];
    return nullptr;
}

uint32_t loaded_profile_count_v1_inputs(const struct loaded_profile *loaded_profile)
{
    uint32_t count = 0;
    for (uint32_t id = 0; id < loaded_profile->profile.inputs.count; id++)
        count += loaded_profile->profile.inputs.rows[id].format_version == 1;
    return count;
}

bool loaded_profile_has_samples(const struct loaded_profile *loaded_profile)
{
    for (uint32_t id = 0; id < loaded_profile->profile.contexts.count; id++)
        if (!role_is_derived(loaded_profile->profile.events.rows[loaded_profile->profile.contexts.rows[id].event].role))
            return true;
    return false;
}

static void free_keys(struct loaded_profile *loaded_profile)
{
    free(loaded_profile->module_keys);
    free(loaded_profile->file_keys);
    free(loaded_profile->function_keys);
    free(loaded_profile->name_keys);
}

void loaded_profile_release(struct loaded_profile *loaded_profile)
{
    if (loaded_profile->unmatched_profile) {
        free_keys(loaded_profile->unmatched_profile);
        free(loaded_profile->unmatched_profile->profile.functions.rows);
        free(loaded_profile->unmatched_profile);
    }
    if (loaded_profile->cache) {
        string_pool_release(&loaded_profile->cache->cell_texts);
        id_table_release(&loaded_profile->cache->attribute_keys.table);
        free(loaded_profile->cache);
    }
    free_keys(loaded_profile);
    free(loaded_profile->parts.items);
    merge_map_release(&loaded_profile->retained_ids);
    free(loaded_profile->merged_inputs);
    free(loaded_profile->event_titles);
    result_destroy(loaded_profile->result);
    profile_release(&loaded_profile->profile);
}
