#include "reporter/export/firefox/firefox_tables.h"

#include "reporter/export/formatting.h"

enum category { CATEGORY_OTHER, CATEGORY_USER, CATEGORY_KERNEL };

// In these rows, NO_ID is written as null.
struct stack_row {
    uint32_t prefix, frame, category;
};

struct frame_row {
    uint32_t func, line, category;
};

struct func_row {
    uint64_t key;
    uint32_t name, file_name, resource;
};

struct resource_row {
    uint32_t lib, name;
};

struct lib_row {
    uint64_t key;
    const struct module *module;
};

struct thread_tables {
    ARRAY(struct stack_row) stacks;
    ID_SET(struct frame_row) frames;
    ID_TABLE(struct func_row, name) funcs;
    ID_SET(struct resource_row) resources;
    ID_SET(const char *) strings; // Interned in the profile, so compared by pointer.
};

struct firefox_tables {
    const struct tracks *tracks;
    uint32_t *stack_by_node; // Shared by all threads: each node belongs to exactly one.
    id_list path;
    ID_TABLE(struct lib_row, module) libs;
    struct thread_tables thread;
};

struct firefox_tables *firefox_tables_create(const struct tracks *tracks)
{
    struct firefox_tables *tables = NEW(struct firefox_tables);
    tables->tracks = tracks;
    tables->stack_by_node = id_map_create(tracks->tree.nodes.count);
    return tables;
}

uint32_t firefox_tables_intern_string(struct firefox_tables *tables, const char *string)
{
    return ID_INTERN(&tables->thread.strings, &string);
}

static uint32_t intern_resource(struct firefox_tables *tables, const struct sample_ref *sample_ref)
{
    struct lib_row lib = {grouping_get_key(&groupings[BY_MODULE], sample_ref), sample_ref_get_module(sample_ref)};
    struct resource_row resource = {ID_INTERN(&tables->libs, &lib),
                                    firefox_tables_intern_string(tables, lib.module->name)};
    return ID_INTERN(&tables->thread.resources, &resource);
}

static uint32_t intern_func(struct firefox_tables *tables, const struct sample_ref *sample_ref)
{
    const struct function *function = sample_ref_get_function(sample_ref);
    struct func_row func = {.key = grouping_get_key(&groupings[BY_FUNCTION], sample_ref)};
    uint32_t existing_id = ID_FIND(&tables->thread.funcs, &func);
    if (existing_id != NO_ID)
        return existing_id;
    const char *path = profile_get_file_path(&sample_ref->loaded_profile->profile, function->file);
    func.name = firefox_tables_intern_string(tables, function->name);
    func.file_name = *path ? firefox_tables_intern_string(tables, path) : NO_ID;
    func.resource = intern_resource(tables, sample_ref);
    return ID_INTERN(&tables->thread.funcs, &func);
}

// The viewer assumes that a line is in its function's file, so this returns NO_ID for a line of another file.
static uint32_t get_line_in_function_file(const struct sample_ref *sample_ref)
{
    uint32_t line = sample_ref_get_frame(sample_ref)->line;
    return line && sample_ref_get_file(sample_ref) == sample_ref_get_function(sample_ref)->file ? line : NO_ID;
}

static void add_stack_row(struct firefox_tables *tables, uint32_t id)
{
    const struct node *node = &tables->tracks->tree.nodes.rows[id];
    const struct sample_ref *sample_ref = &node->sample_ref;
    enum category category = module_is_kernel_code(sample_ref_get_module(sample_ref)) ? CATEGORY_KERNEL : CATEGORY_USER;
    struct frame_row frame = {intern_func(tables, sample_ref), get_line_in_function_file(sample_ref), category};
    struct stack_row stack = {tables->stack_by_node[node->parent], ID_INTERN(&tables->thread.frames, &frame), category};
    tables->stack_by_node[id] = (uint32_t)tables->thread.stacks.count;
    ARRAY_PUSH(&tables->thread.stacks, stack);
}

uint32_t firefox_tables_intern_stack(struct firefox_tables *tables, uint32_t node)
{
    const struct tracks *tracks = tables->tracks;
    for (uint32_t id = node; tables->stack_by_node[id] == NO_ID && tracks_is_frame(tracks, id);
         id = tracks->tree.nodes.rows[id].parent)
        ARRAY_PUSH(&tables->path, id);
    while (tables->path.count) // A prefix must be an earlier row.
        add_stack_row(tables, tables->path.items[--tables->path.count]);
    return tables->stack_by_node[node];
}

// A column is `constant` in all rows or, if that is nullptr, the uint32_t at `offset` in each row. Column lists end
// with a zeroed entry.
struct json_column {
    const char *name, *constant;
    size_t offset;
};

static const struct json_column stack_columns[] = {
    {"prefix", nullptr, offsetof(struct stack_row, prefix)},
    {"frame", nullptr, offsetof(struct stack_row, frame)},
    {"category", nullptr, offsetof(struct stack_row, category)},
    {"subcategory", "0"},
    {},
};

static const struct json_column frame_columns[] = {
    {"func", nullptr, offsetof(struct frame_row, func)},
    {"line", nullptr, offsetof(struct frame_row, line)},
    {"category", nullptr, offsetof(struct frame_row, category)},
    {"subcategory", "0"},
    {"address", "-1"},
    {"inlineDepth", "0"},
    {"nativeSymbol", "null"},
    {"innerWindowID", "0"},
    {"implementation", "null"},
    {"column", "null"},
    {},
};

static const struct json_column func_columns[] = {
    {"name", nullptr, offsetof(struct func_row, name)},
    {"fileName", nullptr, offsetof(struct func_row, file_name)},
    {"resource", nullptr, offsetof(struct func_row, resource)},
    {"isJS", "false"},
    {"relevantForJS", "false"},
    {"lineNumber", "null"},
    {"columnNumber", "null"},
    {},
};

static const struct json_column resource_columns[] = {
    {"lib", nullptr, offsetof(struct resource_row, lib)},
    {"name", nullptr, offsetof(struct resource_row, name)},
    {"host", "null"},
    {"type", "1"}, // A library.
    {},
};

static void append_cell(const struct json_column *column, const char *row, struct strbuf *out)
{
    uint32_t value;
    memcpy(&value, row + column->offset, sizeof value);
    if (column->constant)
        strbuf_append(out, column->constant);
    else if (value == NO_ID)
        strbuf_append(out, "null");
    else
        strbuf_append_decimal(out, value);
}

static void append_table(const char *name, const struct json_column *columns, const void *rows, size_t count,
                         size_t row_size, struct output *output)
{
    struct strbuf *out = &output->text;
    strbuf_appendf(out, ",\n\"%s\":{\"length\":%zu", name, count);
    for (const struct json_column *column = columns; column->name; column++) {
        strbuf_appendf(out, ",\"%s\":[", column->name);
        for (size_t i = 0; i < count && output_flush(output); i++) {
            strbuf_append_list_separator(out, i);
            append_cell(column, (const char *)rows + i * row_size, out);
        }
        strbuf_append_char(out, ']');
    }
    strbuf_append_char(out, '}');
}

static void thread_tables_release(struct thread_tables *thread)
{
    array_cleanup(&thread->stacks);
    id_table_release(&thread->frames.table);
    id_table_release(&thread->funcs.table);
    id_table_release(&thread->resources.table);
    id_table_release(&thread->strings.table);
    memset(thread, 0, sizeof *thread);
}

void firefox_tables_finish_thread(struct firefox_tables *tables, struct output *output)
{
    struct thread_tables *thread = &tables->thread;
    struct strbuf *out = &output->text;
    append_table("stackTable", stack_columns, thread->stacks.items, thread->stacks.count, sizeof(struct stack_row),
                 output);
    append_table("frameTable", frame_columns, thread->frames.rows, thread->frames.count, sizeof(struct frame_row),
                 output);
    append_table("funcTable", func_columns, thread->funcs.rows, thread->funcs.count, sizeof(struct func_row), output);
    append_table("resourceTable", resource_columns, thread->resources.rows, thread->resources.count,
                 sizeof(struct resource_row), output);
    strbuf_append(out,
                  ",\n\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[]}"
                  ",\n\"stringArray\":[");
    for (uint32_t id = 0; id < thread->strings.count && output_flush(output); id++) {
        strbuf_append_list_separator(out, id);
        strbuf_append_json_string(out, thread->strings.rows[id]);
    }
    strbuf_append_char(out, ']');
    thread_tables_release(thread);
}

// Libs are written without an identifier, so that the viewer does not query a symbol server.
void firefox_tables_append_libs(const struct firefox_tables *tables, struct strbuf *out)
{
    strbuf_append_char(out, '[');
    for (uint32_t id = 0; id < tables->libs.count; id++) {
        const struct module *module = tables->libs.rows[id].module;
        const char *path = module_get_path_or_name(module);
        const char *members[][2] = {
            {"name", module->name}, {"debugName", module->name}, {"path", path}, {"debugPath", path}};
        strbuf_append_list_separator(out, id);
        strbuf_append(out, "\n{\"arch\":\"\",\"breakpadId\":\"\",\"codeId\":null");
        for (size_t i = 0; i < COUNT_OF(members); i++) {
            strbuf_appendf(out, ",\"%s\":", members[i][0]);
            strbuf_append_json_string(out, members[i][1]);
        }
        strbuf_append_char(out, '}');
    }
    strbuf_append_char(out, ']');
}

void firefox_tables_append_categories(struct strbuf *out)
{
    static const struct {
        const char *name, *color;
    } categories[] = {
        [CATEGORY_OTHER] = {"Other", "grey"}, // The viewer needs a grey one as its default.
        [CATEGORY_USER] = {"User", "yellow"},
        [CATEGORY_KERNEL] = {"Kernel", "orange"},
    };
    strbuf_append_char(out, '[');
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        strbuf_append_list_separator(out, i);
        strbuf_appendf(out, "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}", categories[i].name,
                       categories[i].color);
    }
    strbuf_append_char(out, ']');
}

void firefox_tables_destroy(struct firefox_tables *tables)
{
    if (!tables)
        return;
    thread_tables_release(&tables->thread);
    id_table_release(&tables->libs.table);
    array_cleanup(&tables->path);
    free(tables->stack_by_node);
    free(tables);
}
