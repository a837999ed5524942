// One self-contained page: page.html, with the style, the profile data and the script substituted for its placeholders.
// web/model/data.js describes the data.
#include "reporter/output/output.h"

#include "reporter/html/data/encode.h"
#include "reporter/html/notices.h"
#include "reporter/html/table_options.h"
#include "reporter/output/compare.h"
#include "reporter/output/json.h"
#include "reporter/reports/reports.h"

static const unsigned char page_html[] = {
#embed "page.html" suffix(, )
    0};
static const unsigned char page_css[] = {
#embed "page.css" suffix(, )
    0};
// The modules under web/, joined at build time.
static const unsigned char page_js[] = {
#embed PAGE_SCRIPT_PATH suffix(, )
    0};

// The page title is the name of the hottest process.
[[nodiscard]] static struct error *add_title(const struct report_context *context, json_t *page)
{
    SCOPED_VALUE(aggregate) struct aggregate processes = {};
    TRY(report_context_query_rows(context, GROUPED_BY(BY_PROCESS), &processes));
    SCOPED_VALUE(table) struct table table = {};
    SCOPED_STRBUF(title);
    rank_flat_rows(context, &processes, &table);
    strbuf_append(&title, table.rows.count ? table_get_cells(&table, table.rows.items)->text : "No samples");
    if (table.rows.count > 1)
        strbuf_appendf(&title, " and %zu more", table.rows.count - 1);
    json_object_set_new(page, "title", json_create_printable(strbuf_get_string(&title)));
    return nullptr;
}

static void append_option(json_t *options, const char *option, const char *value)
{
    SCOPED(memory) char *option_text = string_format("%s %s", option, value);
    json_array_append_new(options, json_create_printable(option_text));
}

// Lists the options that removed samples or frames before encoding, which the page cannot undo.
static json_t *encode_filter_options(const struct query_options *query)
{
    json_t *options = json_array();
    ARRAY_EACH(filter, &query->filters)
        append_option(options, "-filter", *filter);
    ARRAY_EACH(hide_pattern, &query->hide_patterns)
        append_option(options, "-hide", *hide_pattern);
    ARRAY_EACH(root, &query->root_patterns)
        append_option(options, "-root", *root);
    if (query->time_filter)
        append_option(options, "-time-filter", query->time_filter);
    return options;
}

static json_t *encode_grouping_title(const struct grouping_list *grouping, size_t first, size_t end)
{
    SCOPED_STRBUF(title);
    for (size_t i = first; i < end; i++)
        strbuf_append_item(&title, ", ", grouping->items[i]->title);
    return json_create_printable(strbuf_get_string(&title));
}

static json_t *encode_grouping(const struct page_model *model)
{
    const struct grouping_list *root_keys = &model->root_keys, *frame_keys = &model->frame_keys;
    bool rows_are_groups = !grouping_list_filter(&model->context->grouping, true).count;
    bool is_coarse =
        grouping_list_contains(frame_keys, BY_MODULE) || grouping_list_contains(frame_keys, BY_SOURCE_FILE);
    size_t outer_count = root_keys->count - (rows_are_groups && root_keys->count);
    json_t *row_title = rows_are_groups ? encode_grouping_title(root_keys, outer_count, root_keys->count)
                                        : encode_grouping_title(frame_keys, 0, frame_keys->count);
    return json_pack("{so so so ss sb sb sb}", "rowTitle", row_title, "frameTitle",
                     encode_grouping_title(frame_keys, 0, frame_keys->count), "groupTitle",
                     encode_grouping_title(root_keys, 0, outer_count), "frameKey", frame_keys->items[0]->name,
                     "rowsAreGroups", rows_are_groups, "hasLines", model->has_lines, "mergesRepeats",
                     frame_keys->count == 1 && is_coarse);
}

static json_t *encode_diff_rows(const struct diff_summary_list *list)
{
    json_t *rows = json_array();
    for (const struct diff_summary_row *row = list->rows; row < list->rows + list->count; row++)
        json_array_append_new(rows,
                              json_pack("{so so ss ss ss so}", "name", json_create_printable(row->name), "module",
                                        json_create_printable(row->module), "difference", row->difference, "percent",
                                        row->percent, "share", row->share, "note", json_create_printable(row->note)));
    return json_pack("{ss? so so}", "title", list->title, "rows", rows, "leftOut",
                     json_create_count(list->omitted_count));
}

static json_t *encode_sentences(const string_list *sentences)
{
    json_t *list = json_array();
    ARRAY_EACH(sentence, sentences)
        json_array_append_new(list, json_create_printable(*sentence));
    return list;
}

[[nodiscard]] static struct error *add_diff_summary(const struct report_context *context, json_t *page)
{
    SCOPED_VALUE(diff_summary) struct diff_summary diff_summary = {};
    TRY(summarize_diff(context, &diff_summary));
    if (!diff_summary.headline)
        return nullptr;
    json_object_set_new(page, "verdict",
                        json_pack("{so so si so so so}", "findings", encode_sentences(&diff_summary.findings),
                                  "headline", json_create_printable(diff_summary.headline), "direction",
                                  diff_summary.direction, "slowdowns", encode_diff_rows(&diff_summary.regressions),
                                  "gains", encode_diff_rows(&diff_summary.improvements), "remarks",
                                  encode_sentences(&diff_summary.notes)));
    return nullptr;
}

static void add_report_options(const struct report_context *context, json_t *page)
{
    static const char *const show_names[] = {
        [SHOW_VALUES] = "values", [SHOW_SAMPLES] = "samples", [SHOW_PERCENT] = "percent"};
    json_t *results = json_array(), *truncation_hints = json_array();
    bool has_stacks = false;
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++) {
        const char *name = report_context_is_diff(context) ? context->profile_set.profiles[side]->name : "";
        json_array_append_new(results, json_create_printable(name));
        has_stacks |= loaded_profile_has_stacks(context->profile_set.profiles[side]);
    }
    for (enum stack_termination termination = 0; termination < TERMINATION_COUNT; termination++)
        json_array_append_new(
            truncation_hints,
            json_string(stack_truncation_hints[termination] ? stack_truncation_hints[termination] : ""));
    json_object_set_new(page, "results", results);
    json_object_set_new(page, "hasStacks", json_boolean(has_stacks));
    json_object_set_new(page, "remedies", truncation_hints);
    json_object_set_new(page, "options", encode_filter_options(&context->options->query));
    json_object_set_new(page, "showAs", json_string(show_names[context->options->show_as]));
}

// The summary needs CPU time split into classes, unlike the page's samples. Its console is quiet, since the warnings
// were already printed.
[[nodiscard]] static struct error *add_summary(const struct report_context *context, json_t *page)
{
    struct console quiet_console = {.is_quiet = true};
    struct report_context classifying_context = *context;
    classifying_context.classifies_time = true;
    classifying_context.console = &quiet_console;
    SCOPED_VALUE(derived_context) struct derived_context summary_context = {};
    SCOPED_VALUE(document) struct document summary = {};
    TRY(derived_context_create(&classifying_context, context->measure, &summary_context));
    summary_context.context.grouping = GROUPED_BY(BY_PROCESS);
    TRY(summary_report.build(&summary_context.context, &summary));
    json_object_set_new(page, "summary", outline_to_json(&summary, true));
    return nullptr;
}

[[nodiscard]] static struct error *build_page_data(struct report_context *context, json_t *page)
{
    SCOPED_VALUE(page_model) struct page_model model = {};
    add_report_options(context, page);
    TRY(add_title(context, page));
    TRY(add_diff_summary(context, page));
    TRY(add_summary(context, page));
    TRY(page_add_notices(context, page));
    // This adds value types, so it must follow all code that expects only the primary one.
    TRY(report_context_add_user_formulas(context));
    TRY(page_add_table_options(context, page));
    TRY(page_model_build(context, &model));
    json_object_set_new(page, "grouping", encode_grouping(&model));
    return page_encode(&model, page);
}

// Escapes each '<', so that no name can close the script element or open an HTML comment in it.
static void append_escaped_json(struct strbuf *out, json_t *page)
{
    SCOPED_STRBUF(json);
    strbuf_append_json(&json, json_incref(page), JSON_COMPACT);
    for (const char *position = json.bytes; *position; position += *position == '<') {
        size_t length = strcspn(position, "<");
        strbuf_append_bytes(out, position, length);
        position += length;
        strbuf_append(out, *position ? "\\u003c" : "");
    }
}

static const char *append_until_marker(struct strbuf *out, const char *template, const char *marker)
{
    const char *marker_position = strstr(template, marker);
    strbuf_append_bytes(out, template, (size_t)(marker_position - template));
    return marker_position + strlen(marker);
}

[[nodiscard]] static struct error *write_html_profile(struct report_context *context, struct output *output)
{
    json_auto_t *page = json_object();
    struct strbuf *out = &output->text;
    TRY(build_page_data(context, page));
    const char *remaining_text = append_until_marker(out, (const char *)page_html, "/* page.css */");
    strbuf_append(out, (const char *)page_css);
    remaining_text = append_until_marker(out, remaining_text, "\"the data\"");
    append_escaped_json(out, page);
    remaining_text = append_until_marker(out, remaining_text, "/* the script */");
    strbuf_append(out, (const char *)page_js);
    strbuf_append(out, remaining_text);
    return nullptr;
}

const struct output_format html_format = {
    .name = "html",
    .write_profile = write_html_profile,
    .capabilities = METRIC_TABLE_CAPABILITIES | CAN_APPLY_THRESHOLD | CAN_ADD_METRICS | CAN_SHOW_INCLUSIVE,
    .is_interactive = true,
};
