#include "reporter/reports/report_list.h"

#include "base/memory.h"

#define DESCRIPTOR_ADDRESS(descriptor) &(descriptor),

const struct report_type *const report_types[] = {REPORT_LIST(DESCRIPTOR_ADDRESS)};
const size_t report_type_count = COUNT_OF(report_types);
