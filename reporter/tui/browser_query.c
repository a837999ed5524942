#include "reporter/tui/browser_query.h"

constexpr int UNUSED_SELECTION_LIMIT = 4;

[[nodiscard]] static struct error *plan_query(const struct query_cache *cache, struct browser_query *query)
{
    struct report_context *context = &query->context;
    struct report_options *options = &query->options;
    // The browser can scroll to the rows that terminal output folds or omits.
    options->output.is_for_terminal = false;
    TRY(report_options_apply_normalize(options));
    if (has_value_query(&options->table.columns))
        return error_new_usage("-column ? does not apply to -browse; leave one of them out");
    query->console =
        (struct console){.program = "report", .is_quiet = options->is_quiet, .captured_messages = &query->warnings};
    *context = (struct report_context){.options = options, .console = &query->console, .registry = cache->registry};
    TRY(grouping_registry_add_named_fields(cache->registry, &options->table.group_by));
    TRY(grouping_registry_add_named_fields(cache->registry, &options->query.filters));
    TRY(plan_init(&query->plan, options, cache->registry));
    plan_configure_context(&query->plan, context);
    return report_context_parse_conditions(context);
}

struct error *browser_query_create(const struct query_cache *cache, const struct report_options *options,
                                   struct browser_query **out)
{
    SCOPED(browser_query) struct browser_query *query = NEW(struct browser_query);
    query->options = *options;
    TRY(plan_query(cache, query));
    *out = TAKE(query);
    return nullptr;
}

// Whether the table options affect the subset, so that it cannot be shared with other reports.
static bool is_subset_report_specific(const struct browser_query *query)
{
    const struct report_context *context = &query->context;
    return context->row_filters.count || context->user_formulas.count || context->summed_attributes.count ||
           context->classifies_time || context->has_unlimited_attribute_keys ||
           query->options.table.has_timeline_knob || context->measure != query->options.query.measure ||
           grouping_list_is_per_sample(&context->grouping);
}

// The cache key of a selection is the command line of the options that determine its subset.
static void append_selection_key(const struct browser_host *host, const struct browser_query *query, struct strbuf *key)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) option_arguments arguments = {};
    struct report_options options = default_report_options;
    options.query = query->options.query;
    if (is_subset_report_specific(query))
        options.table = query->options.table;
    host->list_arguments(host->context, &options, &arena, &arguments);
    strbuf_append(key, "report ");
    ARRAY_EACH(argument, &arguments) {
        const char *value = argument->value ? argument->value : "";
        strbuf_appendf(key, "%s %zu %s", argument->name, strlen(value), value);
    }
}

// Removes the selection with `key` from the cache and returns it, or nullptr on a cache miss.
static struct browser_query *remove_cached_selection(struct query_cache *cache, const char *key)
{
    ARRAY_EACH(slot, &cache->selections) {
        struct browser_query *selection = *slot;
        if (!string_equals(selection->key.bytes, key))
            continue;
        memmove(slot, slot + 1, (size_t)(&ARRAY_LAST(&cache->selections) - slot) * sizeof *slot);
        cache->selections.count--;
        return selection;
    }
    return nullptr;
}

static void evict_unused_selections(struct query_cache *cache)
{
    size_t unused_count = 0;
    for (size_t i = cache->selections.count; i-- > 0;) {
        const struct browser_query *selection = cache->selections.items[i];
        if (!selection->reference_count && ++unused_count > UNUSED_SELECTION_LIMIT)
            browser_query_destroy(remove_cached_selection(cache, selection->key.bytes));
    }
}

[[nodiscard]] static struct error *acquire_selection(struct query_cache *cache, struct browser_query *query)
{
    SCOPED_STRBUF(key);
    append_selection_key(cache->host, query, &key);
    SCOPED(browser_query) struct browser_query *selection = remove_cached_selection(cache, key.bytes);
    if (!selection) {
        TRY(browser_query_create(cache, &query->options, &selection));
        strbuf_append(&selection->key, key.bytes);
        selection->context.profile_set = cache->profile_set;
        TRY(plan_prepare_context(&selection->plan, &selection->context));
        TRY(report_context_select_samples(&selection->context));
    }
    selection->reference_count++;
    query->selection = TAKE(selection);
    ARRAY_PUSH(&cache->selections, query->selection);
    evict_unused_selections(cache);
    return nullptr;
}

// The warnings are cached: they need a pass over the stacks, and depend on little other than the selection.
static void add_result_warnings(const struct browser_host *host, struct browser_query *query)
{
    bool shows_stacks = query->plan.shows_stacks;
    struct strbuf *lines = &query->selection->result_warnings[shows_stacks].lines;
    if (!query->selection->result_warnings[shows_stacks].is_cached) {
        query->console.captured_messages = lines;
        host->log_result_warnings(host->context, &query->context, shows_stacks);
        query->console.captured_messages = &query->warnings;
        query->selection->result_warnings[shows_stacks].is_cached = true;
    }
    strbuf_append(&query->warnings, strbuf_get_string(lines));
}

struct error *browser_query_select_samples(struct query_cache *cache, struct browser_query *query)
{
    struct report_context *context = &query->context;
    context->profile_set = cache->profile_set;
    TRY(profile_set_load_tables(&cache->profile_set, true));
    TRY(plan_prepare_context(&query->plan, context));
    TRY(acquire_selection(cache, query));
    context->subset = query->selection->context.subset;
    TRY(report_context_validate_data(context));
    TRY(report_context_choose_value_types(context, query->plan.value_type_choice));
    add_result_warnings(cache->host, query);
    return nullptr;
}

static bool is_same_grouping(const struct grouping_list *a, const struct grouping_list *b)
{
    return a->count == b->count && memcmp(a->items, b->items, a->count * sizeof *a->items) == 0;
}

struct error *browser_query_get_call_tree(struct browser_query *query, const struct aggregate **tree)
{
    struct browser_query *selection = query->selection;
    ARRAY_EACH(cached_tree, &selection->trees) {
        *tree = &(*cached_tree)->tree;
        if (is_same_grouping(&(*cached_tree)->grouping, &query->context.grouping))
            return nullptr;
    }
    if (!selection->context.value_types.list.count)
        TRY(report_context_choose_value_types(&selection->context, VALUE_TYPES_PRIMARY));
    SCOPED(memory) struct grouped_tree *new_tree = NEW(struct grouped_tree);
    new_tree->grouping = query->context.grouping;
    struct error *err = report_context_query_stacks(&selection->context, new_tree->grouping, &new_tree->tree);
    if (err) {
        aggregate_release(&new_tree->tree);
        return err;
    }
    *tree = &new_tree->tree;
    ARRAY_PUSH(&selection->trees, TAKE(new_tree));
    return nullptr;
}

static void detach_shared_subset(struct browser_query *query)
{
    if (query->selection && query->context.subset.sides == query->selection->context.subset.sides)
        query->context.subset = (struct subset){};
}

struct error *browser_query_build_report(struct browser_query *query, struct document *document)
{
    // A listing of source replaces the subset with a narrower one of its own.
    if (query->options.table.source_objects.count)
        detach_shared_subset(query);
    document->report = query->plan.report->name;
    TRY(query->plan.report->build(&query->context, document));
    return table_select_columns(&document->table, &query->options.table.columns);
}

void browser_query_destroy(struct browser_query *query)
{
    if (!query)
        return;
    ARRAY_EACH(cached_tree, &query->trees) {
        aggregate_release(&(*cached_tree)->tree);
        free(*cached_tree);
    }
    free(query->trees.items);
    detach_shared_subset(query);
    if (query->selection)
        query->selection->reference_count--;
    query->context.profile_set = (struct profile_set){};
    report_context_release(&query->context);
    strbuf_release(&query->warnings);
    strbuf_release(&query->key);
    for (size_t i = 0; i < COUNT_OF(query->result_warnings); i++)
        strbuf_release(&query->result_warnings[i].lines);
    free(query);
}

void query_cache_release(struct query_cache *cache)
{
    ARRAY_EACH(selection, &cache->selections)
        browser_query_destroy(*selection);
    free(cache->selections.items);
    profile_set_release(&cache->profile_set);
}
