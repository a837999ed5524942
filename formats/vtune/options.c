// The collector's options for each run: config/runsa.options or config/runss.options, one argument per line.
#include "formats/vtune/internal.h"

#include "base/os/file.h"

static void load_options_file(const char *result_directory, uint32_t run_index, struct arena *arena, string_list *lines)
{
    static const char *const names[] = {"runsa", "runss"};
    for (size_t i = 0; i < COUNT_OF(names) && !lines->count; i++) {
        struct stat status;
        const char *path = arena_format(arena, "%s/config/%s.options%s%.0u", result_directory, names[i],
                                        run_index ? "." : "", run_index);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            error_destroy(file_load_lines(path, arena, lines));
    }
}

// A run without an options file uses the options of run 0.
static void load_options(const char *result_directory, uint32_t run_index, struct arena *arena, string_list *lines)
{
    load_options_file(result_directory, run_index, arena, lines);
    if (!lines->count)
        load_options_file(result_directory, 0, arena, lines);
}

bool vtune_is_sampling_configured(const char *result_directory, uint32_t run_index)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list lines = {};
    bool has_type = false;
    load_options(result_directory, run_index, &arena, &lines);
    ARRAY_EACH(line, &lines) {
        if (string_equals(*line, "--"))
            break;
        if (string_starts_with(*line, "--type=cpu") && !string_starts_with(*line, "--type=cpu:counters"))
            return true;
        has_type |= string_starts_with(*line, "--type=");
    }
    return !has_type;
}

void vtune_read_command_line(const char *result_directory, struct recording *recording)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list lines = {};
    SCOPED_STRBUF(command);
    bool is_command = false;
    load_options(result_directory, 0, &arena, &lines);
    ARRAY_EACH(line, &lines) {
        if (is_command)
            strbuf_append_item(&command, " ", *line);
        is_command |= string_equals(*line, "--");
    }
    if (command.length)
        recording->command_line = string_pool_add(&recording->strings, command.bytes);
}

void vtune_read_configured_events(const char *result_directory, uint32_t run_index, struct string_pool *strings,
                                  configured_events *events)
{
    static const char option[] = "--event-config=";
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list lines = {};
    load_options(result_directory, run_index, &arena, &lines);
    ARRAY_EACH(line, &lines) {
        char *remaining_text =
            string_starts_with(*line, option) ? arena_copy_string(&arena, *line + strlen(option)) : nullptr;
        for (const char *event; (event = strsep(&remaining_text, ","));) {
            const char *sample_after = strstr(event, ":sa=");
            ARRAY_PUSH(events, (struct configured_event){
                                   string_pool_add_bytes(strings, event, strcspn(event, ":")),
                                   sample_after ? strtoull(sample_after + strlen(":sa="), nullptr, 10) : 0});
        }
    }
}
