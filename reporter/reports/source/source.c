// -source-object: the metrics beside the source text or the instructions.
#include "reporter/reports/reports.h"

#include "base/cli/options.h"
#include "reporter/query/inclusive.h"
#include "reporter/query/openmp_regions.h"
#include "reporter/reports/source/source_text.h"
#include "schema/model/openmp.h"

// Runs of more than UNSAMPLED_RUN_LIMIT unsampled lines are omitted, unless the object is a source file.
constexpr int CONTEXT_LINES = 3;
constexpr int UNSAMPLED_RUN_LIMIT = 40;
constexpr int CANDIDATE_LIST_LIMIT = 5;

static const struct object_type {
    const char *name;
    enum grouping_id grouping;
} object_types[] = {{"function", BY_FUNCTION}, {"source-file", BY_SOURCE_FILE}, {"module", BY_MODULE}};

// The query is inclusive if the conditions of `objects` have `is_on_any_frame`.
[[nodiscard]] static struct error *query_source_objects(const struct report_context *context,
                                                        const struct inclusive_query *objects,
                                                        struct grouping_list grouping, struct aggregate *rows)
{
    struct inclusive_query query = *objects;
    query.grouping = grouping;
    return objects->conditions->is_on_any_frame ? query_run_inclusive(&context->subset, &query, rows)
                                                : report_context_query_rows(context, grouping, rows);
}

typedef ARRAY(struct sample_ref) sample_ref_list;

// Stops at one more than CANDIDATE_LIST_LIMIT.
static void add_candidate(sample_ref_list *candidates, struct sample_ref sample_ref)
{
    sample_ref.frame = frame_find_source_function(&sample_ref.loaded_profile->profile, sample_ref.frame);
    ARRAY_EACH(candidate, candidates)
        if (have_same_source_function(candidate, &sample_ref))
            return;
    if (candidates->count <= CANDIDATE_LIST_LIMIT)
        ARRAY_PUSH(candidates, sample_ref);
}

[[nodiscard]] static struct error *check_function_is_unique(struct report_context *context,
                                                            const struct inclusive_query *objects, size_t index)
{
    const char *object = context->options->table.source_objects.items[index];
    SCOPED_VALUE(aggregate) struct aggregate functions = {};
    TRY(query_source_objects(context, objects, GROUPED_BY(BY_FUNCTION), &functions));
    SCOPED_VALUE(table) struct table ranking = {};
    SCOPED(array) sample_ref_list candidates = {};
    SCOPED_STRBUF(names);
    rank_flat_rows(context, &functions, &ranking);
    ARRAY_EACH(row, &ranking.rows)
        if (condition_matches_sample(&objects->conditions[index], &functions.nodes.rows[row->item].sample_ref))
            add_candidate(&candidates, functions.nodes.rows[row->item].sample_ref);
    size_t count = candidates.count;
    for (size_t i = 0; i < MIN(count, CANDIDATE_LIST_LIMIT); i++) {
        const struct sample_ref *sample_ref = &candidates.items[i];
        struct cell file = get_function_file_cell(sample_ref);
        strbuf_append(&names, i ? "; " : "");
        if (!openmp_append_parent_name(sample_ref_get_function(sample_ref), true, &names))
            strbuf_append(&names, sample_ref_get_function(sample_ref)->full_name);
        strbuf_appendf(&names, " in %s, ", sample_ref_get_module(sample_ref)->name);
        cell_append_text(&names, &file, NUMBERS_HUMAN_READABLE);
    }
    if (!count && context->options->table.source_objects.count > 1)
        console_log(context->console, MESSAGE_WARNING, "no sample is in %s%s", object,
                    objects->conditions->is_on_any_frame ? "" : " itself; -inclusive counts what it calls");
    if (count > 1)
        return error_new_usage(
            "-source-object %s is ambiguous: %s%s. Give the full name, or add a module or a source-file", object,
            names.bytes, count > CANDIDATE_LIST_LIMIT ? "; ..." : "");
    return nullptr;
}

// Appends one condition per -source-object.
[[nodiscard]] static struct error *parse_objects(struct report_context *context, bool *shows_entire_files)
{
    ARRAY_EACH(object, &context->options->table.source_objects) {
        SCOPED(memory) char *name = string_format("%.*s", (int)strcspn(*object, "="), *object);
        size_t type;
        TRY(FIND_ROW_BY_NAME("-source-object type", name, object_types, &type));
        if (!strchr(*object, '='))
            return error_new_usage("-source-object needs TYPE=NAME, such as function=main");
        ARRAY_PUSH(&context->conditions,
                   (struct condition){.grouping = &groupings[object_types[type].grouping],
                                      .matches_row_name = true,
                                      .includes_regions = object_types[type].grouping == BY_FUNCTION,
                                      .pattern = strchr(*object, '=') + 1});
        *shows_entire_files &= object_types[type].grouping == BY_SOURCE_FILE;
    }
    return nullptr;
}

// The objects are the last of the conditions.
[[nodiscard]] static struct error *select_objects(struct report_context *context, bool is_inclusive,
                                                  struct grouping_list grouping, struct aggregate *rows)
{
    const string_list *names = &context->options->table.source_objects;
    struct condition *first = context->conditions.items + context->conditions.count - names->count;
    for (size_t i = 0; i < names->count; i++)
        first[i].is_on_any_frame = is_inclusive;
    struct inclusive_query objects = {
        .value_types = &context->value_types, .conditions = first, .condition_count = names->count};
    struct selection selection = report_context_get_selection(context);
    selection.frame_filter.annotated_conditions = first;
    selection.frame_filter.annotated_count = names->count;
    subset_release(&context->subset);
    TRY(subset_create(&context->profile_set, &selection, &context->subset));
    for (size_t i = 0; i < names->count; i++)
        if (first[i].grouping == &groupings[BY_FUNCTION])
            TRY(check_function_is_unique(context, &objects, i));
    aggregate_release(rows);
    *rows = (struct aggregate){};
    return query_source_objects(context, &objects, grouping, rows);
}

struct sampled_line {
    const char *path;
    uint32_t line, node;
};

static int compare_lines(const void *left_item, const void *right_item)
{
    const struct sampled_line *a = left_item, *b = right_item;
    int order = strcmp(a->path, b->path);
    return order ? order : COMPARE(a->line, b->line);
}

static void add_line(struct table_builder *builder, const struct sample_ref *sample_ref, const struct sample_sum *self,
                     const struct sample_sum *total, const string_list *text, uint64_t line)
{
    struct cell *cells = table_builder_add_row(builder, sample_ref, self, total, 0, 0);
    if (line)
        cells[1] = COUNT_CELL(CELL_COUNT, line);
    if (line && line <= text->count)
        cells[builder->sources.count - 1] = TEXT_CELL(text->items[line - 1]);
}

static void add_file(const struct aggregate *rows, struct table_builder *builder, const struct sampled_line *first,
                     const struct sampled_line *end, bool shows_entire_file)
{
    SCOPED(array) string_list text = {};
    const struct sample_ref *sample_ref = &rows->nodes.rows[first->node].sample_ref;
    if (*first->path)
        load_source_text(builder->context, sample_ref, &builder->table->arena, &text);
    uint64_t last_line = 0; // The last line so far.
    for (const struct sampled_line *sampled_entry = first; sampled_entry <= end; sampled_entry++) {
        uint64_t next_line = sampled_entry < end ? sampled_entry->line : text.count + 1;
        bool shows_all =
            shows_entire_file || (last_line && sampled_entry < end && next_line - last_line <= UNSAMPLED_RUN_LIMIT);
        for (uint64_t line = last_line + 1; line < MIN(next_line, text.count + 1); line++)
            if (shows_all || (last_line && line <= last_line + CONTEXT_LINES) ||
                (sampled_entry < end && line + CONTEXT_LINES >= next_line))
                add_line(builder, sample_ref, nullptr, nullptr, &text, line);
        if (sampled_entry < end)
            add_line(builder, &rows->nodes.rows[sampled_entry->node].sample_ref,
                     aggregate_get_self(rows, sampled_entry->node),
                     rows->is_inclusive ? aggregate_get_total(rows, sampled_entry->node) : nullptr, &text, next_line);
        last_line = next_line;
    }
}

static void fill_source_table(const struct aggregate *rows, struct table_builder *builder, bool is_per_event,
                              bool shows_entire_files)
{
    SCOPED(array) ARRAY(struct sampled_line) lines = {};
    table_builder_add_group_columns(builder, &rows->frame_keys);
    table_builder_add_metrics(builder, is_per_event);
    table_builder_add_column(builder, "Source", COLUMN_GROUP, COLUMN_VERBATIM, nullptr);
    AGGREGATE_EACH_CHILD(node, rows, AGGREGATE_ROOT) {
        const struct sample_ref *sample_ref = &rows->nodes.rows[node].sample_ref;
        uint32_t file = sample_ref_get_file(sample_ref);
        ARRAY_PUSH(&lines, (struct sampled_line){profile_get_file_path(&sample_ref->loaded_profile->profile, file),
                                                 sample_ref_get_frame(sample_ref)->line, node});
    }
    ARRAY_SORT(&lines, compare_lines);
    for (size_t first = 0, end = 0; first < lines.count; first = end) {
        while (end < lines.count && string_equals(lines.items[end].path, lines.items[first].path))
            end++;
        add_file(rows, builder, lines.items + first, lines.items + end, shows_entire_files);
    }
}

struct error *build_source_report(struct report_context *context, bool is_per_event, struct document *document)
{
    const struct report_options *options = context->options;
    bool shows_entire_files = true, by_address = grouping_list_contains(&context->grouping, BY_ADDRESS);
    if (options->table.group_by.count && !by_address && !grouping_list_contains(&context->grouping, BY_SOURCE_LINE))
        return error_new_usage("-source-object is shown by source-line or by address, and by no other grouping");
    TRY(parse_objects(context, &shows_entire_files));
    struct grouping_list grouping = GROUPED_BY(by_address ? BY_ADDRESS : BY_SOURCE_FILE);
    if (!by_address)
        grouping_list_add(&grouping, &groupings[BY_SOURCE_LINE]);
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    TRY(select_objects(context, options->table.is_inclusive, grouping, &rows));
    if (rows.nodes.count == 1 && !options->table.is_inclusive && !by_address) {
        TRY(select_objects(context, true, grouping, &rows));
        if (rows.nodes.count > 1)
            console_log(context->console, MESSAGE_WARNING,
                        "all the time of %s is in what it calls, so inclusive time is shown",
                        options->table.source_objects.items[0]);
    }
    SCOPED_VALUE(table_builder) struct table_builder builder = table_builder_create(context, &rows, &document->table);
    if (rows.nodes.count == 1)
        return error_new(
            "no sample is in -source-object %s itself; -inclusive lists the names, with those that only call others",
            options->table.source_objects.items[0]);
    if (by_address)
        fill_disassembly_table(&rows, &builder, is_per_event);
    else
        fill_source_table(&rows, &builder, is_per_event, shows_entire_files);
    TRY(table_check_titles(&document->table));
    return table_sort_and_limit(&document->table, &options->table);
}
