// Checks which thread states a recording contains, and suggests `perf record` options for the missing ones.
#pragma once

#include "reporter/reports/report_context.h"

// Fails if the profile does not have the events that the measure requires.
[[nodiscard]] struct error *require_measure_events(const struct report_context *context,
                                                   const struct loaded_profile *loaded_profile);
// Fails if the profile has no context switches.
[[nodiscard]] struct error *require_context_switches(const struct report_context *context,
                                                     const struct loaded_profile *loaded_profile);
void warn_about_thread_states(const struct report_context *context, enum diff_side side);
// Fails if `matching_input_count` is 0, and warns if it is less than the input count. `data_description` names the data
// in messages, and `options` are the perf record options that record it.
[[nodiscard]] struct error *require_input_data(const struct report_context *context,
                                               const struct loaded_profile *loaded_profile,
                                               uint32_t matching_input_count, const char *data_description,
                                               const char *options);
