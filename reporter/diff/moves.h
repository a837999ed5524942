// Distinguishes time that moved between rows from time that was added. Time has moved if one row lost it and a related
// row gained about as much:
//
//     same name      the function is in another module, file or line
//     callee         a call was removed, and the caller's self time grew: it was inlined
//     caller         a call was added, and the caller's self time fell: it was extracted
//     removed row    no link exists, but a function of the same module and size was removed
//
// Only the first applies to code that is the same build on both sides. There, a call that appears to be removed was not
// executed, or was missed by a different unwinding method.
//
// Memory use is proportional to the rows and call edges, not to the samples. A zeroed struct is empty.
#pragma once

#include "reporter/diff/diff_input.h"

// Moved code rarely costs exactly the same, so a move of this fraction of a change counts as complete.
constexpr double COMPLETE_MOVE_FRACTION = 0.75;

// A directed edge between two keys, with a weight for each side.
struct link {
    uint64_t from, to;
    double sizes[DIFF_SIDE_COUNT];
};

typedef ID_TABLE(struct link, sizes) link_table;
typedef ARRAY(struct link) link_list;

// A set of links, indexed by both endpoints.
struct links {
    link_table table;
    link_list by_from, by_to; // Sorted lazily. In by_to, the endpoints are swapped.
};

struct moves {
    struct links calls;   // From a caller's row to a callee's row, with the call's inclusive weight.
    struct links names;   // From a function name to each row that contains samples of it.
    struct links modules; // From a module to a row, if the rows are functions.
    link_table frames;    // From each row that is on a stack to itself, with a positive size for each side that has it.
    struct links builds;  // From such a row to its module's name, and from that name to each build id.
};

enum move_kind { MOVE_FROM_SAME_NAME, MOVE_FROM_CALLEE, MOVE_FROM_CALLER, MOVE_FROM_REMOVED_ROW };

struct move {
    enum move_kind kind;
    uint64_t source; // The key of the row with the largest contribution.
    double size;
    bool is_complete; // It accounts for about all of the growth.
};

struct row_values {
    double target, baseline;
};

// A callback that returns a row's self values by its key, or zeros.
struct row_value_lookup {
    struct row_values (*find_values)(void *context, uint64_t key);
    void *context;
};

// Adds the profiles of `input` as the sides from `first_side` on. Each one's weights are multiplied by its entry in
// `scales`.
[[nodiscard]] struct error *moves_collect_links(struct moves *moves, const struct diff_input *input,
                                                enum diff_side first_side, const double *scales);
// Converts the sums over each side's runs to means.
void moves_average_links(struct moves *moves, const size_t run_counts[DIFF_SIDE_COUNT]);
// Finds the source of a row's growth, after all links are collected. Returns false if less than MIN_REPORTED_FRACTION
// of the growth moved.
bool moves_find_source(struct moves *moves, const struct row_value_lookup *rows, uint64_t key, struct move *move);
// Whether the row with `key` is on any stack of `side`.
bool moves_is_on_stack(const struct moves *moves, uint64_t key, enum diff_side side);
void moves_release(struct moves *moves);
