#include "reporter/query/match/lambdas.h"

constexpr int SHIFTED_GROUP_LIMIT = 64;

#define EACH_UNRESOLVED(entry, range)                                                     \
    for (struct positional_function *entry = (range).first; entry < (range).end; entry++) \
        if (!entry->is_resolved)

static void pair_functions(struct positional_function *target, struct positional_function *baseline)
{
    baseline->key = target->key;
    target->is_resolved = baseline->is_resolved = true;
}

// If a function's lambda count is unchanged, lambdas are paired by ordinal, which also counts the unsampled ones.
static void pair_by_order(struct function_range target, struct function_range baseline)
{
    EACH_UNRESOLVED(baseline_entry, baseline)
    EACH_UNRESOLVED(target_entry, target)
    if (baseline_entry->order && baseline_entry->order == target_entry->order && !baseline_entry->is_resolved)
        pair_functions(target_entry, baseline_entry);
    for (struct positional_function *baseline_entry = baseline.first; baseline_entry < baseline.end; baseline_entry++)
        for (struct positional_function *target_entry = target.first; target_entry < target.end; target_entry++)
            if (baseline_entry->order && baseline_entry->order >> 32 == target_entry->order >> 32)
                baseline_entry->is_resolved = target_entry->is_resolved = true;
}

static struct positional_function *find_unresolved_at_line(struct function_range target, uint64_t line)
{
    EACH_UNRESOLVED(target_entry, target)
    if (target_entry->line == line)
        return target_entry;
    return nullptr;
}

// Pairs the remaining lambdas by the line shift that produces the most pairs.
static void pair_by_shift(struct function_range target, struct function_range baseline)
{
    int64_t best_shift = 0;
    size_t best_count = 0;
    EACH_UNRESOLVED(anchor, baseline)
    {
        EACH_UNRESOLVED(target_entry, target)
        {
            int64_t shift = (int64_t)(target_entry->line - anchor->line);
            size_t match_count = 0;
            EACH_UNRESOLVED(baseline_entry, baseline)
            match_count += find_unresolved_at_line(target, baseline_entry->line + (uint64_t)shift) != nullptr;
            if (match_count > best_count || (match_count == best_count && llabs(shift) < llabs(best_shift))) {
                best_shift = shift;
                best_count = match_count;
            }
        }
    }
    EACH_UNRESOLVED(baseline_entry, baseline)
    {
        struct positional_function *counterpart =
            find_unresolved_at_line(target, baseline_entry->line + (uint64_t)best_shift);
        if (counterpart)
            pair_functions(counterpart, baseline_entry);
    }
}

void pair_lambdas(struct function_range target, struct function_range baseline)
{
    ptrdiff_t target_count = target.end - target.first, baseline_count = baseline.end - baseline.first;
    bool is_small = MAX(target_count, baseline_count) <= SHIFTED_GROUP_LIMIT;
    if (!is_small && target_count != baseline_count)
        return;
    EACH_UNRESOLVED(baseline_entry, baseline)
    baseline_entry->key = ~baseline_entry->key;
    if (is_small)
        pair_by_order(target, baseline);
    for (ptrdiff_t i = 0; target_count == baseline_count && i < baseline_count; i++)
        if (!target.first[i].is_resolved && !baseline.first[i].is_resolved)
            pair_functions(&target.first[i], &baseline.first[i]);
    if (is_small)
        pair_by_shift(target, baseline);
}

uint64_t strip_lambda_lines(const char *name, struct strbuf *out)
{
    uint64_t line = 0;
    for (const char *lambda, *colon; (lambda = strstr(name, "{lambda"));) {
        const char *end = lambda + strcspn(lambda, "}");
        colon = memrchr(lambda, ':', (size_t)(end - lambda));
        strbuf_append_bytes(out, name, (size_t)((colon ? colon : end) - name));
        if (colon) {
            char *suffix;
            line = (uint64_t)(uint32_t)strtoul(colon + 1, &suffix, 10) << 10;
            line += *suffix == '#' ? strtoul(suffix + 1, nullptr, 10) % 1024 : 0;
        }
        name = end;
    }
    strbuf_append(out, name);
    return line;
}
