// Sampled loads and stores, the groupings of data, and contention for cache lines.
#include "base/cursor.h"
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

#define MEMORY "-report memory "
#define BY_LINE MEMORY "-group-by cache-line "
#define ACCESS_EVENT(weight)                                                                                 \
    .events = {{.type = TYPE_RAW, .extra_fields = SAMPLE_ADDR | SAMPLE_DATA_SRC | (weight), .name = "mem"}}, \
    .event_count = 1

// The parts of a data source.
#define LEVEL_NUMBER(number) ((uint64_t)(number) << 33)
constexpr uint64_t REMOTE = UINT64_C(1) << 37;
constexpr uint64_t PEER = UINT64_C(1) << 39;
constexpr int NO_ACCESS = 0x5080021;
constexpr int LOAD = 2;
constexpr int STORE = 4;
constexpr int HIT = 1 << 6;
constexpr int MISS = 1 << 7;
constexpr int L1 = 1 << 8;
constexpr int L3 = 1 << 11;
constexpr int RAM = 1 << 12;
constexpr int REMOTE_RAM = 1 << 13;
constexpr int HITM = 1 << 23;
constexpr int LOCKED = 1 << 25;
constexpr int CONTENDED = LOAD | HIT | L3 | HITM;
constexpr int STORED = STORE | HIT | L1;
constexpr int LINE = 0x7000040;

static void add_access(struct perf_data_builder *builder, uint32_t tid, uint64_t address, uint64_t source,
                       uint64_t weight)
{
    SAMPLE(builder, .pid = tid / 10, .tid = tid, .ip = 0x1000, .data_address = address, .data_source = source,
           .weight = weight);
}

static void record_levels(const char *path, bool is_swapped, uint64_t weight_field)
{
    PERF_DATA_BUILDER(builder, .is_swapped = is_swapped, ACCESS_EVENT(weight_field));
    uint64_t other_latencies = weight_field == SAMPLE_WEIGHT_STRUCT ? UINT64_C(9) << 32 : 0;
    add_access(&builder, 10, LINE, LOAD | HIT | L1, 0);
    add_access(&builder, 10, LINE + 8, LOAD | HIT | RAM, 300 | other_latencies);
    add_access(&builder, 10, LINE + 64, LOAD | HIT | L3 | LEVEL_NUMBER(13) | REMOTE, 600);
    add_access(&builder, 20, LINE, LOAD | HIT | LEVEL_NUMBER(12), 100);
    add_access(&builder, 20, LINE + 4096, STORE | MISS | L1, 0);
    add_access(&builder, 20, 0, NO_ACCESS, 77);
    perf_data_builder_save(&builder, path);
}

TEST(test_memory_report_shows_loads_stores_latency_and_levels)
{
    for (int variant = 0; variant < 4; variant++) {
        record_levels("r", variant & 1, variant & 2 ? SAMPLE_WEIGHT : SAMPLE_WEIGHT_STRUCT);
        assert_string_equal(
            csv_table_format_rows(run_csv_report("-r r -group-by memory-level " MEMORY), 5),
            "Remote DRAM=1=0=600=600.000 DRAM=1=0=300=300.000 LFB=1=0=100=100.000 L1=1=0=0=0.000 L1 Miss=0=1==");
    }
    struct csv_table input_table = run_csv_report("-r r -group-by input " MEMORY);
    assert_string_equal(csv_table_get_cell(input_table, 0, "Average Latency"), "250.000");
    assert_string_equal(csv_table_get_cell(input_table, 0, "Latency Share:DRAM(%)"), "30.000");
    assert_string_equal(csv_table_get_cell(input_table, 0, "Load Share:DRAM(%)"), "25.000");
    record_levels("unweighed", false, 0);
    assert_string_equal(csv_table_format_rows(run_csv_report("-r unweighed -group-by process-id " MEMORY), 5),
                        "1=3=0== 2=1=1==");
}

TEST(test_remote_dram_in_shared_state_is_not_cache)
{
    PERF_DATA_BUILDER(builder, ACCESS_EVENT(SAMPLE_WEIGHT));
    add_access(&builder, 10, LINE, LOAD | HIT | REMOTE_RAM | LEVEL_NUMBER(3) | REMOTE, 400);
    add_access(&builder, 10, LINE, LOAD | HIT | LEVEL_NUMBER(3) | REMOTE, 200);
    perf_data_builder_save(&builder, "r");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -group-by memory-level " MEMORY), 2),
                        "Remote DRAM=1 Remote Cache=1");
}

TEST(test_lines_and_pages_belong_to_process)
{
    record_levels("raw", false, SAMPLE_WEIGHT);
    record_levels("swapped", true, SAMPLE_WEIGHT);
    run_checked("finalize -q -r r raw; finalize -q -r again swapped");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -group-by data-page " MEMORY), 3),
                        "0x7000000=[Unknown] (PID: 1)=3 0x7000000=[Unknown] (PID: 2)=1 0x7001000=[Unknown] (PID: 2)=0");
    assert_int_equal(run_csv_report("-r r " BY_LINE).row_count, 4);
    assert_string_equal(
        csv_table_format_rows(run_csv_report("-r r -filter cache-line=%#x -group-by process-id " MEMORY, LINE), 4),
        "1=2=0=300 2=1=0=100");
    assert_string_equal(csv_table_get_cell(run_csv_report("-merge r -merge again -filter memory-level=DRAM " MEMORY), 0,
                                           "Total Latency"),
                        "600");
    assert_string_equal(csv_table_get_cell(run_csv_report("-r r -r r " BY_LINE), 0, "Result 2:Total Latency"), "600");
}

TEST(test_only_sampled_member_of_group_has_access)
{
    PERF_DATA_BUILDER(builder, ACCESS_EVENT(SAMPLE_WEIGHT | SAMPLE_READ));
    builder.events[0].read_format = READ_GROUP | READ_ID;
    builder.events[builder.event_count++] = builder.events[0];
    builder.events[1].name = "other";
    SAMPLE(&builder, .ip = 0x1000, .counters = LIST(5, 7), .data_address = LINE, .data_source = LOAD, .weight = 40);
    perf_data_builder_save(&builder, "r");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r -group-by process-id " MEMORY), 4), "1=1=0=40");
}

TEST(test_unrecorded_data_is_reported)
{
    PERF_DATA_BUILDER(builder, ACCESS_EVENT(0));
    add_access(&builder, 10, 0, NO_ACCESS, 0);
    perf_data_builder_save(&builder, "r");
    expect_status(1, "perf mem record", "report -r r " MEMORY);
    expect_status(1, "has no memory-level; record with", "report -r r -group-by memory-level");
    expect_status(1, "finalize the raw file again", "report -r " FIXTURES "result-1 " MEMORY);
}

struct memory_access {
    uint32_t tid;
    uint64_t offset, source;
};

static const char *get_contention_verdict(const struct memory_access *accesses)
{
    PERF_DATA_BUILDER(builder, ACCESS_EVENT(SAMPLE_WEIGHT));
    for (; accesses->tid; accesses++)
        add_access(&builder, accesses->tid, LINE + accesses->offset, accesses->source, 50);
    perf_data_builder_save(&builder, "r");
    return csv_table_get_cell(run_csv_report("-r r " BY_LINE), 0, "Sharing");
}

#define VERDICT(...) get_contention_verdict((const struct memory_access[]){__VA_ARGS__, {}})

TEST(test_only_unambiguous_pattern_gets_verdict)
{
    assert_string_equal(VERDICT({10, 0, CONTENDED}, {11, 0, CONTENDED}, {12, 4, STORED}), "likely false sharing");
    assert_string_equal(VERDICT({10, 0, LOAD | PEER}, {11, 8, LOAD | PEER}), "likely false sharing");
    assert_string_equal(VERDICT({10, 8, CONTENDED}, {11, 8, STORED}, {11, 16, LOAD}), "true sharing");
    assert_string_equal(VERDICT({10, 8, CONTENDED | LOCKED}, {11, 8, CONTENDED | LOCKED}, {11, 0, LOAD}),
                        "true sharing");
    assert_string_equal(VERDICT({10, 8, CONTENDED}, {11, 8, CONTENDED}), "true sharing");
    assert_string_equal(VERDICT({10, 8, CONTENDED}, {11, 8, CONTENDED}, {12, 0, LOAD}), "");
    assert_string_equal(VERDICT({10, 0, CONTENDED}, {10, 8, CONTENDED}, {11, 8, STORED}), "");
    assert_string_equal(VERDICT({10, 0, CONTENDED}, {10, 8, STORED}), "");
    assert_string_equal(VERDICT({10, 0, CONTENDED}, {20, 8, STORED}), "");
    assert_string_equal(VERDICT({10, 0, LOAD}, {11, 8, STORED}), "");
    VERDICT({10, 0, CONTENDED}, {10, 0, STORED}, {11, 8, CONTENDED}, {11, 8, STORED});
    assert_golden("hardware/contention.txt", run_checked("report -q -r r " BY_LINE));
}

constexpr int PAGES_PER_THREAD = 64;
constexpr int BYTES_PER_THREAD = PAGES_PER_THREAD * 4096;

static uint64_t get_symbol_address(const char *symbol)
{
    return strtoull(run_checked("nm app | awk '$3 == \"%s\" { print $1 }'", symbol), nullptr, 16);
}

static void record_faults(void)
{
    require_perf();
    run_checked("cc -g -O1 -no-pie -pthread -o app " PROGRAMS "neighbours.c");
    run_checked("perf record -q -e page-faults -c 1 -d -W --sample-cpu -o faults ./app");
}

TEST(test_page_faults_have_variables_and_pages)
{
    record_faults();
    const char *options = "-r faults -show-as samples -filter data-symbol=pages -group-by";
    assert_string_equal(csv_table_format_rows(run_csv_report("%s data-symbol", options), 2), "pages=128");
    assert_int_equal(run_csv_report("%s data-page", options).row_count, 2 * PAGES_PER_THREAD);
    run_checked("perf record -q -e cpu-clock/period=10000/ -e page-faults/period=1/ -d -o both ./app");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r both -group-by data-symbol"), "pages",
                                            "Hardware Event Count:page-faults/period=1/"),
                        "128");
    run_checked("perf record -q -e cpu-clock/period=10000/ --call-graph dwarf -o unwound ./app");
    expect_status(1, "has no cache-line; record with perf record --data", "report -r unwound -group-by cache-line");
}

// Turns each fault in a thread's pages into a store to its counter, or into a load that finds the line changed.
static void inject_false_sharing(struct strbuf file)
{
    constexpr int DATA_OFFSET = 40;
    constexpr int DATA_SIZE = 48;
    constexpr int SIZE_IN_HEADER = 6;
    constexpr int ADDRESS_IN_SAMPLE = 32;
    struct cursor bytes = cursor_create(file.bytes, file.length, false);
    uint64_t pages = get_symbol_address("pages"), counters = get_symbol_address("counters");
    uint64_t start = cursor_read_u64_at(bytes, DATA_OFFSET), end = start + cursor_read_u64_at(bytes, DATA_SIZE);
    for (uint64_t offset = start, size; offset < end; offset += size) {
        struct cursor size_field = cursor_seek(bytes, offset + SIZE_IN_HEADER);
        uint64_t page_offset = cursor_read_u64_at(bytes, offset + ADDRESS_IN_SAMPLE) - pages;
        size = cursor_read_u16(&size_field);
        if (cursor_read_u32_at(bytes, offset) != RECORD_SAMPLE || page_offset / BYTES_PER_THREAD > 1)
            continue;
        bool is_store = page_offset / 4096 % 2;
        uint64_t address = counters + 8 * (page_offset / BYTES_PER_THREAD);
        uint64_t weight_and_source[] = {is_store ? 0 : 100, is_store ? STORED : CONTENDED};
        memcpy(file.bytes + offset + ADDRESS_IN_SAMPLE, &address, sizeof address);
        memcpy(file.bytes + offset + size - sizeof weight_and_source, weight_and_source, sizeof weight_and_source);
    }
    write_bytes("planted", file.bytes, file.length);
}

TEST(test_perf_c2c_agrees_on_injected_line)
{
    record_faults();
    inject_false_sharing(read_bytes("faults"));
    struct csv_table lines = run_csv_report("-r planted " BY_LINE);
    assert_int_equal(lines.row_count, 1);
    assert_string_equal(csv_table_get_cell(lines, 0, "Sharing"), "likely false sharing");
    assert_string_equal(csv_table_get_cell(lines, 0, "Data Symbols"), "counters");
    assert_string_equal(csv_table_get_cell(lines, 0, "Offsets"), "0x0 0x8");
    assert_string_equal(csv_table_get_cell(lines, 0, "Source Lines"), "neighbours.c:15");
    // The first row of its table of lines has the address, the node, two more cells, and then the HITM loads.
    const char *perf_output = run_checked(
        "perf c2c report --stdio -i planted 2>/dev/null | awk '$1 == \"0\" && $2 ~ /^0x/ && !seen++ { print $2, $6 }'");
    assert_string_equal(perf_output, format_string("%s %s", csv_table_get_cell(lines, 0, "Cache Line"),
                                                   csv_table_get_cell(lines, 0, "HITM Loads")));
    assert_string_equal(perf_output,
                        format_string("%#" PRIx64 " %d", get_symbol_address("counters"), PAGES_PER_THREAD));
}

RUN_CASES(CASE(test_memory_report_shows_loads_stores_latency_and_levels),
          CASE(test_remote_dram_in_shared_state_is_not_cache), CASE(test_lines_and_pages_belong_to_process),
          CASE(test_only_sampled_member_of_group_has_access), CASE(test_unrecorded_data_is_reported),
          CASE(test_only_unambiguous_pattern_gets_verdict), CASE(test_page_faults_have_variables_and_pages),
          CASE(test_perf_c2c_agrees_on_injected_line))
