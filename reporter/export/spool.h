// Sample queues that are filled in any order and then read any number of times. They share a fixed memory budget. A
// queue that exceeds its share spills one block to an unlinked temporary file.
#pragma once

#include "base/error.h"

struct spooled_sample {
    uint64_t time_ns, weight, node;
};

struct spool;

// If `directory` is nullptr, $TMPDIR or /tmp is used. The file is created on the first spill.
struct spool *spool_create(size_t queue_count, const char *directory);
[[nodiscard]] struct error *spool_add(struct spool *spool, size_t queue, struct spooled_sample sample);
// Starts to read a queue from its first sample.
void spool_rewind(struct spool *spool, size_t queue);
// Returns nullptr at the end of the queue and after an error. The sample is valid until the next call.
const struct spooled_sample *spool_read_next(struct spool *spool);
// Returns the read error, if any, and transfers its ownership to the caller.
[[nodiscard]] struct error *spool_get_error(struct spool *spool);
void spool_destroy(struct spool *spool);
