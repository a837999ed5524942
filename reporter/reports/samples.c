// samples: one row per sample, sorted by time. Rows are generated lazily, during output.
#include "reporter/reports/reports.h"

#include "reporter/query/samples/cursor.h"

#include <strings.h>

constexpr int ROWS_PER_BATCH = 1024;

// What a column shows if it is not a grouping's cell.
enum sample_field_kind { FIELD_OF_GROUPING, FIELD_TIME, FIELD_EVENT, FIELD_PERIOD, FIELD_CPU, FIELD_STACK };

struct sample_field {
    enum sample_field_kind kind;
    const struct grouping *grouping;
};

struct listing {
    struct row_generator generator;
    const struct report_context *context;
    struct table *table;
    ARRAY(struct sample_field) fields; // For each column.
    struct sample_cursor *cursor;
    uint64_t remaining_row_count;
    struct arena stacks; // Stack strings of the current batch.
};

// From the leaf outwards, with a semicolon between frames.
static struct cell format_stack_cell(struct listing *listing, struct subset_side *side, uint32_t sample_group)
{
    const struct profile *profile = &side->loaded_profile->profile;
    struct callsite_tree *tree = &side->callsites;
    SCOPED_STRBUF(stack);
    callsite_tree_build(tree);
    for (uint32_t id = tree->callsite_by_total[side->sample_groups.rows[sample_group].total]; id != NO_ID;) {
        const struct callsite *callsite = &tree->callsites.items[id];
        strbuf_append_item(&stack, ";", profile->functions.rows[profile->frames.rows[callsite->frame].function].name);
        id = callsite->caller;
    }
    return TEXT_CELL(arena_copy_string(&listing->stacks, strbuf_get_string(&stack)));
}

static struct cell get_sample_cell(struct listing *listing, struct sample_field field,
                                   const struct sample_ref *sample_ref, struct selected_sample sample)
{
    struct subset_side *side = listing->context->subset.sides;
    switch (field.kind) {
    case FIELD_TIME:
        return COUNT_CELL(CELL_TIMESTAMP, sample.time_ns);
    case FIELD_EVENT:
        return TEXT_CELL(
            side->loaded_profile->event_titles[sample_group_get_context(side, sample.sample_group)->event]);
    case FIELD_PERIOD:
        return COUNT_CELL(CELL_COUNT, sample.period);
    case FIELD_CPU:
        return groupings[BY_CPU].get_alternate_cell(sample_ref);
    case FIELD_STACK:
        return format_stack_cell(listing, side, sample.sample_group);
    default:
        return grouping_get_cell(field.grouping, sample_ref);
    }
}

static void add_sample(struct listing *listing, struct selected_sample sample)
{
    struct sample_ref sample_ref = subset_get_sample_ref(listing->context->subset.sides, sample.sample_group, true);
    struct cell *cells = table_add_row(listing->table, 0, 0);
    for (size_t i = 0; i < listing->fields.count; i++)
        if (!(listing->table->columns.items[i].flags & COLUMN_HIDDEN))
            cells[i] = get_sample_cell(listing, listing->fields.items[i], &sample_ref, sample);
}

static bool generate_rows(struct row_generator *generator, size_t batch)
{
    struct listing *listing = (struct listing *)generator;
    const struct report_context *context = listing->context;
    struct table *table = listing->table;
    if (!batch && !generator->failure) {
        sample_cursor_destroy(TAKE(listing->cursor));
        generator->failure = sample_cursor_open(&context->subset, DIFF_TARGET, CURSOR_BY_TIME, &listing->cursor);
        listing->remaining_row_count = table_options_get_row_limit(&context->options->table);
    }
    if (generator->failure)
        return false;
    arena_release(&listing->stacks);
    struct selected_sample sample;
    while (listing->remaining_row_count && table->rows.count < ROWS_PER_BATCH &&
           sample_cursor_read_sample(listing->cursor, &sample)) {
        uint32_t event = sample_group_get_context(context->subset.sides, sample.sample_group)->event;
        if (context->value_types.value_types_by_event[DIFF_TARGET][event].count) {
            add_sample(listing, sample);
            listing->remaining_row_count--;
        }
    }
    generator->failure = sample_cursor_take_error(listing->cursor);
    return table->rows.count;
}

static void destroy_listing(struct row_generator *generator)
{
    struct listing *listing = (struct listing *)generator;
    sample_cursor_destroy(listing->cursor);
    arena_release(&listing->stacks);
    free(listing->fields.items);
    free(listing);
}

static void add_field_column(struct listing *listing, const char *title, unsigned flags, enum sample_field_kind kind)
{
    table_add_column(listing->table, title, COLUMN_DETAIL, flags);
    ARRAY_PUSH(&listing->fields, (struct sample_field){.kind = kind});
}

static void add_grouping_column(struct listing *listing, const struct grouping *grouping, unsigned flags)
{
    table_add_column(listing->table, grouping->title, COLUMN_DETAIL, flags);
    ARRAY_PUSH(&listing->fields, (struct sample_field){.grouping = grouping});
}

static bool is_column_requested(const struct report_options *options, const char *title)
{
    ARRAY_EACH(name, &options->table.columns)
        if (is_title_match(title, *name))
            return true;
    return false;
}

// If -column names only optional columns, they are shown in addition to the default columns.
static void retain_default_columns(struct table *table, const struct report_options *options)
{
    size_t optional_column_count = 0;
    ARRAY_EACH(column, &table->columns)
        optional_column_count += (column->flags & COLUMN_HIDDEN) && is_column_requested(options, column->title);
    ARRAY_EACH(column, &table->columns)
        if (!(column->flags & COLUMN_HIDDEN) && optional_column_count >= options->table.columns.count)
            column->role = COLUMN_GROUP;
}

static bool is_optional_column(const struct grouping *grouping)
{
    return grouping->attribute || grouping->is_wait_only;
}

static struct grouping_list get_requested_attributes(const struct report_options *options,
                                                     const struct grouping_registry *registry)
{
    struct grouping_list list = {};
    ARRAY_EACH(grouping, &registry->groupings)
        if (is_optional_column(*grouping) && is_column_requested(options, (*grouping)->title) &&
            list.count < GROUPING_LIST_LIMIT / 4)
            grouping_list_add(&list, *grouping);
    return list;
}

[[nodiscard]] static struct error *build_samples_report(struct report_context *context, struct document *document)
{
    static const enum grouping_id optional_groupings[] = {BY_COMMAND, BY_SOURCE_FILE, BY_SOURCE_LINE, BY_HOST,
                                                          BY_INPUT};
    struct listing *listing = NEW(struct listing);
    *listing = (struct listing){{.generate = generate_rows, .destroy = destroy_listing}, context, &document->table};
    document->table.generator = &listing->generator;
    add_field_column(listing, "Time", 0, FIELD_TIME);
    add_field_column(listing, "Event",
                     context->visible_value_type_count > 1 || context->measure == MEASURE_WALL ? 0 : COLUMN_OPTIONAL,
                     FIELD_EVENT);
    add_grouping_column(listing, &groupings[BY_PROCESS], 0);
    add_grouping_column(listing, &groupings[BY_PROCESS_ID], COLUMN_OPTIONAL);
    add_grouping_column(listing, &groupings[BY_THREAD_ID], 0);
    add_field_column(listing, "CPU", COLUMN_OPTIONAL, FIELD_CPU);
    add_field_column(listing, "Period", context->measure == MEASURE_CPU ? COLUMN_OPTIONAL : 0, FIELD_PERIOD);
    add_grouping_column(listing, &groupings[BY_FUNCTION], 0);
    add_grouping_column(listing, &groupings[BY_MODULE], COLUMN_TRUNCATE_END);
    add_grouping_column(listing, &groupings[BY_ADDRESS], COLUMN_OPTIONAL);
    for (size_t i = 0; i < COUNT_OF(optional_groupings); i++)
        add_grouping_column(listing, &groupings[optional_groupings[i]], COLUMN_HIDDEN);
    ARRAY_EACH(grouping, &context->registry->groupings)
        if (is_optional_column(*grouping))
            add_grouping_column(listing, *grouping, COLUMN_HIDDEN);
    add_field_column(listing, "Stack", COLUMN_HIDDEN | COLUMN_PROSE, FIELD_STACK);
    retain_default_columns(&document->table, context->options);
    return nullptr;
}

const struct report_type samples_report = {
    .name = "samples",
    .description = "every sample, in the order of time",
    .build = build_samples_report,
    .get_sample_attributes = get_requested_attributes,
    .capabilities = SAMPLE_CAPABILITIES | CAN_SELECT_COLUMNS | CAN_LIMIT,
    .value_type_choice = VALUE_TYPES_PER_EVENT,
};
