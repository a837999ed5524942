#include "schema/model/openmp.h"

#include "schema/model/loops.h"

#define GCC_SUFFIX "._omp_"

const char *openmp_find_suffix(const char *name)
{
    // GCC, Clang, and VTune's names for the regions of Intel's compilers.
    static const char *const suffixes[] = {GCC_SUFFIX "fn.",  GCC_SUFFIX "cpyfn.", ".omp_outlined",
                                           ".omp_task_entry", "..omp_par",         "$omp$"};
    const char *first_suffix = nullptr;
    if (!strstr(name, "omp"))
        return nullptr;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *suffix = strstr(name, suffixes[i]);
        first_suffix = suffix && (!first_suffix || suffix < first_suffix) ? suffix : first_suffix;
    }
    return first_suffix;
}

// nullptr if no parent is stored.
static const char *find_stored_separator(const struct function *function)
{
    return function->outlined_from ? strchr(function->outlined_from, '\n') : nullptr;
}

bool openmp_append_parent_name(const struct function *function, bool is_full, struct strbuf *out)
{
    const char *separator = find_stored_separator(function);
    if (separator) {
        const char *stored_name = is_full ? separator + 1 : function->outlined_from;
        strbuf_append_bytes(out, stored_name, strcspn(stored_name, "\n"));
        return true;
    }
    // Symbols, and results of formats 1 and 2, have only the region's own name.
    const char *name = is_full ? function->full_name : function->name, *end = openmp_find_suffix(name);
    if (!end || end == name || function->loop.depth)
        return false;
    // GCC's DWARF nests an unmangled region in its parent: "solve::solve._omp_fn.0".
    const char *colon = memrchr(name, ':', (size_t)(end - name));
    if (function->discriminator && string_starts_with(end, GCC_SUFFIX) && colon && colon > name + 1)
        end = colon - 1;
    strbuf_append_bytes(out, name, (size_t)(end - name));
    return true;
}

bool openmp_is_parent(const struct function *region, const struct function *candidate)
{
    SCOPED_STRBUF(name);
    SCOPED_STRBUF(full_name);
    if (!openmp_append_parent_name(region, false, &name) || !string_equals(strbuf_get_string(&name), candidate->name))
        return false;
    // A name with a discriminator was built from DWARF, which spells parameters differently from the demangler.
    if (!find_stored_separator(region) && (candidate->discriminator || region->discriminator))
        return true;
    openmp_append_parent_name(region, true, &full_name);
    return string_equals(strbuf_get_string(&full_name), candidate->full_name);
}

static bool frame_is_region(const struct profile *profile, uint32_t frame)
{
    return !frame_is_loop(profile, frame) &&
           openmp_find_suffix(profile->functions.rows[profile->frames.rows[frame].function].name);
}

static uint32_t skip_loop_frames(const struct profile *profile, uint32_t frame)
{
    while (frame_is_loop(profile, frame) && profile->frames.rows[frame].inlined_into != NO_ID)
        frame = profile->frames.rows[frame].inlined_into;
    return frame;
}

uint32_t frame_find_source_function(const struct profile *profile, uint32_t frame)
{
    frame = skip_loop_frames(profile, frame);
    while (profile->frames.rows[frame].inlined_into != NO_ID && frame_is_region(profile, frame)) {
        uint32_t outer_frame = skip_loop_frames(profile, profile->frames.rows[frame].inlined_into);
        if (!frame_is_region(profile, outer_frame))
            break;
        frame = outer_frame;
    }
    return frame;
}
