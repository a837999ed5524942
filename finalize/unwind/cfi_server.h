// A child process that reads call frame information with libdw and responds with unwind rules. After a crash or a
// timeout, the current request fails and the server is restarted.
#pragma once

#include "base/os/workers.h"
#include "finalize/unwind/rule.h"

constexpr int RULE_BLOCK_SIZE = 1024;

struct cfi_file {
    enum cfi_source_kind kind;
    uint16_t machine;
    const char *path, *debug_path; // `debug_path` may be "".
};

struct cfi_server {
    int socket; // Negative if the server failed to start.
    int pid;
};

// Forks, so it must be called while the process is single-threaded.
struct cfi_server cfi_server_start(const struct worker_limits *limits);
// Replaces `rules` with the encoded rules for [start, end) of `file`. Returns false on failure.
bool cfi_server_request_rules(const struct cfi_server *server, const struct cfi_file *file, uint64_t start,
                              uint64_t end, struct strbuf *rules);
void cfi_server_stop(struct cfi_server *server);
