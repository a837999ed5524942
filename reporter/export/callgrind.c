// The Callgrind format: for each function, the cost of its lines and of their calls. All names use name compression,
// "(7) name" on first use and "(7)" afterwards, so that no name can be parsed as syntax.
#include "reporter/output/output.h"

#include "base/cli/printable.h"
#include "reporter/export/formatting.h"
#include "reporter/export/line_costs.h"

#include <ctype.h>
#include <inttypes.h>

#define UNKNOWN_NAME "???"

// The strings are printable and interned.
struct function_names {
    const char *file, *function, *object;
};

typedef ID_SET(const char *) name_id_table;

struct callgrind_writer {
    const struct report_context *context;
    const struct profile *profile;
    struct strbuf *out;
    struct line_costs costs;
    struct string_pool strings;
    struct function_names *names;
    name_id_table objects, files, functions;
};

static const char *intern_printable_name(struct callgrind_writer *writer, const char *name)
{
    SCOPED_STRBUF(printable_text);
    strbuf_append_printable(&printable_text, name[strspn(name, " ")] ? name : UNKNOWN_NAME);
    return string_pool_add(&writer->strings, strbuf_get_string(&printable_text));
}

static struct function_names get_function_names(struct callgrind_writer *writer, const struct sample_ref *sample_ref)
{
    if (!sample_ref)
        return (struct function_names){intern_printable_name(writer, ""), intern_printable_name(writer, "[Total]"),
                                       intern_printable_name(writer, "")};
    const struct function *function = sample_ref_get_function(sample_ref);
    return (struct function_names){
        intern_printable_name(writer, profile_get_file_path(writer->profile, function->file)),
        intern_printable_name(writer, function->name),
        intern_printable_name(writer, module_get_path_or_name(sample_ref_get_module(sample_ref)))};
}

struct name_use {
    const char *file, *function;
    uint64_t count;
};

// Viewers identify a function by file and name alone, and would merge overloads and equally named functions of two
// modules. Such functions get their full name and module, and a numeric suffix if they still collide.
static void assign_unique_function_names(struct callgrind_writer *writer)
{
    SCOPED(id_table) ID_TABLE(struct name_use, count) short_name_uses = {};
    SCOPED(id_table) ID_TABLE(struct name_use, count) final_uses = {};
    const struct line_costs *costs = &writer->costs;
    writer->names = NEW_ARRAY(struct function_names, costs->functions.count);
    for (uint32_t id = 0; id < costs->functions.count; id++) {
        writer->names[id] = get_function_names(writer, costs->functions.rows[id].sample_ref);
        ID_ROW(&short_name_uses, &(struct name_use){writer->names[id].file, writer->names[id].function, 0})->count++;
    }
    for (uint32_t id = 0; id < costs->functions.count; id++) {
        const struct sample_ref *sample_ref = costs->functions.rows[id].sample_ref;
        struct function_names *names = &writer->names[id];
        if (sample_ref && ID_ROW(&short_name_uses, &(struct name_use){names->file, names->function, 0})->count > 1) {
            SCOPED(memory)
            char *qualified_name = string_format("%s [%s]", sample_ref_get_function(sample_ref)->full_name,
                                                 sample_ref_get_module(sample_ref)->name);
            names->function = intern_printable_name(writer, qualified_name);
        }
        uint64_t occurrence_count = ++ID_ROW(&final_uses, &(struct name_use){names->file, names->function, 0})->count;
        if (occurrence_count > 1)
            names->function = string_pool_format(&writer->strings, "%s #%" PRIu64, names->function, occurrence_count);
    }
}

static void append_compressed_name(struct callgrind_writer *writer, const char *key, name_id_table *name_ids,
                                   const char *name)
{
    uint32_t previous_count = name_ids->count, id = ID_INTERN(name_ids, &name);
    strbuf_appendf(writer->out, "%s=(%u)", key, id + 1);
    if (id == previous_count)
        strbuf_appendf(writer->out, " %s", name);
    strbuf_append_char(writer->out, '\n');
}

static void append_costs(struct callgrind_writer *writer, const struct sample_sum *sample_sums)
{
    for (size_t i = 0; i < writer->context->value_types.list.count; i++) {
        strbuf_append_char(writer->out, ' ');
        strbuf_append_decimal(writer->out, report_context_get_weight(writer->context, sample_sums[i]));
    }
    strbuf_append_char(writer->out, '\n');
}

// An event name must be unique, be a single token, and start with a letter.
static void append_event_name(struct callgrind_writer *writer, const struct value_type *value_type,
                              struct string_pool *used_names)
{
    bool counts_samples = writer->context->options->show_as == SHOW_SAMPLES;
    const char *name = value_type->is_time ? value_type->title : value_type->event;
    SCOPED_STRBUF(event_name);
    strbuf_append(&event_name, isalpha((unsigned char)*name) ? "" : "event_");
    for (; *name; name++)
        strbuf_append_char(&event_name, isalnum((unsigned char)*name) ? *name : '_');
    if (counts_samples)
        strbuf_append(&event_name, "_samples");
    else if (value_type->is_time)
        strbuf_append(&event_name, "_ns");
    while (!string_pool_add_new(used_names, strbuf_get_string(&event_name)))
        strbuf_append_char(&event_name, '_');
    strbuf_appendf(writer->out, " %s", strbuf_get_string(&event_name));
}

static void append_header(struct callgrind_writer *writer, const struct aggregate *tree)
{
    const struct profile *profile = writer->profile;
    const char *command = profile->inputs.count == 1 ? profile->inputs.rows[0].command_line : "";
    SCOPED_VALUE(string_pool) struct string_pool events = {};
    strbuf_append(writer->out, "# callgrind format\nversion: 1\ncreator: afterprof " AFTERPROF_VERSION "\ncmd: ");
    strbuf_append_printable(writer->out, *command ? command : writer->context->profile_set.profiles[DIFF_TARGET]->name);
    strbuf_append(writer->out, "\npositions: line\nevents:");
    ARRAY_EACH(value_type, &writer->context->value_types.list)
        append_event_name(writer, value_type, &events);
    strbuf_append(writer->out, "\nsummary:");
    append_costs(writer, aggregate_get_total(tree, AGGREGATE_ROOT));
}

static void append_call(struct callgrind_writer *writer, const struct line_cost *call, const char *current_file)
{
    const struct function_names *caller = &writer->names[call->function], *callee = &writer->names[call->callee];
    if (callee->object != caller->object)
        append_compressed_name(writer, "cob", &writer->objects, callee->object);
    if (callee->file != current_file || callee->file != caller->file)
        append_compressed_name(writer, "cfi", &writer->files, callee->file);
    append_compressed_name(writer, "cfn", &writer->functions, callee->function);
    strbuf_appendf(writer->out, "calls=%" PRIu64 " 0\n", call->call_count);
}

static void append_cost_lines(struct callgrind_writer *writer, struct output *output)
{
    uint32_t current_function = NO_ID;
    const char *current_file = nullptr;
    for (size_t i = 0; i < writer->costs.lines.count && output_flush(output); i++) {
        const struct line_cost *line = &writer->costs.lines.items[i];
        const struct function_names *names = &writer->names[line->function];
        const char *source = intern_printable_name(writer, profile_get_file_path(writer->profile, line->file));
        if (line->function != current_function) {
            strbuf_append_char(writer->out, '\n');
            append_compressed_name(writer, "ob", &writer->objects, names->object);
            append_compressed_name(writer, "fl", &writer->files, names->file);
            append_compressed_name(writer, "fn", &writer->functions, names->function);
            current_function = line->function;
            current_file = names->file;
        }
        if (source != current_file)
            append_compressed_name(writer, source == names->file ? "fe" : "fi", &writer->files, source);
        current_file = source;
        if (line->callee != NO_ID)
            append_call(writer, line, current_file);
        strbuf_append_decimal(writer->out, line->line);
        append_costs(writer, writer->costs.sample_sums.items + line->first_sum_index);
    }
}

static void callgrind_writer_release(struct callgrind_writer *writer)
{
    line_costs_release(&writer->costs);
    string_pool_release(&writer->strings);
    free(writer->names);
    id_table_release(&writer->objects.table);
    id_table_release(&writer->files.table);
    id_table_release(&writer->functions.table);
}

[[nodiscard]] static struct error *write_callgrind_profile(struct report_context *context, struct output *output)
{
    if (!context->value_types.list.count)
        return error_new("-format callgrind needs an event, and none was sampled");
    struct grouping_list grouping = GROUPED_BY(BY_FUNCTION);
    grouping_list_add(&grouping, &groupings[BY_SOURCE_LINE]);
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    TRY(report_context_query_stacks(context, grouping, &tree));
    SCOPED_VALUE(callgrind_writer)
    struct callgrind_writer writer = {.context = context,
                                      .profile = &context->profile_set.profiles[DIFF_TARGET]->profile,
                                      .out = &output->text,
                                      .costs = line_costs_compute(&tree)};
    assign_unique_function_names(&writer);
    append_header(&writer, &tree);
    append_cost_lines(&writer, output);
    return nullptr;
}

const struct output_format callgrind_format = {
    .name = "callgrind",
    .write_profile = write_callgrind_profile,
    .capabilities = SAMPLE_CAPABILITIES,
    .has_multiple_events = true,
};
