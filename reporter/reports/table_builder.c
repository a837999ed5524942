#include "reporter/reports/table_builder.h"

#include "schema/model/symbol_coverage.h"

#include <math.h>

constexpr int DIFFERENCE = DIFF_SIDE_COUNT;

struct table_builder table_builder_create(const struct report_context *context, const struct aggregate *aggregate,
                                          struct table *table)
{
    struct diff_input diff_input = report_context_get_diff_input(context);
    return (struct table_builder){.context = context,
                                  .grand_total = aggregate_get_total(aggregate, AGGREGATE_ROOT),
                                  .noise = sampling_noise_create(&diff_input),
                                  .table = table,
                                  .has_inclusive = aggregate->is_inclusive};
}

static size_t add_sourced_column(struct table_builder *builder, const char *title, enum column_role role,
                                 unsigned flags, struct column_source source)
{
    ARRAY_PUSH(&builder->sources, source);
    return table_add_column(builder->table, title, role, flags);
}

size_t table_builder_add_column(struct table_builder *builder, const char *title, enum column_role role, unsigned flags,
                                cell_getter *get_cell)
{
    return add_sourced_column(builder, title, role, flags, (struct column_source){.get_cell = get_cell});
}

void table_builder_add_group_columns(struct table_builder *builder, const struct grouping_list *grouping)
{
    for (size_t i = 0; i < grouping->count; i++)
        add_sourced_column(builder, grouping->items[i]->title, COLUMN_GROUP,
                           grouping->items[i] == &groupings[BY_MODULE] ? COLUMN_TRUNCATE_END : 0,
                           (struct column_source){.grouping = grouping->items[i]});
}

static enum cell_kind get_column_unit(const struct table_builder *builder, struct metric_column metric_column)
{
    if (metric_column.formula)
        return formula_column_get_unit(metric_column.formula);
    switch (metric_column.kind) {
    case METRIC_COLUMN_DERIVED:
        return metric_column.unit;
    case METRIC_COLUMN_PERCENT:
        return CELL_PERCENT;
    case METRIC_COLUMN_VALUE:
        return builder->context->value_types.list.items[metric_column.value_type].is_time ? CELL_SECONDS : CELL_COUNT;
    default:
        return CELL_COUNT;
    }
}

// A column title is `prefix`, `name` and `suffix`, after the side in a comparison.
struct heading {
    const char *prefix, *name, *suffix;
    const char *short_name;
    bool is_name_implicit; // Short titles omit `name` if there is a side or a suffix such as ":Self".
};

static const char *format_short_title(struct arena *arena, const char *side, struct heading heading)
{
    if (heading.is_name_implicit && *side)
        return arena_format(arena, "%s%s%s%s", side, *heading.prefix ? ":" : "", heading.prefix,
                            heading.suffix + (*heading.prefix && *heading.suffix));
    if (heading.is_name_implicit && *heading.suffix == ':')
        return arena_format(arena, "%s%s", heading.prefix, heading.suffix + 1);
    return arena_format(arena, "%s%s%s%s%s", side, *side ? ":" : "", heading.prefix, heading.short_name,
                        heading.suffix);
}

static void add_metric_columns(struct table_builder *builder, struct heading heading, unsigned flags,
                               struct metric_column metric_column)
{
    const char *const side_names[] = {side_titles[DIFF_TARGET], side_titles[DIFF_BASELINE], "Difference"};
    struct arena *arena = &builder->table->arena;
    bool is_diff = report_context_is_diff(builder->context);
    for (size_t side = 0; side < (is_diff ? COUNT_OF(side_names) : 1); side++) {
        const char *side_name = is_diff ? side_names[side] : "";
        const char *title = arena_format(arena, "%s%s%s%s%s", side_name, is_diff ? ":" : "", heading.prefix,
                                         heading.name, heading.suffix);
        add_sourced_column(builder, title, COLUMN_METRIC, flags,
                           (struct column_source){.metric_column = metric_column, .side = side});
        ARRAY_LAST(&builder->table->columns).short_title =
            format_short_title(arena, is_diff && side < DIFF_SIDE_COUNT ? side_labels[side] : side_name, heading);
        ARRAY_LAST(&builder->table->columns).unit = get_column_unit(builder, metric_column);
    }
}

static struct heading make_plain_heading(const char *name)
{
    return (struct heading){.prefix = "", .name = name, .suffix = "", .short_name = name};
}

static struct heading make_value_type_heading(const struct table_builder *builder, uint32_t id, bool is_per_event)
{
    const struct value_type *value_type = &builder->context->value_types.list.items[id];
    bool shows_samples = builder->context->options->show_as == SHOW_SAMPLES;
    if (shows_samples && !is_per_event)
        return make_plain_heading("Samples");
    struct heading heading = make_plain_heading(value_type->is_time ? value_type->title : value_type->event);
    heading.is_name_implicit = value_type->is_time;
    if (!value_type->is_time)
        heading.name = arena_format(&builder->table->arena, "Hardware Event %sCount:%s", shows_samples ? "Sample " : "",
                                    value_type->event);
    return heading;
}

struct metric_column table_builder_get_primary_metric(const struct table_builder *builder)
{
    static const enum metric_column_kind kinds[] = {[SHOW_VALUES] = METRIC_COLUMN_VALUE,
                                                    [SHOW_SAMPLES] = METRIC_COLUMN_SAMPLES,
                                                    [SHOW_PERCENT] = METRIC_COLUMN_PERCENT};
    return (struct metric_column){.kind = kinds[builder->context->options->show_as]};
}

struct metric_column table_builder_get_tree_total_metric(const struct table_builder *builder)
{
    struct metric_column metric_column = table_builder_get_primary_metric(builder);
    metric_column.is_inclusive = true;
    if (metric_column.kind == METRIC_COLUMN_VALUE && !report_context_is_diff(builder->context))
        metric_column.kind = METRIC_COLUMN_PERCENT;
    return metric_column;
}

void table_builder_add_primary_column(struct table_builder *builder, const char *prefix, const char *suffix,
                                      struct metric_column metric_column)
{
    struct heading heading = make_value_type_heading(builder, 0, false);
    heading.prefix = prefix;
    heading.suffix = suffix;
    add_metric_columns(builder, heading, 0, metric_column);
}

void table_builder_add_call_graph_total(struct table_builder *builder)
{
    struct metric_column metric_column = {.kind = METRIC_COLUMN_PERCENT, .is_inclusive = true};
    if (report_context_is_diff(builder->context) && report_options_is_human_readable(builder->context->options))
        metric_column = table_builder_get_tree_total_metric(builder);
    table_builder_add_primary_column(builder, metric_column.kind == METRIC_COLUMN_PERCENT ? "% " : "", ":Total",
                                     metric_column);
}

// On a terminal, shows both sides of the first metric, and only the differences of the others.
static void abbreviate_diff_columns(struct table *table, const char *name, bool is_first)
{
    static const char *const side_prefixes[] = {"New", "Old", "+/-"};
    struct column *columns = &ARRAY_LAST(&table->columns) - DIFFERENCE;
    for (size_t side = 0; side <= DIFFERENCE; side++) {
        columns[side].short_title = arena_format(&table->arena, "%s %s", side_prefixes[side], name);
        if (!is_first)
            columns[side].flags |= side == DIFFERENCE ? COLUMN_OPTIONAL : COLUMN_REDUNDANT;
    }
}

void table_builder_add_metric_column(struct table_builder *builder, const char *title, const char *short_title,
                                     unsigned flags, struct metric_column metric_column)
{
    struct heading heading = make_plain_heading(title);
    heading.short_name = short_title ? short_title : title;
    bool is_first = !builder->sources.count || !ARRAY_LAST(&builder->sources).metric_column.kind;
    add_metric_columns(builder, heading, flags, metric_column);
    if (report_context_is_diff(builder->context))
        abbreviate_diff_columns(builder->table, heading.short_name, is_first);
}

void table_builder_add_percent_column(struct table_builder *builder, const char *title,
                                      struct metric_column metric_column)
{
    if (report_context_is_diff(builder->context) || metric_column.kind == METRIC_COLUMN_PERCENT)
        return;
    metric_column.kind = METRIC_COLUMN_PERCENT;
    add_sourced_column(builder, title, COLUMN_METRIC, COLUMN_TEXT_ONLY,
                       (struct column_source){.metric_column = metric_column});
    ARRAY_LAST(&builder->table->columns).unit = CELL_PERCENT;
}

static void add_inclusive_column(struct table_builder *builder, struct heading heading, unsigned flags,
                                 struct metric_column metric_column)
{
    heading.suffix = ":Inclusive";
    metric_column.is_inclusive = true;
    add_metric_columns(builder, heading, flags, metric_column);
}

static void add_formulas(struct table_builder *builder, const formula_columns *columns, unsigned flags)
{
    bool shows_percent = builder->context->options->show_as == SHOW_PERCENT;
    ARRAY_EACH(column, columns) {
        struct metric_column metric_column = {.kind = METRIC_COLUMN_FORMULA, .formula = column};
        if (column->metric.unit == UNIT_COUNT && formula_is_one_operand(&column->formula))
            metric_column = (struct metric_column){shows_percent ? METRIC_COLUMN_PERCENT : METRIC_COLUMN_VALUE,
                                                   column->value_types.items[0]};
        add_metric_columns(builder, make_plain_heading(column->metric.title), flags, metric_column);
        if (builder->has_inclusive)
            add_inclusive_column(builder, make_plain_heading(column->metric.title), flags, metric_column);
    }
}

static void add_time_classes(struct table_builder *builder)
{
    const struct report_context *context = builder->context;
    struct metric_column metric_column = table_builder_get_primary_metric(builder);
    for (enum time_class class = CLASS_EFFECTIVE; context->first_class_value_type && class < CLASS_COUNT; class++) {
        metric_column.value_type = context->first_class_value_type + class - CLASS_EFFECTIVE;
        table_builder_add_metric_column(builder,
                                        arena_format(&builder->table->arena, "%s:%s",
                                                     context->value_types.list.items->title, time_class_titles[class]),
                                        time_class_titles[class], COLUMN_HIDDEN, metric_column);
    }
}

void table_builder_add_metrics(struct table_builder *builder, bool is_per_event)
{
    const struct report_context *context = builder->context;
    struct metric_column metric_column = table_builder_get_primary_metric(builder);
    for (; metric_column.value_type < context->visible_value_type_count; metric_column.value_type++) {
        struct heading heading = make_value_type_heading(builder, metric_column.value_type, is_per_event);
        add_metric_columns(builder, heading, 0, metric_column);
        if (!metric_column.value_type)
            table_builder_add_percent_column(builder, "%", metric_column);
        if (builder->has_inclusive)
            add_inclusive_column(builder, heading, metric_column.value_type ? 0 : COLUMN_PRIMARY_SORT_KEY,
                                 metric_column);
        if (builder->has_inclusive && !metric_column.value_type)
            table_builder_add_percent_column(builder, "Incl. %",
                                             (struct metric_column){.kind = metric_column.kind, .is_inclusive = true});
    }
    add_time_classes(builder);
    add_formulas(builder, &context->builtin_formulas, 0);
    if (context->shows_user_formulas)
        add_formulas(builder, &context->user_formulas, COLUMN_USER_DEFINED);
}

static void add_detail_column(struct table_builder *builder, const struct grouping_list *grouping, enum grouping_id id)
{
    if (!grouping_list_contains(grouping, id))
        table_builder_add_column(builder, groupings[id].title, COLUMN_DETAIL,
                                 id == BY_MODULE ? COLUMN_TRUNCATE_END : COLUMN_OPTIONAL, groupings[id].get_cell);
}

static unsigned get_redundancy_flag(const struct grouping_list *grouping, enum grouping_id id)
{
    return grouping_list_contains(grouping, id) ? COLUMN_REDUNDANT : 0;
}

void table_builder_add_detail_columns(struct table_builder *builder, const struct grouping_list *grouping)
{
    bool by_function = grouping_list_contains(grouping, BY_FUNCTION),
         by_address = grouping_list_contains(grouping, BY_ADDRESS);
    bool by_source_function = grouping_list_contains(grouping, BY_SOURCE_FUNCTION);
    if (by_function)
        table_builder_add_column(builder, "Module", COLUMN_DETAIL,
                                 COLUMN_TRUNCATE_END | get_redundancy_flag(grouping, BY_MODULE),
                                 groupings[BY_MODULE].get_cell);
    if (by_function || by_source_function || grouping_list_contains(grouping, BY_FUNCTION_ONLY))
        table_builder_add_column(builder, "Function (Full)", COLUMN_DETAIL, COLUMN_OPTIONAL | COLUMN_NO_TRUNCATION,
                                 get_full_name_cell);
    if (by_function || by_source_function)
        table_builder_add_column(builder, "Source File", COLUMN_DETAIL,
                                 COLUMN_OPTIONAL | get_redundancy_flag(grouping, BY_SOURCE_FILE),
                                 get_function_file_cell);
    if (by_function)
        table_builder_add_column(builder, "Start Address", COLUMN_DETAIL, COLUMN_OPTIONAL, get_start_address_cell);
    else if (by_address)
        add_detail_column(builder, grouping, BY_MODULE);
    if (by_function || by_address || grouping_list_contains(grouping, BY_MODULE))
        table_builder_add_column(builder, "Module Path", COLUMN_DETAIL, COLUMN_HIDDEN,
                                 groupings[BY_MODULE].get_alternate_cell);
    if (grouping_list_contains(grouping, BY_SOURCE_FILE))
        table_builder_add_column(builder, "Source File Path", COLUMN_DETAIL, COLUMN_HIDDEN,
                                 groupings[BY_SOURCE_FILE].get_alternate_cell);
    else if (by_function || by_source_function)
        table_builder_add_column(builder, "Source File Path", COLUMN_DETAIL, COLUMN_HIDDEN, get_function_path_cell);
}

static struct cell compute_metric_cell(const struct table_builder *builder, struct metric_column metric_column,
                                       const struct sample_sum *sums, size_t side)
{
    const struct report_context *context = builder->context;
    size_t first = side * context->value_types.list.count, index = first + metric_column.value_type;
    size_t total_index = context->value_types.list.items[metric_column.value_type].time_class ? first : index;
    switch (metric_column.kind) {
    case METRIC_COLUMN_SAMPLES:
        return COUNT_CELL(CELL_COUNT, sums[index].sample_count);
    case METRIC_COLUMN_PERCENT:
        return REAL_CELL(CELL_PERCENT,
                         compute_percent(report_context_get_weight(context, sums[index]),
                                         report_context_get_weight(context, builder->grand_total[total_index])));
    case METRIC_COLUMN_DERIVED:
        return metric_column.derive
                   ? metric_column.derive(sums + first)
                   : metric_column.derive_variant(builder->user_data, metric_column.variant_index, sums + first);
    case METRIC_COLUMN_FORMULA:
        return formula_column_evaluate(metric_column.formula, sums + first);
    default:
        return COUNT_CELL(get_column_unit(builder, metric_column), sums[index].value);
    }
}

static struct cell compute_difference_cell(const struct table_builder *builder, struct metric_column metric_column,
                                           const struct sample_sum *sums)
{
    struct cell target_cell = compute_metric_cell(builder, metric_column, sums, DIFF_TARGET);
    struct cell baseline_cell = compute_metric_cell(builder, metric_column, sums, DIFF_BASELINE),
                difference = {.kind = target_cell.kind};
    if (target_cell.kind != baseline_cell.kind)
        return EMPTY_CELL;
    if (cell_traits[target_cell.kind].is_real) {
        difference.real = target_cell.real - baseline_cell.real;
        if (!isfinite(difference.real))
            return EMPTY_CELL;
    } else {
        difference.is_negative = target_cell.count < baseline_cell.count;
        difference.count = MAX(target_cell.count, baseline_cell.count) - MIN(target_cell.count, baseline_cell.count);
    }
    difference.is_significant =
        metric_column.kind != METRIC_COLUMN_FORMULA && metric_column.kind != METRIC_COLUMN_DERIVED &&
        builder->context->measure != MEASURE_STATES &&
        sampling_noise_is_exceeded(&builder->noise, sums,
                                   metric_column.kind == METRIC_COLUMN_PERCENT ? builder->grand_total : nullptr,
                                   metric_column.value_type);
    return difference;
}

struct cell *table_builder_add_row(struct table_builder *builder, const struct sample_ref *sample_ref,
                                   const struct sample_sum *self, const struct sample_sum *total, uint32_t depth,
                                   uint32_t item)
{
    struct cell *cells = table_add_row(builder->table, depth, item);
    for (size_t i = 0; i < builder->sources.count; i++) {
        const struct column_source *source = &builder->sources.items[i];
        const struct sample_sum *sums = source->metric_column.is_inclusive ? total : self;
        if (source->metric_column.kind && sums)
            cells[i] = source->side == DIFFERENCE
                           ? compute_difference_cell(builder, source->metric_column, sums)
                           : compute_metric_cell(builder, source->metric_column, sums, source->side);
        else if (source->grouping)
            cells[i] = sample_ref ? grouping_get_cell(source->grouping, sample_ref) : UNKNOWN_CELL;
        else if (source->get_cell)
            cells[i] = sample_ref ? source->get_cell(sample_ref) : UNKNOWN_CELL;
        else if (source->describe && sample_ref)
            cells[i] = source->describe(builder->user_data, sample_ref);
    }
    return cells;
}

struct cell *table_builder_add_others_row(struct table_builder *builder, const struct sample_sum *self,
                                          const struct sample_sum *total, uint32_t depth)
{
    struct cell *cells = table_builder_add_row(builder, nullptr, self, total, depth, NO_ID);
    for (size_t i = 0; i < builder->sources.count; i++)
        if (!builder->sources.items[i].metric_column.kind)
            cells[i] = EMPTY_CELL;
    cells[0] = TEXT_CELL("[Others]");
    return cells;
}

bool table_builder_is_above_threshold(const struct table_builder *builder, const struct sample_sum *sums,
                                      double percent)
{
    const struct report_context *context = builder->context;
    bool has_formulas = context->shows_user_formulas && context->user_formulas.count;
    size_t value_type_count = has_formulas ? context->value_types.list.count : context->visible_value_type_count;
    for (size_t side = 0; percent > 0 && side < context->profile_set.profile_count; side++) {
        for (size_t value_type = 0; value_type < value_type_count; value_type++) {
            size_t index = side * context->value_types.list.count + value_type;
            double weight = (double)report_context_get_weight(context, sums[index]);
            if (weight > 0 &&
                weight * 100 >= percent * (double)report_context_get_weight(context, builder->grand_total[index]))
                return true;
        }
    }
    return percent <= 0;
}

struct cell get_node_label_cell(const struct aggregate *aggregate, uint32_t id)
{
    const struct node *node = &aggregate->nodes.rows[id];
    bool is_frame = id != AGGREGATE_ROOT && !node->level;
    if (is_frame && aggregate->frame_keys.count == 1 && grouping_list_contains(&aggregate->frame_keys, BY_FUNCTION))
        return TEXT_CELL(sample_ref_get_function(&node->sample_ref)->name);
    struct query_intern_tables *cache = aggregate->subset->sides[DIFF_TARGET].loaded_profile->cache;
    SCOPED_STRBUF(label);
    aggregate_append_label(aggregate, id, &label);
    return TEXT_CELL(string_pool_add(&cache->cell_texts, strbuf_get_string(&label)));
}

void table_builder_release(struct table_builder *builder)
{
    array_cleanup(&builder->sources);
}
