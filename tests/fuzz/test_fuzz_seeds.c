// Builds a valid input for each fuzz target, and runs the target on it and on seeded damage to it. With FUZZ_SEEDS set
// to a directory, the inputs are left there for libFuzzer.
#include "finalize/object/pe/pdb/stub_image.h"
#include "finalize/object/symbolization.h"
#include "finalize/unwind/rule.h"
#include "formats/recording.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/program.h"
#include "tests/support/schedule.h"
#include "tests/support/trace_builder.h"
#include "tests/support/vtune_builder.h"

#include <dwarf.h>
#include <glob.h>

constexpr int DAMAGED_COPIES = 40;

static void build_schedules(void)
{
    for (int has_records = 0; has_records < 2; has_records++) {
        SCHEDULE(builder, "disk:io", .is_pipe = true);
        schedule_add_formats(&builder, "\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n", "\"\"");
        schedule_add_task_record(&builder, RECORD_COMM, AT(0, 1), "app");
        schedule_add_sched_switch(&builder, AT(1, 1, .stack = LIST(0x1010)), STATE_D, 2);
        if (has_records)
            schedule_add_switch_out(&builder, AT(1, 1), false);
        schedule_add_sched_waking(&builder, AT(2, 2), 1, false);
        schedule_add_tracepoint(&builder, AT(3, 2), "\14\0\2\0a", 6);
        schedule_add_sched_switch(&builder, AT(4, 2), STATE_R, 1);
        schedule_add_task_record(&builder, RECORD_EXIT, AT(5, 1), nullptr);
        perf_data_builder_save(&builder, format_string("seeds/perf/schedule%d", has_records));
    }
}

static void build_recordings(void)
{
    build_schedules();
    for (unsigned form = 0; form < 8; form++) {
        PERF_DATA_BUILDER(
            builder, .is_pipe = form & 1, .compressed_type = form & 2 ? RECORD_COMPRESSED2 : 0, .is_swapped = form == 4,
            .is_killed = form == 6, .host = "node", .architecture = "x86_64", .command_line = "perf --threads",
            .event_count = 3,
            .events = {
                {.type = TYPE_SOFTWARE,
                 .name = "cpu-clock",
                 .extra_fields = SAMPLE_BRANCH_STACK,
                 .branch_flags = BRANCH_CALL_STACK},
                {.name = "cycles",
                 .frequency = 99,
                 .extra_fields = SAMPLE_REGS_USER | SAMPLE_STACK_USER,
                 .registers = 0x1c0},
                {.name = "leader", .extra_fields = form == 5 ? SAMPLE_READ : 0, .read_format = READ_GROUP | READ_ID}});
        perf_data_builder_add_comm(&builder, 1, 1, "app", true);
        MAP(&builder, .start = 0x1000, .size = 0x1000, .path = "/app", .build_id = "abcd");
        MAP(&builder, .start = KERNEL_ADDRESS, .size = 0x1000, .offset = KERNEL_ADDRESS,
            .path = "[kernel.kallsyms]_text");
        perf_data_builder_add_fork(&builder, 2, 2, 1);
        SAMPLE(&builder, .ip = KERNEL_ADDRESS, .callers = LIST(CALLCHAIN_CONTEXT_USER, 0x1010, 0x1020),
               .branches = LIST(0x1030));
        SAMPLE(&builder, .pid = 2, .event = 1, .ip = 0x1100, .registers = LIST(0x7000, 0x7000, 0x1100),
               .stack = "12345678", .stack_size = 8);
        SAMPLE(&builder, .event = 2, .ip = 0x1200, .counters = form == 5 ? LIST(5, 6) : nullptr);
        perf_data_builder_add_record(&builder, RECORD_LOST, LIST(100, 3), 2);
        perf_data_builder_save(&builder, format_string("seeds/perf/%u", form));
        write_bytes(format_string("seeds/perf/bare%u", form), builder.data.bytes, builder.data.length);
    }
    run_checked("gzip -c seeds/perf/0 >seeds/perf/gzip");
    run_checked("finalize -r result seeds/perf/0 && sqlite3 result/result.db 'PRAGMA page_size = 512; VACUUM' && cp "
                "result/result.db seeds/result/0");
    RECORD_STACKS("named", "main|a<b<c>>|(d) 3", "main|{lambda@a.cpp:3} 2");
    run_checked(
        "sqlite3 named/result.db 'PRAGMA page_size = 512; VACUUM' && cp named/result.db seeds/result/1 && cp maps/* "
        "seeds/jit");
}

// Uncompressed records expose their fields to the fuzzer, which a compressed block hides.
static void build_trace_inputs(void)
{
    for (int seed = 0; seed < 4; seed++) {
        TRACE_BUILDER(builder, .compression = (enum trace_compression)MIN(seed, TRACE_COMPRESSION_NONE),
                      .block_size = 300, .is_windows = seed == 3, .is_32_bit = seed == 3);
        build_traces(&builder, 8);
        trace_builder_begin_process(&builder, "app", TRACE_START);
        MODULE(&builder, TRACE_START, 0x400000, 0x410000, 0, "/app");
        trace_builder_add_call(&builder, AT_MS(1), 0x66, nullptr, 0);
        trace_builder_add_call(&builder, AT_MS(2), 0xb1, nullptr, 1);
        STACK(&builder, .ip = 0x400000, .sp = 0x9000, .words = STACK_WORDS({0x9008, 0x400100, true}));
        trace_builder_save(&builder, PROCESS_FILE);
        trace_builder_begin_thread(&builder, TRACE_START);
        trace_builder_add_call(&builder, AT_MS(3), 0x6b, "name", 0);
        trace_builder_add_sample(&builder, AT_MS(4), MS(4), 0x400000);
        STACK(&builder, .ip = 0x400000, .sp = 0x7000, .fork = 1);
        trace_builder_save(&builder, THREAD_FILE);
        trace_builder_add_run_interval(&builder, AT_MS(1), AT_MS(50));
        trace_builder_save(&builder, "switches");
        run_checked("for file in " AUX_FILE " " PROCESS_FILE " " THREAD_FILE " switches " PROCESS_FILE " " THREAD_FILE
                    "; do cat $file; printf '<<next>>'; done >seeds/traces/%d; rm -r v",
                    seed);
    }
}

static void build_vtune_inputs(void)
{
    build_tb_file((struct tb_spec){6, "/app"}, "seeds/tb/6");
    build_tb_file((struct tb_spec){7, "C:\\app.exe"}, "seeds/tb/7");
    split_tb6("seeds/tb/6", "x");
    for (size_t i = 0; i < COUNT_OF(tb_intermediate_suffixes); i++)
        run_checked("{ cat x%s; printf '<<next>>'; } >>seeds/pieces/0", tb_intermediate_suffixes[i]);
    build_vtune_directory("v");
    build_dicer_database("v", 211, false);
    write_text("v/data.0/map.events", "0;cpu/x/;cycles;0,1\n1;cpu/y/;leader;1\nmode=4\n");
    for (int has_database = 0; has_database < 2; has_database++)
        run_checked(
            "cd v && for file in r.vtune config/{context_values.cfg,collection.cfg,runsa.options} "
            "sqlite-db/pmu_data/{container.metadata,"
            "end_tsc/{mapping.xml,0,1}} data.0/map.events ../seeds/perf/0 %s; do cat $file; printf '<<next>>'; done "
            ">../seeds/vtune-folder/%d",
            has_database ? "sqlite-db/dicer.db" : "", has_database);
}

static void build_messages(void)
{
    SCOPED_STRBUF(bytes);
    struct lookup lookup = {.frame = NO_ID};
    SCOPED_VALUE(symbolization) struct symbolization symbolization = {.lookups = &lookup, .lookup_count = 1};
    symbolization_resolve_lookup(&symbolization, &lookup,
                                 &(symbol_table){&(struct symbol){.size = 1, .name = "_Z1fv"}, 1, 1});
    symbolization_encode(&symbolization, &bytes);
    write_bytes("seeds/reply/0", bytes.bytes, bytes.length);
    strbuf_resize(&bytes, 0);
    const struct unwind_operation operations[] = {{8, 0, DW_OP_breg7}, {0, 0, DW_OP_deref}, {0, 0, DW_OP_lit3},
                                                  {0, 0, DW_OP_shl},   {0, 0, DW_OP_dup},   {6, 0, DW_OP_bra}};
    unwind_rule_encode(
        &(struct unwind_rule){.expression_count = 1,
                              .expressions = &(struct unwind_expression){0, COUNT_OF(operations), operations}},
        &bytes);
    write_bytes("seeds/expression/0", bytes.bytes, bytes.length);
    const uint32_t dump[] = {0x4a695444, 1, 40, 62, 0, 1,  0, 0, 0, 0, 0, 64,  5,
                             0,          1, 1,  16, 0, 16, 0, 4, 0, 1, 0, 'f', 0};
    write_bytes("seeds/jit/dump", dump, sizeof dump);
    write_text("seeds/kallsyms/0", "ffffffff81000000 T _text\nffffffff81000100 t idle\nffffffff81001000 T "
                                   "_etext\nffffffffc0000000 t read\t[ext4]\n");
    write_text("seeds/chunk/0", "\2\2\4\1\1\6\2");
    write_text("seeds/formula/0", "min({page-faults}, 2.5e3) / -({cpu-clock} - max(1, 2) * 3)");
    write_text("seeds/debug-text/0", "(lambda at a/b.cpp:1:2)::f<operator<(int)::<lambda()>, int (*)(a, b)>");
}

static void build_tables(void)
{
    const char lines[] = "\x28\0\0\0\4\0\x14\0\0\0\1\1\1\xfb\x0e\x0d\0\1\1\1\1\0\0\0\1\0\0\1\0\0"
                         "\0\5\2\0\x10\0\0\1\x4b\2\4\0\1\1";
    const uint32_t package[] = {5, 1, 1, 2, 0, 0, 1, 0, 0, 1, 1, 4, 8};
    const uint32_t go_table[] = {0xfffffff1, 0x04010000, 1, 0, 0x1000, 40, 0, 0, 0, 44, 'f', 0, 12, 16, 0, 0};
    write_bytes("seeds/lines/0", lines, sizeof lines);
    write_bytes("seeds/package/0", package, sizeof package);
    write_bytes("seeds/go-table/0", go_table, sizeof go_table);
    write_text("seeds/stubs/0", "\xff\x35....\xff\x25........\xff\x25....\x68....\xe9....");
    write_text("seeds/debug-text/1", "_ZN1r13gr$uf6$$udf$e17h0123456789abcdefE.llvm.1");
}

// A switch in a loop with another loop inside, for each processor. Its table is in the last quarter.
static void build_code(void)
{
    const char x86[64] =
        "\x48\x8d\x15\x29\0\0\0\x83\xf8\x01\x77\x10\x48\x63\x04\x82\x48\x01\xd0\xff\xe0\x0f\x58\xc1\x78\xfb\xeb\xeb"
        "\x70\x02\xc3\x90\xfc\xeb\xe4.............\xe5\xff\xff\xff\xf0\xff\xff\xff";
    const uint32_t arm64[16] = {0x10000181, 0x7100041f, 0x540000a8, 0x38604820, 0x10000062, 0x8b208840, 0xd61f0000,
                                0x4e21d400, 0x35ffffe0, 0x17fffff8, 0xd65f03c0, 0,          0x0100};
    write_bytes("seeds/loops/x86", x86, sizeof x86);
    write_bytes("seeds/loops/arm64", arm64, sizeof arm64);
}

// Where the compiler or the linker is missing, the headers alone are the seed.
static void build_images(void)
{
    SCOPED_STRBUF(headers);
    stub_image_write(&(struct pe_file){.coff_machine = PE_MACHINE_X86_64}, "a.pdb", &headers);
    write_bytes("seeds/pe/headers", headers.bytes, headers.length);
    run_command("link() { lld-link /entry:start /subsystem:console /nodefaultlib /debug:dwarf $1.obj /out:$1.exe $2 &&"
                "cp $1.exe seeds/pe; };"
                "clang --target=x86_64-pc-windows-msvc -c " PROGRAMS
                "windows_frames.s -o 64.obj && link 64 /export:start;"
                "clang --target=i686-pc-windows-msvc -O2 -c " PROGRAMS "windows.cpp -o 32.obj && link 32");
}

TEST(test_targets_survive_their_seeds_and_damage_to_them)
{
    require_program("sqlite3");
    for (size_t i = 0; i < fuzz_target_count; i++)
        run_checked("mkdir -p seeds/%s", fuzz_targets[i].name);
    build_recordings();
    build_trace_inputs();
    build_vtune_inputs();
    build_messages();
    build_tables();
    build_code();
    build_images();
    if (getenv("FUZZ_SEEDS"))
        run_checked("cp -r seeds/. \"$FUZZ_SEEDS\"");
    for (size_t i = 0; i < fuzz_target_count; i++) {
        __attribute__((cleanup(globfree))) glob_t seeds = {};
        assert_int_equal(glob(format_string("seeds/%s/*", fuzz_targets[i].name), 0, nullptr, &seeds), 0);
        for (size_t copy = 0; copy < seeds.gl_pathc * DAMAGED_COPIES; copy++) {
            struct strbuf seed = read_bytes(seeds.gl_pathv[copy / DAMAGED_COPIES]);
            for (size_t flips = copy % DAMAGED_COPIES / 4; flips; flips--)
                seed.bytes[get_random_below(seed.length)] = (char)get_random_below(256);
            fuzz_targets[i].run((const uint8_t *)seed.bytes, seed.length);
        }
    }
}

RUN_CASES(CASE(test_targets_survive_their_seeds_and_damage_to_them))
