// Reads a stored result of any released version. The file is untrusted: every reference is checked before anything
// follows it. From version 3 on, each page is verified against its checksum when it is read.
#pragma once

#include "base/error.h"
#include "schema/model/merge.h"
#include "schema/model/tables.h"
#include "schema/store/writer.h"

struct result;

// The result.db that `path` is or holds, or nullptr if it is something else. A damaged one still counts.
char *result_locate(const char *path);
[[nodiscard]] struct error *result_open(const char *path, struct result **out);
// Opens what a writer of ours left in a local scratch file.
[[nodiscard]] struct error *result_open_scratch(int fd, struct result **out);
// Verifies the whole file: every page checksum or, in a version that has none, the checksum of every chunk.
// `profile` is the result's own, with all tables loaded.
[[nodiscard]] struct error *result_verify(struct result *result, const struct profile *profile);
// Loads all tables into an empty profile.
[[nodiscard]] struct error *result_load(struct result *result, struct profile *profile);
// Loads those of the tables that it has not loaded yet. A reference may be followed once both its tables are loaded.
[[nodiscard]] struct error *result_load_tables(struct result *result, struct profile *profile, table_set tables);

struct dictionary {
    uint32_t input;
    uint64_t clock_origin_ns;
    id_list totals;
};

// Times count from the start of the chunk's input.
struct chunk_ref {
    int64_t row;
    uint32_t dictionary;
    uint64_t first_ns, last_ns;
};

// Where a result's samples are. It outlives the open file, and is checked again against whatever is read through it.
struct chunk_directory {
    ARRAY(struct dictionary) dictionaries;
    ARRAY(struct chunk_ref) chunks;
};

// `inputs` and the counts are those of the result's own tables.
[[nodiscard]] struct error *result_list_chunks(struct result *result, const struct input *inputs, uint32_t input_count,
                                               uint32_t total_count, struct chunk_directory *directory);
// Each sample's key is then the id of its total, and its time counts from the start of its input.
[[nodiscard]] struct error *result_read_chunk(struct result *result, const struct chunk_directory *directory,
                                              const struct chunk_ref *ref, struct sample_batch *batch);
// Gives each sample of the batch that was read last its value of an attribute that is per sample.
[[nodiscard]] struct error *result_read_column(struct result *result, const struct sample_batch *batch,
                                               const char *name, struct value *values);
void chunk_directory_release(struct chunk_directory *directory);
// Verifies what it copies. `profile` is the result's own.
[[nodiscard]] struct error *result_copy_samples(struct result *result, const struct profile *profile,
                                                const struct merge_map *map, struct result_writer *writer);
void result_destroy(struct result *result);
DEFINE_SCOPED(result)
