// Whatever a recorder writes is read completely, and is not reported as damaged.
#include "formats/recording.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/vtune_builder.h"

#include <zstd.h>

// Read as a header, this word is a whole FINISHED_ROUND record.
constexpr uint64_t FAKE_RECORD_HEADER = 0x0008000000000044;

static void add_samples(struct perf_data_builder *builder, size_t count)
{
    for (size_t i = 0; i < count; i++)
        SAMPLE(builder, .ip = 0x400000 + get_random_below(UINT32_MAX));
}

static void assert_intact(struct perf_data_builder *builder, uint64_t samples)
{
    perf_data_builder_save(builder, "perf.data");
    run_checked("finalize -strict -force -r r perf.data");
    assert_int_equal(get_sample_count("r"), samples);
}

TEST(test_valid_record_is_never_classified_as_damage)
{
    PERF_DATA_BUILDER(builder, 0);
    uint32_t types = 0;
    for (uint32_t type = RECORD_READ; type < RECORD_PERF_END + 2; type++) {
        bool has_effect = type == RECORD_SAMPLE || type == RECORD_LOST_SAMPLES || type == RECORD_ATTR ||
                          type == RECORD_TRACING_DATA || type == RECORD_AUXTRACE || type == RECORD_COMPRESSED ||
                          type == RECORD_COMPRESSED2;
        if (has_effect)
            continue;
        perf_data_builder_add_record(&builder, type, WORDS(0, FAKE_RECORD_HEADER, 0, FAKE_RECORD_HEADER, 0, 0));
        add_samples(&builder, 1);
        types++;
    }
    perf_data_builder_add_record(&builder, RECORD_ID_INDEX, WORDS(1, FAKE_RECORD_HEADER, 0, 0, FAKE_RECORD_HEADER));
    assert_intact(&builder, types);
}

TEST(test_long_pauses_and_long_waits_are_not_damage)
{
    const uint64_t week = UINT64_C(604800000000000);
    PERF_DATA_BUILDER(builder, .events = {{TYPE_TRACEPOINT, 1}}, .event_count = 1);
    add_samples(&builder, 30);
    SAMPLE(&builder, .ip = 1, .cpu = 1, .time = week, .period = week);
    add_samples(&builder, 30);
    SAMPLE(&builder, .ip = 1, .time = 2 * week);
    assert_intact(&builder, 62);
}

TEST(test_equal_samples_under_coarse_clock_all_count)
{
    PERF_DATA_BUILDER(builder, 0);
    for (uint64_t i = 0; i < 400; i++)
        SAMPLE(&builder, .ip = 1, .time = 1 + i / 100 * 4000000);
    assert_intact(&builder, 400);
}

TEST(test_filtered_samples_are_not_loss)
{
    PERF_DATA_BUILDER(builder, 0);
    add_samples(&builder, 3);
    perf_data_builder_add_raw_record(&builder, RECORD_LOST_SAMPLES, MISC_LOST_BY_FILTER, WORDS(900, 0, 0, 0, FIRST_ID));
    assert_intact(&builder, 3);
    assert_string_equal(csv_table_find_cell(run_csv_report("-r r -R diagnostics"), "filtered-samples", "Count"), "900");
}

TEST(test_tracing_data_may_follow_its_record_or_lie_inside_it)
{
    for (int is_inside = 0; is_inside < 2; is_inside++) {
        PERF_DATA_BUILDER(builder, 0);
        uint64_t words[33] = {256};
        perf_data_builder_add_raw_record(&builder, RECORD_TRACING_DATA, 0, words, is_inside ? COUNT_OF(words) : 1);
        strbuf_append_repeated(&builder.data, ' ', is_inside ? 0 : 256);
        add_samples(&builder, 9);
        assert_intact(&builder, 9);
    }
}

TEST(test_compressed_records_are_read_as_perf_6_16_wrote_them)
{
    constexpr int SAMPLE_COUNT = 30000;
    constexpr int FULL_PAYLOAD = 65518;
    constexpr int HEAD = 16;
    PERF_DATA_BUILDER(uncompressed_data, 0);
    add_samples(&uncompressed_data, SAMPLE_COUNT);
    char *compressed_data = allocate_zeroed(uncompressed_data.data.length);
    size_t size = ZSTD_compress(compressed_data, uncompressed_data.data.length, uncompressed_data.data.bytes,
                                uncompressed_data.data.length, 1);
    assert_true(size > 2 * (size_t)FULL_PAYLOAD);
    for (int is_wrapped = 0; is_wrapped < 2; is_wrapped++) {
        PERF_DATA_BUILDER(builder, 0);
        for (size_t offset = 0; offset < size; offset += FULL_PAYLOAD) {
            strbuf_append_u64(&builder.data, RECORD_COMPRESSED2 | (uint64_t)(HEAD + MIN(FULL_PAYLOAD, size - offset))
                                                                      << 48);
            strbuf_append_u64(&builder.data, 0);
            strbuf_append_bytes(&builder.data, compressed_data + offset, MIN(FULL_PAYLOAD, size - offset));
        }
        uint64_t head[] = {RECORD_COMPRESSED2 | (uint64_t)((builder.data.length + 7) / 8 * 8) << 48,
                           builder.data.length - HEAD};
        memcpy(builder.data.bytes, head, is_wrapped ? sizeof head : 0);
        assert_intact(&builder, SAMPLE_COUNT);
    }
}

TEST(test_both_forms_of_off_cpu_samples_have_their_task_and_length)
{
    const uint64_t synthetic_time = ~UINT64_C(0) << 32, second = 1000000000;
    for (int has_raw = 0; has_raw < 2; has_raw++) {
        PERF_DATA_BUILDER(builder, .event_count = 2,
                          .events = {{TYPE_SOFTWARE, .name = "cpu-clock"},
                                     {TYPE_SOFTWARE, SOFTWARE_BPF_OUTPUT, .extra_fields = has_raw ? SAMPLE_RAW : 0,
                                      .name = "offcpu-time"}});
        MAP(&builder, .pid = 7, .start = 0x400000, .size = 0x1000, .path = "/gone/app");
        add_samples(&builder, 11);
        for (uint64_t i = 0; i < 3 && !has_raw; i++)
            SAMPLE(&builder, .event = 1, .pid = 7, .tid = 8, .ip = 0x400010, .period = second,
                   .time = synthetic_time + i - START_TIME);
        // The raw field's own length puts its words off by four bytes. The first sample is a single long wait.
        for (uint64_t i = 0; i < 3 && has_raw; i++)
            perf_data_builder_add_raw_record(&builder, RECORD_SAMPLE, MISC_KERNEL,
                                             WORDS(FIRST_ID + 1, 0, 0, i ? synthetic_time + i : START_TIME + 5000000, 0,
                                                   0, 0, PAIR(52, i ? 7 : 8), PAIR(i ? 8 : 7, second), PAIR(0, 2),
                                                   PAIR(0, CALLCHAIN_CONTEXT_USER), PAIR(-1, 0x400010), 0, 0));
        assert_intact(&builder, 14);
        struct csv_table waits = run_csv_report("-r r -event offcpu-time -group-by process-id,thread-id,module");
        assert_string_equal(csv_table_format_rows(waits, 4), "7=8=app=3000000000");
        assert_contains(run_checked("report -r r -R summary"), "Elapsed Time: 0.010s");
    }
}

TEST(test_counter_is_inherited_only_if_it_follows_task)
{
    for (int follows_cpu = 0; follows_cpu < 2; follows_cpu++) {
        PERF_DATA_BUILDER(builder, .event_count = 1,
                          .events = {{TYPE_SOFTWARE, .extra_fields = SAMPLE_READ, .read_format = READ_GROUP | READ_ID,
                                      .inherits = true}});
        perf_data_builder_add_record(&builder, RECORD_ID_INDEX, WORDS(1, FIRST_ID, 0, 0, follows_cpu ? UINT64_MAX : 1));
        for (uint32_t i = 0; i < 20; i++)
            SAMPLE(&builder, .ip = 1, .tid = 1 + i % 2,
                   .counters = LIST(UINT64_C(1000000) * (1 + (follows_cpu ? i : i / 2))));
        assert_intact(&builder, 20);
        assert_near(csv_table_sum_column(run_csv_report("-r r"), "CPU Time"), 0.020, 1e-9);
    }
}

TEST(test_files_of_directory_may_each_be_compressed)
{
    require_program("gzip");
    require_program("xz");
    PERF_DATA_BUILDER(header, .host = "node");
    PERF_DATA_BUILDER(thread, 0);
    run_checked("mkdir t");
    perf_data_builder_add_record(&header, RECORD_FINISHED_INIT, nullptr, 0);
    perf_data_builder_save(&header, "t/data");
    for (int number = 0; number < 3; number++) {
        strbuf_resize(&thread.data, 0);
        add_samples(&thread, 10);
        write_bytes(format_string("t/data.%d", number), thread.data.bytes, thread.data.length);
    }
    run_checked("gzip t/data t/data.0 && xz t/data.1 && gzip -k t/data.2 && finalize -strict -r r t");
    assert_string_equal(format_sample_counts("r", "host"), "node=30");
}

TEST(test_run_totals_do_not_replace_samples)
{
    build_vtune_directory("v");
    build_dicer_database("v", 211, true);
    const char *single_file = run_checked("report -r v -format csv");
    edit_dicer_database(
        "v",
        "INSERT INTO dd_sample_event_name VALUES ('INST_RETIRED.ANY'); INSERT INTO dd_sample_event_type VALUES (2);"
        "INSERT INTO dd_sample VALUES (2, -1, NULL)");
    build_side_files("v", 4, 4, 1);
    assert_string_equal(run_checked("finalize -strict -r r v; report -r r -format csv"), single_file);
    assert_contains(run_checked("report -r r -R summary -format csv"), "INST_RETIRED.ANY,8000000");
    write_text("v/data.0/7-8.0.trace", "");
    write_text("v/data.0/map.events", "0;cpu/event=0xc0/;UOPS;0\nmode=0\n");
    write_text("v/data.0/8.stat.perf", "# AMPLXE_PERF_STAT\n;;42;0\n");
    struct command_result unfinalized =
        expect_status(0, "The traces hold no samples", "rm -r v/sqlite-db; report -r v -R summary");
    assert_contains(unfinalized.out, "UOPS: 42");
}

TEST(test_idle_task_is_not_cpu_usage)
{
    PERF_DATA_BUILDER(builder, 0);
    for (uint64_t i = 0; i < 100; i++) {
        SAMPLE(&builder, .ip = 1);
        perf_data_builder_add_raw_record(&builder, RECORD_SAMPLE, MISC_KERNEL,
                                         WORDS(FIRST_ID, KERNEL_ADDRESS, 0, START_TIME + i * 1000000, 1, 1000000, 0));
    }
    assert_intact(&builder, 200);
    const char *summary = run_checked("report -r r -R summary");
    assert_contains(summary, "Idle Time: 0.100s");
    assert_contains(summary, "Average CPU Usage: 1.00");
}

RUN_CASES(CASE(test_valid_record_is_never_classified_as_damage), CASE(test_long_pauses_and_long_waits_are_not_damage),
          CASE(test_equal_samples_under_coarse_clock_all_count), CASE(test_filtered_samples_are_not_loss),
          CASE(test_tracing_data_may_follow_its_record_or_lie_inside_it),
          CASE(test_compressed_records_are_read_as_perf_6_16_wrote_them),
          CASE(test_both_forms_of_off_cpu_samples_have_their_task_and_length),
          CASE(test_counter_is_inherited_only_if_it_follows_task), CASE(test_files_of_directory_may_each_be_compressed),
          CASE(test_run_totals_do_not_replace_samples), CASE(test_idle_task_is_not_cpu_usage))
