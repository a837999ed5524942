// A treap. Priorities are hashes, so its depth is logarithmic whatever order the mappings come in.
#include "finalize/import/address_map.h"

#define GET_NODE(id) (map->nodes.items[id])

static uint32_t add_node(struct address_map *map, struct region_node node)
{
    if (map->nodes.count == INT32_MAX)
        exit_out_of_memory();
    ARRAY_PUSH(&map->nodes, node);
    return (uint32_t)map->nodes.count - 1;
}

static uint32_t add_leaf(struct address_map *map, struct mapped_region region)
{
    uint64_t seed[] = {map->nodes.count, region.start};
    return add_node(map, (struct region_node){region, NO_ID, NO_ID, (uint32_t)hash128_compute(seed, sizeof seed).low});
}

static uint32_t make_writable_node(struct address_map *map, uint32_t id)
{
    return id >= map->frozen_count ? id : add_node(map, GET_NODE(id));
}

// All addresses in `left_root` must be below those in `right_root`.
static uint32_t join_trees(struct address_map *map, uint32_t left_root, uint32_t right_root)
{
    if (left_root == NO_ID || right_root == NO_ID)
        return left_root == NO_ID ? right_root : left_root;
    if (GET_NODE(left_root).priority > GET_NODE(right_root).priority) {
        left_root = make_writable_node(map, left_root);
        uint32_t joined_root = join_trees(map, GET_NODE(left_root).right, right_root);
        GET_NODE(left_root).right = joined_root;
        return left_root;
    }
    right_root = make_writable_node(map, right_root);
    uint32_t joined_root = join_trees(map, left_root, GET_NODE(right_root).left);
    GET_NODE(right_root).left = joined_root;
    return right_root;
}

struct split_result {
    uint32_t left, right;
};

// A region that contains `address` is split there, and its upper part is stored in `remainder`.
static struct split_result split_nodes(struct address_map *map, uint32_t id, uint64_t address,
                                       struct mapped_region *remainder)
{
    if (id == NO_ID)
        return (struct split_result){NO_ID, NO_ID};
    id = make_writable_node(map, id);
    struct mapped_region region = GET_NODE(id).region;
    if (region.start >= address) {
        struct split_result subtrees = split_nodes(map, GET_NODE(id).left, address, remainder);
        GET_NODE(id).left = subtrees.right;
        return (struct split_result){subtrees.left, id};
    }
    if (region.end > address) {
        *remainder = (struct mapped_region){address, region.end, region.offset + (address - region.start),
                                            region.module, region.is_data};
        GET_NODE(id).region.end = address;
    }
    struct split_result subtrees = split_nodes(map, GET_NODE(id).right, address, remainder);
    GET_NODE(id).right = subtrees.left;
    return (struct split_result){id, subtrees.right};
}

static struct split_result split_tree(struct address_map *map, uint32_t id, uint64_t address)
{
    struct mapped_region remainder = {};
    struct split_result subtrees = split_nodes(map, id, address, &remainder);
    if (remainder.end)
        subtrees.right = join_trees(map, add_leaf(map, remainder), subtrees.right);
    return subtrees;
}

uint32_t address_map_set(struct address_map *map, uint32_t version, struct mapped_region region)
{
    if (region.start >= region.end)
        return version;
    struct split_result lower_split = split_tree(map, version, region.start);
    uint32_t upper_root = split_tree(map, lower_split.right, region.end).right;
    return join_trees(
        map, region.module == NO_ID ? lower_split.left : join_trees(map, lower_split.left, add_leaf(map, region)),
        upper_root);
}

const struct mapped_region *address_map_find(const struct address_map *map, uint32_t version, uint64_t address)
{
    while (version != NO_ID) {
        const struct region_node *node = &GET_NODE(version);
        if (address >= node->region.start && address < node->region.end)
            return &node->region;
        version = address < node->region.start ? node->left : node->right;
    }
    return nullptr;
}

const struct mapped_region *address_map_find_next(const struct address_map *map, uint32_t version, uint64_t address)
{
    const struct mapped_region *next = nullptr;
    while (version != NO_ID) {
        const struct region_node *node = &GET_NODE(version);
        if (node->region.end > address)
            next = &node->region;
        version = node->region.end > address ? node->left : node->right;
    }
    return next;
}

const struct mapped_region *address_map_find_previous(const struct address_map *map, uint32_t version, uint64_t address)
{
    const struct mapped_region *previous = nullptr;
    while (version != NO_ID) {
        const struct region_node *node = &GET_NODE(version);
        if (node->region.start < address)
            previous = &node->region;
        version = node->region.start < address ? node->right : node->left;
    }
    return previous;
}
