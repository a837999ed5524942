// A result that no longer matches its raw files is reported as stale, and -o overwrites only reports.
#include "tests/support/csv_table.h"
#include "tests/support/perf_data_builder.h"
#include "tests/support/vtune_builder.h"

static void write_recording(const char *path, uint32_t pid, size_t count)
{
    PERF_DATA_BUILDER(builder, .host = "node");
    for (size_t i = 0; i < count; i++)
        SAMPLE(&builder, .pid = pid, .ip = 0x400000 + i);
    perf_data_builder_save(&builder, path);
}

TEST(test_resolving_again_does_not_hide_newer_recording)
{
    write_recording("perf.data", 1, 10);
    run_checked("finalize perf.data");
    write_recording("perf.data", 2, 20);
    expect_status(0, "perf.data is newer",
                  "touch -d '1 hour' perf.data; finalize -r r000; touch -d '2 hours' r000/result.db; report");
}

TEST(test_result_directory_with_other_raw_files_is_reported)
{
    run_checked("mkdir d");
    write_recording("d/perf.data", 1, 10);
    assert_not_contains(expect_status(0, "", "finalize -r d; finalize -r first d").err, "has changed");
    write_recording("d/perf.data", 2, 10);
    expect_status(0, "d/perf.data is new or has changed", "finalize -r second d");
    build_vtune_directory("v");
    build_tb_file((struct tb_spec){6, "/x/app"}, "v/data.0/a.tb6");
    assert_not_contains(expect_status(0, "", "finalize -r v; finalize -r v").err, "has changed");
    build_tb_file((struct tb_spec){6, "/x/other"}, "v/data.0/a.tb6");
    expect_status(0, "v is new or has changed", "finalize -r v");
}

TEST(test_each_option_does_not_replace_result_of_same_named_input)
{
    run_checked("mkdir a b");
    write_recording("a/perf.data", 1, 10);
    write_recording("b/perf.data", 2, 20);
    expect_status(1, "already holds",
                  "cd a; finalize -each -r ../out perf.data; cd ../b; finalize -each -r ../out perf.data");
    run_checked("finalize -r a/run a/perf.data; finalize -r b/run b/perf.data");
    expect_status(1, "already holds", "finalize -each -r out a/run; finalize -each -r out b/run");
    assert_int_equal(get_sample_count("out/perf.data") + get_sample_count("out/run"), 20);
    write_recording("a/perf.data", 1, 30);
    run_checked("mv a moved; cd moved; finalize -each -r ../out perf.data");
    assert_int_equal(get_sample_count("out/perf.data"), 30);
}

TEST(test_recording_after_repeated_one_is_read)
{
    write_recording("a", 1, 10);
    write_recording("b", 2, 20);
    run_checked("cat a a a b >joined; finalize -r r joined");
    assert_string_equal(format_sample_counts("r", "process-id"), "2=20 1=10");
}

TEST(test_report_does_not_overwrite_compressed_recordings_or_parts)
{
    write_recording("a", 1, 10);
    run_checked("gzip -k a; zstd -q a; tail -c 400 a >data.0; finalize -r r a");
    expect_status(2, "would overwrite", "report -r r -report-output a.gz");
    expect_status(2, "would overwrite", "report -r r -report-output a.zst");
    expect_status(2, "would overwrite", "report -r r -report-output data.0");
    run_checked("report -r r -format pprof"
                " -report-output a.out; report -r r -report-output a.out; report -r r -report-output "
                "a.out");
}

TEST(test_descriptors_and_pipes_are_written_to_and_not_replaced)
{
    write_recording("a", 1, 10);
    const char *table = run_checked("finalize -r r a; report -q -r r");
    run_checked("ln -s /dev/stdout link; { echo before; report -q -r r -report-output link; echo after; } >log");
    assert_string_equal(run_checked("cat log"), format_string("before\n%s\nafter", table));
}

TEST(test_bug_report_can_go_into_pipe)
{
    write_recording("a", 1, 10);
    assert_string_equal(
        run_checked("mkfifo f; exec 3<>f; finalize -force a -create-bug-report f; test -p f; timeout 5 head -c 2 <&3"),
        "PK");
}

RUN_CASES(CASE(test_resolving_again_does_not_hide_newer_recording),
          CASE(test_result_directory_with_other_raw_files_is_reported),
          CASE(test_each_option_does_not_replace_result_of_same_named_input),
          CASE(test_recording_after_repeated_one_is_read),
          CASE(test_report_does_not_overwrite_compressed_recordings_or_parts),
          CASE(test_descriptors_and_pipes_are_written_to_and_not_replaced), CASE(test_bug_report_can_go_into_pipe))
