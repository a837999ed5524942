// The columns that split the first value type, lifetime or wall time, into the four thread states.
#pragma once

#include "reporter/reports/table_builder.h"

// `context` must have only its primary value type.
void add_state_value_types(struct report_context *context);
void add_state_columns(struct table_builder *builder);
