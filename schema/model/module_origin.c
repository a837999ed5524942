#include "schema/model/module_origin.h"

constexpr size_t LISTED_MODULE_LIMIT = 3;

// The name is the stem, perhaps a version or the hash that a Python wheel adds, and an extension: "libc-2.28.so".
static bool has_library_stem(const char *name, const char *stem)
{
    if (!string_starts_with(name, stem))
        return false;
    const char *suffix = name + strlen(stem), *extension = strstr(suffix, ".so");
    extension = extension ? extension : strcasestr(suffix, ".dll");
    return extension == suffix ||
           (extension && *suffix == '-' && suffix + strspn(suffix, "-.0123456789abcdef") >= extension);
}

bool module_is_runtime_library(const struct module *module)
{
    static const char *const stems[] = {"libc",      "libm",        "libmvec",      "libpthread",   "libdl",
                                        "librt",     "libresolv",   "libutil",      "ld",           "ld64",
                                        "libstdc++", "libgcc_s",    "libgcc_s_seh", "libgcc_s_dw2", "libatomic",
                                        "libgomp",   "libgfortran", "libquadmath",  "libc++",       "libc++_shared",
                                        "libc++abi", "libunwind",   "libomp"};
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (has_library_stem(module->name, stems[i]))
            return true;
    return string_starts_with(module->name, "ld-linux") || string_starts_with(module->name, "ld-musl-") ||
           string_starts_with(module->name, "libc.musl-");
}

// A kernel is checked by its exact size or address, and a perf map has no build.
static bool is_named_from_unverified_file(const struct module *module)
{
    bool is_binary = module->kind == MODULE_FILE || module->kind == MODULE_ELF_LOADED ||
                     module->kind == MODULE_ELF_IMAGE || module->kind == MODULE_WINDOWS;
    return is_binary && module->symbols.verification == VERIFIED_BY_SHAPE;
}

bool describe_unverified_modules(const struct profile *profile, struct strbuf *description)
{
    SCOPED(array) string_list names = {};
    for (uint32_t id = 0; id < profile->modules.count; id++)
        if (is_named_from_unverified_file(&profile->modules.rows[id]))
            ARRAY_PUSH(&names, profile->modules.rows[id].name);
    if (!names.count)
        return false;
    ARRAY_SORT(&names, string_compare_indirect);
    SCOPED_STRBUF(list);
    size_t name_count = 0;
    ARRAY_EACH(name, &names)
        if ((name == names.items || !string_equals(*name, name[-1])) && ++name_count <= LISTED_MODULE_LIMIT)
            strbuf_append_item(&list, ", ", *name);
    if (name_count > LISTED_MODULE_LIMIT)
        strbuf_appendf(&list, " and %zu more", name_count - LISTED_MODULE_LIMIT);
    strbuf_appendf(description,
                   "names in %s are from %s, which may be of another build; -report modules has the details",
                   list.bytes, name_count == 1 ? "an unverified file" : "unverified files");
    return true;
}
