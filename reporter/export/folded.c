// One line for each stack, as flame-graph tools read them. A comparison has the old count and then the new.
#include "reporter/output/output.h"

#include "base/cli/printable.h"
#include "reporter/diff/normalize.h"
#include "schema/model/jit_identity.h"
#include "schema/model/jit_name.h"

#include <inttypes.h>

// Stacks with equal frame names share one line, so the tree is rebuilt with names as keys.
struct named_node {
    const char *name;
    uint64_t parent;
    uint64_t weights[2];
    uint32_t first_child, child_count;
};

typedef ID_TABLE(struct named_node, weights) named_tree;

static bool is_python_frame(const struct aggregate *tree, const struct node *node)
{
    if (node->level || tree->frame_keys.count != 1 || !tree->frame_keys.items[0]->has_aliases)
        return false;
    const struct function *function = sample_ref_get_function(&node->sample_ref);
    return string_starts_with(function->full_name, PYTHON_SYMBOL_PREFIX) &&
           function_is_jit(&node->sample_ref.loaded_profile->profile, function);
}

static const char *intern_frame_name(const struct aggregate *tree, uint32_t id, struct string_pool *strings)
{
    SCOPED_STRBUF(label);
    SCOPED_STRBUF(printable_text);
    aggregate_append_label(tree, id, &label);
    // Python frames alternate with the interpreter's C frames, and this format has no module field to distinguish them.
    if (is_python_frame(tree, &tree->nodes.rows[id]))
        strbuf_append(&printable_text, PYTHON_SYMBOL_PREFIX);
    strbuf_append_printable(&printable_text, strbuf_get_string(&label));
    for (char *separator = printable_text.bytes; separator && (separator = strchr(separator, ';'));)
        *separator = ':';
    return string_pool_add(strings, printable_text.bytes);
}

struct name_cache_entry {
    uint64_t key, level;
    const char *name;
};

static void merge_nodes_by_name(const struct report_context *context, const struct aggregate *tree,
                                struct string_pool *strings, named_tree *merged_tree)
{
    SCOPED(id_table) ID_TABLE(struct name_cache_entry, name) names = {};
    SCOPED(memory) uint32_t *ids = NEW_ARRAY(uint32_t, tree->nodes.count);
    ID_INTERN(merged_tree, &(struct named_node){.name = "", .parent = NO_ID});
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct node *node = &tree->nodes.rows[id];
        struct name_cache_entry *cache_entry =
            ID_ROW(&names, &(struct name_cache_entry){node->key, node->level, nullptr});
        cache_entry->name = cache_entry->name ? cache_entry->name : intern_frame_name(tree, id, strings);
        ids[id] = ID_INTERN(merged_tree, &(struct named_node){.name = cache_entry->name, .parent = ids[node->parent]});
        for (size_t side = 0; side < tree->width; side++)
            merged_tree->rows[ids[id]].weights[side] +=
                report_context_get_weight(context, aggregate_get_self(tree, id)[side]);
    }
}

static int compare_siblings(const void *left_item, const void *right_item, void *rows)
{
    const struct named_node *a = (struct named_node *)rows + *(const uint32_t *)left_item,
                            *b = (struct named_node *)rows + *(const uint32_t *)right_item;
    return a->parent != b->parent ? COMPARE(a->parent, b->parent) : strcmp(a->name, b->name);
}

struct traversal_entry {
    uint32_t node;
    size_t path_length;
};

[[nodiscard]] static struct error *write_folded_profile(struct report_context *context, struct output *output)
{
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    TRY(report_context_query_stacks(context, context->grouping, &tree));
    struct diff_input diff_input = report_context_get_diff_input(context);
    scale_baseline_stacks(&diff_input, &tree);
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    SCOPED(id_table) named_tree merged_tree = {};
    SCOPED(array) ARRAY(struct traversal_entry) pending_stack = {};
    SCOPED_STRBUF(path);
    merge_nodes_by_name(context, &tree, &strings, &merged_tree);
    SCOPED(memory) uint32_t *order = NEW_ARRAY(uint32_t, merged_tree.count);
    for (uint32_t id = 0; id < merged_tree.count; id++)
        order[id] = id;
    qsort_r(order, merged_tree.count, sizeof *order, compare_siblings, merged_tree.rows);
    for (uint32_t i = merged_tree.count - 1; i-- > 0;) { // The root sorts last.
        merged_tree.rows[merged_tree.rows[order[i]].parent].first_child = i;
        merged_tree.rows[merged_tree.rows[order[i]].parent].child_count++;
    }
    ARRAY_PUSH(&pending_stack, (struct traversal_entry){0, 0});
    while (pending_stack.count && output_flush(output)) {
        struct traversal_entry entry = pending_stack.items[--pending_stack.count];
        const struct named_node *node = &merged_tree.rows[entry.node];
        strbuf_resize(&path, entry.path_length);
        strbuf_append_item(&path, ";", node->name);
        if (node->weights[0] || node->weights[1]) {
            strbuf_append(&output->text, strbuf_get_string(&path));
            for (size_t side = context->profile_set.profile_count; side-- > 0;)
                strbuf_appendf(&output->text, " %" PRIu64, node->weights[side]);
            strbuf_append(&output->text, "\n");
        }
        for (uint32_t i = node->child_count; i-- > 0;)
            ARRAY_PUSH(&pending_stack, (struct traversal_entry){order[node->first_child + i], path.length});
    }
    return nullptr;
}

const struct output_format folded_format = {
    .name = "folded",
    .write_profile = write_folded_profile,
    .capabilities = SAMPLE_CAPABILITIES | CAN_GROUP | CAN_COMPARE,
    .scales_baseline = true,
};
