#include "reporter/reports/hardware/cores.h"

#include "reporter/query/events/event_list.h"
#include "reporter/query/groupings/hardware.h"
#include "reporter/reports/hardware/processors.h"

#include <ctype.h>
#include <math.h>

enum privilege_scope { SCOPE_USER = 1, SCOPE_KERNEL = 2, SCOPE_ALL = 3 };

struct normalized_event {
    const char *name, *core_type;
    enum privilege_scope scope;
    const struct event_ref *event_ref;
};

typedef ARRAY(struct normalized_event) normalized_event_list;

static bool is_sampling_term(const char *term)
{
    static const char *const terms[] = {"period=", "freq=", "sa=", "call-graph=", "stack-size=", "time", "precise"};
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        if (string_starts_with(term, terms[i]))
            return true;
    return false;
}

// Normalizes an event name: "cpu/UOPS_EXECUTED.CORE,cmask=0x1,period=9/upp" and VTune's "UOPS_EXECUTED.CORE_PS:cmask=1"
// give the same result.
static struct normalized_event normalize_event(const struct event_ref *event_ref, struct string_pool *strings)
{
    SCOPED(memory) char *lowercase_name = string_copy(event_ref->event->family);
    SCOPED_STRBUF(name);
    unsigned scope = 0;
    for (char *letter = lowercase_name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    char *remaining_text = lowercase_name;
    strbuf_append(&name, strsep(&remaining_text, ":,/"));
    if (string_ends_with(strbuf_get_string(&name), "_ps"))
        strbuf_resize(&name, name.length - strlen("_ps"));
    for (const char *term; (term = strsep(&remaining_text, ":,/"));) {
        if (!term[strspn(term, "ukhigpsdwebr")])
            scope |= (strchr(term, 'u') ? SCOPE_USER : 0) | (strchr(term, 'k') ? SCOPE_KERNEL : 0);
        else if (string_starts_with(term, "cmask="))
            strbuf_appendf(&name, ":cmask=%lu", strtoul(term + strlen("cmask="), nullptr, 0));
        else if (!is_sampling_term(term))
            strbuf_appendf(&name, ":%s", term);
    }
    return (struct normalized_event){string_pool_add(strings, strbuf_get_string(&name)),
                                     event_get_core_type(event_ref->event, strings), scope ? scope : SCOPE_ALL,
                                     event_ref};
}

static uint32_t find_event(const struct core_kind *kind, const char *operand)
{
    event_ranker *rank = find_event_ranker(operand);
    for (uint32_t id = 0; id < kind->events.count; id++) {
        const struct core_event *event = &kind->events.items[id];
        // A modifier such as a counter mask changes what the event counts, so such an event does not match by role.
        if (rank ? rank(&(struct event){.role = event->role}) && !strchr(event->name, ':')
                 : string_equals(event->name, operand))
            return id;
    }
    return NO_ID;
}

static bool expand_term(const struct core_kind *kind, const char *term, struct strbuf *out);

static bool expand_formula(const struct core_kind *kind, const char *formula, struct strbuf *out)
{
    for (const char *start; (start = strchr(formula, '{')); formula = strchr(start, '}') + 1) {
        SCOPED(memory) char *operand = string_format("%.*s", (int)strcspn(start + 1, "}"), start + 1);
        strbuf_append_bytes(out, formula, (size_t)(start - formula));
        if (*operand != TERM_MARK && find_event(kind, operand) != NO_ID)
            strbuf_appendf(out, "{%s}", operand);
        else if (*operand != TERM_MARK || !expand_term(kind, operand + 1, out))
            return false;
    }
    strbuf_append(out, formula);
    return true;
}

// Appends the formula of `term`, with nested terms expanded. Returns false, and appends nothing, if events are missing.
static bool expand_term(const struct core_kind *kind, const char *term, struct strbuf *out)
{
    size_t start = out->length;
    for (const struct core_formula *row = core_formulas; row < core_formulas + core_formula_count; row++) {
        if (!(row->designs & kind->design) || !string_equals(row->term, term))
            continue;
        strbuf_append(out, "(");
        if (expand_formula(kind, row->formula, out)) {
            strbuf_append(out, ")");
            return true;
        }
        strbuf_resize(out, start);
    }
    return false;
}

[[nodiscard]] static struct error *bind_term(struct core_kind *kind, const char *term,
                                             const struct profile_set *profile_set, struct value_types *value_types,
                                             struct bound_formula *bound_formula)
{
    SCOPED_STRBUF(text);
    if (!expand_term(kind, term, &text))
        return nullptr;
    TRY(formula_parse(text.bytes, &bound_formula->formula));
    ARRAY_EACH(operand, &bound_formula->formula.operands) {
        uint32_t id = find_event(kind, *operand);
        struct core_event *event = &kind->events.items[id];
        if (event->value_type == NO_ID)
            event->value_type = value_types_add_without_events(value_types, profile_set, (struct value_type){});
        ARRAY_PUSH(&bound_formula->value_types, event->value_type);
        kind->primary_event = kind->primary_event == NO_ID ? id : kind->primary_event;
    }
    return nullptr;
}

[[nodiscard]] static struct error *bind_kind(struct core_kind *kind, const struct profile_set *profile_set,
                                             struct value_types *value_types)
{
    for (size_t id = 0; id < CORE_METRIC_COUNT; id++) {
        TRY(bind_term(kind, core_metrics[id].name, profile_set, value_types, &kind->values[id]));
        if (core_kind_has_metric(kind, id) && core_metrics[id].denominator)
            TRY(bind_term(kind, core_metrics[id].denominator, profile_set, value_types, &kind->denominators[id]));
    }
    return nullptr;
}

// An unfinished recording has no CPU id, but only 4-wide cores have uops_retired.retire_slots.
static enum core_design detect_core_design(const struct input *input, const struct core_kind *kind)
{
    enum core_design design = processor_get_design(input);
    if (design != CORE_OTHER || *input->cpu_id || find_event(kind, "uops_retired.retire_slots") == NO_ID)
        return design;
    if (find_event(kind, "uops_executed.cycles_ge_1_uop_exec") != NO_ID &&
        find_event(kind, "exe_activity.1_ports_util") == NO_ID)
        return CORE_BROADWELL;
    return find_event(kind, "cycle_activity.cycles_no_execute") == NO_ID ? CORE_SKYLAKE : CORE_HASWELL;
}

static uint32_t intern_kind(struct cores *cores, struct core_kind kind)
{
    SCOPED_STRBUF(signature);
    strbuf_appendf(&signature, "%u", kind.design);
    ARRAY_EACH(event, &kind.events)
        strbuf_appendf(&signature, " %u %s", event->role, event->name);
    kind.signature = string_pool_add(&cores->strings, signature.bytes);
    for (uint32_t id = 0; id < cores->kinds.count; id++) {
        if (cores->kinds.items[id].signature == kind.signature) {
            free(kind.events.items);
            return id;
        }
    }
    ARRAY_PUSH(&cores->kinds, kind);
    return (uint32_t)cores->kinds.count - 1;
}

static bool is_same_event_set(const struct normalized_event *a, const struct normalized_event *b)
{
    return a->core_type == b->core_type && a->scope == b->scope;
}

static int compare_by_set(const void *left_item, const void *right_item)
{
    const struct normalized_event *a = left_item, *b = right_item;
    int order = strcmp(a->core_type, b->core_type);
    order = order ? order : COMPARE(b->scope, a->scope);
    return order ? order : COMPARE(a->event_ref->id, b->event_ref->id);
}

static void add_event_set(struct cores *cores, const struct loaded_profile *loaded_profile,
                          const struct normalized_event *first, const struct normalized_event *end)
{
    struct core_kind kind = {.primary_event = NO_ID};
    struct core_set set = {first->event_ref->side, first->event_ref->event->input};
    for (const struct normalized_event *event = first; event < end; event++) {
        ARRAY_PUSH(&kind.events, (struct core_event){event->name, event->event_ref->event->role, NO_ID});
        ARRAY_PUSH(&set.events, event->event_ref->id);
    }
    kind.design = detect_core_design(&loaded_profile->profile.inputs.rows[set.input], &kind);
    set.kind = intern_kind(cores, kind);
    ARRAY_PUSH(&cores->sets, set);
}

// If at most one core type is named, assigns it to all `events`. Returns true if several are named (a hybrid CPU).
static bool unify_core_types(normalized_event_list *events)
{
    const char *named_core_type = nullptr;
    ARRAY_EACH(event, events) {
        if (named_core_type && *event->core_type && event->core_type != named_core_type)
            return true;
        named_core_type = *event->core_type ? event->core_type : named_core_type;
    }
    ARRAY_EACH(event, events)
        event->core_type = named_core_type ? named_core_type : event->core_type;
    return false;
}

// `events` are those of one input. A set with user-only or kernel-only cycles is skipped if another has all cycles, to
// avoid double counting.
static void add_event_sets(struct cores *cores, const struct loaded_profile *loaded_profile,
                           normalized_event_list *events)
{
    const char *type_with_all_cycles = nullptr;
    cores->is_hybrid |= unify_core_types(events);
    ARRAY_SORT(events, compare_by_set);
    for (const struct normalized_event *first = events->items, *end; first < events->items + events->count;
         first = end) {
        bool has_cycles = false;
        for (end = first; end < events->items + events->count && is_same_event_set(first, end); end++)
            has_cycles |= end->event_ref->event->role == ROLE_CYCLES;
        if (!has_cycles || first->core_type != type_with_all_cycles)
            add_event_set(cores, loaded_profile, first, end);
        if (has_cycles && first->scope == SCOPE_ALL)
            type_with_all_cycles = first->core_type;
    }
}

// A counting-mode event has no samples regardless of its count, so it must be treated as missing, not as zero.
static bool is_counting_only_event(const struct profile *profile, const struct event *event)
{
    for (uint32_t id = 0; id < profile->diagnostics.count; id++) {
        const struct diagnostic *row = &profile->diagnostics.rows[id];
        if (row->input == event->input && row->subject == event->name &&
            string_equals(row->kind, KIND_NAME(EVENT_COUNT)))
            return true;
    }
    return false;
}

static void find_event_sets(struct cores *cores, const struct profile_set *profile_set)
{
    SCOPED(array) event_list recorded_events = profile_set_list_events(profile_set, RECORDED_EVENTS);
    SCOPED(array) normalized_event_list events = {};
    for (size_t first = 0, end; first < recorded_events.count; first = end) {
        const struct loaded_profile *loaded_profile = profile_set->profiles[recorded_events.items[first].side];
        end = event_list_find_input_end(&recorded_events, first);
        events.count = 0;
        for (const struct event_ref *event_ref = recorded_events.items + first; event_ref < recorded_events.items + end;
             event_ref++)
            if (!is_counting_only_event(&loaded_profile->profile, event_ref->event))
                ARRAY_PUSH(&events, normalize_event(event_ref, &cores->strings));
        if (events.count)
            add_event_sets(cores, loaded_profile, &events);
    }
}

struct error *cores_bind(struct cores *cores, const struct profile_set *profile_set, struct value_types *value_types)
{
    uint32_t primary_value_type =
        value_types_add_without_events(value_types, profile_set, (struct value_type){.event = "clockticks"});
    find_event_sets(cores, profile_set);
    ARRAY_EACH(kind, &cores->kinds)
        TRY(bind_kind(kind, profile_set, value_types));
    bool has_cycles = cores_has_metric(cores, CORE_METRIC_CYCLES);
    if (!has_cycles)
        value_types->list.items[primary_value_type].event = "events";
    ARRAY_EACH(set, &cores->sets) {
        const struct core_kind *kind = &cores->kinds.items[set->kind];
        if (kind->primary_event != NO_ID && core_kind_has_metric(kind, CORE_METRIC_CYCLES) == has_cycles)
            value_types_bind_event(value_types, primary_value_type, set->side, set->events.items[kind->primary_event]);
        for (size_t i = 0; i < set->events.count; i++)
            if (kind->events.items[i].value_type != NO_ID)
                value_types_bind_event(value_types, kind->events.items[i].value_type, set->side, set->events.items[i]);
    }
    return nullptr;
}

void cores_compute_periods(struct cores *cores, const struct aggregate *rows)
{
    const struct sample_sum *sums = aggregate_get_total(rows, AGGREGATE_ROOT);
    size_t count = rows->value_types->list.count;
    cores->periods = NEW_ARRAY(double, count);
    for (size_t i = 0; i < rows->width; i++)
        if (sums[i].sample_count)
            cores->periods[i % count] =
                fmax(cores->periods[i % count], (double)sums[i].value / (double)sums[i].sample_count);
}

bool cores_has_metric(const struct cores *cores, size_t metric)
{
    ARRAY_EACH(kind, &cores->kinds)
        if (core_kind_has_metric(kind, metric))
            return true;
    return false;
}

size_t core_metric_get_parent(size_t metric)
{
    const char *parent = core_metrics[metric].parent;
    size_t id = parent ? 0 : CORE_METRIC_COUNT;
    while (parent && !string_equals(core_metrics[id].name, parent))
        id++;
    return id;
}

static double evaluate_bound_formula(const struct bound_formula *bound_formula, const struct sample_sum *sums)
{
    SCOPED(memory) double *values = NEW_ARRAY(double, bound_formula->value_types.count);
    for (size_t i = 0; i < bound_formula->value_types.count; i++)
        values[i] = (double)sums[bound_formula->value_types.items[i]].value;
    return formula_evaluate(&bound_formula->formula, values);
}

// Events are sampled independently, so noise can make a fraction negative or larger than its parent. It is clamped.
static double evaluate_kind_metric(const struct core_kind *kind, size_t metric, const struct sample_sum *sums)
{
    double value = evaluate_bound_formula(&kind->values[metric], sums);
    if (core_metrics[metric].unit != UNIT_SHARE || isnan(value))
        return value;
    size_t parent = core_metric_get_parent(metric);
    bool has_parent = parent < CORE_METRIC_COUNT && core_kind_has_metric(kind, parent);
    return fmin(value > 0 ? value : 0, has_parent ? evaluate_kind_metric(kind, parent, sums) : 1);
}

static uint64_t get_max_sample_count(const struct bound_formula *bound_formula, const struct sample_sum *sums)
{
    uint64_t max_sample_count = 0;
    ARRAY_EACH(value_type, &bound_formula->value_types)
        max_sample_count = MAX(max_sample_count, sums[*value_type].sample_count);
    return max_sample_count;
}

static double get_max_period(const struct cores *cores, const struct bound_formula *bound_formula)
{
    double max_value = 0;
    ARRAY_EACH(value_type, &bound_formula->value_types)
        max_value = fmax(max_value, cores->periods[*value_type]);
    return max_value;
}

static double sum_count_metric(const struct cores *cores, size_t metric, const struct sample_sum *sums)
{
    double count = 0;
    ARRAY_EACH(kind, &cores->kinds)
        count += core_kind_has_metric(kind, metric) ? evaluate_bound_formula(&kind->values[metric], sums) : 0;
    return cores_has_metric(cores, metric) ? count : NAN;
}

double cores_evaluate_metric(const struct cores *cores, size_t metric, const struct sample_sum *sums)
{
    if (!core_metrics[metric].denominator)
        return sum_count_metric(cores, metric, sums);
    double weighted_sum = 0, denominator_sum = 0, resolution_steps = 0;
    uint64_t sample_count = 0;
    ARRAY_EACH(kind, &cores->kinds) {
        double denominator =
            core_kind_has_metric(kind, metric) ? evaluate_bound_formula(&kind->denominators[metric], sums) : 0;
        double value = denominator > 0 ? evaluate_kind_metric(kind, metric, sums) : NAN;
        if (isnan(value))
            continue;
        weighted_sum += value * denominator;
        denominator_sum += denominator;
        sample_count += get_max_sample_count(&kind->denominators[metric], sums);
        // A ratio can be far above 1, so the resolution is computed from the larger of numerator and denominator.
        resolution_steps += denominator * fmax(value, 1) / fmax(get_max_period(cores, &kind->values[metric]), 1);
    }
    return sample_count >= CORE_MIN_SAMPLE_COUNT && resolution_steps >= CORE_MIN_SAMPLE_COUNT
               ? weighted_sum / denominator_sum
               : NAN;
}

static void bound_formula_release(struct bound_formula *bound_formula)
{
    formula_release(&bound_formula->formula);
    free(bound_formula->value_types.items);
}

void cores_release(struct cores *cores)
{
    ARRAY_EACH(kind, &cores->kinds) {
        for (size_t id = 0; id < CORE_METRIC_COUNT; id++) {
            bound_formula_release(&kind->values[id]);
            bound_formula_release(&kind->denominators[id]);
        }
        free(kind->events.items);
    }
    ARRAY_EACH(set, &cores->sets)
        free(set->events.items);
    free(cores->kinds.items);
    free(cores->sets.items);
    free(cores->periods);
    string_pool_release(&cores->strings);
}
