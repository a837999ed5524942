// Which samples a report counts, and which frames they are attributed to. The strings and lists are borrowed.
#pragma once

#include "reporter/query/callsite_tree.h"
#include "reporter/query/events/measure.h"
#include "reporter/query/samples/chunks.h"

struct query_options {
    string_list filters, hide_patterns, root_patterns;
    const char *event;          // nullptr for the default event.
    const char *time_filter;    // BEGIN:END as the user wrote it, for captions, or nullptr.
    struct time_span time_span; // The parsed `time_filter`.
    enum measure measure;
    enum stack_mode stack_mode;
    unsigned hides_inlines;
};

// Sets `time_filter` and `time_span` from BEGIN:END in seconds. Either number may be absent.
[[nodiscard]] struct error *query_options_set_time_filter(struct query_options *options, const char *time_filter);
// Parses the seconds at the start of `text`, and returns the remaining text, or nullptr if the number is out of range.
// Leaves `time_ns` unchanged if `text` does not start with a number.
const char *parse_seconds_prefix(const char *text, uint64_t *time_ns);
