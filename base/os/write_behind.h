// Appends to a file on a second thread, so that the producer does not wait for page cache allocation.
#pragma once

#include "base/strbuf.h"

#include <pthread.h>

// Zeroed and given `fd`, it is ready. It must not move, and has a thread only between an append and the flush.
struct write_behind {
    int fd, failure; // An errno, or 0.
    struct strbuf front_buffer, back_buffer;
    pthread_t thread;
    bool has_thread;
};

// Both give false, with errno set, once a write has failed.
bool write_behind_append(struct write_behind *writer, const void *bytes, size_t size);
// Returns when all is written, and frees the buffers.
bool write_behind_flush(struct write_behind *writer);
