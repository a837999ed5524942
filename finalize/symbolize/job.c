#include "finalize/symbolize/job.h"

#include "base/os/file.h"
#include "finalize/object/jit.h"
#include "finalize/symbolize/kallsyms.h"
#include "finalize/symbolize/loops/loop_symbolizer.h"
#include "finalize/symbolize/object_format.h"

static void load_symbol_map(const struct symbol_job *job, struct symbolization *symbolization, struct strbuf *content)
{
    SCOPED(error) struct error *err = file_load(job->symbol_map->path, JIT_FILE_LIMIT, content);
    if (err)
        symbolization_set_error(symbolization, KIND_NAME(BINARY_UNREADABLE), "%s.", err->message);
    symbolization->rejects_file = err;
}

// A symbol without a size reaches to the next.
static void read_embedded_symbols(const struct raw_symbol_file *file, symbol_table *table)
{
    ARRAY_EACH(symbol, &file->symbols)
        ARRAY_PUSH(table, (struct symbol){.address = symbol->address, .size = symbol->size, .name = symbol->name});
    symbol_table_sort(table);
    ARRAY_EACH(symbol, table) {
        uint64_t next = symbol_table_find_next_start(table, symbol->address);
        if ((symbol->is_label = !symbol->size))
            symbol->size = next == UINT64_MAX ? 1 : next - symbol->address;
    }
}

// The import kept only the names of a jitdump. Its lines are read here, for the sampled code alone.
static void annotate_from_dump(const struct symbol_job *job, const struct module *module,
                               struct symbolization *symbolization)
{
    const struct module_files *files = locator_find_files(job->locator, module);
    SCOPED_STRBUF(content);
    if (!files->symbol_map_count)
        return;
    SCOPED(error) struct error *err = file_load(files->symbol_maps->path, JIT_FILE_LIMIT, &content);
    if (err)
        symbolization_set_error(symbolization, KIND_NAME(BINARY_UNREADABLE), "%s.", err->message);
    else
        jit_annotate_offsets(&content, files->symbol_maps->display_path, symbolization);
}

// Where the loads of the process's jitdump became mappings, the usual advice to record with -k mono does not apply.
static void report_unlisted_code(const struct symbol_job *job, const struct module *module,
                                 struct symbolization *symbolization)
{
    bool has_unnamed_lookup = false, has_load_times = false;
    for (size_t i = 0; i < symbolization->lookup_count; i++)
        has_unnamed_lookup |= symbolization->lookups[i].level == LEVEL_NONE;
    for (uint32_t id = 0; id < job->profile->modules.count; id++)
        has_load_times |= job->profile->modules.rows[id].kind == MODULE_JIT_DUMP &&
                          job->profile->modules.rows[id].path == module->path;
    if (has_unnamed_lookup && has_load_times)
        symbolization_set_error(symbolization, KIND_NAME(JIT_MAP_INCOMPLETE), "Some of its code is not in %s.",
                                job->symbol_map->display_path);
}

void symbol_job_run(void *context, struct strbuf *reply)
{
    const struct symbol_job *job = context;
    const struct module *module = &job->profile->modules.rows[job->modules.items[0]];
    SCOPED_VALUE(symbolization)
    struct symbolization symbolization = {
        .lookups = job->lookups.items, .lookup_count = job->lookups.count, .is_data_lookup = job->goal == GOAL_DATA};
    SCOPED(array) symbol_table table = {};
    SCOPED_STRBUF(content);
    switch (job->kind) {
    case JOB_OBJECT_FILE:
        (job->goal == GOAL_LOOPS ? symbolize_loops : get_object_format(module)->symbolize)(
            &(struct symbolize_request){job->locator, module, job->files, job->limits, job->first_failure != nullptr},
            &symbolization);
        break;
    case JOB_KALLSYMS:
        load_symbol_map(job, &symbolization, &content);
        kallsyms_symbolize(&content, job->symbol_map, job->profile, &symbolization);
        break;
    case JOB_EMBEDDED_KALLSYMS:
        strbuf_append(&content, strbuf_get_string(&job->recording->kallsyms));
        kallsyms_symbolize(&content,
                           &(struct symbol_map){.display_path = "The recording's list of kernel symbols",
                                                .verification = VERIFIED_RECORDED},
                           job->profile, &symbolization);
        break;
    case JOB_JIT_MAP:
        load_symbol_map(job, &symbolization, &content);
        jit_symbolize_addresses(&content, job->symbol_map->display_path, &symbolization);
        report_unlisted_code(job, module, &symbolization);
        break;
    case JOB_MAPPING_NAME:
        ARRAY_PUSH(&table, (struct symbol){.size = UINT64_MAX, .name = module->path});
        break;
    case JOB_EMBEDDED_SYMBOLS:
        read_embedded_symbols(job->embedded_symbols, &table);
        break;
    }
    for (size_t i = 0; table.count && i < symbolization.lookup_count; i++)
        symbolization_resolve_lookup(&symbolization, &symbolization.lookups[i], &table);
    if (job->kind == JOB_EMBEDDED_SYMBOLS && module->kind == MODULE_JIT_DUMP)
        annotate_from_dump(job, module, &symbolization);
    symbolization_encode(&symbolization, reply);
}
