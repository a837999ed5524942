#include "reporter/query/match/moved_loops.h"

#include "schema/model/loops.h"

constexpr int GROUP_LIMIT = 1024;

uint64_t strip_loop_position(const char *name, struct strbuf *out)
{
    struct loop_name loop_name;
    if (!loop_name_parse(name, &loop_name) || !loop_name.position)
        return 0;
    strbuf_appendf(out, "%s%s", loop_name.has_line ? LOOP_AT_LINE : LOOP_AT_ADDRESS, loop_name.function_name);
    return loop_name.position;
}

// Loops that a collector named have no ordinal. They count as shifted if the counts are equal and all have one offset.
static uint64_t find_common_shift(struct function_range target, struct function_range baseline)
{
    uint64_t shift = target.first->line - baseline.first->line;
    bool is_common = target.end - target.first == baseline.end - baseline.first;
    for (ptrdiff_t i = 0; is_common && i < target.end - target.first; i++)
        is_common = !(target.first[i].order && baseline.first[i].order) &&
                    target.first[i].line - baseline.first[i].line == shift;
    return is_common ? shift : 0;
}

// If a function's loop count is unchanged, loops are paired by ordinal, which also counts the unsampled ones.
static bool is_same_loop(const struct positional_function *target_entry,
                         const struct positional_function *baseline_entry, uint64_t shift)
{
    if (baseline_entry->order && baseline_entry->order >> 32 == target_entry->order >> 32)
        return baseline_entry->order == target_entry->order;
    return baseline_entry->line + shift == target_entry->line;
}

void pair_loops(struct function_range target, struct function_range baseline)
{
    if (target.end - target.first > GROUP_LIMIT)
        return;
    uint64_t shift = find_common_shift(target, baseline);
    for (struct positional_function *baseline_entry = baseline.first; baseline_entry < baseline.end; baseline_entry++) {
        baseline_entry->key = ~baseline_entry->key;
        for (struct positional_function *target_entry = target.first;
             target_entry < target.end && !baseline_entry->is_resolved; target_entry++) {
            if (!target_entry->is_resolved && is_same_loop(target_entry, baseline_entry, shift)) {
                baseline_entry->key = target_entry->key;
                baseline_entry->is_resolved = target_entry->is_resolved = true;
            }
        }
    }
}
