// Imports one recording: its metadata and tables into the profile, and its samples into the writer.
#pragma once

#include "base/cli/console.h"
#include "finalize/symbolize/symbolizer.h"
#include "formats/recording.h"
#include "schema/store/writer.h"

struct importer {
    struct profile *profile;
    struct result_writer *writer;
    struct symbolizer *symbolizer;
    struct console *console;
    size_t job_count;
    bool defers_unwinding;
    bool is_archiving; // Retain modules without samples too, since deferred unwinding can reach them.
};

// Returns the id of the new input. It cannot fail: errors become diagnostics. `previous_input` is the recording's row
// in a previous result, or nullptr; its path and timestamps are retained.
uint32_t import_recording(const struct importer *importer, struct recording *recording,
                          const struct input *previous_input);
