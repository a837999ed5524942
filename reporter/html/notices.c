#include "reporter/html/notices.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "reporter/html/lost_spans.h"
#include "reporter/query/stack_truncation.h"
#include "reporter/query/symbol_coverage.h"
#include "schema/model/findings.h"

#include <ctype.h>

// LOCATED_INPUT_LIMIT bounds the run time: each truncated input costs a pass over the samples.
constexpr int NOTICE_LIMIT = 500;
constexpr int LOCATED_INPUT_LIMIT = 50;
constexpr int TRUNCATED_STACK_PERCENT = 1;

#define LOST_PERCENT_SUFFIX "% of its records"
#define LOST_COUNT_PREFIX "room for about "

struct notice_list {
    const struct report_context *context;
    enum diff_side side;
    const struct subset_side *subset;
    json_t *notices, *spans;
    struct string_pool seen_messages;
    size_t omitted_count;
};

static void add_notice(struct notice_list *list, enum severity severity, const char *text)
{
    if (!string_pool_add_new(&list->seen_messages, text))
        return;
    if (json_array_size(list->notices) >= NOTICE_LIMIT)
        list->omitted_count++;
    else
        json_array_append_new(list->notices, json_pack("{si sb so}", "side", (int)list->side, "isLoss",
                                                       severity == SEVERITY_LOSS, "text", json_create_printable(text)));
}

static const struct diagnostic_kind *find_diagnostic_kind(const char *name)
{
    for (size_t id = 0; id < DIAGNOSTIC_KIND_COUNT; id++)
        if (string_equals(diagnostic_kinds[id].name, name))
            return &diagnostic_kinds[id];
    return nullptr;
}

static bool has_byte_offset(const char *detail)
{
    for (const char *position = detail; (position = strcasestr(position, "byte")); position++) {
        const char *suffix = position + strlen("byte") + (position[strlen("byte")] == 's');
        bool follows_number = position - detail >= 2 && isdigit((unsigned char)position[-2]);
        if (follows_number || (*suffix == ' ' && isdigit((unsigned char)suffix[1])))
            return true;
    }
    return false;
}

// The size of a lost byte range is stored only in the diagnostic's `detail` text, so it is parsed from there.
static void append_lost_percent(struct strbuf *out, const char *detail, uint64_t sample_count)
{
    const char *count_text = strstr(detail, LOST_COUNT_PREFIX), *percent_text = strstr(detail, LOST_PERCENT_SUFFIX);
    if (count_text) {
        uint64_t lost_sample_count = strtoull(count_text + strlen(LOST_COUNT_PREFIX), nullptr, 10);
        strbuf_appendf(out, " About %.2g%% of the samples are missing there.",
                       compute_percent(lost_sample_count, add_saturating(lost_sample_count, sample_count)));
    } else if (percent_text) {
        while (percent_text > detail && percent_text[-1] != '(')
            percent_text--;
        strbuf_appendf(out, " %.*s%% of it is missing.", (int)strcspn(percent_text, "%"), percent_text);
    }
}

static void add_finding_notice(struct notice_list *list, const struct finding *finding, uint64_t sample_count)
{
    const struct diagnostic_kind *kind = find_diagnostic_kind(finding->kind);
    SCOPED_STRBUF(text);
    strbuf_appendf(&text, "%s: ", finding->is_about_module ? finding->subject : path_get_basename(finding->subject));
    if (kind && !finding->is_about_module && has_byte_offset(finding->detail)) {
        strbuf_append(&text, kind->meaning);
        append_lost_percent(&text, finding->detail, sample_count);
        if (kind->advice)
            strbuf_appendf(&text, " %s", kind->advice);
    } else {
        strbuf_append(&text, finding->detail);
    }
    add_notice(list, finding->severity, text.bytes);
}

// Without its byte offset, `finding` is redundant if one of the same kind and subject has a percentage.
static bool is_superseded(const struct findings *findings, const struct finding *finding)
{
    if (!has_byte_offset(finding->detail) || strstr(finding->detail, LOST_PERCENT_SUFFIX))
        return false;
    ARRAY_EACH(other, &findings->list)
        if (other->kind == finding->kind && other->subject == finding->subject &&
            strstr(other->detail, LOST_PERCENT_SUFFIX))
            return true;
    return false;
}

static void add_finding_notices(struct notice_list *list)
{
    const struct profile *profile = &list->subset->loaded_profile->profile;
    SCOPED_VALUE(coverage)
    struct coverage selected_coverage = subset_compute_coverage(&list->context->subset, list->side);
    SCOPED_VALUE(coverage) struct coverage total_coverage = coverage_compute(profile, nullptr);
    SCOPED_VALUE(findings) struct findings findings = findings_collect(profile, &selected_coverage);
    ARRAY_EACH(finding, &findings.list) {
        bool is_significant = finding->is_about_module
                                  ? finding_is_significant_module(finding, selected_coverage.samples)
                                  : finding->severity > SEVERITY_NOTE;
        bool is_enabled = finding->severity == SEVERITY_LOSS || !list->context->options->table.hides_issues;
        if (is_significant && is_enabled && !is_superseded(&findings, finding))
            add_finding_notice(list, finding, total_coverage.samples);
    }
}

enum loss_extent { LOSS_NONE, LOSS_UNLOCATED, LOSS_AT_END, LOSS_FULL_SPAN };

static enum loss_extent get_loss_extent(const char *kind)
{
    static const struct {
        enum diagnostic_id id;
        enum loss_extent extent;
    } extents[] = {{DIAGNOSTIC_TRUNCATED, LOSS_AT_END},
                   {DIAGNOSTIC_UNFINISHED, LOSS_AT_END},
                   {DIAGNOSTIC_COMPRESSED_STREAM_BROKEN, LOSS_AT_END},
                   {DIAGNOSTIC_MISSING_FILE, LOSS_FULL_SPAN},
                   {DIAGNOSTIC_DAMAGED_RANGE, LOSS_UNLOCATED},
                   {DIAGNOSTIC_LOST_SAMPLES, LOSS_UNLOCATED},
                   {DIAGNOSTIC_THROTTLED, LOSS_UNLOCATED}};
    for (size_t i = 0; i < COUNT_OF(extents); i++)
        if (string_equals(kind, diagnostic_kinds[extents[i].id].name))
            return extents[i].extent;
    return LOSS_NONE;
}

static void add_span_notice(struct notice_list *list, const struct input *input, struct time_span span,
                            enum loss_extent extent)
{
    double start_seconds = (double)span.from_ns / NANOSECONDS_PER_SECOND,
           end_seconds = (double)span.to_ns / NANOSECONDS_PER_SECOND;
    SCOPED_STRBUF(text);
    strbuf_appendf(&text, "%s: ", path_get_basename(input->path));
    if (extent == LOSS_AT_END)
        strbuf_appendf(&text, "The samples stop at %.3f s, and any later ones are lost. ", end_seconds);
    if (span.from_ns < span.to_ns)
        strbuf_appendf(&text,
                       "From %.3f s to %.3f s, which is %.0f%% of its time, some CPUs' samples may be missing, so it "
                       "may look less busy than it was. The timeline marks that span.",
                       start_seconds, end_seconds, compute_percent(span.to_ns - span.from_ns, span.to_ns));
    add_notice(list, SEVERITY_LOSS, text.bytes);
    json_array_append_new(list->spans, json_pack("{si so so}", "side", (int)list->side, "from",
                                                 json_create_count(span.from_ns), "to", json_create_count(span.to_ns)));
}

[[nodiscard]] static struct error *add_lost_span_notices(struct notice_list *list)
{
    const struct loaded_profile *loaded_profile = list->subset->loaded_profile;
    const struct profile *profile = &loaded_profile->profile;
    SCOPED(memory) enum loss_extent *extents = NEW_ARRAY(enum loss_extent, profile->inputs.count);
    for (uint32_t id = 0; id < profile->diagnostics.count; id++) {
        const struct diagnostic *row = &profile->diagnostics.rows[id];
        if (row->input < profile->inputs.count)
            extents[row->input] = MAX(extents[row->input], get_loss_extent(row->kind));
    }
    for (uint32_t id = 0, located_count = 0; id < profile->inputs.count; id++) {
        struct time_span span = {0, profile->inputs.rows[id].elapsed_ns};
        if (extents[id] == LOSS_NONE || !span.to_ns)
            continue;
        if (extents[id] == LOSS_UNLOCATED || located_count++ >= LOCATED_INPUT_LIMIT) {
            add_notice(list, SEVERITY_WARNING,
                       "The timeline cannot mark every loss, so a dip in it may be lost samples.");
            continue;
        }
        if (extents[id] == LOSS_AT_END)
            TRY(find_lost_span(loaded_profile, id, &span));
        add_span_notice(list, &profile->inputs.rows[id], span, extents[id]);
    }
    return nullptr;
}

static void add_truncated_stack_notice(struct notice_list *list)
{
    struct stack_truncation_stats truncation_stats = compute_stack_truncation_stats(&list->context->subset, list->side);
    if (truncation_stats.percent < TRUNCATED_STACK_PERCENT)
        return;
    SCOPED(memory)
    char *text = string_format("%.0f%% of the stacks are cut short, most often in %s. They start at the root, with a "
                               "dashed edge, and their real callers get too little time. For whole stacks: %s.",
                               truncation_stats.percent, truncation_stats.module, truncation_stats.hint);
    add_notice(list, SEVERITY_WARNING, text);
}

static void notice_list_release(struct notice_list *list)
{
    string_pool_release(&list->seen_messages);
}

struct error *page_add_notices(const struct report_context *context, json_t *page)
{
    json_t *notices = json_array(), *spans = json_array();
    size_t omitted_count = 0;
    json_object_set_new(page, "notices", notices);
    json_object_set_new(page, "lostSpans", spans);
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++) {
        SCOPED_VALUE(notice_list)
        struct notice_list list = {context, side, &context->subset.sides[side], notices, spans};
        TRY(add_lost_span_notices(&list));
        add_finding_notices(&list);
        if (loaded_profile_has_stacks(list.subset->loaded_profile))
            add_truncated_stack_notice(&list);
        omitted_count += list.omitted_count;
    }
    json_object_set_new(page, "noticesLeftOut", json_create_count(omitted_count));
    return nullptr;
}
