// Linux perf recordings, and simpleperf's and hiperf's dialects of them.
#pragma once

#include "formats/perf/container/header.h"
#include "formats/raw_input.h"

bool perf_is_recording(const char *path, const struct strbuf *file_prefix);
bool perf_has_recording_name(const char *path);
bool perf_is_likely_corrupt_recording(const char *path);
// Adds the data.N files that contain the samples of `input`, if its header has FEATURE_DIRECTORY.
void perf_add_data_files(struct input_list *list, struct raw_input *input, const struct strbuf *file_prefix);
bool perf_is_file_of_input(const struct raw_input *input, const char *path);
// Adds `directory` as one input. Returns false if it is not a directory-format recording.
bool perf_add_directory(struct input_list *list, const char *directory);
// True if `file_prefix` contains perf records, even after corrupt bytes or a zero-filled header.
bool perf_has_headerless_records(const struct strbuf *file_prefix);
// Merges the inputs that belong to one --switch-output series, and sorts their files.
void perf_merge_series(struct input_list *list, const char *temp_dir);
// Opens `input->files` as one recording.
[[nodiscard]] struct error *perf_open(const struct raw_input *input, const struct read_options *options,
                                      struct recording *recording);
// Opens a spooled stream as one recording, and takes ownership of `spool`.
[[nodiscard]] struct error *perf_open_stream(struct raw_file *spool, const struct read_options *options,
                                             struct recording *recording);
