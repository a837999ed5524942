// The typed options of one report. They borrow their strings and lists, so they are copied by assignment. The terminal
// browser relies on the grouping: it keeps `query` from one report to the next, and replaces `table`.
#pragma once

#include "reporter/query/query_options.h"
#include "reporter/reports/output_format.h"

enum show_as : unsigned { SHOW_VALUES, SHOW_SAMPLES, SHOW_PERCENT };

// Which report is built, and its rows, columns and order.
struct table_options {
    const struct report_type *report;
    string_list group_by, source_objects, metrics, columns, sort_ascending, sort_descending;
    uint64_t limit;                        // 0 if not given.
    double min_percent, threshold_percent; // Negative if not given.
    bool is_inclusive;

    string_list knobs; // KNOB=VALUE as the user wrote them. The members below are their parsed values.
    uint64_t bin_count, start_ns;
    bool has_start, has_timeline_knob, hides_issues;
};

struct diff_options {
    bool has_two_results, has_runs, has_baseline_runs;
    bool normalizes;
    double regression_percent; // Negative if not given.
};

struct output_options {
    const struct output_format *format;
    const char *path; // nullptr for standard output.
    const char *delimiter, *temp_directory;
    uint64_t width;       // 0 if not given.
    bool is_for_terminal; // Text on an interactive terminal, which may omit small rows.
    bool has_no_pager, indents_before_quote, embeds_source, embeds_command_line;
};

struct report_options {
    struct query_options query;
    struct table_options table;
    struct diff_options diff;
    struct output_options output;
    enum show_as show_as;
    string_list source_directories;
    bool is_quiet; // Warnings are suppressed.
};

// The hotspots report of all samples. `output.format` is nullptr.
extern const struct report_options default_report_options;

// Whether `list` contains "?", which requests the valid values in place of a report.
bool has_value_query(const string_list *list);

static inline bool table_options_has_sort_keys(const struct table_options *options)
{
    return options->sort_ascending.count || options->sort_descending.count;
}

static inline uint64_t table_options_get_row_limit(const struct table_options *options)
{
    return options->limit ? options->limit : UINT64_MAX;
}

// Whether the report starts with a caption, or with the summary of a comparison.
static inline bool report_options_is_human_readable(const struct report_options *options)
{
    return options->output.is_for_terminal || options->output.format->is_human_readable;
}

// The percentage below which rows are merged into one row.
static inline double report_options_get_min_percent(const struct report_options *options, double terminal_default)
{
    if (options->table.min_percent >= 0)
        return options->table.min_percent;
    return options->output.is_for_terminal ? terminal_default : 0;
}

// The span of -time-filter, whose beginning the `start` knob overrides.
static inline struct time_span report_options_get_time_span(const struct report_options *options)
{
    struct time_span span = options->query.time_span;
    if (options->table.has_start)
        span.from_ns = options->table.start_ns;
    return span;
}
