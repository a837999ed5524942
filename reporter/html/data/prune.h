// Prunes stacks to the page's limit. Every sample retains its weight, and its leaf function and line if those are
// stored. A low-weight stack first loses the line numbers of its callers, and then the callers:
//
//     main:7 - a:12 - b:3 - c:9        main:7 - a - b - c:9        main:7 - [Frames left out] - c:9
#pragma once

#include "base/cli/json.h"
#include "reporter/html/data/model.h"
#include "reporter/html/data/ranking.h"

struct pruned_stack {
    uint32_t caller, line;
};

// Loss flags of a function. The values must match web/model/profile.js.
constexpr int LOST_LINES = 1;
constexpr int LOST_FRAMES = 2;

// A zero-initialized value may be released.
struct pruned_stacks {
    ID_SET(struct pruned_stack) stacks;
    uint32_t *pruned_id_by_stack; // Indexed by model stack; set for sampled stacks.
    bool *has_lost_frames;        // Indexed by model stack.
    uint8_t *losses;              // LOST_ flags, indexed by model function.
    uint32_t *position_by_id;     // Page index of each pruned stack; set when stored.
};

// Retains at most about `stack_limit` stacks, over the first `function_count` functions. Adds lines to `model`.
void prune_stacks(struct page_model *model, const struct ranking *functions, size_t function_count, size_t stack_limit,
                  struct pruned_stacks *pruned_stacks);
// Stores the stacks and their lines. `files` is filled with the order in which the lines name them.
void pruned_stacks_store(struct pruned_stacks *pruned_stacks, const struct page_model *model,
                         const struct ranking *functions, size_t function_count, struct ranking *files,
                         json_t *columns);
void pruned_stacks_release(struct pruned_stacks *pruned_stacks);
