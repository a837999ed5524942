#include "reporter/export/tracks.h"

#include "reporter/export/weights.h"
#include "reporter/query/samples/cursor.h"

struct ranked_track {
    uint64_t weight, path_key;
    uint32_t node;
};

static int compare_tracks(const void *left_item, const void *right_item)
{
    const struct ranked_track *a = left_item, *b = right_item;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->path_key, b->path_key);
}

static void list_tracks(const struct report_context *context, struct tracks *tracks)
{
    const struct aggregate *tree = &tracks->tree;
    SCOPED(memory) uint64_t *path_keys = aggregate_compute_path_keys(tree);
    SCOPED(array) ARRAY(struct ranked_track) ranked_entries = {};
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree->nodes.count; id++) {
        uint64_t weight = report_context_get_weight(context, *aggregate_get_total(tree, id));
        if (tree->nodes.rows[id].level == tree->root_keys.count)
            ARRAY_PUSH(&ranked_entries, (struct ranked_track){weight, path_keys[id], id});
    }
    ARRAY_SORT(&ranked_entries, compare_tracks);
    ARRAY_EACH(track, &ranked_entries)
        ARRAY_PUSH(&tracks->nodes, track->node);
}

static uint32_t *map_nodes_to_tracks(const struct tracks *tracks)
{
    uint32_t *track_of_node = id_map_create(tracks->tree.nodes.count);
    for (uint32_t track = 0; track < tracks->nodes.count; track++)
        track_of_node[tracks->nodes.items[track]] = track;
    for (uint32_t id = 0; id < tracks->tree.nodes.count; id++)
        if (tracks_is_frame(tracks, id))
            track_of_node[id] = track_of_node[tracks->tree.nodes.rows[id].parent];
    return track_of_node;
}

struct error *tracks_collect(const struct report_context *context, struct grouping_list grouping, struct tracks *tracks)
{
    TRY(report_context_query_stacks(context, grouping, &tracks->tree));
    list_tracks(context, tracks);
    tracks->spool = spool_create(tracks->nodes.count, context->options->output.temp_directory);

    SCOPED(memory) uint32_t *track_of_node = map_nodes_to_tracks(tracks);
    SCOPED_VALUE(weight_rounder) struct rounder rounder = weight_rounder_create(context);
    SCOPED(sample_cursor) struct sample_cursor *cursor = nullptr;
    TRY(sample_cursor_open(&context->subset, DIFF_TARGET, CURSOR_BY_TIME, &cursor));
    for (struct selected_sample sample; sample_cursor_read_sample(cursor, &sample);) {
        uint32_t node = tracks->tree.node_by_group[DIFF_TARGET][sample.sample_group];
        if (node == NO_ID) // It is of another event.
            continue;
        struct spooled_sample spooled_sample = {sample.time_ns, weight_rounder_compute_weight(&rounder, &sample), node};
        TRY(spool_add(tracks->spool, track_of_node[node], spooled_sample));
    }
    return sample_cursor_take_error(cursor);
}

void tracks_release(struct tracks *tracks)
{
    spool_destroy(tracks->spool);
    array_cleanup(&tracks->nodes);
    aggregate_release(&tracks->tree);
}
