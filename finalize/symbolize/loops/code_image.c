#include "finalize/symbolize/loops/code_image.h"

#include "base/strbuf.h"

// Functions that only exit or throw are short, and have shallow tail call chains.
constexpr int NORETURN_SIZE_LIMIT = 4096;
constexpr int NORETURN_DEPTH_LIMIT = 3;

struct cursor code_image_get_bytes(const struct code_image *image, uint64_t address)
{
    for (size_t i = 0; i < image->file->segment_count; i++) {
        const struct elf_segment *segment = &image->file->segments[i];
        uint64_t segment_offset = address - segment->address;
        if (segment_offset >= segment->file_size)
            continue;
        struct cursor remaining_bytes = cursor_seek(image->bytes, segment->offset + segment_offset);
        return cursor_create(remaining_bytes.next,
                             MIN(cursor_get_remaining(&remaining_bytes), segment->file_size - segment_offset),
                             remaining_bytes.is_swapped);
    }
    return cursor_create(nullptr, 0, false);
}

// A label may be in the middle of a loop, so an FDE range takes precedence over it.
const struct symbol *code_image_find_function(const struct code_image *image, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(&image->symbols, address);
    const struct symbol *bounds = symbol && !symbol->is_label ? nullptr : symbol_table_find(&image->bounds, address);
    return bounds ? bounds : symbol;
}

bool code_image_decode_next(const struct code_image *image, const struct symbol *function,
                            struct instruction *instruction)
{
    uint64_t address = instruction->size ? instruction->address + instruction->size : function->address;
    struct cursor bytes = code_image_get_bytes(image, address);
    if (!symbol_has_address(function, address) || address < function->address || !cursor_get_remaining(&bytes))
        return false;
    *instruction = (struct instruction){.address = address};
    if (!image->decode(bytes, instruction))
        *instruction = (struct instruction){.address = address, .size = 1, .flow = FLOW_UNDECODABLE};
    return true;
}

// Go's morestack does return, but it restarts its caller, which would appear as a loop.
static bool is_noreturn_name(const char *name)
{
    static const char *const names[] = {"abort",
                                        "exit",
                                        "_exit",
                                        "_Exit",
                                        "quick_exit",
                                        "pthread_exit",
                                        "thrd_exit",
                                        "err",
                                        "errx",
                                        "verr",
                                        "verrx",
                                        "longjmp",
                                        "_longjmp",
                                        "siglongjmp",
                                        "__longjmp_chk",
                                        "__assert",
                                        "__assert_fail",
                                        "__assert_perror_fail",
                                        "__assert2",
                                        "__stack_chk_fail",
                                        "__stack_chk_fail_local",
                                        "__chk_fail",
                                        "__fortify_fail",
                                        "__libc_fatal",
                                        "__cxa_rethrow",
                                        "__cxa_bad_cast",
                                        "__cxa_bad_typeid",
                                        "__cxa_call_unexpected",
                                        "__cxa_call_terminate",
                                        "_Unwind_Resume",
                                        "_ZSt9terminatev",
                                        "runtime.throw",
                                        "runtime.gopanic"};
    static const char *const prefixes[] = {"__cxa_throw",           "_ZSt21__glibcxx_assert_fail", "_gfortran_stop_",
                                           "_gfortran_error_stop_", "_gfortran_runtime_error",     "_gfortran_os_error",
                                           "_ZN4core9panicking",    "runtime.panicIndex",          "runtime.panicSlice",
                                           "runtime.morestack"};
    size_t length = strcspn(name, "@");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncmp(name, names[i], length) == 0 && !names[i][length])
            return true;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (string_starts_with(name, prefixes[i]))
            return true;
    return (string_starts_with(name, "_ZSt") || string_starts_with(name, "_ZNSt")) && strstr(name, "__throw_");
}

static bool is_noreturn_function(struct code_image *image, uint64_t address, unsigned depth);

static bool has_no_exit(struct code_image *image, const struct symbol *function, unsigned depth)
{
    bool falls_through = true;
    for (struct instruction instruction = {}; code_image_decode_next(image, function, &instruction);) {
        bool is_external_jump =
            instruction_has_target(&instruction) && !symbol_has_address(function, instruction.value);
        if (instruction.flow == FLOW_RETURN || instruction.flow == FLOW_COMPUTED_JUMP ||
            instruction.flow == FLOW_UNDECODABLE ||
            (is_external_jump && !is_noreturn_function(image, instruction.value, depth + 1)))
            return false;
        if (!instruction.is_padding)
            falls_through = instruction.flow == FLOW_FALLTHROUGH || instruction.flow == FLOW_BRANCH;
    }
    return !falls_through;
}

static bool detect_noreturn(struct code_image *image, uint64_t address, unsigned depth)
{
    const struct symbol *function = code_image_find_function(image, address);
    const struct symbol *symbol = symbol_table_find(function ? &image->symbols : &image->got_slots, address);
    if (symbol && symbol->address == address && is_noreturn_name(symbol->name))
        return true;
    return function && function->address == address && function->size <= NORETURN_SIZE_LIMIT &&
           depth < NORETURN_DEPTH_LIMIT && has_no_exit(image, function, depth);
}

// `depth` is part of the cache key, so results do not depend on the order of queries.
static bool is_noreturn_function(struct code_image *image, uint64_t address, unsigned depth)
{
    struct callee callee = {address, depth, false};
    uint32_t id = ID_FIND(&image->callees, &callee);
    if (id != NO_ID)
        return image->callees.rows[id].is_noreturn;
    callee.is_noreturn = detect_noreturn(image, address, depth);
    ID_INTERN(&image->callees, &callee);
    return callee.is_noreturn;
}

bool code_image_is_noreturn(struct code_image *image, uint64_t address)
{
    return is_noreturn_function(image, address, 0);
}

void code_image_release(struct code_image *image)
{
    free(image->symbols.items);
    free(image->bounds.items);
    free(image->got_slots.items);
    arena_release(&image->arena);
    id_table_release(&image->callees.table);
}
