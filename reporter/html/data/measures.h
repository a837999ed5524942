// The measures of a page: the requested one first, then all others that the recording supports.
#pragma once

#include "reporter/reports/report_context.h"

enum measure_use {
    USE_SELECTABLE, // The user can select it.
    USE_OPERAND,    // Only a formula needs it.
    USE_STATE,      // A thread's state, for its track. It has no stacks.
};

struct page_measure {
    const char *name, *title;
    bool is_time;
    enum measure_use use;
    double max_sample_weights[DIFF_SIDE_COUNT]; // As in struct sampling_noise.
};

// A report context whose value types are the measures from `first_measure` on.
struct measure_source {
    const struct report_context *context;
    uint32_t first_measure;
};

struct context_variant;

// A zero-initialized value is empty.
struct page_measures {
    ARRAY(struct page_measure) list;
    ARRAY(struct measure_source) sources;
    ARRAY(struct context_variant *) variants;
    size_t omitted_event_count;
};

// `context` must have all its value types, and outlive `measures`.
[[nodiscard]] struct error *page_measures_collect(const struct report_context *context, struct page_measures *measures);
void page_measures_release(struct page_measures *measures);
