#include "formats/vtune/trace/forks.h"

// A delta record of a few bytes can describe a deep stack, so time and memory need limits.
constexpr int WORDS_PER_STACK_LIMIT = 1 << 12;
constexpr int WORD_LIMIT = 1 << 22;

void trace_forks_add(struct trace_forks *forks, uint64_t id, uint64_t ticks, const struct trace_stack *stack)
{
    size_t word_count = MIN(stack->words.count, WORDS_PER_STACK_LIMIT),
           size = word_count * sizeof(struct raw_stack_word);
    const void *innermost_words =
        word_count ? (const void *)(stack->words.items + stack->words.count - word_count) : "";
    bool is_complete = stack->is_complete && word_count == stack->words.count;
    struct hash128 hash_inputs[] = {
        hash128_compute(innermost_words, size), {stack->ip, stack->sp}, {stack->frame_pointer, is_complete}};
    struct trace_fork_stack row = {hash128_compute(hash_inputs, sizeof hash_inputs), *stack};
    uint32_t stack_id = ID_FIND(&forks->stacks, &row);
    if (stack_id == NO_ID) {
        if (forks->word_count > WORD_LIMIT)
            return;
        forks->word_count += word_count + 1;
        row.stack.is_complete = is_complete;
        row.stack.decoded_words = (trace_words){};
        row.stack.words = (trace_words){.count = word_count};
        if (word_count)
            row.stack.words.items = memcpy(arena_allocate(&forks->arena, size), innermost_words, size);
        stack_id = ID_INTERN(&forks->stacks, &row);
    }
    ARRAY_PUSH(&forks->list, (struct trace_fork){id, ticks, stack_id});
}

static int compare_forks(const void *left, const void *right)
{
    const struct trace_fork *a = left, *b = right;
    return a->id != b->id ? COMPARE(a->id, b->id) : COMPARE(a->ticks, b->ticks);
}

void trace_forks_sort(struct trace_forks *forks)
{
    ARRAY_SORT(&forks->list, compare_forks);
}

const struct trace_stack *trace_forks_find(const struct trace_forks *forks, uint64_t id, uint64_t ticks)
{
    const struct trace_fork *entries = forks->list.items;
    size_t first = id ? ARRAY_UPPER_BOUND(&forks->list, id - 1) : 0, end = ARRAY_UPPER_BOUND(&forks->list, id);
    if (first == end)
        return nullptr;
    while (end - first > 1) {
        size_t middle = first + (end - first) / 2;
        if (entries[middle].ticks <= ticks)
            first = middle;
        else
            end = middle;
    }
    return &forks->stacks.rows[entries[first].stack].stack;
}

void trace_forks_release(struct trace_forks *forks)
{
    array_cleanup(&forks->list);
    id_table_release(&forks->stacks.table);
    arena_release(&forks->arena);
}
