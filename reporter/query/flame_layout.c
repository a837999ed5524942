#include "reporter/query/flame_layout.h"

#include "base/cli/printable.h"

static uint64_t get_node_weight(const struct aggregate *tree, const struct flame_options *options, uint32_t node)
{
    return sample_sum_get_weight(aggregate_get_total(tree, node)[options->sum_index], options->counts_samples);
}

static void add_box(struct flame_layout *layout, const struct aggregate *tree, enum flame_order order,
                    struct flame_box box)
{
    if (order == FLAME_BY_LABEL) {
        SCOPED_STRBUF(label);
        SCOPED_STRBUF(printable_label);
        aggregate_append_label(tree, box.node, &label);
        strbuf_append_printable(&printable_label, strbuf_get_string(&label));
        box.label = string_pool_add(&layout->labels, strbuf_get_string(&printable_label));
    }
    ARRAY_PUSH(&layout->boxes, box);
}

static int compare_siblings(const void *left, const void *right, void *rows)
{
    const struct flame_box *a = left, *b = right;
    const struct node *nodes = rows;
    int order = a->label ? strcmp(a->label, b->label) : COMPARE(b->weight, a->weight);
    return order ? order : COMPARE(nodes[a->node].key, nodes[b->node].key);
}

static void add_child_boxes(struct flame_layout *layout, const struct aggregate *tree,
                            const struct flame_options *options, struct flame_box parent)
{
    size_t first_index = layout->boxes.count;
    AGGREGATE_EACH_CHILD(child, tree, parent.node) {
        uint64_t weight = get_node_weight(tree, options, child);
        if (weight && weight >= options->min_weight)
            add_box(layout, tree, options->sibling_order,
                    (struct flame_box){.node = child, .depth = parent.depth + 1, .weight = weight});
    }
    qsort_r(layout->boxes.items + first_index, layout->boxes.count - first_index, sizeof parent, compare_siblings,
            tree->nodes.rows);
    uint64_t start = parent.start;
    for (size_t i = first_index; i < layout->boxes.count; i++) {
        layout->boxes.items[i].start = start;
        start = add_saturating(start, layout->boxes.items[i].weight);
    }
}

struct flame_layout flame_layout_create(const struct aggregate *tree, const struct flame_options *options)
{
    struct flame_layout layout = {};
    uint64_t full_weight = get_node_weight(tree, options, options->zoomed_node);
    SCOPED(array) id_list path = {};
    for (uint32_t node = options->zoomed_node; node != NO_ID; node = tree->nodes.rows[node].parent)
        ARRAY_PUSH(&path, node);
    for (uint32_t depth = 0; depth < path.count; depth++)
        add_box(&layout, tree, options->sibling_order,
                (struct flame_box){.node = path.items[path.count - 1 - depth], .depth = depth, .weight = full_weight});
    for (size_t i = path.count - 1; i < layout.boxes.count; i++)
        add_child_boxes(&layout, tree, options, layout.boxes.items[i]);
    return layout;
}

size_t flame_count_omitted_nodes(const struct aggregate *tree, const struct flame_options *options)
{
    size_t omitted_count = 0;
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree->nodes.count; id++) {
        uint64_t weight = get_node_weight(tree, options, id);
        omitted_count += weight && weight < options->min_weight;
    }
    return omitted_count;
}

void flame_layout_release(struct flame_layout *layout)
{
    array_cleanup(&layout->boxes);
    string_pool_release(&layout->labels);
}
