#include "schema/model/diagnostics.h"

#include "base/strbuf.h"

constexpr int ENTRY_LIMIT = 1000;

void diagnostics_add(struct diagnostics *list, enum diagnostic_id id, const char *subject, uint64_t count,
                     const char *format, ...)
{
    const struct diagnostic_kind *kind = &diagnostic_kinds[id];
    for (size_t i = ENTRY_LIMIT; i < list->entries.count; i++) {
        struct diagnostic_entry *entry = &list->entries.items[i];
        if (entry->kind == kind) {
            if (!string_starts_with(entry->detail, "Several, "))
                entry->detail = arena_format(&list->arena, "Several, of which the first: %s", entry->detail);
            entry->count = add_saturating(entry->count, count);
            return;
        }
    }
    SCOPED_STRBUF(detail);
    va_list arguments;
    va_start(arguments, format);
    strbuf_vappendf(&detail, format, arguments);
    va_end(arguments);
    strbuf_append_char(&detail, '.');
    if (kind->advice)
        strbuf_append_item(&detail, " ", kind->advice);
    ARRAY_PUSH(&list->entries, (struct diagnostic_entry){kind, arena_copy_string(&list->arena, subject),
                                                         arena_copy_string(&list->arena, detail.bytes), count});
}

void diagnostics_release(struct diagnostics *list)
{
    array_cleanup(&list->entries);
    arena_release(&list->arena);
}
