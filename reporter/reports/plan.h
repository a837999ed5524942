// How a report is computed. It is derived from the options and the descriptors before any result is read.
#pragma once

#include "reporter/reports/report_type.h"

struct plan {
    const struct report_type *report;
    enum measure measure;
    enum value_type_choice value_type_choice;
    struct grouping_list grouping;
    bool classifies_time, lists_samples;
    bool shows_stacks, has_caption;
    bool needs_code; // If false, the stack and symbol tables need not be loaded.
};

// Rejects any option that the report or the format would ignore.
[[nodiscard]] struct error *plan_init(struct plan *plan, const struct report_options *options,
                                      const struct grouping_registry *registry);
// Copies the plan's selection parameters to the context.
void plan_configure_context(const struct plan *plan, struct report_context *context);
// Runs the report's `prepare`. Call it after the profiles are opened and before samples are selected.
[[nodiscard]] struct error *plan_prepare_context(const struct plan *plan, struct report_context *context);
// Lists the valid values of -group-by.
void report_type_list_groupings(const struct report_type *report, const struct grouping_registry *registry,
                                string_list *names);
// Sets `show_as` as -normalize requires. Call it after changing either.
[[nodiscard]] struct error *report_options_apply_normalize(struct report_options *options);
