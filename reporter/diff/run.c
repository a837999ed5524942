#include "reporter/diff/run.h"

#include "base/os/file.h"
#include "schema/model/module_origin.h"

#include <math.h>

// Sorts the names, and joins the distinct ones.
static const char *join_distinct_names(string_list *names, struct string_pool *strings)
{
    SCOPED_STRBUF(joined_names);
    ARRAY_SORT(names, string_compare_indirect);
    for (size_t i = 0; i < names->count; i++)
        if (!i || !string_equals(names->items[i], names->items[i - 1]))
            strbuf_append_item(&joined_names, ", ", names->items[i]);
    return string_pool_add(strings, strbuf_get_string(&joined_names));
}

// The same recording in another container, such as gzip, has other bytes but the same times and samples.
static uint64_t compute_content_key(const struct profile *profile)
{
    uint64_t key = profile->stacks.count;
    for (uint32_t id = 0; id < profile->events.count; id++)
        key += hash_string(profile->events.rows[id].name);
    for (uint32_t id = 0; id < profile->inputs.count; id++) {
        const struct input *input = &profile->inputs.rows[id];
        if (!input->clock_origin_ns)
            return 0;
        key += hash_combine(hash_combine(input->clock_origin_ns, input->elapsed_ns), hash_string(input->host));
    }
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        const struct total *total = &profile->totals.rows[id];
        uint64_t tid = (uint64_t)profile->threads.rows[profile->contexts.rows[total->context].thread].tid;
        uint64_t offset = total->stack < profile->stacks.count ? profile_get_leaf(profile, total)->offset : 0;
        key += hash_combine(tid, offset) * (total->samples + total->count);
    }
    return key;
}

void run_compute_identity(struct run *run, const struct loaded_profile *loaded_profile, struct string_pool *strings)
{
    const struct profile *profile = &loaded_profile->profile;
    SCOPED(array) string_list names = {};
    for (uint32_t id = 0; id < profile->events.count; id++)
        if (!role_is_derived(profile->events.rows[id].role))
            ARRAY_PUSH(&names, profile->events.rows[id].name);
    run->events = join_distinct_names(&names, strings);
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        if (*profile->inputs.rows[id].fingerprint)
            run->fingerprint_key += hash_string(profile->inputs.rows[id].fingerprint);
    run->content_key = compute_content_key(profile);
    SCOPED_STRBUF(warning);
    if (describe_unverified_modules(profile, &warning))
        run->unverified_warning = string_pool_add(strings, warning.bytes);
}

bool is_same_recording(const struct run *first_run, const struct run *second_run)
{
    return (first_run->fingerprint_key && first_run->fingerprint_key == second_run->fingerprint_key) ||
           (first_run->content_key && first_run->content_key == second_run->content_key);
}

// perf's modifiers end the name, as in "cycles:uP" and "cpu-clock/period=9/u". Returns the terminating "" if there are
// none.
static const char *find_event_modifiers(const char *name)
{
    const char *end = name + strlen(name), *start = end;
    while (start > name && strchr("ukhIGHpPSDWebRX", start[-1]))
        start--;
    return start > name && strchr(":/", start[-1]) ? start : end;
}

// The key identifies what the event counts and at which privilege levels. It ignores precision, period and clock
// source.
static const char *make_event_key(const struct event *event, bool is_time, struct string_pool *strings)
{
    const char *family = event->family, *modifiers = find_event_modifiers(family);
    bool has_user = strchr(modifiers, 'u'), has_kernel = strchr(modifiers, 'k');
    const char *scope = has_user != has_kernel ? has_user ? "user" : "kernel" : "all";
    if (!has_user && !has_kernel && strchr(modifiers, 'h'))
        scope = "hypervisor";
    if (is_time || event->role != ROLE_OTHER)
        return string_pool_format(strings, "role %u, %s", (unsigned)event->role, scope);
    size_t length = (size_t)(modifiers - family);
    return string_pool_format(strings, "%.*s, %s", (int)(length - (*modifiers && family[length - 1] == ':')), family,
                              scope);
}

static void inspect_events(struct run *run, const struct diff_input *input, size_t profile_index,
                           struct string_pool *strings)
{
    const struct value_types *value_types = input->value_types;
    SCOPED(array) string_list names = {};
    SCOPED(array) string_list keys = {};
    for (uint32_t id = 0; id < value_types->event_counts[profile_index]; id++) {
        const struct event *event = &input->profile_set->profiles[profile_index]->profile.events.rows[id];
        const id_list *value_type_ids = &value_types->value_types_by_event[profile_index][id];
        if (role_is_derived(event->role) || !value_type_ids->count || value_type_ids->items[0] != 0)
            continue;
        ARRAY_PUSH(&names, event->name);
        ARRAY_PUSH(&keys, make_event_key(event, value_types->list.items[0].is_time, strings));
    }
    run->measured_events = join_distinct_names(&names, strings);
    run->measured_key = join_distinct_names(&keys, strings);
}

static void add_symbol_usage(struct symbol_usage *usage, const struct grouping *grouping)
{
    if (!grouping_needs_code(grouping) || grouping == &groupings[BY_MODULE] || grouping == &groupings[BY_ADDRESS])
        return;
    usage->uses_names = true;
    usage->uses_lines |= grouping == &groupings[BY_SOURCE_FILE] || grouping == &groupings[BY_SOURCE_LINE];
}

static struct symbol_usage find_symbol_usage(const struct diff_input *input)
{
    const conditions *lists[] = {input->filters, input->hide_conditions, input->root_conditions, input->row_filters};
    struct symbol_usage usage = {};
    for (size_t i = 0; i < input->grouping->count; i++)
        add_symbol_usage(&usage, input->grouping->items[i]);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        ARRAY_EACH(condition, lists[i])
            add_symbol_usage(&usage, condition->grouping);
    usage.uses_inlines = usage.uses_names && !input->query_options->hides_inlines;
    return usage;
}

// Whether a caller's frame can decide the row of a sample, or whether the sample is selected.
static bool depends_on_callers(const struct diff_input *input)
{
    enum stack_mode mode = input->query_options->stack_mode;
    ARRAY_EACH(condition, input->filters)
        if (condition->is_on_any_frame)
            return true;
    return input->hide_conditions->count || input->root_conditions->count ||
           measure_traits[input->measure].selected_states || mode == STACK_USER_ONLY || mode == STACK_USER_PLUS_ONE;
}

struct stack_weight {
    uint64_t sample_count; // Before filters.
    double selected_share;
};

// Returns the coverage of each module id. With `includes_callers`, a sample counts once for each of its frames.
static struct module_coverage *compute_module_coverages(const struct profile *profile, struct stack_weight *weights,
                                                        bool includes_callers)
{
    struct module_coverage *modules = NEW_ARRAY(struct module_coverage, profile->modules.count);
    for (uint32_t id = profile->stacks.count; id-- > 0;) {
        const struct stack *stack = &profile->stacks.rows[id];
        struct stack_weight weight = weights[id];
        if (!weight.sample_count && weight.selected_share <= 0)
            continue;
        const struct location *location = &profile->locations.rows[stack->location];
        if (includes_callers && stack->caller != NO_ID) {
            weights[stack->caller].sample_count += weight.sample_count;
            weights[stack->caller].selected_share += weight.selected_share;
        }
        struct module_coverage *module = &modules[location->module];
        module->sample_count += weight.sample_count;
        module->named_count += location->level >= LEVEL_SYMBOLS ? weight.sample_count : 0;
        module->line_count += location->level >= LEVEL_LINES ? weight.sample_count : 0;
        module->inlined_count += profile->frames.rows[location->frame].inlined_into != NO_ID ? weight.sample_count : 0;
        module->selected_share += weight.selected_share;
    }
    return modules;
}

static void add_coverage(struct module_coverage *sum, const struct module_coverage *part)
{
    sum->sample_count += part->sample_count;
    sum->named_count += part->named_count;
    sum->line_count += part->line_count;
    sum->inlined_count += part->inlined_count;
    sum->selected_share = fmin(sum->selected_share + part->selected_share, 1);
}

static void add_modules(struct run *run, const struct profile *profile, const struct module_coverage *coverages,
                        struct string_pool *strings)
{
    SCOPED(id_table) ID_TABLE(struct module_coverage, symbol_status) coverages_by_name = {};
    // An unmapped address may belong to any module, so all code together is one more entry, named if it is mapped.
    struct module_coverage combined_coverage = {.name = string_pool_add(strings, "unmapped code"), .symbol_status = ""};
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        const struct module *module = &profile->modules.rows[id];
        struct module_coverage coverage = coverages[id];
        if (!coverage.sample_count || module->kind == MODULE_STACK_END)
            continue;
        uint64_t mapped_count = module->kind == MODULE_UNMAPPED ? 0 : coverage.sample_count;
        add_coverage(&combined_coverage, &(struct module_coverage){.sample_count = coverage.sample_count,
                                                                   .named_count = mapped_count,
                                                                   .selected_share = coverage.selected_share});
        if (!mapped_count)
            continue;
        struct module_coverage entry = {.name = string_pool_add(strings, module->name),
                                        .symbol_status = string_pool_add(strings, module->symbols.problem_kind),
                                        .is_file = module->kind != MODULE_ANONYMOUS && module->kind != MODULE_JIT_DUMP};
        add_coverage(ID_ROW(&coverages_by_name, &entry), &coverage);
    }
    for (uint32_t id = 0; id < coverages_by_name.count; id++)
        ARRAY_PUSH(&run->modules, coverages_by_name.rows[id]);
    ARRAY_PUSH(&run->modules, combined_coverage);
}

// Returns the selection's sum of the first metric. Unless `weights` is nullptr, adds each stack's part to its
// selected_share.
static struct sample_sum sum_selection(const struct diff_input *input, size_t profile_index,
                                       struct stack_weight *weights)
{
    const struct subset_side *side = &input->subset->sides[profile_index];
    size_t value_type_count = input->value_types->list.count;
    SCOPED(memory) struct sample_sum *sums = NEW_ARRAY(struct sample_sum, DIFF_SIDE_COUNT * value_type_count);
    const struct sample_sum *sum = &sums[profile_index * value_type_count];
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        uint64_t previous_value = sum->value;
        const struct sample_group *sample_group = &side->sample_groups.rows[id];
        value_types_accumulate(input->value_types, input->subset, (enum diff_side)profile_index, id,
                               sample_group->sample_sum, sums);
        if (weights)
            weights[side->loaded_profile->profile.totals.rows[sample_group->total].stack].selected_share +=
                (double)(sum->value - previous_value);
    }
    return *sum;
}

void run_inspect_selection(struct run *run, const struct diff_input *input, size_t profile_index,
                           struct string_pool *strings)
{
    const struct loaded_profile *loaded_profile = input->profile_set->profiles[profile_index];
    const struct profile *profile = &loaded_profile->profile;
    run->symbol_usage = loaded_profile->module_keys ? find_symbol_usage(input) : (struct symbol_usage){};
    SCOPED(memory)
    struct stack_weight *weights =
        run->symbol_usage.uses_names ? NEW_ARRAY(struct stack_weight, profile->stacks.count) : nullptr;
    struct sample_sum selected_sum = sum_selection(input, profile_index, weights);
    inspect_events(run, input, profile_index, strings);
    run->has_selected_samples = selected_sum.sample_count || selected_sum.value;
    run->loss = sample_loss_estimate(profile, strings);
    run->selected_sample_count = selected_sum.sample_count;
    run->modules.count = 0;
    if (!weights)
        return;
    for (uint32_t id = 0; id < profile->stacks.count; id++)
        weights[id].selected_share /= fmax((double)selected_sum.value, 1);
    for (uint32_t id = 0; id < profile->totals.count; id++)
        if (input->subset->sides[profile_index].is_selected[id])
            weights[profile->totals.rows[id].stack].sample_count += profile->totals.rows[id].samples;
    SCOPED(memory)
    struct module_coverage *coverages = compute_module_coverages(profile, weights, depends_on_callers(input));
    add_modules(run, profile, coverages, strings);
}

double run_get_loss_ratio(const struct run *run)
{
    return run->loss.sample_count / fmax((double)run->selected_sample_count, 1);
}

const char *run_list_get_common_events(const run_list *runs)
{
    const char *common_events = nullptr;
    size_t highest_count = 0;
    RUNS_EACH_INCLUDED(run, runs)
    {
        size_t count = 0;
        RUNS_EACH_INCLUDED(other_run, runs)
        count += other_run->events == run->events;
        common_events = count > highest_count ? run->events : common_events;
        highest_count = MAX(highest_count, count);
    }
    return common_events;
}

void run_list_release(run_list *runs)
{
    ARRAY_EACH(run, runs) {
        descriptor_cleanup(&run->scratch_fd);
        error_destroy(run->exclusion_error);
        array_cleanup(&run->modules);
    }
    array_cleanup(runs);
}
