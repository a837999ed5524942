// A recording counts once however often it is given, and only proven duplicates are dropped.
#include "finalize/import/result/reimport.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/vtune_builder.h"

constexpr uint64_t CODE_ADDRESS = 0x400000;
// Enough that the middle of the file is outside its fingerprint.
constexpr size_t SAMPLE_COUNT = 6000;

// The sample at `changed_index`, unless that is 0, has another address or, with `changes_caller`, another caller.
struct run_spec {
    uint32_t pid;
    size_t sample_count, changed_index;
    bool changes_caller, is_killed;
    const char *command_line;
};

#define RECORD(path, ...) record_run(path, (struct run_spec){__VA_ARGS__})

static void record_run(const char *path, struct run_spec spec)
{
    PERF_DATA_BUILDER(builder, .host = "node", .command_line = spec.command_line, .is_killed = spec.is_killed);
    MAP(&builder, .pid = spec.pid, .start = CODE_ADDRESS, .size = 0x10000, .path = "/gone/app");
    for (size_t i = 0; i < (spec.sample_count ? spec.sample_count : SAMPLE_COUNT); i++) {
        bool is_changed = i && i == spec.changed_index;
        SAMPLE(&builder, .pid = spec.pid, .ip = CODE_ADDRESS + i % 100 + (is_changed && !spec.changes_caller),
               .callers = LIST(CODE_ADDRESS + 500 + (is_changed && spec.changes_caller)));
    }
    perf_data_builder_save(&builder, path);
}

// Checks the totals and the individual samples, through finalize and through report -merge.
static void assert_merged_count(const char *first, const char *second, uint64_t expected_count)
{
    run_checked("rm -rf merged parts; finalize -r merged %s %s; finalize -r parts/1 %s; finalize -r parts/2 %s", first,
                second, first, second);
    assert_int_equal(get_sample_count("merged"), expected_count);
    assert_int_equal(run_csv_report("-r merged -report samples").row_count, expected_count);
    struct csv_table totals = run_csv_report("-merge 'parts/*' -group-by host -show-as samples");
    assert_int_equal(csv_table_sum_column(totals, totals.cells[1]), expected_count);
    assert_int_equal(run_csv_report("-merge 'parts/*' -report samples").row_count, expected_count);
}

TEST(test_copy_counts_once_in_any_packaging_and_order)
{
    RECORD("run.data", .pid = 1);
    run_checked(
        "cp run.data copy; gzip -k copy; head -c 100001 run.data >cut; head -c 900 copy.gz >cut.gz; cp run.data holed;"
        "dd if=/dev/zero of=holed bs=4096 seek=30 count=1 conv=notrunc; finalize -r stored run.data; finalize -r "
        "stored-cut cut");
    static const char *const copies[] = {"copy", "copy.gz", "cut", "cut.gz", "holed", "stored", "stored-cut"};
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        assert_merged_count(i % 2 ? copies[i] : "run.data", i % 2 ? "run.data" : copies[i], SAMPLE_COUNT);
    assert_merged_count("cut", "stored", SAMPLE_COUNT);
    expect_status(0, "it counts once", "cat run.data | finalize -r piped - run.data");
    assert_int_equal(get_sample_count("piped"), SAMPLE_COUNT);
    run_checked("cat run.data run.data >joined; finalize -each -r batch joined");
    assert_int_equal(get_sample_count("batch/joined"), SAMPLE_COUNT);
}

TEST(test_dropped_copy_leaves_no_trace_in_reports)
{
    RECORD("run.data", .pid = 1);
    RECORD("other.data", .pid = 2, .sample_count = 10);
    run_checked(
        "head -c 100001 run.data >cut; finalize -r expected run.data other.data; finalize -r parts/1 cut other.data;"
        "finalize -r parts/2 run.data");
    expect_status(0, "cut is given twice, since run.data has all its samples",
                  "finalize -strict -r actual cut run.data other.data");
    static const char *const reports[] = {"diagnostics", "modules", "top-down", "timeline -group-by input"};
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        const char *expected = run_checked("report -r expected -format csv -report %s", reports[i]);
        assert_string_equal(run_checked("report -r actual -format csv -report %s", reports[i]), expected);
        assert_string_equal(run_checked("report -merge 'parts/*' -format csv -report %s", reports[i]), expected);
    }
}

TEST(test_runs_that_differ_in_one_sample_both_count)
{
    RECORD("run.data", .pid = 1);
    RECORD("address", .pid = 1, .changed_index = SAMPLE_COUNT / 2);
    RECORD("caller", .pid = 1, .changed_index = SAMPLE_COUNT / 2, .changes_caller = true);
    RECORD("shorter", .pid = 1, .sample_count = 2000);
    RECORD("killed", .pid = 1, .sample_count = 2000, .changed_index = 1999, .is_killed = true);
    assert_merged_count("run.data", "address", 2 * SAMPLE_COUNT);
    assert_merged_count("run.data", "caller", 2 * SAMPLE_COUNT);
    assert_merged_count("run.data", "shorter", SAMPLE_COUNT + 2000);
    assert_merged_count("run.data", "killed", SAMPLE_COUNT + 2000);
}

TEST(test_intact_part_of_one_invocation_counts_once)
{
    RECORD("all", .pid = 1, .command_line = "perf record ./app");
    RECORD("part", .pid = 1, .sample_count = 2000, .command_line = "perf record ./app");
    assert_merged_count("part", "all", SAMPLE_COUNT);
}

TEST(test_copy_of_vtune_result_counts_once)
{
    build_vtune_directory("v");
    build_tb_file((struct tb_spec){6, "/x/app"}, "v/data.0/a.tb6");
    run_checked("cp -r v copy; finalize -r merged v copy");
    assert_int_equal(get_sample_count("merged"), TB_SAMPLE_COUNT);
}

TEST(test_force_retains_inputs_that_it_cannot_import_again)
{
    run_checked("mkdir r");
    RECORD("r/perf.data", .pid = 1, .sample_count = 100, .is_killed = true);
    RECORD("perf.data", .pid = 2, .sample_count = 30);
    run_checked("finalize -r r r/perf.data perf.data; rm perf.data");
    for (int i = 0; i < 2; i++) {
        expect_status(0, "the samples of perf.data are retained", "finalize -r r -force");
        assert_string_equal(format_sample_counts("r", "process-id"), "1=100 2=30");
    }
    // The recorder has finished since, and the directory has moved.
    RECORD("r/perf.data", .pid = 1, .sample_count = 200);
    run_checked("mv r moved; finalize -strict -r moved -force");
    assert_string_equal(format_sample_counts("moved", "process-id"), "1=200 2=30");
    run_checked("truncate -s 4000 moved/perf.data; finalize -strict -r moved -force");
    assert_string_equal(format_sample_counts("moved", "process-id"), "1=200 2=30");
    assert_int_equal(run_csv_report("-r moved -report samples").row_count, 230);
}

TEST(test_force_recognizes_database_and_raw_files_of_one_vtune_result)
{
    constexpr uint64_t START_NS = UINT64_C(1700000000000000000);
    static const struct {
        uint64_t start_offset_ns;
        int32_t pid;
        bool is_same;
    } cases[] = {{8000000000, 7, true}, {8000000000, 8, false}, {3600000000000, 7, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_VALUE(profile) struct profile current = {};
        SCOPED_VALUE(profile) struct profile previous = {};
        profile_add_input(
            &current,
            (struct input){.path = "renamed", .fingerprint = "1", .format = "perf", .start_unix_ns = START_NS});
        profile_add_input(&previous, (struct input){.path = "r000hs",
                                                    .fingerprint = "2",
                                                    .format = "vtune database",
                                                    .start_unix_ns = START_NS + cases[i].start_offset_ns});
        ID_APPEND(&current.processes, &(struct process){.name = "", .pid = 7});
        ID_APPEND(&previous.processes, &(struct process){.name = "", .pid = cases[i].pid});
        bool drops_current = false, drops_previous = false;
        match_reimported_inputs(&current, &previous, &drops_current, &drops_previous);
        assert_false(drops_current);
        assert_int_equal(drops_previous, cases[i].is_same);
    }
}

TEST(test_force_saves_result_that_it_cannot_read)
{
    run_checked("mkdir r");
    RECORD("r/perf.data", .pid = 1, .sample_count = 100);
    run_checked("finalize -r r; printf x | dd of=r/result.db bs=1 seek=200 conv=notrunc; cp r/result.db damaged");
    expect_status(0, "saved as r/result.db.unreadable", "finalize -r r -force; cmp damaged r/result.db.unreadable");
    run_checked("finalize -strict -r r -force");
    assert_int_equal(get_sample_count("r"), 100);
}

RUN_CASES(CASE(test_copy_counts_once_in_any_packaging_and_order), CASE(test_dropped_copy_leaves_no_trace_in_reports),
          CASE(test_runs_that_differ_in_one_sample_both_count), CASE(test_intact_part_of_one_invocation_counts_once),
          CASE(test_copy_of_vtune_result_counts_once), CASE(test_force_retains_inputs_that_it_cannot_import_again),
          CASE(test_force_recognizes_database_and_raw_files_of_one_vtune_result),
          CASE(test_force_saves_result_that_it_cannot_read))
