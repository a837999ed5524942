#include "formats/vtune/event_map.h"

#include "base/os/file.h"
#include "base/os/path.h"

constexpr int GROUP_LIMIT = 4096;

static bool parse_event_line(struct event_map *map, const char *line)
{
    char *remaining_text = arena_copy_string(&map->arena, line);
    const char *index = strsep(&remaining_text, ";");
    struct mapped_event event = {.perf_name = strsep(&remaining_text, ";")};
    event.name = strsep(&remaining_text, ";");
    uint32_t parsed_index;
    if (!remaining_text || !path_parse_number_suffix(index, "", &parsed_index) || parsed_index != map->events.count)
        return false;
    for (const char *group; (group = strsep(&remaining_text, ",")); event.group_count++) {
        if (!path_parse_number_suffix(group, "", &parsed_index) || parsed_index >= GROUP_LIMIT)
            return false;
        if (!mapped_event_is_uncore(&event))
            map->group_count = MAX(map->group_count, parsed_index + 1);
    }
    ARRAY_PUSH(&map->events, event);
    return true;
}

struct event_map event_map_read(const char *path)
{
    struct event_map map = {.group_count = 1};
    SCOPED(array) string_list lines = {};
    error_destroy(file_load_lines(path, &map.arena, &lines));
    size_t valid_line_count = 0;
    while (valid_line_count < lines.count && parse_event_line(&map, lines.items[valid_line_count]))
        valid_line_count++;
    map.is_complete = valid_line_count + 1 == lines.count && string_starts_with(lines.items[valid_line_count], "mode=");
    return map;
}

void event_map_release(struct event_map *map)
{
    array_cleanup(&map->events);
    arena_release(&map->arena);
}

void event_map_add_counts(const struct event_map *map, const char *path, struct recording *recording)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list lines = {};
    error_destroy(file_load_lines(path, &arena, &lines));
    ARRAY_EACH(line, &lines) {
        char *remaining_text = nullptr;
        uint32_t index;
        uint64_t count = string_starts_with(*line, ";;") ? strtoull(*line + 2, &remaining_text, 10) : 0;
        if (count && path_parse_number_suffix(remaining_text, ";", &index) && index < map->events.count)
            vtune_add_event_count(recording, map->events.items[index].name, count);
    }
}

void vtune_add_event_count(struct recording *recording, const char *event, uint64_t count)
{
    diagnostics_add(&recording->diagnostics, DIAGNOSTIC_EVENT_COUNT, event, count,
                    "This event was counted over the whole run, and not sampled");
}

bool vtune_has_event_counts(const struct recording *recording)
{
    ARRAY_EACH(entry, &recording->diagnostics.entries)
        if (entry->kind == &diagnostic_kinds[DIAGNOSTIC_EVENT_COUNT])
            return true;
    return false;
}
