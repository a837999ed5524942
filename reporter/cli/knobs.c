#include "reporter/cli/knobs.h"

#include "base/cli/options.h"

#include <strings.h>

constexpr int BIN_COUNT_LIMIT = 100000;

[[nodiscard]] static struct error *parse_show_issues(struct report_options *options, char *value)
{
    options->table.hides_issues = strcasecmp(value, "false") == 0;
    if (!options->table.hides_issues && strcasecmp(value, "true") != 0)
        return error_new_usage("show-issues is true or false, not '%s'", value);
    return nullptr;
}

[[nodiscard]] static struct error *parse_bin_count(struct report_options *options, char *value)
{
    char *end;
    options->table.bin_count = strtoull(value, &end, 10);
    if (*end || !options->table.bin_count || options->table.bin_count > BIN_COUNT_LIMIT)
        return error_new_usage("bin-count needs a number from 1 to %d, not '%s'", BIN_COUNT_LIMIT, value);
    return nullptr;
}

[[nodiscard]] static struct error *parse_group_by(struct report_options *options, char *value)
{
    for (const char *grouping; (grouping = strsep(&value, ",/"));)
        ARRAY_PUSH(&options->table.group_by, grouping);
    return nullptr;
}

[[nodiscard]] static struct error *parse_column_by(struct report_options *options, char *value)
{
    if (!string_equals(value, "CPUTime"))
        options->query.event = value;
    return nullptr;
}

[[nodiscard]] static struct error *parse_start_time(struct report_options *options, char *value)
{
    const char *suffix = parse_seconds_prefix(value, &options->table.start_ns);
    options->table.has_start = true;
    return suffix && !*suffix ? nullptr : error_new_usage("start needs seconds, not '%s'", value);
}

static const struct knob {
    const char *name;
    struct error *(*parse_value)(struct report_options *options, char *value);
    bool is_for_timeline, is_option_alias;
} knobs[] = {
    {"show-issues", parse_show_issues},
    {"bin-count", parse_bin_count, .is_for_timeline = true},
    {"group-by", parse_group_by, .is_for_timeline = true, .is_option_alias = true},
    {"column-by", parse_column_by, .is_for_timeline = true, .is_option_alias = true},
    {"start", parse_start_time, .is_for_timeline = true},
};

[[nodiscard]] static struct error *find_knob(const char *name, size_t *index)
{
    if (string_equals(name, "sort-column-by"))
        return error_new_usage("-report-knob %s is not supported: use -sort-asc or -sort-desc", name);
    if (string_equals(name, "hide-recursive-entries"))
        return error_new_usage("-report-knob %s is not supported: totals already count recursion once", name);
    return FIND_ROW_BY_NAME("knob", name, knobs, index);
}

struct error *apply_knobs(struct report_options *options, struct arena *arena)
{
    string_list *assignments = &options->table.knobs;
    size_t retained_count = 0, index = 0;
    ARRAY_EACH(assignment, assignments) {
        char *value = arena_copy_string(arena, *assignment);
        const char *name = strsep(&value, "=");
        TRY(find_knob(name, &index));
        if (!value || !*value)
            return error_new_usage("-report-knob %s needs a value, as in %s=VALUE", name, name);
        TRY(knobs[index].parse_value(options, value));
        options->table.has_timeline_knob |= knobs[index].is_for_timeline;
        if (!knobs[index].is_option_alias)
            assignments->items[retained_count++] = *assignment;
    }
    assignments->count = retained_count;
    return nullptr;
}
