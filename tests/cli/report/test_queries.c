// Attributes, formulas and the queries under the reports, and results of each format version.
#include "reporter/query/aggregate.h"
#include "reporter/query/samples/cursor.h"
#include "tests/support/csv_table.h"
#include "tests/support/perf_data_builder.h"

constexpr int CODE_ADDRESS = 0x400000;
constexpr int MILLISECOND = 1000000;
constexpr int PAGE_FAULTS = 2;

static void name_cgroup(struct perf_data_builder *builder, uint64_t id, const char *path)
{
    uint64_t arguments_format[4] = {id};
    memcpy(arguments_format + 1, path, strlen(path));
    perf_data_builder_add_record(builder, RECORD_CGROUP, arguments_format, COUNT_OF(arguments_format));
}

// Six samples in /web, three in /db and one in a cgroup that no record names. Odd ones touch 0x7000, even ones 0x8000.
static void record_labels(const char *path, uint32_t pid)
{
    PERF_DATA_BUILDER(builder, .host = path, .events = {{.type = 1, .extra_fields = SAMPLE_ADDR | SAMPLE_CGROUP}});
    MAP(&builder, .pid = pid, .start = CODE_ADDRESS, .size = 0x1000, .path = "/gone/app");
    name_cgroup(&builder, pid + 10, "/web");
    name_cgroup(&builder, pid + 20, "/db");
    for (uint64_t i = 0; i < 10; i++) {
        uint64_t cgroup = pid + (i < 6 ? 10 : i < 9 ? 20 : 30), time = START_TIME + (i + 1) * MILLISECOND;
        perf_data_builder_add_raw_record(
            &builder, RECORD_SAMPLE, MISC_USER,
            WORDS(FIRST_ID, CODE_ADDRESS, PAIR(pid, pid), time, i % 2 ? 0x7000 : 0x8000, 0, MILLISECOND, 0, cgroup));
    }
    perf_data_builder_save(&builder, path);
}

// Process 1 runs 4 ms with 2 faults, process 2 runs 1 ms with 3, and process 3 has 5 faults and no time.
static void record_faults(const char *path)
{
    static const size_t counts[][2] = {{4, 2}, {1, 3}, {0, 5}};
    PERF_DATA_BUILDER(builder, .events = {{.type = 1}, {.type = 1, .config = PAGE_FAULTS}}, .event_count = 2);
    for (uint32_t pid = 1; pid <= COUNT_OF(counts); pid++)
        for (uint32_t event = 0; event < 2; event++)
            for (size_t i = 0; i < counts[pid - 1][event]; i++)
                SAMPLE(&builder, .pid = pid, .event = event, .ip = CODE_ADDRESS, .period = event ? 1 : MILLISECOND);
    perf_data_builder_save(&builder, path);
}

TEST(test_cgroup_is_grouping_and_filter_key)
{
    record_labels("a", 1);
    record_labels("b", 2);
    run_checked("finalize -r ra a; finalize -r rb b; finalize -r both ra rb");
    assert_string_equal(csv_table_get_cell(run_csv_report("-r ra -group-by cgroup"), 0, "Cgroup"), "/web");
    assert_string_equal(format_sample_counts("ra", "cgroup"), "/web=6 /db=3 31=1");
    assert_string_equal(format_sample_counts("both", "cgroup"), "/web=12 /db=6 31=1 32=1");
    assert_string_equal(run_checked("report -q -merge ra rb -group-by cgroup"),
                        run_checked("report -q -r both -group-by cgroup"));
    assert_near(csv_table_sum_column(run_csv_report("-r both -filter 'Cgroup=/d*'"), "CPU Time"), 0.006, 1e-9);
    assert_near(csv_table_sum_column(run_csv_report("-r ra -filter cgroup!=/web -report timeline"), "CPU Time:Self"),
                0.004, 1e-9);
    assert_contains(run_checked("report -q -r ra -group-by cgroup -format folded"), "/db;[app] 3000000");
    assert_string_equal(
        csv_table_find_cell(run_csv_report("-r both -r ra -group-by cgroup"), "/web", "Difference:CPU Time"),
        "0.006000");
}

TEST(test_data_address_is_retained_for_each_sample)
{
    record_labels("a", 1);
    record_labels("b", 2);
    run_checked("finalize -r ra a; finalize -r rb b; finalize -r both ra rb");
    assert_string_equal(format_sample_counts("both", "data-address"), "0x7000=10 0x8000=10");
    assert_string_equal(
        csv_table_format_rows(run_csv_report("-merge ra rb -filter data-address=0x8000 -filter cgroup=/db -group-by "
                                             "data-address -show-as samples"),
                              2),
        "0x8000=4");
    assert_near(
        csv_table_sum_column(run_csv_report("-r ra -filter data-address=0x7000 -report timeline"), "CPU Time:Self"),
        0.005, 1e-9);
    assert_contains(run_checked("report -q -r ra -filter data-address=0x7000 -report summary"), "Samples: 5\n");
}

TEST(test_missing_data_is_rejected_with_remedy)
{
    record_faults("plain");
    record_labels("labelled", 1);
    expect_status(1, "perf record --all-cgroups", "report -r plain -group-by cgroup");
    expect_status(1, "perf record --data", "report -r plain -filter data-address=0x1");
    expect_status(1, "finalize the raw file again", "report -r " FIXTURES "result-1 -filter cgroup=/");
    run_checked("finalize -r mixed -finalization-mode deferred labelled " FIXTURES "result-1");
    expect_status(0, "2 of the inputs", "report -r mixed -group-by cgroup");
}

TEST(test_format_1_merges_with_format_2_and_is_resolved_again)
{
    record_labels("new", 1);
    uint64_t old_samples = get_sample_count(FIXTURES "result-1");
    run_checked("mkdir old; cp " FIXTURES "result-1/result.db old; finalize -r r new; finalize -r both old r");
    assert_string_equal(format_sample_counts("both", "cgroup"),
                        format_string("[Unknown]=%" PRIu64 " /web=6 /db=3 31=1", old_samples));
    // A time filter reads the chunks, of which the old ones were copied as they were.
    assert_int_equal(csv_table_sum_column(run_csv_report("-r both -time-filter 0:99 -show-as samples"), "Samples"),
                     old_samples + 10);
    assert_int_equal(csv_table_sum_column(run_csv_report("-merge old r -time-filter 0:99 -show-as samples"), "Samples"),
                     old_samples + 10);
    const char *expected_output = run_checked("report -q -r old -report timeline -group-by module -format csv");
    run_checked("finalize -r old");
    assert_string_equal(run_checked("sqlite3 old/result.db 'PRAGMA user_version'"), "3");
    assert_string_equal(run_checked("report -q -r old -report timeline -group-by module -format csv"), expected_output);
}

#define FAULT_RATE "-r r -group-by process-id -metric 'Faults per ms={page-faults} / ({cpu-clock} / 1e6)' "

TEST(test_formula_is_column_that_sorts)
{
    record_faults("perf.data");
    run_checked("finalize -r r perf.data");
    assert_string_equal(run_checked("report -q -format csv " FAULT_RATE "-metric 'Most = max({page-faults}, 4)'"),
                        "PID,CPU Time,Faults per ms,Most\n1,0.004000,0.500000,4.00000\n2,0.001000,3.00000,4.00000\n"
                        "3,0.0,,5.00000");
    assert_string_equal(csv_table_format_rows(run_csv_report(FAULT_RATE "-sort-desc 'Faults per ms'"), 1), "2 1 3");
    assert_string_equal(
        csv_table_format_rows(run_csv_report(FAULT_RATE "-sort-asc faults -limit 2 -report hw-events"), 1), "1 2");
    assert_string_equal(csv_table_find_cell(run_csv_report(FAULT_RATE "-r r"), "2", "Difference:Faults per ms"),
                        "0.000");
    assert_string_equal(csv_table_format_rows(run_csv_report(FAULT_RATE "-min-percent 40"), 1), "1 3 [Others]");
    assert_contains(run_checked("report -q -format json " FAULT_RATE), "\"Faults per ms\": null");
    assert_contains(run_checked("report -q -format html " FAULT_RATE), "\"title\":\"Faults per ms\"");
}

TEST(test_bad_metric_is_rejected_with_its_cause)
{
    record_faults("perf.data");
    run_checked("finalize -r r perf.data");
    expect_status(2, "position 15", "report -r r -metric 'x={page-faults} ) 2'");
    expect_status(2, "cpu-clock, page-faults", "report -r r -metric 'x={cycles}'");
    expect_status(2, "TITLE=FORMULA", "report -r r -metric '{cpu/event=1/}'");
    expect_status(2, "'CPU Time' already", "report -r r -metric 'cpu time=1'");
    expect_status(2, "-metric does not apply", "report -r r -report top-down -metric x=1");
    record_labels("other", 1);
    expect_status(1, "cannot be compared", "report -r r -r other -metric 'x={page-faults}'");
    expect_status(0, "1 of 2 inputs lack page-faults",
                  "finalize -q -r both r other; report -r both -metric 'x={page-faults}'");
    assert_string_equal(run_checked("report -q -m r -format csv"), run_checked("report -q -merge r -format csv"));
}

TEST(test_limit_retains_rows_that_complete_sort_would)
{
    constexpr int ROW_COUNT = 100000;
    PERF_DATA_BUILDER(builder);
    MAP(&builder, .start = CODE_ADDRESS, .size = ROW_COUNT, .path = "/gone/app");
    for (uint64_t i = 0; i < ROW_COUNT; i++)
        SAMPLE(&builder, .ip = CODE_ADDRESS + i, .period = MILLISECOND + get_random_below(50) * 1000);
    perf_data_builder_save(&builder, "perf.data");
    run_checked("finalize -r r perf.data; report -q -r r -group-by address -format csv -s cpu >all");
    assert_string_equal(run_checked("report -q -r r -group-by address -format csv -s cpu -limit 7"),
                        run_checked("head -8 all"));
}

static void open_profile_set(struct profile_set *profile_set, const char *path)
{
    struct result *result = nullptr;
    assert_null(result_open(path, &result));
    assert_null(loaded_profile_open(profile_set_add_profile(profile_set), result, path, nullptr));
}

static uint64_t count_selected_samples(const struct subset *subset, const struct value_types *value_types)
{
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    assert_null(query_run(subset, &(struct query){QUERY_FLAT, GROUPED_BY(BY_PROCESS_ID), value_types}, &rows));
    return aggregate_get_total(&rows, AGGREGATE_ROOT)->sample_count;
}

TEST(test_profile_set_serves_many_queries_and_loads_lazily)
{
    record_faults("perf.data");
    run_checked("finalize -r r perf.data");
    SCOPED_VALUE(profile_set) struct profile_set profile_set = {};
    SCOPED_VALUE(value_types) struct value_types value_types = {};
    SCOPED_VALUE(subset) struct subset single_subset = {};
    SCOPED_VALUE(subset) struct subset full_subset = {};
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    struct selection selection = SELECT_ALL;
    selection.conditions = &(struct condition){.grouping = &groupings[BY_PROCESS_ID], .pattern = "2"};
    selection.condition_count = 1;
    open_profile_set(&profile_set, "r/result.db");
    assert_null(value_types_add_primary(&value_types, &profile_set, nullptr));
    assert_null(subset_create(&profile_set, &selection, &single_subset));
    assert_int_equal(count_selected_samples(&single_subset, &value_types), 1);
    assert_null(subset_create(&profile_set, &SELECT_ALL, &full_subset));
    assert_int_equal(count_selected_samples(&full_subset, &value_types), 5);
    assert_int_equal(count_selected_samples(&single_subset, &value_types), 1);
    assert_int_equal(profile_set.profiles[0]->profile.stacks.count, 0);
    assert_null(query_run(&full_subset, &(struct query){QUERY_STACKS, GROUPED_BY(BY_FUNCTION), &value_types}, &tree));
    assert_int_equal(aggregate_get_total(&tree, AGGREGATE_ROOT)->sample_count, 5);
}

// A digest of the samples of processes other than 2, which must come in order of time.
static uint64_t hash_samples_in_order(const char *path, size_t *count)
{
    SCOPED_VALUE(profile_set) struct profile_set profile_set = {};
    SCOPED_VALUE(subset) struct subset subset = {};
    SCOPED(sample_cursor) struct sample_cursor *cursor = nullptr;
    struct selection selection = SELECT_ALL;
    selection.conditions =
        &(struct condition){.grouping = &groupings[BY_PROCESS_ID], .is_negated = true, .pattern = "2"};
    selection.condition_count = 1;
    open_profile_set(&profile_set, path);
    assert_null(subset_create(&profile_set, &selection, &subset));
    assert_null(sample_cursor_open(&subset, DIFF_TARGET, CURSOR_BY_TIME, &cursor));
    uint64_t hash = 0, last_ns = 0;
    *count = 0;
    for (struct selected_sample sample; sample_cursor_read_sample(cursor, &sample); ++*count) {
        assert_true(sample.time_ns >= last_ns);
        last_ns = sample.time_ns;
        int32_t tid = profile_set.profiles[0]
                          ->profile.threads.rows[sample_group_get_context(subset.sides, sample.sample_group)->thread]
                          .tid;
        hash = hash_combine(hash, hash_combine(sample.time_ns, (uint64_t)tid));
    }
    assert_null(sample_cursor_take_error(cursor));
    return hash;
}

TEST(test_cursor_merges_chunks_by_time_for_any_job_count)
{
    constexpr int SAMPLE_COUNT = 3 * CHUNK_CAPACITY + 3000;
    PERF_DATA_BUILDER(builder);
    for (uint32_t i = 0; i < SAMPLE_COUNT; i++)
        SAMPLE(&builder, .pid = 1 + i % 3, .ip = CODE_ADDRESS + i % 1000,
               .time = 1 + i / 2 * 10 + get_random_below(30000) * 10);
    perf_data_builder_save(&builder, "perf.data");
    run_checked("finalize -jobs 1 -r one perf.data; finalize -jobs 5 -r five perf.data");
    size_t count = 0;
    assert_int_equal(hash_samples_in_order("one/result.db", &count), hash_samples_in_order("five/result.db", &count));
    assert_int_equal(count, SAMPLE_COUNT / 3 * 2);
}

RUN_CASES(CASE(test_cgroup_is_grouping_and_filter_key), CASE(test_data_address_is_retained_for_each_sample),
          CASE(test_missing_data_is_rejected_with_remedy),
          CASE(test_format_1_merges_with_format_2_and_is_resolved_again), CASE(test_formula_is_column_that_sorts),
          CASE(test_bad_metric_is_rejected_with_its_cause), CASE(test_limit_retains_rows_that_complete_sort_would),
          CASE(test_profile_set_serves_many_queries_and_loads_lazily),
          CASE(test_cursor_merges_chunks_by_time_for_any_job_count))
