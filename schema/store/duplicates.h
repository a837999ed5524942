// Finds the inputs of a profile whose samples are all in another input. The proof compares the stored samples one by
// one, so it does not depend on how a recording was packaged, and needs no raw file. No chunk is read unless the
// tables already suggest a duplicate.
#pragma once

#include "base/cli/console.h"
#include "schema/store/reader.h"

// Gives the open result that stores the samples of `input`, and its chunks with the input and total ids of the
// profile that is being searched. Both are borrowed until the next call.
typedef struct error *chunk_locator(void *context, uint32_t input, struct result **result,
                                    const struct chunk_directory **directory);

// Sets `original_ids[input]` to the input that contains all of its samples, or to NO_ID if it must be retained. Of
// several equal inputs the most complete is retained, whatever their order. The caller frees `*original_ids`, which is
// nullptr if there is no duplicate.
[[nodiscard]] struct error *duplicates_find(const struct profile *profile, chunk_locator *locate_chunks, void *context,
                                            uint32_t **original_ids);
// Warns of each duplicate, and returns an array that is true for those inputs. The caller frees it.
bool *duplicates_log_warnings(const struct profile *profile, const uint32_t *original_ids, struct console *console);

// What the tables say about the completeness of an input.
struct input_statistics {
    uint64_t sample_count;         // Without derived events.
    uint64_t derived_sample_count; // Thread states and branches.
    uint32_t damage_count;         // Losses, except those that the kernel caused while recording.
    uint32_t sampled_thread;       // Any thread with a sample, or NO_ID.
    bool has_jit_dump;
};

// Returns an array with an element for each input. The caller frees it.
struct input_statistics *compute_input_statistics(const struct profile *profile);
