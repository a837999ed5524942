#include "reporter/reports/report_options.h"

#include "reporter/reports/report_list.h"

constexpr int DEFAULT_BIN_COUNT = 30;

const struct report_options default_report_options = {
    .query = {.time_span = {0, UINT64_MAX}, .stack_mode = STACK_AS_RECORDED},
    .table = {.report = &hotspots_report, .min_percent = -1, .threshold_percent = -1, .bin_count = DEFAULT_BIN_COUNT},
    .diff = {.regression_percent = -1},
    .output = {.delimiter = ","},
};

bool has_value_query(const string_list *list)
{
    ARRAY_EACH(value, list)
        if (string_equals(*value, "?"))
            return true;
    return false;
}
