// Damaged perf recordings: every complete sample is recovered, and none is invented.
#include "base/cursor.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

#include <zstd.h>

static void add_samples(struct perf_data_builder *builder, size_t count)
{
    perf_data_builder_add_comm(builder, 1, 1, "app", true);
    MAP(builder, .start = 0x400000, .size = 0x10000, .path = "/gone/app");
    for (size_t i = 0; i < count; i++) {
        uint64_t callers[] = {0x400100 + get_random_below(64), 0x400200, 0x400300, 0};
        SAMPLE(builder, .ip = 0x400000 + get_random_below(4096), .callers = callers + get_random_below(4));
        if (i % 7 == 6)
            perf_data_builder_add_record(builder, RECORD_FINISHED_ROUND, nullptr, 0);
    }
}

// Returns the number of record bytes that are recoverable from the file truncated to `truncated_size` bytes.
static size_t decompress_prefix(const struct perf_data_builder *builder, size_t truncated_size)
{
    size_t size = MIN(truncated_size, builder->data_end) - MIN(truncated_size, builder->data_start);
    if (!builder->compressed_type)
        return size;
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    char uncompressed_data[1 << 14];
    ZSTD_outBuffer out = {uncompressed_data, sizeof uncompressed_data, 0};
    for (struct cursor cursor = cursor_create(builder->file.bytes + builder->data_start, size, false);
         cursor_get_remaining(&cursor) > 8;) {
        struct cursor record = cursor_seek(
            cursor_read_slice(&cursor, MIN(cursor_read_u16_at(cursor, 6), cursor_get_remaining(&cursor))), 8);
        size_t declared_size = builder->compressed_type == RECORD_COMPRESSED2 ? cursor_read_u64(&record) : SIZE_MAX;
        ZSTD_decompressStream(stream, &out,
                              &(ZSTD_inBuffer){record.next, MIN(declared_size, cursor_get_remaining(&record)), 0});
    }
    ZSTD_freeDCtx(stream);
    return out.pos;
}

static size_t count_complete_samples(const struct perf_data_builder *builder, size_t bytes)
{
    size_t count = 0;
    ARRAY_EACH(end, &builder->sample_ends)
        count += *end <= bytes;
    return count;
}

TEST(test_truncation_at_any_byte_leaves_exactly_complete_samples)
{
    static const uint32_t compressed_types[] = {0, RECORD_COMPRESSED, RECORD_COMPRESSED2};
    for (unsigned form = 0; form < 10; form++) {
        PERF_DATA_BUILDER(builder, .is_pipe = form % 3 == 1, .is_killed = form % 3 == 2,
                          .compressed_type = compressed_types[form / 3 % 3], .is_swapped = form == 9, .host = "node");
        add_samples(&builder, 12);
        perf_data_builder_save(&builder, "whole");
        for (size_t truncated_size = 0; truncated_size <= builder.file.length; truncated_size++) {
            write_bytes("cut", builder.file.bytes, truncated_size);
            struct sample_read_result read = read_samples("cut");
            if (read.count != count_complete_samples(&builder, decompress_prefix(&builder, truncated_size)))
                fail_msg("form %u, cut at %zu: %zu samples", form, truncated_size, read.count);
            assert_true(read.is_readable || truncated_size < builder.data_start);
            assert_true(builder.is_pipe || !read.is_readable ||
                        (read.loss_count > 0) == (truncated_size < builder.file.length || builder.is_killed));
        }
    }
}

TEST(test_truncation_at_any_byte_of_thread_file_leaves_rest)
{
    PERF_DATA_BUILDER(header, .host = "node");
    PERF_DATA_BUILDER(thread, 0);
    add_samples(&header, 2);
    add_samples(&thread, 10);
    run_checked("mkdir dir");
    perf_data_builder_save(&header, "dir/data");
    write_bytes("dir/data.0", thread.data.bytes, thread.data.length);
    for (size_t truncated_size = 0; truncated_size <= thread.data.length; truncated_size++) {
        write_bytes("dir/data.1", thread.data.bytes, truncated_size);
        assert_int_equal(read_samples("dir").count, 12 + count_complete_samples(&thread, truncated_size));
    }
    expect_status(3, "dir/data.1: This file of the recording is missing",
                  "mv dir/data.1 dir/data.2; finalize -strict dir");
}

static size_t get_sample_offset(const struct perf_data_builder *builder, size_t sample)
{
    size_t start = 0;
    ARRAY_EACH(end, &builder->record_ends)
        start = *end < builder->sample_ends.items[sample] ? *end : start;
    return start;
}

TEST(test_hole_loses_only_overlapping_samples)
{
    constexpr int SAMPLE_COUNT = 200;
    PERF_DATA_BUILDER(builder, .host = "node");
    uint64_t times[SAMPLE_COUNT];
    add_samples(&builder, SAMPLE_COUNT);
    perf_data_builder_save(&builder, "whole");
    memcpy(times, read_samples("whole").times, sizeof times);
    for (int trial = 0; trial < 1500; trial++) {
        struct strbuf file = read_bytes("whole");
        size_t start = get_random_below(builder.data.length), end = start + 1 + get_random_below(trial % 3 ? 4096 : 40);
        end = MIN(end, builder.data.length);
        for (size_t i = start; i < end; i++)
            file.bytes[builder.data_start + i] = (char)(trial % 2 ? get_random_below(256) : 0);
        write_bytes("holed", file.bytes, file.length);
        struct sample_read_result read = read_samples("holed");
        size_t preceding_count = 0, following_count = 0, boundary_count = 0;
        for (size_t i = 0; i < SAMPLE_COUNT; i++) {
            size_t start_offset = get_sample_offset(&builder, i), end_offset = builder.sample_ends.items[i];
            preceding_count += end_offset <= start;
            following_count += start_offset >= end;
            boundary_count += end_offset > start && start_offset < end && (start_offset < start || end_offset > end);
        }
        if (read.count < preceding_count + following_count ||
            read.count > preceding_count + following_count + boundary_count)
            fail_msg("trial %d, bytes %zu-%zu: %zu samples, not %zu", trial, start, end, read.count,
                     preceding_count + following_count);
        assert_memory_equal(read.times, times, preceding_count * sizeof *times);
        assert_memory_equal(read.times + read.count - following_count, times + SAMPLE_COUNT - following_count,
                            following_count * sizeof *times);
    }
}

TEST(test_hole_in_compressed_stream_retains_earlier_samples)
{
    PERF_DATA_BUILDER(builder, .compressed_type = RECORD_COMPRESSED);
    add_samples(&builder, 100);
    perf_data_builder_save(&builder, "z");
    size_t start = builder.data_start + 1000,
           preceding_count = count_complete_samples(&builder, decompress_prefix(&builder, start));
    memset(builder.file.bytes + start, 0, 400);
    write_bytes("z", builder.file.bytes, builder.file.length);
    assert_true(preceding_count > 10);
    assert_in_range(read_samples("z").count, preceding_count, preceding_count + 4);
    assert_true(read_samples("z").loss_count);
}

TEST(test_corrupt_features_lose_no_sample)
{
    PERF_DATA_BUILDER(builder, .host = "node", .events = {{.type = TYPE_SOFTWARE, .name = "cpu-clock"}},
                      .event_count = 1);
    add_samples(&builder, 20);
    perf_data_builder_save(&builder, "whole");
    for (size_t offset = builder.data_end; offset < builder.file.length; offset++) {
        struct strbuf file = read_bytes("whole");
        file.bytes[offset] = (char)0xfe;
        write_bytes("broken", file.bytes, file.length);
        assert_int_equal(read_samples("broken").count, 20);
    }
}

TEST(test_records_without_header_are_read_by_inference_or_by_example)
{
    PERF_DATA_BUILDER(builder, .events = {{1, 2, .name = "page-faults"}}, .event_count = 1);
    add_samples(&builder, 50);
    perf_data_builder_save(&builder, "other");
    run_checked("mkdir dir");
    write_bytes("dir/data.0", builder.data.bytes, builder.data.length);
    assert_contains(expect_status(0, "was inferred", "finalize dir").err, "-like");
    assert_string_equal(format_sample_counts("r000", "module"), "app=50");
    assert_string_equal(format_sample_counts("dir/data.0", "module"), "app=50");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r dir/data.0 -like other -group-by module"), "app",
                                            "Hardware Event Count:page-faults"),
                        "50000000");
}

// Found by fuzzing: the useless event stayed in the count when the inferred one replaced it.
TEST(test_event_without_fields_falls_back_to_inferred_layout)
{
    require_program("unzip");
    PERF_DATA_BUILDER(builder, 0);
    add_samples(&builder, 50);
    perf_data_builder_save(&builder, "perf.data");
    memset(builder.file.bytes + 104 + 8 + 24, 0, 8);
    write_bytes("perf.data", builder.file.bytes, builder.file.length);
    assert_string_equal(format_sample_counts("perf.data", "module"), "app=50");
    for (size_t offset = 104; offset < builder.data_start; offset++)
        builder.file.bytes[offset] = (char)get_random_below(256);
    write_bytes("garbled", builder.file.bytes, builder.file.length);
    assert_string_equal(format_sample_counts("garbled", "module"), "app=50");
    assert_int_equal(
        count_occurrences(run_checked("finalize -create-bug-report b.zip perf.data; unzip -p b.zip headers.txt"),
                          "sample_type"),
        1);
}

TEST(test_externally_compressed_file_equals_its_content)
{
    static const char *const tools[] = {"gzip", "xz", "zstd"};
    PERF_DATA_BUILDER(builder, 0);
    add_samples(&builder, 4000);
    perf_data_builder_save(&builder, "whole");
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        require_program(tools[i]);
        run_checked(
            "%s -c whole >packed; head -c $(($(stat -c %%s packed) * 3 / 4)) packed >cut; %s -dc <cut >inside || true",
            tools[i], tools[i]);
        assert_int_equal(read_samples("packed").count, 4000);
        size_t inside = read_samples("inside").count;
        assert_in_range(read_samples("cut").count, MAX(inside, 1), 3999);
    }
}

TEST(test_every_valid_form_of_compressed_file_is_complete)
{
    static const char *const commands[] = {"zstd --long=31 <whole", "gzip <whole; head -c 512 /dev/zero",
                                           "xz <whole; head -c 512 /dev/zero",
                                           "head -c 999 whole | xz; head -c 8 /dev/zero; tail -c +1000 whole | xz"};
    require_program("gzip");
    require_program("xz");
    require_program("zstd");
    PERF_DATA_BUILDER(builder, 0);
    add_samples(&builder, 100);
    perf_data_builder_save(&builder, "whole");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        run_checked("(%s) >packed", commands[i]);
        struct sample_read_result read = read_samples("packed");
        assert_int_equal(read.count, 100);
        assert_int_equal(read.loss_count, 0);
    }
    run_checked("echo junk >>packed");
    assert_int_equal(read_samples("packed").loss_count, 1);
}

TEST(test_loss_is_reported_once_per_output)
{
    PERF_DATA_BUILDER(builder, 0);
    add_samples(&builder, 300);
    perf_data_builder_save(&builder, "perf.data");
    for (size_t hole = 1; hole <= 5; hole++)
        memset(builder.file.bytes + hole * 3000, 0, 500);
    write_bytes("perf.data", builder.file.bytes, builder.file.length);
    const char *messages = expect_status(0, "4 more like this", "finalize perf.data").err;
    assert_int_equal(count_occurrences(messages, "no valid records"), 1);
    assert_int_equal(csv_table_count_rows(run_csv_report("-R diagnostics"), "damaged-range"), 5);
    assert_contains(run_checked("report -R summary"), "Status: incomplete");
    assert_int_equal(count_occurrences(expect_status(0, "r000 is incomplete", "report").err, "\n"), 1);
    expect_status(3, "-strict", "finalize -strict perf.data");
}

TEST(test_bad_input_does_not_affect_other_inputs)
{
    PERF_DATA_BUILDER(builder, 0);
    add_samples(&builder, 9);
    perf_data_builder_save(&builder, "good");
    expect_status(1, "bad is not a profile", "echo nothing to see >bad; finalize bad good");
    assert_int_equal(get_sample_count("r000"), 9);
    assert_string_equal(csv_table_find_cell(run_csv_report("-R diagnostics"), "input-unreadable", "Subject"), "bad");
}

TEST(test_recording_without_samples_yields_its_likely_cause)
{
    PERF_DATA_BUILDER(builder, .is_killed = true);
    perf_data_builder_save(&builder, "perf.data");
    expect_status(0, "killed before its first flush", "finalize perf.data");
    run_checked("for name in hotspots hw-events summary callstacks top-down gprof-cc timeline modules diagnostics; do "
                "for format in text csv json html; do report -R $name -format $format; done; done; report -format pprof"
                "; report -format folded");
    assert_int_equal(run_csv_report("-r r000").row_count, 0);
}

TEST(test_idle_profile_names_what_was_sampled)
{
    PERF_DATA_BUILDER(builder, 0);
    perf_data_builder_add_comm(&builder, 1, 1, "mpirun", true);
    SAMPLE(&builder, .ip = 1, .period = 10000000);
    SAMPLE(&builder, .ip = 1, .period = 10000000, .time = UINT64_C(196000000000));
    perf_data_builder_save(&builder, "perf.data");
    assert_contains(run_checked("report -R summary"),
                    "nearly idle: 0.02 s of CPU in 196.0 s elapsed. The processes sampled were: mpirun.");
    assert_not_contains(run_checked("report -R summary -report-knob show-issues=false"), "idle");
}

TEST(test_bug_report_contains_no_input_data)
{
    require_program("unzip");
    PERF_DATA_BUILDER(
        builder, .is_killed = true, .event_count = 1,
        .events = {{.type = 1, .extra_fields = SAMPLE_REGS_USER | SAMPLE_STACK_USER, .registers = 0x180}});
    SAMPLE(&builder, .ip = 1, .registers = LIST(8, 1), .stack = "a secret", .stack_size = 8);
    perf_data_builder_save(&builder, "perf.data");
    expect_status(0, "versions.txt, inventory.txt, headers.txt and diagnostics.txt",
                  "echo junk, junk >bad; finalize -create-bug-report bug.zip perf.data bad");
    const char *content = run_checked("unzip -p bug.zip");
    assert_contains(content, "unfinished: perf.data");
    assert_contains(content, "sample_type 0x");
    assert_contains(content, "bad is not a profile");
    assert_not_contains(content, "secret");
}

// A cap on processor time that quadratic work would exceed many times over.
TEST(test_garbage_is_skipped_in_linear_time)
{
    constexpr int SIZE = 24 << 20;
    PERF_DATA_BUILDER(builder, .is_killed = true);
    perf_data_builder_save(&builder, "header");
    uint8_t *noise = allocate_zeroed(SIZE);
    for (int kind = 0; kind < 3; kind++) {
        // Plain noise, and then noise in which every eighth byte could begin a record.
        for (size_t i = 0; i < SIZE; i++)
            noise[i] = !kind || i % 8 >= 6
                           ? (uint8_t)(get_random_below(256) | (uint64_t)(kind == 2 && i % 8 == 7 ? 0xf0 : 0))
                       : i % 8     ? 0
                       : kind == 1 ? 9
                                   : 70;
        write_bytes("noise", noise, SIZE);
        expect_status(1, "not a profile", "ulimit -t 60; finalize noise");
        run_checked("cat header noise >damaged; ulimit -t 60; finalize -force -r r damaged");
        assert_int_equal(get_sample_count("r"), 0);
    }
}

RUN_CASES(CASE(test_truncation_at_any_byte_leaves_exactly_complete_samples),
          CASE(test_truncation_at_any_byte_of_thread_file_leaves_rest), CASE(test_hole_loses_only_overlapping_samples),
          CASE(test_hole_in_compressed_stream_retains_earlier_samples), CASE(test_corrupt_features_lose_no_sample),
          CASE(test_records_without_header_are_read_by_inference_or_by_example),
          CASE(test_event_without_fields_falls_back_to_inferred_layout),
          CASE(test_externally_compressed_file_equals_its_content),
          CASE(test_every_valid_form_of_compressed_file_is_complete), CASE(test_loss_is_reported_once_per_output),
          CASE(test_bad_input_does_not_affect_other_inputs),
          CASE(test_recording_without_samples_yields_its_likely_cause), CASE(test_idle_profile_names_what_was_sampled),
          CASE(test_bug_report_contains_no_input_data), CASE(test_garbage_is_skipped_in_linear_time))
