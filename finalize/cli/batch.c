#include "finalize/cli/batch.h"

#include "base/cursor.h"
#include "base/os/atomic_file.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "finalize/cli/manifest.h"
#include "finalize/import/result/archive.h"
#include "finalize/import/result/permissions.h"
#include "finalize/import/result/result_builder.h"
#include "schema/model/loops.h"
#include "schema/model/merge.h"
#include "schema/store/result_name.h"

#include <unistd.h>

// Each pending item keeps a scratch file open, so items are processed in groups of at most this size.
constexpr int BATCH_GROUP_LIMIT = 8192;

[[nodiscard]] static struct error *import_item(struct batch_item *item)
{
    SCOPED_VALUE(result_builder) struct result_builder builder = {};
    TRY(result_builder_init(&builder, item->input_set, item->job_count));
    TRY(result_builder_add_input(&builder, item->input));
    TRY(result_builder_remove_duplicates(&builder));
    for (uint32_t id = 0; id < builder.profile.inputs.count; id++)
        builder.profile.inputs.rows[id].stamp = item->stamp;
    TRY(result_writer_finish(builder.writer, &builder.profile));
    int result_fd = result_writer_get_fd(builder.writer);
    lseek(result_fd, 0, SEEK_SET);
    return file_copy(result_fd, "a scratch file", item->scratch_fd,
                     "a scratch file (choose another directory with -temp-dir)");
}

// Copies the symbols of the previous result, since a binary may have been deleted after that was written.
static void copy_previous_symbols(struct result_builder *builder, const char *directory)
{
    SCOPED_VALUE(profile) struct profile previous_profile = {};
    SCOPED(memory) char *path = path_join(directory, RESULT_FILE_NAME);
    if (!batch_load_previous_result(directory, &previous_profile))
        return;
    profile_import_symbols(&builder->profile, &previous_profile);
    file_access_restrict(&builder->access, path);
}

[[nodiscard]] static struct error *publish_item(struct batch_item *item)
{
    SCOPED_VALUE(result_builder) struct result_builder builder = {};
    SCOPED(result) struct result *imported_result = nullptr;
    install_temp_file_signal_handlers();
    TRY(result_builder_init(&builder, item->input_set, 1));
    TRY(result_open_scratch(item->scratch_fd, &imported_result));
    TRY(result_builder_add_result(&builder, imported_result));
    restrict_access_to_input(&builder.access, item->input);
    profile_import_symbols(&builder.profile, item->symbolized_profile);
    if (settings_is_loop_search_enabled(item->input_set->settings))
        profile_set_loops_searched(&builder.profile);
    if (!item->input_set->settings->force)
        copy_previous_symbols(&builder, item->output_directory);
    for (uint32_t id = 0; id < builder.profile.inputs.count; id++)
        result_builder_record_pending_files(&builder, &builder.profile.inputs.rows[id], item->input);
    item->stats = compute_result_stats(&builder.profile);
    TRY(directory_create(item->output_directory));
    return result_builder_publish(&builder, item->output_directory, item->may_replace ? REPLACE_ANY : REPLACE_NOTHING);
}

// A reply is a struct result_stats, followed by the error message if the step failed.
static void run_step_and_reply(struct batch_item *item, struct error *(*step)(struct batch_item *),
                               struct strbuf *reply)
{
    item->input_set->console->is_quiet = true;
    SCOPED(error) struct error *err = step(item);
    strbuf_append_bytes(reply, &item->stats, sizeof item->stats);
    strbuf_append(reply, err ? err->message : "");
}

static void run_import(void *item, struct strbuf *reply)
{
    run_step_and_reply(item, import_item, reply);
}

static void run_publish(void *item, struct strbuf *reply)
{
    run_step_and_reply(item, publish_item, reply);
}

static void mark_item_failed(struct batch_item *item, struct error *err)
{
    item->status = ITEM_FAILED;
    item->stats = (struct result_stats){};
    item->error_message = arena_copy_string(&item->input_set->list.arena, err->message);
    console_report_error(item->input_set->console, err);
}

typedef ARRAY(struct batch_item *) batch_group;

static void run_step(const batch_group *items, void (*run)(void *, struct strbuf *), struct input_set *input_set,
                     const char *stage)
{
    SCOPED(array) ARRAY(struct worker_task) tasks = {};
    ARRAY_EACH(item, items)
        if ((*item)->status == ITEM_PENDING)
            ARRAY_PUSH(&tasks, (struct worker_task){.run = run, .context = *item});
    workers_run(tasks.items, tasks.count, &(struct worker_limits){.job_count = input_set->settings->job_count},
                input_set->console, stage);
    ARRAY_EACH(task, &tasks) {
        struct batch_item *item = task->context;
        if (*task->failure || task->reply.length < sizeof item->stats)
            mark_item_failed(item, error_new("finalizing %s %s", item->name, task->failure));
        else if (task->reply.length > sizeof item->stats)
            mark_item_failed(item, error_new("%s", task->reply.bytes + sizeof item->stats));
        else
            memcpy(&item->stats, task->reply.bytes, sizeof item->stats);
        strbuf_release(&task->reply);
    }
}

// Merges the item's modules and locations into `combined_profile`, with the sample counts by location and the
// diagnostics that the warnings need.
[[nodiscard]] static struct error *merge_item_code(const struct batch_item *item, struct profile *combined_profile)
{
    SCOPED(result) struct result *imported_result = nullptr;
    SCOPED_VALUE(profile) struct profile profile = {};
    SCOPED_VALUE(merge_map) struct merge_map map = {};
    TRY(result_open_scratch(item->scratch_fd, &imported_result));
    TRY(result_load(imported_result, &profile));
    profile_merge_code(combined_profile, &profile, &map);
    for (uint32_t id = 0; id < profile.totals.count; id++) {
        const struct total *total = &profile.totals.rows[id];
        struct stack leaf = {NO_ID, map.locations[profile.stacks.rows[total->stack].location]};
        if (!role_is_derived(profile_get_total_role(&profile, total)))
            profile_add_total(combined_profile, (struct total){.stack = ID_INTERN(&combined_profile->stacks, &leaf),
                                                               .samples = total->samples});
    }
    for (uint32_t id = 0; id < profile.diagnostics.count; id++)
        profile_add_diagnostic(combined_profile, profile.diagnostics.rows[id]);
    return nullptr;
}

static void run_group(const batch_group *items, struct input_set *input_set, struct profile *combined_profile)
{
    const struct settings *settings = input_set->settings;
    SCOPED_VALUE(profile) struct profile empty_profile = {};
    struct error *err;
    ARRAY_EACH(item, items) {
        (*item)->job_count = MAX(settings->job_count / items->count, 1);
        (*item)->symbolized_profile = settings_is_symbolization_deferred(settings) ? &empty_profile : combined_profile;
        if ((err = temp_file_create(settings->temp_dir, &(*item)->scratch_fd)))
            mark_item_failed(*item, err);
    }
    locator_build_index(input_set->symbolizer.locator);
    run_step(items, run_import, input_set, "importing");
    ARRAY_EACH(item, items)
        if ((*item)->status == ITEM_PENDING && (err = merge_item_code(*item, combined_profile)))
            mark_item_failed(*item, err);
    if (!settings_is_symbolization_deferred(settings) || settings->archive)
        symbolizer_run(&input_set->symbolizer, combined_profile);
    run_step(items, run_publish, input_set, "writing results");
    ARRAY_EACH(item, items) {
        (*item)->status = (*item)->status == ITEM_PENDING ? ITEM_FINALIZED : (*item)->status;
        (*item)->symbolized_profile = nullptr;
        descriptor_cleanup(&(*item)->scratch_fd);
    }
}

static size_t get_max_group_size(void)
{
    return MAX(MIN(descriptors_get_limit() / 4, BATCH_GROUP_LIMIT), 1);
}

static enum exit_status report_batch_outcome(const batch_items *items, const struct settings *settings,
                                             struct console *console)
{
    size_t counts[ITEM_FAILED + 1] = {};
    bool has_failed_gate = false;
    ARRAY_EACH(item, items) {
        counts[item->status]++;
        has_failed_gate |=
            item->status != ITEM_FAILED && report_failed_gates(settings, item->stats, item->output_directory, console);
    }
    console_log(console, MESSAGE_INFO, "%zu finalized, %zu up to date, %zu failed", counts[ITEM_FINALIZED],
                counts[ITEM_UP_TO_DATE], counts[ITEM_FAILED]);
    console_clear_progress(console);
    if (console_report_error(console, manifest_print(items, settings->manifest_format)) || counts[ITEM_FAILED])
        return EXIT_FAILED;
    return has_failed_gate ? EXIT_GATE : EXIT_OK;
}

enum exit_status finalize_batch(const struct settings *settings, struct console *console)
{
    SCOPED_VALUE(input_set) struct input_set input_set;
    SCOPED_VALUE(profile) struct profile combined_profile = {};
    SCOPED(array) batch_items items = {};
    SCOPED(array) batch_group pending_items = {};
    SCOPED(memory) char *pattern = result_name_resolve_path(settings->user_data_dir, settings->result_dir);
    SCOPED(memory) char *root_directory = nullptr;
    ID_APPEND(&combined_profile.events,
              &(struct event){.name = "", .family = ""}); // For the totals of merge_item_code.
    ID_APPEND(&combined_profile.contexts, &(struct context){.command = "", .labels = NO_ID});
    input_set_init(&input_set, settings, console);
    struct error *err = strstr(pattern, "@@@") ? result_name_create_next(pattern, &root_directory) : nullptr;
    root_directory = root_directory ? root_directory : TAKE(pattern);
    if (err || (err = directory_create(root_directory)))
        return console_report_error(console, err);
    ARRAY_EACH(path, &settings->inputs)
        input_set_add_path(&input_set, *path, true);
    input_set_finish(&input_set);
    if ((err = input_set_check_outputs(&input_set)))
        return console_report_error(console, err);
    batch_plan_items(&input_set, root_directory, &items);
    size_t group_size = get_max_group_size();
    ARRAY_EACH(item, &items) {
        if (item->status == ITEM_PENDING)
            ARRAY_PUSH(&pending_items, item);
        if (pending_items.count == group_size || (pending_items.count && item == &ARRAY_LAST(&items))) {
            run_group(&pending_items, &input_set, &combined_profile);
            pending_items.count = 0;
        }
    }
    log_profile_warnings(&combined_profile, console, !settings_is_symbolization_deferred(settings));
    return report_batch_outcome(&items, settings, console);
}
