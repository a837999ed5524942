// memory: sampled loads and stores, with their latency, data source and cache line contention.
#include "reporter/reports/reports.h"

#include "reporter/query/events/event_list.h"
#include "reporter/query/groupings/hardware.h"
#include "reporter/reports/hardware/accesses.h"
#include "reporter/reports/hardware/cache_contention.h"
#include "reporter/reports/hardware/required_attributes.h"
#include "schema/model/symbol_coverage.h"

enum memory_value_type {
    VALUE_PRIMARY, // Latency, perf's weight too. The access count if a side has no latencies.
    VALUE_HITM,
    VALUE_LOADS,
    VALUE_STORES,
    VALUE_LATENCY, // Its sample count is that of the accesses with a latency.
    VALUE_LOADS_BY_LEVEL,
    VALUE_LATENCY_BY_LEVEL = VALUE_LOADS_BY_LEVEL + LEVEL_TRAIT_COUNT,
    VALUE_TYPE_COUNT = VALUE_LATENCY_BY_LEVEL + LEVEL_TRAIT_COUNT,
};

[[nodiscard]] static struct error *prepare_memory(struct report_context *context)
{
    TRY(require_attribute(context, LABEL_ACCESS, "sampled loads or stores", RECORD_ACCESSES));
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        if (loaded_profile_find_attribute(context->profile_set.profiles[side], LABEL_LATENCY) == NO_ID)
            return nullptr;
    ARRAY_PUSH(&context->summed_attributes, LABEL_LATENCY);
    return nullptr;
}

static bool has_latencies_on_all_sides(const struct subset *subset)
{
    for (enum diff_side index = 0; index < subset->profile_set->profile_count; index++) {
        const struct subset_side *side = &subset->sides[index];
        uint64_t sum = 0;
        for (size_t i = 0; i < side->sums.count; i++)
            sum |= side->sums.items[i].value;
        if (!sum)
            return false;
    }
    return true;
}

static struct value_type make_memory_value_type(enum memory_value_type id, bool is_latency_weighted)
{
    static const uint32_t traits[] = {[VALUE_PRIMARY] = IS_ACCESS,
                                      [VALUE_HITM] = IS_HITM,
                                      [VALUE_LOADS] = IS_LOAD,
                                      [VALUE_STORES] = IS_STORE,
                                      [VALUE_LATENCY] = IS_ACCESS};
    bool is_latency =
        id == VALUE_LATENCY || id >= VALUE_LATENCY_BY_LEVEL || (id == VALUE_PRIMARY && is_latency_weighted);
    struct value_type value_type = {.event = is_latency ? "cycles of latency" : "loads and stores",
                                    .sum_ordinal = is_latency,
                                    .counts_samples = !is_latency};
    if (id < VALUE_LOADS_BY_LEVEL)
        value_type.traits = traits[id];
    else
        value_type.traits =
            (uint32_t)FIRST_LEVEL_TRAIT << (id - VALUE_LOADS_BY_LEVEL) % LEVEL_TRAIT_COUNT | (is_latency ? 0 : IS_LOAD);
    return value_type;
}

[[nodiscard]] static struct error *add_value_types(struct report_context *context)
{
    const struct profile_set *profile_set = &context->profile_set;
    struct value_types *value_types = &context->value_types;
    SCOPED(array) event_list events = {};
    TRY(list_sampled_events(profile_set, context->options->query.event, &events));
    bool is_latency_weighted = has_latencies_on_all_sides(&context->subset);
    for (enum memory_value_type id = 0; id < VALUE_TYPE_COUNT; id++) {
        value_types_add_without_events(value_types, profile_set, make_memory_value_type(id, is_latency_weighted));
        ARRAY_EACH(event_ref, &events)
            value_types_bind_event(value_types, id, event_ref->side, event_ref->id);
    }
    for (enum diff_side side = 0; side < profile_set->profile_count; side++)
        value_types->traits_by_context[side] = compute_access_traits(profile_set->profiles[side]);
    context->visible_value_type_count = VALUE_STORES + 1;
    return nullptr;
}

static struct cell compute_total_latency_cell(const struct sample_sum *sums)
{
    bool is_known =
        sums[VALUE_LATENCY].sample_count || !(sums[VALUE_LOADS].sample_count + sums[VALUE_STORES].sample_count);
    return is_known ? COUNT_CELL(CELL_COUNT, sums[VALUE_LATENCY].value) : EMPTY_CELL;
}

static struct cell compute_average_latency_cell(const struct sample_sum *sums)
{
    struct sample_sum latency = sums[VALUE_LATENCY];
    return latency.sample_count ? REAL_CELL(CELL_RATIO, (double)latency.value / (double)latency.sample_count)
                                : EMPTY_CELL;
}

static struct cell compute_level_cell(const void *, size_t value_type, const struct sample_sum *sums)
{
    uint64_t grand_total = sums[value_type < VALUE_LATENCY_BY_LEVEL ? VALUE_LOADS : VALUE_LATENCY].value;
    return grand_total ? REAL_CELL(CELL_PERCENT, compute_percent(sums[value_type].value, grand_total)) : EMPTY_CELL;
}

static const char *get_level_title(enum memory_level level)
{
    return level < MEMORY_COMMON_LEVEL_COUNT ? get_memory_level_name(level) : "Other";
}

static struct cell compute_dominant_level_cell(const void *, size_t first_level_index, const struct sample_sum *sums)
{
    enum memory_level dominant_level = 0;
    for (enum memory_level level = 0; level <= MEMORY_COMMON_LEVEL_COUNT; level++)
        dominant_level = sums[first_level_index + level].value > sums[first_level_index + dominant_level].value
                             ? level
                             : dominant_level;
    return sums[first_level_index + dominant_level].value ? TEXT_CELL(get_level_title(dominant_level)) : EMPTY_CELL;
}

// The per-level percentages may not fit a terminal, so it also gets a column with the dominant level.
static void add_level_columns(struct table_builder *builder, const char *title_prefix, uint32_t first, unsigned flags)
{
    if (builder->context->options->output.is_for_terminal && !(flags & COLUMN_HIDDEN) &&
        !report_context_is_diff(builder->context))
        table_builder_add_metric_column(builder, "Mostly", nullptr, 0,
                                        (struct metric_column){METRIC_COLUMN_DERIVED, .unit = CELL_TEXT,
                                                               .derive_variant = compute_dominant_level_cell,
                                                               .variant_index = first});
    for (enum memory_level level = 0; level <= MEMORY_COMMON_LEVEL_COUNT; level++) {
        const char *name = get_level_title(level);
        const char *title = arena_format(&builder->table->arena, "%s:%s(%%)", title_prefix, name);
        table_builder_add_metric_column(builder, title, name, flags | get_empty_column_flags(builder, first + level),
                                        (struct metric_column){METRIC_COLUMN_DERIVED, .unit = CELL_PERCENT,
                                                               .derive_variant = compute_level_cell,
                                                               .variant_index = first + level});
    }
}

static struct cell get_sharing_kind_cell(const void *contention, const struct sample_ref *sample_ref)
{
    const struct contended_line *line = cache_contention_find_line(contention, sample_ref);
    return line && line->sharing_kind ? TEXT_CELL(line->sharing_kind) : EMPTY_CELL;
}

static struct cell get_listing_cell(const struct cache_contention *contention, const struct sample_ref *sample_ref,
                                    enum line_listing listing)
{
    const struct contended_line *line = cache_contention_find_line(contention, sample_ref);
    return line ? cache_contention_list_values(contention, line, listing) : EMPTY_CELL;
}

// clang-format off
#define LISTING(name, listing) \
    static struct cell name(const void *contention, const struct sample_ref *sample_ref) \
    { return get_listing_cell(contention, sample_ref, listing); }
LISTING(get_symbols_cell, LIST_SYMBOLS)
LISTING(get_offsets_cell, LIST_OFFSETS)
LISTING(get_threads_cell, LIST_THREADS)
LISTING(get_source_lines_cell, LIST_SOURCE_LINES)
// clang-format on

static void add_contention_columns(struct table_builder *builder)
{
    static const struct {
        const char *title;
        struct cell (*describe)(const void *contention, const struct sample_ref *sample_ref);
    } columns[] = {{"Sharing", get_sharing_kind_cell},
                   {"Data Symbols", get_symbols_cell},
                   {"Offsets", get_offsets_cell},
                   {"TIDs", get_threads_cell},
                   {"Source Lines", get_source_lines_cell}};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        unsigned flags = get_empty_column_flags(builder, VALUE_HITM) |
                         (i ? COLUMN_OPTIONAL : COLUMN_NO_TRUNCATION | COLUMN_VERBATIM);
        table_builder_add_column(builder, columns[i].title, COLUMN_DETAIL, flags, nullptr);
        ARRAY_LAST(&builder->sources).describe = columns[i].describe;
    }
}

// Text output shows one set of per-level percentages, and none if rows are grouped by level or show contention.
static void add_metric_columns(struct table_builder *builder)
{
    const struct report_context *context = builder->context;
    bool by_line = grouping_list_contains_name(&context->grouping, hardware_groupings[BY_CACHE_LINE].name);
    bool by_latency = context->value_types.list.items[VALUE_PRIMARY].sum_ordinal;
    bool by_contention = by_line && has_value_type_samples(builder, VALUE_HITM);
    unsigned latency_flags = get_empty_column_flags(builder, VALUE_LATENCY),
             optional_flags = by_contention ? COLUMN_OPTIONAL : 0;
    unsigned hidden_flags = get_text_hidden_flag(builder);
    unsigned level_flags = by_contention || grouping_list_contains_name(&context->grouping, LABEL_MEMORY_LEVEL)
                               ? hidden_flags
                               : COLUMN_OPTIONAL;
    struct metric_column hitm = {METRIC_COLUMN_VALUE, VALUE_HITM};
    if (by_line)
        table_builder_add_metric_column(builder, "HITM Loads", "HITM",
                                        COLUMN_PRIMARY_SORT_KEY | get_empty_column_flags(builder, VALUE_HITM), hitm);
    table_builder_add_metric_column(builder, "Loads", nullptr, optional_flags,
                                    (struct metric_column){METRIC_COLUMN_VALUE, VALUE_LOADS});
    table_builder_add_metric_column(builder, "Stores", nullptr, optional_flags,
                                    (struct metric_column){METRIC_COLUMN_VALUE, VALUE_STORES});
    table_builder_add_metric_column(
        builder, "Total Latency", "Latency", COLUMN_PRIMARY_SORT_KEY | latency_flags | optional_flags,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_total_latency_cell, .unit = CELL_COUNT});
    table_builder_add_percent_column(builder, "%", (struct metric_column){METRIC_COLUMN_VALUE, VALUE_PRIMARY});
    table_builder_add_metric_column(
        builder, "Average Latency", "Average", latency_flags | optional_flags,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_average_latency_cell, .unit = CELL_RATIO});
    if (!by_line)
        table_builder_add_metric_column(builder, "HITM Loads", "HITM", get_empty_column_flags(builder, VALUE_HITM),
                                        hitm);
    add_level_columns(builder, "Latency Share", VALUE_LATENCY_BY_LEVEL, by_latency ? level_flags : hidden_flags);
    add_level_columns(builder, "Load Share", VALUE_LOADS_BY_LEVEL, by_latency ? hidden_flags : level_flags);
    prioritize_difference_columns(builder);
    if (by_line)
        add_contention_columns(builder);
}

[[nodiscard]] static struct error *build_memory_report(struct report_context *context, struct document *document)
{
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    SCOPED_VALUE(cache_contention) struct cache_contention contention = {};
    TRY(add_value_types(context));
    TRY(report_context_query_rows(context, context->grouping, &rows));
    bool by_line = grouping_list_contains_name(&context->grouping, hardware_groupings[BY_CACHE_LINE].name);
    if (by_line)
        TRY(cache_contention_analyze(&contention, context));
    TRY(fill_flat_table_with_data(context, &rows, add_metric_columns, &contention, &document->table));
    cache_contention_fill_appendix(&contention, &rows, document);
    if (!by_line && aggregate_get_total(&rows, AGGREGATE_ROOT)[VALUE_HITM].sample_count)
        strbuf_append(
            &document->conclusion,
            "HITM loads found their line changed by another core. -group-by cache-line shows who contends for it.");
    return nullptr;
}

const struct report_type memory_report = {
    .name = "memory",
    .description = "memory accesses and their latency",
    .build = build_memory_report,
    .prepare = prepare_memory,
    .capabilities = HARDWARE_TABLE_CAPABILITIES | CAN_HIDE_FRAMES | CAN_SELECT_EVENT,
    .value_type_choice = VALUE_TYPES_CUSTOM,
    .shows_only_groups = true,
    .needs_code = true,
    .has_caption = true,
};
