// Loops in code that is newer than the decoder, and loops whose only packed instructions are logic.
#include "finalize/symbolize/loops/instruction.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

#define ARM_GCC "aarch64-linux-gnu-gcc"

static void finalize_source(const char *compiler, const char *path)
{
    skip_unless("[ $(uname -m) = x86_64 ]", "this is no x86-64 machine");
    run_checked("%s -g -fPIC -shared -nostdlib -Wl,--build-id %s -o app", compiler, path);
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    run_checked("finalize -q -force -r r -loop-mode loop-and-function perf.data");
}

static const char *list_loops(const char *compiler, const char *path)
{
    finalize_source(compiler, path);
    return run_checked("report -q -r r -R loops -format csv -column Depth | sort -u");
}

TEST(test_apx_code_has_same_loops)
{
    write_text("app.c", "void multiply(int n, float *restrict a, float *restrict b, float *restrict c) {\n"
                        "    for (int i = 0; i < n; i++)\n"
                        "        for (int k = 0; k < n; k++)\n"
                        "            for (int j = 0; j < n; j++)\n"
                        "                c[i * n + j] += a[i * n + k] * b[k * n + j];\n"
                        "}\n");
    const char *expected = list_loops("gcc -O2 -fno-tree-vectorize -march=diamondrapids -mno-apxf", "app.c");
    assert_contains(expected, "multiply],3");
    assert_string_equal(list_loops("gcc -O2 -fno-tree-vectorize -march=diamondrapids", "app.c"), expected);
}

TEST(test_new_encodings_have_lengths_that_assembler_yields)
{
    static const char *const instructions[] = {"add %r16, %r17",
                                               "mov 8(%r20,%r21,4), %r31d",
                                               "imul %r18, %rax",
                                               "movabs $1 << 40, %r25",
                                               "lea 0(%rip), %r16",
                                               "add %rax, %rbx, %rcx",
                                               "add $1000, %ax, %bx",
                                               "add $1000, 4(%r16), %r17",
                                               "shl $3, %rax, %rbx",
                                               "{nf} neg %rax",
                                               "ctestz {dfv=} $1000, %eax",
                                               "ccmpz {dfv=} $1, %rax",
                                               "push2 %rax, %rbx",
                                               "pushp %rbx",
                                               "rorx $3, %r16, %r17",
                                               "vaddps (%r16,%r17), %zmm1, %zmm2",
                                               "vaddbf16 0(%rip), %ymm1, %ymm2",
                                               "vminmaxps $1, %ymm0, %ymm1, %ymm2",
                                               "vsha512msg1 %xmm1, %ymm2",
                                               "jmpabs $4096"};
    skip_unless("[ $(uname -m) = x86_64 ]", "this is no x86-64 machine");
    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        write_text("one.s", format_string("%s\n", instructions[i]));
        run_checked("gcc -c one.s && objcopy -O binary -j .text one.o one.bin");
        struct strbuf bytes = read_bytes("one.bin");
        struct instruction instruction = {};
        assert_true(x86_decode_instruction(cursor_create(bytes.bytes, bytes.length, false), &instruction));
        assert_int_equal(instruction.size, bytes.length);
        assert_false(
            x86_decode_instruction(cursor_create(bytes.bytes, bytes.length - 1, false), &(struct instruction){}));
    }
}

TEST(test_undecodable_code_leaves_loops_unknown)
{
    static const char layout[] = ".globl f; .type f, @function; f: 1: nop; 2: dec %%eax; jnz 2b; %s; dec %%ebx;"
                                 "jnz 1b; ret; %s; .size f, . - f\n";
    write_text("app.s", format_string(layout, ".byte 6", "nop"));
    finalize_source("gcc", "app.s");
    assert_not_contains(expect_status(0, "loops are not known", "report -r r -loop-mode loop-and-function").out,
                        "[Loop");
    write_text("app.s", format_string(layout, "nop", ".byte 6"));
    assert_contains(list_loops("gcc", "app.s"), "f],2");
}

static const char *get_packed_width(const char *compiler, const char *type, const char *expression)
{
    write_text("app.c", format_string("void f(%s *restrict out, %s *restrict in) {\n"
                                      "    for (int i = 0; i < 4096; i++) out[i] = %s;\n}\n",
                                      type, type, expression));
    finalize_source(compiler, "app.c");
    return csv_table_get_cell(run_csv_report("-q -r r -R loops"), 0, "Packed Arithmetic");
}

TEST(test_packed_logic_counts_only_on_complete_vectors)
{
    assert_string_equal(get_packed_width("gcc -O3", "double", "-in[i]"), "128-bit");
    assert_string_equal(get_packed_width("gcc -O3 -mavx2", "int", "in[i] & out[i]"), "256-bit");
    assert_string_equal(get_packed_width("gcc -O1", "double", "-in[i]"), "no");
    assert_string_equal(get_packed_width("gcc -O0", "float", "__builtin_fabsf(in[i])"), "no");
    require_program(ARM_GCC);
    assert_string_equal(get_packed_width(ARM_GCC " -O3", "int", "in[i] ^ out[i]"), "128-bit");
    assert_string_equal(get_packed_width(ARM_GCC " -O3 -march=armv8.2-a+sve", "int", "in[i] ^ out[i]"), "scalable");
    assert_string_equal(get_packed_width(ARM_GCC " -O1", "double", "__builtin_copysign(in[i], out[i])"), "no");
}

RUN_CASES(CASE(test_apx_code_has_same_loops), CASE(test_new_encodings_have_lengths_that_assembler_yields),
          CASE(test_undecodable_code_leaves_loops_unknown), CASE(test_packed_logic_counts_only_on_complete_vectors))
