#include "schema/model/clone_suffix.h"

#include "base/strbuf.h"

constexpr int SUFFIXES_LENGTH_LIMIT = 256;

// Returns what follows the suffix at `dot`, or nullptr if it is none. Most need their number, or Go's "main.part" would
// be one.
static const char *skip_suffix(const char *dot)
{
    static const struct {
        const char *text;
        bool needs_number;
    } suffixes[] = {{".cold", false},  {".localalias", false}, {".constprop", true}, {".isra", true},
                    {".part", true},   {".lto_priv", true},    {".llvm", true},      {".__uniq", true},
                    {".__part", true}, {".specialized", true}};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (!string_starts_with(dot, suffixes[i].text))
            continue;
        const char *end = dot + strlen(suffixes[i].text);
        size_t digit_count = *end == '.' ? strspn(end + 1, "0123456789") : 0;
        if (digit_count || !suffixes[i].needs_number)
            return digit_count ? end + 1 + digit_count : end;
    }
    return nullptr;
}

const char *find_clone_suffix(const char *name)
{
    size_t length = strlen(name);
    for (const char *dot = name + length - MIN(length, SUFFIXES_LENGTH_LIMIT); (dot = strchr(dot, '.')); dot++) {
        const char *end = dot;
        while (end && *end)
            end = skip_suffix(end);
        if (end && dot > name)
            return dot;
    }
    return nullptr;
}
