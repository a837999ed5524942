#include "base/os/write_behind.h"

#include "base/os/file.h"

#include <errno.h>

constexpr int FLUSH_SIZE = 1 << 20;

static void *write_back_buffer(void *item)
{
    struct write_behind *writer = item;
    if (!writer->failure && !file_write(writer->fd, writer->back_buffer.bytes, writer->back_buffer.length))
        writer->failure = errno;
    return nullptr;
}

static void swap_buffers(struct write_behind *writer)
{
    if (writer->has_thread)
        pthread_join(writer->thread, nullptr);
    writer->has_thread = false;
    struct strbuf written_buffer = writer->back_buffer;
    writer->back_buffer = writer->front_buffer;
    writer->front_buffer = written_buffer;
    strbuf_resize(&writer->front_buffer, 0);
}

bool write_behind_append(struct write_behind *writer, const void *bytes, size_t size)
{
    strbuf_append_bytes(&writer->front_buffer, bytes, size);
    if (writer->front_buffer.length < FLUSH_SIZE)
        return true;
    swap_buffers(writer);
    if ((errno = writer->failure))
        return false;
    writer->has_thread = pthread_create(&writer->thread, nullptr, write_back_buffer, writer) == 0;
    if (!writer->has_thread)
        write_back_buffer(writer);
    return true;
}

bool write_behind_flush(struct write_behind *writer)
{
    swap_buffers(writer);
    write_back_buffer(writer);
    strbuf_release(&writer->front_buffer);
    strbuf_release(&writer->back_buffer);
    return !(errno = writer->failure);
}
