#include "schema/model/jit_identity.h"

#include "base/os/path.h"
#include "schema/model/jit_name.h"

#define HASH_WORDS(...) hash128_compute((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})).low

// The PID in "jitted-PID-INDEX.so", or 0 for any other module.
static uint64_t get_injected_pid(const struct module *module)
{
    const char *name = path_get_basename(module->path);
    if (!string_starts_with(name, "jitted-"))
        return 0;
    char *suffix;
    uint64_t pid = strtoull(name + strlen("jitted-"), &suffix, 10);
    size_t index_length = *suffix == '-' ? strspn(suffix + 1, "0123456789") : 0;
    return index_length && string_equals(suffix + 1 + index_length, ".so") ? pid : 0;
}

bool module_is_injected_jit(const struct module *module)
{
    return get_injected_pid(module) != 0;
}

// A collector that demangled a name itself gave it a `name` of its own, so that function is native code.
static bool parse_function(const struct profile *profile, const struct function *function, struct jit_name *name)
{
    const struct module *module = &profile->modules.rows[function->module];
    bool may_be_jit = module->kind == MODULE_ANONYMOUS || module->kind == MODULE_JIT_DUMP ||
                      module->kind == MODULE_NAMED || module_is_injected_jit(module);
    return may_be_jit && !function->loop.depth && jit_name_parse(function->full_name, name) &&
           (string_equals(function->name, function->full_name) || string_equals(function->name, name->function.bytes));
}

bool function_is_jit(const struct profile *profile, const struct function *function)
{
    SCOPED_VALUE(jit_name) struct jit_name name = {};
    return parse_function(profile, function, &name);
}

// One function, with its parsed symbol.
struct member {
    uint64_t key;   // Of its row.
    uint64_t group; // A hash of the signature and the file.
    uint64_t column, ordinal, instance, pid;
    uint32_t line;
    struct jit_function source;
};

typedef ARRAY(struct member) member_list;

static struct function *get_function(const struct member *member)
{
    return &member->source.profile->functions.rows[member->source.id];
}

static struct member make_member(struct jit_function source, const struct jit_name *name)
{
    const struct module *module = &source.profile->modules.rows[source.profile->functions.rows[source.id].module];
    return (struct member){
        .group = HASH_WORDS(hash128_compute(name->signature.bytes, name->signature.length).low, source.file_key),
        .column = name->column,
        .ordinal = name->ordinal,
        .instance = name->instance,
        .pid = module->pid ? (uint32_t)module->pid : get_injected_pid(module),
        .line = name->line,
        .source = source};
}

static int compare_by_position(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = COMPARE(a->group, b->group);
    order = order ? order : COMPARE(a->column, b->column);
    order = order ? order : COMPARE(a->ordinal, b->ordinal);
    return order ? order : COMPARE(a->source.run, b->source.run);
}

static int compare_by_row(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = COMPARE(a->key, b->key);
    order = order ? order : COMPARE(a->source.run, b->source.run);
    order = order ? order : compare_by_position(a, b);
    order = order ? order : COMPARE(a->pid, b->pid);
    return order ? order : COMPARE(a->instance, b->instance);
}

// Whether one run shows that the row has several different functions. The members are sorted by row.
static bool is_sum_of_functions(const struct member *first, const struct member *end)
{
    for (const struct member *a = first, *b = first + 1; b < end; a++, b++)
        if (a->source.run == b->source.run &&
            (compare_by_position(a, b) || (a->pid == b->pid && a->instance != b->instance)))
            return true;
    return false;
}

// Among V8's tiers, the most optimized one sorts first.
static const struct member *choose_representative(const struct member *first, const struct member *end)
{
    const struct member *best_member = first;
    for (const struct member *member = first + 1; member < end; member++) {
        int order = COMPARE(best_member->source.is_preferred, member->source.is_preferred);
        if ((order ? order : strcmp(get_function(member)->full_name, get_function(best_member)->full_name)) < 0)
            best_member = member;
    }
    return best_member;
}

// Appends each symbol of the members other than `full_name`, once and in sorted order.
static void list_aliases(const struct member *first, const struct member *end, const char *full_name,
                         struct strbuf *aliases)
{
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    SCOPED(array) string_list symbols = {};
    SCOPED(id_table) ID_SET(const char *) visited_lists = {};
    for (const struct member *member = first; member < end; member++) {
        const struct function *function = get_function(member);
        uint32_t visited_count = visited_lists.count;
        ARRAY_PUSH(&symbols, function->full_name);
        if (ID_INTERN(&visited_lists, &function->aliases) < visited_count)
            continue;
        for (const char *alias = function->aliases, *newline; (newline = strchr(alias, '\n')); alias = newline + 1)
            ARRAY_PUSH(&symbols, string_pool_add_bytes(&strings, alias, (size_t)(newline - alias)));
    }
    ARRAY_SORT(&symbols, string_compare_indirect);
    ARRAY_EACH(symbol, &symbols)
        if (!string_equals(*symbol, full_name) && (symbol == symbols.items || !string_equals(*symbol, symbol[-1])))
            strbuf_appendf(aliases, "%s\n", *symbol);
}

// A sum of functions is named by their signature, since any one symbol would misattribute the others' samples.
static void set_row_names(const struct member *first, const struct member *end)
{
    const struct function *representative = get_function(choose_representative(first, end));
    const char *short_name = representative->name;
    SCOPED_VALUE(jit_name) struct jit_name name = {};
    SCOPED_STRBUF(full_name);
    SCOPED_STRBUF(aliases);
    if (is_sum_of_functions(first, end) && jit_name_parse(representative->full_name, &name)) {
        strbuf_append(&full_name, name.signature.bytes);
        if (jit_name_parse(full_name.bytes, &name))
            short_name = name.function.bytes;
    } else {
        strbuf_append(&full_name, representative->full_name);
    }
    list_aliases(first, end, full_name.bytes, &aliases);
    struct function interned_names = {};
    for (const struct member *member = first; member < end; member++) {
        struct string_pool *strings = &member->source.profile->strings;
        if (member == first || member->source.profile != member[-1].source.profile)
            interned_names = (struct function){.name = string_pool_add(strings, short_name),
                                               .full_name = string_pool_add(strings, full_name.bytes),
                                               .aliases = string_pool_add(strings, aliases.bytes)};
        struct function *function = get_function(member);
        function->name = interned_names.name;
        function->full_name = interned_names.full_name;
        function->aliases = interned_names.aliases;
    }
}

static void set_names(member_list *all_members)
{
    ARRAY_SORT(all_members, compare_by_row);
    for (size_t first = 0, end = 0; first < all_members->count; first = end) {
        while (end < all_members->count && all_members->items[end].key == all_members->items[first].key)
            end++;
        if (end - first > 1)
            set_row_names(all_members->items + first, all_members->items + end);
    }
}

// Whether each ordinal among the members, which are sorted by position, occurs in `run_count` runs.
static bool is_in_every_run(const struct member *first, const struct member *end, size_t run_count)
{
    size_t count = 0;
    for (const struct member *member = first; member < end; member++) {
        count += !count || member->source.run != member[-1].source.run;
        if (member + 1 < end && member[1].ordinal == member->ordinal)
            continue;
        if (count != run_count)
            return false;
        count = 0;
    }
    return true;
}

// Inserted lines move a function to another line of the same column, possibly the line that a function of the same
// name had. So the positions in a column identify functions only if all runs have the same ones.
static void set_group_keys(struct member *first, struct member *end)
{
    SCOPED(id_table) ID_SET(uint32_t) runs = {};
    bool is_one_process = true;
    for (const struct member *member = first; member < end; member++) {
        ID_INTERN(&runs, &member->source.run);
        is_one_process &= member->source.run == first->source.run && member->pid == first->pid;
    }
    for (struct member *column_end = first; first < end;) {
        while (column_end < end && column_end->column == first->column)
            column_end++;
        bool is_certain = is_in_every_run(first, column_end, runs.count);
        for (; first < column_end; first++)
            first->key = is_certain ? HASH_WORDS(first->group, first->column, first->ordinal,
                                                 is_one_process ? first->instance : 0)
                                    : first->group;
    }
}

void jit_functions_match(const jit_functions *functions)
{
    SCOPED(array) member_list all_members = {};
    SCOPED_VALUE(jit_name) struct jit_name name = {};
    ARRAY_EACH(function, functions)
        if (jit_name_parse(function->profile->functions.rows[function->id].full_name, &name))
            ARRAY_PUSH(&all_members, make_member(*function, &name));
    ARRAY_SORT(&all_members, compare_by_position);
    for (size_t first = 0, end = 0; first < all_members.count; first = end) {
        while (end < all_members.count && all_members.items[end].group == all_members.items[first].group)
            end++;
        set_group_keys(all_members.items + first, all_members.items + end);
    }
    set_names(&all_members);
    ARRAY_EACH(member, &all_members)
        *member->source.key = member->key;
}

// `parsed_member` is the member of the frame's function.
static void set_frame_source(struct profile *profile, struct frame *frame, const struct member *parsed_member)
{
    if (frame->file == NO_ID || !frame->line) {
        frame->file = get_function(parsed_member)->file == NO_ID ? frame->file : get_function(parsed_member)->file;
        frame->line = parsed_member->line;
        return;
    }
    const struct file file = profile->files.rows[frame->file];
    SCOPED_STRBUF(path);
    jit_name_decode_url(file.path, strlen(file.path), &path);
    frame->file = profile_add_file(profile, strbuf_get_string(&path), file.md5);
}

// Interns the functions and frames again, since their keys have changed.
static void rebuild_tables(struct profile *profile, const member_list *all_members)
{
    SCOPED(memory) uint32_t *member_indexes = id_map_create(profile->functions.count);
    for (size_t i = 0; i < all_members->count; i++)
        member_indexes[all_members->items[i].source.id] = (uint32_t)i;
    for (struct frame *frame = profile->frames.rows; frame < profile->frames.rows + profile->frames.count; frame++)
        if (member_indexes[frame->function] != NO_ID)
            set_frame_source(profile, frame, &all_members->items[member_indexes[frame->function]]);

    SCOPED(id_table) typeof(profile->functions) functions = profile->functions;
    SCOPED(id_table) typeof(profile->frames) frames = profile->frames;
    SCOPED(memory) uint32_t *function_ids = id_map_create(functions.count);
    SCOPED(memory) uint32_t *frame_ids = id_map_create(frames.count);
    profile->functions.table = profile->frames.table = (struct id_table){};
    for (uint32_t id = 0; id < functions.count; id++) {
        function_ids[id] = ID_INTERN(&profile->functions, &functions.rows[id]);
        uint64_t *start_address = &profile->functions.rows[function_ids[id]].start_address;
        *start_address = MIN(*start_address, functions.rows[id].start_address);
    }
    for (uint32_t id = 0; id < frames.count; id++) {
        struct frame frame = frames.rows[id];
        frame.inlined_into = id_map_get(frame_ids, frame.inlined_into);
        frame.function = function_ids[frame.function];
        frame_ids[id] = ID_INTERN(&profile->frames, &frame);
    }
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        struct location *location = &profile->locations.rows[id];
        location->frame = id_map_get(frame_ids, location->frame);
        location->loop_frame = id_map_get(frame_ids, location->loop_frame);
    }
}

void profile_parse_jit_names(struct profile *profile)
{
    SCOPED(array) member_list all_members = {};
    SCOPED_VALUE(jit_name) struct jit_name name = {};
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        struct function *function = &profile->functions.rows[id];
        if (!parse_function(profile, function, &name))
            continue;
        function->name = string_pool_add(&profile->strings, name.function.bytes);
        function->discriminator = 0;
        if (name.path.length)
            function->file = profile_add_file(profile, name.path.bytes, nullptr);
        struct member member =
            make_member((struct jit_function){.profile = profile, .id = id, .file_key = function->file}, &name);
        member.key = HASH_WORDS(member.group, member.column, member.ordinal, member.instance, function->module);
        ARRAY_PUSH(&all_members, member);
    }
    if (!all_members.count)
        return;
    set_names(&all_members);
    rebuild_tables(profile, &all_members);
}
