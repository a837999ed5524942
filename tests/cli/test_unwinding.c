// Stacks from registers and stack memory, and from branch records.
#include "finalize/unwind/cfi_reader.h"
#include "schema/store/reader.h"
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

#define WHOLE_STACK "main;outer;middle;capture 1"

static void record_snapshot(const char *architecture, size_t stack_size)
{
    bool is_arm = string_equals(architecture, "aarch64");
    PERF_DATA_BUILDER(builder, .architecture = architecture, .event_count = 1,
                      .events = {{.type = TYPE_SOFTWARE,
                                  .extra_fields = SAMPLE_REGS_USER | SAMPLE_STACK_USER,
                                  .registers = is_arm ? UINT64_C(0xf) << 29 : 0x1c0}});
    const uint64_t *words = (const uint64_t *)read_bytes("snapshot").bytes;
    program_map(&builder, "app", WITH_BUILD_ID);
    SAMPLE(&builder, .ip = words[0], .is_32_bit = string_equals(architecture, "i686"), .stack = words + 4,
           .stack_size = stack_size,
           .registers = is_arm ? LIST(words[2], words[3], words[1], words[0]) : LIST(words[2], words[1], words[0]));
    perf_data_builder_save(&builder, "perf.data");
}

static const char *get_unwound_stack(const char *architecture, const char *compiler, const char *launcher)
{
    run_checked("%s -g -O2 -fno-pie -static " PROGRAMS "snapshot.c -o app && %s >snapshot", compiler, launcher);
    record_snapshot(architecture, 16384);
    return run_checked("report -format folded -show-as samples");
}

// glibc 2.34 put another function between __libc_start_main and main.
static const char *format_stack_from_libc(const char *frames)
{
    bool has_caller = strstr(run_checked("nm app"), " __libc_start_call_main\n");
    return format_string("__libc_start_main;%s%s", has_caller ? "__libc_start_call_main;" : "", frames);
}

static void assert_stack_has(const char *stack, const char *frames)
{
    assert_contains(stack, format_stack_from_libc(frames));
}

static void require_x86_64(void)
{
    skip_unless("[ $(uname -m) = x86_64 ]", "this is no x86-64 machine");
}

TEST(test_x86_64_stacks_cross_signal_frames)
{
    require_x86_64();
    const char *stack = get_unwound_stack("x86_64", "gcc", "./app");
    assert_string_equal(stack, format_string("_start;%s", format_stack_from_libc(WHOLE_STACK)));
    assert_stack_has(get_unwound_stack("x86_64", "gcc -fno-asynchronous-unwind-tables", "./app"), WHOLE_STACK);
    assert_stack_has(get_unwound_stack("x86_64", "gcc", "./app signal"), "main;kill;__restore_rt;");
}

TEST(test_i386_stacks_unwind)
{
    skip_unless("echo 'int main(){}' | clang-22 -m32 -static -xc - && ./a.out",
                "32-bit programs cannot be built or run");
    assert_contains(get_unwound_stack("i686", "clang-22 -m32", "./app"), "main;outer;middle;capture 1");
}

TEST(test_cross_compiled_aarch64_stacks_unwind)
{
    require_program("aarch64-linux-gnu-gcc");
    require_program("qemu-aarch64");
    assert_stack_has(get_unwound_stack("aarch64", "aarch64-linux-gnu-gcc", "qemu-aarch64 ./app"), WHOLE_STACK);
    assert_stack_has(
        get_unwound_stack("aarch64", "aarch64-linux-gnu-gcc -mbranch-protection=pac-ret", "qemu-aarch64 ./app"),
        WHOLE_STACK);
}

TEST(test_truncated_stack_reports_reason)
{
    require_x86_64();
    get_unwound_stack("x86_64", "gcc", "./app");
    record_snapshot("x86_64", 64);
    assert_contains(run_checked("report -format folded"), "[Skipped stack frame(s)];middle;capture ");
    assert_string_equal(csv_table_find_cell(run_csv_report("-R diagnostics"), "unwind-stack-cut", "Count"), "1");
    assert_string_equal(
        expect_status(0, "Importing the raw file again", "mv app gone; report -format folded -show-as samples").out,
        "[Unknown stack frame(s)];[app] 1\n");
}

TEST(test_archived_raw_file_is_unwound_once_binary_is_there)
{
    require_x86_64();
    const char *intact_output = get_unwound_stack("x86_64", "gcc", "./app");
    run_checked("mkdir later; mv app later; chmod 600 perf.data; finalize -archive -r r perf.data; finalize -archive "
                "-r piped - "
                "<perf.data; rm perf.data");
    assert_string_equal(run_checked("stat -c %%a r/archive/*/perf.data"), "600");
    assert_string_equal(
        run_checked("finalize -r piped -search-dir later; report -r piped -format folded -show-as samples"),
        intact_output);
    assert_string_equal(
        run_checked(
            "finalize -r r -search-dir later; rm -r later; finalize -r r; report -r r -format folded -show-as samples"),
        intact_output);
    assert_string_equal(format_sample_counts("r", "input"), "perf.data=1");
}

TEST(test_damaged_frame_information_changes_no_total)
{
    require_x86_64();
    get_unwound_stack("x86_64", "gcc", "./app");
    uint64_t start =
        strtoull(run_checked("cp app sound; objdump -h app | awk '$2 == \".eh_frame\" {print $6}'"), nullptr, 16);
    for (size_t trial = 0; trial < 20; trial++) {
        struct strbuf file = read_bytes("sound");
        for (size_t i = 0; i <= trial; i++)
            file.bytes[start + get_random_below(400)] = (char)get_random_below(256);
        write_bytes("app", file.bytes, file.length);
        assert_string_equal(format_sample_counts("perf.data", "function"), "capture=1");
    }
}

TEST(test_branch_stack_becomes_call_stack)
{
    PERF_DATA_BUILDER(
        builder, .event_count = 1,
        .events = {{.type = TYPE_SOFTWARE, .extra_fields = SAMPLE_BRANCH_STACK, .branch_flags = BRANCH_CALL_STACK}});
    run_checked("gcc " PROGRAMS "spin.c -o app");
    struct program program = program_map(&builder, "app", WITH_BUILD_ID);
    SAMPLE(&builder, .ip = program_get_symbol_address(program, "hot"),
           .branches =
               LIST(program_get_symbol_address(program, "descend"), program_get_symbol_address(program, "main")));
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(run_checked("report -format folded -show-as samples"), "main;descend;hot 1");
}

struct chain_list {
    const struct profile *profile;
    ARRAY(struct timed_chain {
        uint64_t time;
        const char *offsets;
    }) chains;
};

static void list_chain(struct chain_list *list, uint32_t total, uint64_t time_ns)
{
    const struct profile *profile = list->profile;
    SCOPED_STRBUF(offsets);
    for (uint32_t stack = profile->totals.rows[total].stack; stack != NO_ID;
         stack = profile->stacks.rows[stack].caller) {
        const struct location *location = &profile->locations.rows[profile->stacks.rows[stack].location];
        if (profile->modules.rows[location->module].kind != MODULE_STACK_END)
            strbuf_appendf(&offsets, " %" PRIx64, location->offset - location->is_return);
    }
    ARRAY_PUSH(&list->chains, (struct timed_chain){time_ns, format_string("%s", strbuf_get_string(&offsets))});
}

TEST(test_unwound_stacks_equal_those_of_perf_script)
{
    require_perf();
    run_checked(
        "g++ -std=c++17 -O2 -g -pthread " PROGRAMS "templates.cpp -o app && "
        "perf record -q -e cpu-clock:u -F 2000 -m 32M --call-graph dwarf,16384 ./app 3 && finalize -r r perf.data");
    SCOPED(result) struct result *result = nullptr;
    SCOPED_VALUE(profile) struct profile profile = {};
    struct chain_list unwound_chains = {.profile = &profile};
    SCOPED_VALUE(chunk_directory) struct chunk_directory directory = {};
    SCOPED_VALUE(sample_batch) struct sample_batch batch = {};
    assert_true(!result_open("r/result.db", &result) && !result_load(result, &profile));
    assert_null(
        result_list_chunks(result, profile.inputs.rows, profile.inputs.count, profile.totals.count, &directory));
    ARRAY_EACH(index, &directory.chunks) {
        assert_null(result_read_chunk(result, &directory, index, &batch));
        ARRAY_EACH(sample, &batch.samples)
            list_chain(&unwound_chains, sample->key, sample->time);
    }
    ARRAY_SORT_BY_FIRST(&unwound_chains.chains);
    char *perf_output = (char *)run_checked(
        "perf script -F tid,ip --no-inline --max-stack 1000 | awk -v RS= '{ $1 = \"\"; sub(/ f+$/, \"\"); print }'");
    size_t equal_count = 0, longer_count = 0;
    ARRAY_EACH(chain, &unwound_chains.chains) {
        const char *line = strsep(&perf_output, "\n");
        assert_non_null(line);
        equal_count += string_equals(chain->offsets, line);
        longer_count += !string_equals(chain->offsets, line) && string_starts_with(chain->offsets, line);
    }
    print_message("%zu of %zu stacks are equal; in %zu more, perf's is the beginning of ours\n", equal_count,
                  unwound_chains.chains.count, longer_count);
    assert_true(equal_count > 200 && equal_count * 100 >= unwound_chains.chains.count * 99);
    free(unwound_chains.chains.items);
}

// Maps a program that is built from assembly or C for any machine, and whose entry point is "top".
static struct program build_freestanding(struct perf_data_builder *builder, const char *target, const char *file,
                                         const char *source)
{
    require_program("clang");
    require_program("ld.lld");
    write_text(file, source);
    run_checked(
        "clang --target=%s-linux-gnu -fuse-ld=lld -O1 -fasynchronous-unwind-tables -nostdlib -static -e top %s -o app",
        target, file);
    return program_map(builder, "app", NO_IDENTITY);
}

static const char *get_folded_stacks(struct perf_data_builder *builder)
{
    perf_data_builder_save(builder, "perf.data");
    return run_checked("report -r perf.data -format folded -show-as samples | LC_ALL=C sort");
}

#define FUNCTION(name, body)                                                                                    \
    ".globl " name "\n.type " name ", @function\n" name ": .cfi_startproc\n" body "\n.cfi_endproc\n.size " name \
    ", . - " name "\n"

TEST(test_aarch64_vector_frames_and_signed_addresses_unwind)
{
    PERF_DATA_BUILDER(builder, .architecture = "aarch64", .event_count = 1,
                      .events = {{.type = TYPE_SOFTWARE,
                                  .extra_fields = SAMPLE_REGS_USER | SAMPLE_STACK_USER,
                                  .registers = UINT64_C(7) << 30 | UINT64_C(1) << 46}});
    // The frame's address is sp + 8 * vg, and the return address is just below it.
    struct program program = build_freestanding(
        &builder, "aarch64", "a.s",
        FUNCTION("top", "nop; nop")
            FUNCTION("vector", ".cfi_escape 0x0f, 8, 0x8f, 0, 0x92, 46, 0, 0x38, 0x1e, 0x22\n.cfi_offset 30, -8\nnop"));
    const uint64_t pc = program_get_symbol_address(program, "vector"),
                   stack[4] = {[3] = (program_get_symbol_address(program, "top") + 4) | UINT64_C(0x5a5a) << 39};
    SAMPLE(&builder, .ip = pc, .registers = LIST(1, 0x7000, pc, 4), .stack = stack, .stack_size = sizeof stack);
    assert_string_equal(get_folded_stacks(&builder), "top;vector 1");
}

TEST(test_link_register_of_power_counts_only_while_it_contains_caller)
{
    PERF_DATA_BUILDER(builder, .architecture = "ppc64le");
    struct program program =
        build_freestanding(&builder, "powerpc64le", "a.s",
                           FUNCTION("top", "nop; nop") FUNCTION("middle", "nop; nop")
                               FUNCTION("work", "nop\n.cfi_def_cfa_offset 32\nnop\n.cfi_offset lr, 16\nnop; nop"));
    uint64_t top = program_get_symbol_address(program, "top") + 4,
             middle = program_get_symbol_address(program, "middle") + 4,
             work = program_get_symbol_address(program, "work");
    SAMPLE(&builder, .ip = work, .callers = LIST(middle, top));
    SAMPLE(&builder, .ip = work + 4, .callers = LIST(middle, work + 12, top));
    SAMPLE(&builder, .ip = work + 12, .callers = LIST(work + 12, middle, top));
    assert_string_equal(get_folded_stacks(&builder), "top;middle;work 3");
}

TEST(test_aarch64_leaf_has_its_caller_in_link_register)
{
    PERF_DATA_BUILDER(builder, .architecture = "aarch64", .event_count = 1,
                      .events = {{.type = TYPE_SOFTWARE, .extra_fields = SAMPLE_REGS_USER, .registers = 1 << 30}});
    struct program program = build_freestanding(&builder, "aarch64", "a.s",
                                                FUNCTION("top", "nop; nop") FUNCTION("middle", "nop; nop")
                                                    FUNCTION("work", "nop\n.cfi_offset 30, -8\nnop; nop"));
    uint64_t top = program_get_symbol_address(program, "top") + 4,
             middle = program_get_symbol_address(program, "middle") + 4,
             work = program_get_symbol_address(program, "work");
    // Event, address, task, time, processor, period, the chain, and the registers.
    const uint64_t task = 1 | UINT64_C(1) << 32, time = UINT64_C(6000000000);
    const uint64_t in_leaf[] = {100, work, task, time, 0, 1, 3, CALLCHAIN_CONTEXT_USER, work, top, 2, middle};
    const uint64_t after_call[] = {100,      work + 8, task, time, 0,       1, 4, CALLCHAIN_CONTEXT_USER,
                                   work + 8, middle,   top,  2,    work + 8};
    const size_t first = builder.data.length;
    perf_data_builder_add_record(&builder, RECORD_SAMPLE, in_leaf, COUNT_OF(in_leaf));
    perf_data_builder_add_record(&builder, RECORD_SAMPLE, after_call, COUNT_OF(after_call));
    builder.data.bytes[first + 4] = builder.data.bytes[first + 8 + sizeof in_leaf + 4] = MISC_USER;
    assert_string_equal(get_folded_stacks(&builder), "top;middle;work 2");
}

#define X86_64_PERF_DATA_BUILDER(name)                    \
    PERF_DATA_BUILDER(                                    \
        name, .architecture = "x86_64", .event_count = 1, \
        .events = {{.type = TYPE_SOFTWARE, .extra_fields = SAMPLE_REGS_USER | SAMPLE_STACK_USER, .registers = 0x1c0}})

static void sample_call(struct perf_data_builder *builder, uint64_t pc, uint64_t return_address)
{
    SAMPLE(builder, .ip = pc, .registers = LIST(1, 0x7000, pc), .stack = &return_address, .stack_size = 8);
}

TEST(test_stubs_of_each_linker_are_named_and_unwound)
{
    static const char *const linkers[] = {
        "bfd", "gold", "lld", "mold", "bfd -Wl,-z,ibtplt", "lld -Wl,-z,force-ibt", "mold -Wl,-z,now"};
    require_x86_64();
    require_program("ld.lld");
    require_program("ld.mold");
    write_text("a.c", "int rand(void); void top(void) { rand(); rand(); }\n");
    for (size_t i = 0; i < COUNT_OF(linkers); i++) {
        X86_64_PERF_DATA_BUILDER(builder);
        run_checked("gcc -nostartfiles -rdynamic -e top -fuse-ld=%s a.c -o app", linkers[i]);
        struct program program = program_map(&builder, "app", NO_IDENTITY);
        uint64_t stub = strtoull(run_checked("objdump -d app | grep -om1 'call .*' | cut -c5-"), nullptr, 16);
        sample_call(&builder, program.bias + stub, program_get_symbol_address(program, "top") + 9);
        assert_string_equal(get_folded_stacks(&builder), "top;rand@plt 1");
        run_checked("strip app");
        assert_string_equal(get_folded_stacks(&builder), "top;rand@plt 1");
    }
}

TEST(test_i386_stubs_count_from_table_that_their_linker_chose)
{
    require_program("ld.mold");
    write_text("a.c", "int rand(void); int main(void) { return rand(); }\n");
    skip_unless("clang-22 -m32 -pie -fPIE -fuse-ld=mold a.c -o full", "32-bit programs cannot be built");
    run_checked("strip full -o app");
    PERF_DATA_BUILDER(builder, 0);
    struct program program = program_map(&builder, "app", NO_IDENTITY);
    program.path = "full";
    SAMPLE(&builder, .ip = program_get_symbol_address(program, "rand.plt"));
    assert_string_equal(get_folded_stacks(&builder), "rand@plt 1");
}

TEST(test_stack_ends_complete_at_injected_return_address)
{
    X86_64_PERF_DATA_BUILDER(builder);
    struct program program = build_freestanding(
        &builder, "x86_64", "a.s",
        FUNCTION("top", "nop") FUNCTION("work", "nop") "nop; nop\n" FUNCTION("__start_context", "nop"));
    sample_call(&builder, program_get_symbol_address(program, "work"),
                program_get_symbol_address(program, "__start_context"));
    sample_call(&builder, program_get_symbol_address(program, "work"),
                program_get_symbol_address(program, "__start_context") - 1);
    assert_golden("unwinding/injected-return.txt", get_folded_stacks(&builder));
}

TEST(test_bolt_relocated_frame_entries_are_used)
{
    X86_64_PERF_DATA_BUILDER(builder);
    struct program program =
        build_freestanding(&builder, "x86_64", "a.s", FUNCTION("top", "nop; nop") FUNCTION("old", "nop"));
    run_checked("llvm-objcopy --rename-section .eh_frame=.bolt.org.eh_frame -R .eh_frame_hdr app");
    sample_call(&builder, program_get_symbol_address(program, "old"), program_get_symbol_address(program, "top") + 1);
    assert_string_equal(get_folded_stacks(&builder), "top;old 1");
}

TEST(test_jitdump_records_supply_unwind_rules)
{
    // A common entry for x86-64, and one for 11 bytes of code that move the stack pointer by 8 from their fifth on.
    static const char frames[] = "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
                                 "\x14\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x0b\0\0\0\0\x44\x0e\x10\x46\x0e\x08\0";
    const uint32_t header[10] = {0x4a695444, 1, 40}, unwinding[10] = {4, 40 + 48, [4] = 48},
                   load[18] = {0, 72, [10] = 11, [14] = 'f'};
    SCOPED_STRBUF(dump);
    strbuf_append_bytes(&dump, header, sizeof header);
    strbuf_append_bytes(&dump, unwinding, sizeof unwinding);
    strbuf_append_bytes(&dump, frames, 48);
    strbuf_append_bytes(&dump, load, sizeof load);
    write_bytes("jit-1.dump", dump.bytes, dump.length);
    struct cfi_reader source = {.path = "jit-1.dump", .machine = EM_X86_64};
    SCOPED_STRBUF(rules);
    SCOPED_VALUE(arena) struct arena arena = {};
    assert_true(cfi_reader_open(&source, SOURCE_JIT_DUMP));
    cfi_reader_encode_rules(&source, "", 0, dump.length, SIZE_MAX, &rules);
    SCOPED_STRBUF(match_result);
    struct unwind_rule rule;
    for (struct cursor bytes = cursor_create(rules.bytes, rules.length, false);
         unwind_rule_decode(&bytes, &arena, &rule);)
        strbuf_appendf(&match_result, "%" PRIu64 ":%" PRIu64 " ", rule.start - source.loads.items->offset,
                       rule.expressions->operations->second_operand);
    assert_string_equal(strbuf_get_string(&match_result), "0:8 4:16 10:8 ");
    strbuf_release(&source.jitdump);
    free(source.loads.items);
}

RUN_CASES(CASE(test_stack_ends_complete_at_injected_return_address),
          CASE(test_i386_stubs_count_from_table_that_their_linker_chose),
          CASE(test_aarch64_vector_frames_and_signed_addresses_unwind),
          CASE(test_link_register_of_power_counts_only_while_it_contains_caller),
          CASE(test_aarch64_leaf_has_its_caller_in_link_register),
          CASE(test_stubs_of_each_linker_are_named_and_unwound), CASE(test_bolt_relocated_frame_entries_are_used),
          CASE(test_jitdump_records_supply_unwind_rules), CASE(test_x86_64_stacks_cross_signal_frames),
          CASE(test_i386_stacks_unwind), CASE(test_cross_compiled_aarch64_stacks_unwind),
          CASE(test_truncated_stack_reports_reason), CASE(test_archived_raw_file_is_unwound_once_binary_is_there),
          CASE(test_damaged_frame_information_changes_no_total), CASE(test_branch_stack_becomes_call_stack),
          CASE(test_unwound_stacks_equal_those_of_perf_script))
