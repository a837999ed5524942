// What a new input format relies on: format detection in streams, and stacks built from frames.
#include "base/os/elf_file.h"
#include "finalize/import/import.h"
#include "finalize/import/result/result_builder.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/vtune_builder.h"

#include <sys/stat.h>

static uint32_t push_frame(struct recording *recording, uint32_t caller, struct raw_frame frame)
{
    return recording_intern_stack(recording, caller, recording_intern_frame(recording, frame));
}

static void emit_sample(void *stack, size_t, struct sample_sink *sink)
{
    sink->add_sample(sink,
                     &(struct raw_sample){.period = 1000, .pid = 1, .tid = 1, .cpu = -1, .stack = *(uint32_t *)stack});
}

// Imports one sample of `stack`, symbolizes it, and writes the result directory "r".
static void write_result(struct recording *recording, uint32_t stack)
{
    struct settings settings = {
        .temp_dir = ".", .job_count = 1, .symbol_timeout_seconds = 600, .symbol_memory_mib = 4096};
    struct console console = {.program = "finalize", .is_quiet = true};
    SCOPED_VALUE(input_set) struct input_set inputs;
    SCOPED_VALUE(result_builder) struct result_builder builder = {};
    input_set_init(&inputs, &settings, &console);
    assert_null(result_builder_init(&builder, &inputs, 1));
    ARRAY_PUSH(&recording->events, (struct raw_event){"cpu-clock", "cpu-clock", ROLE_CLOCK});
    recording->range_count = 1;
    recording->reader = &stack;
    recording->read_sample_range = emit_sample;
    import_recording(&(struct importer){&builder.profile, builder.writer, &inputs.symbolizer, &console, .job_count = 1},
                     recording, nullptr);
    result_builder_symbolize(&builder);
    assert_int_equal(mkdir("r", 0777), 0);
    assert_null(result_builder_publish(&builder, "r", REPLACE_NOTHING));
}

TEST(test_stack_mixes_symbolized_frames_and_module_offsets)
{
    write_text("app.c", "void leaf(void) {}\nint main(void) { leaf(); }\n");
    run_checked("cc -g -fPIE -pie -Wl,--build-id -o app app.c");
    SCOPED(recording) struct recording *recording = recording_create("mixed");
    const char *path = run_checked("realpath app"), *build_id = elf_file_probe(path, &recording->strings)->build_id;
    // In this executable, the address of code equals its file offset.
    uint64_t main_offset = program_get_symbol_address((struct program){path}, "main");
    // As a return address, the first byte of main belongs to the function before it.
    struct raw_frame frames[] = {
        {"vm", .function = "interpret"},
        {path, build_id, .offset = main_offset, .kind = RAW_FRAME_ADDRESS, .is_return = true},
        {"vm", .function = "dispatch"},
        {"vm", .function = "callback", .is_inlined = true},
        {path, build_id, .offset = main_offset, .kind = RAW_FRAME_ADDRESS},
    };
    uint32_t stack = NO_ID;
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        stack = push_frame(recording, stack, frames[i]);
    write_result(recording, stack);
    assert_contains(run_checked("report -r r -format folded"), "interpret;leaf;dispatch;callback;main ");
    assert_string_equal(run_checked("sqlite3 r/result.db 'SELECT charges_callers, has_loops FROM input'"), "0|0");
}

TEST(test_module_offset_is_not_symbolized_from_another_build)
{
    write_text("app.c", "int main(void) {}\n");
    run_checked("cc -g -fPIE -pie -Wl,--build-id -o app app.c");
    SCOPED(recording) struct recording *recording = recording_create("mismatch");
    const char *path = run_checked("realpath app");
    struct raw_frame frame = {path, "0123456789abcdef0123456789abcdef01234567",
                              .offset = program_get_symbol_address((struct program){path}, "main"),
                              .kind = RAW_FRAME_ADDRESS};
    write_result(recording, push_frame(recording, NO_ID, frame));
    assert_string_equal(format_sample_counts("r", "module"), "app=1");
    assert_not_contains(format_sample_counts("r", "function"), "main");
}

TEST(test_equal_frames_and_stacks_have_equal_ids)
{
    SCOPED(recording) struct recording *recording = recording_create("interning");
    uint32_t root = push_frame(recording, NO_ID, (struct raw_frame){.function = "f"});
    assert_int_equal(push_frame(recording, NO_ID, (struct raw_frame){"", .function = format_string("%c", 'f')}), root);
    assert_int_not_equal(push_frame(recording, root, (struct raw_frame){.function = "f"}), root);
    assert_int_equal(recording->frames.count, 1);
}

TEST(test_stack_over_the_depth_limit_retains_its_leaf_under_a_marker)
{
    SCOPED(recording) struct recording *recording = recording_create("deep");
    uint32_t stack = NO_ID;
    for (int depth = 0; depth < STACK_DEPTH_LIMIT; depth++)
        stack = push_frame(recording, stack, (struct raw_frame){"vm", .function = "outer", .is_inlined = true});
    write_result(recording, push_frame(recording, stack, (struct raw_frame){"vm", .function = "leaf"}));
    assert_contains(run_checked("report -r r -format folded"), "[Skipped stack frame(s)];leaf ");
}

TEST(test_stream_of_a_format_without_stream_support_is_rejected_by_name)
{
    build_tb_file((struct tb_spec){7, "/opt/app", TB_LOAD_ADDRESS, 0x1000, TB_LOAD_ADDRESS}, "a.tb7");
    expect_status(1, "standard input is a VTune sample file, which cannot be read from a stream",
                  "gzip -c a.tb7 | finalize -r r -");
}

RUN_CASES(CASE(test_stack_mixes_symbolized_frames_and_module_offsets),
          CASE(test_module_offset_is_not_symbolized_from_another_build),
          CASE(test_equal_frames_and_stacks_have_equal_ids),
          CASE(test_stack_over_the_depth_limit_retains_its_leaf_under_a_marker),
          CASE(test_stream_of_a_format_without_stream_support_is_rejected_by_name))
