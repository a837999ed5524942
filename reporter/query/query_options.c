#include "reporter/query/query_options.h"

#include "base/os/file.h"

#include <math.h>

const char *parse_seconds_prefix(const char *text, uint64_t *time_ns)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end == text)
        return text;
    if (!(seconds >= 0 && seconds < 9e9))
        return nullptr;
    *time_ns = (uint64_t)llround(seconds * NANOSECONDS_PER_SECOND);
    return end;
}

struct error *query_options_set_time_filter(struct query_options *options, const char *time_filter)
{
    struct time_span span = ALL_TIME;
    const char *suffix = parse_seconds_prefix(time_filter, &span.from_ns);
    suffix = suffix && *suffix == ':' ? parse_seconds_prefix(suffix + 1, &span.to_ns) : nullptr;
    if (!suffix || *suffix)
        return error_new_usage("-time-filter needs seconds as BEGIN:END, such as 2.5:4 or :4, not '%s'", time_filter);
    if (span.from_ns > span.to_ns)
        return error_new_usage("-time-filter %s ends before it begins", time_filter);
    options->time_filter = time_filter;
    options->time_span = span;
    return nullptr;
}
