// Internal interfaces between the VTune readers.
#pragma once

#include "formats/raw_input.h"

// metadata.c. Reads the marker file and config/ into `recording`. A missing or corrupt file leaves only its fields
// unset.
void vtune_read_metadata(const char *directory, struct recording *recording);
bool vtune_has_marker(const char *directory);

// options.c. Sets `command_line`, if the options have one.
void vtune_read_command_line(const char *result_directory, struct recording *recording);
// False if the options of run `run_index` select an analysis type without CPU sampling, such as memory consumption.
bool vtune_is_sampling_configured(const char *result_directory, uint32_t run_index);

struct configured_event {
    const char *name;
    uint64_t sample_after; // 0 if not given.
};

typedef ARRAY(struct configured_event) configured_events;

// Appends the events of the --event-config option of run `run_index` to `events`.
void vtune_read_configured_events(const char *directory, uint32_t run_index, struct string_pool *strings,
                                  configured_events *events);

// tb.c. The caller sets the frequencies in `recording` first, if they are known.
[[nodiscard]] struct error *vtune_open_samples(const char *path, const configured_events *event_configs,
                                               const char *temp_dir, struct recording *recording);
// database.c. A partially written or corrupt database is an error unless `allows_corruption` is set.
[[nodiscard]] struct error *vtune_open_database(const char *path, bool allows_corruption, struct recording *recording);
// checksums.c. Copies module checksums from the database at `path`, if it is readable, to the mappings of `recording`.
void vtune_add_checksums(const char *path, struct recording *recording);

// runs.c. Merges `run_recording` into `merged_recording`, which takes ownership. Multiplexed events are scaled
// according to the file `event_map`, unless that is nullptr.
void vtune_add_run(struct recording *merged_recording, struct recording *run_recording, const char *event_map);
// Removes the merged runs, which must have no samples, and retains their diagnostics.
void vtune_discard_runs(struct recording *merged_recording);
