// Computes per-sample weights in the first value type. Reports round each group's sum to nanoseconds, not each sample,
// so the rounding error is carried between samples. The weights then sum exactly to the reported values.
#pragma once

#include "reporter/query/samples/cursor.h"
#include "reporter/reports/report_context.h"

struct rounder {
    const struct report_context *context;
    struct group_rounding_state *sample_groups;
};

// `context` must have one value type and one profile.
struct rounder weight_rounder_create(const struct report_context *context);
uint64_t weight_rounder_compute_weight(struct rounder *rounder, const struct selected_sample *sample);
void weight_rounder_release(struct rounder *rounder);

static inline bool is_weight_in_nanoseconds(const struct report_context *context)
{
    return report_context_is_time_metric(context) && context->options->show_as != SHOW_SAMPLES;
}

// Returns a time title such as "CPU Time", "Samples", or an event name. It may be unprintable.
const char *get_weight_title(const struct report_context *context);
