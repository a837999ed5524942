#include "finalize/locate/running_system.h"

#include "base/os/elf_file.h"
#include "base/os/file.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <time.h>

constexpr int NOTES_LIMIT = 1 << 20;

bool may_be_current_host(const char *host)
{
    struct utsname system;
    return !*host || (uname(&system) == 0 && string_equals(system.nodename, host));
}

static uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t convert_monotonic_to_unix_ns(uint64_t monotonic_ns)
{
    uint64_t now_ns = read_clock_ns(CLOCK_MONOTONIC);
    return monotonic_ns && monotonic_ns <= now_ns ? read_clock_ns(CLOCK_REALTIME) - (now_ns - monotonic_ns) : 0;
}

static uint64_t get_boot_time_ns(void)
{
    return read_clock_ns(CLOCK_REALTIME) - read_clock_ns(CLOCK_BOOTTIME) - NANOSECONDS_PER_SECOND;
}

bool is_from_current_boot(const struct module *module)
{
    return may_be_current_host(module->host) && module->recorded_from_ns >= get_boot_time_ns();
}

const char *normalize_kernel_module_name(const char *recorded_name, struct string_pool *strings)
{
    const char *start = recorded_name + (*recorded_name == '[');
    SCOPED(memory) char *name = string_format("%.*s", (int)strcspn(start, ".]/"), start);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return string_pool_add(strings, name);
}

static const char *read_running_build_id(const struct module *module, struct string_pool *strings)
{
    SCOPED_STRBUF(notes);
    const char *path = module->kind == MODULE_KERNEL
                           ? "/sys/kernel/notes"
                           : string_pool_format(strings, "/sys/module/%s/notes/.note.gnu.build-id",
                                                normalize_kernel_module_name(module->name, strings));
    error_destroy(file_load(path, NOTES_LIMIT, &notes));
    return find_build_id_in_notes(notes.bytes, notes.length, strings);
}

enum verification verify_running_kernel(const struct module *module, struct string_pool *strings)
{
    struct utsname system;
    bool is_vdso = module->kind == MODULE_VDSO;
    if (*module->build_id && !is_vdso)
        return is_same_build_id(module->build_id, read_running_build_id(module, strings)) ? VERIFIED_BY_BUILD_ID
                                                                                          : VERIFIED_NONE;
    if (uname(&system) || !is_from_current_boot(module))
        return VERIFIED_NONE;
    // A vdso has no addresses to check, so the release must be known.
    bool is_same_release = string_equals(system.release, module->kernel_release);
    return is_same_release || (!*module->kernel_release && !is_vdso) ? VERIFIED_BY_SHAPE : VERIFIED_NONE;
}

struct cursor get_running_vdso(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    return cursor_create(header, header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0, false);
}
