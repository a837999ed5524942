#include "tests/support/trace_builder.h"

#include "base/os/file.h"
#include "base/os/path.h"

#include <zlib.h>
#include <zstd.h>

static void put_integer(struct strbuf *bytes, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        strbuf_append_char(bytes, (char)(value >> 8 * i));
}

static void put_length_prefixed(struct strbuf *bytes, const char *text, size_t size)
{
    put_integer(bytes, size, 2);
    strbuf_append_bytes(bytes, text, size);
}

static size_t get_word_size(const struct trace_builder *builder)
{
    return builder->is_32_bit ? 4 : 8;
}

void trace_builder_begin_record(struct trace_builder *builder, uint32_t mask)
{
    ARRAY_PUSH(&builder->record_starts, builder->records.length);
    put_integer(&builder->records, mask, 4);
}

// An event, the thread, a CPU and a time.
static void add_event(struct trace_builder *builder, uint32_t extra_fields, uint32_t event, uint64_t ticks)
{
    trace_builder_begin_record(builder, 0x02000017 | extra_fields);
    put_integer(&builder->records, event, 4);
    put_integer(&builder->records, builder->tid ? builder->tid : 7, 4);
    put_integer(&builder->records, 0, 4);
    put_integer(&builder->records, ticks, 8);
}

// Empties `data`.
static void add_typed_record(struct trace_builder *builder, uint16_t type, struct strbuf *data)
{
    put_integer(&builder->records, data->length + 4, 2);
    put_integer(&builder->records, type, 2);
    strbuf_append_bytes(&builder->records, strbuf_get_string(data), data->length);
    strbuf_resize(data, 0);
}

void trace_builder_begin_process(struct trace_builder *builder, const char *name, uint64_t ticks)
{
    SCOPED_STRBUF(data);
    put_integer(&data, 1, 4);
    put_integer(&data, builder->is_windows ? 2 : 5, 2);
    put_integer(&data, 0, 8);
    put_length_prefixed(&data, "node", 5);
    trace_builder_begin_record(builder, 0x02400000);
    add_typed_record(builder, 0x2d, &data);
    put_integer(&data, 1, 4);
    put_integer(&data, 2000000000, 8);
    put_integer(&data, 1000000000, 8);
    trace_builder_begin_record(builder, 0x02400000);
    add_typed_record(builder, 0x12, &data);
    trace_builder_begin_record(builder, 0x22000020);
    put_integer(&builder->records, 0x20, 4);
    put_integer(&builder->records, 2, 1);
    put_integer(&builder->records, TRACE_START, 8);
    // 2020-01-01.
    put_integer(&builder->records, builder->is_windows ? UINT64_C(132223104000000000) : UINT64_C(15778368000000000), 8);
    add_event(builder, 1 << 22, 0x1000, ticks);
    strbuf_append(&data, name);
    add_typed_record(builder, 0, &data);
}

void trace_builder_begin_thread(struct trace_builder *builder, uint64_t ticks)
{
    SCOPED_STRBUF(data);
    add_event(builder, 0, 0x1000, ticks);
    strbuf_append_repeated(&data, 0, 18);
    put_integer(&data, 10000, 4);
    trace_builder_begin_record(builder, 0x02400000);
    add_typed_record(builder, 0x11, &data);
}

void trace_builder_add_end_record(struct trace_builder *builder, uint64_t ticks)
{
    add_event(builder, 0, 0x2000, ticks);
}

void trace_builder_add_module(struct trace_builder *builder, uint64_t ticks, struct test_module module)
{
    SCOPED_STRBUF(data);
    put_integer(&data, module.start, get_word_size(builder));
    put_integer(&data, module.end, get_word_size(builder));
    put_integer(&data, module.offset, get_word_size(builder));
    put_integer(&data, builder->is_windows, 1);
    put_length_prefixed(&data, module.path, strlen(module.path));
    trace_builder_begin_record(builder, 0x02400010);
    put_integer(&builder->records, ticks, 8);
    add_typed_record(builder, builder->is_32_bit ? 3 : 4, &data);
}

void trace_builder_add_sample(struct trace_builder *builder, uint64_t ticks, uint64_t cpu_total_ns, uint64_t ip)
{
    add_event(builder, 0x600, 4, ticks);
    put_integer(&builder->records, cpu_total_ns / 100, 8);
    put_integer(&builder->records, ip, 8);
}

// In the shortest form, as the collector writes it.
static void put_delta(struct strbuf *data, int64_t delta, bool is_code)
{
    unsigned lead_byte = (is_code ? 0 : 0x80) | (delta < 0 ? 0x40 : 0), size = 1;
    uint64_t significant_size = delta < 0 ? ~(uint64_t)delta : (uint64_t)delta;
    if (significant_size < 32) {
        put_integer(data, lead_byte | 0x20 | ((uint64_t)delta & 31), 1);
        return;
    }
    while (size < 8 && significant_size >> 8 * size)
        size++;
    put_integer(data, lead_byte | size, 1);
    put_integer(data, (uint64_t)delta, size);
}

void trace_builder_add_stack(struct trace_builder *builder, struct test_stack stack)
{
    SCOPED_STRBUF(data);
    uint64_t address = stack.sp, code = stack.ip, pointer = (stack.frame_pointer + 3) / 4 * 4;
    put_integer(&data, stack.sp, get_word_size(builder));
    put_integer(&data, stack.frame_pointer, get_word_size(builder));
    for (const struct test_word *word = stack.words; word && word->address; address = word->address, word++) {
        uint64_t slots = (word->address - address) / 4, *last = word->is_code ? &code : &pointer;
        if (slots < 0x80)
            put_integer(&data, 0x80 | slots, 1);
        else
            put_integer(&data, 3 | slots << 8, 4);
        put_delta(&data, (int64_t)(word->value - *last) / (word->is_code ? 1 : 4), word->is_code);
        *last = word->value;
    }
    trace_builder_begin_record(builder, stack.fork ? 0x02500400 : 0x02400400);
    put_integer(&builder->records, stack.ip, 8);
    if (stack.fork)
        put_integer(&builder->records, stack.fork, 8);
    add_typed_record(builder, (uint16_t)((stack.is_delta ? 0x0f : 0x0d) + !builder->is_32_bit), &data);
}

static void put_call_header(struct strbuf *data, uint64_t ticks, uint32_t id)
{
    put_integer(data, ticks, 8);
    put_integer(data, 0, 4);
    put_integer(data, id, 4);
    put_integer(data, 1, 1);
}

void trace_builder_create_thread(struct trace_builder *builder, uint64_t ticks, uint64_t start_routine, uint32_t status)
{
    SCOPED_STRBUF(data);
    put_call_header(&data, ticks, 0x34);
    put_integer(&data, 1, 1);
    put_integer(&data, 0x7f0000001000, 8);
    put_integer(&data, status, 4);
    put_integer(&data, start_routine, 8);
    add_event(builder, 1 << 24, 0x40, ticks);
    add_typed_record(builder, 8, &data);
}

void trace_builder_enter_thread(struct trace_builder *builder, uint64_t ticks, uint32_t creator_tid)
{
    SCOPED_STRBUF(data);
    put_integer(&data, 0x80000072, 4);
    put_integer(&data, 1, 1);
    put_integer(&data, creator_tid, 8);
    strbuf_append_repeated(&data, 0, 16);
    add_event(builder, 1 << 24, 0x20000, ticks);
    add_typed_record(builder, 10, &data);
}

void trace_builder_add_call(struct trace_builder *builder, uint64_t ticks, uint32_t id, const char *text,
                            uint64_t number)
{
    SCOPED_STRBUF(data);
    put_call_header(&data, ticks, id);
    if (text)
        put_length_prefixed(&data, text, strlen(text) + 1);
    else
        put_integer(&data, number, get_word_size(builder));
    add_event(builder, 1 << 24, 0x40, ticks);
    add_typed_record(builder, 8, &data);
}

void trace_builder_add_run_interval(struct trace_builder *builder, uint64_t start_ticks, uint64_t end_ticks)
{
    trace_builder_begin_record(builder, 0x02000022);
    put_integer(&builder->records, 7, 4);
    put_integer(&builder->records, start_ticks, 8);
    trace_builder_begin_record(builder, 0x02000020);
    put_integer(&builder->records, end_ticks, 8);
}

static void add_block(struct strbuf *file, enum trace_compression compression, const char *records, size_t size)
{
    if (compression == TRACE_COMPRESSION_NONE) {
        strbuf_append_bytes(file, records, size);
        return;
    }
    uLongf compressed_size = ZSTD_compressBound(size) + compressBound(size);
    SCOPED(memory) Bytef *compressed_data = NEW_ARRAY(Bytef, compressed_size);
    if (compression == TRACE_COMPRESSION_ZSTD)
        compressed_size = ZSTD_compress(compressed_data, compressed_size, records, size, 1);
    else
        assert_int_equal(compress(compressed_data, &compressed_size, (const Bytef *)records, size), Z_OK);
    put_integer(file, 0x02800000, 4);
    put_integer(file, compressed_size + 6, 4);
    put_integer(file, compression == TRACE_COMPRESSION_ZSTD ? 0x4e : 0x32, 2);
    strbuf_append_bytes(file, compressed_data, compressed_size);
}

void trace_builder_save(struct trace_builder *builder, const char *path)
{
    SCOPED_STRBUF(file);
    SCOPED(memory) char *directory = path_get_directory(path);
    size_t start = 0;
    strbuf_append_bytes(&file, "\0\0\0\x08\xfa\xde\xde\xad", 8);
    ARRAY_EACH(next, &builder->record_starts) {
        if (builder->block_size && *next - start >= builder->block_size) {
            add_block(&file, builder->compression, builder->records.bytes + start, *next - start);
            start = *next;
        }
    }
    if (builder->records.length)
        add_block(&file, builder->compression, builder->records.bytes + start, builder->records.length - start);
    assert_null(directory_create(directory));
    write_bytes(path, file.bytes, file.length);
    trace_builder_release(builder);
}

void trace_builder_release(struct trace_builder *builder)
{
    strbuf_release(&builder->records);
    array_cleanup(&builder->record_starts);
}

void trace_builder_save_process(struct trace_builder *builder, struct test_module module)
{
    trace_builder_begin_process(builder, "app", TRACE_START);
    trace_builder_add_module(builder, TRACE_START, module);
    trace_builder_add_end_record(builder, AT_MS(1000));
    trace_builder_save(builder, PROCESS_FILE);
}

void trace_builder_save_thread(struct trace_builder *builder)
{
    trace_builder_begin_thread(builder, TRACE_START);
    trace_builder_add_end_record(builder, AT_MS(1000));
    trace_builder_save(builder, THREAD_FILE);
}

void build_traces(struct trace_builder *builder, size_t count)
{
    trace_builder_save_process(builder, (struct test_module){0x400000, 0x410000, 0, "/gone/app"});
    trace_builder_save_thread(builder);
    trace_builder_add_sample(builder, TRACE_START, 0, 0);
    for (size_t i = 1; i <= count; i++) {
        uint64_t ip = 0x400000 + get_random_below(0x10000);
        trace_builder_add_sample(builder, AT_MS(10 * i), MS(10 * i), ip);
        STACK(builder, .ip = ip, .sp = 0x7000, .frame_pointer = 0x7010, .is_delta = i > 1,
              .words = STACK_WORDS({0x7010, 0x7100}, {0x7018, 0x400000 + get_random_below(0x10000), true},
                                   {0x7108, 0x400020, true}));
    }
    trace_builder_save(builder, AUX_FILE);
}
