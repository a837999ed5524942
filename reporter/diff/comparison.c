#include "reporter/diff/comparison.h"

#include "reporter/diff/outliers.h"

static void add_profile_runs(struct comparison *comparison, const struct diff_input *input)
{
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        const struct loaded_profile *loaded_profile = input->profile_set->profiles[side];
        ARRAY_PUSH(&comparison->runs, (struct run){.name = loaded_profile->name, .side = side, .scratch_fd = -1});
        run_compute_identity(&ARRAY_LAST(&comparison->runs), loaded_profile, &comparison->strings);
        run_inspect_selection(&ARRAY_LAST(&comparison->runs), input, side, &comparison->strings);
    }
}

void comparison_check_results(struct comparison *comparison, const struct diff_input *input)
{
    add_profile_runs(comparison, input);
    check_comparability(&comparison->runs, get_change_threshold(-1), &comparison->findings);
}

struct error *comparison_compare_results(struct comparison *comparison, const struct diff_input *input,
                                         const struct aggregate *rows, double gate_percent)
{
    struct profile_diff *diff = &comparison->diff;
    add_profile_runs(comparison, input);
    diff->series.is_single_pair = true;
    double scales[DIFF_SIDE_COUNT];
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++)
        scales[side] = profile_diff_add_run(diff, input, rows, side, &comparison->runs.items[side], side);
    // Both profiles are in memory, so the stack queries run only if a significant row needs an explanation.
    if (series_has_significant_pair(&diff->series))
        TRY(moves_collect_links(&diff->moves, input, DIFF_TARGET, scales));
    comparison_finish(comparison, input->grouping, gate_percent);
    return nullptr;
}

void comparison_finish(struct comparison *comparison, const struct grouping_list *grouping, double gate_percent)
{
    struct profile_diff *diff = &comparison->diff;
    profile_diff_finish(diff);
    check_comparability(&comparison->runs, get_change_threshold(gate_percent), &comparison->findings);
    if (grouping_list_contains(grouping, BY_PROCESS_ID) || grouping_list_contains(grouping, BY_THREAD_ID) ||
        grouping_list_contains(grouping, BY_INPUT))
        diff_findings_add(
            &comparison->findings, FINDING_UNMATCHED_ROWS, false,
            "ids and inputs differ from run to run, so their rows do not match; group by process or thread");
    find_outliers(&comparison->runs, diff, grouping, &comparison->findings);
    if (diff->run_counts[DIFF_BASELINE])
        gate_evaluate(diff, gate_percent, &comparison->findings, &comparison->gate);
}

void comparison_release(struct comparison *comparison)
{
    run_list_release(&comparison->runs);
    profile_diff_release(&comparison->diff);
    diff_findings_release(&comparison->findings);
    gate_release(&comparison->gate);
    string_pool_release(&comparison->strings);
}
