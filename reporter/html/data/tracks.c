#include "reporter/html/data/tracks.h"

#include "reporter/html/data/ranking.h"
#include "reporter/output/json.h"
#include "reporter/output/shorten.h"

constexpr int TRACK_LIMIT = 4000;
constexpr int TRACK_NAME_WIDTH = 60;

// A comparison matches threads by name alone, so it has no processes.
static uint64_t get_process_key(const struct page_model *model, const struct page_track *track)
{
    struct grouping_list process = {{&groupings[BY_PROCESS_ID], &groupings[BY_PROCESS]}, 2};
    return report_context_is_diff(model->context) ? 0 : grouping_list_get_key(&process, &track->sample_ref);
}

static json_t *encode_track_name(const struct grouping *grouping, const struct page_track *track)
{
    json_auto_t *name = json_create_printable(grouping_get_cell(grouping, &track->sample_ref).text);
    SCOPED_STRBUF(printable_text);
    strbuf_append_shortened(&printable_text, json_string_value(name), TRACK_NAME_WIDTH);
    return json_string(strbuf_get_string(&printable_text));
}

static json_t *encode_track_id(const struct page_model *model, enum grouping_id id, const struct page_track *track)
{
    struct cell cell = grouping_get_cell(&groupings[id], &track->sample_ref);
    return report_context_is_diff(model->context) ? json_null() : cell_to_json(&cell);
}

void page_tracks_store(const struct page_model *model, struct page_tracks *tracks, json_t *page)
{
    SCOPED_VALUE(ranking) struct ranking by_samples = {};
    SCOPED_VALUE(ranking) struct ranking visible_tracks = {};
    SCOPED(id_table) ID_SET(uint64_t) processes = {};
    for (uint32_t id = 0; id < model->tracks.count; id++)
        ranking_add(&by_samples, id, ~model->tracks.rows[id].sample_count, model->tracks.rows[id].key);
    ranking_sort(&by_samples, model->tracks.count);
    for (uint32_t position = 0; position < MIN(by_samples.rows.count, TRACK_LIMIT); position++) {
        uint32_t id = by_samples.rows.items[position].id;
        ranking_add(&visible_tracks, id,
                    ID_INTERN(&processes, &(uint64_t){get_process_key(model, &model->tracks.rows[id])}), position);
    }
    ranking_sort(&visible_tracks, model->tracks.count);
    json_t *list = json_array();
    ARRAY_EACH(entry, &visible_tracks.rows) {
        const struct page_track *track = &model->tracks.rows[entry->id];
        json_array_append_new(list,
                              json_pack("[o o i o o]", encode_track_name(groupings[BY_THREAD].diff_substitute, track),
                                        encode_track_id(model, BY_THREAD_ID, track), (int)entry->major,
                                        encode_track_name(&groupings[BY_PROCESS], track),
                                        encode_track_id(model, BY_PROCESS_ID, track)));
    }
    *tracks =
        (struct page_tracks){TAKE(visible_tracks.position_by_id), model->tracks.count - visible_tracks.rows.count};
    for (uint32_t id = 0; id < model->tracks.count; id++)
        tracks->position_by_id[id] = MIN(tracks->position_by_id[id], TRACK_LIMIT);
    if (tracks->overflow_track_count)
        json_array_append_new(list, json_pack("[s n i s n]", "[Other threads]", -1, ""));
    json_object_set_new(page, "tracks", list);
}

void page_tracks_release(struct page_tracks *tracks)
{
    free(TAKE(tracks->position_by_id));
}
