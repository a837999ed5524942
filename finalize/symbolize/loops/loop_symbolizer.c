#include "finalize/symbolize/loops/loop_symbolizer.h"

#include "finalize/symbolize/loops/loop_frames.h"
#include "finalize/symbolize/object_format.h"

#include <elf.h>

// A function that has a sample in one of its loops.
struct function_with_loops {
    struct machine_loops detected_loops;
    struct lookup *first, *end;
};

typedef ARRAY(struct function_with_loops) functions_with_loops;
typedef ARRAY(struct lookup) lookup_list;

static void find_sampled_loops(struct code_image *image, struct symbolization *symbolization,
                               functions_with_loops *functions)
{
    for (struct lookup *first = symbolization->lookups, *last = first + symbolization->lookup_count, *end; first < last;
         first = end) {
        const struct symbol *symbol = code_image_find_function(image, first->address);
        for (end = first + 1; end < last && code_image_find_function(image, end->address) == symbol;)
            end++;
        struct function_with_loops function = {.first = first, .end = end};
        if (!symbol || !detect_machine_loops(image, symbol, LOOP_WORK_LIMIT, &symbolization->tables.strings,
                                             &function.detected_loops))
            continue;
        bool has_sampled_loop = false;
        for (struct lookup *lookup = first; lookup < end; lookup++) {
            lookup->is_examined = !machine_loops_find_instruction(&function.detected_loops, lookup->address);
            has_sampled_loop |= !lookup->is_examined;
        }
        if (has_sampled_loop)
            ARRAY_PUSH(functions, function);
        else
            machine_loops_release(&function.detected_loops);
    }
}

// A loop's name depends on all its instructions, sampled or not.
static void list_instructions(const functions_with_loops *functions, uint64_t slide, lookup_list *list)
{
    ARRAY_EACH(function, functions)
        ARRAY_EACH(instruction, &function->detected_loops.instructions)
            ARRAY_PUSH(list, (struct lookup){.address = instruction->address + slide, .frame = NO_ID});
    ARRAY_SORT_BY_FIRST(list);
}

static void resolve_loop_lookups(const struct function_with_loops *function, struct symbolization *symbolization)
{
    SCOPED(loop_frames) struct loop_frames *frames = loop_frames_create(&function->detected_loops, symbolization);
    for (struct lookup *lookup = function->first; lookup < function->end; lookup++)
        if (!lookup->is_examined)
            loop_frames_resolve_lookup(frames, lookup);
}

static instruction_decoder *select_decoder(const struct elf_file *file)
{
    if (file->machine == EM_X86_64)
        return x86_decode_instruction;
    return file->machine == EM_AARCH64 ? arm64_decode_instruction : nullptr;
}

void symbolize_loops(const struct symbolize_request *request, struct symbolization *symbolization)
{
    const struct object_format *format = get_object_format(request->module);
    const struct elf_file *file = module_files_get_primary(request->files);
    SCOPED_VALUE(code_image) struct code_image image = {.file = file, .decode = select_decoder(file)};
    SCOPED(array) functions_with_loops functions = {};
    SCOPED(array) lookup_list instructions = {};
    // A kernel module's jump targets are invalid until its relocations are applied.
    if (!image.decode || !file->has_code || file->is_relocatable || !format->open_code(request, symbolization, &image))
        return;
    struct lookup *sampled_lookups = symbolization->lookups;
    size_t sampled_count = symbolization->lookup_count;
    for (size_t i = 0; i < sampled_count; i++)
        sampled_lookups[i].address -= image.slide;
    find_sampled_loops(&image, symbolization, &functions);
    list_instructions(&functions, image.slide, &instructions);
    symbolization->lookups = instructions.items;
    symbolization->lookup_count = instructions.count;
    if (instructions.count)
        format->symbolize(request, symbolization);
    ARRAY_EACH(function, &functions) {
        if (!symbolization->rejects_file)
            resolve_loop_lookups(function, symbolization);
        machine_loops_release(&function->detected_loops);
    }
    symbolization->lookups = sampled_lookups;
    symbolization->lookup_count = sampled_count;
}
