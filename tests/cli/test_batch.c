// Many inputs: one result each, merged results, a share and a cluster.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

#define ALL_REPORTS(result)                                                                                         \
    "for options in '' '-group-by host,input,thread' '-R top-down' '-R summary' '-R modules' '-R diagnostics' '-R " \
    "timeline' '-format pprof"                                                                                      \
    "'; "                                                                                                           \
    "do report -q " result " $options; done"

// Rank N has 10 (N + 1) samples, all in process 1 of its own host.
static void record_ranks(unsigned count)
{
    run_checked("cp " RECORDINGS "demo app");
    for (unsigned rank = 0; rank < count; rank++) {
        PERF_DATA_BUILDER(builder, .host = format_string("node%u", rank));
        struct program program = program_map(&builder, "app", WITH_BUILD_ID);
        for (unsigned i = 0; i < 10 * (rank + 1); i++)
            SAMPLE(&builder, .ip = program.start + get_random_below(program.end - program.start),
                   .callers = LIST(program.start + 0x200));
        run_checked("mkdir -p 'rank %u'", rank);
        perf_data_builder_save(&builder, format_string("rank %u/perf.data", rank));
    }
}

TEST(test_result_opens_at_any_path_depth)
{
    record_ranks(1);
    const char *deep_path = format_string("%0250d/%0250d/%0250d", 1, 2, 3);
    run_checked("mkdir -p %s; finalize 'rank 0/perf.data' -r %s/r -temp-dir %s", deep_path, deep_path, deep_path);
    assert_int_equal(get_sample_count(format_string("%s/r", deep_path)), 10);
}

TEST(test_each_input_gets_result_and_rerun_skips_finished_inputs)
{
    record_ranks(3);
    struct csv_table manifest = csv_table_parse(
        expect_status(1, "bad is not a profile", "echo no profile >bad; finalize -each rank*/perf.data bad gone -r out")
            .out);
    assert_golden("batch/manifest.txt", csv_table_format_rows(manifest, 4));
    assert_string_equal(run_checked("report -r 'out/rank 1_perf.data' -R top-down"),
                        run_checked("report -r 'rank 1/perf.data' -R top-down"));
    manifest = csv_table_parse(
        expect_status(3, "-strict", "truncate -s 900 'rank 1/perf.data'; finalize -strict -each rank*/perf.data -r out")
            .out);
    assert_string_equal(csv_table_get_cell(manifest, 0, "Status"), "up-to-date");
    assert_string_equal(csv_table_get_cell(manifest, 0, "Samples"), "10");
    assert_string_equal(csv_table_get_cell(manifest, 1, "Status"), "finalized");
    assert_true(csv_table_get_number(manifest, 1, "Losses") > 0);
    struct command_result outcome =
        expect_status(0, "", "finalize -each rank*/perf.data -r out -force -format json -log-format json");
    assert_int_equal(count_occurrences(outcome.out, "\"Status\": \"finalized\""), 3);
    assert_int_equal(count_occurrences(outcome.err, "{\"level\":\""), count_occurrences(outcome.err, "\n"));
    assert_contains(outcome.err, "\"level\":\"progress\"");
    const char *function_counts = format_sample_counts("'out/rank 0_perf.data'", "function");
    run_checked("rm app; finalize -each rank*/perf.data -r out -archive");
    assert_string_equal(format_sample_counts("'out/rank 0_perf.data'", "function"), function_counts);
    expect_status(1, "already holds the result of",
                  "finalize -each 'rank 0/perf.data' -r two && finalize -each 'rank 2/perf.data' -r two");
}

TEST(test_rerun_finalizes_result_whose_symbols_have_appeared)
{
    record_ranks(2);
    const char *rerun = "finalize -each rank*/perf.data -r out -search-dir binaries | tail -n +2 | cut -d, -f3 | xargs";
    run_checked("mkdir binaries; mv app complete; strip -g complete -o stripped");
    static const char *const steps[] = {"true", "cp stripped binaries/app", "cp complete binaries/app"};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_string_equal(run_checked("%s; %s", steps[i], rerun), "finalized finalized");
        assert_string_equal(run_checked("%s", rerun), "up-to-date up-to-date");
    }
    assert_string_equal(run_checked("report -r 'out/rank 0_perf.data' -group-by source-line"),
                        run_checked("report -r 'rank 0/perf.data' -search-dir binaries -group-by source-line"));
    assert_string_equal(run_checked("rm binaries/app; %s", rerun), "up-to-date up-to-date");
}

TEST(test_batch_reads_each_binary_once)
{
    require_strace();
    record_ranks(6);
    const char *opens = "ASAN_OPTIONS=detect_leaks=0 strace -f -o log -e trace=openat finalize -force -r out -each %s "
                        ">/dev/null; grep -c '/app\"' log";
    assert_string_equal(run_checked(opens, "rank*/perf.data"), run_checked(opens, "'rank 0/perf.data'"));
}

TEST(test_input_lists_accept_common_text_formats)
{
    record_ranks(2);
    write_text("list", "\xef\xbb\xbfrank 0/perf.data \r\n\r\n# the other\r\n\"rank 1/perf.data\"");
    write_text("options", "\xef\xbb\xbf-r my result\r\n\r\n-inputs-from=list\r\n  -strict");
    assert_int_equal(get_sample_count(run_checked("finalize -option-file options; echo \"'my result'\"")), 30);
    expect_status(1, "UTF-16", "iconv -f UTF-8 -t UTF-16 list >wide; finalize -inputs-from wide");
}

TEST(test_merging_is_associative_and_commutative)
{
    record_ranks(3);
    run_checked(
        "for i in 0 1 2; do finalize -r part$i \"rank $i/perf.data\"; done; finalize -r direct rank*/perf.data; rm app;"
        "finalize -r 01 part0 part1; finalize -r left 01 part2; finalize -r 21 part2 part1; finalize -r right 21 "
        "part0");
    run_checked(ALL_REPORTS("-r direct") " >direct.out");
    run_checked(ALL_REPORTS("-r left") " | cmp - direct.out");
    run_checked(ALL_REPORTS("-r right") " | cmp - direct.out");
    run_checked(ALL_REPORTS("-merge 'part*'") " | cmp - direct.out");
    assert_string_equal(format_sample_counts("left", "process-id"), "1=30 1=20 1=10");
    assert_string_equal(format_sample_counts("left", "host"), "node2=30 node1=20 node0=10");
    expect_status(0, "given twice", "finalize -r twice 01 21");
    expect_status(0, "given twice; it counts once", "finalize -r once part0 ./part0/");
    assert_int_equal(get_sample_count("once"), 10);
    run_checked(ALL_REPORTS("-r twice") " | cmp - direct.out");
    run_checked(ALL_REPORTS("-merge 01 -merge 21") " | cmp - direct.out");
}

TEST(test_merge_does_not_mix_symbols_of_modules)
{
    run_checked("gcc -g " PROGRAMS "spin.c -o app");
    record_all_code("app", NO_IDENTITY, 1, "first");
    record_all_code("app", NO_IDENTITY, 2, "second");
    run_checked("finalize -r named first; rm app; finalize -r unnamed second; finalize -r both named unnamed");
    assert_string_equal(format_sample_counts("both -filter input=second", "function"),
                        format_sample_counts("unnamed", "function"));
}

TEST(test_concurrent_finalizes_get_distinct_complete_results)
{
    record_ranks(2);
    assert_string_equal(
        run_checked("for i in {1..8}; do finalize 'rank 0/perf.data' & done; wait; ls r0*/result.db | wc -l"), "8");
    run_checked(
        "finalize -r same 'rank 0/perf.data'; for rank in 0 1; do for i in {1..10}; do finalize -force -r same \"rank "
        "$rank/perf.data\" || touch failed; done & done;"
        "for i in {1..40}; do report -r same -group-by host -show-as samples -format csv | grep -qE "
        "'^node(0,10|1,20)$' "
        "|| exit; done; wait; [ ! -e failed ]");
    assert_string_equal(run_checked("umask 027; finalize -r shared -archive 'rank 0/perf.data'; stat -c %%a shared "
                                    "shared/result.db shared/archive/*/binary | xargs"),
                        "750 640 640");
}

static void require_namespaces(void)
{
    require_program("ip");
    skip_unless("unshare --net --mount --pid --fork --mount-proc true", "namespaces cannot be made here");
}

TEST(test_samba_share_serves_for_inputs_and_results)
{
    require_program("smbd");
    require_program("rclone");
    require_namespaces();
    skip_unless("[ -w /dev/fuse ] && command -v fusermount3", "FUSE is not available");
    record_ranks(2);
    run_checked("mkdir served; mv app served; cp -r rank* served");
    write_text("job", "set -e; cd share; finalize -search-dir . -archive rank*/perf.data; finalize -r r000; finalize "
                      "-each rank*/perf.data -r each >/dev/null\n"
                      "report -r r000 -format csv -report-output table; cd ../read-only; report -r r000 -format csv | "
                      "cmp - table; cat table\n"
                      "if finalize rank*/perf.data 2>../refusal; then exit 1; fi\n");
    const char *local =
        run_checked("finalize -r local -search-dir served rank*/perf.data; report -r local -format csv");
    allow_status(1); // The error message.
    assert_string_equal(run_checked(DRIVER_DIR "share bash job"), local);
    assert_contains(read_bytes("refusal").bytes, "Read-only file system");
    assert_string_equal(run_checked("ls -A served/r000 | xargs"), "archive result.db");
}

TEST(test_slurm_retries_only_failed_inputs)
{
    require_program("slurmctld");
    require_program("slurmd");
    require_namespaces();
    record_ranks(6);
    write_text("job", "submit() { " SOURCE_DIR
                      "/scripts/afterprof-slurm -r out -inputs-from list -shard-size 2 -fan-in 2 -wait -- -jobs 1; }\n"
                      "ls rank*/perf.data | sed 's/$/\\r/' >list; mv 'rank 5' away; submit && exit 1; [ ! -e "
                      "out/result.db ] || exit 1\n"
                      "mv away 'rank 5'; echo again >&2; submit && echo done >&2 && submit\n");
    allow_status(1); // The shard whose input is missing.
    const char *messages = expect_status(0, "level 0: submitting 3 of 3", DRIVER_DIR "slurm bash job").err;
    assert_contains(messages, "again\nafterprof-slurm: level 0: submitting 1 of 3 parts\nafterprof-slurm: level 1: "
                              "submitting 1 of 2 parts\n");
    assert_true(string_ends_with(messages, "done\n"));
    run_checked("finalize -r single rank*/perf.data; " ALL_REPORTS("-r single") " >single.out");
    run_checked(ALL_REPORTS("-r out") " | cmp - single.out");
}

RUN_CASES(CASE(test_result_opens_at_any_path_depth), CASE(test_each_input_gets_result_and_rerun_skips_finished_inputs),
          CASE(test_rerun_finalizes_result_whose_symbols_have_appeared), CASE(test_batch_reads_each_binary_once),
          CASE(test_input_lists_accept_common_text_formats), CASE(test_merging_is_associative_and_commutative),
          CASE(test_merge_does_not_mix_symbols_of_modules),
          CASE(test_concurrent_finalizes_get_distinct_complete_results),
          CASE(test_samba_share_serves_for_inputs_and_results), CASE(test_slurm_retries_only_failed_inputs))
