#include "schema/store/archive_names.h"

#include "base/id_table.h"
#include "base/strbuf.h"

#include <inttypes.h>

// A hash, since an identity contains untrusted paths, which must never determine an output path.
char *archive_get_entry_directory(const char *archive, const char *identity)
{
    return string_format("%s/%016" PRIx64, archive, hash128_compute(identity, strlen(identity)).low);
}

char *archive_format_dwo_name(uint64_t unit_id)
{
    return string_format("%016" PRIx64 ".dwo", unit_id);
}

char *archive_format_symbol_map_name(size_t index)
{
    return index ? string_format("symbols.%zu", index) : string_copy("symbols");
}
