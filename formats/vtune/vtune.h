// VTune's result directories and the files in them. Intel publishes no specification; docs/vtune.md says which parts
// were checked on real files.
#pragma once

#include "formats/raw_input.h"

bool vtune_is_result_directory(const char *directory);
bool vtune_is_marker(const struct strbuf *file_prefix);
// True for a tb6 or tb7 file, or for an intermediate file that a crashed collector left.
bool vtune_is_sample_file(const char *path, const struct strbuf *file_prefix);
bool vtune_is_file_of_input(const struct raw_input *input, const char *path);
// True if `a` and `b` are the same tb6 or tb7 file, or its intermediate files.
bool vtune_is_same_file_set(const char *a, const char *b);
// True if `path` is a VTune file in the result directory of `input`, or an intermediate file of its sample file.
bool vtune_contains_file(const struct raw_input *input, const char *path);
// True if the perf recording `input` has a VTune event map in its directory.
bool vtune_is_driverless(const struct raw_input *input);
// Lists the files of a result directory that a raw import opens.
[[nodiscard]] struct error *vtune_list_files(const struct raw_input *input, struct arena *arena,
                                             archived_file_list *files);
// Appends the files in the data.N and sqlite-db subdirectories of a result directory.
void vtune_list_data_files(const struct raw_input *input, struct arena *arena, string_list *paths);
[[nodiscard]] struct error *vtune_open(const struct raw_input *input, const struct read_options *options,
                                       struct recording *recording);
