// The inputs of one run of finalize (recordings and results), and the symbol search paths that they contribute.
#pragma once

#include "finalize/import/result/settings.h"
#include "finalize/symbolize/symbolizer.h"
#include "formats/input.h"

struct unreadable_input {
    const char *path, *cause;
};

struct input_set {
    const struct settings *settings;
    struct console *console;
    struct input_list list; // A result is an input whose one file is its result.db.
    ARRAY(struct unreadable_input) unreadable_inputs;
    ARRAY(int) spool_fds;
    struct search_options search_options;
    struct symbolizer symbolizer;
};

// `input_set` contains pointers into itself, so it must not be moved afterwards.
void input_set_init(struct input_set *input_set, const struct settings *settings, struct console *console);
// An unreadable path is added to `unreadable_inputs`, and does not affect the other inputs.
void input_set_add_path(struct input_set *input_set, const char *path, bool prefers_raw);
void input_set_add_archive(struct input_set *input_set, const char *result_dir);
// Joins the files of a series, and removes duplicate paths.
void input_set_finish(struct input_set *input_set);
// Returns an error if an output file is also an input file.
[[nodiscard]] struct error *input_set_check_outputs(const struct input_set *input_set);
// For a result that is symbolized again: warns about the recordings in `directory` that `profile` does not contain.
void input_set_warn_about_new_recordings(const struct input_set *input_set, const char *directory,
                                         const struct profile *profile);
bool input_has_fingerprint(const struct input *row, struct hash128 fingerprint);
// Takes ownership of `err`.
void input_set_record_unreadable_input(struct input_set *input_set, const char *path, struct error *err);
void input_set_release(struct input_set *input_set);
