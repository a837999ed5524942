// The conditions that make a gate inconclusive, the resulting verdict in each format, and the verdict in JSON.
#include "base/cli/json.h"
#include "tests/support/program.h"
#include "tests/support/terminal.h"

#define RESULTS "-r new0 -r old0"
#define RUN_COUNT "-runs 'new?' -baseline-runs 'old?'"
#define GATE " -fail-on-regression 2"

constexpr uint64_t CODE_ADDRESS = 0x10000;
static const char *const both_modes[] = {RESULTS, RUN_COUNT};

struct run_specification {
    int parse_count, solve_count;
    uint64_t lost_count;
    const char *event, *symbol_map; // nullptr for cpu-clock, and for the names of both functions.
    bool is_killed;
};

// Each run has its own host, so that none is a copy of another.
static void record_run(const char *path, struct run_specification run)
{
    PERF_DATA_BUILDER(builder, .host = path, .is_killed = run.is_killed,
                      .events = {{1, 0, .name = run.event ? run.event : "cpu-clock"}}, .event_count = 1);
    perf_data_builder_add_comm(&builder, 1, 1, "app", true);
    MAP(&builder, .start = CODE_ADDRESS, .size = CODE_ADDRESS, .path = "//anon");
    for (int i = 0; i < run.parse_count + run.solve_count; i++)
        SAMPLE(&builder, .ip = CODE_ADDRESS + (i < run.parse_count ? 0 : 0x100));
    if (run.lost_count)
        perf_data_builder_add_record(&builder, RECORD_LOST, WORDS(FIRST_ID, run.lost_count));
    perf_data_builder_save(&builder, format_string("%s.data", path));
    write_text("perf-1.map", run.symbol_map ? run.symbol_map : "10000 100 parse\n10100 100 solve\n");
    run_checked("finalize -force -r %s -search-dir . %s.data", path, path);
}

#define RECORD_RUN(path, ...) record_run(path, (struct run_specification){__VA_ARGS__})
#define RECORD_SIDE(side, ...)        \
    for (int run = 0; run < 3; run++) \
    RECORD_RUN(format_string(side "%d", run), __VA_ARGS__)

static void expect_in_both_modes(int status, const char *message, const char *options)
{
    for (size_t i = 0; i < COUNT_OF(both_modes); i++)
        expect_status(status, message, "report %s %s -quiet", both_modes[i], options);
}

TEST(test_empty_selection_leaves_gate_inconclusive)
{
    RECORD_SIDE("old", 1000, 1000);
    RECORD_SIDE("new", 3000, 1000);
    expect_in_both_modes(3, "regression: parse", GATE " -filter function=parse");
    expect_in_both_modes(1, "the new side has no sample", GATE " -filter function=pars");
    expect_in_both_modes(1, "the new side has no sample", GATE " -filter function=pars -inclusive");
    expect_in_both_modes(1, "the old side has no sample", GATE " -time-filter 100:");
    expect_in_both_modes(0, "", "-time-filter 100:");
    RECORD_RUN("new0", 0, 0);
    expect_status(1, "the new side has no sample", "report " RESULTS GATE " -quiet");
}

TEST(test_different_events_leave_gate_inconclusive)
{
    RECORD_SIDE("old", 1000, 1000);
    RECORD_SIDE("new", 1000, 1000, .event = "cpu-clock:u");
    expect_in_both_modes(1, "new0 measured cpu-clock:u, and old0 measured cpu-clock;", GATE);
    expect_status(0, "warning: new0 measured cpu-clock:u", "report " RESULTS " -format csv");
    static const char *const equivalent_events[] = {"cpu-clock:ukppp", "cpu-clock/period=1000000/", "task-clock"};
    for (size_t i = 0; i < COUNT_OF(equivalent_events); i++) {
        RECORD_RUN("new0", 1000, 1000, .event = equivalent_events[i]);
        run_checked("report " RESULTS GATE);
    }
}

TEST(test_missing_symbols_leave_gate_inconclusive_where_they_matter)
{
    RECORD_SIDE("old", 1900, 100);
    RECORD_SIDE("new", 1900, 100, .symbol_map = "10000 100 parse\n");
    expect_in_both_modes(1, "the symbols of", GATE);
    expect_in_both_modes(0, "", "-fail-on-regression 10");
    expect_in_both_modes(0, "", GATE " -group-by process");
    expect_status(1, "new0 lacks the symbols of", "report -r old0 -r new0" GATE);
    RECORD_SIDE("old", 1900, 100, .symbol_map = "10000 100 parse\n");
    expect_in_both_modes(0, "", GATE);
}

static void record_program(const char *result)
{
    record_all_code("app", WITH_BUILD_ID, 1, "app.data");
    run_checked("finalize -force -r %s app.data", result);
}

TEST(test_missing_debug_information_matters_only_for_lines_and_inlined_functions)
{
    write_text("app.c",
               "volatile int sink;\nstatic inline void store(void) { sink = 1; sink = 2; sink = 3; sink = 4; }\n"
               "int main(void) { store(); store(); store(); store(); }\n");
    run_checked("gcc -g -O2 app.c -o app");
    record_program("old0");
    run_checked("strip --strip-debug app");
    record_program("new0");
    expect_status(1, "new0 lacks the debug information of app", "report " RESULTS GATE);
    expect_status(1, "new0 lacks the debug information of app",
                  "report " RESULTS GATE " -inline-mode off -group-by source-line");
    run_checked("report " RESULTS GATE " -inline-mode off");
    run_checked("strip app");
    record_program("new0");
    expect_status(1, "new0 lacks the symbols of app", "report " RESULTS GATE " -inline-mode off");
    run_checked("report " RESULTS GATE " -group-by module");
}

TEST(test_loss_leaves_gate_inconclusive_if_it_could_hide_change)
{
    RECORD_SIDE("old", 1000, 1000);
    RECORD_SIDE("new", 1000, 1000, .lost_count = 30);
    expect_in_both_modes(0, "", GATE);
    expect_in_both_modes(1, "about 30 samples are missing", "-fail-on-regression 1");
    expect_in_both_modes(1, "about 30 samples are missing", GATE " -filter function=parse");
    RECORD_SIDE("new", 1000, 1000, .is_killed = true);
    expect_in_both_modes(1, "an unknown number of samples is missing", "-fail-on-regression 50");
}

TEST(test_small_loss_matters_at_limit)
{
    RECORD_RUN("old0", 1000, 1000);
    RECORD_RUN("new0", 1380, 1000, .lost_count = 100);
    expect_status(3, "regression", "report " RESULTS " -fail-on-regression 18");
    expect_status(1, "on either side of 20%", "report " RESULTS " -fail-on-regression 20");
    run_checked("report " RESULTS " -fail-on-regression 25");
}

TEST(test_damage_counts_by_its_extent)
{
    RECORD_RUN("old0", 2000, 2000);
    RECORD_RUN("new0", 2000, 2000);
    run_checked(
        "cp new0.data holed.data; dd if=/dev/zero of=holed.data bs=512 seek=40 count=1 conv=notrunc status=none;"
        "head -c -2000 new0.data >truncated.data");
    static const char *const paths[] = {"holed.data", "truncated.data"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        expect_status(0, "is incomplete", "report -r %s -r old0 -search-dir ." GATE, paths[i]);
        expect_status(1, "samples are missing", "report -r %s -r old0 -search-dir . -fail-on-regression 0.1", paths[i]);
    }
}

TEST(test_incomplete_run_is_excluded_if_enough_remain)
{
    RECORD_SIDE("old", 1000, 1000);
    RECORD_SIDE("new", 1000, 3000);
    RECORD_RUN("new3", 100, 100, .lost_count = 3800);
    struct command_result outcome =
        expect_status(3, "new3 is incomplete", "report " RUN_COUNT GATE " -format markdown");
    assert_contains(outcome.out, "so it is left out");
    assert_contains(outcome.out, "New is 3 runs, with CPU Time of 4.000s");
    expect_status(1, "cannot decide: new3 is incomplete", "report -runs 'new[23]' -baseline-runs 'old?'" GATE);
}

TEST(test_copies_of_recording_are_one_run)
{
    RECORD_SIDE("old", 1000, 1000);
    RECORD_RUN("new0", 1000, 1000);
    run_checked("cp -r new0 new1; cp new0.data new2; gzip <new0.data >new3");
    struct command_result outcome =
        expect_status(1, "one run does not show", "report " RUN_COUNT GATE " -search-dir .");
    assert_int_equal(count_occurrences(outcome.err, "is a copy of new0"), 3);
    assert_contains(run_checked("report -r new0 -r new1 -format markdown" GATE), "are the same recording");
}

TEST(test_too_few_samples_leave_gate_inconclusive)
{
    RECORD_RUN("old0", 10, 0);
    RECORD_RUN("new0", 25, 0);
    expect_status(1, "too few samples to decide", "report " RESULTS GATE " -quiet");
    run_checked("report " RESULTS);
}

TEST(test_findings_precede_verdict_in_every_format)
{
    RECORD_RUN("old0", 1000, 1000);
    RECORD_RUN("new0", 500, 500, .lost_count = 3000);
    const char *outputs[] = {
        run_on_terminal(200, 0, "", "-q " RESULTS), run_checked("report " RESULTS " -format markdown"),
        run_checked("report " RESULTS " -format svg"), run_checked("report " RESULTS " -format html")};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        assert_contains(outputs[i], "Not comparable: new0 is incomplete (lost-samples)");
        assert_true(strstr(outputs[i], "Not comparable") < strstr(outputs[i], "CPU Time fell"));
    }
}

static void assert_verdict_value(const char *output, const char *key, const char *expected)
{
    json_auto_t *document = json_loads(output, 0, nullptr);
    json_t *value = json_object_get(document, "verdict");
    char *remaining_key = (char *)format_string("%s", key);
    for (const char *part; (part = strsep(&remaining_key, "."));)
        value = json_is_array(value) ? json_array_get(value, strtoul(part, nullptr, 10)) : json_object_get(value, part);
    SCOPED(memory) char *actual = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(4));
    assert_string_equal(actual ? actual : "absent", expected);
}

TEST(test_json_has_verdict)
{
    RECORD_SIDE("old", 1000, 1000);
    RECORD_SIDE("new", 1500, 1000);
    for (size_t i = 0; i < COUNT_OF(both_modes); i++) {
        const char *output = expect_status(3, "regression", "report %s -format json" GATE, both_modes[i]).out;
        assert_verdict_value(output, "gate", "\"fail\"");
        assert_verdict_value(output, "runs.old", i ? "3" : "1");
        assert_verdict_value(output, "total.new", "2.5");
        assert_verdict_value(output, "total.difference", "0.5");
        assert_verdict_value(output, "total.interval.low", i ? "0.3919" : "0.3685");
        assert_verdict_value(output, "rows.0.name", "\"parse\"");
        assert_verdict_value(output, "rows.0.percent", "50.0");
        assert_verdict_value(output, "rows.1", "absent");
        assert_verdict_value(output, "findings", "[]");
        assert_verdict_value(run_checked("report %s -format json -fail-on-regression 30", both_modes[i]), "gate",
                             "\"pass\"");
        assert_verdict_value(run_checked("report %s -format json", both_modes[i]), "gate", "null");
        output = expect_status(1, "cannot decide", "report %s -format json -time-filter 100:" GATE, both_modes[i]).out;
        assert_verdict_value(output, "gate", "\"undecided\"");
        assert_verdict_value(output, "findings.0.kind", "\"no-samples\"");
    }
    assert_verdict_value(run_checked("report " RESULTS " -report summary -format json"), "total.old", "2.0");
    assert_not_contains(run_checked("report -r new0 -format json; report -runs 'new?' -format json"), "verdict");
}

RUN_CASES(CASE(test_empty_selection_leaves_gate_inconclusive), CASE(test_different_events_leave_gate_inconclusive),
          CASE(test_missing_symbols_leave_gate_inconclusive_where_they_matter),
          CASE(test_missing_debug_information_matters_only_for_lines_and_inlined_functions),
          CASE(test_loss_leaves_gate_inconclusive_if_it_could_hide_change), CASE(test_small_loss_matters_at_limit),
          CASE(test_damage_counts_by_its_extent), CASE(test_incomplete_run_is_excluded_if_enough_remain),
          CASE(test_copies_of_recording_are_one_run), CASE(test_too_few_samples_leave_gate_inconclusive),
          CASE(test_findings_precede_verdict_in_every_format), CASE(test_json_has_verdict))
