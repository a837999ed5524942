// Parser for map.events, which VTune writes next to a perf recording. It lists VTune's name for each event, and the
// event's multiplexing groups. A line is "INDEX;PERF EVENT;NAME;GROUP,GROUP", and the last line is "mode=N".
#pragma once

#include "formats/recording.h"

struct mapped_event {
    const char *perf_name, *name;
    uint64_t group_count;
};

struct event_map {
    ARRAY(struct mapped_event) events; // In the order of their indexes.
    uint64_t group_count;
    bool is_complete;
    struct arena arena;
};

// Uncore events are counted by another process, in separate multiplexing groups.
static inline bool mapped_event_is_uncore(const struct mapped_event *event)
{
    return string_starts_with(event->perf_name, "uncore");
}

// Returns the events before the first invalid line. The map is empty if `path` is unreadable.
struct event_map event_map_read(const char *path);
void event_map_release(struct event_map *map);
// Adds the totals of a `.stat.perf` file, whose lines are ";;COUNT;INDEX".
void event_map_add_counts(const struct event_map *map, const char *path, struct recording *recording);
// Stores a whole-run event count as a diagnostic, for the summary report.
void vtune_add_event_count(struct recording *recording, const char *event, uint64_t count);
bool vtune_has_event_counts(const struct recording *recording);
