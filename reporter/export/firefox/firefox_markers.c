#include "reporter/export/firefox/firefox_markers.h"

#include "reporter/export/formatting.h"
#include "reporter/query/groupings/waits.h"

constexpr int PHASE_INTERVAL = 1;

static const struct sample_ref *get_track_sample_ref(const struct firefox_markers *markers, uint32_t track)
{
    return &markers->tracks.tree.nodes.rows[markers->tracks.nodes.items[track]].sample_ref;
}

struct error *firefox_markers_collect(struct firefox_markers *markers, const struct report_context *context,
                                      struct grouping_list thread_keys)
{
    struct report_context *wait_context = &markers->waits.context;
    markers->thread_keys = thread_keys;
    if (!loaded_profile_count_inputs_with_states(context->profile_set.profiles[DIFF_TARGET],
                                                 BLOCKED_STATES | READY_STATES))
        return nullptr;
    TRY(derived_context_create(context, MEASURE_OFF_CPU, &markers->waits));
    value_types_release(&wait_context->value_types);
    value_types_add_states(&wait_context->value_types, &wait_context->profile_set, "",
                           STATE_BIT(STATE_BLOCKED) | READY_STATES, false);
    grouping_list_add(&thread_keys, &wait_groupings[BY_WAIT_REASON]);
    TRY(tracks_collect(wait_context, thread_keys, &markers->tracks));
    for (uint32_t track = 0; track < markers->tracks.nodes.count; track++) {
        uint64_t key = grouping_list_get_key(&markers->thread_keys, get_track_sample_ref(markers, track));
        id_list *tracks = &ID_ROW(&markers->threads, &(struct thread_markers){.key = key})->tracks;
        ARRAY_PUSH(tracks, track);
    }
    return nullptr;
}

enum marker_column {
    COLUMN_NAME,
    COLUMN_START,
    COLUMN_END,
    COLUMN_PHASE,
    COLUMN_CATEGORY,
    COLUMN_DATA,
    MARKER_COLUMN_COUNT
};

static void append_cell(const struct firefox_markers *markers, enum marker_column column, uint32_t name,
                        const struct spooled_sample *wait, struct strbuf *out)
{
    if (column == COLUMN_START || column == COLUMN_END) {
        strbuf_append_millionths(out, wait->time_ns + (column == COLUMN_END ? wait->weight : 0));
    } else if (column == COLUMN_DATA) {
        strbuf_append(out, "{\"type\":\"Wait\",\"function\":");
        strbuf_append_json_string(
            out, sample_ref_get_function(&markers->tracks.tree.nodes.rows[wait->node].sample_ref)->name);
        strbuf_append_char(out, '}');
    } else {
        strbuf_append_decimal(out, column == COLUMN_NAME ? name : column == COLUMN_PHASE ? PHASE_INTERVAL : 0);
    }
}

static uint32_t intern_marker_name(const struct sample_ref *sample_ref, struct firefox_tables *tables)
{
    const struct profile *profile = &sample_ref->loaded_profile->profile;
    bool is_blocked = profile->events.rows[profile->contexts.rows[sample_ref->context].event].role == ROLE_BLOCKED;
    struct cell reason = grouping_get_cell(&wait_groupings[BY_WAIT_REASON], sample_ref);
    return firefox_tables_intern_string(tables, string_pool_format(&sample_ref->loaded_profile->cache->cell_texts,
                                                                   "%s (%s)", is_blocked ? "Waiting" : "Ready",
                                                                   reason.kind == CELL_TEXT ? reason.text : "unknown"));
}

void firefox_markers_write(struct firefox_markers *markers, const struct sample_ref *sample_ref,
                           struct firefox_tables *tables, struct output *output)
{
    static const char *const names[MARKER_COLUMN_COUNT] = {"name", "startTime", "endTime", "phase", "category", "data"};
    struct thread_markers key = {.key = grouping_list_get_key(&markers->thread_keys, sample_ref)};
    struct thread_markers *thread = ID_ROW(&markers->threads, &key);
    struct strbuf *out = &output->text;
    size_t count = 0;
    thread->is_written = true;
    for (enum marker_column column = 0; column < MARKER_COLUMN_COUNT; column++) {
        strbuf_appendf(out, "%s\"%s\":[", column ? "," : "{", names[column]);
        count = 0;
        ARRAY_EACH(track, &thread->tracks) {
            uint32_t name = intern_marker_name(get_track_sample_ref(markers, *track), tables);
            spool_rewind(markers->tracks.spool, *track);
            for (const struct spooled_sample *wait;
                 output_flush(output) && (wait = spool_read_next(markers->tracks.spool));) {
                strbuf_append_list_separator(out, count++);
                append_cell(markers, column, name, wait, out);
            }
        }
        strbuf_append_char(out, ']');
    }
    strbuf_appendf(out, ",\"length\":%zu}", count);
}

const struct sample_ref *firefox_markers_get_next_thread(const struct firefox_markers *markers, uint32_t *position)
{
    for (; *position < markers->threads.count; ++*position)
        if (!markers->threads.rows[*position].is_written)
            return get_track_sample_ref(markers, markers->threads.rows[*position].tracks.items[0]);
    return nullptr;
}

void firefox_markers_append_schema(const struct firefox_markers *markers, struct strbuf *out)
{
    strbuf_append(
        out,
        !markers->tracks.nodes.count
            ? "[]"
            : "[{\"name\":\"Wait\",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
              "\"chartLabel\":\"{marker.data.function}\",\"tableLabel\":\"{marker.data.function}\","
              "\"data\":[{\"key\":\"function\",\"label\":\"Function\",\"format\":\"string\",\"searchable\":true}]}]");
}

void firefox_markers_release(struct firefox_markers *markers)
{
    for (uint32_t id = 0; id < markers->threads.count; id++)
        free(markers->threads.rows[id].tracks.items);
    id_table_release(&markers->threads.table);
    tracks_release(&markers->tracks);
    derived_context_release(&markers->waits);
}
