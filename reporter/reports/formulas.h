// Metrics as columns: those of schema/model/metrics.h, and those of -metric.
#pragma once

#include "reporter/query/value_types.h"
#include "schema/model/formula.h"
#include "schema/model/metrics.h"

struct formula_column {
    struct metric metric;
    struct formula formula;
    id_list value_types; // One per operand, after binding. A field also uses the next id.
};

typedef ARRAY(struct formula_column) formula_columns;

[[nodiscard]] struct error *formula_columns_add(formula_columns *columns, const struct metric *metric);
// Each definition is TITLE=FORMULA. The titles are put in the arena.
[[nodiscard]] struct error *formula_columns_parse(formula_columns *columns, const string_list *definitions,
                                                  struct arena *arena);
// Adds the fields that the formulas sum, each once.
void formula_columns_list_fields(const formula_columns *columns, string_list *fields);
// Binds each operand to a value type. `subset` must sum the field operands. If `event` is not nullptr, fields are
// restricted to that event.
[[nodiscard]] struct error *formula_columns_bind(formula_columns *columns, struct value_types *value_types,
                                                 const struct subset *subset, const char *event);
enum cell_kind formula_column_get_unit(const struct formula_column *column);
// `sums` has one entry per value type of one side. The cell is empty if the formula is undefined.
struct cell formula_column_evaluate(const struct formula_column *column, const struct sample_sum *sums);
void formula_columns_release(formula_columns *columns);
