#include "reporter/html/data/names.h"

#include "base/cli/printable.h"
#include "reporter/html/data/pack.h"
#include "reporter/output/disambiguate.h"
#include "reporter/query/callsite_tree.h"
#include "reporter/query/inclusive.h"
#include "reporter/query/openmp_regions.h"
#include "schema/model/openmp.h"

// Search scans all names, so TEXT_LIMIT bounds their uncompressed length.
constexpr int LABEL_WIDTH = 88;
constexpr int TEXT_LIMIT = 24 << 20;

// clang-format off
enum { NAME, LABEL, FULL_NAME, ALIASES, GROUP, MODULE, MODULE_PATH, FILE_PATH, ADDRESS, KIND, TRUNCATED_PERCENT, TERMINATION,
       IS_TRUNCATED_STACK_ROOT, SOURCE_PARENT, COLUMN_COUNT };
static const char *const column_names[COLUMN_COUNT] = {"name", "label", "fullName", "aliases", "group", "module",
       "modulePath", "filePath", "address", "kind", "cutPercent", "ending", "topsCutStack", "sourceParent"};
// clang-format on

// The values must match web/model/profile.js.
enum function_kind { KIND_PROGRAM, KIND_SYSTEM, KIND_KERNEL, KIND_MARKER, KIND_GROUP, KIND_LAST_GROUP };

void rank_page_functions(const struct page_model *model, struct ranking *functions)
{
    for (uint32_t id = 0; id < model->functions.count; id++) {
        const struct page_function *function = &model->functions.rows[id];
        ranking_add(functions, id, id < PAGE_FIXED_COUNT ? id : ~function->weight, function->key);
    }
    ranking_sort(functions, model->functions.count);
}

static bool is_code(const struct page_function *function)
{
    return function->sample_ref.loaded_profile && !function->level;
}

static bool has_single_module(const struct page_model *model, const struct page_function *function)
{
    const struct grouping_list *frame_keys = &model->frame_keys;
    return is_code(function) &&
           (grouping_list_contains(frame_keys, BY_FUNCTION) || grouping_list_contains(frame_keys, BY_MODULE) ||
            grouping_list_contains(frame_keys, BY_ADDRESS));
}

static enum function_kind get_function_kind(const struct page_model *model, const struct page_function *function)
{
    if (function->level)
        return function->level == model->root_keys.count ? KIND_LAST_GROUP : KIND_GROUP;
    if (!has_single_module(model, function))
        return is_code(function) ? KIND_PROGRAM : KIND_MARKER;
    const struct module *module = sample_ref_get_module(&function->sample_ref);
    if (module->kind == MODULE_STACK_END || module->kind == MODULE_UNMAPPED)
        return KIND_MARKER;
    if (module_is_kernel_code(module))
        return KIND_KERNEL;
    return module_is_system(&function->sample_ref.loaded_profile->profile, module) ? KIND_SYSTEM : KIND_PROGRAM;
}

static const char *intern_printable(struct string_pool *pool, const char *text)
{
    SCOPED_STRBUF(printable_text);
    strbuf_append_printable(&printable_text, text);
    return string_pool_add(pool, strbuf_get_string(&printable_text));
}

static const char *intern_group_label(struct string_pool *pool, struct grouping_list grouping,
                                      const struct sample_ref *sample_ref)
{
    SCOPED_STRBUF(label);
    grouping_list_append_label(&grouping, sample_ref, &label);
    return intern_printable(pool, strbuf_get_string(&label));
}

// The strings are printable and interned.
struct display_names {
    const char *name, *full_name;
    const char *unique_name; // `full_name` if the function is overloaded, otherwise `name`.
};

static struct display_names get_display_names(const struct page_model *model, uint32_t id, struct string_pool *pool)
{
    const struct page_function *function = &model->functions.rows[id];
    const char *name = id == PAGE_ROOT ? "Total" : "[Frames left out of this page]";
    if (function->level)
        name = intern_group_label(pool, (struct grouping_list){{model->root_keys.items[function->level - 1]}, 1},
                                  &function->sample_ref);
    else if (is_code(function))
        name = intern_group_label(pool, model->frame_keys, &function->sample_ref);
    bool has_full_name = is_code(function) && model->has_lines && model->frame_keys.count == 1;
    return (struct display_names){
        name, has_full_name ? intern_printable(pool, sample_ref_get_function(&function->sample_ref)->full_name) : name,
        name};
}

struct overload {
    const char *name, *first_full_name;
    bool is_overloaded;
};

static void disambiguate_overloads(struct display_names *name_list, size_t count)
{
    SCOPED(id_table) ID_TABLE(struct overload, first_full_name) names = {};
    for (const struct display_names *entry = name_list; entry < name_list + count; entry++) {
        struct overload *overload = ID_ROW(&names, &(struct overload){entry->name, entry->full_name, false});
        overload->is_overloaded |= overload->first_full_name != entry->full_name;
    }
    for (struct display_names *entry = name_list; entry < name_list + count; entry++)
        if (ID_ROW(&names, &(struct overload){.name = entry->name})->is_overloaded)
            entry->unique_name = entry->full_name;
}

static void pack_cell(struct strbuf *column, bool is_applicable, cell_getter *get_cell,
                      const struct sample_ref *sample_ref)
{
    SCOPED_STRBUF(text);
    struct cell cell = is_applicable ? get_cell(sample_ref) : UNKNOWN_CELL;
    if (cell.kind != CELL_UNKNOWN)
        cell_append_text(&text, &cell, NUMBERS_MACHINE_READABLE);
    pack_text(column, strbuf_get_string(&text));
}

static void pack_origin(const struct page_model *model, const struct page_function *function, struct strbuf *columns)
{
    const struct sample_ref *sample_ref = &function->sample_ref;
    bool has_module = has_single_module(model, function), is_function = is_code(function) && model->has_lines;
    SCOPED_STRBUF(group);
    struct grouping_list root_keys = model->root_keys;
    if (!is_code(function))
        root_keys.count = function->level ? function->level - 1 : 0;
    grouping_list_append_label(&root_keys, sample_ref, &group);
    pack_text(&columns[GROUP], strbuf_get_string(&group));
    pack_cell(&columns[MODULE], has_module, groupings[BY_MODULE].get_cell, sample_ref);
    pack_cell(&columns[MODULE_PATH], has_module, groupings[BY_MODULE].get_alternate_cell, sample_ref);
    pack_cell(&columns[FILE_PATH], is_function, get_function_path_cell, sample_ref);
    pack_cell(&columns[ADDRESS], is_function && has_module, get_start_address_cell, sample_ref);
    // Newlines are escaped as \x0a, which the script uses as the separator.
    pack_text(&columns[ALIASES], is_function && has_module ? sample_ref_get_function(sample_ref)->aliases : "");
    pack_number(&columns[KIND], get_function_kind(model, function));
}

static void pack_truncation_stats(const struct page_function *function, struct strbuf *columns)
{
    uint64_t truncated_count = 0;
    enum stack_termination dominant_termination = TERMINATION_COMPLETE;
    for (enum stack_termination termination = 0; termination < TERMINATION_COUNT; termination++) {
        truncated_count += function->truncated_sample_counts[termination];
        dominant_termination =
            function->truncated_sample_counts[termination] > function->truncated_sample_counts[dominant_termination]
                ? termination
                : dominant_termination;
    }
    pack_number(&columns[TRUNCATED_PERCENT], 100 * truncated_count / MAX(function->self_sample_count, 1));
    pack_number(&columns[TERMINATION], dominant_termination);
    pack_number(&columns[IS_TRUNCATED_STACK_ROOT], function->is_truncated_stack_root);
}

struct named_function {
    uint64_t key;
    uint32_t last_position;
};

// Equal for the functions that have `name` in the module and group of `sample_ref`.
static uint64_t get_name_key(const struct page_model *model, const struct sample_ref *sample_ref, const char *name)
{
    uint64_t scope = hash_combine(grouping_get_key(&groupings[BY_MODULE], sample_ref),
                                  grouping_list_get_key(&model->root_keys, sample_ref));
    return hash_combine(scope, hash_string(name));
}

// Packs for each of the first `count` functions the position of its parent if it is an OpenMP region or a loop,
// or else 0.
static void pack_source_parents(const struct page_model *model, const struct ranking *functions, size_t count,
                                struct strbuf *column)
{
    SCOPED(id_table) ID_TABLE(struct named_function, last_position) regions = {}; // By the name of the parent.
    SCOPED(memory) uint32_t *previous_position = NEW_ARRAY(uint32_t, count);
    SCOPED(memory) uint32_t *parent_position = NEW_ARRAY(uint32_t, count);
    SCOPED(memory) struct sample_ref *sources = NEW_ARRAY(struct sample_ref, count);
    for (uint32_t position = 0; position < count && model->has_lines; position++) {
        const struct page_function *function = &model->functions.rows[functions->rows.items[position].id];
        SCOPED_STRBUF(name);
        if (!is_code(function))
            continue;
        struct sample_ref *source = &sources[position];
        *source = function->sample_ref;
        source->frame = frame_find_source_function(&source->loaded_profile->profile, source->frame);
        if (!openmp_append_parent_name(sample_ref_get_function(source), false, &name)) {
            if (source->frame == function->sample_ref.frame)
                continue;
            strbuf_append(&name, sample_ref_get_function(source)->name);
        }
        struct named_function *row =
            ID_ROW(&regions, &(struct named_function){get_name_key(model, source, strbuf_get_string(&name)), NO_ID});
        previous_position[position] = row->last_position;
        row->last_position = position;
    }
    for (uint32_t position = 0; position < count && regions.count; position++) {
        const struct page_function *function = &model->functions.rows[functions->rows.items[position].id];
        if (!is_code(function))
            continue;
        const struct sample_ref *parent = &function->sample_ref;
        uint32_t id = ID_FIND(
            &regions, &(struct named_function){get_name_key(model, parent, sample_ref_get_function(parent)->name)});
        for (uint32_t region = id == NO_ID ? NO_ID : regions.rows[id].last_position; region != NO_ID;
             region = previous_position[region])
            if (is_openmp_region_of_function(&sources[region], parent) ||
                grouping_get_key(&groupings[BY_FUNCTION], &sources[region]) ==
                    grouping_get_key(&groupings[BY_FUNCTION], parent))
                parent_position[region] = position;
    }
    for (size_t position = 0; position < count; position++)
        pack_number(column, parent_position[position]);
}

static void store_name_columns(const struct page_model *model, const struct ranking *functions,
                               const struct display_names *name_list, size_t count, json_t *object)
{
    SCOPED_VALUE(distinct_names) struct distinct_names long_names = {};
    struct strbuf columns[COLUMN_COUNT] = {};
    for (size_t i = 0; i < count; i++)
        if (printable_get_width(name_list[i].unique_name) > LABEL_WIDTH)
            distinct_names_add(&long_names, name_list[i].unique_name, LABEL_WIDTH);
    distinct_names_assign_tokens(&long_names);
    for (size_t i = 0; i < count; i++) {
        const struct page_function *function = &model->functions.rows[functions->rows.items[i].id];
        const struct display_names *names = &name_list[i];
        // The label and the full name are empty where they are the name.
        if (printable_get_width(names->unique_name) > LABEL_WIDTH)
            distinct_names_write(&long_names, names->unique_name, LABEL_WIDTH, &columns[LABEL]);
        else if (names->unique_name != names->name)
            strbuf_append(&columns[LABEL], names->unique_name);
        strbuf_append_char(&columns[LABEL], '\n');
        pack_text(&columns[NAME], names->name);
        pack_text(&columns[FULL_NAME], names->full_name == names->name ? "" : names->full_name);
        pack_origin(model, function, columns);
        pack_truncation_stats(function, columns);
    }
    pack_source_parents(model, functions, count, &columns[SOURCE_PARENT]);
    store_packed_columns(object, column_names, columns, COLUMN_COUNT);
}

size_t store_function_names(const struct page_model *model, const struct ranking *functions, size_t count,
                            size_t size_limit, json_t *columns)
{
    SCOPED_VALUE(string_pool) struct string_pool pool = {};
    SCOPED(memory) struct display_names *name_list = NEW_ARRAY(struct display_names, count);
    size_t retained_count = 0;
    for (size_t length = 0; retained_count < count && length < TEXT_LIMIT; retained_count++) {
        name_list[retained_count] = get_display_names(model, functions->rows.items[retained_count].id, &pool);
        length += strlen(name_list[retained_count].name) + strlen(name_list[retained_count].full_name);
    }
    disambiguate_overloads(name_list, retained_count);
    for (;;) {
        store_name_columns(model, functions, name_list, retained_count, columns);
        size_t size = get_packed_size(columns);
        if (size <= size_limit || retained_count == PAGE_FIXED_COUNT)
            return retained_count;
        retained_count =
            MAX((size_t)(0.9 * (double)retained_count * (double)size_limit / (double)size), PAGE_FIXED_COUNT);
    }
}

[[nodiscard]] static struct error *sum_measure_source(struct page_model *model,
                                                      const struct measure_source *measure_source,
                                                      const struct ranking *functions, size_t count,
                                                      struct sample_sum *totals)
{
    const struct value_types *value_types = &measure_source->context->value_types;
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    TRY(query_run_inclusive(&measure_source->context->subset, &(struct inclusive_query){model->row_keys, value_types},
                            &rows));
    AGGREGATE_EACH_CHILD(row, &rows, AGGREGATE_ROOT) {
        uint32_t id = ID_FIND(&model->functions, &(struct page_function){.key = rows.nodes.rows[row].key});
        uint32_t position = id_map_get(functions->position_by_id, id);
        for (size_t i = 0; position < count && i < rows.width; i++) {
            enum diff_side side = i < value_types->list.count ? DIFF_TARGET : DIFF_BASELINE;
            size_t series = page_get_series_index(model, measure_source, i - side * value_types->list.count, side);
            totals[series * count + position] = aggregate_get_total(&rows, row)[i];
        }
    }
    return nullptr;
}

struct error *store_inclusive_totals(struct page_model *model, const struct ranking *functions, size_t count,
                                     json_t *columns)
{
    static const char *const names[] = {"wholeSamples", "wholeValue"};
    struct strbuf sums[COUNT_OF(names)] = {};
    SCOPED(memory) struct sample_sum *totals = NEW_ARRAY(struct sample_sum, page_get_series_count(model) * count);
    ARRAY_EACH(measure_source, &model->measures.sources)
        if (model->measures.list.items[measure_source->first_measure].use != USE_STATE)
            TRY(sum_measure_source(model, measure_source, functions, count, totals));
    for (size_t i = 0; i < page_get_series_count(model) * count; i++) {
        pack_number(&sums[0], totals[i].sample_count);
        pack_number(&sums[1], totals[i].value);
    }
    store_packed_columns(columns, names, sums, COUNT_OF(names));
    return nullptr;
}
