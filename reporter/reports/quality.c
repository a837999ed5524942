// modules and diagnostics: the symbol source of each module, and the data that was lost, inferred or skipped.
#include "reporter/reports/reports.h"

#include "schema/model/findings.h"
#include "schema/model/shared_code.h"

static const char *const level_names[LEVEL_COUNT] = {"none", "function bounds", "symbols", "symbols and lines",
                                                     "debug info"};
static const char *const verification_names[VERIFICATION_COUNT] = {"none",     "unverified", "inode",
                                                                   "build id", "recorded",   "checksum"};

[[nodiscard]] static struct error *build_modules_report(struct report_context *context, struct document *document)
{
    static const struct column columns[] = {
        {"Module", COLUMN_GROUP, COLUMN_TRUNCATE_END},
        {"Samples", COLUMN_METRIC, 0},
        {"Share", COLUMN_METRIC, 0},
        {"Symbols", COLUMN_DETAIL, 0},
        {"Verification", COLUMN_DETAIL, 0},
        {"Module Path", COLUMN_DETAIL, COLUMN_PROSE},
        {"Build ID", COLUMN_DETAIL, COLUMN_PROSE},
        {"File Used", COLUMN_DETAIL, COLUMN_PROSE},
        {"Debug File", COLUMN_DETAIL, COLUMN_PROSE},
        {"Places Tried", COLUMN_DETAIL, COLUMN_PROSE},
        {"Problem", COLUMN_DETAIL, COLUMN_PROSE},
    };
    const struct loaded_profile *loaded_profile = context->profile_set.profiles[DIFF_TARGET];
    struct table *table = &document->table;
    SCOPED(memory) uint64_t *counts = subset_count_samples_by_total(context->subset.sides);
    SCOPED_VALUE(coverage) struct coverage coverage = coverage_compute(&loaded_profile->profile, counts);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_add_column(table, columns[i].title, columns[i].role, columns[i].flags);
    for (uint32_t id = 0; id < loaded_profile->profile.modules.count; id++) {
        const struct module *module = &loaded_profile->profile.modules.rows[id];
        const struct module_coverage *module_coverage = &coverage.modules[id];
        const struct symbol_origin *source = &module->symbols;
        if (!module_coverage->is_on_a_stack || module->kind == MODULE_STACK_END ||
            (context->subset.is_filtered && !module_coverage->samples))
            continue;
        SCOPED_STRBUF(problem);
        coverage_describe_problem(&loaded_profile->profile, &coverage, id, &problem);
        describe_shared_code(&coverage, id, &(uint64_t){}, &problem);
        struct cell cells[] = {TEXT_CELL(module->name),
                               COUNT_CELL(CELL_COUNT, module_coverage->samples),
                               REAL_CELL(CELL_PERCENT, compute_percent(module_coverage->samples, coverage.samples)),
                               TEXT_CELL(level_names[module_coverage->level]),
                               TEXT_CELL(verification_names[source->verification]),
                               TEXT_CELL(module_get_display_path(module)),
                               TEXT_CELL(*module->build_id ? module->build_id : source->file_build_id),
                               TEXT_CELL(source->binary_file),
                               TEXT_CELL(source->debug_file),
                               TEXT_CELL(source->tried_paths),
                               TEXT_CELL(arena_copy_string(&table->arena, strbuf_get_string(&problem)))};
        memcpy(table_add_row(table, 0, id), cells, sizeof cells);
    }
    table_sort_by_default(table);
    return table_sort_and_limit(table, &context->options->table);
}

[[nodiscard]] static struct error *build_diagnostics_report(struct report_context *context, struct document *document)
{
    const struct loaded_profile *loaded_profile = context->profile_set.profiles[DIFF_TARGET];
    struct table *table = &document->table;
    SCOPED(memory) uint64_t *counts = subset_count_samples_by_total(context->subset.sides);
    SCOPED_VALUE(coverage) struct coverage coverage = coverage_compute(&loaded_profile->profile, counts);
    SCOPED_VALUE(findings) struct findings findings = findings_collect(&loaded_profile->profile, &coverage);
    table_add_column(table, "Kind", COLUMN_GROUP, 0);
    table_add_column(table, "Subject", COLUMN_GROUP, 0);
    table_add_column(table, "Count", COLUMN_METRIC, 0);
    table_add_column(table, "Detail", COLUMN_DETAIL, COLUMN_PROSE);
    ARRAY_EACH(finding, &findings.list) {
        if (context->subset.is_filtered && finding->is_about_module && !finding->count)
            continue;
        struct cell cells[] = {TEXT_CELL(finding->kind), TEXT_CELL(finding->subject),
                               COUNT_CELL(CELL_COUNT, finding->count),
                               TEXT_CELL(arena_copy_string(&table->arena, finding->detail))};
        memcpy(table_add_row(table, 0, 0), cells, sizeof cells);
    }
    return table_sort_and_limit(table, &context->options->table);
}

const struct report_type modules_report = {
    .name = "modules",
    .description = "each binary, and where its symbols came from",
    .build = build_modules_report,
    .capabilities = TABLE_CAPABILITIES,
};

const struct report_type diagnostics_report = {
    .name = "diagnostics",
    .description = "every loss and warning",
    .build = build_diagnostics_report,
    .capabilities = TABLE_CAPABILITIES,
    .menu = {.key = 'D', .label = "diagnostics"},
};
