#include "finalize/import/import.h"

#include "base/os/file.h"
#include "base/os/parallel.h"
#include "finalize/import/import_thread.h"
#include "finalize/import/jit_mappings.h"
#include "finalize/import/profile_builder.h"
#include "finalize/import/recorded_stacks.h"
#include "finalize/import/states/states.h"
#include "finalize/import/wall_clock.h"
#include "finalize/unwind/cfi_cache.h"
#include "schema/model/tables.h"

#include <inttypes.h>
#include <stdatomic.h>

// With more threads, the single-threaded first pass dominates the run time.
constexpr int IMPORT_THREAD_LIMIT = 16;
constexpr int BATCHES_PER_THREAD = 8;
constexpr int BATCH_SIZE_LIMIT = 16;

struct read_job {
    struct import_thread import_thread;
    atomic_size_t *next_range;
    size_t batch_size;
    struct console *console; // Only one thread draws the progress.
};

// A thread claims consecutive sample ranges in batches, so that its task cache hits and its chunks cover short time
// ranges.
static void *read_sample_ranges(void *item)
{
    struct read_job *job = item;
    const struct recording *recording = job->import_thread.shared_tables->recording;
    for (size_t first_range;
         (first_range = atomic_fetch_add(job->next_range, job->batch_size)) < recording->range_count;) {
        if (job->console)
            console_show_progress(job->console, "reading samples", first_range, recording->range_count);
        for (size_t range_index = first_range; range_index < MIN(first_range + job->batch_size, recording->range_count);
             range_index++)
            recording->read_sample_range(recording->reader, range_index, &job->import_thread.sink);
    }
    import_thread_flush(&job->import_thread);
    return nullptr;
}

// The counts of unreadable samples and of unwind statuses, summed over the import threads.
struct import_stats {
    uint64_t unreadable_sample_count;
    uint64_t unwind_status_counts[UNWIND_STATUS_COUNT];
};

static struct import_stats run_import_threads(const struct importer *importer, struct recording *recording,
                                              struct shared_tables *shared_tables, struct cfi_cache *cfi_cache,
                                              struct branch_store *branches, size_t thread_count,
                                              period_histograms *histograms)
{
    struct import_thread *import_threads[IMPORT_THREAD_LIMIT];
    SCOPED(memory) struct read_job *jobs = NEW_ARRAY(struct read_job, thread_count);
    struct import_stats stats = {};
    atomic_size_t next_range = 0;
    for (size_t i = 0; i < thread_count; i++) {
        jobs[i].next_range = &next_range;
        jobs[i].batch_size =
            MAX(MIN(recording->range_count / (thread_count * BATCHES_PER_THREAD), BATCH_SIZE_LIMIT), 1);
        jobs[i].console = i + 1 == thread_count ? importer->console : nullptr;
        jobs[i].import_thread.shared_tables = shared_tables;
        jobs[i].import_thread.index = i;
        jobs[i].import_thread.branch_writer.store = branches;
        jobs[i].import_thread.unwinder =
            (struct unwinder){.address_resolver = process_tracker_make_user_resolver(shared_tables->tracker),
                              .cfi_cache = cfi_cache,
                              .is_power = recording_is_power(recording)};
        import_thread_init(import_threads[i] = &jobs[i].import_thread);
    }
    parallel_run(read_sample_ranges, jobs, thread_count, sizeof *jobs);
    if (recording->state_source)
        derive_thread_states(recording, import_threads, thread_count);
    for (struct read_job *job = jobs; job < jobs + thread_count; job++) {
        stats.unreadable_sample_count += job->import_thread.sink.unreadable_sample_count;
        for (size_t i = 0; i < UNWIND_STATUS_COUNT; i++)
            stats.unwind_status_counts[i] += job->import_thread.unwinder.status_counts[i];
        period_histograms_merge(histograms, &job->import_thread.histograms);
        import_thread_finish(&job->import_thread);
        unwinder_release(&job->import_thread.unwinder);
    }
    shared_tables_release_indexes(shared_tables);
    return stats;
}

static uint32_t add_input(struct profile *profile, const struct recording *recording,
                          const struct input *previous_input)
{
    SCOPED_STRBUF(fingerprint);
    strbuf_appendf(&fingerprint, "%016" PRIx64 "%016" PRIx64, recording->fingerprint.high, recording->fingerprint.low);
    struct input input = {.path = previous_input ? previous_input->path : recording->name,
                          .fingerprint = previous_input ? previous_input->fingerprint : fingerprint.bytes,
                          .format = recording->format,
                          .collector = recording->collector,
                          .host = recording->host,
                          .os = recording->os,
                          .architecture = recording->architecture,
                          .command_line = recording->command_line,
                          .cpu_name = recording->cpu_name,
                          .cpu_id = recording->cpu_id,
                          .cpu_frequency_hz = recording->cpu_frequency_hz,
                          .cpu_count = recording->cpu_count,
                          .core_count = recording->core_count,
                          .size = recording->size,
                          .format_version = RESULT_VERSION,
                          .charges_callers = recording->capabilities.charges_callers,
                          .has_loops = recording->capabilities.has_loops};
    // VTune traces that were archived without their result directory have no metadata.
    if (previous_input && !recording->command_line) {
        input.command_line = previous_input->command_line;
        input.collector = previous_input->collector;
        input.os = previous_input->os;
        input.cpu_count = previous_input->cpu_count;
    }
    set_wall_clock_times(&input, recording, previous_input);
    return profile_add_input(profile, input);
}

static void add_events(struct profile *profile, const struct recording *recording, uint32_t input)
{
    ARRAY_EACH(event, &recording->events)
        ID_APPEND(&profile->events, &(struct event){.name = string_pool_add(&profile->strings, event->name),
                                                    .family = string_pool_add(&profile->strings, event->family),
                                                    .input = input,
                                                    .role = event->role});
}

// The most CPU time that the samples of `event_id` can stand for, or 0 if that is unknown.
static double compute_max_cpu_ns(const struct profile *profile, const struct recording *recording, uint32_t event_id)
{
    SCOPED(id_table) ID_SET(uint32_t) threads = {};
    SCOPED(id_table) ID_SET(int32_t) cpus = {};
    bool has_idle_task = false;
    for (uint32_t id = 0; id < profile->contexts.count; id++) {
        const struct context *context = &profile->contexts.rows[id];
        if (context->event != event_id)
            continue;
        ID_INTERN(&threads, &context->thread);
        has_idle_task |= profile->threads.rows[context->thread].tid <= 0;
        if (context->cpu >= 0)
            ID_INTERN(&cpus, &context->cpu);
    }
    uint64_t cpu_count = cpus.count ? cpus.count : recording->cpu_count;
    // The idle task is one thread, but runs on every CPU at once.
    uint64_t parallelism = cpu_count && (has_idle_task || cpu_count < threads.count) ? cpu_count : threads.count;
    return (double)(recording->last_time - recording->first_time) * (double)parallelism;
}

static void set_time_rates(struct profile *profile, const struct recording *recording, uint32_t first_event,
                           const period_histograms *histograms)
{
    for (uint32_t i = 0; i < recording->events.count; i++) {
        struct event *event = &profile->events.rows[first_event + i];
        if (event->role == ROLE_CLOCK || role_is_state(event->role))
            event->ns_per_count = 1;
        else if (event->role == ROLE_REFERENCE_CYCLES && recording->reference_frequency_hz)
            event->ns_per_count = NANOSECONDS_PER_SECOND / (double)recording->reference_frequency_hz;
        else if (i < histograms->count && histograms->items[i])
            event->ns_per_count =
                estimate_ns_per_cycle(histograms->items[i], recording->events.items[i].samples_per_second,
                                      compute_max_cpu_ns(profile, recording, first_event + i));
    }
}

static void add_import_diagnostics(const struct importer *importer, struct recording *recording,
                                   const struct import_stats *stats, struct profile_builder *builder)
{
    uint64_t unreadable_count = stats->unreadable_sample_count;
    if (recording->finish_reader)
        recording->finish_reader(recording->reader);
    if (unreadable_count)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_READ_ERROR, recording->name, unreadable_count,
                        "%" PRIu64 " sample%s could not be read a second time", unreadable_count,
                        get_plural_suffix(unreadable_count));
    uint64_t pending_stack_count =
        unwind_add_diagnostics(stats->unwind_status_counts, importer->is_archiving, recording);
    importer->profile->inputs.rows[builder->input].pending_stacks = pending_stack_count;
    const struct profile *module_table = &builder->module_table->profile;
    for (uint32_t id = 0; pending_stack_count && importer->is_archiving && id < module_table->modules.count; id++)
        if (module_table->modules.rows[id].text_end &&
            module_traits[module_table->modules.rows[id].kind].has_unwinding_rules)
            profile_builder_add_module(builder, id);
    // A saved kallsyms file is located by the kernel's build id, and also symbolizes the kernel modules.
    for (uint32_t id = 0; id < module_table->modules.count; id++)
        if (module_table->modules.rows[id].kind == MODULE_KERNEL_MODULE && builder->module_ids[id] != NO_ID)
            profile_builder_add_module(builder, builder->tracker->kernel_image.module);
    profile_add_diagnostics(importer->profile, builder->input, &recording->diagnostics);
}

uint32_t import_recording(const struct importer *importer, struct recording *recording,
                          const struct input *previous_input)
{
    struct profile *profile = importer->profile;
    uint32_t first_event = profile->events.count;
    uint32_t input = add_input(profile, recording, previous_input);
    add_events(profile, recording, input);

    struct module_table module_table = {};
    SCOPED_VALUE(process_tracker) struct process_tracker tracker = {};
    module_table_init(&module_table, recording, &profile->inputs.rows[input]);
    clear_unreliable_build_ids(recording);
    jit_add_loads(recording, &module_table, importer->symbolizer->locator);
    process_tracker_build(&tracker, recording, &module_table);
    SCOPED(cfi_cache) struct cfi_cache *cfi_cache = nullptr;
    if ((recording->capabilities.has_user_state || recording_is_power(recording)) && !importer->defers_unwinding)
        cfi_cache = cfi_cache_create(&module_table.profile, importer->symbolizer);

    size_t thread_count = recording->requires_sequential_read
                              ? 1
                              : MAX(MIN(MIN(importer->job_count, IMPORT_THREAD_LIMIT), recording->range_count), 1);
    SCOPED_VALUE(shared_tables)
    struct shared_tables shared_tables = {.recording = recording, .tracker = &tracker, .writer = importer->writer};
    SCOPED_VALUE(recorded_stacks) struct recorded_stacks recorded_stacks = {};
    add_wait_attributes(recording);
    shared_tables_init(&shared_tables, thread_count);
    if (recording->stacks.count)
        recorded_stacks_intern(&recorded_stacks, &shared_tables, &module_table);
    shared_tables.recorded_stacks = recorded_stacks.shared_ids;
    SCOPED(branch_store)
    struct branch_store *branches =
        recording->capabilities.has_branches ? branch_store_create(&shared_tables) : nullptr;
    SCOPED_VALUE(period_histograms) period_histograms histograms = {};
    period_histograms_init(&histograms, recording);
    struct import_stats stats =
        run_import_threads(importer, recording, &shared_tables, cfi_cache, branches, thread_count, &histograms);

    SCOPED_VALUE(profile_builder)
    struct profile_builder builder = {.profile = profile,
                                      .recording = recording,
                                      .tracker = &tracker,
                                      .module_table = &module_table,
                                      .input = input,
                                      .first_event = first_event,
                                      .module_ids = id_map_create(module_table.profile.modules.count)};
    profile_builder_add_tables(&builder, &shared_tables, branches);
    if (recording->stacks.count)
        recorded_stacks_apply_symbols(&recorded_stacks, &module_table, profile);
    add_import_diagnostics(importer, recording, &stats, &builder);
    set_time_rates(profile, recording, first_event, &histograms);
    symbolizer_apply_embedded_symbols(importer->symbolizer, profile, recording, builder.module_ids,
                                      module_table.profile.modules.count);
    module_table_release(&module_table);
    return input;
}
