// Input over a limit is rejected, or truncated with a diagnostic, within limits on memory and CPU time.
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/vtune_builder.h"

// Sanitizers reserve more address space than any cap would allow.
#ifdef IS_SANITIZED
#define CAPPED "ulimit -t 100; "
#else
#define CAPPED "ulimit -t 20 -v 1500000; "
#endif

TEST(test_header_counts_do_not_determine_allocation_size)
{
    PERF_DATA_BUILDER(builder, .host = "node", .event_count = 1,
                      .events = {{.type = TYPE_SOFTWARE, .name = "cpu-clock"}});
    for (int i = 0; i < 20; i++)
        SAMPLE(&builder, .ip = 0x1000);
    perf_data_builder_save(&builder, "whole");
    for (size_t offset = 8; offset + 4 <= builder.file.length;
         offset = offset + 4 == builder.data_start ? builder.data_end : offset + 4) {
        struct strbuf file = read_bytes("whole");
        memcpy(file.bytes + offset, "\xf0\xff\xff\x7f", 4);
        write_bytes("huge", file.bytes, file.length);
        allow_status(1);
        struct command_result outcome = run_command(CAPPED "finalize -force -r r huge");
        assert_true(outcome.status == 0 || (outcome.status == 1 && strstr(outcome.err, "huge")));
    }
}

TEST(test_deepest_stack_that_record_contains_is_retained_complete)
{
    constexpr int DEPTH = 8000;
    PERF_DATA_BUILDER(builder, 0);
    uint64_t *callers = allocate_zeroed((DEPTH + 1) * sizeof *callers);
    MAP(&builder, .start = 0x1000, .size = 0x10000, .path = "/gone");
    for (size_t i = 0; i < DEPTH; i++)
        callers[i] = 0x1001 + i;
    SAMPLE(&builder, .ip = 0x1000, .callers = callers);
    perf_data_builder_save(&builder, "perf.data");
    run_checked(CAPPED
                "ulimit -s 512; finalize perf.data; for name in top-down callstacks gprof-cc; do report -R $name "
                "-report-width 80 || exit; done; report -format html");
    assert_int_equal(count_occurrences(run_checked("report -format folded"), ";"), DEPTH);
}

TEST(test_name_is_truncated_at_64_kib)
{
    char *name = memset(allocate_zeroed(1 << 22), 'x', (1 << 22) - 1);
    RECORD_STACKS("r", format_string("%s 1", name));
    assert_int_equal(strlen(csv_table_get_cell(run_csv_report("-r r"), 0, "Function")), 1 << 16);
    run_checked(CAPPED "report -r r -report-width 80");
}

TEST(test_data_that_expands_without_bound_is_rejected)
{
    require_program("zstd");
    expect_status(1, "expands more than 2000 times",
                  "head -c 2G /dev/zero | zstd -q >bomb; " CAPPED "ulimit -f 500000; finalize bomb");
}

TEST(test_excess_events_are_dropped_and_counted)
{
    PERF_DATA_BUILDER(builder, .is_pipe = true);
    uint64_t attr[9] = {1 | UINT64_C(64) << 32};
    for (attr[8] = 1000; attr[8] < 201000; attr[8]++)
        perf_data_builder_add_record(&builder, RECORD_ATTR, attr, COUNT_OF(attr));
    SAMPLE(&builder, .ip = 1);
    perf_data_builder_save(&builder, "perf.data");
    expect_status(0, "134465 events past the limit", CAPPED "finalize perf.data");
    assert_int_equal(get_sample_count("r000"), 1);
}

TEST(test_huge_xml_file_loses_only_its_fields)
{
    build_vtune_directory("v");
    build_tb_file((struct tb_spec){6, "/gone"}, "v/data.0/1.tb6");
    expect_status(0, "larger than the limit of 16 MiB", "truncate -s 4G v/config/collection.cfg; " CAPPED "finalize v");
    assert_int_equal(get_sample_count("r000"), TB_SAMPLE_COUNT);
}

TEST(test_input_paths_do_not_redirect_writes)
{
    PERF_DATA_BUILDER(builder, 0);
    run_checked("mkdir -p in/deep/x bundle/a; cp " RECORDINGS
                "demo app; cp app bundle/a/elf; tar cPf in/deep/perf.data.tar.bz2 "
                "--transform 's,^bundle,../../escaped,' bundle/a/elf");
    MAP(&builder, .start = 0x1000, .size = 0x2000, .offset = 0x1000,
        .path = format_string("%s/in/deep/x/../../../app", run_checked("pwd")));
    SAMPLE(&builder, .ip = 0x1100);
    perf_data_builder_save(&builder, "in/deep/perf.data");
    const char *expected_output = run_checked("find .. -path ../work/in/deep/r -prune -o -print | sort");
    run_checked("cd in/deep; finalize -archive -r r perf.data -search-dir .");
    assert_string_equal(run_checked("find .. -path ../work/in/deep/r -prune -o -print | sort"), expected_output);
}

RUN_CASES(CASE(test_header_counts_do_not_determine_allocation_size),
          CASE(test_deepest_stack_that_record_contains_is_retained_complete), CASE(test_name_is_truncated_at_64_kib),
          CASE(test_data_that_expands_without_bound_is_rejected), CASE(test_excess_events_are_dropped_and_counted),
          CASE(test_huge_xml_file_loses_only_its_fields), CASE(test_input_paths_do_not_redirect_writes))
