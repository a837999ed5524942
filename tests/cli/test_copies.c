// Copies and leftovers among the files of a directory add no samples.
#include "tests/support/csv_table.h"
#include "tests/support/perf_data_builder.h"

static void write_recording(const char *path, uint32_t pid, const char *command_line)
{
    PERF_DATA_BUILDER(builder, .host = "node", .command_line = command_line, .event_count = 2);
    MAP(&builder, .pid = pid, .start = 0x400000, .size = 0x10000, .path = "/gone/app");
    for (size_t i = 0; i < 100; i++)
        SAMPLE(&builder, .pid = pid, .ip = 0x400000 + i);
    perf_data_builder_save(&builder, path);
}

TEST(test_copy_of_file_of_series_counts_once)
{
    run_checked("mkdir series");
    write_recording("series/perf.data.1", 1, "--switch-output=1M");
    write_recording("series/perf.data.2", 2, "--switch-output=1M");
    expect_status(0, "series/perf.data.2.gz is a copy of series/perf.data.2", "gzip -k series/*; finalize -r r series");
    assert_string_equal(format_sample_counts("r", "process-id"), "1=100 2=100");
}

TEST(test_previous_recording_is_recognized_in_any_compression)
{
    static const char *const compressed_patterns[] = {"perf.data", "perf.data.old", "perf.data*"};
    for (size_t i = 0; i < COUNT_OF(compressed_patterns); i++) {
        run_checked("rm -rf night r; mkdir night");
        write_recording("night/perf.data", 1, nullptr);
        write_recording("night/perf.data.old", 2, nullptr);
        expect_status(0, "the previous recording", "gzip night/%s; finalize -r r night", compressed_patterns[i]);
        assert_string_equal(format_sample_counts("r", "process-id"), "1=100");
    }
}

RUN_CASES(CASE(test_copy_of_file_of_series_counts_once), CASE(test_previous_recording_is_recognized_in_any_compression))
