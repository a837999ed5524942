#include "schema/model/findings.h"

#include "schema/model/shared_code.h"

// A key that suggests that two inputs contain the same samples: a fingerprint or, regardless of compression and
// truncation, a pid together with the exact start or end timestamp.
struct input_signature {
    const char *text;
    uint64_t time;
    int64_t pid;
    uint32_t input; // The first that has it.
};

typedef ID_TABLE(struct input_signature, input) input_signature_table;

static uint32_t find_representative(const uint32_t *representatives, uint32_t input)
{
    while (representatives[input] != NO_ID)
        input = representatives[input];
    return input;
}

// Union-find: the representative of a set of overlapping inputs is the one whose path sorts first.
static void add_signature(input_signature_table *signatures, struct input_signature signature,
                          const struct profile *profile, uint32_t *representatives)
{
    uint32_t a = find_representative(representatives, ID_ROW(signatures, &signature)->input),
             b = find_representative(representatives, signature.input);
    const struct input *first_input = &profile->inputs.rows[a], *second_input = &profile->inputs.rows[b];
    bool has_different_hosts = *first_input->host && *second_input->host && first_input->host != second_input->host;
    if (a == b || has_different_hosts)
        return;
    if (strcmp(second_input->path, first_input->path) < 0)
        representatives[a] = b;
    else
        representatives[b] = a;
}

void findings_add_duplicates(struct findings *findings, const struct profile *profile)
{
    if (profile->inputs.count < 2)
        return;
    SCOPED(id_table) input_signature_table signatures = {};
    SCOPED(memory) uint32_t *representatives = id_map_create(profile->inputs.count);
    SCOPED(memory) uint64_t *counts = NEW_ARRAY(uint64_t, profile->inputs.count);
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        add_signature(&signatures, (struct input_signature){profile->inputs.rows[id].fingerprint, 0, 0, id}, profile,
                      representatives);
    for (uint32_t id = 0; id < profile->processes.count; id++) {
        const struct process *process = &profile->processes.rows[id];
        const struct input *input = &profile->inputs.rows[process->input];
        uint64_t times[] = {input->clock_origin_ns, input->clock_origin_ns + input->elapsed_ns};
        for (size_t i = 0; input->clock_origin_ns && i < COUNT_OF(times); i++)
            add_signature(&signatures, (struct input_signature){nullptr, times[i], process->pid, process->input},
                          profile, representatives);
    }
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        counts[find_representative(representatives, id)]++;
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        if (counts[id] > 1)
            ARRAY_PUSH(&findings->list,
                       (struct finding){.kind = KIND_NAME(DUPLICATE_INPUT),
                                        .subject = profile->inputs.rows[id].path,
                                        .detail =
                                            "This recording starts or ends at the same instant as another input, and "
                                            "both count. If they overlap, samples count twice; merge only one of them.",
                                        .count = counts[id],
                                        .severity = SEVERITY_WARNING});
}

static int compare_findings(const void *left_item, const void *right)
{
    const struct finding *a = left_item, *b = right;
    int order = COMPARE(b->severity, a->severity);
    order = order ? order : COMPARE(a->is_about_module, b->is_about_module);
    order = order ? order : a->is_about_module ? COMPARE(b->count, a->count) : strcmp(a->kind, b->kind);
    order = order ? order : strverscmp(a->subject, b->subject);
    return order ? order : strverscmp(a->detail, b->detail);
}

struct findings findings_collect(const struct profile *profile, const struct coverage *coverage)
{
    struct findings findings = {};
    for (uint32_t id = 0; id < profile->diagnostics.count; id++) {
        const struct diagnostic *row = &profile->diagnostics.rows[id];
        ARRAY_PUSH(&findings.list,
                   (struct finding){row->kind, row->subject, row->detail, row->count, row->severity, false});
    }
    findings_add_duplicates(&findings, profile);
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        SCOPED_STRBUF(detail);
        const char *kind = coverage_describe_problem(profile, coverage, id, &detail);
        if (kind)
            ARRAY_PUSH(&findings.list, (struct finding){kind, profile->modules.rows[id].name,
                                                        arena_copy_string(&findings.arena, detail.bytes),
                                                        coverage->modules[id].samples, SEVERITY_WARNING, true});
        SCOPED_STRBUF(shared_code);
        uint64_t shared_samples;
        if (describe_shared_code(coverage, id, &shared_samples, &shared_code))
            ARRAY_PUSH(&findings.list, (struct finding){KIND_NAME(SHARED_CODE), profile->modules.rows[id].name,
                                                        arena_copy_string(&findings.arena, shared_code.bytes),
                                                        shared_samples, SEVERITY_WARNING, true});
    }
    ARRAY_SORT(&findings.list, compare_findings);
    return findings;
}

size_t findings_count_losses(const struct findings *findings)
{
    size_t count = 0;
    ARRAY_EACH(finding, &findings->list)
        count += finding->severity == SEVERITY_LOSS;
    return count;
}

void findings_release(struct findings *findings)
{
    array_cleanup(&findings->list);
    arena_release(&findings->arena);
}
