// The flame graph, with the root at the top and callees ordered by descending weight. Only nodes at least one column
// wide are laid out. The grid below it has one row: the top-down row of the selected box.
#include "reporter/tui/screens/matches.h"

#include "base/cli/printable.h"
#include "reporter/query/flame_layout.h"
#include "reporter/reports/tree.h"
#include "schema/model/symbol_coverage.h"

#include <math.h>

constexpr int MIN_LABEL_WIDTH = 3;
constexpr int MIN_SCOPE_WIDTH = 11;

struct flame_screen_state {
    struct screen screen;
    const struct aggregate *tree;
    struct table_builder builder;
    struct flame_layout layout;
    id_list zoom_stack; // The last one fills the width, as do its callers.
    uint32_t selected_node;
    size_t width;
    struct scroll scroll;
    struct search_matches matches;
};

static uint32_t get_parent_node(const struct flame_screen_state *flame, uint32_t node)
{
    return flame->tree->nodes.rows[node].parent;
}

static uint64_t get_flame_node_weight(const struct flame_screen_state *flame, uint32_t node)
{
    return get_node_weight(&flame->screen, flame->tree, node);
}

static uint32_t get_zoomed_node(const struct flame_screen_state *flame)
{
    return flame->zoom_stack.count ? ARRAY_LAST(&flame->zoom_stack) : AGGREGATE_ROOT;
}

// Returns the weight that corresponds to the full width, which is at least 1.
static uint64_t get_full_weight(const struct flame_screen_state *flame)
{
    return MAX(get_flame_node_weight(flame, get_zoomed_node(flame)), 1);
}

static size_t convert_weight_to_column(const struct flame_screen_state *flame, uint64_t weight)
{
    return (size_t)lround((double)weight * (double)flame->width / (double)get_full_weight(flame));
}

static void update_layout(struct flame_screen_state *flame)
{
    uint64_t column_weight = flame->width ? (get_full_weight(flame) - 1) / flame->width + 1 : UINT64_MAX;
    struct flame_options options = {.zoomed_node = get_zoomed_node(flame),
                                    .counts_samples = flame->screen.query->context.options->show_as == SHOW_SAMPLES,
                                    .min_weight = column_weight,
                                    .sibling_order = FLAME_BY_WEIGHT};
    flame_layout_release(&flame->layout);
    flame->layout = flame_layout_create(flame->tree, &options);
}

// nullptr if the node is too narrow, or outside the zoom.
static const struct flame_box *find_node_box(const struct flame_screen_state *flame, uint32_t node)
{
    ARRAY_EACH(box, &flame->layout.boxes)
        if (box->node == node)
            return box;
    return nullptr;
}

// If the selected node has no box, as after a resize, moves the selection to its nearest ancestor with one.
static const struct flame_box *resolve_selected_box(struct flame_screen_state *flame)
{
    const struct flame_box *box;
    while (!(box = find_node_box(flame, flame->selected_node)))
        flame->selected_node = get_parent_node(flame, flame->selected_node);
    return box;
}

static void zoom_to_node(struct flame_screen_state *flame, uint32_t node)
{
    if (node != get_zoomed_node(flame))
        ARRAY_PUSH(&flame->zoom_stack, node);
    update_layout(flame);
    size_t depth = find_node_box(flame, node)->depth;
    flame->scroll.top = depth - (depth > 0);
}

[[nodiscard]] static struct error *open_flame(struct screen *screen)
{
    struct flame_screen_state *flame = (struct flame_screen_state *)screen;
    TRY(browser_query_get_call_tree(screen->query, &flame->tree));
    screen_set_grouping_title(screen, "Flame graph");
    flame->builder = table_builder_create(&screen->query->context, flame->tree, &screen->document.table);
    tree_source_destroy(create_top_down_source(&flame->builder, flame->tree));
    uint32_t focus_node = find_focused_node(screen, flame->tree);
    flame->selected_node = focus_node == NO_ID ? AGGREGATE_ROOT : focus_node;
    update_layout(flame); // A key can precede the first draw if the terminal is too small to draw in.
    return table_select_columns(&screen->document.table, &screen->query->options.table.columns);
}

// Returns 1 for an increase beyond sampling noise, -1 for such a decrease, and otherwise 0.
static int get_change_sign(const struct flame_screen_state *flame, uint32_t node)
{
    const struct table_builder *builder = &flame->builder;
    const struct report_context *context = builder->context;
    const struct sample_sum *sums = aggregate_get_total(flame->tree, node);
    if (!report_context_is_diff(context) ||
        !sampling_noise_is_exceeded(&builder->noise, sums,
                                    context->options->show_as == SHOW_PERCENT ? builder->grand_total : nullptr, 0))
        return 0;
    uint64_t target_weight = report_context_get_weight(context, sums[DIFF_TARGET]),
             baseline_weight = report_context_get_weight(context, sums[DIFF_BASELINE]);
    if (context->options->diff.normalizes)
        return COMPARE(
            compute_percent(target_weight, report_context_get_weight(context, builder->grand_total[DIFF_TARGET])),
            compute_percent(baseline_weight, report_context_get_weight(context, builder->grand_total[DIFF_BASELINE])));
    return COMPARE(target_weight, baseline_weight);
}

static enum style get_box_style(const struct flame_screen_state *flame, uint32_t id, const char *label)
{
    static const enum style warm_styles[] = {STYLE_FLAME_RED, STYLE_FLAME_ORANGE, STYLE_FLAME_YELLOW};
    const struct node *node = &flame->tree->nodes.rows[id];
    if (id == flame->selected_node)
        return STYLE_CURSOR;
    if (flame->screen.search_text.length && strcasestr(label, flame->screen.search_text.bytes))
        return STYLE_FLAME_MATCH;
    if (get_change_sign(flame, id))
        return get_change_sign(flame, id) > 0 ? STYLE_FLAME_RED : STYLE_FLAME_BLUE;
    bool is_neutral = flame->screen.grid.is_diff || id == AGGREGATE_ROOT || node->level;
    return is_neutral ? STYLE_FLAME_GRAY : warm_styles[node->key % COUNT_OF(warm_styles)];
}

// Fits `label` into the available width by dropping template arguments, then scopes, and then truncating.
static void append_box_label(struct strbuf *out, const char *label, size_t available_width)
{
    SCOPED_STRBUF(printable_text);
    SCOPED_STRBUF(name_without_templates);
    if (available_width < MIN_LABEL_WIDTH)
        return;
    strbuf_append_printable(&printable_text, label);
    strbuf_append_without_template_arguments(&name_without_templates, strbuf_get_string(&printable_text));
    const char *name =
        printable_get_width(strbuf_get_string(&printable_text)) > available_width && name_without_templates.length
            ? name_without_templates.bytes
            : strbuf_get_string(&printable_text);
    const char *qualified_name = name;
    for (const char *scope; printable_get_width(name) > available_width && (scope = strstr(name, "::"));)
        name = scope + strlen("::");
    if (name > qualified_name &&
        printable_get_width(name) + MIN_SCOPE_WIDTH <= available_width) // "run" alone is ambiguous.
        strbuf_append_shortened(out, qualified_name, available_width);
    else if (printable_get_width(name) > available_width)
        strbuf_appendf(out, "%.*s~", (int)printable_get_prefix_length(name, available_width - 1), name);
    else
        strbuf_append(out, name);
}

static void draw_box(const struct flame_screen_state *flame, const struct flame_box *box, size_t line)
{
    const char *label = get_node_label_cell(flame->tree, box->node).text;
    size_t column = convert_weight_to_column(flame, box->start);
    size_t width =
        box->weight ? convert_weight_to_column(flame, add_saturating(box->start, box->weight)) - column : flame->width;
    SCOPED_STRBUF(text);
    strbuf_append(&text, box->node == flame->selected_node ? ">" : "|");
    if (get_change_sign(flame, box->node) && !terminal_has_color())
        strbuf_append(&text, get_change_sign(flame, box->node) > 0 ? "+" : "-");
    append_box_label(&text, label, width - MIN(width, text.length));
    // Without colours, a blank would not show where a box ends.
    if (!terminal_has_color())
        strbuf_append_repeated(&text, '_', width);
    terminal_write(line, column, width, get_box_style(flame, box->node, label), text.bytes);
}

static void draw_flame(struct screen *screen, struct area area)
{
    struct flame_screen_state *flame = (struct flame_screen_state *)screen;
    struct table *table = flame->builder.table;
    size_t grid_height = grid_get_header_height(&screen->grid) + 1,
           height = area.height - MIN(area.height, grid_height);
    flame->width = area.width;
    update_layout(flame);
    flame->scroll.cursor = resolve_selected_box(flame)->depth;
    scroll_follow_cursor(&flame->scroll, ARRAY_LAST(&flame->layout.boxes).depth + 1, height);
    ARRAY_EACH(box, &flame->layout.boxes)
        if (box->depth >= flame->scroll.top && box->depth < flame->scroll.top + height)
            draw_box(flame, box, area.top + box->depth - flame->scroll.top);
    if (height && ARRAY_LAST(&flame->layout.boxes).depth >= flame->scroll.top + height)
        terminal_write(area.top + height - 1, area.width - 1, 1, STYLE_NOTICE, "v");
    table->rows.count = table->cells.count = 0;
    tree_add_row(&flame->builder, flame->tree, make_tree_node(flame->tree, flame->selected_node), 0, 0, true);
    grid_show_all_rows(&screen->grid);
    grid_draw(&screen->grid, (struct area){area.top + height, grid_height, area.width});
}

static void select_descendant(struct flame_screen_state *flame, size_t step_count)
{
    ARRAY_EACH(box, &flame->layout.boxes) {
        if (step_count && get_parent_node(flame, box->node) == flame->selected_node) {
            flame->selected_node = box->node;
            step_count--;
        }
    }
}

static void select_ancestor(struct flame_screen_state *flame, size_t step_count)
{
    for (; step_count && flame->selected_node != AGGREGATE_ROOT; step_count--)
        flame->selected_node = get_parent_node(flame, flame->selected_node);
}

static void select_adjacent_box(struct flame_screen_state *flame, bool is_leftward)
{
    const struct flame_box *box = resolve_selected_box(flame);
    if (box == (is_leftward ? flame->layout.boxes.items : &ARRAY_LAST(&flame->layout.boxes)))
        return;
    const struct flame_box *adjacent_box = is_leftward ? box - 1 : box + 1;
    if (adjacent_box->depth == box->depth)
        flame->selected_node = adjacent_box->node;
}

static size_t get_step_count(const struct flame_screen_state *flame, int key)
{
    if (key == KEYCODE_HOME || key == KEYCODE_END)
        return SIZE_MAX;
    return key == KEYCODE_UP || key == KEYCODE_DOWN ? 1 : flame->scroll.height;
}

static bool handle_flame_key(struct screen *screen, int key)
{
    struct flame_screen_state *flame = (struct flame_screen_state *)screen;
    if (key == KEYCODE_UP || key == KEYCODE_PAGE_UP || key == KEYCODE_HOME)
        select_ancestor(flame, get_step_count(flame, key));
    else if (key == KEYCODE_DOWN || key == KEYCODE_PAGE_DOWN || key == ' ' || key == KEYCODE_END)
        select_descendant(flame, get_step_count(flame, key));
    else if (key == KEYCODE_LEFT || key == KEYCODE_RIGHT)
        select_adjacent_box(flame, key == KEYCODE_LEFT);
    else if (key == KEYCODE_ENTER || key == '+')
        zoom_to_node(flame, flame->selected_node);
    else if ((key == KEYCODE_ESCAPE || key == '-') && flame->zoom_stack.count)
        flame->zoom_stack.count--;
    else
        return grid_handle_key(&screen->grid, key);
    return true;
}

static struct selected_row get_selected_box_row(const struct screen *screen)
{
    const struct flame_screen_state *flame = (const struct flame_screen_state *)screen;
    return selected_row_from_node(flame->tree, flame->selected_node);
}

static bool find_matching_box(struct screen *screen, size_t start_offset, bool is_backward)
{
    struct flame_screen_state *flame = (struct flame_screen_state *)screen;
    uint32_t node = search_matches_find_next(&flame->matches, screen, flame->tree, start_offset, is_backward);
    if (node == NO_ID)
        return false;
    flame->selected_node = node;
    if (find_node_box(flame, node))
        return true;
    // Zoom to the outermost ancestor in which the match is at least one column wide.
    uint32_t zoom_node = node;
    while (zoom_node != AGGREGATE_ROOT &&
           get_flame_node_weight(flame, get_parent_node(flame, zoom_node)) / MAX(flame->width, 1) <
               get_flame_node_weight(flame, node))
        zoom_node = get_parent_node(flame, zoom_node);
    flame->zoom_stack.count = 0;
    zoom_to_node(flame, zoom_node);
    return true;
}

static void release_flame(struct screen *screen)
{
    struct flame_screen_state *flame = (struct flame_screen_state *)screen;
    table_builder_release(&flame->builder);
    flame_layout_release(&flame->layout);
    array_cleanup(&flame->zoom_stack);
    array_cleanup(&flame->matches.nodes);
}

const struct screen_type flame_screen = {
    .size = sizeof(struct flame_screen_state),
    .hints = "Esc back  Arrows move  Enter zoom  b callers  s source  x hide  / search  T as a tree",
    .open = open_flame,
    .draw = draw_flame,
    .handle_key = handle_flame_key,
    .get_selected_row = get_selected_box_row,
    .find_match = find_matching_box,
    .release = release_flame};
