#include "finalize/symbolize/symbolizer.h"

#include "finalize/symbolize/job.h"
#include "finalize/symbolize/object_format.h"
#include "finalize/symbolize/symbol_status.h"
#include "schema/model/frame_copier.h"
#include "schema/model/loops.h"
#include "schema/model/merge.h"

#include <inttypes.h>

// Modules with equal keys share a job, so that a file is read once however many recordings mapped it.
struct job_key {
    const void *source, *second_source;
    uint64_t kind;
    struct symbol_job job;
};

// Which host's process a JIT list was first used for.
struct map_owner {
    const char *path;
    const char *host;
    bool is_shared;
};

// Each pass uses the next symbol source of each module, for the addresses that earlier passes left unresolved.
struct pass_state {
    enum job_goal goal;
    size_t pass_index;
    bool *is_named; // For each location.
    ID_TABLE(struct map_owner, host) map_owners;
};

struct job_plan {
    struct pass_state *pass; // nullptr for the symbols that came with a recording.
    enum job_goal goal;
    struct symbolizer *symbolizer;
    struct profile *profile;
    ID_TABLE(struct job_key, job) jobs;
    uint32_t *job_by_module;
};

static void assign_job(struct job_plan *plan, uint32_t module, const void *source, const void *second_source,
                       struct symbol_job job)
{
    job.goal = plan->goal;
    job.locator = plan->symbolizer->locator;
    job.limits = &plan->symbolizer->limits;
    job.profile = plan->profile;
    uint32_t id = plan->job_by_module[module] =
        ID_INTERN(&plan->jobs, &(struct job_key){source, second_source, job.kind, job});
    ARRAY_PUSH(&plan->jobs.rows[id].job.modules, module);
}

static bool translate_job_address(const struct symbol_job *job, const struct module *module, uint64_t offset,
                                  uint64_t *address)
{
    *address = offset;
    if (job->kind == JOB_EMBEDDED_SYMBOLS) {
        const struct raw_symbol_file *file = job->embedded_symbols;
        *address += file->text_address - (file->text_offset == UINT64_MAX ? module->text_start : file->text_offset);
    }
    if (job->kind != JOB_OBJECT_FILE || module_is_kernel_code(module))
        return true;
    if (job->goal == GOAL_DATA)
        return translate_data_offset(module, module_files_get_primary(job->files), offset, address);
    return get_object_format(module)->translate_offset(module, module_files_get_primary(job->files), offset, address);
}

static int compare_by_module(const void *left, const void *right)
{
    const struct lookup *a = left, *b = right;
    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->address, b->address);
}

static bool matches_goal(enum job_goal goal, const struct location *location)
{
    if (goal == GOAL_LOOPS)
        return !location->is_data && location->frame != NO_ID && location->loop_frame == NO_ID;
    return location->is_data == (goal == GOAL_DATA);
}

static void add_lookups(struct job_plan *plan)
{
    const struct profile *profile = plan->profile;
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.rows[id];
        uint32_t job_id = plan->job_by_module[location->module];
        if (job_id == NO_ID || !matches_goal(plan->goal, location) || (plan->pass && plan->pass->is_named[id]))
            continue;
        struct symbol_job *job = &plan->jobs.rows[job_id].job;
        struct lookup lookup = {
            .location = id, .module = location->module, .frame = NO_ID, .is_return = location->is_return};
        // A return address may belong to the next line, or to the next function.
        if (translate_job_address(job, &profile->modules.rows[location->module], location->offset - location->is_return,
                                  &lookup.address))
            ARRAY_PUSH(&job->lookups, lookup);
    }
    for (uint32_t id = 0; id < plan->jobs.count; id++) {
        struct symbol_job *job = &plan->jobs.rows[id].job;
        bool is_kallsyms = job->kind == JOB_KALLSYMS || job->kind == JOB_EMBEDDED_KALLSYMS;
        ARRAY_SORT_BY_FIRST(&job->lookups);
        if (is_kallsyms && job->modules.count > 1)
            ARRAY_SORT(&job->lookups, compare_by_module);
    }
}

static void record_outcome(struct job_plan *plan, uint32_t id, const struct module_outcome *outcome)
{
    const struct module *module = &plan->profile->modules.rows[id];
    struct symbol_origin source = describe_symbol_status(module, outcome, &plan->symbolizer->strings);
    // A later source that adds nothing must not replace the description of why the likeliest one failed.
    if (plan->pass->pass_index && outcome->max_level == LEVEL_NONE)
        return;
    if (module->symbols.verification)
        profile_upgrade_symbol_origin(plan->profile, id, &source);
    else
        profile_set_symbol_origin(plan->profile, id, source);
}

static struct map_owner *intern_map_owner(struct job_plan *plan, const struct symbol_map *symbol_map, const char *host)
{
    return ID_ROW(&plan->pass->map_owners,
                  &(struct map_owner){string_pool_add(&plan->symbolizer->strings, symbol_map->path), host, false});
}

// `lookups` are all of one module.
static void apply_to_module(struct job_plan *plan, const struct symbol_job *job, uint32_t module,
                            struct lookup *lookups, size_t count, struct module_outcome outcome)
{
    outcome.min_level = LEVEL_DEBUG_INFO;
    if (outcome.symbolization && !outcome.symbolization->rejects_file) {
        SCOPED_VALUE(frame_copier)
        struct frame_copier copier = frame_copier_create(plan->profile, &outcome.symbolization->tables);
        for (const struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
            struct location *location = &plan->profile->locations.rows[lookup->location];
            struct location candidate = {.address = lookup->address + location->is_return,
                                         .frame = lookup->frame,
                                         .loop_frame = NO_ID,
                                         .level = lookup->level};
            if (location->level == LEVEL_NONE)
                location->address = candidate.address;
            frame_copier_upgrade_location(&copier, lookup->location, &candidate);
            if (plan->pass)
                plan->pass->is_named[lookup->location] = lookup->level >= LEVEL_SYMBOLS;
            outcome.min_level = MIN(outcome.min_level, lookup->level);
            outcome.max_level = MAX(outcome.max_level, lookup->level);
        }
        ARRAY_EACH(file, &outcome.symbolization->split_files) {
            struct string_pool *strings = &plan->symbolizer->strings;
            struct used_split_file used_file = {string_pool_add(strings, plan->profile->modules.rows[module].identity),
                                                {file->unit_id, string_pool_add(strings, file->path)}};
            ARRAY_PUSH(&plan->symbolizer->split_files, used_file);
        }
    }
    if (plan->goal == GOAL_DATA) // A module's symbol origin describes its code only.
        return;
    if (plan->pass && job->files) {
        outcome.symbol_map = job->symbol_map;
        outcome.is_map_shared = job->kind == JOB_JIT_MAP && intern_map_owner(plan, job->symbol_map, "")->is_shared;
        outcome.files = locator_find_files(plan->symbolizer->locator, &plan->profile->modules.rows[module]);
        record_outcome(plan, module, &outcome);
    } else if (outcome.max_level > LEVEL_NONE && !plan->profile->modules.rows[module].symbols.verification) {
        struct symbol_origin origin = {.verification = VERIFIED_RECORDED, .binary_file = "the recording"};
        if (job->kind == JOB_EMBEDDED_SYMBOLS) { // A jitdump may be truncated.
            origin.problem_kind = outcome.symbolization->problem_kind;
            origin.problem = outcome.symbolization->problem;
        }
        profile_set_symbol_origin(plan->profile, module, origin);
    }
}

// Loops that come with poorer names than a location has are of no use, since both frame chains must agree.
static void apply_loops(struct job_plan *plan, const struct lookup *lookups, size_t count,
                        const struct symbolization *symbolization)
{
    SCOPED_VALUE(frame_copier) struct frame_copier copier = frame_copier_create(plan->profile, &symbolization->tables);
    for (const struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
        struct location *location = &plan->profile->locations.rows[lookup->location];
        if (lookup->is_examined && lookup->frame == NO_ID)
            location->loop_frame = location->frame;
        else if (lookup->is_examined && lookup->level >= location->level)
            location->loop_frame = frame_copier_copy_frame(&copier, lookup->frame, location->module);
    }
}

static void apply_job_result(struct job_plan *plan, struct symbol_job *job, struct module_outcome outcome)
{
    if (job->modules.count > 1)
        ARRAY_SORT(&job->lookups, compare_by_module);
    ARRAY_RESERVE(&job->lookups, 1);
    size_t first = 0;
    ARRAY_EACH(module, &job->modules) {
        size_t end = first;
        while (end < job->lookups.count && job->lookups.items[end].module == *module)
            end++;
        if (plan->goal != GOAL_LOOPS)
            apply_to_module(plan, job, *module, job->lookups.items + first, end - first, outcome);
        else if (outcome.symbolization)
            apply_loops(plan, job->lookups.items + first, end - first, outcome.symbolization);
        else if (plan->symbolizer->console)
            console_log(plan->symbolizer->console, MESSAGE_WARNING, "%s has no loops, since the search for them %s",
                        plan->profile->modules.rows[*module].name, outcome.failure);
        first = end;
    }
}

// The longest jobs start first, so that the last to finish is a short one.
static int compare_tasks(const void *left, const void *right)
{
    const struct symbol_job *a = ((const struct worker_task *)left)->context,
                            *b = ((const struct worker_task *)right)->context;
    return a->lookups.count != b->lookups.count ? COMPARE(b->lookups.count, a->lookups.count) : COMPARE(a, b);
}

static int compare_contexts(const void *left, const void *right)
{
    return COMPARE(((const struct worker_task *)left)->context, ((const struct worker_task *)right)->context);
}

typedef ARRAY(struct worker_task) worker_tasks;

// Leaves in `tasks` the jobs that are worth another try without DWARF.
static void run_worker_round(struct job_plan *plan, worker_tasks *tasks)
{
    ARRAY_SORT(tasks, compare_tasks);
    workers_run(tasks->items, tasks->count, &plan->symbolizer->limits, plan->symbolizer->console, "resolving symbols");
    ARRAY_SORT(tasks, compare_contexts);
    size_t retry_count = 0;
    for (size_t i = 0; i < tasks->count; i++) {
        struct worker_task task = tasks->items[i];
        struct symbol_job *job = task.context;
        SCOPED_VALUE(symbolization)
        struct symbolization symbolization = {.lookups = job->lookups.items, .lookup_count = job->lookups.count};
        bool has_valid_reply = !*task.failure && symbolization_decode(&symbolization, &task.reply);
        const char *failure = job->first_failure;
        strbuf_release(&task.reply);
        if (!has_valid_reply && !failure)
            failure =
                string_pool_add(&plan->symbolizer->strings, *task.failure ? task.failure : "gave a garbled answer");
        if (!has_valid_reply && job->kind == JOB_OBJECT_FILE && !job->first_failure) {
            job->first_failure = failure;
            tasks->items[retry_count++] = (struct worker_task){.run = symbol_job_run, .context = job};
        } else {
            apply_job_result(plan, job,
                             (struct module_outcome){.symbolization = has_valid_reply ? &symbolization : nullptr,
                                                     .failure = failure});
        }
    }
    tasks->count = retry_count;
}

static void run_symbol_jobs(struct job_plan *plan)
{
    SCOPED(array) worker_tasks tasks = {};
    if (plan->jobs.count)
        add_lookups(plan);
    for (uint32_t id = 0; id < plan->jobs.count; id++)
        ARRAY_PUSH(&tasks, (struct worker_task){.run = symbol_job_run, .context = &plan->jobs.rows[id].job});
    while (tasks.count)
        run_worker_round(plan, &tasks);
    for (uint32_t id = 0; id < plan->jobs.count; id++) {
        free(plan->jobs.rows[id].job.lookups.items);
        free(plan->jobs.rows[id].job.modules.items);
    }
    id_table_release(&plan->jobs.table);
    free(plan->job_by_module);
}

// Kernels with one load address have the same results, so one job serves them. All modules share another.
static const char *make_kernel_key(struct job_plan *plan, const struct module *module, enum verification verification,
                                   const char *path)
{
    struct module kernel =
        module->kind == MODULE_KERNEL ? *module : (struct module){.path = "module", .kernel_release = ""};
    return string_pool_format(&plan->symbolizer->strings, "%d %" PRIx64 " %" PRIx64 " %s %s %s", verification,
                              kernel.load_address, kernel.text_end, kernel.path, kernel.kernel_release, path);
}

static void plan_symbol_map(struct job_plan *plan, uint32_t id, const struct module_files *files,
                            const struct symbol_map *symbol_map)
{
    const struct module *module = &plan->profile->modules.rows[id];
    if (module_is_kernel_code(module)) {
        assign_job(plan, id, make_kernel_key(plan, module, symbol_map->verification, symbol_map->path), nullptr,
                   (struct symbol_job){.kind = JOB_KALLSYMS, .files = files, .symbol_map = symbol_map});
        return;
    }
    struct map_owner *owner = intern_map_owner(plan, symbol_map, module->host);
    owner->is_shared |= owner->host != module->host;
    assign_job(plan, id, owner->path, symbol_map->is_guessed ? symbol_map : nullptr,
               (struct symbol_job){.kind = JOB_JIT_MAP, .files = files, .symbol_map = symbol_map});
}

static void plan_file(struct job_plan *plan, uint32_t id, const struct module_files *files)
{
    const struct module *module = &plan->profile->modules.rows[id];
    const void *source = module_is_kernel_code(module)
                             ? (const void *)make_kernel_key(plan, module, files->verification_result.verification, "")
                             : files->binary;
    assign_job(plan, id, source, files->debug, (struct symbol_job){.kind = JOB_OBJECT_FILE, .files = files});
}

static bool has_file(const struct module *module, const struct module_files *files)
{
    return files->debug || (files->binary && !module_is_kernel_code(module));
}

static void plan_module(struct job_plan *plan, uint32_t id)
{
    const struct module *module = &plan->profile->modules.rows[id];
    const struct module_files *files = locator_find_files(plan->symbolizer->locator, module);
    size_t pass_index = plan->pass->pass_index,
           file_pass_index = has_file(module, files) ? files->has_priority_map : SIZE_MAX;
    size_t map_index = pass_index > file_pass_index ? pass_index - 1 : pass_index;
    if (pass_index == file_pass_index)
        plan_file(plan, id, files);
    else if (map_index < files->symbol_map_count)
        plan_symbol_map(plan, id, files, &files->symbol_maps[map_index]);
    else if (pass_index == 0 && module->kind == MODULE_BPF)
        assign_job(plan, id, module, nullptr, (struct symbol_job){.kind = JOB_MAPPING_NAME});
    else if (pass_index == 0 && plan->goal == GOAL_CODE)
        record_outcome(plan, id, &(struct module_outcome){.files = files});
}

static bool needs_symbolization(const struct symbolizer *symbolizer, const struct pass_state *pass,
                                const struct profile *profile, uint32_t location)
{
    const struct location *row = &profile->locations.rows[location];
    uint32_t level = row->level;
    if (!matches_goal(pass->goal, row))
        return false;
    if (row->is_data)
        return level < LEVEL_SYMBOLS && module_traits[profile->modules.rows[row->module].kind].has_named_data;
    if (pass->pass_index)
        return level < LEVEL_SYMBOLS;
    return symbolizer->resymbolizes_all || level < LEVEL_DEBUG_INFO;
}

// Returns whether any module had a source left.
static bool run_symbolization_pass(struct symbolizer *symbolizer, struct profile *profile, struct pass_state *pass)
{
    struct job_plan plan = {.pass = pass,
                            .goal = pass->goal,
                            .symbolizer = symbolizer,
                            .profile = profile,
                            .job_by_module = id_map_create(profile->modules.count)};
    SCOPED(memory) bool *is_required = NEW_ARRAY(bool, profile->modules.count);
    for (uint32_t id = 0; id < profile->locations.count; id++)
        is_required[profile->locations.rows[id].module] |= needs_symbolization(symbolizer, pass, profile, id);
    for (uint32_t id = 0; id < profile->modules.count; id++)
        if (is_required[id] && module_traits[profile->modules.rows[id].kind].is_symbolized_from_files)
            plan_module(&plan, id);
    bool has_jobs = plan.jobs.count;
    run_symbol_jobs(&plan);
    return has_jobs;
}

static void run_symbolization_passes(struct symbolizer *symbolizer, struct profile *profile, enum job_goal goal)
{
    struct pass_state pass = {.goal = goal, .is_named = NEW_ARRAY(bool, profile->locations.count)};
    while (run_symbolization_pass(symbolizer, profile, &pass))
        pass.pass_index++;
    free(pass.is_named);
    id_table_release(&pass.map_owners.table);
}

static bool has_data(const struct profile *profile)
{
    for (uint32_t id = 0; id < profile->locations.count; id++)
        if (profile->locations.rows[id].is_data)
            return true;
    return false;
}

static void find_loops(struct symbolizer *symbolizer, struct profile *profile)
{
    struct job_plan plan = {.goal = GOAL_LOOPS,
                            .symbolizer = symbolizer,
                            .profile = profile,
                            .job_by_module = id_map_create(profile->modules.count)};
    SCOPED(memory) bool *is_required = NEW_ARRAY(bool, profile->modules.count);
    for (uint32_t id = 0; id < profile->locations.count; id++)
        is_required[profile->locations.rows[id].module] |= matches_goal(GOAL_LOOPS, &profile->locations.rows[id]);
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        const struct module *module = &profile->modules.rows[id];
        const struct module_files *files =
            is_required[id] && get_object_format(module) ? locator_find_files(symbolizer->locator, module) : nullptr;
        if (files && has_file(module, files))
            plan_file(&plan, id, files);
    }
    run_symbol_jobs(&plan);
    profile_set_loops_searched(profile);
}

void symbolizer_run(struct symbolizer *symbolizer, struct profile *profile)
{
    locator_register_profile(symbolizer->locator, profile);
    run_symbolization_passes(symbolizer, profile, GOAL_CODE);
    if (has_data(profile))
        run_symbolization_passes(symbolizer, profile, GOAL_DATA);
    if (symbolizer->finds_loops || profile_has_any_loop_search(profile))
        find_loops(symbolizer, profile);
}

void symbolizer_clear_unverified_names(struct symbolizer *symbolizer, struct profile *profile)
{
    SCOPED(memory) bool *is_cleared = NEW_ARRAY(bool, profile->modules.count);
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        struct module module_copy = profile->modules.rows[id];
        module_copy.symbols.file_build_id = "";
        module_copy.symbols.code_hash = 0;
        is_cleared[id] = module_copy.symbols.verification == VERIFIED_BY_SHAPE &&
                         locator_find_files(symbolizer->locator, &module_copy)->binary;
        if (is_cleared[id])
            profile_set_symbol_origin(profile, id, (struct symbol_origin){});
    }
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        struct location *location = &profile->locations.rows[id];
        if (is_cleared[location->module])
            *location = location_strip_symbols(location, location->module);
    }
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void symbolizer_apply_embedded_symbols(struct symbolizer *symbolizer, struct profile *profile,
                                       const struct recording *recording, const uint32_t *modules, size_t count)
{
    struct job_plan plan = {
        .symbolizer = symbolizer, .profile = profile, .job_by_module = id_map_create(profile->modules.count)};
    SCOPED(array) id_list sorted_modules = {};
    for (size_t i = 0; i < count; i++)
        if (modules[i] != NO_ID)
            ARRAY_PUSH(&sorted_modules, modules[i]);
    ARRAY_SORT(&sorted_modules, compare_ids);
    ARRAY_EACH(id, &sorted_modules) {
        const struct module *module = &profile->modules.rows[*id];
        bool is_kernel = module_is_kernel_code(module);
        if (is_kernel && recording->kallsyms.length)
            assign_job(&plan, *id, module->kind == MODULE_KERNEL ? module : nullptr, nullptr,
                       (struct symbol_job){.kind = JOB_EMBEDDED_KALLSYMS, .recording = recording});
        ARRAY_EACH(file, &recording->symbol_files) {
            bool is_matching_file = module->kind == MODULE_KERNEL ? string_equals(file->path, "[kernel.kallsyms]")
                                                                  : string_equals(file->path, module->path);
            if (is_matching_file && plan.job_by_module[*id] == NO_ID && module->kind != MODULE_ANONYMOUS)
                assign_job(&plan, *id, file, nullptr,
                           (struct symbol_job){.kind = JOB_EMBEDDED_SYMBOLS, .embedded_symbols = file});
        }
    }
    run_symbol_jobs(&plan);
    if (!recording->kallsyms.length || !has_data(profile))
        return;
    plan = (struct job_plan){.goal = GOAL_DATA,
                             .symbolizer = symbolizer,
                             .profile = profile,
                             .job_by_module = id_map_create(profile->modules.count)};
    ARRAY_EACH(id, &sorted_modules)
        if (profile->modules.rows[*id].kind == MODULE_KERNEL)
            assign_job(&plan, *id, &profile->modules.rows[*id], nullptr,
                       (struct symbol_job){.kind = JOB_EMBEDDED_KALLSYMS, .recording = recording});
    run_symbol_jobs(&plan);
}

void symbolizer_release(struct symbolizer *symbolizer)
{
    debug_file_locator_destroy(symbolizer->locator);
    free(symbolizer->split_files.items);
    string_pool_release(&symbolizer->strings);
}
