// The pprof profile, with inlined frames and lines. Ids are assigned in key order, so the output does not depend on the
// row order of the result.
#include "reporter/output/output.h"

#include "base/cli/printable.h"
#include "pprof.pb-c.h"

#include <libdeflate.h>

constexpr int GZIP_LEVEL = 6;

struct exporter {
    const struct aggregate *tree;
    struct arena arena;
    struct string_pool strings;
    ID_SET(const char *) string_ids;
    ID_SET(uint64_t) mapping_keys, function_keys, location_keys;
    ARRAY(Pprof__Mapping *) mappings;
    ARRAY(Pprof__Function *) functions;
    ARRAY(Pprof__Location *) locations;
    ARRAY(Pprof__Sample *) samples;
    uint64_t *location_of_node, *inline_keys;
};

#define COPY_TO_ARENA(exporter, message) \
    memcpy(arena_allocate(&(exporter)->arena, sizeof(message)), &(message), sizeof(message))
// Sets a repeated field to an arena copy of `array`.
#define SET_LIST(exporter, message, field, array) \
    ((message).n_##field = (array).count,         \
     (message).field =                            \
         (void *)arena_copy(&(exporter)->arena, (array).items, (array).count * sizeof(typeof(*(array).items))))

static int64_t intern_string(struct exporter *exporter, const char *string)
{
    SCOPED_STRBUF(printable_text);
    strbuf_append_printable(&printable_text, string);
    return ID_INTERN(&exporter->string_ids, &(const char *){string_pool_add(&exporter->strings, printable_text.bytes)});
}

static uint64_t intern_mapping(struct exporter *exporter, const struct sample_ref *sample_ref)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = ID_INTERN(&exporter->mapping_keys, &(uint64_t){groupings[BY_MODULE].get_key(sample_ref)}) + 1;
    if (mapping.id > exporter->mappings.count) {
        const char *path = module_get_display_path(sample_ref_get_module(sample_ref));
        mapping.filename = intern_string(exporter, *path ? path : sample_ref_get_module(sample_ref)->name);
        mapping.memory_limit = UINT64_MAX;
        mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames = true;
        ARRAY_PUSH(&exporter->mappings, COPY_TO_ARENA(exporter, mapping));
    }
    return mapping.id;
}

// pprof stores the file per function, not per line, so a function is listed once for each file that it has code in.
static uint64_t intern_function(struct exporter *exporter, const struct sample_ref *sample_ref)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    uint64_t key =
        hash_combine(groupings[BY_FUNCTION].get_key(sample_ref), groupings[BY_SOURCE_FILE].get_key(sample_ref));
    function.id = ID_INTERN(&exporter->function_keys, &key) + 1;
    if (function.id > exporter->functions.count) {
        uint32_t file = sample_ref_get_file(sample_ref);
        function.name = intern_string(exporter, sample_ref_get_function(sample_ref)->name);
        // pprof rewrites a name that equals its system name.
        if (sample_ref_get_function(sample_ref)->full_name != sample_ref_get_function(sample_ref)->name)
            function.system_name = intern_string(exporter, sample_ref_get_function(sample_ref)->full_name);
        function.filename = intern_string(exporter, profile_get_file_path(&sample_ref->loaded_profile->profile, file));
        // go build -pgo identifies a call site by its line relative to start_line.
        if (file == sample_ref_get_function(sample_ref)->file)
            function.start_line = sample_ref_get_function(sample_ref)->start_line;
        ARRAY_PUSH(&exporter->functions, COPY_TO_ARENA(exporter, function));
    }
    return function.id;
}

static bool is_inlined(const struct aggregate *tree, uint32_t id)
{
    const struct node *node = &tree->nodes.rows[id];
    return node->is_inlined && node->parent != AGGREGATE_ROOT && !tree->nodes.rows[node->parent].level;
}

static uint64_t intern_location(struct exporter *exporter, uint32_t id)
{
    const struct aggregate *tree = exporter->tree;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = ID_INTERN(&exporter->location_keys, &exporter->inline_keys[id]) + 1;
    if (location.id <= exporter->locations.count)
        return location.id;
    SCOPED(array) ARRAY(Pprof__Line *) lines = {};
    location.mapping_id = intern_mapping(exporter, &tree->nodes.rows[id].sample_ref);
    location.address = sample_ref_get_location(&tree->nodes.rows[id].sample_ref)->address;
    for (bool has_inline_parent = true; has_inline_parent; id = tree->nodes.rows[id].parent) {
        Pprof__Line line = PPROF__LINE__INIT;
        line.function_id = intern_function(exporter, &tree->nodes.rows[id].sample_ref);
        line.line = sample_ref_get_frame(&tree->nodes.rows[id].sample_ref)->line;
        ARRAY_PUSH(&lines, COPY_TO_ARENA(exporter, line));
        has_inline_parent = is_inlined(tree, id);
    }
    SET_LIST(exporter, location, line, lines);
    ARRAY_PUSH(&exporter->locations, COPY_TO_ARENA(exporter, location));
    return location.id;
}

static Pprof__Label *create_label(struct exporter *exporter, uint32_t id)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    SCOPED_STRBUF(value);
    aggregate_append_label(exporter->tree, id, &value);
    label.key =
        intern_string(exporter, exporter->tree->root_keys.items[exporter->tree->nodes.rows[id].level - 1]->name);
    label.str = intern_string(exporter, strbuf_get_string(&value));
    return COPY_TO_ARENA(exporter, label);
}

static void add_sample(struct exporter *exporter, uint32_t leaf)
{
    const struct aggregate *tree = exporter->tree;
    SCOPED(array) ARRAY(uint64_t) locations = {};
    SCOPED(array) ARRAY(int64_t) values = {};
    SCOPED(array) ARRAY(Pprof__Label *) labels = {};
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    ARRAY_PUSH(&values, 0);
    for (size_t i = 0; i < tree->width; i++) {
        values.items[0] += (int64_t)MIN(aggregate_get_self(tree, leaf)[i].sample_count, INT64_MAX / tree->width);
        ARRAY_PUSH(&values, (int64_t)MIN(aggregate_get_self(tree, leaf)[i].value, INT64_MAX));
    }
    bool is_innermost = true;
    for (uint32_t id = leaf; id != AGGREGATE_ROOT; id = tree->nodes.rows[id].parent) {
        uint64_t *cached_location_id = &exporter->location_of_node[id];
        if (tree->nodes.rows[id].level)
            ARRAY_PUSH(&labels, create_label(exporter, id));
        else if (is_innermost)
            ARRAY_PUSH(&locations,
                       *cached_location_id = *cached_location_id ? *cached_location_id : intern_location(exporter, id));
        is_innermost = !is_inlined(tree, id);
    }
    SET_LIST(exporter, sample, location_id, locations);
    SET_LIST(exporter, sample, value, values);
    SET_LIST(exporter, sample, label, labels);
    ARRAY_PUSH(&exporter->samples, COPY_TO_ARENA(exporter, sample));
}

struct keyed_leaf {
    uint64_t inverted_weight, path_key;
    uint32_t node;
};

static int compare_leaves(const void *left_item, const void *right_item)
{
    const struct keyed_leaf *a = left_item, *b = right_item;
    return a->inverted_weight != b->inverted_weight ? COMPARE(a->inverted_weight, b->inverted_weight)
                                                    : COMPARE(a->path_key, b->path_key);
}

// Samples are sorted by descending weight, since pprof treats the first mapping as the main executable.
static void add_samples(struct exporter *exporter)
{
    const struct aggregate *tree = exporter->tree;
    SCOPED(memory) uint64_t *path_keys = aggregate_compute_path_keys(tree);
    SCOPED(array) ARRAY(struct keyed_leaf) leaves = {};
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct node *node = &tree->nodes.rows[id];
        exporter->inline_keys[id] =
            hash_combine(is_inlined(tree, id) ? exporter->inline_keys[node->parent] : 0, node->key);
        if (!sample_sums_are_empty(aggregate_get_self(tree, id), tree->width))
            ARRAY_PUSH(&leaves, (struct keyed_leaf){~aggregate_get_self(tree, id)->value, path_keys[id], id});
    }
    ARRAY_SORT(&leaves, compare_leaves);
    ARRAY_EACH(leaf, &leaves)
        add_sample(exporter, leaf->node);
}

static Pprof__ValueType *create_value_type(struct exporter *exporter, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = intern_string(exporter, name);
    type.unit = intern_string(exporter, unit);
    return COPY_TO_ARENA(exporter, type);
}

static void append_gzipped_profile(struct strbuf *out, const Pprof__Profile *profile)
{
    size_t size = pprof__profile__get_packed_size(profile);
    SCOPED(memory) uint8_t *packed_bytes = memory_allocate_zeroed(size, 1);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!compressor)
        exit_out_of_memory();
    size_t bound = libdeflate_gzip_compress_bound(compressor, pprof__profile__pack(profile, packed_bytes));
    strbuf_resize(out, out->length +
                           libdeflate_gzip_compress(compressor, packed_bytes, size, strbuf_reserve(out, bound), bound));
    libdeflate_free_compressor(compressor);
}

static void exporter_release(struct exporter *exporter)
{
    struct id_table *tables[] = {&exporter->string_ids.table, &exporter->mapping_keys.table,
                                 &exporter->function_keys.table, &exporter->location_keys.table};
    void *blocks[] = {exporter->mappings.items, exporter->functions.items,  exporter->locations.items,
                      exporter->samples.items,  exporter->location_of_node, exporter->inline_keys};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        id_table_release(tables[i]);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
    string_pool_release(&exporter->strings);
    arena_release(&exporter->arena);
}

[[nodiscard]] static struct error *write_pprof_profile(struct report_context *context, struct output *output)
{
    struct grouping_list grouping = grouping_list_filter(&context->grouping, false);
    grouping_list_add(&grouping, &groupings[BY_FUNCTION]);
    grouping_list_add(&grouping, &groupings[BY_SOURCE_LINE]);
    grouping_list_add(&grouping, &groupings[BY_ADDRESS]);
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    TRY(report_context_query_stacks(context, grouping, &tree));
    SCOPED_VALUE(exporter)
    struct exporter exporter = {.tree = &tree,
                                .location_of_node = NEW_ARRAY(uint64_t, tree.nodes.count),
                                .inline_keys = NEW_ARRAY(uint64_t, tree.nodes.count)};
    SCOPED(array) ARRAY(Pprof__ValueType *) types = {};
    Pprof__Profile profile = PPROF__PROFILE__INIT;
    intern_string(&exporter, "");
    ARRAY_PUSH(&types, create_value_type(&exporter, "samples", "count"));
    ARRAY_EACH(value_type, &context->value_types.list)
        ARRAY_PUSH(&types, value_type->is_time
                               ? create_value_type(&exporter, measure_traits[context->measure].name, "nanoseconds")
                               : create_value_type(&exporter, value_type->event, "count"));
    add_samples(&exporter);
    profile.default_sample_type = types.items[types.count > 1 && context->options->show_as != SHOW_SAMPLES]->type;
    profile.duration_nanos = (int64_t)loaded_profile_get_elapsed_ns(context->profile_set.profiles[DIFF_TARGET]);
    SET_LIST(&exporter, profile, sample_type, types);
    SET_LIST(&exporter, profile, sample, exporter.samples);
    SET_LIST(&exporter, profile, mapping, exporter.mappings);
    SET_LIST(&exporter, profile, location, exporter.locations);
    SET_LIST(&exporter, profile, function, exporter.functions);
    profile.string_table = (char **)exporter.string_ids.rows;
    profile.n_string_table = exporter.string_ids.count;
    append_gzipped_profile(&output->text, &profile);
    return nullptr;
}

const struct output_format pprof_format = {
    .name = "pprof",
    .write_profile = write_pprof_profile,
    .capabilities = SAMPLE_CAPABILITIES | CAN_GROUP,
    .is_binary = true,
    .has_multiple_events = true,
};
