// Builds one result: inputs are added, symbolized, and then published.
#pragma once

#include "finalize/import/result/input_set.h"
#include "schema/store/reader.h"

// A raw file that unwinding will need again.
struct pending_raw_file {
    const char *fingerprint, *path;
    const char *name; // Relative to the archive directory of `fingerprint`.
};

struct result_builder {
    struct input_set *input_set;
    size_t job_count;
    struct profile profile;
    struct result_writer *writer;
    ARRAY(struct pending_raw_file) pending_files;
    struct strbuf headers;     // For a bug report.
    struct file_access access; // Of the inputs so far.
    bool must_archive;
    bool has_partial_input; // An input failed after it was partly added.
};

[[nodiscard]] struct error *result_builder_init(struct result_builder *builder, struct input_set *input_set,
                                                size_t job_count);
// Imports a recording or merges a result. On failure the builder is unchanged, unless `has_partial_input` is set.
[[nodiscard]] struct error *result_builder_add_input(struct result_builder *builder, const struct raw_input *input);
// Merges the inputs of the result at `path` that the builder has not reimported from their raw files.
[[nodiscard]] struct error *result_builder_add_previous_result(struct result_builder *builder, const char *path);
// Removes each input whose samples are all in another input, with a warning. Call it after the last input is added.
[[nodiscard]] struct error *result_builder_remove_duplicates(struct result_builder *builder);
// Merges a result without reimporting its archived inputs.
[[nodiscard]] struct error *result_builder_add_result(struct result_builder *builder, struct result *result);
void result_builder_record_unreadable_input(struct result_builder *builder, const struct unreadable_input *input);
// Records the raw files of an input whose stacks are not all unwound, for the archive.
void result_builder_record_pending_files(struct result_builder *builder, const struct input *row,
                                         const struct raw_input *input);
// Symbolizes the locations. No input may be added after this.
void result_builder_symbolize(struct result_builder *builder);
// Writes the archive, if `must_archive` is set, and then result.db. `directory` must exist.
[[nodiscard]] struct error *result_builder_publish(struct result_builder *builder, const char *directory,
                                                   enum replace_mode mode);
void result_builder_release(struct result_builder *builder);
