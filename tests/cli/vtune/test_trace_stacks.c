// Names and stacks for traces: binaries without build ids, and stacks of which only some words are recorded.
#include "base/os/pe_file.h"
#include "tests/support/csv_table.h"
#include "tests/support/trace_builder.h"
#include "tests/support/vtune_builder.h"

#define WHOLE_STACK "_start;__libc_start_main;__libc_start_call_main;main;outer;middle;capture"
#define FOLDED "report -q -r r -format folded -show-as samples"

constexpr int SNAPSHOT_STACK_SIZE = 16384;
constexpr int PAGE = 4096;

struct extent {
    struct test_module image, code;
};

// The two ways that a trace states the file "app", if it is loaded `bias` above its own addresses.
static struct extent get_app_extent(uint64_t bias)
{
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    const char *path = run_checked("echo $PWD/app");
    const struct elf_file *file = elf_file_probe(path, &strings);
    const struct elf_segment *code = file->segments, *last = &file->segments[file->segment_count - 1];
    while (!code->is_executable)
        code++;
    return (struct extent){
        {bias + file->segments->address / PAGE * PAGE, bias + last->address + last->memory_size - 1, 0, path},
        {bias + code->address / PAGE * PAGE, bias + (code->address + code->memory_size + PAGE - 1) / PAGE * PAGE,
         code->offset / PAGE * PAGE, path}};
}

// Runs a program that writes out its own stack, and keeps the words that the collector would.
static struct test_stack capture_snapshot(const char *compiler, size_t word_size)
{
    skip_unless("[ $(uname -m) = x86_64 ]", "this is no x86-64 machine");
    run_checked("%s -g -O2 -fno-pie -static " PROGRAMS "snapshot.c -o app && ./app >snapshot", compiler);
    const uint64_t *registers = (const uint64_t *)read_bytes("snapshot").bytes;
    struct test_word *word = allocate_zeroed((SNAPSHOT_STACK_SIZE / word_size + 1) * sizeof *word);
    struct test_stack stack = {.ip = registers[0], .sp = registers[1], .frame_pointer = registers[2], .words = word};
    struct test_module code = get_app_extent(0).code;
    for (size_t offset = 0; offset < SNAPSHOT_STACK_SIZE; offset += word_size) {
        uint64_t value = 0;
        memcpy(&value, (const char *)(registers + 4) + offset, word_size);
        bool is_code = value >= code.start && value < code.end;
        if (is_code || (value - stack.sp < SNAPSHOT_STACK_SIZE && value % 4 == 0))
            *word++ = (struct test_word){stack.sp + offset, value, is_code};
    }
    return stack;
}

static void add_sample(struct trace_builder *builder, uint64_t number, struct test_stack stack)
{
    if (number == 1)
        trace_builder_add_sample(builder, TRACE_START, 0, 0);
    trace_builder_add_sample(builder, AT_MS(10 * number), MS(10 * number), stack.ip);
    trace_builder_add_stack(builder, stack);
}

static void save_one_sample(struct trace_builder *builder, struct test_module module, struct test_stack stack)
{
    trace_builder_save_process(builder, module);
    trace_builder_save_thread(builder);
    add_sample(builder, 1, stack);
    trace_builder_save(builder, AUX_FILE);
}

static void add_checksum(const char *recorded_path, const char *file)
{
    run_checked("mkdir v/sqlite-db; touch v/sqlite-db/dicer.db");
    edit_dicer_database("v", format_string("CREATE TABLE dd_module_file(bin_path, bin_checksum);"
                                           "INSERT INTO dd_module_file VALUES ('%s', '%.32s')",
                                           recorded_path, run_checked("md5sum %s", file)));
}

static const char *get_verification_status(void)
{
    return csv_table_find_cell(run_csv_report("-r r -R modules"), "app", "Verification");
}

TEST(test_recorded_words_unwind_as_complete_stack_would)
{
    TRACE_BUILDER(builder, 0);
    struct test_stack stack = capture_snapshot("gcc", 8);
    save_one_sample(&builder, get_app_extent(0).image, stack);
    assert_string_equal(run_checked("finalize -r r v; " FOLDED), WHOLE_STACK " 1");
    assert_string_equal(get_verification_status(), "unverified");
    save_one_sample(&builder, get_app_extent(0).code, stack);
    assert_string_equal(run_checked("finalize -force -r r v; " FOLDED), WHOLE_STACK " 1");
    assert_string_equal(run_checked("rm app; finalize -force -r r v; " FOLDED), "[Unknown stack frame(s)];[app] 1");
}

TEST(test_recorded_words_unwind_on_32_bit_linux)
{
    skip_unless("echo 'int main(){}' | clang-22 -m32 -static -xc - && ./a.out",
                "32-bit programs cannot be built or run");
    TRACE_BUILDER(builder, .is_32_bit = true);
    struct test_stack stack = capture_snapshot("clang-22 -m32", 4);
    save_one_sample(&builder, get_app_extent(0).image, stack);
    assert_contains(run_checked("finalize -r r v; " FOLDED), "main;outer;middle;capture 1");
}

// This linker puts code at an address that is not its offset in the file.
TEST(test_offsets_are_right_where_addresses_and_file_differ)
{
    require_program("ld.lld");
    const uint64_t bias = 0x7f0000000000;
    run_checked("gcc -g -O2 -fuse-ld=lld " PROGRAMS "snapshot.c -o app");
    uint64_t ip = bias + strtoull(run_checked("nm app | grep ' main$'"), nullptr, 16);
    struct extent extent = get_app_extent(bias);
    struct test_module by_distance = extent.code;
    by_distance.offset = extent.code.start - bias;
    const struct test_module forms[] = {extent.image, extent.code, by_distance};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        TRACE_BUILDER(builder, 0);
        save_one_sample(&builder, forms[i], (struct test_stack){.ip = ip});
        run_checked("finalize -force -r r v");
        assert_string_equal(format_sample_counts("r", "function"), "main=1");
    }
}

TEST(test_other_build_is_detected_by_extent_or_checksum)
{
    TRACE_BUILDER(builder, 0);
    struct test_stack stack = capture_snapshot("gcc", 8);
    struct test_module larger = get_app_extent(0).image;
    larger.end += 8;
    save_one_sample(&builder, larger, stack);
    expect_status(0, "is another build", "finalize -r r v");
    assert_string_equal(format_sample_counts("r", "function"), "[app]=1");

    save_one_sample(&builder, get_app_extent(0).image, stack);
    add_checksum(larger.path, "app");
    run_checked("finalize -from-raw -force -r r v");
    assert_string_equal(get_verification_status(), "checksum");
    expect_status(0, "but VTune's database has", "cp app right; echo >>app; finalize -archive -from-raw -force -r r v");
    // The archive has no database, yet the checksum still holds.
    expect_status(0, "but VTune's database has", "rm -r v; finalize -r r");
    assert_string_equal(run_checked(FOLDED), "[Unknown stack frame(s)];[app] 1");
    assert_string_equal(run_checked("mv right app; finalize -r r; " FOLDED), WHOLE_STACK " 1");
    assert_string_equal(get_verification_status(), "checksum");
}

TEST(test_archived_traces_are_unwound_once_binary_is_there)
{
    TRACE_BUILDER(builder, 0);
    struct test_stack stack = capture_snapshot("gcc", 8);
    build_vtune_directory("v");
    save_one_sample(&builder, get_app_extent(0).image, stack);
    run_checked("mkdir later; mv app later; finalize -archive -r folder v; finalize -archive -r file " AUX_FILE
                "; finalize -archive -finalization-mode deferred -r deferred v; cp -r v inside; finalize -archive -r "
                "inside; rm "
                "-r v");
    static const char *const results[] = {"folder", "file", "deferred", "inside"};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        const char *description = "report -r r -R summary | grep -E 'Command Line|System|Computer|start|Collector'";
        const char *expected_output = run_checked("rm -rf r; mv %s r; %s", results[i], description);
        assert_string_equal(run_checked("finalize -r r -search-dir later; " FOLDED), WHOLE_STACK " 1");
        assert_string_equal(run_checked("%s", description), expected_output);
    }
}

TEST(test_worker_is_joined_to_its_fork)
{
    TRACE_BUILDER(builder, 0);
    struct test_stack fork = capture_snapshot("gcc", 8);
    trace_builder_begin_process(&builder, "app", TRACE_START);
    trace_builder_add_module(&builder, TRACE_START, get_app_extent(0).image);
    MODULE(&builder, TRACE_START, 0x1000, 0x1fff, 0, "/gone/libwork.so");
    trace_builder_add_call(&builder, AT_MS(1), 0xb1, nullptr, 5);
    trace_builder_add_stack(&builder, fork);
    trace_builder_add_end_record(&builder, AT_MS(1000));
    trace_builder_save(&builder, PROCESS_FILE);
    trace_builder_save_thread(&builder);
    add_sample(&builder, 1, (struct test_stack){.ip = 0x1000, .sp = 0x7000, .fork = 5});
    add_sample(&builder, 2, (struct test_stack){.ip = 0x1000, .sp = 0x7000, .fork = 6});
    fork.fork = 5;
    add_sample(&builder, 3, fork);
    trace_builder_save(&builder, AUX_FILE);
    expect_status(0, "1 stack of OpenMP workers could not be joined", "finalize -r r v");
    assert_string_equal(run_checked(FOLDED " | LC_ALL=C sort"),
                        "[Unknown stack frame(s)];[libwork.so] 1\n" WHOLE_STACK " 1\n" WHOLE_STACK
                        ";[Stitch point frame(s)];[Unknown stack frame(s)];[libwork.so] 1");
}

// Each frame record needs no binary here, which makes changes to a stack easy to see.
TEST(test_windows_frame_records_are_followed_across_changes_in_both_files)
{
    TRACE_BUILDER(builder, .is_windows = true, .is_32_bit = true);
    trace_builder_begin_process(&builder, "app.exe", TRACE_START);
    for (uint64_t i = 1; i <= 4; i++)
        MODULE(&builder, TRACE_START, 0x1000 * i, 0x1000 * (i + 1), 0, format_string("C:\\%c", (int)('a' + i - 1)));
    trace_builder_add_end_record(&builder, AT_MS(1000));
    trace_builder_save(&builder, PROCESS_FILE);
    struct test_stack stack = {.ip = 0x4010, .sp = 0x9000, .frame_pointer = 0x9010};

    trace_builder_begin_thread(&builder, TRACE_START);
    trace_builder_add_call(&builder, AT_MS(15), 0x4f, nullptr, 0);
    stack.words = STACK_WORDS({0x9010, 0x9400}, {0x9014, 0x3010, true}, {0x9400, 0x9500}, {0x9404, 0x2010, true});
    trace_builder_add_stack(&builder, stack);
    trace_builder_save(&builder, THREAD_FILE);

    stack.words = STACK_WORDS({0x9008, 0x2020, true}, {0x9010, 0x9400}, {0x9014, 0x3010, true}, {0x9400, 0x9500},
                              {0x9404, 0x1010, true}, {0x9508, 0x1020, true});
    add_sample(&builder, 1, stack);
    stack.is_delta = true;
    stack.words = STACK_WORDS({0x9010, 0x9400});
    add_sample(&builder, 2, stack);
    // This delta does not overlap the previous stack, so the outer words are not known.
    stack.words = STACK_WORDS({0x9010, 0x9400}, {0x9014, 0x1010, true});
    add_sample(&builder, 3, stack);
    trace_builder_add_sample(&builder, AT_MS(40), 0, 0x4010);
    trace_builder_save(&builder, AUX_FILE);
    expect_status(3, "1 stack may be short", "finalize -strict -r r v");
    assert_string_equal(run_checked(FOLDED " | LC_ALL=C sort"),
                        "[Unknown stack frame(s)];[a];[d] 1\n"
                        "[Unknown stack frame(s)];[d] 1\n[a];[c];[d] 1\n[b];[c];[d] 1");
}

// A function of 32 bytes with a frame of 40, whose call returns to its tenth byte.
static const char *get_windows_caller(const char *name, const char *callee)
{
    return format_string(".globl %s; .seh_proc %s; %s: sub $40, %%rsp; .seh_stackalloc 40; .seh_endprologue\n"
                         "call %s; nop; add $40, %%rsp; ret; .seh_endproc; .p2align 5\n",
                         name, name, name, callee);
}

TEST(test_64_bit_windows_stack_follows_image_to_its_root)
{
    require_program("clang");
    require_program("lld-link");
    write_text("app.s", format_string("%s%s.globl leaf; leaf: nop; nop; ret\n", get_windows_caller("start", "middle"),
                                      get_windows_caller("middle", "leaf")));
    run_checked("clang --target=x86_64-pc-windows-msvc -c app.s -o app.obj; mkdir bin; lld-link /entry:start "
                "/subsystem:console "
                "/nodefaultlib /export:start /export:middle /export:leaf app.obj /out:bin/app");
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    const uint64_t base = 0x7ff600000000, code = base + 0x1000;
    uint64_t size = pe_file_downcast(pe_file_probe("bin/app", &strings))->image_size;
    TRACE_BUILDER(builder, .is_windows = true);
    save_one_sample(&builder, (struct test_module){base, base + size, 0, "C:\\x\\app"},
                    (struct test_stack){.ip = code + 65,
                                        .sp = 0x9000,
                                        .words = STACK_WORDS({0x9000, code + 32 + 9, true}, {0x9010, code + 3, true},
                                                             {0x9030, code + 9, true})});
    assert_string_equal(run_checked("finalize -r r v -search-dir bin; " FOLDED), "start;middle;leaf 1");
    add_checksum("C:\\x\\app", "bin/app");
    run_checked("finalize -from-raw -force -r r v -search-dir bin");
    assert_string_equal(get_verification_status(), "checksum");
    expect_status(0, "but VTune's database has", "echo >>bin/app; finalize -from-raw -force -r r v -search-dir bin");
}

RUN_CASES(CASE(test_64_bit_windows_stack_follows_image_to_its_root),
          CASE(test_recorded_words_unwind_as_complete_stack_would), CASE(test_recorded_words_unwind_on_32_bit_linux),
          CASE(test_offsets_are_right_where_addresses_and_file_differ),
          CASE(test_other_build_is_detected_by_extent_or_checksum),
          CASE(test_archived_traces_are_unwound_once_binary_is_there), CASE(test_worker_is_joined_to_its_fork),
          CASE(test_windows_frame_records_are_followed_across_changes_in_both_files))
