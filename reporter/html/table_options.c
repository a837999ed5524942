#include "reporter/html/table_options.h"

#include "reporter/reports/table_builder.h"

// Returns the column's id in web/components/columns.js, with a side suffix in a comparison.
static json_t *encode_column_id(const struct table_builder *builder, size_t index)
{
    static const char *const side_suffixes[] = {":new", ":old", ":change"};
    const struct report_context *context = builder->context;
    const struct column_source *source = &builder->sources.items[index];
    const struct metric_column *metric_column = &source->metric_column;
    if (!metric_column->kind)
        return json_create_printable(source->grouping ? "name" : builder->table->columns.items[index].title);
    SCOPED_STRBUF(id);
    strbuf_append(&id, metric_column->is_inclusive ? "total" : "self");
    if (metric_column->formula)
        strbuf_appendf(&id, "-%td", metric_column->formula - context->user_formulas.items);
    strbuf_append(&id, report_context_is_diff(context) ? side_suffixes[source->side] : "");
    return json_string(id.bytes);
}

// Encodes the formula in postfix order. An operand is a measure index, which equals its value type index.
static json_t *encode_formula_steps(const struct formula_column *column)
{
    static const char *const names[] = {[STEP_NUMBER] = "number", [STEP_OPERAND] = "operand", [STEP_NEGATE] = "negate",
                                        [STEP_ADD] = "+",         [STEP_SUBTRACT] = "-",      [STEP_MULTIPLY] = "*",
                                        [STEP_DIVIDE] = "/",      [STEP_MIN] = "min",         [STEP_MAX] = "max"};
    json_t *steps = json_array();
    ARRAY_EACH(step, &column->formula.steps) {
        double number = step->kind == STEP_OPERAND ? column->value_types.items[step->operand] : step->number;
        bool is_field = step->kind == STEP_OPERAND &&
                        string_starts_with(column->formula.operands.items[step->operand], FIELD_PREFIX);
        json_array_append_new(steps, json_pack("[s f]", is_field ? "field" : names[step->kind], number));
    }
    return steps;
}

struct error *page_add_table_options(const struct report_context *context, json_t *page)
{
    const struct report_options *options = context->options;
    SCOPED_VALUE(table) struct table table = {};
    SCOPED_VALUE(table_builder)
    struct table_builder builder = {.context = context, .table = &table, .has_inclusive = options->table.is_inclusive};
    table_builder_add_group_columns(&builder, &context->grouping);
    table_builder_add_metrics(&builder, false);
    table_builder_add_detail_columns(&builder, &context->grouping);
    TRY(table_check_titles(&table));
    TRY(table_set_sort_order(&table, &options->table));
    TRY(table_select_columns(&table, &options->table.columns));
    json_t *formulas = json_array(), *selected_columns = options->table.columns.count ? json_array() : json_null();
    ARRAY_EACH(column, &context->user_formulas)
        json_array_append_new(formulas, json_pack("{so so}", "title", json_create_printable(column->metric.title),
                                                  "steps", encode_formula_steps(column)));
    for (size_t i = 0; options->table.columns.count && i < table.columns.count; i++)
        if (!(table.columns.items[i].flags & COLUMN_HIDDEN))
            json_array_append_new(selected_columns, encode_column_id(&builder, i));
    json_t *order = json_array();
    size_t sort_key_count = options->table.sort_descending.count + options->table.sort_ascending.count;
    for (size_t i = 0; i < MIN(MAX(sort_key_count, 1), table.order.count); i++)
        json_array_append_new(order, json_pack("{so sb}", "id", encode_column_id(&builder, table.order.items[i].column),
                                               "descends", table.order.items[i].is_descending));
    bool has_table_options = sort_key_count || options->table.is_inclusive || options->table.columns.count ||
                             options->table.limit || options->table.threshold_percent >= 0 ||
                             options->table.metrics.count;
    json_object_set_new(page, "table",
                        json_pack("{so so so so sf sb sb}", "formulas", formulas, "chosen", selected_columns, "order",
                                  order, "limit", json_create_count(options->table.limit), "threshold",
                                  options->table.threshold_percent, "isInclusive", options->table.is_inclusive,
                                  "isAskedFor", has_table_options));
    return nullptr;
}
