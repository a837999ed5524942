// Recordings that perf itself made: killed ones from the fixtures, and new ones where perf can run.
#include "base/cursor.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

#include <glob.h>
#include <unistd.h>
#include <zstd.h>

#define RECORD "perf record -q -e cpu-clock -F 5000 -m 4 -g"

// Counts without any of our readers' code. With `decompressed_data`, it collects the payload of compressed records.
static uint64_t count_records(struct cursor records, struct strbuf *decompressed_data)
{
    constexpr int BUFFER_CAPACITY = 1 << 22;
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    uint64_t count = 0;
    for (size_t size; (size = cursor_read_u16_at(records, 6)) >= 8;) {
        uint32_t type = cursor_read_u32_at(records, 0);
        count += type == RECORD_SAMPLE && size <= cursor_get_remaining(&records);
        struct cursor body = cursor_seek(cursor_read_slice(&records, MIN(size, cursor_get_remaining(&records))), 8);
        if (type == RECORD_COMPRESSED && decompressed_data) {
            ZSTD_outBuffer out = {strbuf_reserve(decompressed_data, BUFFER_CAPACITY), BUFFER_CAPACITY, 0};
            ZSTD_decompressStream(stream, &out, &(ZSTD_inBuffer){body.next, cursor_get_remaining(&body), 0});
            strbuf_resize(decompressed_data, decompressed_data->length + out.pos);
        }
    }
    ZSTD_freeDCtx(stream);
    return count;
}

// The files that match are one stream if `is_concatenated`, and otherwise each its own.
static uint64_t count_samples_on_disk(const char *pattern, bool is_concatenated)
{
    __attribute__((cleanup(globfree))) glob_t files = {};
    SCOPED_STRBUF(records);
    uint64_t count = 0;
    assert_int_equal(glob(pattern, 0, nullptr, &files), 0);
    for (size_t i = 0, start = 0; i < files.gl_pathc; i++) {
        struct strbuf file = read_bytes(files.gl_pathv[i]);
        struct cursor bytes = cursor_create(file.bytes, file.length, false);
        bool has_header = string_starts_with(file.bytes, "PERFILE2"),
             is_pipe = has_header && cursor_read_u64_at(bytes, 8) == 16;
        uint64_t size = has_header && !is_pipe ? cursor_read_u64_at(bytes, 48) : 0;
        start = is_pipe ? 16 : has_header ? cursor_read_u64_at(bytes, 40) : is_concatenated ? start : 0;
        cursor_skip(&bytes, start);
        strbuf_append_bytes(&records, bytes.next, size ? size : cursor_get_remaining(&bytes));
        if (is_concatenated && i + 1 < files.gl_pathc)
            continue;
        SCOPED_STRBUF(decompressed_data);
        count += count_records(cursor_create(records.bytes, records.length, false), &decompressed_data);
        count += count_records(cursor_create(decompressed_data.bytes, decompressed_data.length, false), nullptr);
        strbuf_resize(&records, 0);
    }
    return count;
}

static void check_killed(const char *path)
{
    uint64_t disk_sample_count =
        count_samples_on_disk(strstr(path, "threads") ? format_string("%s/*", path) : path, false);
    run_checked("finalize -force -r r %s", path);
    assert_true(disk_sample_count > 50);
    assert_int_equal(get_sample_count("r"), disk_sample_count);
    assert_contains(run_checked("report -r r -R hw-events"), "Count:cpu-clock");
}

TEST(test_killed_fixtures_yield_every_sample_on_disk)
{
    static const char *const modes[] = {"plain", "compressed",     "threads", "threads-compressed",
                                        "pipe",  "pipe-compressed"};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        check_killed(format_string(RECORDINGS "killed/%s.data", modes[i]));
}

static void build_spin(void)
{
    require_perf();
    run_checked("gcc -O1 -g -fno-omit-frame-pointer -Wl,--build-id " PROGRAMS "spin.c -o spin");
}

// The program kills the recorder, which is its parent. It stays on one CPU, because under --threads its mappings could
// otherwise die in the buffer of a CPU that it left.
#define THEN_KILL "taskset -c $(cut -d' ' -f39 /proc/self/stat) bash -c './spin 400; kill -9 $PPID'"

TEST(test_killed_recorder_loses_nothing_that_it_wrote)
{
    static const char *const modes[] = {
        "-o plain", "-z -o z", "--threads -o threads", "--threads -z -o threads-z", "-o - >pipe", "-z -o - >pipe-z"};
    build_spin();
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        expect_status(137, "", RECORD " %s " THEN_KILL "; exit", modes[i]);
        check_killed(strrchr(modes[i], strchr(modes[i], '>') ? '>' : ' ') + 1);
        assert_string_equal(csv_table_get_cell(run_csv_report("-r r -inline-mode off"), 0, "Function"), "hot");
    }
}

TEST(test_series_is_one_recording_in_any_order)
{
    build_spin();
    for (int is_compressed = 0; is_compressed < 2; is_compressed++) {
        run_checked(
            "rm -rf series; mkdir series; " RECORD " %s --switch-output=signal -o series/data bash -c "
            "'for signal in USR2 USR2 KILL; do ./spin 300; kill -$signal $PPID; done' || (($? == 137)); mv series/data "
            "series/data.last",
            is_compressed ? "-z" : "--timestamp-boundary");
        uint64_t disk_sample_count = count_samples_on_disk("series/*", true);
        run_checked(
            "(( $(ls series | wc -l) > 2 )) && finalize -force -r a series && finalize -force -r b $(ls -r series/*)");
        assert_int_equal(get_sample_count("a"), disk_sample_count);
        assert_string_equal(format_sample_counts("a", "function"), format_sample_counts("b", "function"));
        assert_int_equal(run_csv_report("-r a -group-by input").row_count, 1);
    }
}

TEST(test_growing_file_yields_written_samples)
{
    build_spin();
    expect_status(0, "still running", RECORD " -o live bash -c './spin 200; finalize -r early live; ./spin 200'");
    assert_in_range(get_sample_count("early"), 100, get_sample_count("live") - 100);
}

TEST(test_rebuilt_binary_yields_no_wrong_name)
{
    build_spin();
    run_checked(RECORD " -N -o normal ./spin 200");
    expect_status(137, "", RECORD " -o killed " THEN_KILL "; exit");
    shift_modification_time("normal", -1);
    shift_modification_time("killed", -1);
    run_checked("gcc -O1 -g -fno-omit-frame-pointer -Wl,--build-id -DHOT=wrong_name " PROGRAMS "spin.c -o spin");
    expect_status(0, "but the recording has", "finalize -r a normal");
    expect_status(0, "was rebuilt after the recording began", "finalize -r b killed");
    run_checked("cp killed copy");
    shift_modification_time("copy", 60);
    expect_status(0, "was rebuilt after the recording began", "finalize -r c copy");
    assert_not_contains(run_checked("report -r a; report -r b; report -r c"), "wrong_name");
    assert_string_equal(csv_table_get_cell(run_csv_report("-r b"), 0, "Function"), "[spin]");
}

TEST(test_binary_that_changes_under_recorder_yields_no_wrong_name)
{
    static const struct {
        const char *change, *warning;
    } cases[] = {{"rm app; cp other app", "was rebuilt after the recording began"},
                 {"mv older app", "unverified"},
                 {"cp other app", "was written to after it ran, so it is not used"}};
    build_spin();
    run_checked("gcc -O1 -g -fno-omit-frame-pointer -Wl,--build-id -DHOT=wrong_name " PROGRAMS
                "spin.c -o other; cp other older; mkdir kept");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        // The ctime and the birth time of app must precede the recording, and utimensat can set neither.
        run_checked("rm -f app; cp spin app; cp spin kept/app; sleep 0.5; " RECORD
                    " -o perf.data sh -c './app 1000; %s; ./spin 50'",
                    cases[i].change);
        expect_status(0, cases[i].warning, "finalize -force -r r perf.data");
        assert_string_not_equal(csv_table_find_cell(run_csv_report("-r r -R modules"), "app", "Verification"),
                                "build id");
        run_checked("finalize -force -r r perf.data -search-dir kept");
        assert_string_equal(csv_table_get_cell(run_csv_report("-r r -inline-mode off"), 0, "Function"), "hot");
    }
    run_checked(RECORD " -o perf.data sh -c 'rm app; cp spin app; ./app 200'");
    shift_modification_time("perf.data", -1);
    run_checked("rm app; cp spin app");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r perf.data -R modules"), "app", "Verification"),
                        "build id");
    run_checked(RECORD " -z -o perf.data sh -c 'cp spin app; ./app 20'");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r perf.data -R modules"), "app", "Verification"), "inode");
}

TEST(test_samples_without_times_are_not_named_from_later_program)
{
    require_perf();
    write_text(
        "then.c",
        "#include <unistd.h>\n"
        "__attribute__((destructor)) static void then(void) { execl(\"./second\", \"second\", \"500\", NULL); }\n");
    run_checked("gcc -O1 -g -no-pie " PROGRAMS "spin.c then.c -o first");
    run_checked("gcc -O1 -g -no-pie -DHOT=later " PROGRAMS "spin.c -o second");
    run_checked(RECORD " --per-thread -o ordered ./first 200; " RECORD " --no-timestamp -o unordered ./first 200");
    const char *table = format_sample_counts("ordered -inline-mode off", "process,function");
    assert_contains(table, "first=hot=");
    assert_contains(table, "second=later=");
    assert_not_contains(table, "first=later=");
    assert_not_contains(table, "second=hot=");
    if (sysconf(_SC_NPROCESSORS_ONLN) == 1)
        return;
    expect_status(0, "have no times", "finalize -r r unordered");
    assert_string_equal(csv_table_get_cell(run_csv_report("-r r"), 0, "Function"), "[Outside any known module]");
}

TEST(test_clock_without_periods_still_yields_its_time)
{
    build_spin();
    run_checked(RECORD " --no-period -o perf.data ./spin 100");
    assert_near(csv_table_sum_column(run_csv_report("-r perf.data"), "CPU Time"),
                (double)get_sample_count("perf.data") / 5000, 1e-4);
}

TEST(test_recording_from_pipe_is_named_as_its_file_is)
{
    build_spin();
    run_checked(RECORD " -o - ./spin 200 | tee saved | finalize -r r -");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r r -R modules"), "spin", "Verification"),
                        csv_table_find_cell(run_csv_report("-r saved -R modules"), "spin", "Verification"));
    assert_string_equal(format_sample_counts("r", "function"), format_sample_counts("saved", "function"));
}

TEST(test_perf_archive_bundle_supplies_binaries)
{
    build_spin();
    require_program("bzip2");
    run_checked(RECORD " -o perf.data ./spin 100 && rm spin");
    assert_string_equal(csv_table_get_cell(run_csv_report("-inline-mode off"), 0, "Function"), "hot");
    run_checked("tar cjf perf.data.tar.bz2 -C ~/.debug . && rm -r ~/.debug");
    assert_contains(csv_table_find_cell(run_csv_report("-R modules"), "spin", "File Used"), "perf.data.tar.bz2:");
}

TEST(test_node_names_its_code_in_map_and_in_dump)
{
    static const char *const modes[][2] = {{"", "--perf-basic-prof"}, {"-k mono", "--perf-prof"}, {"", "--perf-prof"}};
    require_perf();
    require_program("node");
    write_text("busy.js",
               "function crunch(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) % 1000003; return s; }\n"
               "require('fs').writeFileSync('pid', `${process.pid}`);\n"
               "for (const end = Date.now() + 500; Date.now() < end;) crunch(100000);\n");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        run_checked(
            "perf record -q -N -e cpu-clock %s -o perf.data node %s busy.js; finalize -force -r r -finalization-mode "
            "deferred -archive perf.data;"
            "rm -f jit-*.dump /tmp/perf-$(cat pid).map; finalize -r r",
            modes[i][0], modes[i][1]);
        struct csv_table csv = run_csv_report("-r r");
        assert_contains(csv_table_get_cell(csv, 0, "Function"), "crunch");
        assert_string_equal(csv_table_get_cell(csv, 0, "Module"), "[Dynamic code]");
    }
}

RUN_CASES(CASE(test_killed_fixtures_yield_every_sample_on_disk), CASE(test_killed_recorder_loses_nothing_that_it_wrote),
          CASE(test_series_is_one_recording_in_any_order), CASE(test_growing_file_yields_written_samples),
          CASE(test_rebuilt_binary_yields_no_wrong_name),
          CASE(test_binary_that_changes_under_recorder_yields_no_wrong_name),
          CASE(test_samples_without_times_are_not_named_from_later_program),
          CASE(test_clock_without_periods_still_yields_its_time),
          CASE(test_recording_from_pipe_is_named_as_its_file_is), CASE(test_perf_archive_bundle_supplies_binaries),
          CASE(test_node_names_its_code_in_map_and_in_dump))
