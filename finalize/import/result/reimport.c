#include "finalize/import/result/reimport.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "schema/store/duplicates.h"

// Ordered by the strength of the evidence that two inputs are imports of one recording.
enum match_level { MATCH_NONE, MATCH_CONTENT, MATCH_PATH_AND_START, MATCH_PATH_AND_CONTENT };

struct input_ref {
    const struct profile *profile;
    uint32_t id;
};

static bool has_pid(struct input_ref input, int32_t pid)
{
    for (uint32_t id = 0; id < input.profile->processes.count; id++)
        if (input.profile->processes.rows[id].input == input.id && input.profile->processes.rows[id].pid == pid)
            return true;
    return false;
}

static bool has_common_pid(struct input_ref left, struct input_ref right)
{
    for (uint32_t id = 0; id < left.profile->processes.count; id++) {
        const struct process *process = &left.profile->processes.rows[id];
        if (process->input == left.id && process->pid > 0 && has_pid(right, process->pid))
            return true;
    }
    return false;
}

// The database and the raw files of a VTune result have different fingerprints and clocks, and their start times can
// be several seconds apart.
static bool is_same_vtune_collection(struct input_ref left_ref, struct input_ref right_ref)
{
    constexpr uint64_t START_TOLERANCE_NS = UINT64_C(60) * NANOSECONDS_PER_SECOND;
    const struct input *left = &left_ref.profile->inputs.rows[left_ref.id];
    const struct input *right = &right_ref.profile->inputs.rows[right_ref.id];
    if (!string_starts_with(left->format, "vtune") && !string_starts_with(right->format, "vtune"))
        return false;
    if (file_is_directory(left->path) && file_is_same(left->path, right->path))
        return true;
    uint64_t start_difference =
        MAX(left->start_unix_ns, right->start_unix_ns) - MIN(left->start_unix_ns, right->start_unix_ns);
    return !left->start_is_estimated && !right->start_is_estimated && start_difference <= START_TOLERANCE_NS &&
           !string_equals(left->format, right->format) && has_common_pid(left_ref, right_ref);
}

static enum match_level get_match_level(struct input_ref current_ref, struct input_ref previous_ref)
{
    const struct input *current = &current_ref.profile->inputs.rows[current_ref.id];
    const struct input *previous = &previous_ref.profile->inputs.rows[previous_ref.id];
    if (*current->host && *previous->host && !string_equals(current->host, previous->host))
        return MATCH_NONE;
    bool is_same_path = string_equals(path_get_basename(current->path), path_get_basename(previous->path)) ||
                        file_is_same(current->path, previous->path);
    if (string_equals(current->fingerprint, previous->fingerprint) ||
        is_same_vtune_collection(current_ref, previous_ref))
        return is_same_path ? MATCH_PATH_AND_CONTENT : MATCH_CONTENT;
    // A file that has grown, or was damaged.
    bool is_same_start = current->clock_origin_ns == previous->clock_origin_ns;
    return is_same_path && is_same_start && has_common_pid(current_ref, previous_ref) ? MATCH_PATH_AND_START
                                                                                      : MATCH_NONE;
}

void match_reimported_inputs(const struct profile *current, const struct profile *previous, bool *drops_current,
                             bool *drops_previous)
{
    SCOPED(memory) struct input_statistics *current_statistics = compute_input_statistics(current);
    SCOPED(memory) struct input_statistics *previous_statistics = compute_input_statistics(previous);
    SCOPED(memory) bool *is_matched = NEW_ARRAY(bool, previous->inputs.count);
    for (uint32_t id = 0; id < current->inputs.count; id++) {
        uint32_t match = NO_ID;
        enum match_level best_level = MATCH_NONE;
        for (uint32_t candidate = 0; candidate < previous->inputs.count && best_level < MATCH_PATH_AND_CONTENT;
             candidate++) {
            enum match_level level = is_matched[candidate] ? MATCH_NONE
                                                           : get_match_level((struct input_ref){current, id},
                                                                             (struct input_ref){previous, candidate});
            match = level > best_level ? candidate : match;
            best_level = MAX(level, best_level);
        }
        if (match == NO_ID)
            continue;
        const struct input_statistics *current_counts = &current_statistics[id],
                                      *previous_counts = &previous_statistics[match];
        is_matched[match] = true;
        drops_current[id] = current_counts->damage_count > previous_counts->damage_count &&
                            current_counts->sample_count < previous_counts->sample_count;
        drops_previous[match] = !drops_current[id];
    }
}
