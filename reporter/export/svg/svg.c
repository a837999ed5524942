// A self-contained flame graph. It is complete without scripts; svg.js adds zoom and search. A comparison has one graph
// per side, on a common scale, so that removed code is visible. The root is at the top, since otherwise the first
// screen would show only the leaves of the deepest stacks.
#include "reporter/output/output.h"

#include "base/cli/printable.h"
#include "reporter/diff/normalize.h"
#include "reporter/diff/sampling_noise.h"
#include "reporter/export/weights.h"
#include "reporter/output/compare.h"
#include "reporter/output/shorten.h"
#include "reporter/query/flame_layout.h"

#include <math.h>

static const unsigned char svg_js[] = {
#embed "svg.js" suffix(, )
    0};

// In pixels. svg.js has some of these too.
constexpr int PAGE_WIDTH = 1200;
constexpr int MARGIN = 10;
constexpr int GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN;
constexpr int ROW_HEIGHT = 17;
constexpr int HEADER_HEIGHT = 48;
constexpr int CAPTION_HEIGHT = 30;
constexpr int LABEL_INSET = 3;
constexpr int BASELINE = 12;
constexpr double CHARACTER_WIDTH = 6.7;

constexpr int MIN_LABEL_WIDTH = 8;
constexpr int NAME_WIDTH = 2000;
constexpr int CAPTION_NAME_WIDTH = 70;
// Frames narrower than GRAPH_WIDTH divided by this are not drawn.
constexpr int MIN_WIDTH_DIVISOR = 10000;

struct flame_graph {
    const struct report_context *context;
    struct output *output;
    struct aggregate tree;
    uint64_t full_weight; // The weight that corresponds to GRAPH_WIDTH.
    struct flame_layout layouts[DIFF_SIDE_COUNT];
    size_t omitted_counts[DIFF_SIDE_COUNT];
    bool *is_significant; // For each node of a comparison.
    struct diff_summary diff_summary;
    string_list diff_summary_lines; // Findings and headline, wrapped. Allocated in the summary's arena.
};

// Untrusted text as XML, in at most `width` characters.
static void append_escaped_xml(struct strbuf *out, const char *string, size_t width)
{
    SCOPED_STRBUF(printable_text);
    SCOPED_STRBUF(shortened_text);
    strbuf_append_printable(&printable_text, string);
    strbuf_append_shortened(&shortened_text, strbuf_get_string(&printable_text), width);
    for (const char *byte = strbuf_get_string(&shortened_text); *byte; byte++) {
        if (strchr("<>&\"", *byte))
            strbuf_appendf(out, "&#%d;", *byte);
        else
            strbuf_append_char(out, *byte);
    }
}

static uint64_t get_total_weight(const struct flame_graph *graph, uint32_t node, enum diff_side side)
{
    return report_context_get_weight(graph->context, aggregate_get_total(&graph->tree, node)[side]);
}

static void append_weight(const struct flame_graph *graph, uint64_t weight)
{
    constexpr int MILLISECOND = 1000000;
    constexpr int SECOND = 1000 * MILLISECOND;
    struct strbuf *out = &graph->output->text;
    if (!is_weight_in_nanoseconds(graph->context))
        cell_append_text(out, &COUNT_CELL(CELL_COUNT, weight), NUMBERS_HUMAN_READABLE);
    else if (weight < SECOND)
        strbuf_appendf(out, "%.3f ms", (double)weight / MILLISECOND);
    else
        strbuf_appendf(out, "%.3f s", (double)weight / SECOND);
}

// Must run before the baseline is scaled, since the variance depends on the recorded counts.
static void test_significance(struct flame_graph *graph)
{
    const struct aggregate *tree = &graph->tree;
    struct diff_input diff_input = report_context_get_diff_input(graph->context);
    struct sampling_noise noise = sampling_noise_create(&diff_input);
    const struct sample_sum *totals =
        graph->context->options->diff.normalizes ? aggregate_get_total(tree, AGGREGATE_ROOT) : nullptr;
    graph->is_significant = NEW_ARRAY(bool, tree->nodes.count);
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        graph->is_significant[node] = sampling_noise_is_exceeded(&noise, aggregate_get_total(tree, node), totals, 0);
}

static void add_diff_summary_lines(struct flame_graph *graph, const char *sentence)
{
    SCOPED_STRBUF(printable_text);
    SCOPED_STRBUF(wrapped_text);
    strbuf_append_printable(&printable_text, sentence);
    strbuf_append_wrapped(&wrapped_text, strbuf_get_string(&printable_text), 0, 0,
                          (size_t)(GRAPH_WIDTH / CHARACTER_WIDTH));
    for (char *remaining_text = wrapped_text.bytes; remaining_text && *remaining_text;)
        ARRAY_PUSH(&graph->diff_summary_lines,
                   arena_copy_string(&graph->diff_summary.arena, strsep(&remaining_text, "\n")));
}

[[nodiscard]] static struct error *compute_diff(struct flame_graph *graph)
{
    TRY(summarize_diff(graph->context, &graph->diff_summary));
    ARRAY_EACH(finding, &graph->diff_summary.findings)
        add_diff_summary_lines(graph, *finding);
    if (graph->diff_summary.headline)
        add_diff_summary_lines(graph, graph->diff_summary.headline);
    test_significance(graph);
    struct diff_input diff_input = report_context_get_diff_input(graph->context);
    scale_baseline_stacks(&diff_input, &graph->tree);
    return nullptr;
}

static void append_weight_change(const struct flame_graph *graph, uint32_t node)
{
    struct strbuf *out = &graph->output->text;
    uint64_t target_weight = get_total_weight(graph, node, DIFF_TARGET),
             baseline_weight = get_total_weight(graph, node, DIFF_BASELINE);
    strbuf_append(out, "\nfrom ");
    append_weight(graph, baseline_weight);
    strbuf_append(out, " to ");
    append_weight(graph, target_weight);
    if (baseline_weight)
        strbuf_appendf(out, " (%+.1f%%)",
                       100 * ((double)target_weight - (double)baseline_weight) / (double)baseline_weight);
    if (!graph->is_significant[node])
        strbuf_append(out, ", within sampling noise");
}

// nullptr for the root, for a level above the stacks, and where a frame may span modules.
static const struct module *get_node_module(const struct aggregate *tree, uint32_t id)
{
    const struct node *node = &tree->nodes.rows[id];
    bool has_one_module =
        grouping_list_contains(&tree->frame_keys, BY_FUNCTION) || grouping_list_contains(&tree->frame_keys, BY_MODULE);
    return id != AGGREGATE_ROOT && !node->level && has_one_module ? sample_ref_get_module(&node->sample_ref) : nullptr;
}

// svg.js reads the frame name from the first line.
static void append_tooltip(const struct flame_graph *graph, enum diff_side side, const struct flame_box *box)
{
    struct strbuf *out = &graph->output->text;
    const struct module *module = get_node_module(&graph->tree, box->node);
    uint64_t grand_total = get_total_weight(graph, AGGREGATE_ROOT, side);
    strbuf_append(out, "<title>");
    append_escaped_xml(out, box->label, NAME_WIDTH);
    strbuf_append(out, "\n");
    append_weight(graph, box->weight);
    strbuf_appendf(out, " (%.2f%%), self ", grand_total ? 100 * (double)box->weight / (double)grand_total : 0);
    append_weight(graph, report_context_get_weight(graph->context, aggregate_get_self(&graph->tree, box->node)[side]));
    if (module) {
        strbuf_append(out, ", in ");
        append_escaped_xml(out, module->name, NAME_WIDTH);
    }
    if (report_context_is_diff(graph->context))
        append_weight_change(graph, box->node);
    strbuf_append(out, "</title>");
}

struct color {
    double red, green, blue;
};

struct color_range {
    struct color start_color, end_color;
};

static const struct color_range program_colors = {{247, 143, 92}, {252, 208, 110}},
                                kernel_colors = {{126, 200, 212}, {150, 184, 228}},
                                increase_colors = {{252, 220, 210}, {240, 106, 80}},
                                decrease_colors = {{214, 230, 248}, {96, 158, 230}},
                                neutral_colors = {{224, 222, 218}, {224, 222, 218}};

static void append_interpolated_color(struct strbuf *out, const struct color_range *range, double position)
{
    struct color start_color = range->start_color, end_color = range->end_color;
    strbuf_appendf(out, "#%02x%02x%02x", (unsigned)(start_color.red + (end_color.red - start_color.red) * position),
                   (unsigned)(start_color.green + (end_color.green - start_color.green) * position),
                   (unsigned)(start_color.blue + (end_color.blue - start_color.blue) * position));
}

static void append_diff_color(const struct flame_graph *graph, uint32_t node)
{
    double target_weight = (double)get_total_weight(graph, node, DIFF_TARGET),
           baseline_weight = (double)get_total_weight(graph, node, DIFF_BASELINE);
    if (graph->is_significant[node])
        append_interpolated_color(&graph->output->text,
                                  target_weight > baseline_weight ? &increase_colors : &decrease_colors,
                                  fabs(target_weight - baseline_weight) / fmax(target_weight, baseline_weight));
    else
        append_interpolated_color(&graph->output->text, &neutral_colors, 0);
}

// The shade is a hash of the name, so a function has the same color everywhere.
static void append_frame_color(const struct flame_graph *graph, const struct flame_box *box)
{
    constexpr int SHADE_COUNT = 64;
    const struct module *module = get_node_module(&graph->tree, box->node);
    const struct color_range *range = module && module_is_kernel_code(module) ? &kernel_colors : &program_colors;
    if (box->node == AGGREGATE_ROOT || graph->tree.nodes.rows[box->node].level)
        range = &neutral_colors;
    append_interpolated_color(&graph->output->text, range,
                              (double)(hash_string(box->label) % SHADE_COUNT) / SHADE_COUNT);
}

static void append_box(const struct flame_graph *graph, enum diff_side side, const struct flame_box *box, size_t y)
{
    struct strbuf *out = &graph->output->text;
    double scale = GRAPH_WIDTH / (double)MAX(graph->full_weight, 1);
    double x = MARGIN + (double)box->start * scale, width = (double)box->weight * scale;
    size_t available_width = (size_t)fmax((width - 2 * LABEL_INSET) / CHARACTER_WIDTH, 0);
    strbuf_append(out, "<g>");
    append_tooltip(graph, side, box);
    strbuf_appendf(out, "<rect x=\"%.4f\" y=\"%zu\" width=\"%.4f\" height=\"%d\" fill=\"", x, y, width, ROW_HEIGHT - 1);
    if (report_context_is_diff(graph->context))
        append_diff_color(graph, box->node);
    else
        append_frame_color(graph, box);
    strbuf_appendf(out, "\"/><text x=\"%.1f\" y=\"%zu\">", x + LABEL_INSET, y + BASELINE);
    if (available_width >= MIN(printable_get_width(box->label), MIN_LABEL_WIDTH))
        append_escaped_xml(out, box->label, available_width);
    strbuf_append(out, "</text></g>\n");
}

static size_t get_graph_height(const struct flame_layout *layout)
{
    return CAPTION_HEIGHT + ((size_t)ARRAY_LAST(&layout->boxes).depth + 1) * ROW_HEIGHT;
}

static void append_caption(const struct flame_graph *graph, enum diff_side side, size_t y)
{
    struct strbuf *out = &graph->output->text;
    size_t omitted_count = graph->omitted_counts[side];
    strbuf_appendf(out, "<text class=\"caption\" x=\"%d\" y=\"%zu\">", MARGIN, y);
    if (report_context_is_diff(graph->context))
        strbuf_append(out, side == DIFF_TARGET ? "New: " : "Old: ");
    append_escaped_xml(out, graph->context->profile_set.profiles[side]->name, CAPTION_NAME_WIDTH);
    strbuf_append(out, ", ");
    append_weight(graph, get_total_weight(graph, AGGREGATE_ROOT, side));
    if (graph->context->subset.is_filtered)
        strbuf_append(out, " after filters");
    if (side == DIFF_BASELINE && graph->context->options->diff.normalizes)
        strbuf_append(out, ", scaled to the new total");
    if (omitted_count)
        strbuf_appendf(out, "; not drawn: %zu frame%s under %g%% of the width", omitted_count,
                       get_plural_suffix(omitted_count), 100.0 / MIN_WIDTH_DIVISOR);
    strbuf_append(out, "</text>\n");
}

static void append_graph(const struct flame_graph *graph, enum diff_side side, size_t top)
{
    const struct flame_layout *layout = &graph->layouts[side];
    size_t root_y = top + CAPTION_HEIGHT;
    append_caption(graph, side, top + CAPTION_HEIGHT - MARGIN);
    strbuf_append(&graph->output->text, "<g class=\"graph\">\n");
    for (size_t i = 0; i < layout->boxes.count && output_flush(graph->output); i++)
        append_box(graph, side, &layout->boxes.items[i], root_y + (size_t)layout->boxes.items[i].depth * ROW_HEIGHT);
    strbuf_append(&graph->output->text, "</g>\n");
}

static void append_header(const struct flame_graph *graph, size_t height)
{
    struct strbuf *out = &graph->output->text;
    strbuf_appendf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" "
        "height=\"%zu\" viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"11\" fill=\"#1c1b19\">\n",
        PAGE_WIDTH, height, PAGE_WIDTH, height);
    strbuf_append(
        out, "<style>.caption, .verdict { font-weight: bold } .graph g, #search { cursor: pointer } "
             ".graph rect { stroke: #fff; stroke-width: 0.25 } .graph g:hover rect { stroke: #000; stroke-width: 1 } "
             ".match rect { fill: #d9a0f5 }</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    strbuf_appendf(out, "<text x=\"%d\" y=\"24\" font-size=\"16\" font-weight=\"bold\">", MARGIN);
    append_escaped_xml(out, get_weight_title(graph->context), CAPTION_NAME_WIDTH);
    strbuf_appendf(out, "</text>\n<text x=\"%d\" y=\"42\">Each frame is under its caller. %s</text>\n", MARGIN,
                   report_context_is_diff(graph->context)
                       ? "Red grew, blue shrank, and grey is within sampling noise. The old result is further down."
                       : "The kernel's frames are blue.");
    for (size_t i = 0; i < graph->diff_summary_lines.count; i++) {
        strbuf_appendf(out, "<text class=\"verdict\" x=\"%d\" y=\"%zu\">", MARGIN,
                       HEADER_HEIGHT + BASELINE + i * ROW_HEIGHT);
        append_escaped_xml(out, graph->diff_summary_lines.items[i], NAME_WIDTH);
        strbuf_append(out, "</text>\n");
    }
    strbuf_appendf(out, "<text id=\"search\" x=\"%d\" y=\"24\" text-anchor=\"end\"/>\n", PAGE_WIDTH - MARGIN);
    strbuf_appendf(out, "<text id=\"matched\" x=\"%d\" y=\"42\" text-anchor=\"end\"/>\n", PAGE_WIDTH - MARGIN);
}

static void flame_graph_release(struct flame_graph *graph)
{
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++)
        flame_layout_release(&graph->layouts[side]);
    aggregate_release(&graph->tree);
    free(graph->is_significant);
    array_cleanup(&graph->diff_summary_lines);
    diff_summary_release(&graph->diff_summary);
}

[[nodiscard]] static struct error *write_svg_profile(struct report_context *context, struct output *output)
{
    size_t side_count = report_context_is_diff(context) ? DIFF_SIDE_COUNT : 1;
    SCOPED_VALUE(flame_graph) struct flame_graph graph = {.context = context, .output = output};
    TRY(report_context_query_stacks(context, context->grouping, &graph.tree));
    if (report_context_is_diff(context))
        TRY(compute_diff(&graph));
    for (enum diff_side side = 0; side < side_count; side++)
        graph.full_weight = MAX(graph.full_weight, get_total_weight(&graph, AGGREGATE_ROOT, side));
    size_t top = HEADER_HEIGHT + graph.diff_summary_lines.count * ROW_HEIGHT, height = top + MARGIN;
    for (enum diff_side side = 0; side < side_count; side++) {
        struct flame_options layout_options = {.zoomed_node = AGGREGATE_ROOT,
                                               .sum_index = side,
                                               .counts_samples = context->options->show_as == SHOW_SAMPLES,
                                               .min_weight = graph.full_weight / MIN_WIDTH_DIVISOR,
                                               .sibling_order = FLAME_BY_LABEL};
        graph.layouts[side] = flame_layout_create(&graph.tree, &layout_options);
        graph.omitted_counts[side] = flame_count_omitted_nodes(&graph.tree, &layout_options);
        height += get_graph_height(&graph.layouts[side]);
    }
    append_header(&graph, height);
    for (enum diff_side side = 0; side < side_count; side++) {
        append_graph(&graph, side, top);
        top += get_graph_height(&graph.layouts[side]);
    }
    strbuf_appendf(&output->text, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_js);
    return nullptr;
}

const struct output_format svg_format = {
    .name = "svg",
    .write_profile = write_svg_profile,
    .capabilities = SAMPLE_CAPABILITIES | CAN_GROUP | CAN_COMPARE,
    .scales_baseline = true,
};
