// The rules that all reports, exports and screens apply to a call tree: inclusive sums and the flame layout.
#include "reporter/query/flame_layout.h"
#include "reporter/query/inclusive.h"
#include "tests/support/harness.h"

enum function_key : uint8_t { KEY_ROOT, KEY_MAIN, KEY_SORT, KEY_COMPARE };

// Node ids are not in preorder:
//
//     0 - 1 main - 2 sort - 4 compare - 6 sort
//                \ 3 compare - 5 sort
static struct aggregate create_tree(void)
{
    static const struct {
        uint32_t parent;
        enum function_key key;
        struct sample_sum total;
    } nodes[] = {{NO_ID, KEY_ROOT, {9, 100}}, {0, KEY_MAIN, {9, 100}},   {1, KEY_SORT, {6, 30}},
                 {1, KEY_COMPARE, {3, 60}},   {2, KEY_COMPARE, {4, 20}}, {3, KEY_SORT, {1, 5}},
                 {4, KEY_SORT, {2, 10}}};
    struct aggregate tree = {.width = 1, .totals = NEW_ARRAY(struct sample_sum, COUNT_OF(nodes))};
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        tree.totals[ID_INTERN(&tree.nodes, &(struct node){nodes[i].key, nodes[i].parent})] = nodes[i].total;
    aggregate_link_children(&tree);
    return tree;
}

TEST(test_inclusive_walk_counts_recursion_once)
{
    SCOPED_VALUE(aggregate) struct aggregate tree = create_tree();
    SCOPED_VALUE(inclusive_walk) struct inclusive_walk walk = inclusive_walk_start(&tree);
    uint64_t inclusive_values[KEY_COMPARE + 1] = {};
    while (inclusive_walk_advance(&walk)) {
        uint32_t key = (uint32_t)tree.nodes.rows[walk.node].key;
        if (inclusive_walk_enter_group(&walk, key))
            inclusive_values[key] += aggregate_get_total(&tree, walk.node)->value;
    }
    assert_int_equal(inclusive_values[KEY_MAIN], 100);
    assert_int_equal(inclusive_values[KEY_SORT], 30 + 5);
    assert_int_equal(inclusive_values[KEY_COMPARE], 20 + 60);
}

static void assert_layout_equal(struct flame_options options, const struct flame_box *expected_boxes, size_t box_count)
{
    SCOPED_VALUE(aggregate) struct aggregate tree = create_tree();
    options.sibling_order = FLAME_BY_WEIGHT;
    SCOPED_VALUE(flame_layout) struct flame_layout layout = flame_layout_create(&tree, &options);
    assert_int_equal(layout.boxes.count, box_count);
    for (size_t i = 0; i < box_count; i++) {
        assert_int_equal(layout.boxes.items[i].node, expected_boxes[i].node);
        assert_int_equal(layout.boxes.items[i].depth, expected_boxes[i].depth);
        assert_int_equal(layout.boxes.items[i].start, expected_boxes[i].start);
        assert_int_equal(layout.boxes.items[i].weight, expected_boxes[i].weight);
    }
}

TEST(test_flame_layout_sorts_siblings_and_omits_nodes_below_min_weight)
{
    static const struct flame_box expected_boxes[] = {{0, 0, 0, 100}, {1, 1, 0, 100}, {3, 2, 0, 60},
                                                      {2, 2, 60, 30}, {4, 3, 60, 20}, {6, 4, 60, 10}};
    assert_layout_equal((struct flame_options){.min_weight = 10}, expected_boxes, COUNT_OF(expected_boxes));
}

TEST(test_flame_layout_gives_ancestors_the_zoomed_node_weight)
{
    static const struct flame_box expected_boxes[] = {{0, 0, 0, 3}, {1, 1, 0, 3}, {3, 2, 0, 3}, {5, 3, 0, 1}};
    assert_layout_equal((struct flame_options){.zoomed_node = 3, .counts_samples = true}, expected_boxes,
                        COUNT_OF(expected_boxes));
}

RUN_CASES(CASE(test_inclusive_walk_counts_recursion_once),
          CASE(test_flame_layout_sorts_siblings_and_omits_nodes_below_min_weight),
          CASE(test_flame_layout_gives_ancestors_the_zoomed_node_weight))
