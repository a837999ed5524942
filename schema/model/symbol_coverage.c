#include "schema/model/symbol_coverage.h"

// Reaching a total's leaf takes two dependent cache misses, so both rows are prefetched ahead of the loop.
static void prefetch_leaves(const struct profile *profile, uint32_t id)
{
    constexpr int LOCATION_PREFETCH_DISTANCE = 16;
    constexpr int STACK_PREFETCH_DISTANCE = 32;
    if (profile->totals.count - id <= STACK_PREFETCH_DISTANCE)
        return;
    __builtin_prefetch(&profile->stacks.rows[profile->totals.rows[id + STACK_PREFETCH_DISTANCE].stack]);
    __builtin_prefetch(profile_get_leaf(profile, &profile->totals.rows[id + LOCATION_PREFETCH_DISTANCE]));
}

struct coverage coverage_create(const struct profile *profile, const char *unit)
{
    struct coverage coverage = {.modules = NEW_ARRAY(struct module_coverage, profile->modules.count), .unit = unit};
    coverage.profile = profile;
    for (uint32_t id = 0; id < profile->functions.count && !coverage.function_samples; id++)
        if (*profile->functions.rows[id].folded_names)
            coverage.function_samples = NEW_ARRAY(uint64_t, profile->functions.count);
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.rows[id];
        if (location->is_data)
            continue;
        struct module_coverage *module = &coverage.modules[location->module];
        module->is_on_a_stack = true;
        module->level = MAX(module->level, location->level);
    }
    return coverage;
}

void coverage_add(struct coverage *coverage, const struct location *location, uint64_t count)
{
    uint64_t named_count = location->level >= LEVEL_SYMBOLS ? count : 0;
    coverage->modules[location->module].samples += count;
    coverage->modules[location->module].named_samples += named_count;
    coverage->samples += count;
    coverage->named_samples += named_count;
    if (!coverage->function_samples || location->frame == NO_ID)
        return;
    // An inlined copy of a folded function is not shared, so only the outermost function counts.
    const struct frame *frames = coverage->profile->frames.rows, *frame = &frames[location->frame];
    while (frame->inlined_into != NO_ID)
        frame = &frames[frame->inlined_into];
    coverage->function_samples[frame->function] += count;
}

struct coverage coverage_compute(const struct profile *profile, const uint64_t *samples)
{
    struct coverage coverage = coverage_create(profile, "samples");
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        prefetch_leaves(profile, id);
        if (role_is_derived(profile_get_total_role(profile, &profile->totals.rows[id])))
            continue;
        coverage_add(&coverage, profile_get_leaf(profile, &profile->totals.rows[id]),
                     samples ? samples[id] : profile->totals.rows[id].samples);
    }
    return coverage;
}

void coverage_release(struct coverage *coverage)
{
    memory_cleanup(&coverage->modules);
    memory_cleanup(&coverage->function_samples);
}

const char *coverage_describe_problem(const struct profile *profile, const struct coverage *coverage, uint32_t id,
                                      struct strbuf *detail)
{
    const struct module *module = &profile->modules.rows[id];
    const struct module_coverage *module_coverage = &coverage->modules[id];
    const char *kind = module->symbols.problem_kind, *problem = module->symbols.problem;
    if (!module_coverage->is_on_a_stack || module->kind == MODULE_STACK_END)
        return nullptr;
    if (module->kind == MODULE_UNMAPPED) {
        kind = module_coverage->samples ? KIND_NAME(UNMAPPED) : "";
        problem = "No recorded mapping holds these addresses; the mapping records were lost or never made.";
    } else if (!*kind && !module->symbols.verification) {
        kind = KIND_NAME(DEFERRED);
        problem = "Its symbols were not resolved yet. Run finalize -r on this result.";
    }
    if (!*kind)
        return nullptr;
    strbuf_appendf(detail, "%.1f%% of %s. %s", compute_percent(module_coverage->samples, coverage->samples),
                   coverage->unit, problem);
    return kind;
}
