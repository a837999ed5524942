// The lookup cache that import threads share, and the per-thread unwind cache.
#include "base/os/parallel.h"
#include "finalize/import/lookup_cache.h"
#include "finalize/import/unwind_cache.h"
#include "tests/support/harness.h"

constexpr int THREAD_COUNT = 4;
constexpr int OPERATION_COUNT = 1000000;
constexpr uint32_t CONTENDED_KEY_COUNT = 16;

static struct lookup_cache_key make_key(uint64_t word0, uint64_t word1, uint64_t word2, unsigned mode)
{
    struct lookup_cache_key key;
    lookup_cache_key_set(&key, word0, word1, word2, mode);
    return key;
}

static bool has_key(const struct lookup_cache *cache, struct lookup_cache_key key)
{
    uint32_t value;
    return lookup_cache_get(cache, &key, &value);
}

TEST(test_lookup_cache_hits_only_for_an_identical_key)
{
    static const uint32_t values[] = {0, 7, NO_ID};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        struct lookup_cache cache = lookup_cache_create(64);
        struct lookup_cache_key key = make_key(0, 0, 0, 0); // Its words and hash equal those of an empty entry.
        uint32_t value = 1;
        assert_false(has_key(&cache, key));
        lookup_cache_put(&cache, &key, values[i]);
        assert_true(lookup_cache_get(&cache, &key, &value));
        assert_int_equal(value, values[i]);
        assert_false(has_key(&cache, make_key(0, 0, 0, 1)));
        for (int word = 0; word < LOOKUP_CACHE_KEY_WORDS; word++) {
            struct lookup_cache_key colliding_key = key;
            colliding_key.words[word]++;
            assert_false(has_key(&cache, colliding_key));
        }
        lookup_cache_release(&cache);
    }
}

TEST(test_lookup_cache_evicts_only_from_a_full_bucket)
{
    struct lookup_cache cache = lookup_cache_create(1);
    struct lookup_cache_key first_key = make_key(0, 0, 0, 0);
    ARRAY(struct lookup_cache_key) keys = {};
    for (uint64_t word = 0; keys.count < 10; word++) {
        struct lookup_cache_key key = make_key(word, 0, 0, 0);
        if (lookup_cache_get_bucket(&cache, &key) != lookup_cache_get_bucket(&cache, &first_key))
            continue;
        lookup_cache_put(&cache, &key, (uint32_t)keys.count * 2);
        ARRAY_PUSH(&keys, key);
        assert_true(has_key(&cache, key));
        size_t hit_count = 0;
        ARRAY_EACH(inserted_key, &keys)
            hit_count += has_key(&cache, *inserted_key);
        assert_int_equal(hit_count, MIN(keys.count, LOOKUP_CACHE_WAYS));
    }
    free(keys.items);
    lookup_cache_release(&cache);
}

struct cache_worker {
    struct lookup_cache *cache;
    uint64_t random_state;
    size_t hit_count, wrong_value_count;
};

// The keys share words, so an entry that mixes two writes has the words of a third key.
static void *access_cache(void *item)
{
    struct cache_worker *worker = item;
    for (int i = 0; i < OPERATION_COUNT; i++) {
        worker->random_state = worker->random_state * UINT64_C(6364136223846793005) + 1;
        uint32_t id = (uint32_t)(worker->random_state >> 40) % CONTENDED_KEY_COUNT, value;
        struct lookup_cache_key key = make_key(id & 1, id >> 1 & 1, id >> 2, 0);
        if (lookup_cache_get(worker->cache, &key, &value)) {
            worker->hit_count++;
            worker->wrong_value_count += value != id;
        } else {
            lookup_cache_put(worker->cache, &key, id);
        }
    }
    return nullptr;
}

TEST(test_lookup_cache_returns_no_torn_value_under_concurrent_writes)
{
    struct lookup_cache cache = lookup_cache_create(1);
    struct cache_worker workers[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++)
        workers[i] = (struct cache_worker){&cache, i};
    parallel_run(access_cache, workers, THREAD_COUNT, sizeof *workers);
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        assert_true(workers[i].hit_count > 0);
        assert_int_equal(workers[i].wrong_value_count, 0);
    }
    lookup_cache_release(&cache);
}

// Fills the entry of `state`, and returns whether it was filled before.
static bool fill_entry(struct unwind_cache *cache, const struct raw_user_state *state, uint32_t space)
{
    struct unwind_cache_entry *entry = unwind_cache_get_entry(cache, state, space);
    assert_non_null(entry);
    bool is_hit = entry->is_filled;
    entry->is_filled = true;
    return is_hit;
}

TEST(test_unwind_cache_key_covers_words_registers_space_and_parent)
{
    struct unwind_cache cache = {};
    struct raw_stack_word word = {};
    struct raw_user_state state = {.is_sparse = true, .stack_words = &word, .stack_word_count = 1},
                          parent_state = state;
    assert_false(fill_entry(&cache, &state, 0));
    assert_true(fill_entry(&cache, &state, 0));
    assert_false(fill_entry(&cache, &state, 1));
    memset(&word, 1, sizeof word);
    assert_false(fill_entry(&cache, &state, 0));
    state.registers[0]++;
    assert_false(fill_entry(&cache, &state, 0));
    state.parent_state = &parent_state;
    assert_false(fill_entry(&cache, &state, 0));
    assert_true(fill_entry(&cache, &state, 0));
    parent_state.is_sparse = false;
    assert_null(unwind_cache_get_entry(&cache, &state, 0));
    assert_null(unwind_cache_get_entry(&cache, &parent_state, 0));
    unwind_cache_release(&cache);
}

TEST(test_unwind_cache_evicts_when_full)
{
    struct unwind_cache cache = {};
    struct raw_user_state state = {.is_sparse = true, .stack_words = &(struct raw_stack_word){}, .stack_word_count = 1};
    for (uint32_t space = 0; space < 70000; space++)
        assert_false(fill_entry(&cache, &state, space));
    assert_true(fill_entry(&cache, &state, 69999));
    assert_false(fill_entry(&cache, &state, 0));
    unwind_cache_release(&cache);
}

RUN_CASES(CASE(test_lookup_cache_hits_only_for_an_identical_key),
          CASE(test_lookup_cache_evicts_only_from_a_full_bucket),
          CASE(test_lookup_cache_returns_no_torn_value_under_concurrent_writes),
          CASE(test_unwind_cache_key_covers_words_registers_space_and_parent), CASE(test_unwind_cache_evicts_when_full))
