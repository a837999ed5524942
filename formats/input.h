// Converts the paths on the command line to inputs, and opens inputs as recordings. Formats are detected by content;
// file names are used to find the other files of the same recording.
#pragma once

#include "formats/raw_input.h"

// Adds the recordings at `path`, at least one. "-" is standard input.
[[nodiscard]] struct error *input_list_add_path(struct input_list *input_list, const char *path);
// Merges the inputs that are files of one recording. Call it after the last input is added.
void input_list_merge_inputs(struct input_list *input_list, const char *temp_dir);
[[nodiscard]] struct error *input_open(const struct raw_input *input, const struct read_options *options,
                                       struct recording **out);
// Opens the recording concatenated after `previous_recording` in its file. Sets `out` to nullptr if there is none.
[[nodiscard]] struct error *input_open_next(const struct recording *previous_recording,
                                            const struct read_options *options, struct recording **out);
// Whether the input is a collector's result directory.
bool input_is_directory(const struct raw_input *input);
// Whether `files` lists all files of the input, so that `name` can be changed.
bool input_is_self_contained(const struct raw_input *input);
// Whether reading the input can open the file at `path`.
bool input_reads_file(const struct raw_input *input, const char *path);
// Appends the files that contain the input's samples. The paths are valid as long as `arena` and `input` are.
void input_list_data_files(const struct raw_input *input, struct arena *arena, string_list *paths);
// Appends the files that are needed to import the input again. Their strings have the same lifetime.
[[nodiscard]] struct error *input_list_archived_files(const struct raw_input *input, struct arena *arena,
                                                      archived_file_list *files);
// Computes the recording's fingerprint without parsing its records. Returns false if the format cannot do that.
bool input_compute_fingerprint(const struct raw_input *input, const char *temp_dir, struct hash128 *fingerprint);
