// The descriptor of a report. Each is defined beside its builder, and has one row in report_list.h. Parsing, help,
// completion, option validation and the terminal browser's keys and menu are derived from it.
#pragma once

#include "reporter/reports/report_context.h"
#include "reporter/reports/table/document.h"

// When CPU time is split into effective, spin and overhead time.
enum time_class_policy { TIME_CLASSES_NEVER, TIME_CLASSES_IF_NAMED, TIME_CLASSES_ALWAYS };

// Selects the terminal browser's screen. LAYOUT_DOCUMENT shows the text of any report.
enum report_layout { LAYOUT_DOCUMENT, LAYOUT_FLAT, LAYOUT_TREE, LAYOUT_CALL_GRAPH, LAYOUT_TIMELINE };

struct report_type {
    const char *name, *description; // The value of -report, and its line in -help.

    // Runs after the samples and the value types are selected. The document points into the context.
    struct error *(*build)(struct report_context *context, struct document *document);
    // Optional. Runs before samples are selected: rejects results without the required data, and requests its sums.
    struct error *(*prepare)(struct report_context *context);
    // Optional. The grouping without -group-by, which is otherwise the function.
    struct grouping_list (*get_default_grouping)(bool is_comparison);
    // Set only by a report that has a row for each sample. Returns the attributes that its columns need.
    struct grouping_list (*get_sample_attributes)(const struct report_options *options,
                                                  const struct grouping_registry *registry);
    // Optional, null-terminated. Additional values of -group-by, which group by function.
    const char *const *extra_grouping_names;

    enum capability capabilities;
    enum value_type_choice value_type_choice;
    enum measure measure; // Any but MEASURE_CPU replaces -measure.
    enum time_class_policy time_classes;
    bool shows_stacks;
    bool shows_only_groups; // Stacks and symbols are loaded only if the grouping needs them.
    bool needs_code;        // Stacks and symbols are loaded despite `shows_only_groups`.
    bool needs_loops;       // It implies -loop-mode loop-and-function.
    bool rejects_measure;   // -measure is an error, even with a profile format that supports it.
    bool has_outline;       // Its document is an outline, not one table.
    bool has_caption;       // Implied for a table with CAN_SHOW_PERCENT.

    enum report_layout layout;
    struct {
        char key; // Opens the report in the terminal browser, or 0.
        const char *label;
        bool follows_cursor; // It opens at the function that is selected on the previous screen.
    } menu;
};

// A `get_default_grouping` for reports of thread states: by thread.
struct grouping_list get_default_thread_grouping(bool is_comparison);
