// Assigns the output directory of each batch item, and checks whether its result is up to date.
#include "finalize/cli/manifest.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "finalize/cli/missing_symbols.h"
#include "schema/store/reader.h"

#include <inttypes.h>
#include <limits.h>

constexpr int NAME_COMPONENT_LIMIT = 32;
constexpr int MAX_NAME_SUFFIX_LENGTH = 200;
constexpr int STAMP_PREFIX_SIZE = 1 << 16;
constexpr int STAMP_HASH_LENGTH = 16;

// The last `count` components of a path, joined by '_'.
static const char *make_short_name(const char *path, size_t component_count, struct string_pool *strings)
{
    SCOPED(memory) char *name = string_copy(string_equals(path, "-") ? "stdin" : path);
    path_normalize(name);
    char *start = name + strlen(name);
    for (; start > name && (start[-1] != '/' || --component_count); start--)
        start[-1] = (char)(start[-1] == '/' ? '_' : start[-1]);
    start += strspn(start, "._");
    return string_pool_add(strings, *start ? start : "input");
}

// Appends a hash of `path` to the last MAX_NAME_SUFFIX_LENGTH bytes of `name`, cut at a UTF-8 character boundary.
static const char *append_path_hash(const char *name, const char *path, struct arena *arena)
{
    name += strlen(name) - MIN(strlen(name), MAX_NAME_SUFFIX_LENGTH);
    while ((*name & 0xc0) == 0x80 || *name == '.')
        name++;
    return arena_format(arena, "%s-%08" PRIx32, name, (uint32_t)hash128_compute(path, strlen(path)).low);
}

struct name_count {
    const char *name;
    size_t count;
};

// Inputs with the same base name, such as rank0/perf.data and rank1/perf.data, get more path components until their
// names are unique.
static void assign_output_directories(batch_items *items, const char *root_directory, struct arena *arena)
{
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    SCOPED(id_table) ID_TABLE(struct name_count, count) name_counts = {};
    for (size_t component_count = 1; component_count <= NAME_COMPONENT_LIMIT; component_count++) {
        ARRAY_EACH(item, items)
            if (!item->output_directory)
                ID_ROW(&name_counts, &(struct name_count){make_short_name(item->name, component_count, &strings), 0})
                    ->count++;
        ARRAY_EACH(item, items) {
            const char *name =
                item->output_directory ? nullptr : make_short_name(item->name, component_count, &strings);
            if (!name)
                continue;
            bool is_too_long = strlen(name) > NAME_MAX;
            if (!is_too_long && ID_ROW(&name_counts, &(struct name_count){name, 0})->count == 1)
                item->output_directory = arena_format(arena, "%s/%s", root_directory, name);
            else if (is_too_long || component_count == NAME_COMPONENT_LIMIT)
                item->output_directory =
                    arena_format(arena, "%s/%s", root_directory, append_path_hash(name, item->name, arena));
        }
    }
}

static void add_file_state(struct strbuf *state, const char *path)
{
    struct stat status = {};
    stat(path, &status);
    strbuf_append_u64(state, (uint64_t)status.st_size);
    strbuf_append_u64(state, (uint64_t)file_get_mtime_ns(&status));
    // Hash the first bytes too: two recordings can have the same size and, from an archive or a build system, the same
    // mtime.
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd >= 0)
        strbuf_resize(state,
                      state->length + file_read(fd, strbuf_reserve(state, STAMP_PREFIX_SIZE), STAMP_PREFIX_SIZE));
    struct hash128 state_hash = hash128_compute(state->bytes, state->length);
    strbuf_resize(state, 0);
    strbuf_append_bytes(state, &state_hash, sizeof state_hash);
}

// Returns a hash of the input's files and of the options that affect the result, followed by the input's real path.
static const char *compute_stamp(const struct raw_input *input, const struct settings *settings, struct arena *arena)
{
    const char *paths[] = {settings->sysroot, settings->kallsyms, settings->reference_recording};
    SCOPED_STRBUF(state);
    SCOPED(array) string_list data_files = {};
    input_list_data_files(input, arena, &data_files);
    ARRAY_EACH(file, &data_files)
        add_file_state(&state, *file);
    ARRAY_EACH(directory, &settings->search_dirs)
        strbuf_appendf(&state, "%s\n", *directory);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        strbuf_appendf(&state, "%s\n", paths[i] ? paths[i] : "");
    strbuf_appendf(&state, "%d%d%d", settings_is_symbolization_deferred(settings), settings->archive,
                   settings->from_raw);
    strbuf_append(&state, settings_is_loop_search_enabled(settings) ? "loops" : "");
    SCOPED(memory) char *real_path = input->kind == INPUT_STREAM ? nullptr : realpath(input->name, nullptr);
    return arena_format(arena, "%016" PRIx64 "%s", hash128_compute(state.bytes, state.length).low,
                        real_path ? real_path : "");
}

bool batch_load_previous_result(const char *directory, struct profile *profile)
{
    SCOPED(memory) char *path = path_join(directory, RESULT_FILE_NAME);
    SCOPED(result) struct result *result = nullptr;
    SCOPED(error) struct error *err = result_open(path, &result);
    err = err ? err : result_load(result, profile);
    err = err ? err : result_verify(result, profile);
    return !err && profile->inputs.count;
}

// Returns the path of `stored_input` if it is not the item's input, and otherwise nullptr.
static const char *find_conflicting_input_path(const struct input *stored_input, const struct batch_item *item)
{
    const char *real_path = stored_input->stamp + strnlen(stored_input->stamp, STAMP_HASH_LENGTH);
    if (item->input->kind == INPUT_STREAM)
        return nullptr;
    if (*real_path && file_exists(real_path))
        return file_is_same(real_path, item->name) ? nullptr : real_path;
    // The input has moved, or the result has format 1, so only the command-line path can be compared.
    bool is_same = string_equals(stored_input->path, item->name) || file_is_same(stored_input->path, item->name);
    return is_same || item->input->kind == INPUT_RESULT ? nullptr : stored_input->path;
}

// An unreadable result leaves the item pending, so it is rebuilt.
static void check_existing_result(struct batch_item *item, struct missing_symbols *missing_symbols, struct arena *arena)
{
    SCOPED_VALUE(profile) struct profile profile = {};
    if (!batch_load_previous_result(item->output_directory, &profile))
        return;
    const struct input *input = profile.inputs.rows;
    const char *origin = nullptr;
    for (uint32_t id = 0; id < profile.inputs.count && !origin; id++)
        origin = find_conflicting_input_path(&profile.inputs.rows[id], item);
    if (strncmp(input->stamp, item->stamp, STAMP_HASH_LENGTH) == 0 && item->input->kind != INPUT_STREAM) {
        item->status = ITEM_UP_TO_DATE;
        item->stats = compute_result_stats(&profile);
        if (!settings_is_symbolization_deferred(item->input_set->settings))
            missing_symbols_add(missing_symbols, &profile, &item->has_new_symbols);
    } else if (origin) {
        item->status = ITEM_FAILED;
        item->error_message = arena_format(arena, "%s already holds the result of %s; add -force to replace it",
                                           item->output_directory, origin);
    }
}

void batch_plan_items(struct input_set *input_set, const char *root_directory, batch_items *items)
{
    struct arena *arena = &input_set->list.arena;
    SCOPED_VALUE(missing_symbols) struct missing_symbols missing_symbols = {};
    ARRAY_EACH(input, &input_set->list.inputs)
        ARRAY_PUSH(items,
                   (struct batch_item){.input = input, .name = input->name, .input_set = input_set, .scratch_fd = -1});
    ARRAY_EACH(input, &input_set->unreadable_inputs)
        ARRAY_PUSH(items,
                   (struct batch_item){
                       .name = input->path, .error_message = input->cause, .status = ITEM_FAILED, .scratch_fd = -1});
    assign_output_directories(items, root_directory, arena);
    ARRAY_EACH(item, items) {
        if (!item->input)
            continue;
        item->stamp = compute_stamp(item->input, input_set->settings, arena);
        SCOPED(memory) char *result = path_join(item->output_directory, RESULT_FILE_NAME);
        item->may_replace = input_set->settings->force || file_exists(result);
        if (!input_set->settings->force)
            check_existing_result(item, &missing_symbols, arena);
        if (item->error_message)
            console_log(input_set->console, MESSAGE_ERROR, "%s", item->error_message);
    }
    missing_symbols_resolve(&missing_symbols, &input_set->symbolizer);
    ARRAY_EACH(item, items)
        if (item->has_new_symbols)
            item->status = ITEM_PENDING;
}
