// The values of VTune's -report-knob option.
#pragma once

#include "reporter/reports/report_options.h"

// Parses `options->table.knobs` into the typed options, whose lists must be on the heap. Removes the knobs that are
// aliases of -group-by and -event from that list, so that formatting the options does not give them twice.
[[nodiscard]] struct error *apply_knobs(struct report_options *options, struct arena *arena);
