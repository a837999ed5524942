// An input is the set of files of one recording, before any is opened. The formats build and open inputs.
#pragma once

#include "formats/recording.h"

// The number of leading bytes that format detection reads.
constexpr int INPUT_PEEK_SIZE = 4096;

// Code outside the registry and the readers tests only for INPUT_RESULT and INPUT_STREAM.
enum input_kind {
    INPUT_PERF,
    INPUT_VTUNE_DIRECTORY,
    INPUT_VTUNE_SAMPLES, // A tb6 or tb7 file, or its intermediate files.
    INPUT_VTUNE_TRACES,  // One file of a user-mode collection, which represents all of its files.
    INPUT_VTUNE_DATABASE,
    INPUT_RESULT, // A result.db, which schema/store reads.
    INPUT_STREAM, // Standard input or a pipe. Its format is detected when it is opened, which is possible only once.
};

struct raw_input {
    enum input_kind kind;
    const char *name;
    string_list files;
    const char *data_file_prefix; // The data files are named this prefix plus a number; nullptr if there are none.
};

// A probable recording that a directory scan did not import.
struct skipped_input {
    const char *path, *reason;
};

// A file that was dropped because `original_path` has the same content.
struct duplicate_input {
    const char *path, *original_path;
};

struct input_list {
    ARRAY(struct raw_input) inputs;
    ARRAY(struct skipped_input) skipped_inputs;
    ARRAY(struct duplicate_input) duplicate_inputs;
    struct arena arena;
};

// A file that is needed to import an input again. `name` is its path relative to the input's directory in the archive.
struct archived_file {
    const char *path, *name;
};

typedef ARRAY(struct archived_file) archived_file_list;

struct read_options {
    const char *temp_dir;
    const char *layout_source_path; // -like: the recording that supplies the record layout for files without a header.
    bool ignores_database;          // Ignore a VTune database.
    size_t thread_count;            // The thread count for opening; 0 means 1.
    // For a reader that opens files of other formats. input_open sets these, so that no reader includes the registry.
    struct error *(*list_raw_files)(struct input_list *input_list, const char *directory);
    struct error *(*open_path)(const char *path, const char *temp_dir, struct recording **out);
};

// Adds an input of one file. The pointer is valid until the next input is added.
struct raw_input *input_list_append_input(struct input_list *input_list, enum input_kind kind, const char *path);
void input_list_add_skipped_input(struct input_list *input_list, const char *path, const char *reason);
void input_list_release(struct input_list *input_list);
// Returns false unless `path`, without any compression suffix, is one of the numbered data files of `input`.
bool input_parse_data_file_index(const struct raw_input *input, const char *path, uint32_t *data_file_index);

// The caller frees the result. The second appends a compression suffix if only the compressed file exists.
char *strip_compression_suffix(const char *path);
char *find_file_or_compressed_variant(const char *path);
