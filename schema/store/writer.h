// Builds a result in a nameless scratch file. Chunks and dictionaries come first, from any thread; a failure to
// store one is kept and returned by result_writer_finish.
#pragma once

#include "base/os/atomic_file.h"
#include "schema/model/profile.h"
#include "schema/store/chunk.h"

#define RESULT_FILE_NAME "result.db"

struct result_writer;

[[nodiscard]] struct error *result_writer_create(const char *temp_dir, struct result_writer **out);
// Reserves `count` consecutive dictionary ids, each of which must then be added.
uint32_t result_writer_reserve_dictionaries(struct result_writer *writer, uint32_t count);
void result_writer_add_dictionary(struct result_writer *writer, uint32_t id, uint32_t input, const id_list *totals);
void result_writer_add_chunk(struct result_writer *writer, const struct chunk *chunk);
// Stores a few more of the stacks and totals, which must not change after that. False when none is left.
bool result_writer_write_ahead(struct result_writer *writer, const struct profile *profile);
// For a result that will be published. In a batch of small recordings, parsing the views is a large part of the work.
void result_writer_add_views(struct result_writer *writer);
[[nodiscard]] struct error *result_writer_finish(struct result_writer *writer, const struct profile *profile);
// Adds the page checksums, and atomically replaces `path` with the finished result.
[[nodiscard]] struct error *result_writer_publish(struct result_writer *writer, const char *path,
                                                  enum replace_mode mode, struct file_access access);
// The scratch file, open for as long as the writer lives.
int result_writer_get_fd(const struct result_writer *writer);
void result_writer_destroy(struct result_writer *writer);
DEFINE_SCOPED(result_writer)
