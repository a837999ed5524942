// Branch stacks: the report of branches, and the trip counts of loops.
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/result_editor.h"

#define BRANCHES "-report branches "
#define BRANCH_STACK_EVENT(flags) \
    .events = {{.extra_fields = SAMPLE_BRANCH_STACK, .branch_flags = (flags), .name = "cycles"}}, .event_count = 1

// Its labels are local, so that they are no functions. The enum has their offsets.
static const char source[] = ".text\n.globl _start\n"
                             ".type _start, @function\n_start: call work\n.Lback: jmp _start\n.size _start, .-_start\n"
                             ".type work, @function\nwork: mov $3, %edx\n"
                             ".Louter: mov $5, %ecx\n"
                             ".Linner: dec %ecx\n.Linner_latch: jnz .Linner\n"
                             "dec %edx\n.Louter_latch: jnz .Louter\n"
                             ".Lreturn: ret\n.size work, .-work\n";

constexpr int BACK = 5;
constexpr int WORK = 7;
constexpr int OUTER = 12;
constexpr int INNER = 17;
constexpr int INNER_LATCH = 19;
constexpr int OUTER_LATCH = 23;
constexpr int RETURN = 25;

static uint64_t map_program(struct perf_data_builder *builder)
{
    skip_unless("[ $(uname -m) = x86_64 ]", "this is no x86-64 machine");
    write_text("app.s", source);
    run_checked("[ -e app ] || cc -nostdlib -no-pie -Wl,--build-id -o app app.s");
    return program_get_symbol_address(program_map(builder, "app", WITH_BUILD_ID), "_start");
}

static void record_branches(const char *path, bool is_swapped, uint64_t flags)
{
    PERF_DATA_BUILDER(builder, .is_swapped = is_swapped, BRANCH_STACK_EVENT(flags));
    uint64_t start = map_program(&builder);
    struct test_branch call = {start, start + WORK, .is_predicted = true, .cycles = 300};
    struct test_branch mispredicted_branch = {start + RETURN, start + BACK, .is_mispredicted = true},
                       padding = {.is_predicted = true};
    struct test_branch predicted_branch = {start + RETURN, start + BACK, .is_predicted = true},
                       unflagged_branch = {start + BACK, start};
    SAMPLE(&builder, .ip = start, BRANCH_STACK(unflagged_branch, mispredicted_branch, call, padding));
    call.cycles = 100;
    SAMPLE(&builder, .ip = start, .tid = 2, BRANCH_STACK(predicted_branch, call, predicted_branch, predicted_branch));
    perf_data_builder_save(&builder, path);
}

static const char *format_branch_metrics(const char *options)
{
    return csv_table_format_rows(run_csv_report(BRANCHES "-group-by function,target-function %s", options), 7);
}

TEST(test_branch_report_has_one_row_per_source_and_target)
{
    for (int is_swapped = 0; is_swapped < 2; is_swapped++) {
        record_branches("r", is_swapped, BRANCH_ANY);
        assert_string_equal(format_branch_metrics("-r r"),
                            "work=_start=4=1=25.000== _start=work=2=0=0.000=400=200.000 _start=_start=1====");
    }
    struct csv_table csv = run_csv_report("-r r " BRANCHES);
    assert_int_equal(csv.row_count, 3);
    assert_int_equal(csv_table_get_number(csv, 0, "Address") - csv_table_get_number(csv, 0, "Target Address"),
                     RETURN - BACK);
}

TEST(test_filters_merges_and_comparisons_apply)
{
    record_branches("raw", false, BRANCH_ANY);
    run_checked("finalize -q -r r raw; finalize -q -r again raw");
    edit_result("again/result.db", "UPDATE input SET fingerprint = 'another run'");
    run_checked("finalize -q -r twice r again");
    assert_string_equal(format_branch_metrics("-r r -filter target-function=work -filter thread-id=2"),
                        "_start=work=1=0=0.000=100=100.000");
    assert_string_equal(format_branch_metrics("-r r -filter function=work -time-filter :0.0005"),
                        "work=_start=1=1=100.000==");
    assert_string_equal(format_branch_metrics("-r twice -limit 1"), "work=_start=8=2=25.000==");
    assert_string_equal(
        csv_table_find_cell(run_csv_report("-r twice -r r " BRANCHES), "work", "Difference:Mispredicted"), "1");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -group-by thread-id " BRANCHES), 2), "2=4 1=3");
    expect_status(2, "target-function is about branches", "report -r r -group-by target-function");
    expect_status(2, "-fail-on-regression does not apply", "report -r twice -r r -fail-on-regression 1 " BRANCHES);
    expect_status(2, "does not apply to branches", "report -r r -group-by cache-line " BRANCHES);
}

TEST(test_other_reports_ignore_branches)
{
    record_branches("raw", false, BRANCH_ANY);
    run_checked("finalize -q -r r raw");
    assert_string_equal(format_sample_counts("r", "function"), "_start=2");
    assert_int_equal(run_csv_report("-r r -report samples").row_count, 2);
    assert_int_equal(csv_table_sum_column(run_csv_report("-r r -time-filter 0:9 -show-as samples"), "Samples"), 2);
    assert_not_contains(
        run_checked(
            "report -q -r r -report summary; report -q -r r -report hw-events; report -q -r r -format perf-script"),
        "[branch]");
}

TEST(test_unrecorded_data_is_reported)
{
    record_branches("calls", false, BRANCH_CALL_STACK);
    expect_status(1, "has no branch history; record with perf record -b", "report -r calls " BRANCHES);
    expect_status(1, "finalize the raw file again", "report -r " FIXTURES "result-1 " BRANCHES);
    PERF_DATA_BUILDER(builder, BRANCH_STACK_EVENT(BRANCH_ANY));
    SAMPLE(&builder, .ip = 0x1000, BRANCH_STACK({0x1000, 0x2000, .is_predicted = true}));
    perf_data_builder_save(&builder, "traced");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r traced -group-by thread-id " BRANCHES), 4), "1=1==");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r traced -group-by module " BRANCHES), 2),
                        "[Unknown]=1");
}

// The taken branches of one round of the program, oldest first.
static size_t append_branch(uint64_t start, struct test_branch *branches, unsigned inner_trips)
{
    size_t count = 0;
    branches[count++] = (struct test_branch){start, start + WORK};
    for (int outer = 0; outer < 3; outer++) {
        for (unsigned inner = 1; inner < inner_trips; inner++)
            branches[count++] = (struct test_branch){start + INNER_LATCH, start + INNER};
        if (outer < 2)
            branches[count++] = (struct test_branch){start + OUTER_LATCH, start + OUTER};
    }
    branches[count++] = (struct test_branch){start + RETURN, start + BACK};
    branches[count++] = (struct test_branch){start + BACK, start};
    return count;
}

// A stack of 8 entries ends at each branch of a round in turn or, `stays_inside`, only deep in the inner loop.
static void record_iterations(const char *path, uint64_t flags, bool stays_inside)
{
    PERF_DATA_BUILDER(builder, BRANCH_STACK_EVENT(flags));
    struct test_branch round[128], stack[8];
    uint64_t start = map_program(&builder);
    size_t length = append_branch(start, round, stays_inside ? 30 : 5);
    for (size_t newest = stays_inside ? 10 : 0; newest < (stays_inside ? 19 : length); newest++) {
        for (size_t i = 0; i < COUNT_OF(stack); i++)
            stack[i] = round[(newest + length - i) % length];
        SAMPLE(&builder, .ip = start + INNER, .branch_stack = stack, .branch_count = COUNT_OF(stack));
    }
    perf_data_builder_save(&builder, path);
}

static const char *get_trip_counts(const char *options, const char *depth, const char *title)
{
    struct csv_table csv = run_csv_report("-report loops %s", options);
    for (size_t row = 0; row < csv.row_count; row++)
        if (string_equals(csv_table_get_cell(csv, row, "Depth"), depth) &&
            strstr(csv_table_get_cell(csv, row, "Function"), "in work"))
            return csv_table_get_cell(csv, row, title);
    return "no such loop";
}

TEST(test_loops_get_fail_counts)
{
    record_iterations("r", BRANCH_ANY, false);
    assert_string_equal(get_trip_counts("-r r", "1", "Average Loop Trip Count"), "3.000");
    assert_string_equal(get_trip_counts("-r r -filter function=work", "1", "Average Loop Trip Count"), "3.000");
    assert_string_equal(get_trip_counts("-r r -group-by thread", "2", "Average Loop Trip Count"), "5.000");
    assert_string_equal(get_trip_counts("-r r", "2", "Loop Trip Count Lower Bound"), "");
    record_iterations("long", BRANCH_ANY, true);
    assert_string_equal(get_trip_counts("-r long", "2", "Average Loop Trip Count"), "");
    assert_string_equal(get_trip_counts("-r long", "2", "Loop Trip Count Lower Bound"), "21");
    assert_string_equal(get_trip_counts("-r long -r r", "2", "Result 2:Average Loop Trip Count"), "5.000");
    record_iterations("some", 1 << 10, false);
    assert_not_contains(run_checked("report -q -r some -report loops -format csv"), "Trip");
}

RUN_CASES(CASE(test_branch_report_has_one_row_per_source_and_target), CASE(test_filters_merges_and_comparisons_apply),
          CASE(test_other_reports_ignore_branches), CASE(test_unrecorded_data_is_reported),
          CASE(test_loops_get_fail_counts))
