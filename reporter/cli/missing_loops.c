#include "reporter/cli/missing_loops.h"

#include "schema/model/loops.h"
#include "schema/model/symbol_coverage.h"

constexpr int LISTED_MODULE_LIMIT = 3;
constexpr int WARNING_THRESHOLD_PERCENT = 1;

struct loopless_module {
    const char *name;
    const struct module *module; // The first module with this name.
    uint64_t sample_count;
};

static int compare_loopless_modules(const void *left_item, const void *right_item)
{
    const struct loopless_module *a = left_item, *b = right_item;
    return a->sample_count != b->sample_count ? COMPARE(b->sample_count, a->sample_count) : strcmp(a->name, b->name);
}

static const char *get_loop_advice(const struct profile *profile, const struct module *module)
{
    if (!profile_has_complete_loop_search(profile))
        return "run finalize -loop-mode loop-and-function -r on each of the results";
    if (module->kind == MODULE_NAMED)
        return "finalize the VTune result again";
    if (module_is_kernel_code(module))
        return "they are found only in the kernel's image, so pass the directory of its vmlinux with -search-dir";
    return "they are found in binaries for x86-64 and AArch64, so pass the directory of the profiled binaries with "
           "-search-dir";
}

void warn_about_missing_loops(const struct loaded_profile *loaded_profile, struct console *console)
{
    const struct profile *profile = &loaded_profile->profile;
    if (loaded_profile->loop_mode == LOOPS_HIDDEN || !loaded_profile->module_keys)
        return;
    SCOPED(id_table) ID_TABLE(struct loopless_module, module) loopless_modules = {};
    uint64_t total_sample_count = 0, missing_sample_count = 0;
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        const struct total *total = &profile->totals.rows[id];
        const struct location *leaf = profile_get_leaf(profile, total);
        const struct module *module = &profile->modules.rows[leaf->module];
        if (role_is_derived(profile_get_total_role(profile, total)))
            continue;
        total_sample_count += total->samples;
        // No option can add loops to a frame that the collector did not symbolize.
        bool is_unresolvable = !module_traits[module->kind].is_symbolized_from_files && leaf->level == LEVEL_NONE;
        if (leaf->loop_frame == NO_ID && !is_unresolvable) {
            ID_ROW(&loopless_modules, &(struct loopless_module){module->name, module, 0})->sample_count +=
                total->samples;
            missing_sample_count += total->samples;
        }
    }
    if (!loopless_modules.count ||
        compute_percent(missing_sample_count, total_sample_count) < WARNING_THRESHOLD_PERCENT)
        return;
    qsort(loopless_modules.rows, loopless_modules.count, sizeof *loopless_modules.rows, compare_loopless_modules);
    SCOPED_STRBUF(names);
    for (uint32_t id = 0; id < MIN(loopless_modules.count, LISTED_MODULE_LIMIT); id++)
        strbuf_append_item(&names, ", ", loopless_modules.rows[id].name);
    console_log(console, MESSAGE_WARNING, "loops are not known for %.1f%% of the samples of %s, in %s%s; %s",
                compute_percent(missing_sample_count, total_sample_count), loaded_profile->name,
                strbuf_get_string(&names), loopless_modules.count > LISTED_MODULE_LIMIT ? " and more" : "",
                get_loop_advice(profile, loopless_modules.rows->module));
}
