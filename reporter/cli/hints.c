#include "reporter/cli/hints.h"

#include "base/cli/options.h"
#include "reporter/query/stack_truncation.h"

constexpr int SUGGESTION_LIMIT = 5;
constexpr int TRUNCATED_PERCENT_THRESHOLD = 10;

struct name_search {
    const struct condition *condition;
    ID_SET(uint64_t) seen_keys;
    struct string_pool strings;
    string_list similar_names;
    bool is_matched;
};

static void check_name_candidate(struct name_search *search, struct sample_ref sample)
{
    const struct grouping *grouping = search->condition->grouping;
    uint32_t seen_count = search->seen_keys.count;
    if (search->is_matched ||
        ID_INTERN(&search->seen_keys, &(uint64_t){grouping_get_key(grouping, &sample)}) < seen_count)
        return;
    search->is_matched |= condition_matches_sample(search->condition, &sample);
    SCOPED_STRBUF(name);
    struct cell cell = grouping_get_cell(grouping, &sample);
    cell_append_text(&name, &cell, NUMBERS_MACHINE_READABLE);
    const char *text = strbuf_get_string(&name), *pattern = search->condition->pattern;
    if ((strcasestr(text, pattern) || is_similar_word(pattern, text)) && string_pool_add_new(&search->strings, text))
        ARRAY_PUSH(&search->similar_names, string_pool_add(&search->strings, text));
}

static void search_profile_names(struct name_search *search, struct subset_side *side)
{
    const struct loaded_profile *loaded_profile = side->loaded_profile;
    const struct profile *profile = &loaded_profile->profile;
    if (!search->condition->grouping->is_code) {
        for (uint32_t id = 0; id < profile->totals.count; id++) {
            const struct total *total = &profile->totals.rows[id];
            check_name_candidate(search, (struct sample_ref){loaded_profile, NO_ID, NO_ID, total->context, NO_ID,
                                                             &side->callsites, total});
        }
        return;
    }
    for (uint32_t id = 0; id < profile->locations.count; id++)
        for (uint32_t frame_id = profile->locations.rows[id].frame; frame_id != NO_ID;
             frame_id = profile->frames.rows[frame_id].inlined_into)
            check_name_candidate(search, (struct sample_ref){loaded_profile, id, frame_id, NO_ID, NO_ID});
}

static int compare_lengths(const void *left_item, const void *right_item)
{
    const char *a = *(const char *const *)left_item, *b = *(const char *const *)right_item;
    return strlen(a) != strlen(b) ? COMPARE(strlen(a), strlen(b)) : strcmp(a, b);
}

static void warn_if_pattern_unmatched(const struct report_context *context, const struct condition *condition,
                                      bool is_sole_cause)
{
    if (condition->is_negated || condition->grouping->is_per_sample)
        return;
    struct name_search search = {.condition = condition};
    SCOPED_STRBUF(names);
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        search_profile_names(&search, &context->subset.sides[side]);
    ARRAY_SORT(&search.similar_names, compare_lengths);
    for (size_t i = 0; i < MIN(search.similar_names.count, SUGGESTION_LIMIT); i++)
        strbuf_appendf(&names, "%s%.120s", i ? ", " : "; near it: ", search.similar_names.items[i]);
    if (!search.is_matched)
        console_log(context->console, MESSAGE_WARNING,
                    "no %s is named '%s'%s%s. A value must match whole, and * stands for any text",
                    condition->grouping->name, condition->pattern, strbuf_get_string(&names),
                    search.similar_names.count > SUGGESTION_LIMIT ? ", ..." : "");
    else if (is_sole_cause && condition->grouping == &groupings[BY_FUNCTION] && !condition->is_on_any_frame)
        console_log(context->console, MESSAGE_WARNING,
                    "if '%s' has no time of its own, -filter function-stack= keeps the samples of what it calls",
                    condition->pattern);
    id_table_release(&search.seen_keys.table);
    string_pool_release(&search.strings);
    free(search.similar_names.items);
}

void warn_about_unmatched_patterns(const struct report_context *context)
{
    bool is_empty = true;
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        is_empty &= subset_is_empty(&context->subset.sides[side]);
    const conditions *other_conditions[] = {&context->hide_conditions, &context->root_conditions,
                                            &context->row_filters};
    ARRAY_EACH(condition, &context->conditions)
        warn_if_pattern_unmatched(context, condition, is_empty && context->conditions.count == 1);
    for (size_t i = 0; i < COUNT_OF(other_conditions); i++)
        ARRAY_EACH(condition, other_conditions[i])
            warn_if_pattern_unmatched(context, condition, false);
}

void warn_about_truncated_stacks(const struct report_context *context, enum diff_side side_index)
{
    const struct subset_side *side = &context->subset.sides[side_index];
    struct stack_truncation_stats truncated_stacks = compute_stack_truncation_stats(&context->subset, side_index);
    if (truncated_stacks.percent >= TRUNCATED_PERCENT_THRESHOLD)
        console_log(context->console, MESSAGE_WARNING,
                    "%.0f%% of the stacks in %s are cut short, most often in %s, so callers get too little time; %s",
                    truncated_stacks.percent, side->loaded_profile->name, truncated_stacks.module,
                    truncated_stacks.hint);
}
