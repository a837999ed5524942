#include "reporter/export/perf_stacks.h"

#include "base/cli/printable.h"
#include "reporter/export/formatting.h"

#include <inttypes.h>

// Once the runs exceed this size, a new callsite gets a run of only its own frame's line.
constexpr int RUN_BYTES_LIMIT = 32 << 20;

struct frame_line {
    uint32_t location, frame;
    const char *text;
    size_t length;
};

// The text of consecutive frames, starting at a callsite. `text` is nullptr until first use.
struct run {
    const char *text;
    uint32_t length, next_callsite;
};

struct perf_stacks {
    const struct callsite_tree *tree;
    struct arena arena;
    ID_TABLE(struct frame_line, text) lines;
    struct run *run_of_callsite;
    size_t run_bytes;
    struct strbuf scratch_text;
};

struct perf_stacks *perf_stacks_create(const struct callsite_tree *tree)
{
    struct perf_stacks *stacks = NEW(struct perf_stacks);
    stacks->tree = tree;
    stacks->run_of_callsite = NEW_ARRAY(struct run, tree->callsites.count);
    return stacks;
}

static void append_function_name(struct strbuf *out, const char *name)
{
    size_t start = out->length;
    strbuf_append_printable(out, *name ? name : "[Unknown]");
    char *printable_text = out->bytes + start, *closing_parenthesis = strchr(printable_text, ')');
    // Readers drop a frame whose name opens with a parenthesis, as "(anonymous namespace)::f" does.
    if (*printable_text == '(') {
        *printable_text = '[';
        if (closing_parenthesis)
            *closing_parenthesis = ']';
    }
    // Parsers strip a trailing offset, so a name that contains "+0x" gets a dummy offset.
    if (strstr(name, "+0x"))
        strbuf_append(out, "+0x0");
}

static void append_module_path(struct strbuf *out, const struct module *module)
{
    static const char deleted_suffix[] = " (deleted)";
    SCOPED(memory) char *path = string_copy(module_get_path_or_name(module));
    if (string_ends_with(path, deleted_suffix))
        path[strlen(path) - strlen(deleted_suffix)] = '\0';
    strbuf_append_token(out, path, " ()");
}

static struct frame_line intern_frame_line(struct perf_stacks *stacks, const struct callsite *callsite)
{
    struct frame_line *line = ID_ROW(&stacks->lines, &(struct frame_line){callsite->location, callsite->frame});
    if (line->text)
        return *line;
    struct sample_ref sample_ref = {
        .loaded_profile = stacks->tree->loaded_profile, .location = callsite->location, .frame = callsite->frame};
    SCOPED_STRBUF(line_text);
    strbuf_appendf(&line_text, "\t%16" PRIx64 " ", sample_ref_get_location(&sample_ref)->address);
    append_function_name(&line_text, sample_ref_get_function(&sample_ref)->name);
    strbuf_append(&line_text, " (");
    append_module_path(&line_text, sample_ref_get_module(&sample_ref));
    strbuf_append(&line_text, ")\n");
    line->text = arena_copy(&stacks->arena, line_text.bytes, line_text.length);
    line->length = line_text.length;
    return *line;
}

// Creates a run for `first` and for those of its callers that have none.
static void format_run(struct perf_stacks *stacks, uint32_t first)
{
    const struct callsite *callsites = stacks->tree->callsites.items;
    struct run *runs = stacks->run_of_callsite;
    uint32_t end = first;
    strbuf_resize(&stacks->scratch_text, 0);
    for (; end != NO_ID && !runs[end].text && stacks->run_bytes < RUN_BYTES_LIMIT; end = callsites[end].caller) {
        struct frame_line line = intern_frame_line(stacks, &callsites[end]);
        strbuf_append_bytes(&stacks->scratch_text, line.text, line.length);
        runs[end].length = (uint32_t)line.length;
        stacks->run_bytes += line.length;
    }
    if (end == first) {
        struct frame_line line = intern_frame_line(stacks, &callsites[first]);
        runs[first] = (struct run){line.text, (uint32_t)line.length, callsites[first].caller};
        return;
    }
    struct run remaining_run = {arena_copy(&stacks->arena, stacks->scratch_text.bytes, stacks->scratch_text.length),
                                (uint32_t)stacks->scratch_text.length, end};
    for (uint32_t callsite = first; callsite != end; callsite = callsites[callsite].caller) {
        uint32_t line_length = runs[callsite].length;
        runs[callsite] = remaining_run;
        remaining_run.text += line_length;
        remaining_run.length -= line_length;
    }
}

void perf_stacks_prefetch_run(const struct perf_stacks *stacks, uint32_t leaf)
{
    __builtin_prefetch(&stacks->run_of_callsite[leaf]);
}

void perf_stacks_prefetch_text(const struct perf_stacks *stacks, uint32_t leaf)
{
    // The hardware prefetcher covers the rest of a longer copy.
    constexpr int CACHE_LINE_SIZE = 64;
    constexpr int PREFETCH_SIZE = 512;
    const struct run *runs = stacks->run_of_callsite;
    for (uint32_t callsite = leaf; callsite != NO_ID && runs[callsite].text; callsite = runs[callsite].next_callsite)
        for (size_t offset = 0; offset < MIN(runs[callsite].length, PREFETCH_SIZE); offset += CACHE_LINE_SIZE)
            __builtin_prefetch(runs[callsite].text + offset);
}

void perf_stacks_append(struct perf_stacks *stacks, uint32_t leaf, struct strbuf *out)
{
    for (uint32_t callsite = leaf; callsite != NO_ID; callsite = stacks->run_of_callsite[callsite].next_callsite) {
        const struct run *run = &stacks->run_of_callsite[callsite];
        if (!run->text)
            format_run(stacks, callsite);
        strbuf_append_bytes(out, run->text, run->length);
    }
}

void perf_stacks_destroy(struct perf_stacks *stacks)
{
    if (!stacks)
        return;
    arena_release(&stacks->arena);
    id_table_release(&stacks->lines.table);
    strbuf_release(&stacks->scratch_text);
    free(stacks->run_of_callsite);
    free(stacks);
}
