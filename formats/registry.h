// The table of input formats, and the only module outside the readers that includes their headers.
#pragma once

#include "formats/raw_file.h"
#include "formats/raw_input.h"

// Unrecognized files go to the perf reader, which can recover records without a header.
constexpr enum input_kind FALLBACK_INPUT_KIND = INPUT_PERF;

// Every operation is optional. `file_prefix` is the first INPUT_PEEK_SIZE bytes of a file, after decompression.
struct input_format {
    const char *description; // For messages, as in "x is a VTune database".
    bool is_derived;         // A directory scan skips it, since it duplicates the samples of raw files.
    bool is_directory;       // Its one entry in `files` is a directory.
    bool is_self_contained;  // `files` lists every file, and `name` is only displayed.

    // Detection. For a stream, `path` is empty.
    bool (*matches_file)(const char *path, const struct strbuf *file_prefix);
    bool (*matches_directory)(const char *directory);         // The input is the directory with everything in it.
    bool (*matches_marker)(const struct strbuf *file_prefix); // A file that represents the directory that contains it.
    bool (*matches_name)(const char *path);                   // The collector's naming convention.
    bool (*matches_damaged_file)(const char *path); // Tried in a directory scan if no `matches_file` accepts it.

    // Grouping of files into inputs.
    bool (*add_directory)(struct input_list *input_list,
                          const char *directory); // False if it contains no multi-file input.
    void (*add_files)(struct input_list *input_list, struct raw_input *input, const struct strbuf *file_prefix);
    bool (*owns_file)(const struct raw_input *input, const char *path);        // Then `path` is not a separate input.
    void (*merge_inputs)(struct input_list *input_list, const char *temp_dir); // Called once all inputs are listed.

    struct error *(*open)(const struct raw_input *input, const struct read_options *options,
                          struct recording *recording);
    // Reads a stream that has been spooled to `spool`, and takes ownership of `spool`.
    struct error *(*open_stream)(struct raw_file *spool, const struct read_options *options,
                                 struct recording *recording);

    // These extend or replace the defaults of the input_ functions in input.h, which consider only `files`.
    bool (*reads_file)(const struct raw_input *input, const char *path);
    struct error *(*list_archived_files)(const struct raw_input *input, struct arena *arena, archived_file_list *files);
    void (*list_data_files)(const struct raw_input *input, struct arena *arena, string_list *paths);
    // Whether the recording's fingerprint is the one that raw_file_open computes for `files`.
    bool (*has_file_fingerprint)(const struct raw_input *input);
};

const struct input_format *registry_get_format(enum input_kind kind);

// These set `kind` to the first format that matches, and return false if none does.
bool registry_detect_file(const char *path, const struct strbuf *file_prefix, enum input_kind *kind);
bool registry_detect_directory(const char *directory, enum input_kind *kind);
bool registry_detect_marker(const struct strbuf *file_prefix, enum input_kind *kind);
bool registry_detect_damaged_file(const char *path, enum input_kind *kind);
bool registry_matches_name(const char *path);

// Adds the input that the file at `path` belongs to, with its other files.
void registry_add_input(struct input_list *input_list, enum input_kind kind, const char *path,
                        const struct strbuf *file_prefix);
bool registry_add_directory(struct input_list *input_list, const char *directory);
bool registry_is_file_of_input(const struct raw_input *input, const char *path);
void registry_merge_inputs(struct input_list *input_list, const char *temp_dir);
