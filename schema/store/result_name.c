#include "schema/store/result_name.h"

#include "base/os/file.h"
#include "base/os/path.h"

#include <errno.h>

constexpr int DIGIT_LIMIT = 9;

// The parts of "directory/prefix@@@suffix/rest".
struct pattern {
    struct arena arena;
    const char *head, *prefix, *suffix, *tail;
    int width;
    string_list names; // Of the directory that holds the numbered entries.
};

static void pattern_release(struct pattern *pattern)
{
    free(pattern->names.items);
    arena_release(&pattern->arena);
}

static void pattern_parse(struct pattern *pattern, const char *text)
{
    const char *counter = strstr(text, "@@@");
    pattern->width = (int)strspn(counter, "@");
    pattern->head = arena_copy(&pattern->arena, text, (size_t)(counter - text));
    pattern->prefix = path_get_basename(pattern->head);
    pattern->tail = counter + pattern->width;
    pattern->suffix = arena_copy(&pattern->arena, pattern->tail, strcspn(pattern->tail, "/"));
    SCOPED(memory) char *directory = path_get_directory(pattern->head);
    error_destroy(directory_list(directory, &pattern->arena, &pattern->names));
}

// The name's number and what follows it, or nullptr.
static const char *match_numbered_name(const struct pattern *pattern, const char *name, unsigned long *number)
{
    if (!string_starts_with(name, pattern->prefix))
        return nullptr;
    name += strlen(pattern->prefix);
    size_t digit_count = strspn(name, "0123456789");
    *number = strtoul(name, nullptr, 10);
    return digit_count >= (size_t)pattern->width && digit_count <= DIGIT_LIMIT ? name + digit_count : nullptr;
}

bool result_name_is_marker(const char *name)
{
    return string_ends_with(name, ".vtune") || string_ends_with(name, ".amplxe");
}

char *result_name_resolve_path(const char *user_data_dir, const char *name)
{
    return user_data_dir && *name != '/' ? path_join(user_data_dir, name) : string_copy(name);
}

struct error *result_name_create_next(const char *text, char **path)
{
    SCOPED_VALUE(pattern) struct pattern pattern = {};
    pattern_parse(&pattern, text);
    SCOPED(memory) char *directory = path_get_directory(pattern.head);
    TRY(directory_create(directory));
    unsigned long next_number = 0, number;
    ARRAY_EACH(name, &pattern.names)
        if (match_numbered_name(&pattern, *name, &number))
            next_number = MAX(next_number, number + 1);
    for (;; next_number++) {
        SCOPED(memory)
        char *directory_path = string_format("%s%0*lu%s", pattern.head, pattern.width, next_number, pattern.suffix);
        if (mkdir(directory_path, 0777) == 0) {
            *path = string_format("%s%s", directory_path, pattern.tail + strlen(pattern.suffix));
            return nullptr;
        }
        if (errno != EEXIST)
            return error_new_errno("cannot create the directory %s", directory_path);
    }
}

char *result_name_find_latest(const char *text, bool allows_any_suffix, bool (*accept)(const char *path))
{
    SCOPED_VALUE(pattern) struct pattern pattern = {};
    pattern_parse(&pattern, text);
    char *latest_path = nullptr;
    unsigned long highest_number = 0, number;
    for (size_t i = pattern.names.count; i-- > 0;) {
        const char *name = pattern.names.items[i], *suffix = match_numbered_name(&pattern, name, &number);
        if (!suffix || !(allows_any_suffix || string_equals(suffix, pattern.suffix)) ||
            (latest_path && number <= highest_number))
            continue;
        SCOPED(memory)
        char *path =
            string_format("%s%s%s", pattern.head, name + strlen(pattern.prefix), pattern.tail + strlen(pattern.suffix));
        if (accept(path)) {
            free(latest_path);
            latest_path = TAKE(path);
            highest_number = number;
        }
    }
    return latest_path;
}
