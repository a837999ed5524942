#include "reporter/output/format_list.h"

#include "base/memory.h"

#define DESCRIPTOR_ADDRESS(descriptor) &(descriptor),

const struct output_format *const output_formats[] = {FORMAT_LIST(DESCRIPTOR_ADDRESS)};
const size_t output_format_count = COUNT_OF(output_formats);
