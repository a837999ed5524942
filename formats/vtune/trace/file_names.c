#include "formats/vtune/trace/file_names.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/raw_input.h"

#include <ctype.h>
#include <inttypes.h>

static const char *const suffixes[] = {[TRACE_FILE_PROCESS] = ".trace",
                                       [TRACE_FILE_PROCESS_AUX] = ".trace.aux",
                                       [TRACE_FILE_THREAD] = ".th",
                                       [TRACE_FILE_THREAD_AUX] = ".th.aux",
                                       [TRACE_FILE_SWITCHES] = ".cs"};

// Consumes `prefix` and a decimal number.
static bool parse_prefixed_number(const char **text, const char *prefix, uint32_t *number)
{
    if (!string_starts_with(*text, prefix) || !isdigit((unsigned char)(*text)[strlen(prefix)]))
        return false;
    char *end;
    unsigned long long value = strtoull(*text + strlen(prefix), &end, 10);
    *text = end;
    *number = (uint32_t)value;
    return value <= UINT32_MAX;
}

static bool parse_suffix(const char *text, enum trace_role first, enum trace_role last, struct trace_name *name)
{
    for (name->role = first; name->role <= last; name->role++)
        if (string_equals(text, suffixes[name->role]))
            return true;
    return false;
}

bool trace_name_parse(const char *path, struct trace_name *name)
{
    SCOPED(memory) char *uncompressed_name = strip_compression_suffix(path_get_basename(path));
    const char *remaining_text = uncompressed_name;
    *name = (struct trace_name){.path = path, .role = TRACE_FILE_SYSTEM};
    if (string_starts_with(remaining_text, "systemcollector-"))
        return string_ends_with(remaining_text, ".sc");
    if (parse_prefixed_number(&remaining_text, "userapicollector-", &name->pid)) {
        name->role = string_ends_with(remaining_text, ".th") ? TRACE_FILE_ANNOTATIONS : TRACE_FILE_UNUSED;
        return true;
    }
    if (!parse_prefixed_number(&remaining_text, "", &name->parent_pid) ||
        !parse_prefixed_number(&remaining_text, "-", &name->pid) ||
        !parse_prefixed_number(&remaining_text, ".", &name->exec_number))
        return false;
    if (*remaining_text != '-')
        return parse_suffix(remaining_text, TRACE_FILE_PROCESS, TRACE_FILE_PROCESS_AUX, name);
    return parse_prefixed_number(&remaining_text, "-", &name->tid) &&
           parse_prefixed_number(&remaining_text, ".", &name->thread_number) &&
           parse_suffix(remaining_text, TRACE_FILE_THREAD, TRACE_FILE_SWITCHES, name);
}

bool trace_name_is_process_file(const struct trace_name *name)
{
    return name->role == TRACE_FILE_PROCESS || name->role == TRACE_FILE_PROCESS_AUX || trace_name_is_thread_file(name);
}

bool trace_name_is_thread_file(const struct trace_name *name)
{
    return name->role == TRACE_FILE_THREAD || name->role == TRACE_FILE_THREAD_AUX || name->role == TRACE_FILE_SWITCHES;
}

bool trace_name_is_same_process(const struct trace_name *a, const struct trace_name *b)
{
    return trace_name_is_process_file(a) && trace_name_is_process_file(b) && a->pid == b->pid &&
           a->parent_pid == b->parent_pid && a->exec_number == b->exec_number;
}

bool trace_name_is_same_thread(const struct trace_name *a, const struct trace_name *b)
{
    return trace_name_is_same_process(a, b) && trace_name_is_thread_file(a) && trace_name_is_thread_file(b) &&
           a->tid == b->tid && a->thread_number == b->thread_number;
}

static int compare_names(const void *left, const void *right)
{
    const struct trace_name *a = left, *b = right;
    const uint32_t keys[][2] = {{!trace_name_is_process_file(a), !trace_name_is_process_file(b)},
                                {a->pid, b->pid},
                                {a->exec_number, b->exec_number},
                                {a->parent_pid, b->parent_pid},
                                {trace_name_is_thread_file(a), trace_name_is_thread_file(b)},
                                {a->tid, b->tid},
                                {a->thread_number, b->thread_number},
                                {a->role, b->role}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return strcmp(a->path, b->path);
}

struct error *trace_list_file_names(const char *path, struct arena *arena, trace_names *names)
{
    SCOPED(memory) char *directory = path_get_directory(path);
    SCOPED(array) string_list entries = {};
    int directory_length = (int)(path_get_basename(path) - path);
    TRY(directory_list(directory, arena, &entries));
    ARRAY_EACH(entry, &entries) {
        struct trace_name name;
        if (trace_name_parse(arena_format(arena, "%.*s%s", directory_length, path, *entry), &name) &&
            name.role != TRACE_FILE_UNUSED)
            ARRAY_PUSH(names, name);
    }
    ARRAY_SORT(names, compare_names);
    return nullptr;
}

char *trace_name_format_sibling_path(const struct trace_name *name, enum trace_role role)
{
    SCOPED_STRBUF(path);
    strbuf_append_bytes(&path, name->path, (size_t)(path_get_basename(name->path) - name->path));
    strbuf_appendf(&path, "%" PRIu32 "-%" PRIu32 ".%" PRIu32, name->parent_pid, name->pid, name->exec_number);
    if (trace_name_is_thread_file(&(struct trace_name){.role = role}))
        strbuf_appendf(&path, "-%" PRIu32 ".%" PRIu32, name->tid, name->thread_number);
    strbuf_append(&path, suffixes[role]);
    return strbuf_detach(&path);
}
