// The stacks and threads of all of a page's measures, and of both sides of a comparison, in one set of tables.
//
//     stack - line - function         A "function" is a row of the request's grouping, whatever that is. Lines are
//       |      \ file                 kept, so that the page can sum by function and by line from the same stacks.
//     caller
#pragma once

#include "reporter/html/data/measures.h"
#include "reporter/query/stack_truncation.h"

// Reserved ids of functions and lines. Stacks reserve only PAGE_ROOT.
enum { PAGE_ROOT, PAGE_OMITTED_FRAMES, PAGE_FIXED_COUNT };

// `weight` is the fraction of the total, summed over the measures. It is the pruning priority, and is never displayed.
struct page_function {
    uint64_t key;
    struct sample_ref sample_ref;
    uint64_t weight;
    uint32_t level; // As in a node of an aggregate.
    // The first measure's self sample count, and its truncated stacks by termination.
    uint64_t self_sample_count, truncated_sample_counts[TERMINATION_COUNT];
    bool is_truncated_stack_root;
};

struct page_file {
    uint64_t key;
    struct sample_ref sample_ref;
    uint64_t weight;
};

struct page_line {
    uint32_t function, file, number; // The number is 0 where it is unknown.
    uint32_t is_inlined; // 1 if the frame is inlined into its caller. As a bool it would leave padding in the key.
};

struct page_stack {
    uint32_t caller, line;
    uint64_t weight;
    bool is_sampled;
};

struct page_track {
    uint64_t key;
    struct sample_ref sample_ref;
    uint64_t sample_count;
};

// Maps each sample group of one side of a measure source to its stack and track. Both are NO_ID for an uncounted group.
struct sample_index_map {
    const struct measure_source *source;
    enum diff_side side;
    uint32_t *stack_of_sample_group, *track_of_sample_group;
};

// A zero-initialized value may be released.
struct page_model {
    const struct report_context *context;
    struct page_measures measures;
    struct grouping_list root_keys, frame_keys;
    struct grouping_list row_keys; // The requested grouping, with at least one code key.
    bool has_lines;
    ID_TABLE(struct page_function, sample_ref) functions;
    ID_TABLE(struct page_file, sample_ref) files;
    ID_SET(struct page_line) lines;
    ID_TABLE(struct page_stack, weight) stacks; // Callers come first.
    ID_TABLE(struct page_track, sample_ref) tracks;
    ARRAY(struct sample_index_map) index_maps;
};

[[nodiscard]] struct error *page_model_build(const struct report_context *context, struct page_model *model);
void page_model_release(struct page_model *model);

static inline size_t page_get_side_count(const struct page_model *model)
{
    return model->context->profile_set.profile_count;
}

// A series is one measure of one side.
static inline size_t page_get_series_count(const struct page_model *model)
{
    return model->measures.list.count * page_get_side_count(model);
}

static inline uint32_t page_get_series_index(const struct page_model *model, const struct measure_source *source,
                                             size_t value_type, enum diff_side side)
{
    return (uint32_t)((source->first_measure + value_type) * page_get_side_count(model) + side);
}
