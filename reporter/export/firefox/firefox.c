// The Firefox Profiler's processed format, in version 47. The viewer upgrades old versions when it loads them, so a
// fixed one stays readable. Its other format, Gecko's, would lose the weights. Times are in milliseconds.
#include "reporter/export/firefox/firefox_markers.h"
#include "reporter/export/formatting.h"
#include "reporter/export/weights.h"

constexpr int GECKO_VERSION = 27;
constexpr int PROCESSED_VERSION = 47;
constexpr int DEFAULT_INTERVAL_NS = 1000000;

struct id_use {
    int32_t id;
    uint32_t owner_count;
};

struct id_owner {
    int32_t id;
    uint32_t owner, owner_ordinal;
};

// The viewer identifies processes and threads by id alone, but after an exec or a merge several of them share one id.
struct id_registry {
    ID_TABLE(struct id_use, owner_count) uses;
    ID_TABLE(struct id_owner, owner_ordinal) owners;
};

struct firefox_writer {
    const struct report_context *context;
    struct output *output;
    struct tracks tracks;
    struct firefox_tables *tables;
    struct firefox_markers markers;
    uint32_t thread_count;
    struct id_registry pids, tids;
};

static uint32_t get_owner_ordinal(struct id_registry *ids, int32_t id, uint32_t owner)
{
    struct id_owner *owner_entry = ID_ROW(&ids->owners, &(struct id_owner){id, owner, NO_ID});
    if (owner_entry->owner_ordinal == NO_ID)
        owner_entry->owner_ordinal = ID_ROW(&ids->uses, &(struct id_use){id, 0})->owner_count++;
    return owner_entry->owner_ordinal;
}

static void append_thread_identity(struct firefox_writer *writer, const struct sample_ref *sample_ref)
{
    const struct profile *profile = &sample_ref->loaded_profile->profile;
    const struct thread *thread = &profile->threads.rows[profile->contexts.rows[sample_ref->context].thread];
    const struct process *process = &profile->processes.rows[thread->process];
    uint32_t pid_ordinal = get_owner_ordinal(&writer->pids, process->pid, thread->process);
    uint32_t tid_ordinal = get_owner_ordinal(&writer->tids, thread->tid, writer->thread_count);
    struct strbuf *out = &writer->output->text;
    strbuf_append(out, "\"name\":");
    strbuf_append_json_string(out, thread->name);
    strbuf_append(out, ",\"processName\":");
    strbuf_append_json_string(out, process->name);
    strbuf_appendf(out, ",\"isMainThread\":%s", thread->tid == process->pid ? "true" : "false");
    if (pid_ordinal)
        strbuf_appendf(out, ",\"pid\":\"%d.%u\"", process->pid, pid_ordinal);
    else
        strbuf_appendf(out, ",\"pid\":\"%d\"", process->pid);
    if (tid_ordinal)
        strbuf_appendf(out, ",\"tid\":\"%d.%u\"", thread->tid, tid_ordinal);
    else
        strbuf_appendf(out, ",\"tid\":%d", thread->tid);
}

typedef void sample_cell_writer(struct firefox_writer *writer, const struct spooled_sample *sample);

static void append_stack(struct firefox_writer *writer, const struct spooled_sample *sample)
{
    strbuf_append_decimal(&writer->output->text, firefox_tables_intern_stack(writer->tables, (uint32_t)sample->node));
}

static void append_time(struct firefox_writer *writer, const struct spooled_sample *sample)
{
    strbuf_append_millionths(&writer->output->text, sample->time_ns);
}

static void append_weight(struct firefox_writer *writer, const struct spooled_sample *sample)
{
    if (is_weight_in_nanoseconds(writer->context))
        strbuf_append_millionths(&writer->output->text, sample->weight);
    else
        strbuf_append_decimal(&writer->output->text, sample->weight);
}

// Returns the sample count.
static size_t append_sample_column(struct firefox_writer *writer, uint32_t track, const char *name,
                                   sample_cell_writer *append_cell)
{
    struct strbuf *out = &writer->output->text;
    size_t count = 0;
    strbuf_appendf(out, ",\n\"%s\":[", name);
    if (track != NO_ID)
        spool_rewind(writer->tracks.spool, track);
    for (const struct spooled_sample *sample;
         track != NO_ID && output_flush(writer->output) && (sample = spool_read_next(writer->tracks.spool));) {
        strbuf_append_list_separator(out, count++);
        append_cell(writer, sample);
    }
    strbuf_append_char(out, ']');
    return count;
}

// `track` is NO_ID for a thread that has waits but no samples.
static void append_thread(struct firefox_writer *writer, const struct sample_ref *sample_ref, uint32_t track)
{
    struct strbuf *out = &writer->output->text;
    strbuf_append_list_separator(out, writer->thread_count++);
    strbuf_append(out, "\n{");
    append_thread_identity(writer, sample_ref);
    strbuf_append(out, ",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
                       "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],\n\"markers\":");
    firefox_markers_write(&writer->markers, sample_ref, writer->tables, writer->output);
    strbuf_appendf(out, ",\n\"samples\":{\"weightType\":\"%s\"",
                   is_weight_in_nanoseconds(writer->context) ? "tracing-ms" : "samples");
    append_sample_column(writer, track, "stack", append_stack);
    append_sample_column(writer, track, "time", append_time);
    size_t count = append_sample_column(writer, track, "weight", append_weight);
    strbuf_appendf(out, ",\"length\":%zu}", count);
    firefox_tables_finish_thread(writer->tables, writer->output);
    strbuf_append_char(out, '}');
}

// Returns the mean sampling interval, which the viewer uses as the width of a sample.
static uint64_t compute_interval_ns(const struct firefox_writer *writer)
{
    struct sample_sum grand_total = *aggregate_get_total(&writer->tracks.tree, AGGREGATE_ROOT);
    if (!report_context_is_time_metric(writer->context) || !grand_total.sample_count)
        return DEFAULT_INTERVAL_NS;
    return MAX(grand_total.value / grand_total.sample_count, 1);
}

static void append_metadata(const struct firefox_writer *writer)
{
    const struct loaded_profile *loaded_profile = writer->context->profile_set.profiles[DIFF_TARGET];
    struct strbuf *out = &writer->output->text;
    SCOPED(memory) char *title = string_format("%s of %s", get_weight_title(writer->context), loaded_profile->name);
    strbuf_appendf(out, "{\"version\":%d,\"preprocessedProfileVersion\":%d,\"product\":", GECKO_VERSION,
                   PROCESSED_VERSION);
    strbuf_append_json_string(out, title);
    strbuf_append(out, ",\"interval\":");
    strbuf_append_millionths(out, compute_interval_ns(writer));
    strbuf_append(out, ",\"startTime\":");
    strbuf_append_millionths(
        out, loaded_profile->profile.inputs.count == 1 ? loaded_profile->profile.inputs.rows[0].start_unix_ns : 0);
    strbuf_append(out, ",\"importedFrom\":\"afterprof " AFTERPROF_VERSION "\",\"processType\":0,\"stackwalk\":1,"
                       "\"symbolicated\":true,\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
                       "\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":");
    firefox_markers_append_schema(&writer->markers, out);
    strbuf_append(out, ",\"categories\":");
    firefox_tables_append_categories(out);
    strbuf_append_char(out, '}');
}

static void id_registry_release(struct id_registry *ids)
{
    id_table_release(&ids->uses.table);
    id_table_release(&ids->owners.table);
}

static void firefox_writer_release(struct firefox_writer *writer)
{
    id_registry_release(&writer->pids);
    id_registry_release(&writer->tids);
    firefox_tables_destroy(writer->tables);
    tracks_release(&writer->tracks);
    firefox_markers_release(&writer->markers);
}

[[nodiscard]] static struct error *write_firefox_profile(struct report_context *context, struct output *output)
{
    static const enum grouping_id grouping_ids[] = {BY_INPUT,  BY_PROCESS_ID, BY_PROCESS,
                                                    BY_THREAD, BY_FUNCTION,   BY_SOURCE_LINE};
    struct strbuf *out = &output->text;
    struct grouping_list grouping = {};
    for (size_t i = 0; i < COUNT_OF(grouping_ids); i++)
        grouping_list_add(&grouping, &groupings[grouping_ids[i]]);
    SCOPED_VALUE(firefox_writer) struct firefox_writer writer = {.context = context, .output = output};
    TRY(tracks_collect(context, grouping, &writer.tracks));
    TRY(firefox_markers_collect(&writer.markers, context, writer.tracks.tree.root_keys));
    writer.tables = firefox_tables_create(&writer.tracks);

    strbuf_append(out, "{\"meta\":");
    append_metadata(&writer);
    strbuf_append(out, ",\n\"threads\":[");
    for (uint32_t track = 0; track < writer.tracks.nodes.count; track++)
        append_thread(&writer, &writer.tracks.tree.nodes.rows[writer.tracks.nodes.items[track]].sample_ref, track);
    const struct sample_ref *waiting_thread;
    for (uint32_t position = 0; (waiting_thread = firefox_markers_get_next_thread(&writer.markers, &position));)
        append_thread(&writer, waiting_thread, NO_ID);
    strbuf_append(out, "],\n\"libs\":");
    firefox_tables_append_libs(writer.tables, out);
    strbuf_append(out, "}\n");
    TRY(writer.markers.tracks.spool ? spool_get_error(writer.markers.tracks.spool) : nullptr);
    return spool_get_error(writer.tracks.spool);
}

const struct output_format firefox_format = {
    .name = "firefox",
    .write_profile = write_firefox_profile,
    .capabilities = SAMPLE_CAPABILITIES,
};
