// A damaged result gives an error that names the file, and never a wrong report.
#include "base/os/database.h"
#include "schema/store/reader.h"
#include "tests/support/csv_table.h"
#include "tests/support/perf_data_builder.h"

constexpr size_t RESULT_PAGE_SIZE = 16384;
constexpr size_t SAMPLE_COUNT = 20000;

// Random periods make the chunk span several pages.
static void make_result(const char *directory, uint32_t pid)
{
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .pid = pid, .start = 0x400000, .size = 0x10000, .path = "/gone/app");
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        SAMPLE(&builder, .pid = pid, .ip = 0x400000 + get_random_below(64),
               .period = 500000 + get_random_below(500000));
    perf_data_builder_save(&builder, "perf.data");
    run_checked("finalize -r %s perf.data", directory);
}

// Returns the offset in the file of a byte in the middle of the largest chunk.
static size_t find_chunk_offset(const char *path)
{
    constexpr size_t PATTERN_SIZE = 32;
    SCOPED(database) sqlite3 *database = nullptr;
    SCOPED(statement) sqlite3_stmt *query = nullptr;
    assert_int_equal(sqlite3_open_v2(path, &database, SQLITE_OPEN_READONLY, nullptr), SQLITE_OK);
    sqlite3_prepare_v2(database, "SELECT samples FROM chunk ORDER BY length(samples) DESC", -1, &query, nullptr);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    const char *chunk = sqlite3_column_blob(query, 0);
    struct strbuf file = read_bytes(path);
    const char *match = memmem(file.bytes, file.length, chunk + sqlite3_column_bytes(query, 0) / 2, PATTERN_SIZE);
    assert_non_null(match);
    return (size_t)(match - file.bytes);
}

static void flip_bit(const char *path, size_t offset, unsigned bit)
{
    struct strbuf file = read_bytes(path);
    file.bytes[offset] = (char)(file.bytes[offset] ^ 1 << bit);
    write_bytes(path, file.bytes, file.length);
}

[[nodiscard]] static struct error *verify_result(const char *path)
{
    SCOPED(result) struct result *result = nullptr;
    SCOPED_VALUE(profile) struct profile profile = {};
    TRY(result_open(path, &result));
    TRY(result_load(result, &profile));
    return result_verify(result, &profile);
}

static void assert_rejected(const char *path)
{
    SCOPED(error) struct error *err = verify_result(path);
    assert_non_null(err);
    assert_contains(err->message, path);
    assert_contains(err->message, "damaged");
}

TEST(test_flipped_bit_is_detected_in_every_page_and_header_field)
{
    make_result("r", 1);
    assert_null(verify_result("r/result.db"));
    struct strbuf file = read_bytes("r/result.db");
    SCOPED(array) ARRAY(size_t) bit_indexes = {};
    // The page size, the number of reserved bytes and the version decide how the file is verified.
    static const size_t header_offsets[] = {0, 16, 17, 20, 31, 63, 71};
    for (size_t i = 0; i < 8 * COUNT_OF(header_offsets); i++)
        ARRAY_PUSH(&bit_indexes, 8 * header_offsets[i / 8] + i % 8);
    for (size_t page_end = RESULT_PAGE_SIZE; page_end <= file.length; page_end += RESULT_PAGE_SIZE) {
        ARRAY_PUSH(&bit_indexes, 8 * page_end - 1 - get_random_below(8 * RESULT_PAGE_SIZE));
        ARRAY_PUSH(&bit_indexes, 8 * page_end - 1 - get_random_below(128));
    }
    ARRAY_EACH(index, &bit_indexes) {
        write_bytes("bad.db", file.bytes, file.length);
        flip_bit("bad.db", *index / 8, *index % 8);
        assert_rejected("bad.db");
    }
}

TEST(test_page_from_another_offset_or_another_result_is_detected)
{
    make_result("first", 1);
    make_result("second", 2);
    size_t page_index = find_chunk_offset("first/result.db") / RESULT_PAGE_SIZE;
    static const char *const sources[] = {"second", "first"};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        run_checked(
            "cp first/result.db bad.db; dd if=%s/result.db of=bad.db bs=%zu skip=%zu seek=%zu count=1 conv=notrunc",
            sources[i], RESULT_PAGE_SIZE, page_index - i, page_index);
        expect_status(1, format_string("bad.db is damaged or was modified: the checksum of page %zu ", page_index + 1),
                      "report -r bad.db -report timeline");
    }
    expect_status(1, "bad.db", "head -c -%zu first/result.db >bad.db; report -r bad.db", RESULT_PAGE_SIZE);
}

TEST(test_report_verifies_only_pages_that_it_reads)
{
    make_result("r", 1);
    const char *expected = run_checked("report -r r -group-by address");
    flip_bit("r/result.db", find_chunk_offset("r/result.db"), 0);
    assert_string_equal(run_checked("report -r r -group-by address"), expected);
    expect_status(1, "r/result.db is damaged", "report -r r -report timeline");
}

TEST(test_merge_rejects_damaged_chunk_of_any_format)
{
    make_result("intact", 1);
    make_result("format-3", 2);
    run_checked("for n in 1 2; do mkdir format-$n; cat " FIXTURES "result-$n/result.db >format-$n/result.db; done");
    for (int version = 1; version <= 3; version++) {
        const char *path = format_string("format-%d/result.db", version);
        flip_bit(path, find_chunk_offset(path), 0);
        expect_status(1, format_string("%s is damaged", path), "finalize -force -r merged %s intact", path);
        assert_int_equal(get_sample_count("merged"), SAMPLE_COUNT);
        run_checked("report -r merged -report timeline");
    }
}

TEST(test_batch_replaces_result_with_damaged_chunk)
{
    make_result("r", 1);
    const char *path = "batch/perf.data/result.db";
    run_checked("finalize -each -r batch perf.data");
    flip_bit(path, find_chunk_offset(path), 0);
    assert_contains(run_checked("finalize -each -r batch perf.data"), ",finalized,");
    assert_null(verify_result(path));
}

RUN_CASES(CASE(test_flipped_bit_is_detected_in_every_page_and_header_field),
          CASE(test_page_from_another_offset_or_another_result_is_detected),
          CASE(test_report_verifies_only_pages_that_it_reads), CASE(test_merge_rejects_damaged_chunk_of_any_format),
          CASE(test_batch_replaces_result_with_damaged_chunk))
