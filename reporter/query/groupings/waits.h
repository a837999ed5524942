// Groupings of waits: by reason, by waker, and by synchronization object.
#pragma once

#include "reporter/query/grouping.h"

enum wait_grouping_id { BY_WAIT_REASON, BY_WAKER, BY_WAKER_FUNCTION, BY_SYNC_OBJECT, BY_WAKEUP, WAIT_GROUPING_COUNT };

extern const struct grouping wait_groupings[WAIT_GROUPING_COUNT];

// Returns the stack id in the sample's label `attribute`, or NO_ID.
uint32_t sample_ref_get_label_stack(const struct sample_ref *sample_ref, const char *attribute);
// Returns the variable at the data location in that label, or nullptr.
const struct function *sample_ref_get_label_variable(const struct sample_ref *sample_ref, const char *attribute);
