#include "tests/support/export_readers.h"

#include <math.h>
#include <regex.h>

json_t *load_exported_json(const char *path)
{
    json_error_t error;
    json_t *document = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    if (!document)
        fail_msg("%s, line %d: %s", path, error.line, error.text);
    return document;
}

// Adds a weight to the sum of a stack, which is given from the leaf. Empties the stack.
static void add_stack_weight(json_t *sums, string_list *stack, json_int_t weight)
{
    SCOPED_STRBUF(path);
    assert_true(stack->count > 0);
    while (stack->count) {
        const char *name = stack->items[--stack->count];
        assert_non_null(name);
        strbuf_append(&path, path.length ? ";" : "");
        for (; *name; name++)
            strbuf_append_char(&path, *name == ';' ? ':' : *name);
    }
    json_int_t previous_sum = json_integer_value(json_object_get(sums, path.bytes));
    json_object_set_new(sums, path.bytes, json_integer(previous_sum + weight));
}

// Releases the sums.
static const char *format_folded_stacks(json_t *sums)
{
    SCOPED_STRBUF(lines);
    const char *path;
    json_t *sum;
    json_object_foreach(sums, path, sum) strbuf_appendf(&lines, "%s %lld\n", path, (long long)json_integer_value(sum));
    json_decref(sums);
    write_text("tallied", strbuf_get_string(&lines));
    return run_checked("LC_ALL=C sort tallied");
}

const char *fold_report(const char *options)
{
    return run_checked("report -q %s -format folded | LC_ALL=C sort", options);
}

// Returns the first capture group of `pattern`, which `line` must match.
static const char *get_capture_group(const char *pattern, const char *line)
{
    regex_t regex;
    regmatch_t groups[2];
    assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED), 0);
    int mismatch = regexec(&regex, line, COUNT_OF(groups), groups, 0);
    regfree(&regex);
    if (mismatch)
        fail_msg("'%s' is no line of perf script", line);
    return format_string("%.*s", (int)(groups[1].rm_eo - groups[1].rm_so), line + groups[1].rm_so);
}

const char *fold_perf_script(const char *path)
{
    static const char header[] = "^[^# \t][^ ]* +[0-9]+/[0-9]+ [][0-9 ]*[0-9]\\.[0-9]{6}: +([0-9]+) [^ ]+: $";
    static const char frame[] = "^\t[ 0-9a-f]{16} ([^(].*) \\([^ ()]+\\)$";
    json_t *sums = json_object();
    SCOPED(array) string_list stack = {};
    char *remaining_text = read_bytes(path).bytes;
    while (remaining_text && *remaining_text) {
        json_int_t period = strtoll(get_capture_group(header, strsep(&remaining_text, "\n")), nullptr, 10);
        for (const char *line; (line = strsep(&remaining_text, "\n")) && *line;)
            ARRAY_PUSH(&stack, get_capture_group(frame, line));
        assert_non_null(remaining_text); // The last sample ends in an empty line too.
        add_stack_weight(sums, &stack, period);
    }
    return format_folded_stacks(sums);
}

static json_t *get_array_item(json_t *list, json_int_t index)
{
    json_t *element = json_array_get(list, (size_t)index);
    assert_non_null(element);
    return element;
}

static json_t *get_table_cell(json_t *thread, const char *table_name, const char *column_name, json_int_t row)
{
    json_t *table = json_object_get(thread, table_name), *column = json_object_get(table, column_name);
    assert_int_equal(json_array_size(column), json_integer_value(json_object_get(table, "length")));
    return get_array_item(column, row);
}

static void list_firefox_stack(json_t *thread, json_t *stack, string_list *names)
{
    while (!json_is_null(stack)) {
        json_int_t row = json_integer_value(stack);
        json_int_t frame = json_integer_value(get_table_cell(thread, "stackTable", "frame", row));
        json_int_t func = json_integer_value(get_table_cell(thread, "frameTable", "func", frame));
        json_int_t name = json_integer_value(get_table_cell(thread, "funcTable", "name", func));
        ARRAY_PUSH(names, json_string_value(get_array_item(json_object_get(thread, "stringArray"), name)));
        stack = get_table_cell(thread, "stackTable", "prefix", row);
        assert_true(json_is_null(stack) || json_integer_value(stack) < row);
    }
}

static void sum_firefox_thread(json_t *sums, json_t *thread)
{
    json_t *samples = json_object_get(thread, "samples");
    double scale = string_equals(json_string_value(json_object_get(samples, "weightType")), "tracing-ms") ? 1e6 : 1;
    double latest_time = 0;
    SCOPED(array) string_list stack = {};
    for (json_int_t row = 0; row < json_integer_value(json_object_get(samples, "length")); row++) {
        double time = json_number_value(get_table_cell(thread, "samples", "time", row));
        assert_true(time >= latest_time);
        latest_time = time;
        list_firefox_stack(thread, get_table_cell(thread, "samples", "stack", row), &stack);
        add_stack_weight(sums, &stack,
                         llround(json_number_value(get_table_cell(thread, "samples", "weight", row)) * scale));
    }
}

const char *fold_firefox(const char *path)
{
    json_t *document = load_exported_json(path), *threads = json_object_get(document, "threads"), *sums = json_object();
    for (size_t i = 0; i < json_array_size(threads); i++)
        sum_firefox_thread(sums, json_array_get(threads, i));
    json_decref(document);
    return format_folded_stacks(sums);
}

static void sum_speedscope_profile(json_t *sums, json_t *profile, json_t *frames)
{
    json_t *samples = json_object_get(profile, "samples"), *weights = json_object_get(profile, "weights");
    json_int_t total_weight = 0;
    SCOPED(array) string_list stack = {};
    assert_int_equal(json_array_size(samples), json_array_size(weights));
    for (size_t i = 0; i < json_array_size(samples); i++) {
        json_t *sample = json_array_get(samples, i);
        for (size_t depth = json_array_size(sample); depth-- > 0;) {
            json_t *frame = get_array_item(frames, json_integer_value(json_array_get(sample, depth)));
            ARRAY_PUSH(&stack, json_string_value(json_object_get(frame, "name")));
        }
        json_int_t weight = json_integer_value(json_array_get(weights, i));
        add_stack_weight(sums, &stack, weight);
        total_weight += weight;
    }
    assert_int_equal(total_weight, json_integer_value(json_object_get(profile, "endValue")));
}

const char *fold_speedscope(const char *path)
{
    json_t *document = load_exported_json(path), *profiles = json_object_get(document, "profiles"),
           *sums = json_object();
    json_t *frames = json_object_get(json_object_get(document, "shared"), "frames");
    assert_true(json_array_size(profiles) > 0);
    for (size_t i = 0; i < json_array_size(profiles); i++)
        sum_speedscope_profile(sums, json_array_get(profiles, i), frames);
    json_decref(document);
    return format_folded_stacks(sums);
}
