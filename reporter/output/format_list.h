// Every output format, in the order of -help. The descriptors are defined in output/, export/ and html/.
#pragma once

#include "reporter/reports/output_format.h"

// clang-format off
#define FORMAT_LIST(X) \
    X(text_format) \
    X(csv_format) \
    X(json_format) \
    X(xml_format) \
    X(folded_format) \
    X(pprof_format) \
    X(html_format) \
    X(perf_script_format) \
    X(firefox_format) \
    X(speedscope_format) \
    X(callgrind_format) \
    X(svg_format) \
    X(markdown_format)
// clang-format on

#define DECLARE_OUTPUT_FORMAT(descriptor) extern const struct output_format descriptor;
FORMAT_LIST(DECLARE_OUTPUT_FORMAT)

extern const struct output_format *const output_formats[];
extern const size_t output_format_count;
