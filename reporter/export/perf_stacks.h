// Formats stacks as `perf script` does, one line per frame from the leaf. Stacks are nearly all of that output, so they
// are formatted once, into runs of lines that stacks share, and then copied run by run:
//
//     alloc parse main          The first stack is one run. The second adds only what is new, and goes on in the
//     walk ------^              middle of the first.
#pragma once

#include "reporter/query/callsite_tree.h"

struct perf_stacks;

// The tree must be built, and outlive the stacks.
struct perf_stacks *perf_stacks_create(const struct callsite_tree *tree);
// Two-stage prefetch for perf_stacks_append: first the run descriptor, later its text.
void perf_stacks_prefetch_run(const struct perf_stacks *stacks, uint32_t leaf);
void perf_stacks_prefetch_text(const struct perf_stacks *stacks, uint32_t leaf);
void perf_stacks_append(struct perf_stacks *stacks, uint32_t leaf, struct strbuf *out);
void perf_stacks_destroy(struct perf_stacks *stacks);
