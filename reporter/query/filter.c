#include "reporter/query/filter.h"

#include "base/cli/options.h"
#include "schema/model/openmp.h"

#include <strings.h>

static const struct stack_key {
    const char *name, *title;
    enum grouping_id grouping;
} stack_keys[] = {{"function-stack", "Function Stack", BY_FUNCTION},
                  {"module-stack", "Module Stack", BY_MODULE},
                  {"source-file-stack", "Source File Stack", BY_SOURCE_FILE}};

void filter_list_keys(const struct grouping_registry *registry, string_list *keys)
{
    grouping_registry_list_names(registry, keys);
    for (size_t i = 0; i < COUNT_OF(stack_keys); i++)
        ARRAY_PUSH(keys, stack_keys[i].name);
}

static bool matches_name_or_title(const char *key, const char *name, const char *title)
{
    return strcasecmp(key, name) == 0 || strcasecmp(key, title) == 0;
}

[[nodiscard]] static struct error *find_key(const struct grouping_registry *registry, const char *key,
                                            struct condition *condition)
{
    ARRAY_EACH(grouping, &registry->groupings) {
        if (matches_name_or_title(key, (*grouping)->name, (*grouping)->title)) {
            condition->grouping = *grouping;
            return nullptr;
        }
    }
    for (size_t i = 0; i < COUNT_OF(stack_keys); i++) {
        if (matches_name_or_title(key, stack_keys[i].name, stack_keys[i].title)) {
            condition->grouping = &groupings[stack_keys[i].grouping];
            condition->is_on_any_frame = true;
            return nullptr;
        }
    }
    SCOPED(array) string_list keys = {};
    filter_list_keys(registry, &keys);
    return error_new_unknown_word("filter key", key, &keys);
}

struct error *filter_parse_conditions(const struct grouping_registry *registry, const string_list *filters,
                                      conditions *out_conditions)
{
    ARRAY_EACH(filter, filters) {
        const char *equals_sign = strchr(*filter, '=');
        if (!equals_sign)
            return error_new_usage("-filter needs KEY=VALUE or KEY!=VALUE, not '%s'", *filter);
        struct condition condition = {.is_negated = equals_sign > *filter && equals_sign[-1] == '!',
                                      .pattern = equals_sign + 1};
        size_t length = (size_t)(equals_sign - *filter) - condition.is_negated;
        if (length && (*filter)[length - 1] == ' ') { // As in "module = app".
            length--;
            condition.pattern += *condition.pattern == ' ';
        }
        SCOPED(memory) char *key = string_format("%.*s", (int)length, *filter);
        TRY(find_key(registry, resolve_grouping_alias(key), &condition));
        ARRAY_PUSH(out_conditions, condition);
    }
    return nullptr;
}

struct error *filter_parse_hide_patterns(const string_list *patterns, conditions *out_conditions)
{
    ARRAY_EACH(pattern, patterns) {
        const char *equals_sign = strchr(*pattern, '=');
        if (!equals_sign)
            return error_new_usage("-hide needs KEY=PATTERN, such as 'function=std::*', not '%s'", *pattern);
        bool has_space = equals_sign > *pattern && equals_sign[-1] == ' ';
        SCOPED(memory) char *key = string_format("%.*s", (int)(equals_sign - *pattern) - has_space, *pattern);
        SCOPED(array) string_list names = {};
        size_t index;
        for (size_t i = 0; i < COUNT_OF(stack_keys); i++)
            ARRAY_PUSH(&names, groupings[stack_keys[i].grouping].name);
        TRY(find_row_by_name("-hide key", resolve_grouping_alias(key), names.items, names.count, sizeof *names.items,
                             &index));
        ARRAY_PUSH(out_conditions,
                   (struct condition){.grouping = &groupings[stack_keys[index].grouping],
                                      .pattern = equals_sign + 1 + (has_space && equals_sign[1] == ' ')});
    }
    return nullptr;
}

static const char *skip_utf8_character(const char *text)
{
    while ((*++text & 0xc0) == 0x80)
        continue;
    return text;
}

// fnmatch is unsuitable: names contain brackets, and its ? matches one byte unless a UTF-8 locale is set.
bool matches_wildcard(const char *pattern, const char *text)
{
    const char *after_star = nullptr, *retry_position = nullptr;
    while (*text) {
        bool is_escape = *pattern == '\\' && pattern[1] && strchr("*?\\", pattern[1]);
        if (*pattern == '*') {
            after_star = ++pattern;
            retry_position = text;
        } else if (*pattern == '?') {
            pattern++;
            text = skip_utf8_character(text);
        } else if (pattern[is_escape] == *text) {
            pattern += 1 + is_escape;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = retry_position = skip_utf8_character(retry_position);
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static bool matches_any_alias(const struct function *function, const char *pattern)
{
    SCOPED(memory) char *aliases = string_copy(function->aliases);
    char *remaining_aliases = aliases;
    for (const char *alias; (alias = strsep(&remaining_aliases, "\n")) && remaining_aliases;)
        if (matches_wildcard(pattern, alias))
            return true;
    return false;
}

static bool cell_matches_pattern(struct cell cell, const char *pattern)
{
    SCOPED_STRBUF(text);
    cell_append_text(&text, &cell, NUMBERS_MACHINE_READABLE);
    return matches_wildcard(pattern, strbuf_get_string(&text));
}

bool filter_matches_sample(const struct grouping *grouping, const struct sample_ref *sample_ref, const char *pattern)
{
    if (cell_matches_pattern(grouping_get_cell(grouping, sample_ref), pattern))
        return true;
    struct cell alternate_cell = grouping->get_alternate_cell ? grouping->get_alternate_cell(sample_ref) : UNKNOWN_CELL;
    if (alternate_cell.kind != CELL_UNKNOWN && cell_matches_pattern(alternate_cell, pattern))
        return true;
    return grouping->has_aliases && matches_any_alias(sample_ref_get_function(sample_ref), pattern);
}

bool filter_matches_value(const struct loaded_profile *loaded_profile, struct value value, const char *pattern)
{
    if (cell_matches_pattern(make_value_cell(loaded_profile, value), pattern))
        return true;
    char *conditions_end;
    uint64_t number = strtoull(pattern, &conditions_end, strcasestr(pattern, "0x") ? 16 : 10);
    return value.form != VALUE_ABSENT && value.form != VALUE_TEXT && conditions_end > pattern && !*conditions_end &&
           number == value.number;
}

constexpr int MATCH_INCLUDE = 1;
constexpr int MATCH_EXCLUDE = 2;

static bool is_same_key(const struct condition *a, const struct condition *b)
{
    return a->grouping == b->grouping && a->is_on_any_frame == b->is_on_any_frame &&
           a->matches_row_name == b->matches_row_name;
}

static bool parent_matches_pattern(const struct sample_ref *sample_ref, const char *pattern)
{
    const struct profile *profile = &sample_ref->loaded_profile->profile;
    const struct frame *frame = &profile->frames.rows[frame_find_source_function(profile, sample_ref->frame)];
    for (int is_full = 0; is_full < 2; is_full++) {
        SCOPED_STRBUF(name);
        if (!openmp_append_parent_name(&profile->functions.rows[frame->function], is_full, &name))
            return false;
        if (matches_wildcard(pattern, strbuf_get_string(&name)))
            return true;
    }
    return false;
}

static bool matches_function_or_parent(const struct condition *condition, const struct sample_ref *sample_ref)
{
    return filter_matches_sample(condition->grouping, sample_ref, condition->pattern) ||
           (condition->includes_regions && parent_matches_pattern(sample_ref, condition->pattern));
}

bool condition_matches_sample(const struct condition *condition, const struct sample_ref *sample_ref)
{
    struct sample_ref original_ref = *sample_ref;
    if (original_ref.loaded_profile->unmatched_profile && !condition->matches_row_name)
        original_ref.loaded_profile = original_ref.loaded_profile->unmatched_profile;
    return matches_function_or_parent(condition, &original_ref);
}

bool evaluate_conditions(const struct condition *condition_list, size_t count, const struct sample_ref *sample_ref)
{
    for (size_t i = 0; i < count; i++) {
        bool is_satisfied = condition_list[i].is_negated && !condition_matches_sample(&condition_list[i], sample_ref);
        for (size_t other_index = 0; other_index < count && !is_satisfied && !condition_list[i].is_negated;
             other_index++)
            is_satisfied = condition_list[other_index].grouping == condition_list[i].grouping &&
                           !condition_list[other_index].is_negated &&
                           condition_matches_sample(&condition_list[other_index], sample_ref);
        if (!is_satisfied)
            return false;
    }
    return true;
}

static uint8_t get_match_flags(struct filter_evaluator *evaluator, struct sample_ref sample_ref)
{
    if (sample_ref.loaded_profile->unmatched_profile && !evaluator->first_condition->matches_row_name)
        sample_ref.loaded_profile = sample_ref.loaded_profile->unmatched_profile;
    uint32_t previous_count = evaluator->cache.count;
    // Functions of the same name in two modules may have different aliases, so the cache key includes the module.
    const struct grouping *cache_grouping = evaluator->first_condition->grouping->has_aliases
                                                ? &groupings[BY_FUNCTION]
                                                : evaluator->first_condition->grouping;
    uint64_t key = grouping_get_key(cache_grouping, &sample_ref);
    struct filter_cache_entry *entry = ID_ROW(&evaluator->cache, &(struct filter_cache_entry){key, 0});
    if (evaluator->cache.count == previous_count)
        return entry->match_flags;
    for (const struct condition *condition = evaluator->first_condition; condition < evaluator->conditions_end;
         condition++)
        if (is_same_key(condition, evaluator->first_condition) && matches_function_or_parent(condition, &sample_ref))
            entry->match_flags |= condition->is_negated ? MATCH_EXCLUDE : MATCH_INCLUDE;
    return entry->match_flags;
}

// Each callsite's flags include those of its callers.
static uint8_t *compute_callsite_match_flags(struct filter_evaluator *evaluator, struct callsite_tree *tree)
{
    callsite_tree_build(tree);
    uint8_t *match_flags = NEW_ARRAY(uint8_t, tree->callsites.count);
    for (size_t id = 0; id < tree->callsites.count; id++) {
        const struct callsite *callsite = &tree->callsites.items[id];
        match_flags[id] = get_match_flags(
            evaluator, (struct sample_ref){tree->loaded_profile, callsite->location, callsite->frame, NO_ID, NO_ID});
        match_flags[id] |= callsite->caller == NO_ID ? 0 : match_flags[callsite->caller];
    }
    return match_flags;
}

bool filter_evaluator_init(struct filter_evaluator *evaluator, const struct condition *all_conditions, size_t count,
                           size_t index, struct callsite_tree *callsites)
{
    *evaluator = (struct filter_evaluator){
        .first_condition = all_conditions + index, .conditions_end = all_conditions + count, .callsites = callsites};
    for (const struct condition *condition = all_conditions; condition < evaluator->conditions_end; condition++) {
        if (!is_same_key(condition, evaluator->first_condition))
            continue;
        if (condition < evaluator->first_condition)
            return false;
        if (!condition->is_negated)
            evaluator->required_flags = MATCH_INCLUDE;
    }
    if (evaluator->first_condition->is_on_any_frame)
        evaluator->callsite_flags = compute_callsite_match_flags(evaluator, callsites);
    return true;
}

// Under wall time, a wait's leaf is a synthetic frame for the thread state. The waiting function must match too.
static uint8_t get_waiter_match_flags(struct filter_evaluator *evaluator, struct sample_ref sample_ref, uint32_t total)
{
    const struct callsite_tree *tree = evaluator->callsites;
    const struct profile *profile = &tree->loaded_profile->profile;
    if (!tree->appends_state_frames || !evaluator->first_condition->grouping->is_code ||
        !role_is_state(profile_get_total_role(profile, &profile->totals.rows[total])))
        return 0;
    uint32_t waiter = tree->callsites.items[tree->callsite_by_total[total]].caller;
    if (waiter == NO_ID || sample_ref.location < tree->loaded_profile->first_state_location)
        return 0;
    sample_ref.location = tree->callsites.items[waiter].location;
    sample_ref.frame = tree->callsites.items[waiter].frame;
    return get_match_flags(evaluator, sample_ref);
}

bool filter_evaluator_accepts_sample(struct filter_evaluator *evaluator, struct sample_ref sample_ref, uint32_t total)
{
    if (evaluator->callsite_flags)
        return evaluator->callsite_flags[evaluator->callsites->callsite_by_total[total]] == evaluator->required_flags;
    return (get_match_flags(evaluator, sample_ref) | get_waiter_match_flags(evaluator, sample_ref, total)) ==
           evaluator->required_flags;
}

void filter_evaluator_release(struct filter_evaluator *evaluator)
{
    free(evaluator->callsite_flags);
    id_table_release(&evaluator->cache.table);
}
