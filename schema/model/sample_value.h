// A per-sample value, such as a tracepoint field, and its symbolic names.
#pragma once

#include "base/strbuf.h"

// What the attribute of a tracepoint's field has before the field's name.
#define FIELD_PREFIX "field:"

// Results store these numbers.
enum value_form { VALUE_ABSENT, VALUE_NUMBER, VALUE_SIGNED, VALUE_ADDRESS, VALUE_TEXT, VALUE_FORM_COUNT };

// Enum names are a text of lines. Each is "MASK BITS NAME", with the numbers in hex, and holds for a number whose
// bits under the mask are those. The names of all lines that hold are joined, as in "S|D". Lines with mask 0 are
// directives: with bits 0 the name is the default, for a number that no earlier line names; with bits 1 it is the
// delimiter of the following lines.
struct value {
    uint64_t number;
    const char *text; // For a number, its enum names, which may be empty.
    enum value_form form;
};

void enum_names_add_line(struct strbuf *enum_names, uint64_t mask, uint64_t bits, const char *name);
void enum_names_add_delimiter(struct strbuf *enum_names, const char *delimiter);
// Adds the name of a number. False, with nothing added, if no line holds.
bool enum_names_format_value(const char *enum_names, uint64_t number, struct strbuf *out);
