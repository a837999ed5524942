// Perf maps and jitdump files: source lines, holes and truncation.
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

#include <time.h>

constexpr uint64_t CODE_ADDRESS = 0x7f0000000000;
constexpr uint64_t CODE_SIZE = 0x100;

static void add_dump_header(struct strbuf *dump)
{
    static const uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, 1};
    strbuf_append_bytes(dump, header, sizeof header);
}

static void add_record_header(struct strbuf *dump, uint32_t type, size_t body_size)
{
    strbuf_append_u32(dump, type);
    strbuf_append_u32(dump, (uint32_t)(16 + body_size));
    strbuf_append_u64(dump, 0);
}

// Line 11 starts at offset 0x10 and line 12 at 0x20. `bias` is added to both.
static void add_debug_record(struct strbuf *dump, uint64_t address, uint64_t bias, const char *path)
{
    SCOPED_STRBUF(body);
    strbuf_append_u64(&body, address);
    strbuf_append_u64(&body, 2);
    for (uint32_t i = 1; i <= 2; i++) {
        const char *entry_path = i == 1 ? path : "\xff";
        strbuf_append_u64(&body, address + bias + 0x10ULL * i);
        strbuf_append_u32(&body, 10 + i);
        strbuf_append_u32(&body, 0);
        strbuf_append_bytes(&body, entry_path, strlen(entry_path) + 1);
    }
    add_record_header(dump, 2, body.length);
    strbuf_append_bytes(dump, body.bytes, body.length);
}

static void add_code_load(struct strbuf *dump, uint64_t address, const char *symbol)
{
    const uint64_t fields[] = {PAIR(1, 1), address, address, CODE_SIZE, dump->length};
    add_record_header(dump, 0, sizeof fields + strlen(symbol) + 1 + CODE_SIZE);
    strbuf_append_bytes(dump, fields, sizeof fields);
    strbuf_append_bytes(dump, symbol, strlen(symbol) + 1);
    strbuf_append_repeated(dump, 0, CODE_SIZE);
}

// Writes perf.data with a sample at each of `offsets` from CODE_ADDRESS. `dump` may be nullptr.
static void record_offsets(const struct strbuf *dump, bool is_monotonic, const uint64_t *offsets)
{
    constexpr size_t ATTRS_OFFSET = 24;
    constexpr size_t USE_CLOCKID_BYTE = 43;
    constexpr size_t CLOCKID_OFFSET = 92;
    PERF_DATA_BUILDER(builder);
    if (dump) {
        write_bytes("jit-1.dump", dump->bytes, dump->length);
        MAP(&builder, .start = 0x1000, .size = 0x1000, .path = "/jit-1.dump");
    }
    MAP(&builder, .start = CODE_ADDRESS, .size = 0x10000, .path = "//anon");
    for (; *offsets; offsets++)
        SAMPLE(&builder, .ip = CODE_ADDRESS + *offsets);
    perf_data_builder_save(&builder, "perf.data");
    if (is_monotonic) {
        uint64_t attr_offset;
        memcpy(&attr_offset, builder.file.bytes + ATTRS_OFFSET, sizeof attr_offset);
        builder.file.bytes[attr_offset + USE_CLOCKID_BYTE] |= 2;
        builder.file.bytes[attr_offset + CLOCKID_OFFSET] = CLOCK_MONOTONIC;
        write_bytes("perf.data", builder.file.bytes, builder.file.length);
    }
}

// Returns the warnings.
static const char *finalize_recording()
{
    return expect_status(0, "", "finalize -force -r r -search-dir . perf.data").err;
}

static const char *list_source_lines()
{
    return csv_table_format_rows(run_csv_report("-r r -show-as samples -group-by source-line"), 3);
}

TEST(test_jitdump_yields_source_lines)
{
    SCOPED_STRBUF(dump);
    add_dump_header(&dump);
    add_debug_record(&dump, CODE_ADDRESS, 0, "W.java");
    add_code_load(&dump, CODE_ADDRESS, "LW;fib(I)J");
    add_debug_record(&dump, CODE_ADDRESS + 0x100, 0x40, "file:///a.js");
    add_code_load(&dump, CODE_ADDRESS + 0x100, "JS:*fib file:///a.js:9:1");
    for (int is_monotonic = 0; is_monotonic <= 1; is_monotonic++) {
        record_offsets(
            &dump, is_monotonic,
            LIST(0x10, 0x11, 0x12, 0x13, 0x1f, 0x20, 0x21, 0x22, 0xff, 0x110, 0x111, 0x11f, 0x120, 0x1ff, 0x10f));
        assert_not_contains(finalize_recording(), "truncated");
        assert_string_equal(list_source_lines(), "W.java=11=5 W.java=12=4 a.js=11=3 a.js=12=2 a.js=9=1");
    }
}

TEST(test_address_bias_of_llvm_is_subtracted)
{
    static const char *const cases[][2] = {
        {"julia_solve_19", "a=12=1"}, {"evalexpr_0_1", "a=12=1"}, {"LW;fib(I)J", "[Unknown]=[Unknown]=1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_STRBUF(dump);
        add_dump_header(&dump);
        add_debug_record(&dump, CODE_ADDRESS, 0x30, "a");
        add_code_load(&dump, CODE_ADDRESS, cases[i][0]);
        record_offsets(&dump, true, LIST(0x10));
        finalize_recording();
        assert_string_equal(list_source_lines(), cases[i][1]);
    }
}

TEST(test_recompiled_code_has_no_line_without_load_times)
{
    SCOPED_STRBUF(dump);
    add_dump_header(&dump);
    for (uint64_t i = 0; i < 2; i++) {
        add_debug_record(&dump, CODE_ADDRESS, 0x10 * i, "W.java");
        add_code_load(&dump, CODE_ADDRESS, "LW;fib(I)J");
    }
    record_offsets(&dump, false, LIST(0x20));
    finalize_recording();
    assert_string_equal(format_sample_counts("r", "function"), "W.fib=1");
    assert_string_equal(list_source_lines(), "[Unknown]=[Unknown]=1");
}

TEST(test_truncated_jitdump_is_reported)
{
    SCOPED_STRBUF(dump);
    add_dump_header(&dump);
    add_code_load(&dump, CODE_ADDRESS, "first");
    size_t valid_size = dump.length;
    add_code_load(&dump, CODE_ADDRESS + 0x100, "second");
    const size_t sizes[] = {dump.length - 1, valid_size + 20, valid_size + 1};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        strbuf_resize(&dump, sizes[i / 2]);
        record_offsets(&dump, i % 2, i < 2 ? LIST(1, 2) : LIST(1, 2, 0x101));
        const char *warnings = finalize_recording();
        assert_contains(warnings,
                        format_string("jit-1.dump is truncated: it has no complete record after byte %zu", valid_size));
        assert_not_contains(warnings, "-k mono");
        assert_string_equal(format_sample_counts("r", "function"), i < 2 ? "first=2" : "first=2 [Dynamic code]=1");
    }
}

TEST(test_monotonic_recording_gets_no_clock_hint)
{
    SCOPED_STRBUF(dump);
    add_dump_header(&dump);
    add_code_load(&dump, CODE_ADDRESS, "first");
    record_offsets(&dump, true, LIST(1, 0x101));
    const char *warnings = finalize_recording();
    assert_contains(warnings, "is not in");
    assert_not_contains(warnings, "-k mono");
}

TEST(test_hole_in_perf_map_yields_no_wrong_name)
{
    static const char intact[] = "7f0000000000 100 first\n7f0000000100 100 second\n7f0000000200 100 a b\n"
                                 "7f0000000300 100 last\n";
    size_t second_line = strlen("7f0000000000 100 first\n"), line_size = strlen("7f0000000100 100 second\n");
    record_offsets(nullptr, false, LIST(1, 0x101, 0x201, 0x301));
    for (size_t start = second_line; start < second_line + line_size; start += 5) {
        for (size_t end = second_line + line_size - 1; end < second_line + line_size + 16; end += 4) {
            char map[sizeof intact];
            memcpy(map, intact, sizeof map);
            memset(map + start, 0, end - start);
            write_bytes("perf-1.map", map, strlen(intact));
            assert_contains(finalize_recording(), "it has a hole");
            assert_string_equal(format_sample_counts("r", "function"), end <= second_line + line_size
                                                                           ? "[Dynamic code]=1 a b=1 first=1 last=1"
                                                                           : "[Dynamic code]=2 first=1 last=1");
        }
    }
}

TEST(test_node_has_same_lines_with_and_without_perf_inject)
{
    require_perf();
    require_program("node");
    write_text("busy.js", "function crunch(n) {\n  let s = 0;\n"
                          "  for (let i = 0; i < n; i++) s = (s * 31 + i) % 1000003;\n  return s;\n}\n"
                          "for (let i = 0; i < 300; i++) crunch(100000);\n");
    run_checked("perf record -q -N -e cpu-clock:u -k mono -o direct.data node --perf-prof --no-turbo-inlining busy.js;"
                "perf inject --jit -i direct.data -o injected.data");
    const char *options = "-show-as samples -filter function=crunch -group-by source-line";
    struct csv_table direct = run_csv_report("-r direct.data %s", options);
    assert_string_equal(csv_table_get_cell(direct, 0, "Source Line"), "3");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r injected.data %s", options), 3),
                        csv_table_format_rows(direct, 3));
}

RUN_CASES(CASE(test_address_bias_of_llvm_is_subtracted), CASE(test_jitdump_yields_source_lines),
          CASE(test_recompiled_code_has_no_line_without_load_times), CASE(test_truncated_jitdump_is_reported),
          CASE(test_monotonic_recording_gets_no_clock_hint), CASE(test_hole_in_perf_map_yields_no_wrong_name),
          CASE(test_node_has_same_lines_with_and_without_perf_inject))
