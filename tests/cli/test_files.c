// Input selection, protection against overwriting, and operation under resource limits.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"
#include "tests/support/vtune_builder.h"

static void write_recording(const char *path, uint32_t pid, size_t count)
{
    PERF_DATA_BUILDER(builder, .host = "node");
    MAP(&builder, .pid = pid, .start = 0x400000, .size = 0x10000, .path = "/gone/app");
    for (size_t i = 0; i < count; i++)
        SAMPLE(&builder, .pid = pid, .ip = 0x400000 + i);
    perf_data_builder_save(&builder, path);
}

TEST(test_newer_recording_is_reported)
{
    write_recording("perf.data", 1, 10);
    assert_not_contains(expect_status(0, "", "finalize -q perf.data; report").err, "newer");
    write_recording("perf.data", 2, 10);
    expect_status(0, "perf.data is newer", "touch -d '1 minute ago' r000/result.db; report");
    run_checked("mkdir d; cp perf.data d; finalize -r d");
    assert_not_contains(expect_status(0, "", "touch d/perf.data; finalize -r d").err, "-force");
    write_recording("d/perf.data", 3, 10);
    expect_status(0, "d/perf.data is new or has changed", "finalize -r d");
    expect_status(0, "are retained", "finalize -force -r d");
    assert_string_equal(format_sample_counts("d", "process-id"), "2=10 3=10");
    run_checked("finalize -force -r d d/perf.data");
    assert_string_equal(format_sample_counts("d", "process-id"), "3=10");
}

TEST(test_skipped_files_in_directory_are_reported)
{
    run_checked("mkdir -p night/rank1/deep; echo notes >night/notes.txt; cp /bin/true night");
    write_recording("night/perf.data", 1, 100);
    write_recording("night/perf.data.old", 2, 100);
    write_recording("night/data", 3, 100);
    write_recording("night/rank1/deep/x", 4, 100);
    const char *messages = expect_status(0, "perf.data.old is left out", "finalize -strict -r r night").err;
    assert_contains(messages, "night/rank1/deep/x is left out");
    assert_string_equal(format_sample_counts("r", "process-id"), "1=100 3=100");
    write_recording("night/holed", 5, 100);
    expect_status(
        3, "night/holed",
        "dd if=/bin/true of=night/holed bs=300 skip=1 count=1 conv=notrunc; finalize -strict -force -r r night");
    assert_int_equal(get_sample_count("r"), 300);
    expect_status(1, "night/b.data is empty", "touch night/b.data; finalize -force -r r night");
    expect_status(1, "such as night/rank1/deep/x", "finalize night/rank1");
}

TEST(test_duplicate_data_counts_once_or_warns)
{
    write_recording("whole", 1, 100);
    write_recording("other", 2, 100);
    expect_status(0, "given twice", "head -c 3000 whole | gzip >part.gz; finalize whole part.gz");
    assert_not_contains(expect_status(0, "", "finalize whole other").err, "twice");
    build_vtune_directory("v");
    build_tb_file((struct tb_spec){6, "/x/app"}, "v/data.0/a.tb6");
    expect_status(0, "is part of v", "finalize -r r v/data.0/a.tb6 v");
    assert_int_equal(get_sample_count("r"), TB_SAMPLE_COUNT);
}

TEST(test_each_option_gives_inputs_distinct_result_names)
{
    const char *long_name = format_string("%0140d", 0);
    run_checked("mkdir -p monday tuesday {1,2}%s/%s", long_name, long_name);
    write_recording("monday/perf.data", 1, 10);
    write_recording("tuesday/perf.data", 2, 10);
    expect_status(1, format_string("already holds the result of %s/monday/perf.data", run_checked("pwd -P")),
                  "touch -d 2020-01-01 */perf.data; finalize -each -r out monday/perf.data; finalize -each -r out "
                  "tuesday/perf.data");
    write_recording(format_string("1%s/%s/perf.data", long_name, long_name), 3, 10);
    write_recording(format_string("2%s/%s/perf.data", long_name, long_name), 4, 10);
    assert_int_equal(count_occurrences(run_checked("finalize -each -r long [12]*/*/perf.data"), ",finalized,"), 2);
}

TEST(test_report_overwrites_nothing_that_it_reads)
{
    static const struct {
        const char *protected_path, *options;
    } conflicts[] = {{"m/b/result.db", "-merge 'm/*'"},        {"t/data.0", "-r t"},
                     {"v/config/context_values.cfg", "-r v"},  {"v/sqlite-db/dicer.db", "-r a"},
                     {"options", "-r a -option-file options"}, {"symbols", "-r a -kallsyms symbols"}};
    write_recording("a", 1, 10);
    write_recording("b", 2, 10);
    build_vtune_directory("v");
    build_dicer_database("v", 102, true);
    run_checked(
        "finalize -each -r m a b; mkdir t; cp a t/data; tail -c +300 b >t/data.0; echo -quiet >options; echo 1 T f "
        ">symbols");
    for (size_t i = 0; i < COUNT_OF(conflicts); i++) {
        expect_status(2, "would overwrite", "cp %s before; report %s -report-output %s", conflicts[i].protected_path,
                      conflicts[i].options, conflicts[i].protected_path);
        run_checked("cmp before %s", conflicts[i].protected_path);
    }
    run_checked("report -r v -report-output v/out.txt && report -r v -report-output v/out.txt");
}

TEST(test_output_is_replaced_atomically)
{
    write_recording("a", 1, 10);
    run_checked("finalize -r r a; echo old >page; chmod 640 page; ln -s page link");
    expect_status(1, "cannot write link", "ulimit -f 10; report -r r -format html -report-output link");
    assert_golden("files/after-failed-output.txt", run_checked("cat page; ls -A"));
    const char *expected = run_checked("report -r r");
    assert_string_equal(run_checked("report -r r -report-output link; cat page"), expected);
    assert_golden("files/mode-and-link.txt", run_checked("stat -c %%a page; readlink link"));
    assert_string_equal(run_checked("mkfifo pipe; cat pipe & report -r r -report-output pipe; wait"), expected);
    assert_string_equal(
        run_checked("echo first; report -r r -report-output /dev/stdout; report -r r -report-output /dev/null"),
        format_string("first\n%s", expected));
}

TEST(test_second_writer_of_one_result_fails)
{
    write_recording("a", 1, 10);
    write_recording("b", 2, 10);
    expect_status(1, "another run", "mkfifo slow; { finalize -q -r r b; cat a; } >slow & finalize -r r slow");
    assert_string_equal(format_sample_counts("r", "process-id"), "2=10");
}

TEST(test_recording_may_have_more_files_than_can_be_open)
{
    constexpr int FILE_COUNT = 100;
    PERF_DATA_BUILDER(thread, 0);
    run_checked("mkdir t");
    write_recording("t/data", 1, 0);
    for (int number = 0; number < FILE_COUNT; number++) {
        strbuf_resize(&thread.data, 0);
        SAMPLE(&thread, .ip = 0x400000);
        write_bytes(format_string("t/data.%d", number), thread.data.bytes, thread.data.length);
    }
    for (int is_compressed = 0; is_compressed < 2; is_compressed++) {
        run_checked("%s ulimit -n 24; finalize -jobs 64 -strict -force -r r t", is_compressed ? "gzip t/data.*;" : "");
        assert_int_equal(get_sample_count("r"), FILE_COUNT);
    }
}

TEST(test_more_jobs_than_descriptors_still_name_every_module)
{
    constexpr int PROGRAM_COUNT = 12;
    PERF_DATA_BUILDER(builder, 0);
    for (int i = 0; i < PROGRAM_COUNT; i++) {
        run_checked("echo 'int main(void) { return %d; }' | gcc -xc - -o p%d", i, i);
        SAMPLE(&builder,
               .ip = program_get_symbol_address(program_map(&builder, format_string("p%d", i), WITH_BUILD_ID), "main"));
    }
    perf_data_builder_save(&builder, "perf.data");
    run_checked("ulimit -n 20; timeout 60 finalize -jobs 64 -require-symbols 100 perf.data");
}

TEST(test_directories_that_link_to_each_other_are_searched_once)
{
    run_checked(
        "echo 'int main(void) { return 0; } // marked' >m.c; gcc -g m.c -o app; mkdir src elsewhere; mv m.c elsewhere; "
        "for i in $(seq 14); do mkdir src/$i; for j in $(seq 14); do ln -s ../$j src/$i/$j; done; done; ln -s "
        "../../elsewhere src/9/far");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    assert_contains(run_checked("ulimit -t 20; report -source-object function=main -source-search-dir src"), "marked");
}

static void write_mock(const char *name, const char *script)
{
    write_text(format_string("bin/%s", name), format_string("#!/bin/bash\n%s\n", script));
    run_checked("chmod +x bin/%s", name);
}

// The mock runs each task at once, and the controller fails its first status query.
TEST(test_slurm_arrays_respect_limit_and_retry_unresponsive_controller)
{
    run_checked("mkdir bin");
    write_mock("scontrol", "echo 'MaxArraySize            = 3'");
    write_mock("sbatch",
               "for word; do [[ $word == --array=* ]] && last=${word##*-}; [[ $word == --* ]] || break; shift; done\n"
               "((last < 3)) || exit 1\n"
               "for i in $(seq $last); do SLURM_ARRAY_TASK_ID=$i \"$@\"; done; echo 7");
    write_mock("squeue", "echo >>asked; (($(wc -l <asked) > 1))");
    for (uint32_t pid = 1; pid <= 5; pid++)
        write_recording(format_string("in%u", pid), pid, 10);
    run_checked("ls in* | sed 's/$/  # a rank/' >list; PATH=$PWD/bin:$PATH " SOURCE_DIR
                "/scripts/afterprof-slurm -r out -inputs-from list -shard-size 1 -wait");
    assert_int_equal(get_sample_count("out"), 50);
    assert_string_equal(run_checked("wc -l <asked"), "2");
}

TEST(test_comment_may_follow_value_in_option_file)
{
    write_recording("a", 1, 10);
    write_text("options", "a   # the input\n-quiet # hush\n-format csv\t# for the wiki\n-csv-delimiter #\n"
                          "-report-output 'out #1.csv'  # quoted\n-group-by module # only\n-filter module!=app#2\n");
    assert_golden("files/option-file.txt", run_checked("report -option-file options; cat 'out #1.csv'"));
}

TEST(test_other_programs_can_read_views_and_xml)
{
    RECORD_STACKS("perf.data", "a\xef\xbf\xbf 1");
    assert_contains(run_checked("finalize -r r perf.data; report -r r -R summary -format xml"), "a\\xef\\xbf\\xbf");
    struct strbuf result = read_bytes("r/result.db");
    assert_non_null(memmem(result.bytes, result.length, "CREATE VIEW", strlen("CREATE VIEW")));
    // SQLite has had this function only since 3.32.
    assert_null(memmem(result.bytes, result.length, "iif(", strlen("iif(")));
}

RUN_CASES(CASE(test_newer_recording_is_reported), CASE(test_skipped_files_in_directory_are_reported),
          CASE(test_duplicate_data_counts_once_or_warns), CASE(test_each_option_gives_inputs_distinct_result_names),
          CASE(test_report_overwrites_nothing_that_it_reads), CASE(test_output_is_replaced_atomically),
          CASE(test_second_writer_of_one_result_fails), CASE(test_recording_may_have_more_files_than_can_be_open),
          CASE(test_more_jobs_than_descriptors_still_name_every_module),
          CASE(test_directories_that_link_to_each_other_are_searched_once),
          CASE(test_slurm_arrays_respect_limit_and_retry_unresponsive_controller),
          CASE(test_comment_may_follow_value_in_option_file), CASE(test_other_programs_can_read_views_and_xml))
