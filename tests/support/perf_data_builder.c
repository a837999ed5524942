#include "tests/support/perf_data_builder.h"

#include "base/cursor.h"
#include "formats/recording.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <zstd.h>

#include "base/os/file.h"

constexpr int PERIOD = 1000000;
constexpr int HEADER_SIZE = 104;
constexpr int COMPRESSED_CHUNK_SIZE = 300;
#define USUAL_FIELDS \
    (SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_CPU | SAMPLE_PERIOD | SAMPLE_CALLCHAIN)

static void put_integer(const struct perf_data_builder *builder, struct strbuf *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        strbuf_append_char(out, (char)(value >> 8 * (builder->is_swapped != HOST_IS_BIG_ENDIAN ? size - 1 - i : i)));
}

static void put_string(struct strbuf *out, const char *string)
{
    strbuf_append(out, string);
    strbuf_append_repeated(out, 0, 8 - strlen(string) % 8);
}

static void put_counted_string(const struct perf_data_builder *builder, struct strbuf *out, const char *string)
{
    put_integer(builder, out, strlen(string) / 8 * 8 + 8, 4);
    put_string(out, string);
}

static void put_record(const struct perf_data_builder *builder, struct strbuf *out, uint32_t type, uint16_t misc,
                       struct strbuf *body)
{
    put_integer(builder, out, type, 4);
    put_integer(builder, out, misc, 2);
    put_integer(builder, out, body->length + 8, 2);
    strbuf_append_bytes(out, body->bytes, body->length);
    strbuf_release(body);
}

static uint64_t advance_time(struct perf_data_builder *builder, uint64_t step)
{
    return START_TIME + (builder->time += step);
}

static void add_record(struct perf_data_builder *builder, uint32_t type, uint16_t misc, struct strbuf *body)
{
    if (type != RECORD_SAMPLE && type < RECORD_ATTR) {
        put_integer(builder, body, 0, 8);
        put_integer(builder, body, advance_time(builder, 1), 8);
        put_integer(builder, body, 0, 8);
        put_integer(builder, body, FIRST_ID, 8);
    }
    put_record(builder, &builder->data, type, misc, body);
    ARRAY_PUSH(&builder->record_ends, builder->data.length);
}

static void put_words(const struct perf_data_builder *builder, struct strbuf *out, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_integer(builder, out, words[i], 8);
}

static void put_task(const struct perf_data_builder *builder, struct strbuf *out, uint32_t pid, uint32_t tid)
{
    put_integer(builder, out, MAX(pid, 1), 4);
    put_integer(builder, out, tid ? tid : MAX(pid, 1), 4);
}

void perf_data_builder_add_record(struct perf_data_builder *builder, uint32_t type, const uint64_t *words, size_t count)
{
    struct strbuf body = {};
    put_words(builder, &body, words, count);
    add_record(builder, type, 0, &body);
}

void perf_data_builder_add_raw_record(struct perf_data_builder *builder, uint32_t type, uint16_t misc,
                                      const uint64_t *words, size_t count)
{
    struct strbuf body = {};
    put_words(builder, &body, words, count);
    put_record(builder, &builder->data, type, misc, &body);
}

static void put_identity(const struct perf_data_builder *builder, struct strbuf *body, struct test_mapping mapping)
{
    size_t end = body->length + 24;
    struct stat status;
    if (mapping.build_id) {
        strbuf_append_bytes(body, (char[4]){(char)(strlen(mapping.build_id) / 2)}, 4);
        for (const char *hex = mapping.build_id; *hex; hex += 2)
            strbuf_append_char(body, (char)strtoul((char[]){hex[0], hex[1], 0}, nullptr, 16));
    } else if (mapping.has_inode) {
        SCOPED(descriptor) int fd = file_open_regular(mapping.path, &status);
        long generation = 0;
        ioctl(fd, FS_IOC_GETVERSION, &generation);
        put_integer(builder, body, major(status.st_dev), 4);
        put_integer(builder, body, minor(status.st_dev), 4);
        put_words(builder, body, (uint64_t[]){status.st_ino, (uint32_t)generation}, 2);
    }
    strbuf_append_repeated(body, 0, end - body->length);
}

void perf_data_builder_add_mmap(struct perf_data_builder *builder, struct test_mapping mapping)
{
    struct strbuf body = {};
    put_task(builder, &body, mapping.pid, 0);
    put_words(builder, &body, (uint64_t[]){mapping.start, mapping.size, mapping.offset}, 3);
    put_identity(builder, &body, mapping);
    put_integer(builder, &body, 5, 4);
    put_integer(builder, &body, 2, 4);
    put_string(&body, mapping.path);
    add_record(builder, RECORD_MMAP2,
               (mapping.start >= KERNEL_ADDRESS ? MISC_KERNEL : MISC_USER) |
                   (mapping.build_id ? MISC_MMAP_BUILD_ID : 0),
               &body);
}

void perf_data_builder_add_comm(struct perf_data_builder *builder, uint32_t pid, uint32_t tid, const char *name,
                                bool is_exec)
{
    struct strbuf body = {};
    put_task(builder, &body, pid, tid);
    put_string(&body, name);
    add_record(builder, RECORD_COMM, is_exec ? MISC_COMM_EXEC : 0, &body);
}

void perf_data_builder_add_fork(struct perf_data_builder *builder, uint32_t pid, uint32_t tid, uint32_t parent)
{
    struct strbuf body = {};
    put_task(builder, &body, pid, parent);
    put_task(builder, &body, tid, parent);
    put_integer(builder, &body, advance_time(builder, 1), 8);
    add_record(builder, RECORD_FORK, 0, &body);
}

static size_t get_list_length(const uint64_t *list)
{
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}

// A big-endian compiler lays bit fields out from the other end.
static uint64_t get_flag_bit(const struct perf_data_builder *builder, unsigned position)
{
    return UINT64_C(1) << (builder->is_swapped != HOST_IS_BIG_ENDIAN ? 63 - position : position);
}

static void put_branch(const struct perf_data_builder *builder, struct strbuf *body, struct test_branch branch)
{
    uint64_t flags =
        (branch.is_mispredicted ? get_flag_bit(builder, 0) : 0) | (branch.is_predicted ? get_flag_bit(builder, 1) : 0);
    flags |= (uint64_t)branch.cycles << (builder->is_swapped != HOST_IS_BIG_ENDIAN ? 44 : 4);
    put_words(builder, body, (uint64_t[]){branch.source, branch.target, flags}, 3);
}

static void put_stacks(const struct perf_data_builder *builder, struct strbuf *body, struct test_sample sample)
{
    const struct test_event *event = &builder->events[sample.event];
    put_integer(builder, body, sample.registers ? 0 : get_list_length(sample.callers) + 2, 8);
    put_words(builder, body,
              (uint64_t[]){sample.ip >= KERNEL_ADDRESS ? CALLCHAIN_CONTEXT_KERNEL : CALLCHAIN_CONTEXT_USER, sample.ip},
              sample.registers ? 0 : 2);
    put_words(builder, body, sample.callers, get_list_length(sample.callers));
    if (event->extra_fields & SAMPLE_BRANCH_STACK)
        put_integer(builder, body, get_list_length(sample.branches) + sample.branch_count, 8);
    for (size_t i = 0; i < sample.branch_count; i++)
        put_branch(builder, body, sample.branch_stack[i]);
    for (size_t i = 0; i < get_list_length(sample.branches); i++)
        put_words(builder, body, (uint64_t[]){sample.branches[i], sample.ip, 0}, 3);
    if (!sample.registers)
        return;
    put_integer(builder, body, sample.is_32_bit ? 1 : 2, 8);
    put_words(builder, body, sample.registers, (size_t)__builtin_popcountll(event->registers));
    put_integer(builder, body, sample.stack_size, 8);
    strbuf_append_bytes(body, sample.stack, sample.stack_size);
    put_integer(builder, body, sample.stack_size, 8);
}

void perf_data_builder_add_sample(struct perf_data_builder *builder, struct test_sample sample)
{
    struct strbuf body = {};
    uint64_t fields = builder->events[sample.event].extra_fields;
    put_words(builder, &body, (uint64_t[]){FIRST_ID + sample.event, sample.ip}, 2);
    put_task(builder, &body, sample.pid, sample.tid);
    put_integer(builder, &body, sample.time ? START_TIME + sample.time : advance_time(builder, PERIOD), 8);
    put_integer(builder, &body, sample.data_address, fields & SAMPLE_ADDR ? 8 : 0);
    put_integer(builder, &body, sample.cpu, 4);
    put_integer(builder, &body, 0, 4);
    put_integer(builder, &body, sample.period ? sample.period : PERIOD, 8);
    if (sample.counters)
        put_integer(builder, &body, get_list_length(sample.counters), 8);
    for (size_t i = 0; sample.counters && sample.counters[i]; i++)
        put_words(builder, &body, (uint64_t[]){sample.counters[i], FIRST_ID + i}, 2);
    put_stacks(builder, &body, sample);
    put_integer(builder, &body, sample.weight, fields & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT) ? 8 : 0);
    put_integer(builder, &body, sample.data_source, fields & SAMPLE_DATA_SRC ? 8 : 0);
    add_record(builder, RECORD_SAMPLE, sample.ip >= KERNEL_ADDRESS ? MISC_KERNEL : MISC_USER, &body);
    ARRAY_PUSH(&builder->sample_ends, builder->data.length);
}

static void put_attr(const struct perf_data_builder *builder, struct strbuf *out, const struct test_event *event)
{
    size_t end = out->length + builder->attr_size;
    put_integer(builder, out, event->type, 4);
    put_integer(builder, out, builder->attr_size, 4);
    put_words(builder, out,
              (uint64_t[]){event->config, event->frequency ? event->frequency : PERIOD,
                           (USUAL_FIELDS | event->extra_fields) & ~event->omitted_fields, event->read_format,
                           get_flag_bit(builder, ATTR_SAMPLE_ID_ALL) |
                               (event->inherits ? get_flag_bit(builder, ATTR_INHERIT) : 0) |
                               (event->has_switch_records ? get_flag_bit(builder, ATTR_CONTEXT_SWITCH) : 0) |
                               (event->writes_backward ? get_flag_bit(builder, ATTR_WRITE_BACKWARD) : 0) |
                               (event->is_enabled_late ? 0 : get_flag_bit(builder, ATTR_ENABLE_ON_EXEC)) |
                               (event->frequency ? get_flag_bit(builder, ATTR_FREQUENCY) : 0),
                           0, 0, 0, event->branch_flags, event->registers},
              10);
    strbuf_append_repeated(out, 0, builder->attr_size);
    strbuf_resize(out, end);
}

static struct strbuf encode_feature(const struct perf_data_builder *builder, unsigned feature)
{
    struct strbuf out = {};
    const char *string = feature == FEATURE_HOSTNAME       ? builder->host
                         : feature == FEATURE_ARCH         ? builder->architecture
                         : feature == FEATURE_CPU_ID       ? builder->cpu_id
                         : feature == FEATURE_COMMAND_LINE ? builder->command_line
                                                           : nullptr;
    if (string && feature == FEATURE_COMMAND_LINE)
        put_integer(builder, &out, 1, 4);
    if (string)
        put_counted_string(builder, &out, string);
    for (int i = 0; i < 2 && feature == FEATURE_CPU_COUNT && builder->cpu_count; i++)
        put_integer(builder, &out, builder->cpu_count, 4);
    if (feature != FEATURE_EVENT_NAMES || !builder->events[0].name)
        return out;
    put_integer(builder, &out, builder->event_count, 4);
    put_integer(builder, &out, builder->attr_size, 4);
    for (size_t i = 0; i < builder->event_count; i++) {
        put_attr(builder, &out, &builder->events[i]);
        put_integer(builder, &out, 1, 4);
        put_counted_string(builder, &out, builder->events[i].name);
        put_integer(builder, &out, FIRST_ID + i, 8);
    }
    return out;
}

// As perf does it: one stream that is flushed for each record and never ended, split at arbitrary record offsets.
static void put_data(const struct perf_data_builder *builder, struct strbuf *out)
{
    if (!builder->compressed_type) {
        strbuf_append_bytes(out, builder->data.bytes, builder->data.length);
        return;
    }
    ZSTD_CCtx *stream = ZSTD_createCCtx();
    for (size_t offset = 0; offset < builder->data.length; offset += COMPRESSED_CHUNK_SIZE) {
        char compressed_data[2 * COMPRESSED_CHUNK_SIZE];
        ZSTD_outBuffer destination = {compressed_data, sizeof compressed_data, 0};
        ZSTD_compressStream2(stream, &destination,
                             &(ZSTD_inBuffer){builder->data.bytes + offset,
                                              MIN(COMPRESSED_CHUNK_SIZE, builder->data.length - offset), 0},
                             ZSTD_e_flush);
        struct strbuf body = {};
        put_integer(builder, &body, destination.pos, builder->compressed_type == RECORD_COMPRESSED2 ? 8 : 0);
        strbuf_append_bytes(&body, compressed_data, destination.pos);
        strbuf_append_repeated(&body, 0, builder->compressed_type == RECORD_COMPRESSED2 ? -destination.pos % 8 : 0);
        put_record(builder, out, builder->compressed_type, 0, &body);
    }
    ZSTD_freeCCtx(stream);
}

static void put_pipe_start(struct perf_data_builder *builder, struct strbuf *out)
{
    put_integer(builder, out, 16, 8);
    for (size_t i = 0; i < builder->event_count; i++) {
        struct strbuf body = {};
        put_attr(builder, &body, &builder->events[i]);
        put_integer(builder, &body, FIRST_ID + i, 8);
        put_record(builder, out, RECORD_ATTR, 0, &body);
    }
    for (unsigned feature = 0; feature < 64; feature++) {
        SCOPED_VALUE(strbuf) struct strbuf content = encode_feature(builder, feature);
        struct strbuf body = {};
        if (!content.length)
            continue;
        put_integer(builder, &body, feature, 8);
        strbuf_append_bytes(&body, content.bytes, content.length);
        put_record(builder, out, RECORD_FEATURE, 0, &body);
    }
}

// Stores in `tail` the bytes that follow the data section.
static void put_file_start(struct perf_data_builder *builder, size_t data_size, struct strbuf *out, struct strbuf *tail)
{
    size_t stride = builder->attr_size + 16, table = HEADER_SIZE + 8 * builder->event_count,
           start = table + stride * builder->event_count;
    uint64_t features = 0;
    SCOPED_STRBUF(contents);
    for (int pass = 0; pass < 2; pass++) {
        for (unsigned feature = 0; feature < 64; feature++) {
            SCOPED_VALUE(strbuf) struct strbuf content = encode_feature(builder, feature);
            features |= (uint64_t)(content.length > 0) << feature;
            if (pass && content.length)
                put_words(
                    builder, tail,
                    (uint64_t[]){start + data_size + 16 * (size_t)__builtin_popcountll(features) + contents.length,
                                 content.length},
                    2);
            strbuf_append_bytes(&contents, content.bytes, pass ? content.length : 0);
        }
    }
    strbuf_append_bytes(tail, contents.bytes, contents.length);
    put_words(builder, out,
              (uint64_t[]){HEADER_SIZE, stride, table, start - table, start, builder->is_killed ? 0 : data_size, 0, 0,
                           features, 0, 0, 0},
              12);
    for (size_t i = 0; i < builder->event_count; i++)
        put_integer(builder, out, FIRST_ID + i, 8);
    for (size_t i = 0; i < builder->event_count; i++) {
        put_attr(builder, out, &builder->events[i]);
        put_words(builder, out, (uint64_t[]){HEADER_SIZE + 8 * i, 8}, 2);
    }
}

void perf_data_builder_save(struct perf_data_builder *builder, const char *path)
{
    struct strbuf *out = &builder->file;
    SCOPED_STRBUF(data);
    SCOPED_STRBUF(tail);
    if (!builder->event_count)
        builder->events[builder->event_count++].type = TYPE_SOFTWARE;
    builder->attr_size = builder->attr_size ? builder->attr_size : 128;
    put_data(builder, &data);
    strbuf_resize(out, 0);
    put_integer(builder, out, UINT64_C(0x32454c4946524550), 8);
    if (builder->is_pipe)
        put_pipe_start(builder, out);
    else
        put_file_start(builder, data.length, out, &tail);
    builder->data_start = out->length;
    strbuf_append_bytes(out, data.bytes, data.length);
    builder->data_end = out->length;
    strbuf_append_bytes(out, tail.bytes, builder->is_killed ? 0 : tail.length);
    write_bytes(path, out->bytes, out->length);
}

void perf_data_builder_release(struct perf_data_builder *builder)
{
    strbuf_release(&builder->data);
    strbuf_release(&builder->file);
    free(builder->record_ends.items);
    free(builder->sample_ends.items);
}
