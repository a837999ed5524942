#include "finalize/import/wall_clock.h"

#include "base/os/file.h"
#include "finalize/locate/running_system.h"

// Few recordings have a wall-clock time. The fallback is the file's birth time and mtime, which mark the start and the
// end. A copy has later timestamps, which errs towards accepting a binary rather than rejecting it.
void set_wall_clock_times(struct input *input, const struct recording *recording, const struct input *previous_input)
{
    input->clock_origin_ns = recording->first_time;
    input->elapsed_ns = MAX(recording->elapsed_ns, recording->last_time - recording->first_time);
    input->start_is_estimated = !recording->start_unix_ns && !recording->clock_offset_ns;
    if (previous_input) {
        input->start_unix_ns = previous_input->start_unix_ns;
    } else if (recording->clock_offset_ns) {
        input->start_unix_ns = recording->first_time + (uint64_t)recording->clock_offset_ns;
    } else if (recording->start_unix_ns) {
        input->start_unix_ns = (uint64_t)recording->start_unix_ns;
    } else {
        uint64_t modified_ns = (uint64_t)recording->file_modified_ns, created_ns = (uint64_t)recording->file_created_ns;
        input->start_unix_ns = modified_ns - MIN(modified_ns, input->elapsed_ns);
        if (created_ns && created_ns < input->start_unix_ns)
            input->start_unix_ns = created_ns;
    }
}

// A copy of a recording has a later mtime than the original. If it was recorded on this host, its timestamps give an
// upper bound for the start: exact within one boot, and too late for an earlier boot.
uint64_t get_max_start_unix_ns(const struct recording *recording, const struct input *input)
{
    uint64_t boot_clock_unix_ns = input->start_is_estimated && may_be_current_host(input->host)
                                      ? convert_monotonic_to_unix_ns(recording->first_time)
                                      : 0;
    return boot_clock_unix_ns ? MIN(boot_clock_unix_ns, input->start_unix_ns) : input->start_unix_ns;
}

uint64_t get_max_unix_ns(const struct recording *recording, uint64_t time)
{
    constexpr int MTIME_GRANULARITY_NS = 20000000; // File timestamps use a coarse clock.
    time = MIN(MAX(time, recording->first_time), recording->last_time);
    if (recording->clock_offset_ns && time)
        return time + (uint64_t)recording->clock_offset_ns;
    uint64_t modified_ns = (uint64_t)recording->file_modified_ns, remaining_ns = recording->last_time - time;
    return modified_ns > remaining_ns ? modified_ns - remaining_ns + MTIME_GRANULARITY_NS : 0;
}

// Valid only on the recording's host. As for the start, the recording's timestamps bound the mtime of a copy.
uint64_t get_recorder_end_unix_ns(const struct recording *recording)
{
    const uint64_t shutdown_margin_ns = UINT64_C(2) * NANOSECONDS_PER_SECOND;
    uint64_t boot_clock_unix_ns = convert_monotonic_to_unix_ns(recording->last_time),
             modified_ns = (uint64_t)recording->file_modified_ns;
    return boot_clock_unix_ns ? MIN(boot_clock_unix_ns + shutdown_margin_ns, modified_ns) : modified_ns;
}
