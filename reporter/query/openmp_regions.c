#include "reporter/query/openmp_regions.h"

#include "schema/model/openmp.h"

// An unknown file matches any file.
static bool have_same_module_and_file(const struct sample_ref *a, const struct sample_ref *b)
{
    uint32_t a_file = sample_ref_get_function(a)->file, b_file = sample_ref_get_function(b)->file;
    return grouping_get_key(&groupings[BY_MODULE], a) == grouping_get_key(&groupings[BY_MODULE], b) &&
           (a_file == NO_ID || b_file == NO_ID ||
            a->loaded_profile->file_keys[a_file] == b->loaded_profile->file_keys[b_file]);
}

bool is_openmp_region_of_function(const struct sample_ref *region, const struct sample_ref *parent)
{
    return have_same_module_and_file(region, parent) &&
           openmp_is_parent(sample_ref_get_function(region), sample_ref_get_function(parent));
}

static bool have_same_parent(const struct sample_ref *a, const struct sample_ref *b)
{
    SCOPED_STRBUF(a_parent);
    SCOPED_STRBUF(b_parent);
    return have_same_module_and_file(a, b) && openmp_append_parent_name(sample_ref_get_function(a), true, &a_parent) &&
           openmp_append_parent_name(sample_ref_get_function(b), true, &b_parent) &&
           string_equals(strbuf_get_string(&a_parent), strbuf_get_string(&b_parent));
}

bool have_same_source_function(const struct sample_ref *a, const struct sample_ref *b)
{
    return grouping_get_key(&groupings[BY_FUNCTION], a) == grouping_get_key(&groupings[BY_FUNCTION], b) ||
           is_openmp_region_of_function(a, b) || is_openmp_region_of_function(b, a) || have_same_parent(a, b);
}
