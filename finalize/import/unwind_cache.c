#include "finalize/import/unwind_cache.h"

// A few bytes of a trace can repeat a deep stack, so hashing without WORD_LIMIT could take quadratic time.
constexpr int ENTRY_LIMIT = 1 << 16;
constexpr int WORD_LIMIT = 1 << 12;

static bool is_cacheable(const struct raw_user_state *state)
{
    return state->is_sparse && state->stack_word_count && state->stack_word_count <= WORD_LIMIT;
}

// `seed` covers the other inputs of the unwinder.
static struct hash128 hash_user_state(const struct raw_user_state *state, struct hash128 seed)
{
    struct hash128 parts[] = {seed,
                              hash128_compute(state->stack_words, state->stack_word_count * sizeof *state->stack_words),
                              hash128_compute(state->registers, sizeof state->registers),
                              {state->machine, state->is_stack_complete}};
    return hash128_compute(parts, sizeof parts);
}

struct unwind_cache_entry *unwind_cache_get_entry(struct unwind_cache *cache, const struct raw_user_state *state,
                                                  uint32_t space)
{
    const struct raw_user_state *fork_state = state->parent_state;
    if (!is_cacheable(state) || (fork_state && !is_cacheable(fork_state)))
        return nullptr;
    if (cache->entries.count == ENTRY_LIMIT)
        unwind_cache_release(cache);
    struct hash128 seed = {space, state->is_windows};
    if (fork_state)
        seed = hash_user_state(fork_state, seed);
    return ID_ROW(&cache->entries, &(struct unwind_cache_entry){.hash = hash_user_state(state, seed)});
}

void unwind_cache_release(struct unwind_cache *cache)
{
    id_table_release(&cache->entries.table);
}
