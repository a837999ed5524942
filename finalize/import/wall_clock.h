// Converts recording times to Unix time, for comparison with the timestamps of the mapped files.
#pragma once

#include "formats/recording.h"
#include "schema/model/profile.h"

// `previous_input` is the row of the same input in a previous result, or nullptr.
void set_wall_clock_times(struct input *input, const struct recording *recording, const struct input *previous_input);
uint64_t get_max_start_unix_ns(const struct recording *recording, const struct input *input);
// Returns an upper bound of the timestamp `time` in Unix time, or 0 if there is none.
uint64_t get_max_unix_ns(const struct recording *recording, uint64_t time);
uint64_t get_recorder_end_unix_ns(const struct recording *recording);
