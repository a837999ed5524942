// Command lines in VTune's manner, driven by one table that also makes the help: one dash or two, "-name value" or
// "-name=value", and names shortened word by word while that is unambiguous. Every tool also gets -option-file.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

#include <stdio.h>

enum option_kind {
    OPTION_FLAG,       // bool
    OPTION_STRING,     // const char *; the last one given wins
    OPTION_LIST,       // string_list, by repeating
    OPTION_COMMA_LIST, // string_list, by repeating or with commas
    OPTION_COUNT,      // uint64_t, at least 1
    OPTION_PERCENT,    // double, 0 to 100
    OPTION_CHOICE,     // unsigned, the position in `value`, which is "a|b|c"
    OPTION_CUSTOM,     // `store` takes the value, or nullptr if `value` is nullptr, which makes it a flag
    OPTION_REFUSED,    // Known from VTune but not offered; `help` says what to do instead.
};

struct option_spec {
    const char *name, *alias;
    enum option_kind kind;
    size_t offset; // Of the member in the tool's settings.
    const char *value, *help;
    void (*store)(void *settings, const char *value, struct arena *arena);
    // The release that brought it, or 0 for the first. A shortened name keeps the meaning that it had in an earlier
    // one.
    unsigned introduced_in;
    uint8_t heading_index; // The heading that the help lists it under, as a position in the table's `headings`.
    // It is perf's name for a listed option, so the help gives it no row and only names it at the end.
    bool is_unlisted;
    uint16_t flags; // Defined by the tool. options_list_arguments selects options by them.
};

struct option_argument {
    const char *name;  // The full name, without a dash.
    const char *value; // nullptr for a flag.
};

typedef ARRAY(struct option_argument) option_arguments;

#define REFUSED_OPTION(name, instead) {name, nullptr, OPTION_REFUSED, 0, nullptr, instead}

struct option_table {
    const struct option_spec *specs;
    size_t count;
    const char *output_hint; // For those who take -o for the output.
    // The help has a group of options under each of these. The last group also gets -option-file.
    const char *const *headings;
    size_t heading_count;
};

// What a command line has besides the options of its table.
struct parsed_arguments {
    string_list operands, option_files;
};

// Strings point into `argv` or `arena`.
[[nodiscard]] struct error *options_parse(const struct option_table *table, int argc, char **argv, struct arena *arena,
                                          void *settings, struct parsed_arguments *parsed);
// Appends the arguments that turn `defaults` into `settings`, for the options that have every bit of `required_flags`.
// Unlisted and custom options are skipped, since they store into the members of listed ones. Values are in `arena`.
void options_list_arguments(const struct option_table *table, const void *settings, const void *defaults,
                            unsigned required_flags, struct arena *arena, option_arguments *arguments);
void parsed_arguments_release(struct parsed_arguments *parsed);
void options_release(const struct option_table *table, void *settings);
// The man pages and the completions under packaging/ are made from this text, so they depend on its layout.
void options_print_help(const struct option_table *table, FILE *out);

// Whether one could be a slip for the other.
bool is_similar_word(const char *input, const char *candidate);
// A usage error for `input`, which names the nearest of the valid words if that is close.
MAKES_ERROR struct error *error_new_unknown_word(const char *description, const char *input,
                                                 const string_list *candidates);
// Finds `input` in a table whose rows begin with their name.
#define FIND_ROW_BY_NAME(what, given, rows, index) \
    find_row_by_name(what, given, rows, COUNT_OF(rows), sizeof((rows)[0]), index)
[[nodiscard]] struct error *find_row_by_name(const char *description, const char *input, const void *rows, size_t count,
                                             size_t row_size, size_t *index);
