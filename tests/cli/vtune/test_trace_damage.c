// A damaged trace yields exactly the decodable samples, and a diagnostic.
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/trace_builder.h"

#include <errno.h>

constexpr int SAMPLE_COUNT = 60;
constexpr int BLOCK_SIZE = 1500;
constexpr int SAMPLES_PER_BLOCK = 20;

static struct sample_read_result read_verified_samples(void)
{
    struct sample_read_result read = read_samples("v");
    assert_true(read.is_readable);
    for (size_t i = 0; i < read.count; i++)
        assert_true(read.times[i] % MS(10) == 0 && read.times[i] <= TRACE_START + MS(10) * SAMPLE_COUNT &&
                    (!i || read.times[i] > read.times[i - 1]));
    return read;
}

TEST(test_truncation_is_reported_and_loses_only_later_samples)
{
    for (enum trace_compression compression = TRACE_COMPRESSION_ZSTD; compression <= TRACE_COMPRESSION_ZLIB;
         compression++) {
        TRACE_BUILDER(builder, .compression = compression, .block_size = BLOCK_SIZE);
        build_traces(&builder, SAMPLE_COUNT);
        struct strbuf intact_file = read_bytes(AUX_FILE);
        size_t previous_count = 0;
        for (size_t truncated_size = 0; truncated_size < intact_file.length; truncated_size++) {
            write_bytes(AUX_FILE, intact_file.bytes, truncated_size);
            struct sample_read_result read = read_verified_samples();
            bool is_between_blocks = truncated_size > 8 && truncated_size + 4 < intact_file.length &&
                                     memcmp(intact_file.bytes + truncated_size, "\0\0\x80\2", 4) == 0;
            assert_true(read.count >= previous_count);
            assert_true(read.loss_count || is_between_blocks);
            previous_count = read.count;
        }
        assert_true(previous_count >=
                    (compression == TRACE_COMPRESSION_ZLIB ? SAMPLE_COUNT : SAMPLE_COUNT - SAMPLES_PER_BLOCK));
    }
}

TEST(test_hole_anywhere_loses_no_more_than_its_blocks)
{
    constexpr int HOLE_SIZE = 100;
    for (enum trace_compression compression = TRACE_COMPRESSION_ZSTD; compression <= TRACE_COMPRESSION_ZLIB;
         compression++) {
        TRACE_BUILDER(builder, .compression = compression, .block_size = BLOCK_SIZE);
        build_traces(&builder, SAMPLE_COUNT);
        struct strbuf intact_file = read_bytes(AUX_FILE);
        char *zeroed_file = allocate_zeroed(intact_file.length);
        for (size_t start = 0; start + HOLE_SIZE <= intact_file.length; start += 3) {
            memcpy(zeroed_file, intact_file.bytes, intact_file.length);
            memset(zeroed_file + start, 0, HOLE_SIZE);
            write_bytes(AUX_FILE, zeroed_file, intact_file.length);
            struct sample_read_result read = read_verified_samples();
            if (!read.loss_count)
                fail_msg("a hole at byte %zu of packing %d passed in silence", start, compression);
            assert_true(read.count >= SAMPLE_COUNT - 2 * SAMPLES_PER_BLOCK);
        }
    }
}

TEST(test_lost_sample_time_is_reported_and_not_reattributed)
{
    for (enum trace_compression compression = TRACE_COMPRESSION_ZSTD; compression <= TRACE_COMPRESSION_NONE;
         compression++) {
        TRACE_BUILDER(builder, .compression = compression, .block_size = 20000);
        build_traces(&builder, 3000);
        const char *messages = expect_status(3, "s of CPU time",
                                             "dd if=/dev/zero of=" AUX_FILE " bs=4096 seek=2 count=1 conv=notrunc; "
                                             "finalize -strict -force -r r v")
                                   .err;
        assert_contains(messages, "change to one that is lost");
        assert_in_range(get_sample_count("r"), 2000, 2999);
        assert_near(csv_table_sum_column(run_csv_report("-r r"), "CPU Time"), 0.01 * (double)get_sample_count("r"),
                    1e-6);
    }
}

TEST(test_each_missing_file_is_named)
{
    static const char *const cases[][2] = {{PROCESS_FILE, "[Unknown]=60"}, {THREAD_FILE, "app=60"}, {AUX_FILE, ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        TRACE_BUILDER(builder, 0);
        build_traces(&builder, SAMPLE_COUNT);
        expect_status(3, format_string("%s: This file is missing", cases[i][0]),
                      "rm %s; finalize -strict -force -r r v", cases[i][0]);
        assert_string_equal(format_sample_counts("r", "module"), cases[i][1]);
    }
    expect_status(3, "no .th or .th.aux file", "rm " THREAD_FILE "; finalize -strict -force -r r v");
}

TEST(test_code_is_not_classified_as_dynamic_after_module_loss)
{
    TRACE_BUILDER(builder, 0);
    build_traces(&builder, SAMPLE_COUNT);
    trace_builder_begin_process(&builder, "app", TRACE_START);
    MODULE(&builder, TRACE_START, 0x1000, 0x2000, 0, "/gone/other");
    trace_builder_save(&builder, PROCESS_FILE);
    expect_status(3, "end is not recorded", "finalize -strict -r r v");
    assert_string_equal(format_sample_counts("r", "module"), "[Unknown]=60");
}

TEST(test_unknown_field_ends_its_block)
{
    for (enum trace_compression compression = TRACE_COMPRESSION_ZSTD; compression <= TRACE_COMPRESSION_NONE;
         compression++) {
        TRACE_BUILDER(builder, .compression = compression, .block_size = 100);
        build_traces(&builder, 0);
        for (uint64_t i = 0; i < 20; i++) {
            trace_builder_add_sample(&builder, AT_MS(10 * i), MS(10 * i), 0x400000);
            if (i == 10)
                trace_builder_begin_record(&builder, 0x02001000);
        }
        trace_builder_save(&builder, AUX_FILE);
        expect_status(3, "unknown field (its mask is 0x02001000)", "finalize -strict -force -r r v");
        // Without a checksum the field may be corruption, so the sample before it is discarded too.
        static const uint64_t expected_counts[] = {
            [TRACE_COMPRESSION_ZSTD] = 17, [TRACE_COMPRESSION_ZLIB] = 18, [TRACE_COMPRESSION_NONE] = 10};
        assert_int_equal(get_sample_count("r"), expected_counts[compression]);
    }
}

// Writes the files of thread `tid`, with the records that `builder` already has at the start of its .th.aux file.
static void save_thread(struct trace_builder *builder, uint32_t tid, uint32_t creator_tid)
{
    builder->tid = tid;
    trace_builder_add_sample(builder, AT_MS(10), 0, 0);
    trace_builder_add_sample(builder, AT_MS(20), MS(10), 0x400000);
    trace_builder_save(builder, format_string("v/data.0/1-7.0-%u.0.th.aux", tid));
    trace_builder_begin_thread(builder, TRACE_START);
    trace_builder_enter_thread(builder, TRACE_START, creator_tid);
    trace_builder_save(builder, format_string("v/data.0/1-7.0-%u.0.th", tid));
}

TEST(test_thread_without_files_is_loss)
{
    TRACE_BUILDER(builder, 0);
    trace_builder_begin_process(&builder, "app", TRACE_START);
    MODULE(&builder, TRACE_START, 0x1000, 0x1fff, 0, "/vtune/lib64/runtime/libittnotify_collector.so");
    trace_builder_add_end_record(&builder, AT_MS(1000));
    trace_builder_save(&builder, PROCESS_FILE);
    // Thread 7 creates 8, which creates 9. The collector's thread, a failed call and a call at exit leave no files.
    trace_builder_create_thread(&builder, AT_MS(1), 0x400000, 0);
    trace_builder_create_thread(&builder, AT_MS(2), 0x1000, 0);
    trace_builder_create_thread(&builder, AT_MS(3), 0x400000, EAGAIN);
    trace_builder_create_thread(&builder, AT_MS(999), 0x400000, 0);
    save_thread(&builder, 7, 0);
    trace_builder_create_thread(&builder, AT_MS(4), 0x400000, 0);
    save_thread(&builder, 8, 7);
    save_thread(&builder, 9, 8);
    run_checked("finalize -strict -r r v");
    static const char *const messages[] = {"main thread's samples are lost", "missing for 1 of the 1 thread",
                                           "missing for 1 of the 2 threads"};
    for (int i = 0; i < 3; i++)
        expect_status(3, messages[i], "cp -r v v%d; rm v%d/data.0/1-7.0-%d.0.*; finalize -strict -r r%d v%d", i, i,
                      7 + i, i, i);
}

TEST(test_file_that_ends_with_full_block_is_truncated)
{
    constexpr uint64_t FULL_BLOCK_SAMPLE_COUNT = (1 << 20) / 40;
    for (uint64_t is_full = 0; is_full <= 1; is_full++) {
        TRACE_BUILDER(builder, 0);
        build_traces(&builder, 0);
        for (uint64_t i = 0; i < FULL_BLOCK_SAMPLE_COUNT - 1 + is_full; i++)
            trace_builder_add_sample(&builder, AT_MS(10 * i), MS(10 * i), i ? 0x400000 : 0);
        trace_builder_save(&builder, AUX_FILE);
        expect_status(is_full ? 3 : 0, is_full ? ".th.aux: The file is" : "", "finalize -strict -r r%" PRIu64 " v",
                      is_full);
    }
}

TEST(test_corrupt_timestamps_and_counters_add_no_time)
{
    enum { SAMPLE_TICKS, SAMPLE_COUNTER, THREAD_END, PROCESS_END, FIELD_COUNT };
    const uint64_t flipped_bit = UINT64_C(1) << 46;
    for (int field = 0; field < FIELD_COUNT; field++) {
        TRACE_BUILDER(builder, 0);
        trace_builder_begin_process(&builder, "app", TRACE_START);
        trace_builder_add_end_record(&builder, AT_MS(1000) + (field == PROCESS_END ? flipped_bit : 0));
        trace_builder_save(&builder, PROCESS_FILE);
        trace_builder_begin_thread(&builder, TRACE_START);
        trace_builder_add_end_record(&builder, AT_MS(1000) + (field == THREAD_END ? flipped_bit : 0));
        trace_builder_save(&builder, THREAD_FILE);
        for (uint64_t i = 0; i <= 10; i++)
            trace_builder_add_sample(&builder, AT_MS(100 * i) + (field == SAMPLE_TICKS && i == 5 ? flipped_bit : 0),
                                     MS(10 * i) + (field == SAMPLE_COUNTER && i == 5 ? flipped_bit : 0),
                                     i ? 0x400000 : 0);
        trace_builder_save(&builder, AUX_FILE);
        expect_status(3, "", "finalize -strict -r r%d v", field);
        assert_near(csv_table_sum_column(run_csv_report("-r r%d", field), "CPU Time"),
                    field <= SAMPLE_COUNTER ? 0.09 : 0.1, 1e-6);
        assert_contains(run_checked("report -r r%d -R summary", field), "Elapsed Time: 1.000s");
    }
}

TEST(test_analysis_without_sampling_is_not_truncated)
{
    TRACE_BUILDER(builder, 0);
    build_traces(&builder, 0);
    trace_builder_save(&builder, AUX_FILE);
    run_checked("mkdir v/config");
    write_text("v/config/runss.options", "--type=cpu:counters:nostack\n--type=memory\n--\napp\n--type=cpu:stack\n");
    expect_status(0, "takes no CPU samples", "finalize -strict -r r v");
    write_text("v/config/runss.options", "--type=cpu:stack\n--type=memory\n");
    expect_status(3, "before the thread's first sample", "finalize -strict -r sampling v");
}

TEST(test_unbounded_block_expansion_is_aborted)
{
    TRACE_BUILDER(builder, 0);
    build_traces(&builder, 0);
    trace_builder_add_sample(&builder, AT_MS(0), 0, 0);
    trace_builder_add_sample(&builder, AT_MS(10), MS(10), 0x400000);
    strbuf_append_repeated(&builder.records, 0, 40 << 20);
    trace_builder_save(&builder, AUX_FILE);
    expect_status(3, "expands more than", "finalize -strict -r r v");
    assert_int_equal(get_sample_count("r"), 1);
}

RUN_CASES(CASE(test_truncation_is_reported_and_loses_only_later_samples),
          CASE(test_hole_anywhere_loses_no_more_than_its_blocks),
          CASE(test_lost_sample_time_is_reported_and_not_reattributed), CASE(test_each_missing_file_is_named),
          CASE(test_code_is_not_classified_as_dynamic_after_module_loss), CASE(test_unknown_field_ends_its_block),
          CASE(test_thread_without_files_is_loss), CASE(test_file_that_ends_with_full_block_is_truncated),
          CASE(test_corrupt_timestamps_and_counters_add_no_time), CASE(test_analysis_without_sampling_is_not_truncated),
          CASE(test_unbounded_block_expansion_is_aborted))
