#include "formats/perf/coverage/record_options.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "base/strbuf.h"

#include <ctype.h>

constexpr uint64_t NANOSECONDS_PER_MILLISECOND = 1000000;
constexpr char SHORT_OPTIONS_WITH_VALUE[] = "CDFGcejkmoprtu";
constexpr char SHORT_OPTIONS_WITH_ATTACHED_VALUE[] = "ISz";

// The long options that take the next word as their value. `key` is the short form, where the value is used here.
static const struct long_option {
    const char *name;
    char key;
} long_options[] = {{"pid", 'p'},
                    {"tid", 't'},
                    {"uid", 'u'},
                    {"delay", 'D'},
                    {"mmap-pages", 'm'},
                    {"control", '#'},
                    {"event"},
                    {"filter"},
                    {"output"},
                    {"freq"},
                    {"count"},
                    {"cpu"},
                    {"cgroup"},
                    {"clockid"},
                    {"call-graph"},
                    {"realtime"},
                    {"branch-filter"},
                    {"proc-map-timeout"},
                    {"affinity"},
                    {"mmap-flush"},
                    {"max-size"},
                    {"synth"},
                    {"switch-max-files"},
                    {"vmlinux"},
                    {"off-cpu-thresh"},
                    {"switch-output-event"},
                    {"num-thread-synthesize"},
                    {"setup-filter"}};

// "8" is a count of pages and "8M" a size. perf rounds both up to a power of two.
static uint64_t parse_buffer_size(const char *value)
{
    constexpr uint64_t MIN_PAGE_SIZE = 4096;
    static const char units[] = "BKMG";
    char *suffix;
    uint64_t size = MIN(strtoull(value, &suffix, 10), UINT32_MAX);
    const char *unit = *suffix ? strchr(units, toupper((unsigned char)*suffix)) : nullptr;
    size = unit ? size << 10 * (unit - units) : size * MIN_PAGE_SIZE;
    uint64_t rounded_size = MIN_PAGE_SIZE;
    while (rounded_size < size)
        rounded_size *= 2;
    return rounded_size;
}

static void parse_enabled_ranges(struct perf_record_options *options, const char *value)
{
    for (char *position = (char *)value; isdigit((unsigned char)*position); position += *position == ',') {
        uint64_t start_ms = (uint32_t)strtoul(position, &position, 10);
        if (*position != '-')
            return;
        uint64_t end_ms = (uint32_t)strtoul(position + 1, &position, 10);
        ARRAY_PUSH(&options->enabled_ranges,
                   (struct time_range){start_ms * NANOSECONDS_PER_MILLISECOND, end_ms * NANOSECONDS_PER_MILLISECOND});
    }
}

static void apply_option(struct perf_record_options *options, char key, const char *value)
{
    if (!value)
        return;
    options->is_attached |= key == 'p' || key == 't' || key == 'u';
    options->has_control |= key == '#';
    if (key == 'D')
        parse_enabled_ranges(options, value);
    if (key == 'm')
        options->buffer_size = parse_buffer_size(value);
}

static char *read_argument(char **position)
{
    return strtok_r(nullptr, " ", position);
}

// perf accepts any unique prefix of a long option.
static void parse_long_option(struct perf_record_options *options, const char *name, char **position)
{
    size_t length = strcspn(name, "=");
    for (const struct long_option *option = long_options; option < long_options + COUNT_OF(long_options); option++) {
        if (strncmp(option->name, name, length) != 0 || string_equals(name, "switch-output"))
            continue;
        apply_option(options, option->key, name[length] ? name + length + 1 : read_argument(position));
        return;
    }
}

static void parse_short_options(struct perf_record_options *options, const char *keys, char **position)
{
    keys += strcspn(keys, SHORT_OPTIONS_WITH_ATTACHED_VALUE) < strcspn(keys, SHORT_OPTIONS_WITH_VALUE)
                ? strlen(keys)
                : strcspn(keys, SHORT_OPTIONS_WITH_VALUE);
    if (*keys)
        apply_option(options, *keys, keys[1] ? keys + 1 : read_argument(position));
}

static uint64_t parse_sleep_duration(const char *value)
{
    constexpr double MAX_SECONDS = 1e8;
    static const char units[] = "smhd";
    static const double unit_seconds[] = {1, 60, 3600, 86400};
    char *suffix;
    double seconds = strtod(value, &suffix);
    const char *unit = *suffix ? strchr(units, *suffix) : units;
    seconds *= unit ? unit_seconds[unit - units] : 0;
    return seconds > 0 && seconds < MAX_SECONDS ? (uint64_t)(seconds * NANOSECONDS_PER_SECOND) : 0;
}

struct perf_record_options perf_record_options_parse(const char *command_line)
{
    struct perf_record_options options = {};
    SCOPED(memory) char *arguments = string_format("%s", command_line ? command_line : "");
    char *position, *argument = strtok_r(arguments, " ", &position);
    while (argument && !string_starts_with(argument, "rec"))
        argument = read_argument(&position);
    while (argument && (argument = read_argument(&position)) && argument[0] == '-' && !string_equals(argument, "--")) {
        if (argument[1] == '-')
            parse_long_option(&options, argument + 2, &position);
        else
            parse_short_options(&options, argument + 1, &position);
    }
    if (argument && string_equals(argument, "--"))
        argument = read_argument(&position);
    if (argument && string_equals(path_get_basename(argument), "sleep") && (argument = read_argument(&position)))
        options.sleep_ns = parse_sleep_duration(argument);
    return options;
}

void perf_record_options_release(struct perf_record_options *options)
{
    array_cleanup(&options->enabled_ranges);
}
