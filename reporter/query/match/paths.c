#include "reporter/query/match/paths.h"

#include "base/os/path.h"
#include "base/strbuf.h"

// With more unequal paths of one name than this, they merge into one row, since pairing them takes quadratic time.
constexpr int CANDIDATE_LIMIT = 2048;

// The rows with one path on one side.
struct candidate {
    struct keyed_path *first, *end;
    struct candidate *best_match; // nullptr if several have the best score.
    bool is_paired;
};

typedef ARRAY(struct candidate) candidates;

static int compare_paths(const void *left, const void *right)
{
    const struct keyed_path *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->path, b->path);
    return order ? order : COMPARE(a->is_baseline, b->is_baseline);
}

static void set_key(struct candidate *candidate, uint64_t key)
{
    for (struct keyed_path *row = candidate->first; row < candidate->end; row++)
        *row->key = key;
    candidate->is_paired = true;
}

static void find_best_match(struct candidate *candidate, const candidates *candidate_list)
{
    size_t best_score = 0;
    ARRAY_EACH(other_candidate, candidate_list) {
        if (other_candidate->first->is_baseline == candidate->first->is_baseline)
            continue;
        size_t score = 1 + path_count_common_suffix(candidate->first->path, other_candidate->first->path);
        if (score >= best_score)
            candidate->best_match = score > best_score ? other_candidate : nullptr;
        best_score = MAX(best_score, score);
    }
}

static void merge_unpaired_candidates(candidates *candidate_list)
{
    const struct candidate *unpaired_candidates[2] = {nullptr, nullptr};
    ARRAY_EACH(candidate, candidate_list)
        if (!candidate->is_paired)
            unpaired_candidates[candidate->first->is_baseline] = candidate;
    if (!unpaired_candidates[0] || !unpaired_candidates[1])
        return;
    uint64_t key = *unpaired_candidates[0]->first->key;
    ARRAY_EACH(candidate, candidate_list)
        if (!candidate->is_paired)
            set_key(candidate, key);
}

static void pair_same_name_paths(struct keyed_path *first, const struct keyed_path *end)
{
    SCOPED(array) candidates candidate_list = {};
    for (struct keyed_path *next; first < end; first = next) {
        for (next = first; next < end && string_equals(next->path, first->path);)
            next++;
        // An equal path on both sides has an equal key already.
        if (first->is_baseline == next[-1].is_baseline)
            ARRAY_PUSH(&candidate_list, (struct candidate){.first = first, .end = next});
    }
    for (size_t i = 0; candidate_list.count <= CANDIDATE_LIMIT && i < candidate_list.count; i++)
        find_best_match(&candidate_list.items[i], &candidate_list);
    ARRAY_EACH(candidate, &candidate_list) {
        if (!candidate->first->is_baseline && candidate->best_match && candidate->best_match->best_match == candidate) {
            set_key(candidate->best_match, *candidate->first->key);
            candidate->is_paired = true;
        }
    }
    merge_unpaired_candidates(&candidate_list);
}

void pair_paths(keyed_paths *paths)
{
    ARRAY_SORT(paths, compare_paths);
    for (size_t first = 0, end = 0; first < paths->count; first = end) {
        while (end < paths->count && string_equals(paths->items[end].name, paths->items[first].name))
            end++;
        pair_same_name_paths(paths->items + first, paths->items + end);
    }
}
