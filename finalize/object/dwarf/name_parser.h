// Parses the C++ names that compilers write in DW_AT_name.
#pragma once

#include "base/array.h"

struct string_span {
    const char *start;
    size_t length;
};

typedef ARRAY(struct string_span) string_spans;

#define CLANG_CLOSURE "(lambda at "
#define GCC_CLOSURE "<lambda("

// Whether `name` contains GCC's or Clang's notation for a closure type.
bool name_has_closure_type(struct string_span name);
// Splits the argument list that ends `name`. Adds nothing if there is none.
void split_template_arguments(const char *name, string_spans *arguments);
// Returns the length of the prefix before the last "::" outside brackets, or 0.
size_t find_qualifier_length(const char *name, size_t length);

struct closure_position {
    struct string_span file; // The base name.
    uint32_t line, column;
};

// Parses "(lambda at FILE:LINE:COLUMN)". Returns the text after it, or nullptr.
const char *parse_closure_position(const char *text, struct closure_position *position);
