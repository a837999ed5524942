// Waits as markers of the Firefox Profiler, which draws them on the track of their thread.
#pragma once

#include "reporter/export/firefox/firefox_tables.h"

struct thread_markers {
    uint64_t key;
    id_list tracks; // One per wait reason.
    bool is_written;
};

// A zero-initialized value has no markers.
struct firefox_markers {
    struct derived_context waits;
    struct grouping_list thread_keys;
    struct tracks tracks;
    ID_TABLE(struct thread_markers, tracks) threads;
};

// `thread_keys` identifies a thread. The caller must release `markers` even on failure, and must not move it.
[[nodiscard]] struct error *firefox_markers_collect(struct firefox_markers *markers,
                                                    const struct report_context *context,
                                                    struct grouping_list thread_keys);
// Writes the marker table of the thread of `sample_ref` as a JSON object.
void firefox_markers_write(struct firefox_markers *markers, const struct sample_ref *sample_ref,
                           struct firefox_tables *tables, struct output *output);
// Returns a sample of the next thread whose markers are not yet written, or nullptr.
const struct sample_ref *firefox_markers_get_next_thread(const struct firefox_markers *markers, uint32_t *position);
// Writes a JSON list.
void firefox_markers_append_schema(const struct firefox_markers *markers, struct strbuf *out);
void firefox_markers_release(struct firefox_markers *markers);
