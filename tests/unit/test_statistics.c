// The test between repeated runs, and how often the gate is right in a seeded simulation.
#include "base/cli/json.h"
#include "reporter/diff/gate.h"
#include "reporter/diff/sampling_noise.h"
#include "reporter/output/shorten.h"
#include "tests/support/harness.h"

#include <math.h>

constexpr int FUNCTION_COUNT = 200;
constexpr int RUN_COUNT = 8;
constexpr int TRIAL_COUNT = 400;
constexpr int SAMPLE_COUNT = 10000;
constexpr double VARIATION = 0.05;
constexpr int GATE_PERCENT = 2;
constexpr double HOT_SHARE = 0.2;

TEST(test_t_distribution_agrees_with_its_tables)
{
    static const struct {
        double degrees, p_value, t;
    } reference_values[] = {{1, 0.05, 12.7062}, {2, 0.05, 4.3027},   {7, 0.05, 2.3646},   {14, 0.01, 2.9768},
                            {5, 0.5, 0.7267},   {30, 0.001, 3.6460}, {1e5, 0.05, 1.9600}, {1, 0.001, 636.6192}};
    for (size_t i = 0; i < COUNT_OF(reference_values); i++) {
        assert_near(compute_student_t_quantile(reference_values[i].p_value, reference_values[i].degrees),
                    reference_values[i].t, 1e-4);
        assert_near(compute_student_t_p_value(-reference_values[i].t, reference_values[i].degrees),
                    reference_values[i].p_value, reference_values[i].p_value * 1e-3);
    }
    assert_near(compute_student_t_p_value(0, 3), 1, 0);
    assert_near(compute_student_t_p_value(INFINITY, 3), 0, 0);
}

static struct moments compute_moments(const double *values, size_t count, double noise)
{
    struct moments moments = {};
    for (size_t i = 0; i < count; i++)
        moments_add_value(&moments, values[i], noise, 1);
    return moments;
}

// Student's sleep data, for which Welch's test gives t = 1.8608 with 17.776 degrees of freedom.
TEST(test_interval_is_that_of_welch)
{
    static const double first[] = {0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0};
    static const double second[] = {1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4};
    struct moments target = compute_moments(second, COUNT_OF(second), 0),
                   baseline = compute_moments(first, COUNT_OF(first), 0);
    struct estimate estimate = estimate_repeated_runs(&target, &baseline);
    assert_near(estimate.p_value, 0.07939, 1e-5);
    assert_near(estimate.low, -0.2054832, 1e-5);
    assert_near(estimate.high, 3.3654832, 1e-5);
}

TEST(test_runs_that_agree_by_chance_still_have_sampling_noise)
{
    static const double more[] = {104, 104, 104}, fewer[] = {100, 100, 100};
    struct moments target = compute_moments(more, 3, 104), baseline = compute_moments(fewer, 3, 100);
    assert_false(estimate_repeated_runs(&target, &baseline).is_significant);
    target.sampling_variance = baseline.sampling_variance = 0;
    assert_true(estimate_repeated_runs(&target, &baseline).is_significant);
}

TEST(test_significant_row_passes_alpha_to_next_row)
{
    // The levels start at a third each, and the second row needs a half.
    struct estimate rows[] = {{.p_value = 0.9}, {.p_value = 0.012}, {.p_value = 0.008}};
    apply_holm_correction(rows, COUNT_OF(rows));
    assert_true(rows[2].is_significant && rows[1].is_significant && !rows[0].is_significant);
    rows[2].p_value = 0.009;
    apply_holm_correction(rows, COUNT_OF(rows));
    assert_false(rows[2].is_significant || rows[1].is_significant);
    rows[2].weight = 1;
    apply_holm_correction(rows, COUNT_OF(rows));
    assert_true(rows[2].is_significant);
}

static double get_normal_variate(void)
{
    constexpr int STEP_COUNT = 1 << 30;
    double radius = sqrt(-2 * log((double)(get_random_below(STEP_COUNT) + 1) / STEP_COUNT));
    return radius * cos(2 * M_PI * (double)get_random_below(STEP_COUNT) / STEP_COUNT);
}

// Runs may vary as a whole, as on a busy machine, or function by function, as with the layout of memory.
struct noise_model {
    const char *name;
    double run_variation, function_variation;
};

struct injected_change {
    double hot_growth, overall_growth;
};

// The others' shares fall off as in a real profile.
static double get_function_share(size_t function)
{
    double harmonic_sum = log((FUNCTION_COUNT + 0.5) / 1.5);
    return function ? (1 - HOT_SHARE) * log(((double)function + 1.5) / ((double)function + 0.5)) / harmonic_sum
                    : HOT_SHARE;
}

static void simulate_run(struct series *series, enum diff_side side, struct noise_model noise_model,
                         struct injected_change injected_change)
{
    double speed_factor = (1 + injected_change.overall_growth) * (1 + noise_model.run_variation * get_normal_variate()),
           total = 0;
    for (uint32_t function = 0; function < FUNCTION_COUNT; function++) {
        double expected = SAMPLE_COUNT * get_function_share(function) * speed_factor *
                          (1 + noise_model.function_variation * get_normal_variate());
        expected *= function ? 1 : 1 + injected_change.hot_growth;
        double samples = fmax(round(expected + sqrt(expected) * get_normal_variate()), 0);
        if (samples > 0)
            series_add_measurement(series, side, 0, function, (struct measurement){samples, samples});
        total += samples;
    }
    series_add_total(series, side, (struct measurement){total, total});
}

static bool is_gate_triggered(struct noise_model noise_model, struct injected_change injected_change, size_t runs)
{

    SCOPED_VALUE(profile_diff)
    struct profile_diff diff = {
        .append_short_name = strbuf_append_printable_shortened, .unit = CELL_COUNT, .total = {.name = "the total"}};
    SCOPED_VALUE(gate) struct gate gate = {};
    SCOPED_VALUE(diff_findings) struct diff_findings findings = {};
    for (uint64_t function = 0; function < FUNCTION_COUNT; function++)
        ID_INTERN(&diff.rows, &(struct diff_row){.key = function, .name = "f", .module = ""});
    for (size_t run = 0; run < runs; run++) {
        simulate_run(&diff.series, DIFF_TARGET, noise_model, injected_change);
        simulate_run(&diff.series, DIFF_BASELINE, noise_model, (struct injected_change){});
    }
    diff.run_counts[DIFF_TARGET] = diff.run_counts[DIFF_BASELINE] = runs;
    profile_diff_finish(&diff);
    gate_evaluate(&diff, GATE_PERCENT, &findings, &gate);
    return gate.outcome == GATE_FAIL;
}

static const struct noise_model noise_models[] = {
    {"whole runs vary", VARIATION, 0}, {"functions vary", 0, VARIATION}, {"both vary", VARIATION, VARIATION}};

static size_t count_gate_failures(struct noise_model noise_model, struct injected_change injected_change)
{
    size_t failure_count = 0;
    for (size_t trial = 0; trial < TRIAL_COUNT; trial++)
        failure_count += is_gate_triggered(noise_model, injected_change, RUN_COUNT);
    print_message("%s: %zu of %d trials trip the gate\n", noise_model.name, failure_count, TRIAL_COUNT);
    return failure_count;
}

TEST(test_equal_builds_fail_gate_in_at_most_1_trial_of_20)
{
    for (size_t i = 0; i < COUNT_OF(noise_models); i++)
        assert_true(count_gate_failures(noise_models[i], (struct injected_change){}) * 20 <= TRIAL_COUNT);
}

TEST(test_hot_function_that_grows_by_quarter_is_detected_in_19_trials_of_20)
{
    for (size_t i = 0; i < COUNT_OF(noise_models); i++)
        assert_true(count_gate_failures(noise_models[i], (struct injected_change){.hot_growth = 0.25}) * 20 >=
                    (size_t)TRIAL_COUNT * 19);
}

TEST(test_slowdown_spread_over_all_is_detected_in_19_trials_of_20)
{
    for (size_t i = 0; i < COUNT_OF(noise_models); i++)
        assert_true(count_gate_failures(noise_models[i], (struct injected_change){.overall_growth = 0.15}) * 20 >=
                    (size_t)TRIAL_COUNT * 19);
}

TEST(test_recommended_run_count_has_80_percent_power)
{
    constexpr int REDUCED_TRIAL_COUNT = 200;
    double growth = 0.06, per_run_value = pow(VARIATION * SAMPLE_COUNT, 2) + SAMPLE_COUNT;
    struct estimate total = {.variance = per_run_value * (1 + pow(1 + growth, 2)), .alpha = SIGNIFICANCE_LEVEL};
    size_t runs = estimate_required_run_count(&total, growth * SAMPLE_COUNT), failure_count = 0;
    for (size_t trial = 0; trial < REDUCED_TRIAL_COUNT; trial++)
        failure_count += is_gate_triggered(noise_models[0], (struct injected_change){.overall_growth = growth}, runs);
    assert_near((double)failure_count / REDUCED_TRIAL_COUNT, 0.8, 0.1);
}

constexpr int GRID_TRIAL_COUNT = 400;
constexpr int GRID_ROW_COUNT = 10;
static const size_t grid_run_counts[] = {2, 3, 5, 10, 30};

// Each row has a mean of 1000 and a standard deviation of 50, times `new_deviation_factor` on the new side. The first
// row of the new side grows by `growth`. Gives in how many trials anything, or with a growth that row, is significant.
static size_t count_significant_trials(const size_t run_counts[DIFF_SIDE_COUNT], double growth,
                                       double new_deviation_factor)
{
    size_t count = 0;
    for (size_t trial = 0; trial < GRID_TRIAL_COUNT; trial++) {
        SCOPED_VALUE(series) struct series series = {};
        for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
            for (size_t run = 0; run < run_counts[side]; run++) {
                double total = 0;
                for (uint32_t row = 0; row < GRID_ROW_COUNT; row++) {
                    double value = 1000 + 50 * get_normal_variate() * (side == DIFF_TARGET ? new_deviation_factor : 1);
                    value += side == DIFF_TARGET && !row ? 1000 * growth : 0;
                    series_add_measurement(&series, side, 0, row, (struct measurement){.value = value});
                    total += value;
                }
                series_add_total(&series, side, (struct measurement){.value = total});
            }
        }
        series_finish(&series, GRID_ROW_COUNT, run_counts);
        bool is_any_significant = series.total_estimate.is_significant;
        for (uint32_t row = 0; row < GRID_ROW_COUNT; row++)
            is_any_significant |= series.estimates[row].is_significant;
        count += growth > 0 ? series.estimates[0].is_significant : is_any_significant;
    }
    return count;
}

TEST(test_false_positives_remain_within_5_percent_for_any_run_counts)
{
    size_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(grid_run_counts); i++) {
        for (size_t j = 0; j < COUNT_OF(grid_run_counts); j++) {
            size_t count = count_significant_trials((size_t[]){grid_run_counts[i], grid_run_counts[j]}, 0, 1);
            print_message("%zu against %zu: %zu of %d\n", grid_run_counts[i], grid_run_counts[j], count,
                          GRID_TRIAL_COUNT);
            assert_true(count <= 32); // 5% of the trials, plus 2.75 standard deviations.
            sum += count;
        }
    }
    assert_true(sum * 20 <= GRID_TRIAL_COUNT * COUNT_OF(grid_run_counts) * COUNT_OF(grid_run_counts));
}

TEST(test_power_follows_smaller_run_count)
{
    // For each of grid_run_counts, a growth that is detected four times in five.
    static const double growths[] = {1, 1, 0.25, 0.12, 0.06};
    for (size_t i = 0; i < COUNT_OF(grid_run_counts); i++) {
        for (size_t j = 0; j < COUNT_OF(grid_run_counts); j++) {
            double growth = growths[MIN(i, j)];
            size_t count = count_significant_trials((size_t[]){grid_run_counts[i], grid_run_counts[j]}, growth, 1);
            print_message("%zu against %zu, +%g%%: %zu of %d\n", grid_run_counts[i], grid_run_counts[j], 100 * growth,
                          count, GRID_TRIAL_COUNT);
            // Two runs give their variance one degree of freedom.
            assert_true(count * 100 >= (size_t)(MIN(i, j) ? 80 : 20) * GRID_TRIAL_COUNT);
        }
    }
}

TEST(test_side_that_varies_more_adds_few_false_positives)
{
    for (size_t i = 0; i < COUNT_OF(grid_run_counts); i++) {
        size_t count = count_significant_trials((size_t[]){grid_run_counts[i], 30}, 0, 2);
        print_message("%zu against 30: %zu of %d\n", grid_run_counts[i], count, GRID_TRIAL_COUNT);
        assert_true(count * 100 <= (size_t)15 * GRID_TRIAL_COUNT);
    }
}

TEST(test_relative_interval_ends_at_minus_100_percent)
{
    struct diff_row row = {.target_value = 10, .baseline_value = 100, .estimate = {.low = -250, .high = 70}};
    assert_near(diff_row_get_percent_interval(&row).low, -100, 0);
    assert_near(diff_row_get_percent_interval(&row).high, 70, 0);
}

#define VECTORS SOURCE_DIR "/tests/vectors/significance.json"

static double get_vector_number(const json_t *vector, const char *key, size_t side, double if_null)
{
    const json_t *number = json_array_get(json_object_get(vector, key), side);
    return json_is_number(number) ? json_number_value(number) : if_null;
}

TEST(test_single_pair_test_yields_shared_results)
{
    json_auto_t *vectors = json_load_file(VECTORS, 0, nullptr);
    struct value_types value_types = {.list.count = 1};
    assert_true(json_array_size(vectors) > 0);
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        const json_t *vector = json_array_get(vectors, i);
        struct sampling_noise noise = {.input = {.value_types = &value_types, .visible_value_type_count = 1}};
        struct sample_sum sums[DIFF_SIDE_COUNT], totals[DIFF_SIDE_COUNT];
        for (size_t side = 0; side < DIFF_SIDE_COUNT; side++) {
            sums[side] = (struct sample_sum){(uint64_t)get_vector_number(vector, "sampleCounts", side, 0),
                                             (uint64_t)get_vector_number(vector, "values", side, 0)};
            totals[side] = (struct sample_sum){.value = (uint64_t)get_vector_number(vector, "totals", side, 0)};
            noise.max_sample_weights[side] = get_vector_number(vector, "maxSampleWeights", side, INFINITY);
        }
        if (sampling_noise_is_exceeded(&noise, sums, json_object_get(vector, "totals") ? totals : nullptr, 0) !=
            json_is_true(json_object_get(vector, "isSignificant")))
            fail_msg("wrong answer for: %s", json_string_value(json_object_get(vector, "name")));
    }
}

TEST(test_page_yields_shared_results)
{
    require_program("node");
    assert_string_equal(run_checked("node " SOURCE_DIR "/tests/vectors/check_page.js significance"), "");
}

RUN_CASES(CASE(test_false_positives_remain_within_5_percent_for_any_run_counts),
          CASE(test_power_follows_smaller_run_count), CASE(test_side_that_varies_more_adds_few_false_positives),
          CASE(test_relative_interval_ends_at_minus_100_percent), CASE(test_single_pair_test_yields_shared_results),
          CASE(test_page_yields_shared_results), CASE(test_t_distribution_agrees_with_its_tables),
          CASE(test_interval_is_that_of_welch), CASE(test_runs_that_agree_by_chance_still_have_sampling_noise),
          CASE(test_significant_row_passes_alpha_to_next_row),
          CASE(test_equal_builds_fail_gate_in_at_most_1_trial_of_20),
          CASE(test_hot_function_that_grows_by_quarter_is_detected_in_19_trials_of_20),
          CASE(test_slowdown_spread_over_all_is_detected_in_19_trials_of_20),
          CASE(test_recommended_run_count_has_80_percent_power))
