#include "schema/model/shared_code.h"

constexpr size_t LISTED_GROUP_LIMIT = 5;

struct folded_group {
    const char *names;
    uint64_t samples;
};

static int compare_groups(const void *left, const void *right)
{
    const struct folded_group *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : strcmp(a->names, b->names);
}

bool describe_shared_code(const struct coverage *coverage, uint32_t module, uint64_t *samples, struct strbuf *detail)
{
    const struct profile *profile = coverage->profile;
    SCOPED(array) ARRAY(struct folded_group) groups = {};
    *samples = 0;
    for (uint32_t id = 0; coverage->function_samples && id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.rows[id];
        if (function->module != module || !*function->folded_names)
            continue;
        ARRAY_PUSH(&groups, (struct folded_group){function->folded_names, coverage->function_samples[id]});
        *samples += coverage->function_samples[id];
    }
    if (!groups.count)
        return false;
    ARRAY_SORT(&groups, compare_groups);
    SCOPED_STRBUF(list);
    for (size_t i = 0; i < MIN(groups.count, LISTED_GROUP_LIMIT); i++)
        strbuf_append_item(&list, "; ", groups.items[i].names);
    if (groups.count > LISTED_GROUP_LIMIT)
        strbuf_appendf(&list, "; and %zu more", groups.count - LISTED_GROUP_LIMIT);
    strbuf_append_item(detail, " ", "");
    strbuf_appendf(detail, "%.1f%% of %s. Some functions are one piece of code, whose row has the samples of all: %s.",
                   compute_percent(*samples, coverage->samples), coverage->unit, list.bytes);
    return true;
}
