// The descriptor of an output format. Each is defined beside its writer, and has one row in output/format_list.h. The
// type is declared in this layer because reports read its traits.
#pragma once

#include "base/error.h"
#include "reporter/reports/capabilities.h"

struct report_context;
struct document;
struct output;
struct output_options;

struct output_format {
    const char *name; // The value of -format.

    // Exactly one of these is set. A document format renders the report's document, and supports the report's options.
    // A profile format runs its own queries, and supports `capabilities`.
    void (*write_document)(const struct document *document, const struct output_options *options,
                           struct output *output);
    struct error *(*write_profile)(struct report_context *context, struct output *output);
    enum capability capabilities;

    bool adapts_to_terminal;      // On a terminal it is paged, fitted to the width and written for people.
    bool is_human_readable;       // It has the caption and the summary of a comparison, whatever the destination.
    bool has_json_diff_summary;   // It has the summary of a comparison as JSON.
    bool shows_program_arguments; // Without -embed-command-line. Formats that are made for sharing redact them.
    bool needs_outline;           // It supports only reports with `has_outline`.
    bool is_binary;               // It is never written to a terminal.
    bool has_multiple_events;     // It stores every event of the hw-events report.
    bool scales_baseline;         // It has no percentages, so -normalize scales the baseline instead.
    bool is_interactive;          // It computes tables and trees when it is viewed, and so is more than stacks.
};
