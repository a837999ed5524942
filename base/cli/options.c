#include "base/cli/options.h"

#include "base/os/file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

constexpr int HELP_COLUMN = 32;
constexpr int HELP_WIDTH = 80;
constexpr int LISTED_WORDS_LIMIT = 48;
constexpr int COMPARED_LENGTH_LIMIT = 256;

static const struct option_spec option_file = {
    .name = "option-file", .kind = OPTION_STRING, .value = "FILE", .help = "read more options from FILE, one a line"};

struct parser {
    const struct option_table *table;
    struct arena *arena;
    void *settings;
    struct parsed_arguments *parsed;
};

static size_t compute_edit_distance(const char *a, const char *b)
{
    size_t row[COMPARED_LENGTH_LIMIT + 1], length = strnlen(b, COMPARED_LENGTH_LIMIT);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < COMPARED_LENGTH_LIMIT; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t substitution_cost = diagonal + (tolower((uint8_t)a[i]) != tolower((uint8_t)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(substitution_cost, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

bool is_similar_word(const char *input, const char *candidate)
{
    input += strspn(input, "-");
    candidate += strspn(candidate, "-");
    size_t length = strlen(input), max_distance = length < 4 ? 1 : MAX(length / 4, 2), valid_length = strlen(candidate);
    if (MAX(length, valid_length) - MIN(length, valid_length) > max_distance)
        return false;
    return compute_edit_distance(input, candidate) <= MIN(max_distance, length / 2);
}

// nullptr if none is close. A word that holds all of `input` is, if no other is.
static const char *find_nearest_word(const char *input, const string_list *candidates)
{
    constexpr int MIN_SUBSTRING_LENGTH = 4;
    const char *nearest = nullptr;
    ARRAY_EACH(candidate, candidates)
        if (is_similar_word(input, *candidate) &&
            (!nearest || compute_edit_distance(input, *candidate) < compute_edit_distance(input, nearest)))
            nearest = *candidate;
    if (nearest || strlen(input) < MIN_SUBSTRING_LENGTH)
        return nearest;
    for (size_t i = 0; i < candidates->count; i++)
        if (strcasestr(candidates->items[i], input))
            return candidates->items[i];
    return nullptr;
}

struct error *error_new_unknown_word(const char *description, const char *input, const string_list *candidates)
{
    const char *nearest = find_nearest_word(input, candidates);
    SCOPED_STRBUF(hint);
    if (!candidates->count)
        return error_new_usage("unknown %s '%s'; there is none to choose from", description, input);
    if (nearest)
        strbuf_appendf(&hint, "; did you mean '%s'?", nearest);
    if (candidates->count <= LISTED_WORDS_LIMIT && (!nearest || candidates->count > 1)) {
        for (size_t i = 0; i < candidates->count; i++)
            strbuf_appendf(&hint, "%s%s", i ? ", " : " (one of: ", candidates->items[i]);
        strbuf_append(&hint, ")");
    }
    return error_new_usage("unknown %s '%s'%s", description, input, strbuf_get_string(&hint));
}

struct error *find_row_by_name(const char *description, const char *input, const void *rows, size_t count,
                               size_t row_size, size_t *index)
{
    SCOPED(array) string_list names = {};
    for (*index = 0; *index < count; ++*index) {
        const char *name = *(const char *const *)((const char *)rows + *index * row_size);
        if (string_equals(name, input))
            return nullptr;
        ARRAY_PUSH(&names, name);
    }
    return error_new_unknown_word(description, input, &names);
}

static bool is_abbreviation(const char *input, const char *name)
{
    for (;;) {
        size_t length = strcspn(input, "-");
        if (!length || strncmp(input, name, length) != 0)
            return false;
        input += length;
        name += strcspn(name, "-");
        if (!*input++)
            return true;
        if (!*name++)
            return false;
    }
}

[[nodiscard]] static struct error *find_spec(struct parser *parser, const char *input,
                                             const struct option_spec **found_spec)
{
    SCOPED(array) string_list names = {};
    SCOPED_STRBUF(matches);
    size_t match_count = 0;
    for (size_t i = 0; i <= parser->table->count; i++) {
        const struct option_spec *spec = i < parser->table->count ? &parser->table->specs[i] : &option_file;
        if (string_equals(input, spec->name) || (spec->alias && string_equals(input, spec->alias))) {
            *found_spec = spec;
            return nullptr;
        }
        if (spec->kind == OPTION_REFUSED)
            continue;
        ARRAY_PUSH(&names, arena_format(parser->arena, "-%s", spec->name));
        if (!is_abbreviation(input, spec->name) || (match_count && spec->introduced_in > (*found_spec)->introduced_in))
            continue;
        if (match_count && spec->introduced_in < (*found_spec)->introduced_in) {
            match_count = 0;
            strbuf_resize(&matches, 0);
        }
        strbuf_append_item(&matches, ", ", ARRAY_LAST(&names));
        match_count++;
        *found_spec = spec;
    }
    if (match_count > 1)
        return error_new_usage("option '-%s' is ambiguous: %s", input, matches.bytes);
    const char *typed_option = arena_format(parser->arena, "-%s", input);
    if (!match_count && !find_nearest_word(typed_option, &names))
        return error_new_usage("unknown option '%s'; -help lists the options", typed_option);
    return match_count ? nullptr : error_new_unknown_word("option", typed_option, &names);
}

static void split_string(struct arena *arena, const char *text, const char *separator, string_list *parts)
{
    char *remainder = arena_copy_string(arena, text);
    for (char *part; (part = strsep(&remainder, separator));)
        if (*(part += strspn(part, " ")))
            ARRAY_PUSH(parts, part);
}

[[nodiscard]] static struct error *store_choice(struct parser *parser, const struct option_spec *spec,
                                                const char *value, unsigned *member)
{
    SCOPED(array) string_list choices = {};
    size_t index;
    split_string(parser->arena, spec->value, "|", &choices);
    TRY(find_row_by_name(arena_format(parser->arena, "-%s value", spec->name), value, choices.items, choices.count,
                         sizeof(const char *), &index));
    *member = (unsigned)index;
    return nullptr;
}

[[nodiscard]] static struct error *store_value(struct parser *parser, const struct option_spec *spec, const char *value)
{
    void *member = (char *)parser->settings + spec->offset;
    char *end;
    errno = 0;
    switch (spec->kind) {
    case OPTION_FLAG:
        *(bool *)member = true;
        return nullptr;
    case OPTION_LIST:
        ARRAY_PUSH((string_list *)member, value);
        return nullptr;
    case OPTION_COMMA_LIST:
        split_string(parser->arena, value, ",", member);
        return nullptr;
    case OPTION_COUNT:
        *(uint64_t *)member = strtoull(value, &end, 10);
        if (!isdigit((uint8_t)*value) || *end || errno || !*(uint64_t *)member)
            return error_new_usage("-%s needs a whole number of at least 1, not '%s'", spec->name, value);
        return nullptr;
    case OPTION_PERCENT: {
        double percent = *(double *)member = strtod(value, &end);
        if (end == value || end[*end == '%'] || !(percent >= 0 && percent <= 100))
            return error_new_usage("-%s needs a percentage from 0 to 100, such as 2.5, not '%s'", spec->name, value);
        return nullptr;
    }
    case OPTION_CUSTOM:
        spec->store(parser->settings, value, parser->arena);
        return nullptr;
    case OPTION_CHOICE:
        return store_choice(parser, spec, value, member);
    default:
        *(const char **)member = value;
        return nullptr;
    }
}

static bool is_valueless_option(const struct option_spec *spec)
{
    return spec->kind == OPTION_FLAG || (spec->kind == OPTION_CUSTOM && !spec->value);
}

static bool is_flag(struct parser *parser, const char *name)
{
    const struct option_spec *spec = &option_file;
    SCOPED(error) struct error *err = find_spec(parser, name + strspn(name, "-"), &spec);
    return !err && is_valueless_option(spec);
}

// A line is one option with its value, or one operand, so that names with spaces need no quotes.
[[nodiscard]] static struct error *load_option_file(struct parser *parser, const char *path, string_list *arguments)
{
    struct arena *arena = parser->arena;
    SCOPED(array) string_list lines = {};
    TRY(file_load_lines(path, arena, &lines));
    ARRAY_EACH(line, &lines) {
        const char *name = arena_copy(arena, *line, strcspn(*line, " \t="));
        const char *value = *line + strlen(name) + strspn(*line + strlen(name), " \t");
        if (*name == '#')
            continue;
        if (*name != '-') {
            ARRAY_PUSH(arguments, parse_line_value(arena, *line));
        } else if (!*value || (*value == '#' && is_flag(parser, name))) {
            ARRAY_PUSH(arguments, name);
        } else {
            value += *value == '=' ? 1 + strspn(value + 1, " \t") : 0;
            ARRAY_PUSH(arguments, arena_format(arena, "%s=%s", name, parse_line_value(arena, value)));
        }
    }
    return nullptr;
}

[[nodiscard]] static struct error *parse_arguments(struct parser *parser, const string_list *arguments,
                                                   bool is_from_file);

[[nodiscard]] static struct error *parse_option_file(struct parser *parser, const char *path)
{
    SCOPED(array) string_list arguments = {};
    ARRAY_PUSH(&parser->parsed->option_files, path);
    TRY(load_option_file(parser, path, &arguments));
    struct error *err = parse_arguments(parser, &arguments, true);
    return err ? error_wrap(err, "in %s", path) : nullptr;
}

[[nodiscard]] static struct error *parse_arguments(struct parser *parser, const string_list *arguments,
                                                   bool is_from_file)
{
    bool only_operands = false;
    for (size_t i = 0; i < arguments->count; i++) {
        const char *argument = arguments->items[i];
        if (only_operands || argument[0] != '-' || !argument[1]) {
            ARRAY_PUSH(&parser->parsed->operands, argument);
            continue;
        }
        if ((only_operands = string_equals(argument, "--")))
            continue;
        argument += argument[1] == '-' ? 2 : 1;
        const char *value = strchr(argument, '=');
        const struct option_spec *spec = &option_file;
        TRY(find_spec(parser, arena_copy(parser->arena, argument, strcspn(argument, "=")), &spec));
        if (spec->kind == OPTION_REFUSED)
            return error_new_usage("-%s is not supported: %s", spec->name, spec->help);
        if (is_valueless_option(spec)) {
            if (value)
                return error_new_usage("-%s takes no value, but was given '%s'", spec->name, value + 1);
            TRY(store_value(parser, spec, nullptr));
            continue;
        }
        value = value ? value + 1 : ++i < arguments->count ? arguments->items[i] : "";
        if (!*value)
            return error_new_usage("-%s needs a value: %s", spec->name, spec->value);
        if (spec != &option_file) {
            TRY(store_value(parser, spec, value));
            continue;
        }
        if (is_from_file)
            return error_new_usage("an option file cannot name another");
        struct error *err = parse_option_file(parser, value);
        if (err && strcspn(argument, "=") == strlen("o"))
            return error_wrap(err, "-o is short for -option-file (%s)", parser->table->output_hint);
        TRY(err);
    }
    return nullptr;
}

struct error *options_parse(const struct option_table *table, int argc, char **argv, struct arena *arena,
                            void *settings, struct parsed_arguments *parsed)
{
    struct parser parser = {table, arena, settings, parsed};
    string_list arguments = {.items = (const char **)argv + 1, .count = (size_t)MAX(argc, 1) - 1};
    return parse_arguments(&parser, &arguments, false);
}

// Formats the value of an option that is not repeatable.
static const char *format_value(const struct option_spec *spec, const void *settings, struct arena *arena)
{
    const void *member = (const char *)settings + spec->offset;
    const char *choice = spec->value;
    switch (spec->kind) {
    case OPTION_FLAG:
        return *(const bool *)member ? "on" : "off";
    case OPTION_STRING:
        return *(const char *const *)member ? arena_copy_string(arena, *(const char *const *)member) : "";
    case OPTION_COUNT:
        return arena_format(arena, "%" PRIu64, *(const uint64_t *)member);
    case OPTION_PERCENT:
        return arena_format(arena, "%.15g", *(const double *)member);
    case OPTION_CHOICE:
        for (unsigned skip_count = *(const unsigned *)member; skip_count && *choice; choice++)
            skip_count -= *choice == '|';
        return arena_copy(arena, choice, strcspn(choice, "|"));
    default:
        return "";
    }
}

static void add_list_arguments(const struct option_spec *spec, const string_list *values, struct arena *arena,
                               option_arguments *arguments)
{
    const char *joined_values = nullptr;
    ARRAY_EACH(value, values) {
        if (spec->kind == OPTION_LIST)
            ARRAY_PUSH(arguments, (struct option_argument){spec->name, arena_copy_string(arena, *value)});
        else
            joined_values =
                joined_values ? arena_format(arena, "%s,%s", joined_values, *value) : arena_copy_string(arena, *value);
    }
    if (joined_values)
        ARRAY_PUSH(arguments, (struct option_argument){spec->name, joined_values});
}

void options_list_arguments(const struct option_table *table, const void *settings, const void *defaults,
                            unsigned required_flags, struct arena *arena, option_arguments *arguments)
{
    for (const struct option_spec *spec = table->specs; spec < table->specs + table->count; spec++) {
        if (spec->is_unlisted || (spec->flags & required_flags) != required_flags)
            continue;
        if (spec->kind == OPTION_LIST || spec->kind == OPTION_COMMA_LIST) {
            add_list_arguments(spec, (const string_list *)((const char *)settings + spec->offset), arena, arguments);
            continue;
        }
        const char *value = format_value(spec, settings, arena);
        if (!string_equals(value, format_value(spec, defaults, arena)))
            ARRAY_PUSH(arguments, (struct option_argument){spec->name, spec->kind == OPTION_FLAG ? nullptr : value});
    }
}

void parsed_arguments_release(struct parsed_arguments *parsed)
{
    array_cleanup(&parsed->operands);
    array_cleanup(&parsed->option_files);
}

void options_release(const struct option_table *table, void *settings)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->specs[i].kind == OPTION_LIST || table->specs[i].kind == OPTION_COMMA_LIST)
            array_cleanup((char *)settings + table->specs[i].offset);
}

static void print_option(const struct option_spec *spec, FILE *out)
{
    SCOPED_STRBUF(usage);
    if (spec->alias)
        strbuf_appendf(&usage, "-%s, ", spec->alias);
    strbuf_appendf(&usage, "-%s", spec->name);
    if (spec->value)
        strbuf_appendf(&usage, " %s", spec->value);
    if (usage.length + 2 >= HELP_COLUMN - 1)
        fprintf(out, "  %s\n%*s%s\n", usage.bytes, HELP_COLUMN, "", spec->help);
    else
        fprintf(out, "  %-*s%s\n", HELP_COLUMN - 2, usage.bytes, spec->help);
}

static void print_unlisted_names(const struct option_table *table, FILE *out)
{
    size_t column = HELP_WIDTH;
    fputs("These options work as in perf report:", out);
    for (const struct option_spec *spec = table->specs; spec < table->specs + table->count; spec++) {
        if (!spec->is_unlisted)
            continue;
        size_t width = strlen(" --") + strlen(spec->name);
        if (column + width > HELP_WIDTH) {
            fputs("\n ", out);
            column = 1;
        }
        fprintf(out, " --%s", spec->name);
        column += width;
    }
    fputs("\n", out);
}

void options_print_help(const struct option_table *table, FILE *out)
{
    for (size_t heading_index = 0; heading_index < table->heading_count; heading_index++) {
        fprintf(out, "%s:\n", table->headings[heading_index]);
        for (const struct option_spec *spec = table->specs; spec < table->specs + table->count; spec++)
            if (spec->heading_index == heading_index && spec->kind != OPTION_REFUSED && !spec->is_unlisted)
                print_option(spec, out);
        if (heading_index == table->heading_count - 1)
            print_option(&option_file, out);
        fputs("\n", out);
    }
    print_unlisted_names(table, out);
}
