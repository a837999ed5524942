// One feature of each library that only a few features use.
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

#include "finalize/object/demangle.h"

static void record_spin(void)
{
    run_checked("gcc -g -O1 -Wl,--build-id " PROGRAMS "spin.c -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
}

TEST(test_instructions_are_disassembled)
{
    record_spin();
    struct command_result outcome =
        expect_status(0, "", "report -source-object function=main -group-by address -format csv");
    assert_contains(outcome.out, ",ret\n");
    assert_true(csv_table_parse(outcome.out).row_count > 5);
}

TEST(test_source_checksum_is_verified)
{
    require_program("clang");
    run_checked("cp " PROGRAMS "spin.c .; clang -gdwarf-5 -O1 spin.c -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    const char *messages =
        expect_status(0, "", "echo >>spin.c; touch -d tomorrow spin.c; report -source-object function=hot").err;
    assert_contains(messages, "fails the checksum");
    assert_int_equal(count_occurrences(messages, "is newer than the binary"), 0);
}

TEST(test_bundles_are_read_and_bug_reports_written)
{
    record_spin();
    run_checked("mkdir cache; mv app cache/elf; tar cf bundle.tar cache; rm -r cache");
    expect_status(0, "", "finalize -search-dir bundle.tar -require-symbols 50 perf.data");
    expect_status(0, "wrote bug.zip", "finalize -create-bug-report bug.zip perf.data");
}

TEST(test_pprof_is_written_with_gzip)
{
    RECORD_STACKS("r", "main|work 1");
    run_checked("report -r r -format pprof | gunzip >profile; grep -q work profile");
}

TEST(test_simpleperf_protobuf_symbols_are_read)
{
    // One File: a path, the kind "ELF", and one symbol of 100 bytes at 0.
    static const char file[] = "\x0a\x09/gone/app\x10\x02\x22\x0a\x10\x64\x1a\x06packed\x32\x00";
    const uint32_t size = sizeof file - 1;
    constexpr int FEATURE_BITS_OFFSET = 72;
    constexpr int FEATURE_BITS_SIZE = 32;
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .start = 0x1000, .size = 0x1000, .path = "/gone/app");
    SAMPLE(&builder, .ip = 0x1010);
    perf_data_builder_save(&builder, "unused");
    // One entry in the table of features that follows the data, and its bit in the header.
    uint64_t entry[2] = {builder.data_end + sizeof entry, sizeof size + size};
    strbuf_resize(&builder.file, builder.data_end);
    strbuf_append_bytes(&builder.file, entry, sizeof entry);
    strbuf_append_bytes(&builder.file, &size, sizeof size);
    strbuf_append_bytes(&builder.file, file, size);
    memset(builder.file.bytes + FEATURE_BITS_OFFSET, 0, FEATURE_BITS_SIZE);
    builder.file.bytes[FEATURE_BITS_OFFSET + FEATURE_SIMPLEPERF_FILES2 / 8] = 1 << FEATURE_SIMPLEPERF_FILES2 % 8;
    write_bytes("perf.data", builder.file.bytes, builder.file.length);
    expect_status(0, "", "finalize -r r perf.data");
    assert_string_equal(format_sample_counts("r", "function"), "packed=1");
}

TEST(test_compressed_debuglink_file_is_read)
{
    run_checked("gcc -g -O1 -Wl,--build-id=none " PROGRAMS "spin.c -o app");
    run_checked("objcopy --only-keep-debug --compress-debug-sections=zlib app app.debug; strip app;"
                "objcopy --add-gnu-debuglink=app.debug app");
    record_all_code("app", NO_IDENTITY, 1, "perf.data");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r perf.data"), "inlined", "Source File"), "spin.c");
}

TEST(test_legacy_rust_symbols_are_demangled)
{
    static const char *const pairs[][2] = {
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.12", "core::fmt::write"},
        {"_ZN1a28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "a::{{closure}}"},
        {"_ZN1a4hashE", "a::hash"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        SCOPED_STRBUF(name);
        assert_true(demangle_symbol(pairs[i][0], true, &name));
        assert_string_equal(name.bytes, pairs[i][1]);
    }
}

RUN_CASES(CASE(test_instructions_are_disassembled), CASE(test_source_checksum_is_verified),
          CASE(test_bundles_are_read_and_bug_reports_written), CASE(test_pprof_is_written_with_gzip),
          CASE(test_simpleperf_protobuf_symbols_are_read), CASE(test_compressed_debuglink_file_is_read),
          CASE(test_legacy_rust_symbols_are_demangled))
