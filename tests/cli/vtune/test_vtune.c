// VTune's result directories.
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"
#include "tests/support/vtune_builder.h"

#define TB6 "v/data.0/tbs1.tb6"
#define TB6_MODULES "app=22 shell=1 vmlinux=1"

static struct tb_image build_tb6_result(void)
{
    build_vtune_directory("v");
    return build_tb_file((struct tb_spec){6, "/gone/app"}, TB6);
}

static const char *format_event_sample_counts(const char *result, const char *grouping)
{
    return run_checked("report -r %s -R hw-events -show-as samples -group-by %s -format csv | tail -n +2 |"
                       "awk -F, '{for (i = 3; i <= NF; i++) $2 += $i; print $1 \"=\" $2}' | sort | xargs",
                       result, grouping);
}

TEST(test_tb6_result_opens_in_each_way_and_is_not_changed)
{
    build_tb6_result();
    const char *expected_output = run_checked("find v -type f | sort | xargs cksum");
    run_checked(
        "finalize v; report -report hw-events -r v -format text -group-by function; finalize -r v/r.vtune; finalize -r "
        "v; report -r v/r.vtune");
    assert_string_equal(run_checked("find v -type f ! -name result.db | sort | xargs cksum"), expected_output);
    assert_string_equal(format_event_sample_counts("r000", "module"), TB6_MODULES);
    assert_golden("vtune/tb6-events.txt", run_checked("report -r v -R hw-events -group-by process -format csv"));
    const char *summary = run_checked("report -r v -R summary");
    assert_contains(summary, "Elapsed Time: 0.023s\n    CPU Time: 0.008s");
    assert_contains(summary, "Command Line: ./app -n \"2\"\n    Operating System: Linux\n    Computer Name: node");
    assert_contains(summary, "start time: 22:13:20 14/11/2023 UTC\n");
    assert_string_equal(format_event_sample_counts(run_checked("cp " TB6 " alone; echo alone"), "module"), TB6_MODULES);
}

TEST(test_tb7_has_event_for_each_kind_of_core_and_windows_modules)
{
    build_vtune_directory("v");
    build_tb_file((struct tb_spec){7, "C:\\Program Files\\app.exe"}, "v/data.0/sep1.tb7");
    expect_status(0, "app.exe: 91.7% of samples. It is a Windows module", "finalize -r r v");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -R hw-events -group-by process"), 5),
                        "app.exe=12000000=36000000=36000000=12000000");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r r -R hw-events -group-by process"), "app.exe",
                                            "Hardware Event Count:CPU_CLK_UNHALTED.REF_TSC[e-core]"),
                        "12000000");
    assert_near(csv_table_sum_column(run_csv_report("-r r"), "CPU Time"), 0.012, 1e-9);
    assert_string_equal(format_sample_counts("r -filter module=app.exe", "address"), "0x10=10");
}

TEST(test_elf_modules_resolve_through_search)
{
    PERF_DATA_BUILDER(unused, 0);
    run_checked("mkdir found; gcc -g " PROGRAMS "spin.c -o found/app");
    struct program program = program_map(&unused, "found/app", NO_IDENTITY);
    build_vtune_directory("v");
    build_tb_file((struct tb_spec){6, "/gone/app", program.start, 4096, program_get_symbol_address(program, "descend")},
                  TB6);
    assert_string_equal(csv_table_find_cell(run_csv_report("-r v -search-dir found"), "descend", "Source File"),
                        "spin.c");
}

TEST(test_truncation_at_any_byte_leaves_complete_samples)
{
    for (int version = 6; version <= 7; version++) {
        struct tb_image built_file = build_tb_file((struct tb_spec){version, "/gone/app"}, "whole");
        for (size_t truncated_size = 8; truncated_size <= built_file.file.length; truncated_size++) {
            write_bytes("cut", built_file.file.bytes, truncated_size);
            struct sample_read_result read = read_samples("cut");
            assert_int_equal(read.count, MIN((truncated_size - MIN(truncated_size, built_file.samples_start)) /
                                                 built_file.sample_size,
                                             TB_SAMPLE_COUNT));
            assert_int_equal(read.loss_count > 0, read.count < TB_SAMPLE_COUNT);
        }
        memset(built_file.file.bytes + built_file.samples_start + built_file.sample_size, 0,
               2 * built_file.sample_size);
        write_bytes("holed", built_file.file.bytes, built_file.file.length);
        assert_int_equal(read_samples("holed").count, TB_SAMPLE_COUNT - 2);
    }
}

static void build_intermediate_files(void)
{
    build_tb6_result();
    run_checked("mkdir -p v/data.1; mv " TB6 " whole");
    split_tb6("whole", "v/data.1/tbs1.tb6");
}

TEST(test_intermediate_files_of_killed_collector_are_recovered)
{
    build_intermediate_files();
    struct command_result outcome = expect_status(0, "The collector died before it consolidated", "finalize -r r v");
    assert_contains(outcome.err, "their layout is an inference");
    assert_string_equal(run_checked("report -r r -R hw-events -group-by module,thread -format csv"),
                        run_checked("report -r whole -R hw-events -group-by module,thread -format csv"));
    assert_int_equal(get_sample_count(run_checked("finalize -r named v/data.1/*; echo named")), TB_SAMPLE_COUNT);
    assert_int_equal(get_sample_count(run_checked("cp whole v/data.1/tbs1.tb6; echo v")), TB_SAMPLE_COUNT);
    assert_int_equal(get_sample_count(run_checked(
                         "dd if=/dev/zero of=v/data.1/tbs1.tb6 bs=1 count=500 seek=$(($(stat -c %%s whole) - "
                         "600)) conv=notrunc; echo v")),
                     TB_SAMPLE_COUNT);
    assert_int_equal(get_sample_count(run_checked("truncate -s -500 v/data.1/tbs1.tb6; echo v")), TB_SAMPLE_COUNT);
}

TEST(test_samples_are_found_in_later_intermediate_files_and_in_container_without_tables)
{
    build_intermediate_files();
    run_checked(
        "cd v/data.1; tail -c +481 tbs1.tb6__data.tmp0 >tbs1.tb6__data.tmp1; truncate -s 480 tbs1.tb6__data.tmp0");
    assert_string_equal(format_event_sample_counts("v", "module"), TB6_MODULES);
    run_checked("cd v/data.1; truncate -s %%8 tbs1.tb6_; cat tbs1.tb6__data.tmp? >>tbs1.tb6_; rm tbs1.tb6__data.tmp?");
    assert_string_equal(format_event_sample_counts("v", "module"), TB6_MODULES);
    build_dicer_database("v", 102, false);
    expect_status(3, "v/data.1: This run has intermediate files", "finalize -strict v");
}

TEST(test_intermediate_files_may_be_missing_truncated_or_corrupt)
{
    build_intermediate_files();
    for (size_t i = 0; i < COUNT_OF(tb_intermediate_suffixes); i++) {
        const char *path = format_string("v/data.1/tbs1.tb6%s", tb_intermediate_suffixes[i]);
        struct strbuf intermediate_file = read_bytes(path), noise = read_bytes(path);
        bool has_samples = i == 1;
        for (size_t truncated_size = 0; truncated_size < intermediate_file.length; truncated_size++) {
            write_bytes(path, intermediate_file.bytes, truncated_size);
            assert_int_equal(read_samples("v").count, has_samples ? truncated_size / 48 : TB_SAMPLE_COUNT);
            noise.bytes[truncated_size] = (char)get_random_below(256);
        }
        write_bytes(path, noise.bytes, noise.length);
        assert_string_equal(format_event_sample_counts("v", "module"), has_samples ? "" : TB6_MODULES);
        run_checked("rm %s", path);
        assert_string_equal(format_event_sample_counts("v", "module"), has_samples ? "" : TB6_MODULES);
        assert_true(has_samples || strstr(run_checked("report -r v -R hw-events -group-by cpu"), "MEM_STORES"));
        write_bytes(path, intermediate_file.bytes, intermediate_file.length);
    }
    assert_string_equal(format_event_sample_counts(run_checked("rm v/data.1/*module*; echo v"), "module"),
                        "[Unknown]=23 vmlinux=1");
}

TEST(test_several_runs_make_one_result)
{
    build_tb6_result();
    run_checked("cp -r v/data.0 v/data.1");
    assert_int_equal(get_sample_count("v"), 2 * TB_SAMPLE_COUNT);
    assert_int_equal(run_csv_report("-r v -R hw-events -group-by cpu").column_count, 4);
}

TEST(test_driverless_files_read_names_and_weights_from_event_map)
{
    PERF_DATA_BUILDER(header, .event_count = 2,
                      .events = {{4, 0x300, .name = "cpu/ref/"}, {4, 0xd0, .name = "cpu/loads/"}});
    PERF_DATA_BUILDER(thread, .event_count = 2, .compressed_type = RECORD_COMPRESSED);
    build_vtune_directory("v");
    write_text("v/data.0/map.events",
               "0;cpu/ref/;CPU_CLK_UNHALTED.REF_TSC;0,1,2\n1;cpu/loads/;MEM_LOADS;1\n2;uncore_imc/x/;UNC;0\nmode=4\n");
    for (uint32_t i = 0; i < 40; i++)
        SAMPLE(&thread, .event = i % 2, .ip = 0x1000);
    perf_data_builder_save(&thread, "unused");
    perf_data_builder_save(&header, "v/data.0/9.perf");
    header.file.bytes[75] |= 1; // The feature bit that indicates that the samples are in other files.
    header.file.bytes[48] = 0;
    write_bytes("v/data.0/9.perf", header.file.bytes, header.data_start);
    write_bytes("v/data.0/9.perf.0", thread.file.bytes + thread.data_start, thread.data_end - thread.data_start);
    write_text("v/data.0/9.perf.1", "");
    for (int is_directory = 0; is_directory < 2; is_directory++) {
        assert_string_equal(csv_table_find_cell(run_csv_report("-r v -R hw-events -group-by cpu"), "cpu_0",
                                                "Hardware Event Count:MEM_LOADS"),
                            "60000000");
        assert_near(csv_table_sum_column(run_csv_report("-r v"), "CPU Time"), 0.01, 1e-9);
        if (!is_directory)
            run_checked(
                "cd v/data.0; mkdir all.perf; mv 9.perf all.perf/data; mv 9.perf.0 all.perf/data.0; rm 9.perf.1");
    }
}

TEST(test_database_is_charged_as_vtune_charges_it)
{
    for (int kind = 0; kind < 3; kind++) {
        run_checked("rm -rf v");
        build_tb6_result();
        build_dicer_database("v", kind == 1 ? 211 : 102, kind == 2);
        assert_golden("vtune/database-hotspots.txt", csv_table_format_rows(run_csv_report("-r v"), 4));
        assert_golden("vtune/database-stacks.txt",
                      run_checked("report -r v -call-stack-mode all -format folded -show-as samples -group-by thread"));
        assert_contains(format_sample_counts("v -time-filter 0.5:", "source-line"), "app.c=12=3");
        assert_int_equal(get_sample_count("v -from-raw"), TB_SAMPLE_COUNT);
    }
}

TEST(test_damaged_database_falls_back_to_raw_files)
{
    static const char *const files[] = {"dicer.db", "pmu_data/container.metadata", "pmu_data/end_tsc/mapping.xml",
                                        "pmu_data/end_tsc/0", "pmu_data/end_tsc/1"};
    build_tb6_result();
    build_dicer_database("v", 211, false);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = format_string("v/sqlite-db/%s", files[i]);
        struct strbuf file = read_bytes(path);
        for (size_t truncated_size = 0; truncated_size < file.length; truncated_size++) {
            write_bytes(path, file.bytes, truncated_size);
            struct sample_read_result read = read_samples("v");
            assert_true(read.count == 4 || (read.count == TB_SAMPLE_COUNT && read.loss_count));
        }
        run_checked("rm %s", path);
        assert_int_equal(read_samples("v").count, i == 1 ? 4 : TB_SAMPLE_COUNT);
        write_bytes(path, file.bytes, file.length);
    }
    require_program("sqlite3");
    static const char *const losses[] = {"DELETE FROM dd_sample WHERE rowid = 2", "DELETE FROM dd_callsite",
                                         "DROP TABLE dd_sample_event_name"};
    for (size_t i = 0; i < COUNT_OF(losses); i++) {
        expect_status(3, "so the raw files were read",
                      "rm -rf w; cp -r v w; sqlite3 w/sqlite-db/dicer.db '%s'; finalize -strict -r w", losses[i]);
        assert_int_equal(get_sample_count("w"), TB_SAMPLE_COUNT);
        expect_status(1, "-force", "rm -r w/data.0; finalize -r w -from-raw");
        expect_status(3, "what it still has", "finalize -strict -force -r w");
        assert_int_equal(get_sample_count("w"), 4);
    }
    run_checked(
        "rm -r v/sqlite-db/pmu_data; sqlite3 v/sqlite-db/dicer.db 'DROP VIEW pmu_data; CREATE VIEW pmu_data AS WITH "
        "RECURSIVE c(x) AS "
        "(SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT samples.* FROM c, samples'");
    expect_status(0, "exceeded the step limit", "finalize v");
}

TEST(test_database_whose_writer_died_falls_back_to_raw_files)
{
    static const char *const modes[] = {"delete", "wal"};
    require_program("sqlite3");
    build_tb6_result();
    build_dicer_database("v", 211, false);
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        run_checked(
            "rm -rf w died; cp -r v w; sqlite3 w/sqlite-db/dicer.db 'PRAGMA journal_mode = %s' 'PRAGMA cache_size = 1' "
            "BEGIN 'CREATE TABLE filler AS SELECT randomblob(99999)' '.shell cp -r w died'",
            modes[i]);
        expect_status(3, "left in its journal", "finalize -strict -r died");
        assert_int_equal(get_sample_count("died"), TB_SAMPLE_COUNT);
    }
    run_checked("sqlite3 v/sqlite-db/dicer.db 'PRAGMA journal_mode = persist' 'CREATE TABLE finished (x)'");
    run_checked("test -s v/sqlite-db/dicer.db-journal");
    assert_int_equal(read_samples("v").count, 4);
}

TEST(test_corrupt_metadata_file_loses_only_its_own_fields)
{
    build_tb6_result();
    write_text(
        "v/config/collection.cfg",
        "<!DOCTYPE a [<!ENTITY e SYSTEM 'r.vtune'>]><a><workload launch_app.app_to_launch='x'>&e;</workload></a>");
    write_text("v/config/context_values.cfg", "<bag><cut");
    const char *summary = expect_status(0, "has a document type", "report -r v -R summary").out;
    assert_contains(summary, "context_values.cfg is not well-formed XML");
    assert_contains(summary, "Command Line: [Unknown]");
    assert_contains(summary, "Computer Name: node");
    assert_contains(summary, "Samples: 24");
}

TEST(test_collection_without_samples_reports_its_type)
{
    static const char *const kinds[][2] = {{".bad", "The collection failed before"},
                                           {"data.0/1.stat.perf", "only counted events"},
                                           {"data.0/1-2.0.trace", "The traces hold no samples"}};
    build_vtune_directory("v");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        expect_status(0, kinds[i][1], "echo '# text' >v/%s; finalize -force -r r v && rm v/%s", kinds[i][0],
                      kinds[i][0]);
        assert_contains(run_checked("report -r r -R summary"), "Computer Name: node");
        assert_int_equal(get_sample_count("r"), 0);
    }
}

// If REAL_TB6 is set, as in CI, that file's sections serve as the intermediate files.
TEST(test_intermediate_files_split_from_real_tb6_yield_its_report)
{
    skip_unless("[ -f \"$REAL_TB6\" ]", "REAL_TB6 names no tb6 file");
    split_tb6(getenv("REAL_TB6"), "x.tb6");
    const char *intact_output = run_checked("report -r \"$REAL_TB6\" -R hw-events -group-by process-id,module,address");
    assert_string_equal(run_checked("report -r x.tb6_ -R hw-events -group-by process-id,module,address"),
                        intact_output);
    // With its tables gone, no other section may be parsed as samples.
    run_checked("cat \"$REAL_TB6\" >y.tb6_; dd if=/dev/zero of=y.tb6_ bs=16 seek=1 count=50 conv=notrunc;"
                "finalize -r found y.tb6_; finalize -r listed \"$REAL_TB6\"");
    assert_int_equal(get_sample_count("found"), get_sample_count("listed"));
    assert_string_equal(
        run_checked("rm x.tb6_; report -r x.tb6__data.tmp0 -R hw-events -group-by process-id,module,address"),
        intact_output);
}

// The rows of dd_paused_range overlap. Only the sample at address 0 that ends a pause carries its CPU time.
TEST(test_paused_time_in_database_is_excluded)
{
    build_dicer_database("v", 102, true);
    edit_dicer_database("v", "ALTER TABLE dd_sample ADD ip DEFAULT 4096; INSERT INTO dd_sample VALUES (1, 1, NULL, 0);"
                             "INSERT INTO samples VALUES (3e10, 5e9, 0, 4, 1), (4e10, 1e7, 0, 4, 1);"
                             "CREATE TABLE dd_paused_range(start_tsc, end_tsc);"
                             "INSERT INTO dd_paused_range VALUES (2.2e10, 2.8e10), (2.5e10, 3e10)");
    run_checked("finalize -strict -r r v");
    assert_near(csv_table_sum_column(run_csv_report("-r r"), "CPU Time"), 0.005, 1e-9);
    const char *summary = run_checked("report -r r -R summary");
    assert_contains(summary, "Paused Time: 0.800s");
    assert_contains(summary, "CPU Time Left Out: 0.500s");
}

RUN_CASES(CASE(test_paused_time_in_database_is_excluded), CASE(test_tb6_result_opens_in_each_way_and_is_not_changed),
          CASE(test_tb7_has_event_for_each_kind_of_core_and_windows_modules),
          CASE(test_elf_modules_resolve_through_search), CASE(test_truncation_at_any_byte_leaves_complete_samples),
          CASE(test_intermediate_files_of_killed_collector_are_recovered),
          CASE(test_samples_are_found_in_later_intermediate_files_and_in_container_without_tables),
          CASE(test_intermediate_files_may_be_missing_truncated_or_corrupt), CASE(test_several_runs_make_one_result),
          CASE(test_driverless_files_read_names_and_weights_from_event_map),
          CASE(test_database_is_charged_as_vtune_charges_it), CASE(test_damaged_database_falls_back_to_raw_files),
          CASE(test_database_whose_writer_died_falls_back_to_raw_files),
          CASE(test_corrupt_metadata_file_loses_only_its_own_fields),
          CASE(test_collection_without_samples_reports_its_type),
          CASE(test_intermediate_files_split_from_real_tb6_yield_its_report))
