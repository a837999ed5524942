#include "reporter/tui/display/terminfo.h"

#include "base/os/file.h"

constexpr int ENTRY_SIZE_LIMIT = 1 << 15;

static const char *get_environment_value(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

void terminfo_export_entry(const char *name)
{
    if (!*name || strchr(name, '/'))
        return;
    // The order is that of terminfo(5).
    SCOPED(memory)
    char *directories = string_format("%s:%s/.terminfo:%s:/etc/terminfo:/lib/terminfo:/usr/share/terminfo",
                                      get_environment_value("TERMINFO"), get_environment_value("HOME"),
                                      get_environment_value("TERMINFO_DIRS"));
    char *remaining_text = directories;
    for (const char *directory; (directory = strsep(&remaining_text, ":"));) {
        SCOPED(memory) char *path = string_format("%s/%c/%s", directory, *name, name);
        SCOPED_STRBUF(entry);
        SCOPED_STRBUF(value);
        SCOPED(error) struct error *err = file_load(path, ENTRY_SIZE_LIMIT, &entry);
        if (err)
            continue;
        strbuf_append(&value, "hex:");
        strbuf_append_hex(&value, entry.bytes, entry.length);
        setenv("TERMINFO", value.bytes, true);
        return;
    }
}
