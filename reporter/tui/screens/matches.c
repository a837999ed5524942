#include "reporter/tui/screens/matches.h"

#include "schema/model/symbol_coverage.h"

struct label_cache_entry {
    uint64_t key, level;
    bool is_match;
};

struct weight_sort_context {
    const struct screen *screen;
    const struct aggregate *tree;
};

uint64_t get_node_weight(const struct screen *screen, const struct aggregate *tree, uint32_t node)
{
    return report_context_get_weight(&screen->query->context, *aggregate_get_total(tree, node));
}

static int compare_weights(const void *left, const void *right, void *context)
{
    const struct weight_sort_context *weight_sort_context = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint64_t weight_a = get_node_weight(weight_sort_context->screen, weight_sort_context->tree, a);
    uint64_t weight_b = get_node_weight(weight_sort_context->screen, weight_sort_context->tree, b);
    const struct node *nodes = weight_sort_context->tree->nodes.rows;
    return weight_a != weight_b ? COMPARE(weight_b, weight_a) : COMPARE(nodes[a].key, nodes[b].key);
}

static void sort_nodes_by_weight(const struct screen *screen, const struct aggregate *tree, id_list *nodes)
{
    if (nodes->count)
        qsort_r(nodes->items, nodes->count, sizeof *nodes->items, compare_weights,
                &(struct weight_sort_context){screen, tree});
}

static void collect_matches(struct search_matches *matches, const struct screen *screen, const struct aggregate *tree)
{
    SCOPED(id_table) ID_TABLE(struct label_cache_entry, is_match) labels = {};
    SCOPED(memory) bool *is_covered = NEW_ARRAY(bool, tree->nodes.count);
    uint64_t weight = 0;
    matches->nodes.count = matches->current_index = 0;
    for (uint32_t id = AGGREGATE_ROOT + 1; screen->search_text.length && id < tree->nodes.count; id++) {
        const struct node *node = &tree->nodes.rows[id];
        is_covered[id] = is_covered[node->parent];
        if (is_covered[id])
            continue;
        uint32_t old_label_count = labels.count;
        struct label_cache_entry *label = ID_ROW(&labels, &(struct label_cache_entry){node->key, node->level});
        if (labels.count > old_label_count)
            label->is_match = strcasestr(get_node_label_cell(tree, id).text, screen->search_text.bytes);
        if (!label->is_match)
            continue;
        is_covered[id] = true;
        weight += get_node_weight(screen, tree, id);
        ARRAY_PUSH(&matches->nodes, id);
    }
    sort_nodes_by_weight(screen, tree, &matches->nodes);
    matches->percent = compute_percent(weight, get_node_weight(screen, tree, AGGREGATE_ROOT));
}

uint32_t search_matches_find_next(struct search_matches *matches, struct screen *screen, const struct aggregate *tree,
                                  size_t start_offset, bool is_backward)
{
    if (!start_offset)
        collect_matches(matches, screen, tree);
    if (!matches->nodes.count)
        return NO_ID;
    matches->current_index =
        get_circular_index(matches->current_index, start_offset, is_backward, matches->nodes.count);
    strbuf_appendf(&screen->message, "Match %zu of %zu; n is the next. With what they call, they have %.1f%%.",
                   matches->current_index + 1, matches->nodes.count, matches->percent);
    return matches->nodes.items[matches->current_index];
}

uint32_t find_focused_node(const struct screen *screen, const struct aggregate *tree)
{
    uint32_t heaviest_node = NO_ID;
    uint64_t key;
    if (!selected_row_get_key(&screen->focus, &tree->frame_keys, &key))
        return NO_ID;
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree->nodes.count; id++)
        if (tree->nodes.rows[id].key == key && !tree->nodes.rows[id].level &&
            (heaviest_node == NO_ID ||
             get_node_weight(screen, tree, id) > get_node_weight(screen, tree, heaviest_node)))
            heaviest_node = id;
    return heaviest_node;
}
