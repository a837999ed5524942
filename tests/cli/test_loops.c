// Loops: found in compiled and assembled code, taken from VTune's database, and carried through every operation.
#include "schema/model/loops.h"
#include "schema/store/reader.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"
#include "tests/support/result_editor.h"
#include "tests/support/vtune_builder.h"

#include <zlib.h>

#define LOOP_MODE_OPTION "-loop-mode loop-and-function"
#define SOURCE PROGRAMS "loops.c"
#define LINK "-fPIC -shared -nostdlib -Wl,--build-id"
#define ARM_GCC "aarch64-linux-gnu-gcc"
#define ARM_CLANG "clang --target=aarch64-linux-gnu -fuse-ld=lld"

static void require_decoder(void)
{
    skip_unless("[ $(uname -m) = x86_64 ]", "this is no x86-64 machine");
    require_program("gcc");
}

static void build_program(const char *command, const char *source, const char *result, const char *options)
{
    run_checked("%s " LINK " %s -o app", command, source);
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    run_checked("finalize -force -r %s %s perf.data", result, options);
}

// Each distinct stack that ends in a loop, with a loop's name reduced to its line and function.
static const char *list_loop_stacks(const char *options)
{
    return run_checked(
        "report %s -format folded | sed -E 's/ [0-9]+$//; s/\\[Loop at line ([0-9]+) in ([a-z_]+)\\]/\\2:\\1/g' |"
        "grep -E ':[0-9]+$' | LC_ALL=C sort -u",
        options);
}

static const char source_loops[] = "add_up;add_up:76\n"
                                   "holder;holder:26\n"
                                   "holder;holder:26;drain;drain:20\n"
                                   "nested;nested:14\n"
                                   "nested;nested:9\n"
                                   "nested;nested:9;nested:10\n"
                                   "switches;switches:38\n"
                                   "threaded;threaded:47\n"
                                   "two_entries;two_entries:67\n"
                                   "with_cold_part;with_cold_part:54";

// The rows of functions and loops that have code of these lines of the source.
static const char *list_enclosing_loops(const char *lines)
{
    return run_checked("report -r r " LOOP_MODE_OPTION
                       " -format csv -group-by function,source-line | awk -F, '$3 ~ /^(%s)$/ {print $1}' | sort -u",
                       lines);
}

static void check_compiler(const char *compiler)
{
    for (int level = 1; level <= 3; level++) {
        print_message("%s -O%d\n", compiler, level);
        build_program(format_string("%s -g -O%d", compiler, level), SOURCE, "r", LOOP_MODE_OPTION);
        assert_string_equal(list_loop_stacks("-r r " LOOP_MODE_OPTION), source_loops);
        assert_not_contains(list_enclosing_loops("37|40"), "[Loop at line 37");
        assert_contains(list_enclosing_loops("57"), "[Loop at line 54 in with_cold_part]");
    }
}

TEST(test_loops_nest_as_in_source_on_x86)
{
    require_decoder();
    require_program("clang");
    check_compiler("gcc");
    check_compiler("clang");
}

TEST(test_loops_nest_as_in_source_on_arm)
{
    require_program(ARM_GCC);
    require_program("clang");
    require_program("ld.lld");
    check_compiler(ARM_GCC);
    check_compiler(ARM_CLANG);
}

// Its columns are the start address, the depth and the number of samples, which is that of the loop's bytes.
static const char *format_loop_shapes(void)
{
    return run_checked(
        "report -r r -R loops -show-as samples -format csv -column 'Samples:Total,Depth,Start Address' | tail -n +2 |"
        "awk -F, '{print $NF, $3, $2}' | sort");
}

TEST(test_stripped_program_has_same_loops)
{
    require_decoder();
    build_program("gcc -g -O2 -fvisibility=hidden", SOURCE, "r", LOOP_MODE_OPTION);
    const char *with_names = format_loop_shapes();
    assert_contains(run_checked("nm app"), "with_cold_part.cold");
    assert_string_equal(list_loop_stacks("-r r " LOOP_MODE_OPTION), source_loops);
    run_checked("strip app; finalize -force -r r " LOOP_MODE_OPTION " perf.data");
    assert_string_equal(format_loop_shapes(), with_names);
    // Unswitching and vectorization compile one source loop to several machine loops.
    assert_true(count_occurrences(with_names, "\n") >= count_occurrences(source_loops, "\n"));
    assert_contains(run_checked("report -r r -R loops -format csv"), " in func@0x");
}

// Assembles a function f, and gives the depth and the size in bytes of each of its loops, by address.
static const char *list_loops(const char *code)
{
    write_text(
        "f.s",
        format_string(
            ".globl f\n.type f, @function\nf: %s\n.size f, . - f\n"
            ".type dies, @function\ndies: call abort@plt\n.size dies, . - dies\n"
            ".section .rodata\n.ifdef .La\n.Ltable: .long .La - .Ltable, .Lb - .Ltable, .Lafter - .Ltable\n.endif\n",
            code));
    build_program("gcc", "f.s", "r", LOOP_MODE_OPTION);
    return run_checked("echo '%s' | cut -d' ' -f2- | paste -sd,", format_loop_shapes());
}

TEST(test_calls_that_do_not_return_make_no_loops)
{
    static const char *const endings[] = {"abort@plt", "dies", "*exit@GOTPCREL(%rip)",
                                          "_ZSt20__throw_length_errorPKc@plt"};
    require_decoder();
    assert_string_equal(list_loops("1: js 2f; ret; 2: call puts@plt; jmp 1b"), "1 9");
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        assert_string_equal(list_loops(format_string("1: js 2f; ret; 2: call %s; jmp 1b", endings[i])), "");
    assert_string_equal(list_loops("jo 3f; jp 4f; 1: js 2f; ret; 2: call fatal@plt; 3: jmp 1b; 4: call fatal@plt"), "");
}

TEST(test_only_cycles_are_loops)
{
    require_decoder();
    assert_string_equal(list_loops("js 2f; 1: ret; 2: cld; jmp 1b"), "");
    assert_string_equal(list_loops("1: cld; jmp 2f; nop; nop; 2: js 1b; ret"), "1 5");
    // Two entries, one of which is a natural loop's header.
    assert_string_equal(list_loops("js 2f; 1: cld; 2: cld; jo 2b; jp 1b; ret"), "1 6,2 3");
    // A tail call does not lead to a handler of exceptions.
    assert_string_equal(list_loops("push %rbx; 1: cld; pop %rbx; jmp *%rax; cld; jmp 1b"), "");
}

#define DISPATCH "movslq (%rdx,%rax,4), %rax; add %rdx, %rax; jmp *%rax;"
#define CASES ".La: cld; jmp 1b; .Lb: std; jmp 1b; 2: ret; .Lafter: cld; jmp 1b"

TEST(test_jump_table_is_bounded_by_index_range)
{
    require_decoder();
    assert_string_equal(list_loops("lea .Ltable(%rip), %rdx; 1: cmp $1, %eax; ja 2f;" DISPATCH CASES), "1 20");
    assert_string_equal(list_loops("lea .Ltable(%rip), %rdx; 1: cmp $2, %eax; ja 2f;" DISPATCH CASES), "1 23");
    // Without its address, the jump may lead to all that nothing else does.
    assert_string_equal(list_loops("mov (%rsp), %rdx; 1: cmp $1, %eax; ja 2f;" DISPATCH CASES), "1 23");
}

static const char *get_vector_widths(const char *command)
{
    build_program(format_string("%s -g", command), SOURCE, "r", LOOP_MODE_OPTION);
    struct csv_table csv = run_csv_report("-r r -R loops -filter function=add_up -sort-desc 'Packed Arithmetic'");
    size_t row = csv.row_count - 1;
    return format_string("%s, %s", csv_table_get_cell(csv, row, "Packed Arithmetic"),
                         csv_table_get_cell(csv, row, "Vector Instruction Set"));
}

TEST(test_packed_arithmetic_is_distinguished_from_scalar)
{
    require_decoder();
    assert_string_equal(get_vector_widths("gcc -O1"), "no, SSE(128)");
    assert_string_equal(get_vector_widths("gcc -O3"), "128-bit, SSE(128)");
    assert_string_equal(get_vector_widths("gcc -O3 -mavx2"), "256-bit, AVX(256)");
    require_program(ARM_GCC);
    assert_string_equal(get_vector_widths(ARM_GCC " -O1"), "no, ");
    assert_string_equal(get_vector_widths(ARM_GCC " -O3"), "128-bit, NEON(128)");
    assert_string_equal(get_vector_widths(ARM_GCC " -O3 -march=armv8.2-a+sve"), "scalable, SVE");
}

// One sample in step, called from the loop of the inlined drain, and one that no loop is above.
static void record_call(void)
{
    require_decoder();
    write_text("rest.c", "volatile long sink; void step(long n) { sink = n; }");
    run_checked("gcc -g -O1 " LINK " " SOURCE " rest.c -o app");
    PERF_DATA_BUILDER(builder, 0);
    struct program program = program_map(&builder, "app", WITH_BUILD_ID);
    const char *call =
        run_checked("objdump -dl --disassemble=holder app | grep -A4 'loops.c:21' | grep call | cut -d: -f1");
    SAMPLE(&builder, .ip = program_get_symbol_address(program, "step"),
           .callers = LIST(program.bias + strtoull(call, nullptr, 16) + 5));
    SAMPLE(&builder, .ip = program_get_symbol_address(program, "no_loop"));
    perf_data_builder_save(&builder, "perf.data");
}

#define OUTER "[Loop at line 26 in holder]"
#define INNER "[Loop at line 20 in drain]"
#define WOVEN "holder;" OUTER ";drain;" INNER ";step 1\nno_loop 1"

// A page holds them compressed.
static const char *list_page_names(const char *options)
{
    static char names[4096];
    uLongf size = sizeof names - 1;
    run_checked("report %s -format html | grep -oP '\"name\":\"\\KeF[^\"]+' | base64 -d >names", options);
    struct strbuf compressed_data = read_bytes("names");
    assert_int_equal(uncompress((Bytef *)names, &size, (const Bytef *)compressed_data.bytes, compressed_data.length),
                     Z_OK);
    names[size] = 0;
    return names;
}

static const char *get_folded_stacks(const char *options)
{
    return run_checked("report -format folded -show-as samples %s | LC_ALL=C sort", options);
}

TEST(test_each_mode_shows_its_frames)
{
    record_call();
    run_checked("finalize -r r " LOOP_MODE_OPTION " perf.data; finalize -r plain perf.data; rm app");
    assert_string_equal(get_folded_stacks("-r r"), "holder;drain;step 1\nno_loop 1");
    assert_string_equal(get_folded_stacks("-r r " LOOP_MODE_OPTION), WOVEN);
    assert_string_equal(get_folded_stacks("-r r -inline-mode off " LOOP_MODE_OPTION),
                        "holder;" OUTER ";" INNER ";step 1\nno_loop 1");
    assert_string_equal(get_folded_stacks("-r r -loop-mode loop-only"), OUTER ";" INNER " 1\n[Outside any loop] 1");
    assert_contains(run_checked("report -r r -loop-mode loop-only -format csv"),
                    "[Outside any loop],0.001000,[Unknown],[Outside any loop],[Unknown],0x0");
    assert_string_equal(run_checked("report -r r -format csv -R top-down"),
                        run_checked("report -r plain -format csv -R top-down"));
    struct csv_table loops = run_csv_report("-r r -R loops -show-as samples");
    assert_int_equal(loops.row_count, 2);
    assert_string_equal(csv_table_find_cell(loops, INNER, "Samples:Self"), "0");
    assert_string_equal(csv_table_find_cell(loops, INNER, "Samples:Total"), "1");
    assert_string_equal(csv_table_find_cell(loops, INNER, "Depth"), "2");
    assert_string_equal(csv_table_find_cell(loops, INNER, "Source Line"), "20");
    static const char *const others[] = {"-R callstacks",
                                         "-R bottom-up",
                                         "-R gprof-cc",
                                         "-R summary",
                                         "-R timeline -group-by function",
                                         "-R hw-events",
                                         "-format firefox",
                                         "-format speedscope",
                                         "-format callgrind",
                                         "-format svg",
                                         "-format perf-script"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_contains(run_checked("report -r r -loop-mode loop-only %s", others[i]), "line 20 in drain");
    assert_contains(list_page_names("-r r -loop-mode loop-only"), "line 20 in drain");
}

TEST(test_location_has_its_enclosing_loops)
{
    record_call();
    run_checked("finalize -r r " LOOP_MODE_OPTION " perf.data");
    SCOPED(result) struct result *result = nullptr;
    SCOPED_VALUE(profile) struct profile profile = {};
    assert_true(!result_open("r/result.db", &result) && !result_load(result, &profile));
    size_t inside = 0;
    for (uint32_t loop = 0; loop < profile.functions.count; loop++) {
        const struct function *function = &profile.functions.rows[loop];
        for (uint32_t id = 0; function->loop.depth && id < profile.locations.count; id++) {
            assert_true(function->loop.header >= function->start_address);
            inside += location_is_in_loop(&profile, &profile.locations.rows[id], loop);
        }
    }
    assert_int_equal(inside, 2);
}

TEST(test_loops_are_detected_lazily_and_stored)
{
    record_call();
    run_checked("finalize -r plain perf.data; cp plain/result.db before; finalize -r archived -archive perf.data;"
                "finalize -r late -finalization-mode deferred " LOOP_MODE_OPTION " perf.data; finalize -r late;"
                "finalize -r again perf.data; finalize -r again " LOOP_MODE_OPTION ";"
                "finalize -each -r each perf.data; finalize -each -r each " LOOP_MODE_OPTION
                " perf.data; finalize -r merged plain again; mkdir tmp");
    assert_string_equal(get_folded_stacks("-r perf.data " LOOP_MODE_OPTION), WOVEN);
    assert_string_equal(get_folded_stacks("-r plain -temp-dir tmp " LOOP_MODE_OPTION), WOVEN);
    run_checked("cmp before plain/result.db; rmdir tmp; rm app; finalize -r again");
    static const char *const result_options[] = {"-r archived", "-r late", "-r again", "-r each/*", "-merge again"};
    for (size_t i = 0; i < COUNT_OF(result_options); i++)
        assert_string_equal(get_folded_stacks(format_string("%s " LOOP_MODE_OPTION, result_options[i])), WOVEN);
    // Both results have the same recording, so it counts once, with the loops that only one of them has.
    assert_string_equal(get_folded_stacks("-r merged " LOOP_MODE_OPTION), WOVEN);
    assert_not_contains(expect_status(0, "", "report -r again " LOOP_MODE_OPTION).err, "loops");
    expect_status(0, "loops are not known for 100.0% of the samples of plain, in app;",
                  "report -r plain " LOOP_MODE_OPTION);
    expect_status(0, "run finalize -loop-mode", "report -merge plain " LOOP_MODE_OPTION);
}

static void check_moved_loops(const char *options, size_t names)
{
    write_text("moved.c", "void more(void) { __asm__(\".skip 64, 0x90\"); }\n\n\n\n\n");
    run_checked("cat moved.c " SOURCE " >loops.c");
    build_program(format_string("gcc -O1 %s", options), "loops.c", "new", LOOP_MODE_OPTION);
    run_checked("cp " SOURCE " loops.c");
    build_program(format_string("gcc -O1 %s", options), "loops.c", "old", LOOP_MODE_OPTION);
    struct csv_table csv = run_csv_report("-r new -r old -R loops -show-as samples");
    assert_int_equal(csv.row_count, names);
    for (size_t row = 0; row < csv.row_count; row++)
        assert_string_equal(csv_table_get_cell(csv, row, "Difference:Samples:Total"), "0");
}

TEST(test_comparison_follows_loops_that_moved)
{
    require_decoder();
    check_moved_loops("-g", 10); // By five lines, which puts one loop of `nested` where another was.
    check_moved_loops("", 9);    // Two start at one address, so they have one name.
}

TEST(test_database_has_its_own_loops)
{
    build_dicer_database("v", 102, false);
    run_checked("finalize -r r v");
    assert_string_equal(get_folded_stacks("-r r -call-stack-mode all " LOOP_MODE_OPTION),
                        "main 1\nmain;work;[Loop@0x30 in work] 1\nmain;work;[Loop@0x30 in work];memcpy 2");
    assert_string_equal(get_folded_stacks("-r r " LOOP_MODE_OPTION), "main 1\nmain;work;[Loop@0x30 in work] 3");
    assert_string_equal(get_folded_stacks("-r r"), "main 1\nmain;work 3");
}

TEST(test_loop_analysis_work_is_bounded_per_function)
{
    require_decoder();
    // Each of the jumps would search all the code before it for its table.
    write_text(
        "f.s",
        ".globl f\n.type f, @function\nf: 1: js 1b\n.rept 40000\n js 2f; jmp *%rax; 2:\n.endr\nret\n.size f, . - f\n");
    run_checked("gcc " LINK " f.s -o app");
    record_all_code("app", WITH_BUILD_ID, 1000, "perf.data");
    struct command_result outcome =
        expect_status(0, "loops are not known for 100.0%", "report -r perf.data -format csv " LOOP_MODE_OPTION);
    assert_contains(outcome.out, "\nf,");
}

TEST(test_data_locations_are_named_for_their_variables)
{
    require_program("gcc");
    require_program("sqlite3");
    write_text("data.c", "long zeros[9]; static const char word[] = \"word\"; const char *f(void) { return word; }");
    build_program("gcc -Wl,-z,separate-code", "data.c", "r", "");
    // The code's offsets are its addresses here. After the last variable comes nothing.
    run_checked(
        "at() { echo 0x$(nm app | grep \" $1$\" | cut -d' ' -f1); };"
        "offsets=$(printf %%08d $(($(at zeros) + 71)) $(at word) $(($(at zeros) + 72)) $(at f));"
        "sqlite3 r/result.db \"UPDATE stack SET location = id %% 4; DELETE FROM location_block;"
        "INSERT INTO location_block SELECT 0, 4, id || id || id || id, '$offsets', '0000', '0000', '-1-1-1-1', '0000', "
        "'1111', '-1-1-1-1' FROM module WHERE name = 'app'\"");
    assert_true(rewrite_checksums("r/result.db"));
    run_checked("finalize -r r");
    assert_string_equal(
        run_checked("sqlite3 r/result.db 'SELECT n.name FROM location l LEFT JOIN frame f ON f.id = l.frame "
                    "LEFT JOIN function n ON n.id = f.function WHERE is_data ORDER BY l.id' | paste -sd,"),
        "zeros,word,,");
}

RUN_CASES(CASE(test_loops_nest_as_in_source_on_x86), CASE(test_loops_nest_as_in_source_on_arm),
          CASE(test_stripped_program_has_same_loops), CASE(test_calls_that_do_not_return_make_no_loops),
          CASE(test_only_cycles_are_loops), CASE(test_jump_table_is_bounded_by_index_range),
          CASE(test_packed_arithmetic_is_distinguished_from_scalar), CASE(test_each_mode_shows_its_frames),
          CASE(test_location_has_its_enclosing_loops), CASE(test_loops_are_detected_lazily_and_stored),
          CASE(test_comparison_follows_loops_that_moved), CASE(test_database_has_its_own_loops),
          CASE(test_loop_analysis_work_is_bounded_per_function),
          CASE(test_data_locations_are_named_for_their_variables))
