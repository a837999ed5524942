#include "reporter/html/data/encode.h"

#include "reporter/html/data/histogram.h"
#include "reporter/html/data/names.h"
#include "reporter/html/data/pack.h"
#include "reporter/html/data/sources.h"
#include "schema/model/symbol_coverage.h"

// The size limits keep the page, with its script, tracks and summary, within 10 MB. The count limits bound the latency
// of a selection.
constexpr int PACKED_SIZE_LIMIT = 9200000;
constexpr int NAMES_SIZE_LIMIT = 3500000;
constexpr int SOURCE_SIZE_LIMIT = 1000000;
constexpr int FUNCTION_LIMIT = 100000;
constexpr int STACK_LIMIT = 300000;
constexpr int COARSE_STACK_LIMIT = 20000;
constexpr int CELL_LIMIT = 3200000;
constexpr int MAX_BIN_COUNT = 4000;
constexpr int COARSE_BIN_COUNT = 250;
constexpr int LARGE_SAMPLE_COUNT = 1000000;

struct encoder {
    struct page_model *model;
    json_t *page;
    json_t *names, *totals, *stacks, *cells, *sources; // Column sets; each can be re-encoded.
    size_t function_count, stack_limit, bin_limit, size_limit;
    struct ranking functions, files;
    struct page_tracks tracks;
    struct pruned_stacks pruned_stacks;
};

static void encoder_release(struct encoder *encoder)
{
    json_t *column_sets[] = {encoder->names, encoder->totals, encoder->stacks, encoder->cells, encoder->sources};
    for (size_t i = 0; i < COUNT_OF(column_sets); i++)
        json_decref(column_sets[i]);
    ranking_release(&encoder->functions);
    ranking_release(&encoder->files);
    page_tracks_release(&encoder->tracks);
    pruned_stacks_release(&encoder->pruned_stacks);
}

static void store_names(struct encoder *encoder, size_t count)
{
    encoder->function_count =
        store_function_names(encoder->model, &encoder->functions, count, NAMES_SIZE_LIMIT, encoder->names);
    json_object_clear(encoder->totals);
}

static bool has_function_with_loss(const struct encoder *encoder, unsigned loss)
{
    for (uint32_t id = 0; id < encoder->model->functions.count; id++)
        if (encoder->pruned_stacks.losses[id] & loss)
            return true;
    return false;
}

[[nodiscard]] static struct error *store_stacks(struct encoder *encoder)
{
    prune_stacks(encoder->model, &encoder->functions, encoder->function_count, encoder->stack_limit,
                 &encoder->pruned_stacks);
    pruned_stacks_store(&encoder->pruned_stacks, encoder->model, &encoder->functions, encoder->function_count,
                        &encoder->files, encoder->stacks);
    if (json_object_size(encoder->totals) || !has_function_with_loss(encoder, LOST_FRAMES))
        return nullptr;
    return store_inclusive_totals(encoder->model, &encoder->functions, encoder->function_count, encoder->totals);
}

[[nodiscard]] static struct error *store_cells(struct encoder *encoder, bool *is_within_limits)
{
    bool is_last_attempt = encoder->function_count == PAGE_FIXED_COUNT && encoder->bin_limit < 2;
    struct binning_config binning = {encoder->model, &encoder->pruned_stacks, &encoder->tracks,
                                     time_bins_choose(encoder->model->context, encoder->bin_limit),
                                     is_last_attempt ? NO_ID - 1 : CELL_LIMIT};
    TRY(store_histogram(&binning, encoder->page, encoder->cells, is_within_limits));
    size_t size = get_packed_size(encoder->names) + get_packed_size(encoder->totals) +
                  get_packed_size(encoder->stacks) + get_packed_size(encoder->cells);
    *is_within_limits = is_last_attempt || (*is_within_limits && size <= encoder->size_limit &&
                                            encoder->pruned_stacks.stacks.count <= STACK_LIMIT);
    return nullptr;
}

[[nodiscard]] static struct error *reduce_resolution(struct encoder *encoder)
{
    if (encoder->bin_limit > COARSE_BIN_COUNT) {
        encoder->bin_limit /= 4;
        return nullptr;
    }
    if (encoder->stack_limit > COARSE_STACK_LIMIT) {
        encoder->stack_limit = MIN(encoder->stack_limit, encoder->pruned_stacks.stacks.count) / 2;
    } else {
        encoder->bin_limit /= 2;
        store_names(encoder, MAX(encoder->function_count / 2, PAGE_FIXED_COUNT));
    }
    return store_stacks(encoder);
}

// Returns the percentage of the first measure's samples whose stack lost frames.
static double compute_pruned_percent(const struct encoder *encoder)
{
    uint64_t total_sample_count = 0, pruned_sample_count = 0;
    for (enum diff_side index = 0; index < page_get_side_count(encoder->model); index++) {
        const struct sample_index_map *index_map = &encoder->model->index_maps.items[index];
        const struct subset_side *side = &index_map->source->context->subset.sides[index];
        for (uint32_t id = 0; id < side->sample_groups.count; id++) {
            uint32_t stack = index_map->stack_of_sample_group[id];
            uint64_t sample_count = stack == NO_ID ? 0 : side->sample_groups.rows[id].sample_sum.sample_count;
            total_sample_count += sample_count;
            pruned_sample_count += sample_count && encoder->pruned_stacks.has_lost_frames[stack] ? sample_count : 0;
        }
    }
    return compute_percent(pruned_sample_count, total_sample_count);
}

static json_t *encode_omissions(const struct encoder *encoder, size_t omitted_file_count)
{
    const struct page_model *model = encoder->model;
    return json_pack("{sf sb sb so so so so}", "stackPercent", compute_pruned_percent(encoder), "frames",
                     has_function_with_loss(encoder, LOST_FRAMES), "lines", has_function_with_loss(encoder, LOST_LINES),
                     "functions", json_create_count(model->functions.count - encoder->function_count), "threads",
                     json_create_count(encoder->tracks.overflow_track_count), "events",
                     json_create_count(model->measures.omitted_event_count), "files",
                     json_create_count(omitted_file_count));
}

static json_t *encode_measures(const struct page_measures *measures)
{
    static const char *const uses[] = {[USE_SELECTABLE] = "offered", [USE_OPERAND] = "operand", [USE_STATE] = "state"};
    json_t *list = json_array();
    // json_real returns NULL for INFINITY, which is packed as null.
    ARRAY_EACH(measure, &measures->list)
        json_array_append_new(list, json_pack("{so so sb ss s[o? o?]}", "name", json_create_printable(measure->name),
                                              "title", json_create_printable(measure->title), "isTime",
                                              measure->is_time, "use", uses[measure->use], "maxSampleWeights",
                                              json_real(measure->max_sample_weights[DIFF_TARGET]),
                                              json_real(measure->max_sample_weights[DIFF_BASELINE])));
    return list;
}

// Each attempt costs a pass over the samples, so bin counts that are unlikely to fit are skipped.
static size_t get_initial_bin_limit(const struct page_model *model)
{
    uint64_t sample_count = 0;
    for (uint32_t id = 0; id < model->tracks.count; id++)
        sample_count += model->tracks.rows[id].sample_count;
    if (model->context->subset.sides[DIFF_TARGET].sample_groups.count >= LARGE_SAMPLE_COUNT)
        return COARSE_BIN_COUNT;
    return sample_count >= LARGE_SAMPLE_COUNT ? MAX_BIN_COUNT / 4 : MAX_BIN_COUNT;
}

struct error *page_encode(struct page_model *model, json_t *page)
{
    bool embeds_source = model->context->options->output.embeds_source;
    SCOPED_VALUE(encoder)
    struct encoder encoder = {model,
                              page,
                              json_object(),
                              json_object(),
                              json_object(),
                              json_object(),
                              json_object(),
                              .stack_limit = STACK_LIMIT,
                              .bin_limit = get_initial_bin_limit(model),
                              .size_limit = PACKED_SIZE_LIMIT - (embeds_source ? SOURCE_SIZE_LIMIT : 0)};
    page_tracks_store(model, &encoder.tracks, page);
    rank_page_functions(model, &encoder.functions);
    store_names(&encoder, MIN(model->functions.count, FUNCTION_LIMIT));
    TRY(store_stacks(&encoder));
    for (bool is_within_limits = false; !is_within_limits;) {
        TRY(store_cells(&encoder, &is_within_limits));
        if (!is_within_limits)
            TRY(reduce_resolution(&encoder));
    }
    size_t omitted_file_count =
        embeds_source ? store_source_text(model, &encoder.files, SOURCE_SIZE_LIMIT, encoder.sources) : 0;
    json_t *columns = json_object(),
           *column_sets[] = {encoder.names, encoder.totals, encoder.stacks, encoder.cells, encoder.sources};
    for (size_t i = 0; i < COUNT_OF(column_sets); i++)
        json_object_update(columns, column_sets[i]);
    json_object_set_new(page, "measures", encode_measures(&model->measures));
    json_object_set_new(page, "leftOut", encode_omissions(&encoder, omitted_file_count));
    json_object_set_new(page, "columns", columns);
    return nullptr;
}
