// Traces of Windows programs, with their images, which may become available only after the raw files are deleted.
#include "finalize/object/pe/pe_symbols.h"
#include "tests/support/trace_builder.h"

#define RECORDED "C:\\Shop\\App.exe"
constexpr uint64_t LOAD_ADDRESS = 0x7ff612340000;
#define FOLDED "report -q -r r -format folded -show-as samples"
#define WHOLE_STACK "RtlUserThreadStart;pushing;start 1"

// Where an exported function lies in the process.
static uint64_t get_symbol_address(const struct pe_image *image, const char *name)
{
    SCOPED(array) symbol_table exports = {};
    pe_add_exports(image, &exports);
    ARRAY_EACH(symbol, &exports)
        if (string_equals(symbol->name, name))
            return LOAD_ADDRESS + symbol->address - image->file->base;
    return 0;
}

static void build_trace(void)
{
    constexpr int SP = 0x9000;
    constexpr int AFTER_CALL_IN_PUSHING = 10;
    constexpr int PUSHING_FRAME_SIZE = 64;
    constexpr int AFTER_CALL_IN_THREAD_START = 9;
    require_program("clang");
    require_program("lld-link");
    run_checked("mkdir bin; clang --target=x86_64-pc-windows-msvc -c " PROGRAMS "windows_frames.s -o app.obj; lld-link "
                "/entry:start /subsystem:console /nodefaultlib /export:{start,pushing,RtlUserThreadStart} app.obj "
                "/out:bin/app.exe");
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    SCOPED_VALUE(pe_image) struct pe_image image;
    assert_true(pe_image_open(&image, pe_file_downcast(pe_file_probe("bin/app.exe", &strings))));
    uint64_t leaf = get_symbol_address(&image, "start");
    TRACE_BUILDER(builder, .is_windows = true);
    trace_builder_save_process(&builder,
                               (struct test_module){LOAD_ADDRESS, LOAD_ADDRESS + image.file->image_size, 0, RECORDED});
    trace_builder_save_thread(&builder);
    trace_builder_add_sample(&builder, AT_MS(0), 0, 0);
    trace_builder_add_sample(&builder, AT_MS(10), MS(10), leaf);
    // The second word is left from an earlier call.
    STACK(&builder, .ip = leaf, .sp = SP,
          .words = STACK_WORDS({SP, get_symbol_address(&image, "pushing") + AFTER_CALL_IN_PUSHING, true},
                               {SP + 16, leaf + 1, true},
                               {SP + PUSHING_FRAME_SIZE,
                                get_symbol_address(&image, "RtlUserThreadStart") + AFTER_CALL_IN_THREAD_START, true}));
    trace_builder_save(&builder, AUX_FILE);
}

TEST(test_stack_is_unwound_by_pdata_at_once_or_from_archive)
{
    build_trace();
    assert_string_equal(run_checked("finalize -r r v -search-dir bin; " FOLDED), WHOLE_STACK);
    assert_string_equal(run_checked("finalize -force -r r v -archive; " FOLDED),
                        "[Unknown stack frame(s)];[App.exe] 1");
    assert_string_equal(run_checked("rm -r v; finalize -r r -search-dir bin; " FOLDED), WHOLE_STACK);
}

RUN_CASES(CASE(test_stack_is_unwound_by_pdata_at_once_or_from_archive))
