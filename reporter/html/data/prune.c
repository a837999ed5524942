#include "reporter/html/data/prune.h"

#include "reporter/html/data/pack.h"

// A stack of functions, without line numbers.
struct call_path {
    uint32_t caller, function;
    uint64_t weight;
};

struct pruner {
    struct page_model *model;
    const struct ranking *functions;
    size_t function_count;
    ID_TABLE(struct call_path, weight) paths;
    uint32_t *path_of_stack;
    uint64_t *path_weights, *stack_weights; // Sorted ascending.
};

static uint32_t get_stack_function_id(const struct page_model *model, uint32_t stack)
{
    return model->lines.rows[model->stacks.rows[stack].line].function;
}

static void compute_path_weights(struct pruner *pruner)
{
    const struct page_model *model = pruner->model;
    pruner->path_of_stack = NEW_ARRAY(uint32_t, model->stacks.count);
    pruner->stack_weights = NEW_ARRAY(uint64_t, model->stacks.count);
    ID_INTERN(&pruner->paths, &(struct call_path){NO_ID, PAGE_ROOT, 0});
    for (uint32_t id = PAGE_ROOT + 1; id < model->stacks.count; id++) {
        const struct page_stack *stack = &model->stacks.rows[id];
        struct call_path path = {pruner->path_of_stack[stack->caller], get_stack_function_id(model, id), 0};
        pruner->path_of_stack[id] = ID_INTERN(&pruner->paths, &path);
        pruner->paths.rows[pruner->path_of_stack[id]].weight += stack->weight;
        pruner->stack_weights[id] = stack->weight;
    }
    pruner->path_weights = NEW_ARRAY(uint64_t, pruner->paths.count);
    for (uint32_t id = 0; id < pruner->paths.count; id++)
        pruner->path_weights[id] = pruner->paths.rows[id].weight;
    array_sort_by_first_member(pruner->stack_weights, model->stacks.count, sizeof(uint64_t));
    array_sort_by_first_member(pruner->path_weights, pruner->paths.count, sizeof(uint64_t));
}

// Returns the weight that at most `limit` of the sorted `weights` exceed.
static uint64_t get_weight_cutoff(const uint64_t *weights, size_t count, size_t limit)
{
    return count > limit ? weights[count - limit - 1] : 0;
}

static uint32_t intern_pruned_stack(struct pruned_stacks *pruned_stacks, uint32_t caller, uint32_t line)
{
    return ID_INTERN(&pruned_stacks->stacks, &(struct pruned_stack){caller, line});
}

// The pruned stack that replaces a stack of the model as a caller.
struct pruned_caller {
    uint32_t pruned_id; // If `is_dropped`, the id of the nearest retained caller.
    bool is_dropped;
};

static void prune_by_cutoff(struct pruner *pruner, uint64_t line_cutoff, uint64_t path_cutoff,
                            struct pruned_stacks *pruned_stacks)
{
    struct page_model *model = pruner->model;
    SCOPED(memory) struct pruned_caller *pruned_callers = NEW_ARRAY(struct pruned_caller, model->stacks.count);
    SCOPED(memory) bool *has_callees = NEW_ARRAY(bool, model->stacks.count);
    pruned_stacks_release(pruned_stacks);
    pruned_stacks->pruned_id_by_stack = NEW_ARRAY(uint32_t, model->stacks.count);
    pruned_stacks->has_lost_frames = NEW_ARRAY(bool, model->stacks.count);
    pruned_stacks->losses = NEW_ARRAY(uint8_t, model->functions.count);
    intern_pruned_stack(pruned_stacks, NO_ID, PAGE_ROOT);
    for (uint32_t id = PAGE_ROOT + 1; id < model->stacks.count; id++)
        has_callees[model->stacks.rows[id].caller] = true;
    for (uint32_t id = PAGE_ROOT + 1; id < model->stacks.count; id++) {
        const struct page_stack *stack = &model->stacks.rows[id];
        struct page_line line = model->lines.rows[stack->line];
        struct pruned_caller parent = pruned_callers[stack->caller];
        bool is_named = pruner->functions->position_by_id[line.function] < pruner->function_count;
        if (stack->is_sampled) {
            pruned_stacks->has_lost_frames[id] = parent.is_dropped || !is_named;
            uint32_t caller = pruned_stacks->has_lost_frames[id]
                                  ? intern_pruned_stack(pruned_stacks, parent.pruned_id, PAGE_OMITTED_FRAMES)
                                  : parent.pruned_id;
            pruned_stacks->pruned_id_by_stack[id] =
                is_named ? intern_pruned_stack(pruned_stacks, caller, stack->line) : caller;
        }
        if (!has_callees[id])
            continue;
        bool is_below_cutoff = path_cutoff && pruner->paths.rows[pruner->path_of_stack[id]].weight <= path_cutoff;
        if (parent.is_dropped || !is_named || is_below_cutoff) {
            pruned_callers[id] = (struct pruned_caller){parent.pruned_id, true};
            pruned_stacks->losses[line.function] |= LOST_FRAMES | LOST_LINES;
            continue;
        }
        if (stack->weight <= line_cutoff && line.number) {
            line.number = 0;
            pruned_stacks->losses[line.function] |= LOST_LINES;
        }
        pruned_callers[id] = (struct pruned_caller){
            intern_pruned_stack(pruned_stacks, parent.pruned_id, ID_INTERN(&model->lines, &line)), false};
    }
}

static void prune_to_limit(struct pruner *pruner, size_t stack_limit, struct pruned_stacks *pruned_stacks)
{
    size_t stack_count = pruner->model->stacks.count, line_stack_limit = stack_limit / 4, path_limit = stack_limit;
    compute_path_weights(pruner);
    do {
        prune_by_cutoff(pruner, get_weight_cutoff(pruner->stack_weights, stack_count, line_stack_limit),
                        get_weight_cutoff(pruner->path_weights, pruner->paths.count, path_limit), pruned_stacks);
        if (!path_limit)
            break;
        line_stack_limit /= 2;
        path_limit /= 2;
    } while (pruned_stacks->stacks.count > stack_limit);
}

void prune_stacks(struct page_model *model, const struct ranking *functions, size_t function_count, size_t stack_limit,
                  struct pruned_stacks *pruned_stacks)
{
    struct pruner pruner = {.model = model, .functions = functions, .function_count = function_count};
    if (model->stacks.count <= stack_limit)
        prune_by_cutoff(&pruner, 0, 0, pruned_stacks);
    else
        prune_to_limit(&pruner, stack_limit, pruned_stacks);
    id_table_release(&pruner.paths.table);
    free(pruner.path_of_stack);
    free(pruner.path_weights);
    free(pruner.stack_weights);
}

static void rank_files(const struct page_model *model, const bool *is_line_used, struct ranking *files)
{
    SCOPED(memory) bool *is_used = NEW_ARRAY(bool, model->files.count);
    for (uint32_t id = 0; id < model->lines.count; id++)
        if (is_line_used[id] && model->lines.rows[id].file != NO_ID)
            is_used[model->lines.rows[id].file] = true;
    ranking_release(files);
    for (uint32_t id = 0; id < model->files.count; id++)
        if (is_used[id])
            ranking_add(files, id, ~model->files.rows[id].weight, model->files.rows[id].key);
    ranking_sort(files, model->files.count);
}

// Returns the 1-based file number, or 0 if `line` has no file.
static uint64_t get_file_number(const struct ranking *files, const struct page_line *line)
{
    return line->file == NO_ID ? 0 : files->position_by_id[line->file] + 1;
}

static void store_lines(const struct pruned_stacks *pruned_stacks, const struct page_model *model,
                        const struct ranking *functions, struct ranking *files, struct ranking *lines, json_t *object)
{
    enum { FUNCTION_DELTA, FILE_NUMBER, LINE_NUMBER, IS_INLINED, PATH, COLUMN_COUNT };
    static const char *const names[COLUMN_COUNT] = {"lineFunctionStep", "lineFile", "lineNumber", "lineIsInlined",
                                                    "sourcePath"};
    struct strbuf columns[COLUMN_COUNT] = {};
    SCOPED(memory) bool *is_used = NEW_ARRAY(bool, model->lines.count);
    for (uint32_t id = 0; id < pruned_stacks->stacks.count; id++)
        is_used[pruned_stacks->stacks.rows[id].line] = true;
    rank_files(model, is_used, files);
    for (uint32_t id = 0; id < model->lines.count; id++) {
        const struct page_line *line = &model->lines.rows[id];
        if (is_used[id])
            ranking_add(lines, id, functions->position_by_id[line->function],
                        get_file_number(files, line) << 33 | (uint64_t)line->number << 1 | line->is_inlined);
    }
    ranking_sort(lines, model->lines.count);
    uint64_t function = 0;
    ARRAY_EACH(entry, &lines->rows) {
        pack_number(&columns[FUNCTION_DELTA], entry->major - function);
        pack_number(&columns[FILE_NUMBER], get_file_number(files, &model->lines.rows[entry->id]));
        pack_number(&columns[LINE_NUMBER], model->lines.rows[entry->id].number);
        pack_number(&columns[IS_INLINED], model->lines.rows[entry->id].is_inlined);
        function = entry->major;
    }
    pack_text(&columns[PATH], "");
    ARRAY_EACH(entry, &files->rows) {
        const struct sample_ref *sample_ref = &model->files.rows[entry->id].sample_ref;
        pack_text(&columns[PATH],
                  profile_get_file_path(&sample_ref->loaded_profile->profile, sample_ref_get_file(sample_ref)));
    }
    store_packed_columns(object, names, columns, COLUMN_COUNT);
}

struct traversal_entry {
    uint32_t stack, depth;
};

// Preorder encoding: each stack stores its line, and the number of levels to pop to reach its caller.
static void store_stacks(struct pruned_stacks *pruned_stacks, const struct ranking *lines, json_t *object)
{
    enum { POP_COUNT, LINE, COLUMN_COUNT };
    static const char *const names[COLUMN_COUNT] = {"stackRise", "stackLine"};
    struct strbuf columns[COLUMN_COUNT] = {};
    SCOPED_VALUE(ranking) struct ranking by_caller = {};
    SCOPED(array) ARRAY(struct traversal_entry) pending_stack = {};
    SCOPED(memory) uint32_t *last_callee = id_map_create(pruned_stacks->stacks.count);
    for (uint32_t id = PAGE_ROOT + 1; id < pruned_stacks->stacks.count; id++)
        ranking_add(&by_caller, id, pruned_stacks->stacks.rows[id].caller,
                    lines->position_by_id[pruned_stacks->stacks.rows[id].line]);
    ranking_sort(&by_caller, pruned_stacks->stacks.count);
    for (uint32_t index = 0; index < by_caller.rows.count; index++)
        last_callee[by_caller.rows.items[index].major] = index;
    pruned_stacks->position_by_id = id_map_create(pruned_stacks->stacks.count);
    ARRAY_PUSH(&pending_stack, (struct traversal_entry){PAGE_ROOT, 1});
    for (uint32_t position = 0, depth = 0; pending_stack.count; position++) {
        struct traversal_entry entry = pending_stack.items[--pending_stack.count];
        pruned_stacks->position_by_id[entry.stack] = position;
        pack_number(&columns[POP_COUNT], depth + 1 - entry.depth);
        pack_number(&columns[LINE], lines->position_by_id[pruned_stacks->stacks.rows[entry.stack].line]);
        depth = entry.depth;
        for (uint32_t index = last_callee[entry.stack]; index < by_caller.rows.count; index--) {
            if (by_caller.rows.items[index].major != entry.stack)
                break;
            ARRAY_PUSH(&pending_stack, (struct traversal_entry){by_caller.rows.items[index].id, depth + 1});
        }
    }
    store_packed_columns(object, names, columns, COLUMN_COUNT);
}

void pruned_stacks_store(struct pruned_stacks *pruned_stacks, const struct page_model *model,
                         const struct ranking *functions, size_t function_count, struct ranking *files, json_t *columns)
{
    SCOPED_VALUE(ranking) struct ranking lines = {};
    SCOPED_STRBUF(losses);
    store_lines(pruned_stacks, model, functions, files, &lines, columns);
    store_stacks(pruned_stacks, &lines, columns);
    for (size_t position = 0; position < function_count; position++)
        pack_number(&losses, pruned_stacks->losses[functions->rows.items[position].id]);
    store_packed_columns(columns, (const char *[]){"losses"}, &losses, 1);
}

void pruned_stacks_release(struct pruned_stacks *pruned_stacks)
{
    id_table_release(&pruned_stacks->stacks.table);
    free(pruned_stacks->pruned_id_by_stack);
    free(pruned_stacks->has_lost_frames);
    free(pruned_stacks->losses);
    free(pruned_stacks->position_by_id);
    *pruned_stacks = (struct pruned_stacks){};
}
