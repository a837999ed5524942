#include "finalize/object/pe/pe_image.h"

#include "base/os/file.h"

#include <sys/mman.h>

constexpr int FUNCTION_ENTRY_SIZE = 12;
constexpr int UNWIND_IS_INDIRECT = 1;
constexpr int UNWIND_IS_CHAINED = 4;
constexpr int OPCODE_JMP_REL32 = 0xe9;

struct cursor pe_image_get_bytes(const struct pe_image *image, uint64_t address)
{
    const struct elf_segment *section = pe_file_find_section(image->file, address);
    if (!section)
        return cursor_seek(pe_cursor_create(nullptr, 0), 1);
    struct cursor remaining_bytes = cursor_seek(image->bytes, section->offset);
    return cursor_seek(cursor_read_slice(&remaining_bytes, section->file_size), address - section->address);
}

struct cursor pe_image_get_rva_bytes(const struct pe_image *image, uint32_t rva)
{
    return pe_image_get_bytes(image, image->file->base + rva);
}

static struct pe_function read_function_entry(const struct pe_image *image, struct cursor *entries)
{
    struct pe_function function = {.start = image->file->base + cursor_read_u32(entries)};
    function.end = image->file->base + cursor_read_u32(entries);
    function.unwind_rva = cursor_read_u32(entries);
    return function;
}

bool pe_image_read_unwind_info(const struct pe_image *image, uint32_t rva, struct pe_unwind_info *info)
{
    struct cursor bytes = pe_image_get_rva_bytes(image, rva & ~(uint32_t)UNWIND_IS_INDIRECT);
    // A fragment that does not change the frame may refer directly to another .pdata entry.
    *info = (struct pe_unwind_info){.version = 1, .codes = pe_cursor_create(nullptr, 0), .is_chained = true};
    if (!(rva & UNWIND_IS_INDIRECT)) {
        uint8_t version_and_flags = cursor_read_u8(&bytes);
        info->version = version_and_flags & 7;
        info->is_chained = version_and_flags >> 3 & UNWIND_IS_CHAINED;
        info->prologue_size = cursor_read_u8(&bytes);
        uint64_t code_count = cursor_read_u8(&bytes);
        uint8_t frame = cursor_read_u8(&bytes);
        info->frame_register = frame & 15;
        info->frame_offset = (uint32_t)(frame >> 4) * 16;
        info->codes = cursor_read_slice(&bytes, code_count * 2);
        if (info->is_chained)
            cursor_skip(&bytes, code_count % 2 * 2); // The padding to a multiple of four bytes.
    }
    if (info->is_chained)
        info->parent = read_function_entry(image, &bytes);
    return !bytes.overrun && (info->version == 1 || info->version == 2);
}

static uint64_t find_entry_point(const struct pe_image *image, struct pe_function fragment)
{
    struct pe_unwind_info info;
    for (int i = 0;
         i < PE_CHAIN_LIMIT && pe_image_read_unwind_info(image, fragment.unwind_rva, &info) && info.is_chained; i++)
        fragment = info.parent;
    return fragment.start;
}

// An assembler may nest a chained fragment in its parent's range. The parent is then split around the fragment.
static void add_disjoint_ranges(struct pe_image *image, const struct pe_function *sorted_functions, size_t count)
{
    SCOPED(array) ARRAY(struct pe_function) open_functions = {};
    uint64_t covered_end = 0;
    for (size_t i = 0; i <= count; i++) {
        uint64_t next_start = i < count ? sorted_functions[i].start : UINT64_MAX;
        while (open_functions.count && covered_end < next_start) {
            struct pe_function range = ARRAY_LAST(&open_functions);
            range.range_start = MAX(range.start, covered_end);
            range.end = MIN(range.end, next_start);
            if (range.range_start < range.end)
                ARRAY_PUSH(&image->functions, range);
            covered_end = MAX(covered_end, range.end);
            if (ARRAY_LAST(&open_functions).end <= covered_end)
                open_functions.count--;
        }
        if (i < count)
            ARRAY_PUSH(&open_functions, sorted_functions[i]);
    }
}

static void read_functions(struct pe_image *image)
{
    struct pe_directory directory = image->file->functions;
    if (image->file->coff_machine != PE_MACHINE_X86_64 || !directory.size)
        return;
    SCOPED(array) ARRAY(struct pe_function) functions = {};
    struct cursor remaining_bytes = pe_image_get_rva_bytes(image, directory.rva),
                  entries = cursor_read_slice(&remaining_bytes, directory.size);
    image->has_corrupt_pdata = entries.overrun;
    while (cursor_get_remaining(&entries) >= FUNCTION_ENTRY_SIZE) {
        struct pe_function function = read_function_entry(image, &entries);
        image->has_corrupt_pdata |= function.start > function.end;
        // Incremental linking reserves empty entries.
        if (function.start >= function.end)
            continue;
        function.range_start = function.start;
        function.entry_point = find_entry_point(image, function);
        ARRAY_PUSH(&functions, function);
    }
    ARRAY_SORT_BY_FIRST(&functions);
    add_disjoint_ranges(image, functions.items, functions.count);
}

// Microsoft's linker starts the code section with PE_THUNK_SIZE int3 bytes, followed by the incremental link thunks.
static void find_thunks(struct pe_image *image)
{
    static const uint8_t int3_padding[PE_THUNK_SIZE] = {0xcc, 0xcc, 0xcc, 0xcc, 0xcc};
    const struct elf_file *object_file = &image->file->common;
    for (size_t i = 0; i < object_file->segment_count && !image->thunks_end; i++) {
        const struct elf_segment *section = &object_file->segments[i];
        struct cursor code = pe_image_get_bytes(image, section->address);
        const uint8_t *first_bytes = cursor_skip(&code, PE_THUNK_SIZE);
        if (!section->is_executable || !first_bytes || memcmp(first_bytes, int3_padding, sizeof int3_padding) != 0)
            continue;
        image->thunks_start = image->thunks_end = section->address + PE_THUNK_SIZE;
        for (const uint8_t *thunk; (thunk = cursor_skip(&code, PE_THUNK_SIZE)) && *thunk == OPCODE_JMP_REL32;)
            image->thunks_end += PE_THUNK_SIZE;
    }
}

bool pe_image_open(struct pe_image *image, const struct pe_file *file)
{
    *image = (struct pe_image){.file = file};
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(file->common.path, &status);
    void *bytes = fd < 0 ? MAP_FAILED : mmap(nullptr, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    image->bytes = pe_cursor_create(bytes, (size_t)status.st_size);
    read_functions(image);
    find_thunks(image);
    return true;
}

void pe_image_release(struct pe_image *image)
{
    if (image->bytes.next)
        munmap((void *)image->bytes.next, cursor_get_remaining(&image->bytes));
    free(image->functions.items);
}

const struct pe_function *pe_image_find_function(const struct pe_image *image, uint64_t address)
{
    size_t upper_bound = ARRAY_UPPER_BOUND(&image->functions, address);
    return upper_bound && address < image->functions.items[upper_bound - 1].end
               ? &image->functions.items[upper_bound - 1]
               : nullptr;
}

uint64_t pe_image_follow_thunk(const struct pe_image *image, uint64_t address)
{
    if (address < image->thunks_start || address >= image->thunks_end)
        return address;
    uint64_t thunk = address - (address - image->thunks_start) % PE_THUNK_SIZE;
    int32_t displacement = (int32_t)cursor_read_u32_at(pe_image_get_bytes(image, thunk), 1);
    return thunk + PE_THUNK_SIZE + (uint64_t)(int64_t)displacement;
}
