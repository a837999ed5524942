// Compares each fast path with its reference implementation.
#include "base/os/file.h"
#include "base/os/write_behind.h"
#include "formats/perf/records/fast_path.h"
#include "schema/store/blocks.h"
#include "schema/store/varint.h"
#include "tests/support/harness.h"

#include <errno.h>
#include <fcntl.h>

// Every length in bits is equally likely.
static uint64_t get_random_width_integer(void)
{
    uint64_t bits = get_random_below(UINT64_C(1) << 32) << 32 | get_random_below(UINT64_C(1) << 32);
    return bits >> get_random_below(64);
}

struct indexed_key {
    uint64_t key, position;
};

static int compare_indexed_keys(const void *left_item, const void *right)
{
    const struct indexed_key *a = left_item, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->position, b->position);
}

TEST(test_radix_sort_equals_stable_qsort)
{
    for (size_t count = 1; count < 300; count++) {
        SCOPED(array) ARRAY(struct indexed_key) fast = {};
        SCOPED(array) ARRAY(struct indexed_key) reference = {};
        uint64_t varying_bits = get_random_width_integer();
        for (size_t i = 0; i < count; i++) {
            ARRAY_PUSH(&fast, (struct indexed_key){get_random_width_integer() & varying_bits, i});
            ARRAY_PUSH(&reference, fast.items[i]);
        }
        ARRAY_SORT_BY_FIRST(&fast);
        ARRAY_SORT(&reference, compare_indexed_keys);
        assert_memory_equal(fast.items, reference.items, count * sizeof *fast.items);
    }
}

TEST(test_both_encoders_of_varint_yield_same_bytes)
{
    for (int i = 0; i < 5000; i++) {
        uint8_t fast[VARINT_SIZE_LIMIT], reference[VARINT_SIZE_LIMIT];
        uint32_t value = (uint32_t)get_random_width_integer();
        size_t size = (size_t)(varint_write(reference, value) - reference);
        assert_int_equal(varint_write_u32(fast, value) - fast, size);
        assert_memory_equal(fast, reference, size);
    }
}

TEST(test_block_matches_printf_and_rejects_invalid_bytes)
{
    const struct field field = {.type = FIELD_U64};
    for (int round = 0; round < 1000; round++) {
        uint64_t written[BLOCK_ROWS], loaded[BLOCK_ROWS];
        size_t count = 1 + get_random_below(BLOCK_ROWS), shift = get_random_below(64);
        SCOPED_STRBUF(digits);
        SCOPED_STRBUF(printed);
        for (size_t row = 0; row < count; row++)
            written[row] = (get_random_below(8) ? get_random_width_integer() : ~get_random_width_integer()) >> shift;
        block_column_encode((struct block_column){&field, (char *)written, sizeof *written, count}, &digits);
        for (size_t row = 0; row < count; row++)
            strbuf_appendf(&printed, "%0*" PRId64, (int)(digits.length / count), (int64_t)written[row]);
        assert_string_equal(digits.bytes, printed.bytes);

        struct block_column column = {&field, (char *)loaded, sizeof *loaded, count};
        assert_true(block_column_decode(column, cursor_create(digits.bytes, digits.length, false)));
        assert_memory_equal(loaded, written, count * sizeof *loaded);
        char invalid_byte = (char)get_random_below(256);
        digits.bytes[get_random_below(digits.length)] = invalid_byte;
        if (invalid_byte != '-' && (invalid_byte < '0' || invalid_byte > '9'))
            assert_false(block_column_decode(column, cursor_create(digits.bytes, digits.length, false)));
    }
}

TEST(test_fast_sample_decoder_matches_general_decoder)
{
    static const uint64_t optional[] = {SAMPLE_IDENTIFIER, SAMPLE_ID,        SAMPLE_STREAM_ID, SAMPLE_CPU,
                                        SAMPLE_PERIOD,     SAMPLE_CALLCHAIN, SAMPLE_RAW};
    struct perf_event event = {.period = 7};
    struct perf_layout *layout = allocate_zeroed(sizeof *layout);
    layout->events.items = &event;
    layout->events.count = 1;
    size_t accepted_count = 0, with_payload = 0;
    for (int round = 0; round < 20000; round++) {
        struct {
            uint32_t type;
            uint16_t misc, size;
            uint64_t words[14];
        } record = {.type = RECORD_SAMPLE};
        event.sample_type = SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME;
        for (size_t i = 0; i < COUNT_OF(optional); i++)
            event.sample_type |= optional[i] * get_random_below(2);
        size_t body_size = 8 * get_random_below(COUNT_OF(record.words) + 1);
        record.size = (uint16_t)(RECORD_HEADER_SIZE + body_size);
        // Small words may be parsed as the depth of a chain or the size of a payload.
        for (size_t i = 0; i < COUNT_OF(record.words); i++)
            record.words[i] = get_random_below(2)   ? get_random_below(6)
                              : get_random_below(2) ? 12
                                                    : get_random_width_integer();

        struct fast_sample_layout form = NO_FAST_SAMPLE_LAYOUT;
        struct fast_sample fast = {};
        struct perf_sample reference = {};
        const uint8_t *start = (const uint8_t *)&record;
        bool is_exact =
            perf_sample_decode(&event, cursor_create(record.words, body_size, false), &reference) == DECODE_EXACT;
        assert_false(fast_sample_decode(layout, &form, start, start + record.size - 1, &fast));
        assert_int_equal(fast_sample_decode(layout, &form, start, start + record.size, &fast), is_exact);
        if (!is_exact)
            continue;
        accepted_count++;
        assert_true(fast.id == reference.id && fast.ip == reference.ip && fast.time == reference.time);
        assert_true(fast.pid == reference.pid && fast.tid == reference.tid && fast.cpu == reference.cpu);
        assert_int_equal(fast.period, reference.period);
        assert_int_equal(fast.depth * 8, cursor_get_remaining(&reference.callchain));
        assert_true(!fast.depth || fast.callchain == reference.callchain.next);
        assert_int_equal(fast.payload_size, cursor_get_remaining(&reference.raw_data));
        assert_true(!fast.payload_size || fast.payload == reference.raw_data.next);
        with_payload += fast.payload_size > 0;
    }
    assert_true(accepted_count > 500 && with_payload > 50);
}

TEST(test_fast_switch_decoder_matches_general_decoder)
{
    static const uint64_t optional[] = {SAMPLE_TID, SAMPLE_TIME,      SAMPLE_IDENTIFIER,
                                        SAMPLE_ID,  SAMPLE_STREAM_ID, SAMPLE_CPU};
    size_t accepted_count = 0;
    for (int round = 0; round < 500; round++) {
        struct perf_layout *layout = allocate_zeroed(sizeof *layout);
        for (uint64_t id = 1; id <= 2; id++) {
            struct perf_event event = {.flags = UINT64_C(1) << ATTR_SAMPLE_ID_ALL};
            for (size_t i = 0; i < COUNT_OF(optional); i++)
                event.sample_type |= optional[i] * (get_random_below(i < 2 ? 8 : 2) > 0);
            ARRAY_PUSH(&layout->events, event);
            perf_layout_add_id(layout, id, id - 1);
        }
        // One form serves the records of both events in turn.
        struct fast_switch_layout form = {};
        for (int iteration = 0; iteration < 40; iteration++) {
            struct {
                uint32_t type;
                uint16_t misc, size;
                uint64_t words[6];
            } record = {.type = RECORD_SWITCH};
            size_t body_size = perf_get_fields_size(layout->events.items[get_random_below(2)].sample_type);
            record.size = (uint16_t)(RECORD_HEADER_SIZE + body_size);
            for (size_t i = 0; i < COUNT_OF(record.words); i++)
                record.words[i] = get_random_below(4) ? 1 + get_random_below(2) : get_random_width_integer();
            const uint8_t *start = (const uint8_t *)&record;
            struct fast_switch fast;
            assert_false(fast_switch_decode(layout, &form, start, start + record.size - 1, &fast));
            if (!fast_switch_decode(layout, &form, start, start + record.size, &fast))
                continue;
            accepted_count++;
            struct cursor body = cursor_create(record.words, body_size, false);
            struct perf_sample_id reference = perf_layout_split_sample_id(layout, &body);
            assert_int_equal(cursor_get_remaining(&body), 0);
            assert_true(fast.sample_id.time == reference.time && fast.sample_id.cpu == reference.cpu);
            assert_true(fast.sample_id.pid == reference.pid && fast.sample_id.tid == reference.tid);
        }
        perf_layout_release(layout);
    }
    assert_true(accepted_count > 2000);
}

TEST(test_background_writer_preserves_order_and_reports_full_disk)
{
    constexpr int BLOCK_COUNT = 40;
    SCOPED_STRBUF(bytes);
    SCOPED(descriptor) int fd = open("spool", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct write_behind writer = {.fd = fd};
    for (int block_index = 0; block_index < BLOCK_COUNT; block_index++) {
        size_t start = bytes.length;
        strbuf_append_repeated(&bytes, (char)('A' + block_index), get_random_below(300000));
        assert_true(write_behind_append(&writer, bytes.bytes + start, bytes.length - start));
        if (block_index == BLOCK_COUNT / 2)
            assert_true(write_behind_flush(&writer));
    }
    assert_true(write_behind_flush(&writer));
    assert_true(string_equals(read_bytes("spool").bytes, bytes.bytes));

    SCOPED(descriptor) int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    writer = (struct write_behind){.fd = full};
    write_behind_append(&writer, bytes.bytes, bytes.length);
    errno = 0;
    assert_false(write_behind_flush(&writer));
    assert_int_equal(errno, ENOSPC);
}

RUN_CASES(CASE(test_radix_sort_equals_stable_qsort), CASE(test_both_encoders_of_varint_yield_same_bytes),
          CASE(test_block_matches_printf_and_rejects_invalid_bytes),
          CASE(test_fast_sample_decoder_matches_general_decoder),
          CASE(test_fast_switch_decoder_matches_general_decoder),
          CASE(test_background_writer_preserves_order_and_reports_full_disk))
