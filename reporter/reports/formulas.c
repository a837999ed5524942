#include "reporter/reports/formulas.h"

#include <math.h>

struct error *formula_columns_add(formula_columns *columns, const struct metric *metric)
{
    ARRAY_PUSH(columns, (struct formula_column){.metric = *metric});
    return formula_parse(metric->formula, &ARRAY_LAST(columns).formula);
}

static const char *copy_trimmed_string(struct arena *arena, const char *start, const char *end)
{
    start += strspn(start, " \t");
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return arena_copy(arena, start, (size_t)(end - start));
}

struct error *formula_columns_parse(formula_columns *columns, const string_list *definitions, struct arena *arena)
{
    ARRAY_EACH(definition, definitions) {
        // An event name can contain '=' too, so the search stops at '{'.
        const char *equals_sign = *definition + strcspn(*definition, "={");
        const char *title = copy_trimmed_string(arena, *definition, equals_sign);
        if (*equals_sign != '=' || !*title)
            return error_new_usage("-metric needs TITLE=FORMULA, such as 'IPC={instructions} / {cycles}', not '%s'",
                                   *definition);
        struct error *err = formula_columns_add(
            columns, &(struct metric){.title = title, .unit = UNIT_NUMBER, .formula = equals_sign + 1});
        if (err)
            return error_wrap(err, "-metric '%s'", title);
    }
    return nullptr;
}

static bool is_field(const char *operand)
{
    return string_starts_with(operand, FIELD_PREFIX);
}

void formula_columns_list_fields(const formula_columns *columns, string_list *fields)
{
    SCOPED_VALUE(string_pool) struct string_pool seen_names = {};
    ARRAY_EACH(column, columns)
        ARRAY_EACH(operand, &column->formula.operands)
            if (is_field(*operand) && string_pool_add_new(&seen_names, *operand))
                ARRAY_PUSH(fields, *operand);
}

[[nodiscard]] static struct error *add_operand(struct value_types *value_types, const struct subset *subset,
                                               const char *event, const char *operand)
{
    if (!is_field(operand))
        return value_types_add_operand(value_types, subset->profile_set, operand);
    value_types_add_sums(value_types, subset, event, operand);
    return nullptr;
}

struct bound_operand {
    struct hash128 name;
    uint32_t value_type;
};

struct error *formula_columns_bind(formula_columns *columns, struct value_types *value_types,
                                   const struct subset *subset, const char *event)
{
    SCOPED(id_table) ID_TABLE(struct bound_operand, value_type) bound_operands = {};
    ARRAY_EACH(column, columns) {
        ARRAY_EACH(operand, &column->formula.operands) {
            struct bound_operand new_entry = {hash128_compute(*operand, strlen(*operand)),
                                              (uint32_t)value_types->list.count};
            uint32_t value_type = ID_ROW(&bound_operands, &new_entry)->value_type;
            struct error *err =
                value_type == new_entry.value_type ? add_operand(value_types, subset, event, *operand) : nullptr;
            if (err)
                return error_wrap(err, "-metric '%s'", column->metric.title);
            ARRAY_PUSH(&column->value_types, value_type);
        }
    }
    return nullptr;
}

enum cell_kind formula_column_get_unit(const struct formula_column *column)
{
    return column->metric.unit == UNIT_RATIO ? CELL_RATIO : CELL_NUMBER;
}

struct cell formula_column_evaluate(const struct formula_column *column, const struct sample_sum *sums)
{
    SCOPED(memory) double *values = NEW_ARRAY(double, column->value_types.count);
    for (size_t i = 0; i < column->value_types.count; i++) {
        const struct sample_sum *sum = &sums[column->value_types.items[i]];
        values[i] = (double)sum->value - (is_field(column->formula.operands.items[i]) ? (double)sum[1].value : 0);
    }
    double value = formula_evaluate(&column->formula, values);
    if (isnan(value) && !column->metric.is_zero_if_undefined)
        return EMPTY_CELL;
    return REAL_CELL(formula_column_get_unit(column), isnan(value) ? 0 : value);
}

void formula_columns_release(formula_columns *columns)
{
    ARRAY_EACH(column, columns) {
        formula_release(&column->formula);
        free(column->value_types.items);
    }
    array_cleanup(columns);
}
