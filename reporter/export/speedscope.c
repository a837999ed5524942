// speedscope's native JSON: a sampled profile for each thread, or for each value of -group-by. Samples have an order
// and a weight, but no timestamp. The frame table comes last, since frames are numbered on first use.
#include "reporter/output/output.h"

#include "reporter/export/formatting.h"
#include "reporter/export/tracks.h"
#include "reporter/export/weights.h"

struct frame_entry {
    uint64_t key, node;
};

struct speedscope_writer {
    const struct report_context *context;
    struct output *output;
    struct tracks tracks;
    ID_TABLE(struct frame_entry, node) frames;
    uint32_t *frame_of_node;
    id_list path;
};

static void append_stack(struct speedscope_writer *writer, uint32_t leaf)
{
    const struct node *nodes = writer->tracks.tree.nodes.rows;
    struct strbuf *out = &writer->output->text;
    for (uint32_t id = leaf; tracks_is_frame(&writer->tracks, id); id = nodes[id].parent)
        ARRAY_PUSH(&writer->path, id);
    strbuf_append_char(out, '[');
    for (size_t depth = 0; writer->path.count; depth++) {
        uint32_t id = writer->path.items[--writer->path.count];
        if (writer->frame_of_node[id] == NO_ID)
            writer->frame_of_node[id] = ID_INTERN(&writer->frames, &(struct frame_entry){nodes[id].key, id});
        strbuf_append_list_separator(out, depth);
        strbuf_append_decimal(out, writer->frame_of_node[id]);
    }
    strbuf_append_char(out, ']');
}

static void append_profile_header(struct speedscope_writer *writer, const char *name, uint64_t weight)
{
    struct strbuf *out = &writer->output->text;
    strbuf_append(out, "\n{\"type\":\"sampled\",\"name\":");
    strbuf_append_json_string(out, name);
    strbuf_appendf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":",
                   is_weight_in_nanoseconds(writer->context) ? "nanoseconds" : "none");
    strbuf_append_decimal(out, weight);
}

static void append_profile(struct speedscope_writer *writer, size_t track)
{
    const struct aggregate *tree = &writer->tracks.tree;
    struct spool *spool = writer->tracks.spool;
    struct strbuf *out = &writer->output->text;
    uint32_t node = writer->tracks.nodes.items[track];
    const struct spooled_sample *sample;
    SCOPED_STRBUF(name);
    grouping_list_append_label(&tree->root_keys, &tree->nodes.rows[node].sample_ref, &name);
    append_profile_header(writer, strbuf_get_string(&name),
                          report_context_get_weight(writer->context, *aggregate_get_total(tree, node)));

    strbuf_append(out, ",\n\"samples\":[");
    spool_rewind(spool, track);
    for (size_t i = 0; output_flush(writer->output) && (sample = spool_read_next(spool)); i++) {
        strbuf_append_list_separator(out, i);
        append_stack(writer, (uint32_t)sample->node);
    }
    strbuf_append(out, "],\n\"weights\":[");
    spool_rewind(spool, track);
    for (size_t i = 0; output_flush(writer->output) && (sample = spool_read_next(spool)); i++) {
        strbuf_append_list_separator(out, i);
        strbuf_append_decimal(out, sample->weight);
    }
    strbuf_append(out, "]}");
}

static void append_frame(const struct aggregate *tree, uint32_t node, struct strbuf *out)
{
    const struct sample_ref *sample_ref = &tree->nodes.rows[node].sample_ref;
    SCOPED_STRBUF(name);
    aggregate_append_label(tree, node, &name);
    strbuf_append(out, "\n{\"name\":");
    strbuf_append_json_string(out, strbuf_get_string(&name));
    // Under other groupings a frame may span many files.
    if (grouping_list_contains(&tree->frame_keys, BY_FUNCTION)) {
        const char *source =
            profile_get_file_path(&sample_ref->loaded_profile->profile, sample_ref_get_function(sample_ref)->file);
        strbuf_append(out, ",\"file\":");
        strbuf_append_json_string(out, *source ? source : module_get_path_or_name(sample_ref_get_module(sample_ref)));
    }
    strbuf_append_char(out, '}');
}

static void speedscope_writer_release(struct speedscope_writer *writer)
{
    tracks_release(&writer->tracks);
    id_table_release(&writer->frames.table);
    free(writer->frame_of_node);
    array_cleanup(&writer->path);
}

[[nodiscard]] static struct error *write_speedscope_profile(struct report_context *context, struct output *output)
{
    struct strbuf *out = &output->text;
    struct grouping_list grouping = context->grouping;
    if (!grouping_list_filter(&grouping, false).count)
        grouping_list_add(&grouping, &groupings[BY_THREAD]);
    SCOPED_VALUE(speedscope_writer) struct speedscope_writer writer = {.context = context, .output = output};
    TRY(tracks_collect(context, grouping, &writer.tracks));
    writer.frame_of_node = id_map_create(writer.tracks.tree.nodes.count);

    SCOPED(memory)
    char *title =
        string_format("%s of %s", get_weight_title(context), context->profile_set.profiles[DIFF_TARGET]->name);
    strbuf_append(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                       "\"exporter\":\"afterprof@" AFTERPROF_VERSION "\",\"activeProfileIndex\":0,\"name\":");
    strbuf_append_json_string(out, title);
    strbuf_append(out, ",\"profiles\":[");
    for (size_t track = 0; track < writer.tracks.nodes.count; track++) {
        strbuf_append_list_separator(out, track);
        append_profile(&writer, track);
    }
    if (!writer.tracks.nodes.count) { // speedscope cannot show a file that has no profile.
        append_profile_header(&writer, "No samples", 0);
        strbuf_append(out, ",\"samples\":[],\"weights\":[]}");
    }
    strbuf_append(out, "],\n\"shared\":{\"frames\":[");
    for (uint32_t id = 0; id < writer.frames.count && output_flush(output); id++) {
        strbuf_append_list_separator(out, id);
        append_frame(&writer.tracks.tree, (uint32_t)writer.frames.rows[id].node, out);
    }
    strbuf_append(out, "]}}\n");
    return spool_get_error(writer.tracks.spool);
}

const struct output_format speedscope_format = {
    .name = "speedscope",
    .write_profile = write_speedscope_profile,
    .capabilities = SAMPLE_CAPABILITIES | CAN_GROUP,
};
