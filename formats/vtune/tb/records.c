// Heuristic detection of sample records that no section table describes.
#include "formats/vtune/tb/tb.h"

constexpr int BLOCK_SIZE = 4 << 20;
constexpr int MAX_SAMPLE_SIZE = 512;
constexpr int CPU_LIMIT = 2048;
constexpr int MIN_RUN_LENGTH = 8;

bool tb_sample_is_plausible(struct cursor record)
{
    uint16_t selector = cursor_read_u16_at(record, 24);
    return cursor_get_remaining(&record) >= TB_SAMPLE_SIZE && cursor_read_u32_at(record, 0) < TB_EVENT_LIMIT &&
           (selector == 0x10 || selector == 0x33 || selector == 0x23) &&
           (cursor_read_u16_at(record, 26) & 0xfff) < CPU_LIMIT && cursor_read_u64_at(record, 40) &&
           !(cursor_read_u64_at(record, 40) >> 62);
}

static uint64_t count_plausible_samples(struct cursor records, size_t size)
{
    uint64_t count = 0;
    while (cursor_get_remaining(&records) >= size)
        count += tb_sample_is_plausible(cursor_read_slice(&records, size));
    return count;
}

// A divisor of the true size matches as many records, so the largest size with the best count wins. Returns 0 if none
// matches.
static uint32_t infer_record_size(struct cursor records)
{
    uint32_t best_size = 0;
    uint64_t best_count = 1;
    for (uint32_t size = TB_SAMPLE_SIZE; size <= MAX_SAMPLE_SIZE; size += 8) {
        uint64_t count = count_plausible_samples(records, size);
        best_size = count >= best_count ? size : best_size;
        best_count = MAX(best_count, count);
    }
    return best_size;
}

struct tb_samples tb_infer_samples(struct raw_file *raw_file)
{
    SCOPED_STRBUF(block);
    struct tb_samples samples = {.size = raw_file->size, .is_inferred = true};
    raw_file_load_range(raw_file, 0, BLOCK_SIZE, &block);
    uint32_t size = infer_record_size(tb_make_cursor(&block));
    if (size) {
        samples.raw_file = raw_file;
        ARRAY_PUSH(&samples.record_sizes, size);
    }
    return samples;
}

struct record_run {
    uint64_t start, count, size;
};

static struct record_run find_longest_run(struct cursor records, uint64_t start)
{
    struct record_run longest_run = {};
    for (size_t size = TB_SAMPLE_SIZE; size <= MAX_SAMPLE_SIZE && tb_sample_is_plausible(records); size += 8) {
        struct record_run run = {start, 0, size};
        for (struct cursor remaining_records = records;
             tb_sample_is_plausible(cursor_read_slice(&remaining_records, size));)
            run.count++;
        longest_run = run.count > longest_run.count ? run : longest_run;
    }
    return longest_run;
}

// Module tables can resemble a few samples, so the longest run sets the record size. Other runs count if they have the
// same size and alignment.
struct tb_samples tb_find_samples(struct raw_file *raw_file)
{
    SCOPED_STRBUF(block);
    SCOPED(array) ARRAY(struct record_run) runs = {};
    struct record_run longest_run = {};
    for (uint64_t start = 0; start < raw_file->size; start += BLOCK_SIZE) {
        raw_file_load_range(raw_file, start, BLOCK_SIZE + MIN_RUN_LENGTH * MAX_SAMPLE_SIZE, &block);
        for (size_t offset = 0; offset < MIN(block.length, BLOCK_SIZE);) {
            struct record_run run = find_longest_run(cursor_seek(tb_make_cursor(&block), offset), start + offset);
            offset += run.count >= MIN_RUN_LENGTH ? run.count * run.size : 8;
            if (run.count < MIN_RUN_LENGTH)
                continue;
            ARRAY_PUSH(&runs, run);
            longest_run = run.count > longest_run.count ? run : longest_run;
        }
    }
    if (!longest_run.count)
        return (struct tb_samples){};
    struct tb_samples samples = {.raw_file = raw_file, .start = longest_run.start, .is_inferred = true};
    ARRAY_PUSH(&samples.record_sizes, (uint32_t)longest_run.size);
    ARRAY_EACH(run, &runs) {
        if (run->size == longest_run.size && run->start % longest_run.size == longest_run.start % longest_run.size) {
            samples.start = MIN(samples.start, run->start);
            samples.size = run->start + run->count * run->size - samples.start;
        }
    }
    return samples;
}

uint64_t tb_count_samples(const struct tb_samples *samples)
{
    SCOPED_STRBUF(block);
    uint64_t count = 0, size = samples->raw_file ? samples->record_sizes.items[0] : 1, step = BLOCK_SIZE / size * size;
    for (uint64_t offset = 0; samples->raw_file && offset < samples->size && (!offset || block.length);
         offset += step) {
        raw_file_load_range(samples->raw_file, add_saturating(samples->start, offset),
                            MIN(step, samples->size - offset), &block);
        count += count_plausible_samples(tb_make_cursor(&block), size);
    }
    return count;
}
