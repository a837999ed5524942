#include "reporter/export/spool.h"

#include "base/array.h"
#include "base/os/file.h"

#include <errno.h>
#include <unistd.h>

constexpr int MAX_BUFFERED_SAMPLE_COUNT = 1 << 17;
constexpr int MIN_BLOCK_SAMPLE_COUNT = 128;

struct queue {
    ARRAY(uint64_t) blocks;                    // Block indexes in the temporary file.
    ARRAY(struct spooled_sample) tail_samples; // Buffered samples that follow the blocks.
};

struct spool {
    const char *directory;
    int fd;
    uint64_t block_count;
    size_t samples_per_block, queue_count;
    struct queue *queues;

    const struct queue *read_queue;
    size_t next_block; // The buffered samples count as one more block.
    struct spooled_sample *read_buffer;
    const struct spooled_sample *next_sample;
    size_t unread_count;
    struct error *error;
};

struct spool *spool_create(size_t queue_count, const char *directory)
{
    struct spool *spool = NEW(struct spool);
    spool->directory = get_temp_directory(directory);
    spool->fd = -1;
    spool->samples_per_block = MAX(MAX_BUFFERED_SAMPLE_COUNT / MAX(queue_count, 1), MIN_BLOCK_SAMPLE_COUNT);
    spool->queue_count = queue_count;
    spool->queues = NEW_ARRAY(struct queue, queue_count);
    spool->read_buffer = NEW_ARRAY(struct spooled_sample, spool->samples_per_block);
    return spool;
}

static size_t get_block_size(const struct spool *spool)
{
    return spool->samples_per_block * sizeof(struct spooled_sample);
}

[[nodiscard]] static struct error *store_block(struct spool *spool, struct queue *queue)
{
    if (spool->fd < 0)
        TRY(temp_file_create(spool->directory, &spool->fd));
    if (!file_write(spool->fd, queue->tail_samples.items, get_block_size(spool)))
        return error_new_errno("cannot write a scratch file in %s (choose another directory with -temp-dir)",
                               spool->directory);
    ARRAY_PUSH(&queue->blocks, spool->block_count);
    spool->block_count++;
    queue->tail_samples.count = 0;
    return nullptr;
}

struct error *spool_add(struct spool *spool, size_t index, struct spooled_sample sample)
{
    struct queue *queue = &spool->queues[index];
    if (queue->tail_samples.count == spool->samples_per_block)
        TRY(store_block(spool, queue));
    ARRAY_PUSH(&queue->tail_samples, sample);
    return nullptr;
}

void spool_rewind(struct spool *spool, size_t queue)
{
    spool->read_queue = &spool->queues[queue];
    spool->next_block = 0;
    spool->unread_count = 0;
}

static void load_block(struct spool *spool, uint64_t position)
{
    size_t size = get_block_size(spool);
    if (file_read_at(spool->fd, spool->read_buffer, size, position * size) != size) {
        errno = errno ? errno : EIO; // A short read does not set errno.
        spool->error = error_new_errno("cannot read a scratch file in %s", spool->directory);
        return;
    }
    spool->next_sample = spool->read_buffer;
    spool->unread_count = spool->samples_per_block;
}

static void refill_read_buffer(struct spool *spool)
{
    const struct queue *queue = spool->read_queue;
    size_t block = spool->next_block++;
    if (block < queue->blocks.count) {
        load_block(spool, queue->blocks.items[block]);
    } else if (block == queue->blocks.count) {
        spool->next_sample = queue->tail_samples.items;
        spool->unread_count = queue->tail_samples.count;
    }
}

const struct spooled_sample *spool_read_next(struct spool *spool)
{
    if (!spool->unread_count && !spool->error)
        refill_read_buffer(spool);
    if (!spool->unread_count)
        return nullptr;
    spool->unread_count--;
    return spool->next_sample++;
}

struct error *spool_get_error(struct spool *spool)
{
    return TAKE(spool->error);
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    for (size_t i = 0; i < spool->queue_count; i++) {
        free(spool->queues[i].blocks.items);
        free(spool->queues[i].tail_samples.items);
    }
    if (spool->fd >= 0)
        close(spool->fd);
    error_destroy(spool->error);
    free(spool->queues);
    free(spool->read_buffer);
    free(spool);
}
