#include "finalize/locate/identity.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "finalize/locate/checksum.h"
#include "finalize/locate/running_system.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

static const uint64_t page_sizes[] = {1 << 12, 1 << 14, 1 << 16};

static uint64_t round_down(uint64_t value, uint64_t page_size)
{
    return value & -page_size;
}

static uint64_t round_up(uint64_t value, uint64_t page_size)
{
    return round_down(value + page_size - 1, page_size);
}

static uint64_t get_page_span(const struct elf_segment *first, const struct elf_segment *last, uint64_t page_size)
{
    return round_up(last->address + last->memory_size, page_size) - round_down(first->address, page_size);
}

// A loader maps whole segments, after it has reserved the full range by mapping the first one with the total size.
static bool matches_mapping_layout(const struct module *module, const struct elf_file *file, uint64_t page_size)
{
    const struct elf_segment *first = file->segments, *end = first + file->segment_count;
    bool has_matching_start = false, has_matching_end = false, contains_code = false;
    for (const struct elf_segment *segment = first; segment < end; segment++) {
        uint64_t file_end = segment->offset + segment->file_size;
        has_matching_start |= round_down(segment->offset, page_size) == module->text_start;
        has_matching_end |=
            round_up(file_end, page_size) == module->text_end ||
            (segment == first && module->text_end - module->text_start == get_page_span(first, end - 1, page_size));
        contains_code |=
            segment->is_executable && segment->offset >= module->text_start && file_end <= module->text_end;
    }
    return has_matching_start && has_matching_end && contains_code;
}

// Its mapping is of just the code, with no regard to pages.
bool module_is_generated_code(const struct module *module)
{
    return module->kind == MODULE_FILE && module->text_start % page_sizes[0];
}

static bool is_one_segment(const struct module *module, const struct elf_file *file)
{
    const struct elf_segment *segment = file->segments;
    return file->segment_count == 1 && segment->offset == module->text_start &&
           module->text_end - module->text_start >= segment->file_size;
}

// Where the recorded span begins, for a file whose offsets are no guide: the span must be its one code segment.
static bool find_text_address(const struct module *module, const struct elf_file *file, uint64_t *address)
{
    const struct elf_segment *first = file->segments, *end = first + file->segment_count, *code = nullptr;
    for (const struct elf_segment *segment = first; segment < end; segment++) {
        if (segment->is_executable && code)
            return false;
        code = segment->is_executable ? segment : code;
    }
    uint64_t span = module->text_end - module->text_start;
    for (size_t i = 0; code && i < COUNT_OF(page_sizes); i++) {
        *address = round_down(code->address, page_sizes[i]);
        if (span == get_page_span(code, code, page_sizes[i]) ||
            (code == first && span == get_page_span(first, end - 1, page_sizes[i])))
            return true;
    }
    return false;
}

// VTune traces only x86, so these pages have the smallest size.
static uint64_t get_image_base(const struct elf_file *file)
{
    return file->segment_count ? round_down(file->segments->address, page_sizes[0]) : 0;
}

static uint64_t get_image_size(const struct elf_file *file)
{
    uint64_t end = 0;
    for (size_t i = 0; i < file->segment_count; i++)
        end = MAX(end, file->segments[i].address + file->segments[i].memory_size);
    return end - get_image_base(file);
}

// Either the whole image is recorded, to the byte or to the page, or the pages of its code are.
static bool matches_image_extent(const struct module *module, const struct elf_file *file)
{
    uint64_t page_size = page_sizes[0], base = get_image_base(file);
    if (module->image_size == get_image_size(file) ||
        (!module->text_start && module->text_end == round_up(get_image_size(file), page_size)))
        return file->segment_count;
    bool has_matching_start = false, has_matching_end = false;
    for (const struct elf_segment *segment = file->segments; segment < file->segments + file->segment_count;
         segment++) {
        uint64_t start = segment->address - base;
        has_matching_start |= segment->is_executable && round_down(start, page_size) == module->text_start;
        has_matching_end |=
            segment->is_executable && round_up(start + segment->memory_size, page_size) == module->text_end;
    }
    return !module->image_size && has_matching_start && has_matching_end;
}

static bool uses_file_offsets(const struct module *module, const struct elf_file *file)
{
    if (module->kind == MODULE_ELF_IMAGE)
        return !module->image_size && file->has_code && matches_mapping_layout(module, file, page_sizes[0]);
    return module->kind != MODULE_ELF_LOADED && file->has_code;
}

static bool matches_mapping(const struct module *module, const struct elf_file *file)
{
    uint64_t address;
    if (module_is_kernel_code(module))
        return file->is_relocatable == (module->kind == MODULE_KERNEL_MODULE);
    if (module->kind == MODULE_ELF_IMAGE)
        return uses_file_offsets(module, file) || matches_image_extent(module, file);
    if (!uses_file_offsets(module, file))
        return find_text_address(module, file, &address);
    if (!module->text_end || module->kind == MODULE_VDSO)
        return file->segment_count;
    if (module_is_generated_code(module))
        return is_one_segment(module, file);
    for (size_t i = 0; i < COUNT_OF(page_sizes); i++)
        if (matches_mapping_layout(module, file, page_sizes[i]))
            return true;
    return false;
}

// What the inode and the dates say of the file at the recorded path.
enum file_status {
    FILE_STATUS_UNKNOWN,
    FILE_STATUS_UNCHANGED,
    FILE_STATUS_MODIFIED,
    FILE_STATUS_STATUS_CHANGED, // As by chmod or mv, but also by a write that restored the date, as cp -p does.
    FILE_STATUS_REPLACED,
    FILE_STATUS_OTHER_FILE, // It predates the recording, but another inode was mapped, as happens in a container.
    FILE_STATUS_LIKELY_OTHER_FILE, // The same on another device, where an overlay may have renumbered the file.
};

// File systems reuse inode numbers immediately; the generation or the birth time distinguishes them.
static bool is_recorded_inode(const struct module *module, int fd, const struct stat *status)
{
    long generation = 0;
    bool has_generation = module->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0;
    return status->st_ino == module->inode &&
           (has_generation ? (uint32_t)generation == (uint32_t)module->generation
                           : (uint64_t)file_get_birth_time_ns(fd) <= module->recorded_until_ns);
}

// Btrfs and overlays report another device than the kernel records, and overlays may set an inode's upper bits.
static bool is_other_unchanged_file(const struct module *module, const struct stat *status)
{
    return (uint32_t)status->st_ino != (uint32_t)module->inode && is_from_current_boot(module) &&
           (uint64_t)file_get_ctime_ns(status) <= module->recorded_from_ns;
}

static enum file_status classify_file_status(const struct module *module, const char *path)
{
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd < 0 || !module->inode || !module->recorded_until_ns)
        return FILE_STATUS_UNKNOWN;
    if (is_other_unchanged_file(module, &status))
        return status.st_dev == module->device ? FILE_STATUS_OTHER_FILE : FILE_STATUS_LIKELY_OTHER_FILE;
    uint64_t mtime_ns = (uint64_t)file_get_mtime_ns(&status);
    if (status.st_dev != module->device) {
        // Btrfs, overlays and NFS number the device differently, but keep the inode. Elsewhere it may be a later copy.
        bool is_same_path = status.st_ino == module->inode || is_from_current_boot(module);
        return is_same_path && mtime_ns > module->recorded_until_ns ? FILE_STATUS_MODIFIED : FILE_STATUS_UNKNOWN;
    }
    if (!is_recorded_inode(module, fd, &status))
        return mtime_ns > module->recorded_from_ns ? FILE_STATUS_REPLACED : FILE_STATUS_UNKNOWN;
    if (mtime_ns > module->recorded_until_ns)
        return FILE_STATUS_MODIFIED;
    // A new hard link, which perf makes for its cache, also changes the status.
    bool is_status_changed = status.st_nlink == 1 && (uint64_t)file_get_ctime_ns(&status) > module->recorded_until_ns;
    return is_status_changed ? FILE_STATUS_STATUS_CHANGED : FILE_STATUS_UNCHANGED;
}

static bool has_recorded_id(const struct module *module)
{
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    const struct elf_file *file = elf_file_probe(module->path, &strings);
    return file && is_same_build_id(module->build_id, file->build_id);
}

bool is_build_id_from_other_file(const struct module *module, uint64_t end_ns)
{
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(module->path, &status);
    if (fd < 0)
        return false;
    // The recorder enters a container that is still running, and then reads the right id.
    if (is_other_unchanged_file(module, &status))
        return has_recorded_id(module);
    if (status.st_dev != module->device)
        return false;
    uint64_t mtime_ns = (uint64_t)file_get_mtime_ns(&status);
    if (is_recorded_inode(module, fd, &status))
        return mtime_ns > module->recorded_until_ns && mtime_ns <= end_ns;
    // A file that was moved into place keeps its date of modification.
    uint64_t ctime_ns = (uint64_t)file_get_ctime_ns(&status);
    return ctime_ns > module->recorded_from_ns && ctime_ns <= end_ns;
}

struct build_id_owner {
    const char *build_id;
    const char *module_name;
    bool is_ambiguous;
};

typedef ID_TABLE(struct build_id_owner, module_name) build_id_owner_table;

// The owner of the build id of a kernel or a kernel module; nullptr for any other mapping.
static struct build_id_owner *register_build_id(build_id_owner_table *owners, const struct raw_mapping *mapping,
                                                struct string_pool *strings)
{
    if (!*mapping->build_id || (mapping->kind != MAPPING_KERNEL && mapping->kind != MAPPING_KERNEL_MODULE))
        return nullptr;
    const char *name =
        mapping->kind == MAPPING_KERNEL ? "" : normalize_kernel_module_name(path_get_basename(mapping->path), strings);
    struct build_id_owner *owner =
        ID_ROW(owners, &(struct build_id_owner){string_pool_add(strings, mapping->build_id), name, false});
    owner->is_ambiguous |= !string_equals(owner->module_name, name);
    return owner;
}

void clear_unreliable_build_ids(struct recording *recording)
{
    SCOPED(id_table) build_id_owner_table owners = {};
    ARRAY_EACH(change, &recording->sideband_events)
        register_build_id(&owners, &change->mapping, &recording->strings);
    ARRAY_EACH(change, &recording->sideband_events) {
        struct raw_mapping *mapping = &change->mapping;
        // Two kernel modules never share a build id. Some versions of perf give them all the id of the first.
        const struct build_id_owner *owner = register_build_id(&owners, mapping, &recording->strings);
        if (owner && owner->is_ambiguous && mapping->kind == MAPPING_KERNEL_MODULE)
            mapping->build_id = "";
        // The kernel maps whole pages, so this file was made afterwards, and its inode and dates say nothing.
        if (mapping->kind == MAPPING_FILE && mapping->offset % page_sizes[0])
            mapping->device = mapping->inode = mapping->generation = 0;
    }
}

static const char *get_file_status_warning(enum file_status file_status)
{
    if (file_status == FILE_STATUS_STATUS_CHANGED)
        return "was moved, given other permissions, or overwritten with its date preserved after it ran";
    return file_status == FILE_STATUS_LIKELY_OTHER_FILE
               ? "has another inode than the one that ran, as happens in a container"
               : nullptr;
}

static struct verification_result verify_build_id(const char *expected_id, const char *id_source,
                                                  const struct elf_file *file, struct strbuf *rejection)
{
    if (is_same_build_id(expected_id, file->build_id))
        return (struct verification_result){.verification = VERIFIED_BY_BUILD_ID};
    strbuf_appendf(rejection, "has build id %s, but %s %s", *file->build_id ? file->build_id : "none", id_source,
                   expected_id);
    return (struct verification_result){.rejection_kind = KIND_NAME(BUILD_ID_MISMATCH)};
}

struct verification_result verify_file_checksum(const struct module *module, const char *path, struct strbuf *rejection)
{
    SCOPED_STRBUF(actual_checksum);
    if (!compute_file_md5(path, &actual_checksum)) {
        strbuf_appendf(rejection, "cannot be read: %s", strerror(errno));
        return (struct verification_result){.rejection_kind = KIND_NAME(BINARY_UNREADABLE)};
    }
    if (string_equals(actual_checksum.bytes, module->checksum))
        return (struct verification_result){.verification = VERIFIED_BY_CHECKSUM};
    strbuf_appendf(rejection, "has the MD5 %s, but VTune's database has %s", actual_checksum.bytes, module->checksum);
    return (struct verification_result){.rejection_kind = KIND_NAME(CHECKSUM_MISMATCH)};
}

struct verification_result verify_module_file(const struct module *module, const struct elf_file *file,
                                              enum file_origin origin, struct strbuf *rejection)
{
    if (module->kind == MODULE_VDSO && module->load_address != file->bits) {
        strbuf_appendf(rejection, "is for %d-bit programs", file->bits);
        return (struct verification_result){.rejection_kind = KIND_NAME(SHAPE_MISMATCH)};
    }
    if (*module->build_id)
        return verify_build_id(module->build_id, "the recording has", file, rejection);
    if (*module->symbols.file_build_id) {
        struct verification_result result =
            verify_build_id(module->symbols.file_build_id, "this result was named from", file, rejection);
        result.verification = result.verification ? module->symbols.verification : VERIFIED_NONE;
        return result;
    }
    if (module->symbols.code_hash) {
        if (elf_file_hash_code(file) == module->symbols.code_hash)
            return (struct verification_result){.verification = module->symbols.verification};
        strbuf_append(rejection, "has other code than the file that this result was named from");
        return (struct verification_result){.rejection_kind = KIND_NAME(SHAPE_MISMATCH)};
    }
    if (*module->checksum && file->has_code)
        return verify_file_checksum(module, file->path, rejection);
    enum file_status file_status =
        origin == ORIGIN_COPY ? FILE_STATUS_UNKNOWN : classify_file_status(module, file->path);
    if (file_status == FILE_STATUS_UNCHANGED)
        return (struct verification_result){.verification = VERIFIED_BY_INODE};
    if (!matches_mapping(module, file)) {
        strbuf_appendf(rejection,
                       "is another build: its segments do not fit the recorded mapping of offsets 0x%" PRIx64
                       " to 0x%" PRIx64,
                       module->text_start, module->text_end);
        return (struct verification_result){.rejection_kind = KIND_NAME(SHAPE_MISMATCH)};
    }
    if (file_status == FILE_STATUS_OTHER_FILE) {
        strbuf_append(rejection, "is not the file that ran under that path, as happens in a container");
        return (struct verification_result){.rejection_kind = KIND_NAME(OTHER_FILE)};
    }
    if (file_status == FILE_STATUS_MODIFIED && origin != ORIGIN_DELETED_PATH) {
        strbuf_append(rejection, "was written to after it ran");
        return (struct verification_result){.rejection_kind = KIND_NAME(REBUILT)};
    }
    if (file_status == FILE_STATUS_REPLACED || origin == ORIGIN_DELETED_PATH) {
        strbuf_append(rejection, origin == ORIGIN_DELETED_PATH
                                     ? "took the place of the file that ran, which was deleted"
                                     : "was rebuilt after the recording began");
        return (struct verification_result){.rejection_kind = KIND_NAME(REBUILT)};
    }
    return (struct verification_result){.verification = VERIFIED_BY_SHAPE,
                                        .warning = get_file_status_warning(file_status)};
}

size_t get_length_without_deleted_suffix(const char *path)
{
    static const char suffix[] = " (deleted)";
    return strlen(path) - (string_ends_with(path, suffix) ? strlen(suffix) : 0);
}

bool translate_code_offset(const struct module *module, const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    if (module->kind == MODULE_ELF_IMAGE && !uses_file_offsets(module, file)) {
        *address = get_image_base(file) + offset;
        return offset < get_image_size(file);
    }
    if (!uses_file_offsets(module, file)) {
        bool is_found = find_text_address(module, file, address);
        *address += offset - module->text_start;
        return is_found;
    }
    for (const struct elf_segment *segment = file->segments; segment < file->segments + file->segment_count;
         segment++) {
        *address = offset - segment->offset + segment->address;
        if (segment->is_executable && offset - segment->offset < segment->file_size)
            return true;
    }
    return false;
}

bool translate_data_offset(const struct module *module, const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    // The mapping may begin before its segment, so a byte that is in both sets the distance.
    uint64_t anchor = module->text_start;
    for (size_t i = 0; uses_file_offsets(module, file) && i < file->segment_count; i++) {
        const struct elf_segment *segment = &file->segments[i];
        if (segment->is_executable && segment->offset + segment->file_size > module->text_start) {
            anchor = MAX(anchor, segment->offset);
            break;
        }
    }
    bool is_found = translate_code_offset(module, file, anchor, address);
    *address += offset - anchor;
    return is_found;
}
