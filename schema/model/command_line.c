#include "schema/model/command_line.h"

#include "base/os/path.h"
#include "base/strbuf.h"

// The kernel truncates a process name to this length.
constexpr size_t PROCESS_NAME_LIMIT = 15;

static bool is_process_name(const char *name, const string_list *process_names)
{
    ARRAY_EACH(process_name, process_names)
        if (string_equals(name, *process_name) ||
            (strlen(*process_name) == PROCESS_NAME_LIMIT && string_starts_with(name, *process_name)))
            return true;
    return false;
}

// A command line is stored without quoting, and that of perf starts with perf's own options, whose syntax depends on
// its version. Parsing it could mistake an argument for the program. So the result is either the first word, or a
// name that the profile already shows as that of a process.
static const char *find_program_name(char *command_line, const string_list *process_names)
{
    bool has_record_subcommand = strstr(command_line, " record");
    const char *first_name = path_get_recorded_basename(strsep(&command_line, " "));
    bool is_recorder = has_record_subcommand && strstr(first_name, "perf");
    if (!is_recorder && is_process_name(first_name, process_names))
        return first_name;
    for (const char *argument; (argument = strsep(&command_line, " "));)
        if (*argument != '-' && is_process_name(path_get_recorded_basename(argument), process_names))
            return path_get_recorded_basename(argument);
    return process_names->count == 1 ? process_names->items[0] : first_name;
}

void profile_redact_command_lines(struct profile *profile)
{
    SCOPED(memory) string_list *names_by_input = NEW_ARRAY(string_list, profile->inputs.count);
    for (uint32_t id = 0; id < profile->processes.count; id++) {
        const struct process *process = &profile->processes.rows[id];
        if (*process->name)
            ARRAY_PUSH(&names_by_input[process->input], process->name);
    }
    for (uint32_t id = 0; id < profile->inputs.count; id++) {
        struct input *input = &profile->inputs.rows[id];
        SCOPED(memory) char *command_line = string_copy(input->command_line);
        if (*command_line)
            input->command_line =
                string_pool_add(&profile->strings, find_program_name(command_line, &names_by_input[id]));
        array_cleanup(&names_by_input[id]);
    }
}
