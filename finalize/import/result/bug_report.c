#include "finalize/import/result/bug_report.h"

#include "base/cli/printable.h"
#include "base/os/atomic_file.h"
#include "base/os/destination.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "schema/model/findings.h"
#include "schema/model/tables.h"

#include <archive.h>
#include <archive_entry.h>
#include <elfutils/version.h>
#include <errno.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <sys/utsname.h>
#include <time.h>
#include <zstd.h>

constexpr int INVENTORY_LIMIT = 10000;

PRINTF_LIKE(2) static void add_line(struct strbuf *out, const char *format, ...)
{
    SCOPED_STRBUF(line);
    va_list arguments;
    va_start(arguments, format);
    strbuf_vappendf(&line, format, arguments);
    va_end(arguments);
    strbuf_append_printable(out, strbuf_get_string(&line));
    strbuf_append_char(out, '\n');
}

static void add_versions(struct strbuf *out)
{
    struct utsname system = {};
    uname(&system);
    add_line(out, "afterprof " AFTERPROF_VERSION ", result format %d", RESULT_VERSION);
    add_line(out, "%s %s on %s; compiler " __VERSION__, system.sysname, system.release, system.machine);
    add_line(out, "SQLite %s, zstd %s, elfutils 0.%d, %s", sqlite3_libversion(), ZSTD_versionString(),
             _ELFUTILS_VERSION, archive_version_string());
}

static void add_inventory(struct strbuf *out, const char *root)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list path_queue = {};
    ARRAY_PUSH(&path_queue, root);
    for (size_t index = 0; index < MIN(path_queue.count, INVENTORY_LIMIT); index++) {
        const char *path = path_queue.items[index];
        SCOPED(array) string_list names = {};
        struct stat status;
        if (index ? lstat(path, &status) : stat(path, &status)) {
            add_line(out, "%s: %s", path, strerror(errno));
            continue;
        }
        add_line(out, "%06o %12jd bytes, modified %jd  %s", status.st_mode, (intmax_t)status.st_size,
                 (intmax_t)status.st_mtime, path);
        if (S_ISDIR(status.st_mode))
            error_destroy(directory_list(path, &arena, &names));
        ARRAY_EACH(name, &names)
            ARRAY_PUSH(&path_queue, arena_format(&arena, "%s/%s", path, *name));
    }
}

static void add_headers(struct strbuf *out, const struct result_builder *builder)
{
    for (uint32_t id = 0; id < builder->profile.inputs.count; id++) {
        const struct input *input = &builder->profile.inputs.rows[id];
        add_line(out, "input %s: %s, %" PRIu64 " bytes, from '%s' on '%s' (%s)", input->path, input->format,
                 input->size, input->collector, input->os, input->architecture);
    }
    SCOPED(memory) char *headers = string_copy(strbuf_get_string(&builder->headers));
    for (char *remaining_text = headers, *line; (line = strsep(&remaining_text, "\n")) && *line;)
        add_line(out, "%s", line);
}

static void add_diagnostics(struct strbuf *out, const struct profile *profile)
{
    SCOPED_VALUE(coverage) struct coverage coverage = coverage_compute(profile, nullptr);
    SCOPED_VALUE(findings) struct findings findings = findings_collect(profile, &coverage);
    add_line(out, "%" PRIu64 " samples, %" PRIu64 " with a function name", coverage.samples, coverage.named_samples);
    ARRAY_EACH(finding, &findings.list)
        add_line(out, "%s: %s (%" PRIu64 "): %s", finding->kind, finding->subject, finding->count, finding->detail);
}

static bool add_entry(struct archive *zip, const char *name, const struct strbuf *content)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)content->length);
    archive_entry_set_mtime(entry, time(nullptr), 0);
    bool is_written = archive_write_header(zip, entry) == ARCHIVE_OK &&
                      archive_write_data(zip, strbuf_get_string(content), content->length) >= 0;
    archive_entry_free(entry);
    return is_written;
}

[[nodiscard]] static struct error *write_to_destination(int scratch_fd, const char *path)
{
    if (!destination_is_stream(path))
        return file_replace(path, scratch_fd, "a scratch file", (struct file_access){});
    SCOPED(descriptor) int stream = destination_open_stream(path);
    if (stream < 0)
        return error_new_errno("cannot write %s", path);
    lseek(scratch_fd, 0, SEEK_SET);
    return file_copy(scratch_fd, "a scratch file", stream, path);
}

struct error *bug_report_write(const struct result_builder *builder, const char *directory)
{
    static const char *const names[] = {"versions.txt", "inventory.txt", "headers.txt", "diagnostics.txt"};
    const struct settings *settings = builder->input_set->settings;
    SCOPED(descriptor) int fd = -1;
    if (file_exists(settings->bug_report) && !settings->force)
        return error_new("%s already exists; add -force to replace it", settings->bug_report);
    TRY(temp_file_create(settings->temp_dir, &fd));
    struct strbuf contents[COUNT_OF(names)] = {};
    add_versions(&contents[0]);
    ARRAY_EACH(path, &settings->inputs)
        add_inventory(&contents[1], *path);
    if (directory)
        add_inventory(&contents[1], directory);
    add_headers(&contents[2], builder);
    add_diagnostics(&contents[3], &builder->profile);
    struct archive *zip = archive_write_new();
    bool is_written = archive_write_set_format_zip(zip) == ARCHIVE_OK && archive_write_open_fd(zip, fd) == ARCHIVE_OK;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        is_written = is_written && add_entry(zip, names[i], &contents[i]);
        strbuf_release(&contents[i]);
    }
    is_written = is_written && archive_write_close(zip) == ARCHIVE_OK;
    struct error *err =
        is_written ? nullptr : error_new("cannot write %s: %s", settings->bug_report, archive_error_string(zip));
    archive_write_free(zip);
    TRY(err ? err : write_to_destination(fd, settings->bug_report));
    console_log(
        builder->input_set->console, MESSAGE_INFO,
        "wrote %s with %s, %s, %s and %s. They name files and modules, and hold no stack memory, binaries or sources.",
        settings->bug_report, names[0], names[1], names[2], names[3]);
    return nullptr;
}
