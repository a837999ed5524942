// The text of `perf script`, a sample at a time:
//
//     app 100/101 [000] 10.001000:    1000000 cpu-clock:
//                 1001 work (/bin/app)
//                 1000 main (/bin/app)
//
// Its consumers parse it with regular expressions, so the output is the subset that all of them accept: one event,
// always a stack, and no space in a command or module name. Each task prefix is formatted once and cached.
#include "reporter/output/output.h"

#include "base/cli/printable.h"
#include "reporter/export/formatting.h"
#include "reporter/export/perf_stacks.h"
#include "reporter/export/weights.h"

#include <inttypes.h>
#include <math.h>

constexpr int PERIOD_WIDTH = 10;
constexpr int NANOSECONDS_PER_MICROSECOND = 1000;
constexpr int BATCH_SIZE = 256;
constexpr int PREFETCH_DISTANCE = 4;

// Warn if the distributions by sample count and by period differ by more than this total variation distance.
constexpr double PERIOD_SKEW_THRESHOLD = 0.25;

// A range of the script's `text_cache`. Empty until first use.
struct text_span {
    size_t start, length;
};

// The per-group data that a sample needs, packed for cache locality.
struct printed_sample_group {
    uint32_t context;
    uint32_t leaf; // A callsite, or NO_ID if the group is of another event.
};

struct script {
    const struct report_context *context;
    struct subset_side *side;
    const struct profile *profile;
    uint64_t clock_origin_ns;
    bool uses_raw_periods; // If false, the sample's weight is printed as its period.
    struct strbuf text_cache;
    struct text_span event, *task_of_context;
    struct printed_sample_group *sample_groups;
    struct perf_stacks *stacks;
    struct rounder rounder;
};

static struct text_span make_span_from_offset(const struct script *script, size_t start)
{
    return (struct text_span){start, script->text_cache.length - start};
}

static void append_span(const struct script *script, struct text_span span, struct strbuf *out)
{
    strbuf_append_bytes(out, script->text_cache.bytes + span.start, span.length);
}

static struct text_span format_task_prefix(struct script *script, const struct context *context)
{
    const struct thread *thread = &script->profile->threads.rows[context->thread];
    const struct process *process = &script->profile->processes.rows[thread->process];
    struct strbuf *out = &script->text_cache;
    size_t start = out->length;
    strbuf_append_token(out, context->command, " ");
    if (out->bytes[start] == '#') // It would make the line a comment.
        out->bytes[start] = '_';
    if (printable_get_width(out->bytes + start) < 2) // Readers expect two characters before the space.
        strbuf_append_char(out, ' ');
    // Parsers reject a sign, and an unknown id is -1.
    strbuf_appendf(out, " %d/%d ", MAX(process->pid, 0), MAX(thread->tid, 0));
    if (context->cpu >= 0)
        strbuf_appendf(out, "[%03d] ", context->cpu);
    return make_span_from_offset(script, start);
}

static bool is_group_measured(const struct script *script, uint32_t sample_group)
{
    return script->context->value_types
               .value_types_by_event[DIFF_TARGET][sample_group_get_context(script->side, sample_group)->event]
               .count > 0;
}

static void index_sample_groups(struct script *script)
{
    const struct subset_side *side = script->side;
    script->sample_groups = NEW_ARRAY(struct printed_sample_group, side->sample_groups.count);
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        uint32_t total = side->sample_groups.rows[id].total;
        script->sample_groups[id].context = script->profile->totals.rows[total].context;
        script->sample_groups[id].leaf =
            is_group_measured(script, id) ? side->callsites.callsite_by_total[total] : NO_ID;
    }
}

static void append_sample(struct script *script, const struct selected_sample *sample, struct strbuf *out)
{
    struct printed_sample_group sample_group = script->sample_groups[sample->sample_group];
    struct text_span *task = &script->task_of_context[sample_group.context];
    uint64_t period =
        script->uses_raw_periods ? sample->period : weight_rounder_compute_weight(&script->rounder, sample);
    if (!task->length)
        *task = format_task_prefix(script, &script->profile->contexts.rows[sample_group.context]);
    append_span(script, *task, out);
    strbuf_append_millionths(out,
                             add_saturating(script->clock_origin_ns, sample->time_ns) / NANOSECONDS_PER_MICROSECOND);
    strbuf_append(out, ": ");
    strbuf_append_padded_decimal(out, period, PERIOD_WIDTH, ' ');
    append_span(script, script->event, out);
    perf_stacks_append(script->stacks, sample_group.leaf, out);
    strbuf_append_char(out, '\n');
}

// Reads samples in batches and prefetches their runs, so that cache misses overlap. Returns 0 at the end.
static size_t read_batch(const struct script *script, struct sample_cursor *cursor, struct selected_sample *batch)
{
    size_t count = 0;
    while (count < BATCH_SIZE && sample_cursor_read_sample(cursor, &batch[count])) {
        uint32_t leaf = script->sample_groups[batch[count].sample_group].leaf;
        if (leaf == NO_ID)
            continue;
        perf_stacks_prefetch_run(script->stacks, leaf);
        count++;
    }
    return count;
}

static void append_batch(struct script *script, const struct selected_sample *batch, size_t count,
                         struct output *output)
{
    for (size_t i = 0; i < count && output_flush(output); i++) {
        if (i + PREFETCH_DISTANCE < count)
            perf_stacks_prefetch_text(script->stacks,
                                      script->sample_groups[batch[i + PREFETCH_DISTANCE].sample_group].leaf);
        append_sample(script, &batch[i], &output->text);
    }
}

// A measure can consist of several events, as in a merge or on a hybrid processor. They are then printed with the
// measure's name and unit, since most parsers keep only the first event.
static void choose_event(struct script *script)
{
    const struct report_context *context = script->context;
    const char *name = nullptr;
    bool is_mixed = false;
    for (uint32_t id = 0; id < script->profile->events.count; id++) {
        if (!context->value_types.value_types_by_event[DIFF_TARGET][id].count)
            continue;
        is_mixed |= name && !string_equals(name, script->profile->events.rows[id].name);
        name = script->profile->events.rows[id].name;
    }
    SCOPED(memory) char *time_event_name = string_format("%s-time", measure_traits[context->measure].name);
    is_mixed |= context->measure != MEASURE_CPU;
    if (is_mixed || !name)
        name = report_context_is_time_metric(context) ? time_event_name : context->value_types.list.items[0].event;
    script->uses_raw_periods = !is_mixed && context->options->show_as != SHOW_SAMPLES;
    size_t start = script->text_cache.length;
    strbuf_append_char(&script->text_cache, ' ');
    strbuf_append_token(&script->text_cache, name, " ");
    strbuf_append(&script->text_cache, ": \n");
    script->event = make_span_from_offset(script, start);
}

// `perf script` prints every event, so users expect that here too.
static void warn_about_omitted_events(const struct script *script)
{
    uint64_t omitted_count = 0;
    for (uint32_t id = 0; id < script->side->sample_groups.count; id++)
        if (!is_group_measured(script, id))
            omitted_count += script->side->sample_groups.rows[id].sample_sum.sample_count;
    if (omitted_count && !script->context->options->query.event)
        console_log(script->context->console, MESSAGE_WARNING,
                    "-format perf-script supports one event, and leaves out %" PRIu64
                    " sample%s of others; -event chooses another",
                    omitted_count, get_plural_suffix(omitted_count));
}

static struct sample_sum compute_group_sum(const struct script *script, uint32_t sample_group)
{
    const struct report_context *context = script->context;
    struct sample_sum measured_sum = {};
    value_types_accumulate(&context->value_types, &context->subset, DIFF_TARGET, sample_group,
                           script->side->sample_groups.rows[sample_group].sample_sum, &measured_sum);
    return measured_sum;
}

// Most readers ignore the period, and would show a long wait as one sample among others.
static void warn_about_uneven_periods(const struct script *script)
{
    struct sample_sum grand_total = {};
    for (uint32_t id = 0; id < script->side->sample_groups.count; id++)
        sample_sum_add(&grand_total, compute_group_sum(script, id));
    if (!grand_total.value || !grand_total.sample_count || script->context->options->show_as == SHOW_SAMPLES)
        return;
    double total_variation_distance = 0;
    for (uint32_t id = 0; id < script->side->sample_groups.count; id++) {
        struct sample_sum group_sum = compute_group_sum(script, id);
        total_variation_distance += fmax((double)group_sum.value / (double)grand_total.value -
                                             (double)group_sum.sample_count / (double)grand_total.sample_count,
                                         0);
    }
    if (total_variation_distance > PERIOD_SKEW_THRESHOLD)
        console_log(script->context->console, MESSAGE_WARNING,
                    "the periods of these samples differ widely, and most readers of -format perf-script ignore them; "
                    "-format firefox and speedscope keep them");
}

static void script_release(struct script *script)
{
    strbuf_release(&script->text_cache);
    perf_stacks_destroy(script->stacks);
    weight_rounder_release(&script->rounder);
    free(script->task_of_context);
    free(script->sample_groups);
}

[[nodiscard]] static struct error *write_perf_script_profile(struct report_context *context, struct output *output)
{
    TRY(profile_set_load_tables(&context->profile_set, true));
    struct subset_side *side = &context->subset.sides[DIFF_TARGET];
    const struct profile *profile = &side->loaded_profile->profile;
    callsite_tree_build(&side->callsites);
    SCOPED_VALUE(script)
    struct script script = {.context = context,
                            .side = side,
                            .profile = profile,
                            .task_of_context = NEW_ARRAY(struct text_span, profile->contexts.count),
                            .stacks = perf_stacks_create(&side->callsites),
                            .rounder = weight_rounder_create(context)};
    // Several inputs have no clock in common, so each then starts at zero.
    if (profile->inputs.count == 1)
        script.clock_origin_ns = profile->inputs.rows[0].clock_origin_ns;
    index_sample_groups(&script);
    choose_event(&script);
    warn_about_omitted_events(&script);
    warn_about_uneven_periods(&script);

    SCOPED(sample_cursor) struct sample_cursor *cursor = nullptr;
    TRY(sample_cursor_open(&context->subset, DIFF_TARGET, CURSOR_BY_TIME, &cursor));
    struct selected_sample batch[BATCH_SIZE];
    for (size_t count; output_flush(output) && (count = read_batch(&script, cursor, batch));)
        append_batch(&script, batch, count, output);
    return sample_cursor_take_error(cursor);
}

const struct output_format perf_script_format = {
    .name = "perf-script",
    .write_profile = write_perf_script_profile,
    .capabilities = SAMPLE_CAPABILITIES,
};
