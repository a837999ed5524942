// Names from DWARF: lambdas as the manual spells them, and lines and inlining as llvm-symbolizer has them.
#include "finalize/object/aliases.h"
#include "finalize/object/demangle.h"
#include "reporter/query/filter.h"
#include "schema/store/reader.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

#include "base/os/path.h"

#define RUN "app::Engine::run::"

static void check_lambdas(const char *compiler, const char *options)
{
    static const char *const names[] = {RUN "{lambda first@lambdas.cpp:23}",
                                        RUN "{lambda@lambdas.cpp:25}",
                                        RUN "{lambda gen@lambdas.cpp:26}<int>",
                                        RUN "{lambda gen@lambdas.cpp:26}<char>",
                                        RUN "{lambda outer@lambdas.cpp:29}",
                                        RUN "{lambda outer@lambdas.cpp:29}::{lambda inner@lambdas.cpp:30}",
                                        RUN "{lambda outer@lambdas.cpp:29}::{lambda@lambdas.cpp:32}",
                                        RUN "{lambda@lambdas.cpp:36}",
                                        RUN "{lambda@lambdas.cpp:36#2}",
                                        RUN "{lambda@lambdas.cpp:37}",
                                        RUN "{lambda@lambdas.cpp:39}",
                                        RUN "{lambda@lambdas.cpp:41}",
                                        RUN "{lambda order@lambdas.cpp:44}",
                                        RUN "{lambda@lambdas.cpp:48}",
                                        RUN "(unnamed type)::operator()",
                                        "scaled<int>::{lambda scale@lambdas.cpp:13}",
                                        "scaled<char>::{lambda scale@lambdas.cpp:13}",
                                        "{lambda global@lambdas.cpp:14}"};
    require_program(compiler);
    run_checked("%s -std=c++17 -g %s -pthread " PROGRAMS "lambdas.cpp -o lambdas", compiler, options);
    struct program program = record_all_code("lambdas", WITH_BUILD_ID, 1, "perf.data");
    run_checked("finalize -force -r r perf.data");
    struct csv_table csv = run_csv_report("-r r");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(csv_table_find_cell(csv, names[i], "Source File"), "lambdas.cpp");
    const char *stacks = run_checked("report -r r -format folded");
    assert_contains(stacks, "call<{lambda@lambdas.cpp:25}>");
    assert_contains(stacks, "both<{lambda@lambdas.cpp:36}, {lambda@lambdas.cpp:36#2}>");
    assert_contains(stacks, "std::_Function_handler<void");
    assert_contains(stacks, "{lambda@lambdas.cpp:37}>::_M_invoke");
    assert_contains(stacks, "std::tuple<{lambda@lambdas.cpp:39}> > >::_M_run");
    assert_not_contains(stacks, "(lambda at");
    assert_not_contains(stacks, "$_");
    // The second of the two on one line is the one that adds 19.
    const char *code = run_checked("report -r r -source-object 'function=" RUN
                                   "{lambda@lambdas.cpp:36#2}' -group-by address -format csv | grep lambdas.cpp");
    if (program.bias && string_equals(run_checked("uname -m"), "x86_64"))
        assert_contains(code, "0x13");
}

TEST(test_lambdas_are_named_under_gcc)
{
    check_lambdas("g++", "-O0");
    check_lambdas("g++", "-O2");
    check_lambdas("g++", "-O2 -gdwarf-4");
}

TEST(test_lambdas_are_named_under_clang)
{
    check_lambdas("clang++", "-O0");
    check_lambdas("clang++", "-O2");
}

// Each response is a function and a position for each inlined level, and then an empty line.
static bool is_same_as_llvm(const struct profile *profile, const struct location *location, char **responses)
{
    uint32_t frame = location->level == LEVEL_DEBUG_INFO || location->level == LEVEL_LINES ? location->frame : NO_ID;
    bool is_same = true;
    for (bool is_first = true; *strsep(responses, "\n"); is_first = false) {
        const char *position = path_get_basename(strsep(responses, "\n"));
        if (is_first && frame == NO_ID && string_starts_with(position, "??:"))
            continue;
        const struct frame *row = frame == NO_ID ? nullptr : &profile->frames.rows[frame];
        is_same &=
            row && row->file != NO_ID &&
            string_starts_with(
                position, format_string("%s:%u:", path_get_basename(profile->files.rows[row->file].path), row->line));
        frame = row ? row->inlined_into : NO_ID;
    }
    return is_same && frame == NO_ID;
}

static void compare_with_llvm(const char *compiler)
{
    require_program(compiler);
    require_program("llvm-symbolizer");
    run_checked("%s -std=c++17 -O2 -g -pthread " PROGRAMS "templates.cpp -o templates", compiler);
    PERF_DATA_BUILDER(builder, 0);
    struct program program = program_map(&builder, "templates", WITH_BUILD_ID);
    // Samples never fall on the padding between functions.
    char *addresses = (char *)run_checked(
        "objdump -dj .text --no-show-raw-insn templates | grep -E '^ +[0-9a-f]+:' | grep -vE 'nop|xchg +%%ax|int3'");
    for (const char *line; (line = strsep(&addresses, "\n"));)
        SAMPLE(&builder, .ip = program.bias + strtoull(line, nullptr, 16));
    perf_data_builder_save(&builder, "perf.data");
    run_checked("finalize -r r perf.data");
    SCOPED(result) struct result *result = nullptr;
    SCOPED_VALUE(profile) struct profile profile = {};
    SCOPED_STRBUF(requests);
    assert_true(!result_open("r/result.db", &result) && !result_load(result, &profile));
    for (uint32_t id = 0; id < profile.locations.count; id++)
        strbuf_appendf(&requests, "0x%" PRIx64 "\n", profile.locations.rows[id].address);
    write_text("questions", strbuf_get_string(&requests));
    char *responses = (char *)expect_status(0, "", "llvm-symbolizer --obj templates --no-demangle <questions").out;
    size_t match_count = 0, inlined = 0;
    for (uint32_t id = 0; id < profile.locations.count; id++) {
        const struct location *location = &profile.locations.rows[id];
        match_count += is_same_as_llvm(&profile, location, &responses);
        inlined += location->frame != NO_ID && profile.frames.rows[location->frame].inlined_into != NO_ID;
    }
    print_message("%s: %zu of %u instructions agree; %zu are inlined\n", compiler, match_count, profile.locations.count,
                  inlined);
    assert_true(inlined > 10000 && match_count * 1000 >= (size_t)profile.locations.count * 995);
}

TEST(test_lines_and_inlining_agree_with_llvm_under_gcc)
{
    compare_with_llvm("g++");
}

TEST(test_lines_and_inlining_agree_with_llvm_under_clang)
{
    compare_with_llvm("clang++");
}

TEST(test_uncommon_lambdas_and_local_classes_have_rows_of_their_own)
{
    static const char *const compilers[] = {"g++", "clang++"};
    write_text("rare.cpp", "volatile int v; namespace n { auto make() { return [] { v = 1; }; } }\n"
                           "struct S { static inline auto held = [] { v = 2; }; };\n"
                           "int main() { n::make()(); S::held(); auto a = [] { v = 3; };\n"
                           "auto apply = [](auto &&f) { f(); v = 4; }; apply(a);\n"
                           "{ struct L { static void f() { v = 5; } }; L::f(); }\n"
                           "{ struct L { static void f() { v = 6; } }; L::f(); } }\n");
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        require_program(compilers[i]);
        run_checked("%s -std=c++17 -g rare.cpp -o app", compilers[i]);
        record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
        struct csv_table csv = run_csv_report("-r perf.data");
        assert_string_equal(csv_table_find_cell(csv, "n::make::{lambda@rare.cpp:1}", "Module"), "app");
        assert_string_equal(csv_table_find_cell(csv, "S::{lambda held@rare.cpp:2}", "Module"), "app");
        assert_string_equal(
            csv_table_find_cell(csv, "main::{lambda apply@rare.cpp:4}<{lambda a@rare.cpp:3}&>", "Module"), "app");
        assert_int_equal(csv_table_count_rows(csv, "main::L::f"), 2);
        run_checked("%s -std=c++17 -O2 -g1 rare.cpp -o app", compilers[i]);
        record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
        assert_in_range(strtoul(run_checked("report -format csv | grep -c 'operator()'"), nullptr, 10), 4, 5);
    }
}

TEST(test_same_named_functions_remain_distinct)
{
    run_checked(
        "mkdir a b; for name in a b; do echo \"static __attribute__((noinline)) int helper(int x) { return x * "
        "'$name'; "
        "}"
        "int over$name(int x) { return helper(x); } int over$name(char x) { return x; }\" >$name/util.cpp; done;"
        "echo 'int main() {}' >main.cpp; g++ -g a/util.cpp b/util.cpp main.cpp -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    for (int is_stripped = 0; is_stripped < 2; is_stripped++) {
        assert_int_equal(csv_table_count_rows(run_csv_report("-r perf.data"), "helper"), 2);
        assert_int_equal(csv_table_count_rows(run_csv_report("-r perf.data"), "overa"), 2);
        assert_int_equal(csv_table_count_rows(run_csv_report("-group-by source-file"), "util.cpp"),
                         is_stripped ? 0 : 2);
        run_checked("strip --strip-debug app");
    }
}

TEST(test_fortran_and_rust_have_their_own_names)
{
    require_program("gfortran");
    write_text("solver.f90",
               "module solver\ncontains\nsubroutine relax(x)\nreal :: x\nx = x * 2\nend subroutine\nend module\n"
               "program heat\nuse solver\nreal :: y = 1\ncall relax(y)\nend program\n");
    run_checked("gfortran -g solver.f90 -o solver");
    record_all_code("solver", WITH_BUILD_ID, 1, "perf.data");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r perf.data"), "solver::relax", "Source File"),
                        "solver.f90");
    require_program("rustc");
    write_text("calc.rs",
               "mod math { pub fn twice<T: std::ops::Add<Output = T> + Copy>(x: T) -> T { x + x } }\n"
               "fn main() { let f = |x| math::twice(x); std::process::exit(f(0i32) + math::twice(0u8) as i32) }\n");
    run_checked("rustc -g -C prefer-dynamic calc.rs");
    record_all_code("calc", WITH_BUILD_ID, 1, "perf.data");
    struct csv_table csv = run_csv_report("-r perf.data");
    assert_string_equal(csv_table_find_cell(csv, "calc::math::twice<i32>", "Source File"), "calc.rs");
    assert_string_equal(csv_table_find_cell(csv, "calc::math::twice<u8>", "Module"), "calc");
}

TEST(test_discarded_code_contributes_no_lines)
{
    run_checked(
        "{ echo 'volatile int v; void unused(void) {'; seq -f 'v = %%g;' 3000; echo '}'; echo 'int main(void) { return "
        "v; }'; } >gc.c;"
        "gcc -g -ffunction-sections -Wl,--gc-sections gc.c -o gc");
    record_all_code("gc", WITH_BUILD_ID, 1, "perf.data");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r perf.data"), "unused"), 0);
    assert_string_equal(csv_table_format_rows(run_csv_report("-group-by source-line -filter source-file=gc.c"), 2),
                        "gc.c=3003");
}

static struct csv_table list_all_functions(const char *program)
{
    record_all_code(program, WITH_BUILD_ID, 1, "perf.data");
    return run_csv_report("-r perf.data");
}

TEST(test_folded_functions_are_reported_and_aliases_are_not)
{
    write_text("fold.c", "volatile int v; void first(void) { v = 1; } void second(void) { v = 1; }\n"
                         "void __own(void) { v = 2; } void own(void) __attribute__((weak, alias(\"__own\")));\n"
                         "void plain(void) { v = 3; } void other(void) __attribute__((alias(\"plain\")));\n"
                         "int main(void) { first(); second(); own(); other(); }\n");
    run_checked("gcc -g -ffunction-sections -fuse-ld=gold -Wl,--icf=all fold.c -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    const char *detail = csv_table_find_cell(run_csv_report("-r perf.data -R diagnostics"), "shared-code", "Detail");
    assert_true(string_ends_with(detail, "all: first = second."));
}

TEST(test_shared_code_warning_has_share_of_folded_functions)
{
    static const char *const compilers[] = {"gcc -fuse-ld=gold", "clang-22 -fuse-ld=gold"};
    require_program("clang-22");
    write_text("first.c", "volatile int v; void first(void) { v = 1; } void solve(void) { v = 2; }\n"
                          "void solve_alias(void) __attribute__((alias(\"solve\")));\n");
    write_text("second.c", "extern volatile int v; void second(void) { v = 1; } void first(void), solve_alias(void);\n"
                           "int main(void) { first(); second(); solve_alias(); }\n");
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        PERF_DATA_BUILDER(builder, 0);
        run_checked("%s -g -fPIC -ffunction-sections -Wl,--icf=all,--build-id first.c second.c -o app", compilers[i]);
        struct program program = program_map(&builder, "app", WITH_BUILD_ID);
        uint64_t folded = program_get_symbol_address(program, "second"),
                 aliased = program_get_symbol_address(program, "solve");
        for (int sample = 0; sample < 10; sample++)
            SAMPLE(&builder, .ip = sample < 2 ? folded : aliased);
        perf_data_builder_save(&builder, "perf.data");
        assert_contains(expect_status(0, "app: 20.0% of samples. Some functions", "finalize -force -r r perf.data").err,
                        "all: first = second.");
        const char *detail = csv_table_find_cell(run_csv_report("-r r -R diagnostics"), "shared-code", "Detail");
        assert_contains(detail, "20.0% of samples");
        assert_not_contains(detail, "solve");
    }
}

TEST(test_minimal_debug_information_neither_merges_nor_shortens_names)
{
    write_text("both.h", "extern volatile int v;\n#define INLINED inline __attribute__((always_inline))\n"
                         "struct A { static INLINED void run() { v = 1; } };\n"
                         "struct B { static INLINED void run() { v = 2; } };\n");
    write_text("one.cpp", "#include \"both.h\"\nvolatile int v; void two();\n"
                          "namespace enc { static __attribute__((noinline)) void step(int n) { v = n; } }\n"
                          "int main(int n, char **) { A::run(); B::run(); enc::step(n); two(); }\n");
    write_text("two.cpp", "#include \"both.h\"\nvoid two() { B::run(); v = 3; A::run(); }\n");
    run_checked("g++ -O2 -g1 one.cpp two.cpp -o app");
    assert_string_equal(csv_table_find_cell(list_all_functions("app"), "enc::step", "Function (Full)"),
                        "enc::step(int)");
    require_program("clang++");
    run_checked("clang++ -O2 -gline-tables-only one.cpp two.cpp -o app");
    assert_int_equal(csv_table_count_rows(list_all_functions("app"), "run"), 2);
}

TEST(test_stripped_go_program_has_names_of_its_symbols)
{
    require_program("go");
    write_text("m.go",
               "package main\nvar sink int\n//go:noinline\nfunc crunch() { sink++ }\nfunc main() { crunch() }\n");
    run_checked("CGO_ENABLED=0 go build -o full m.go && strip full -o app");
    PERF_DATA_BUILDER(builder, 0);
    struct program program = program_map(&builder, "app", NO_IDENTITY);
    program.path = "full";
    SAMPLE(&builder, .ip = program_get_symbol_address(program, "main.crunch"),
           .callers = LIST(program_get_symbol_address(program, "runtime.main") + 9));
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(run_checked("report -format folded -show-as samples"), "runtime.main;main.crunch 1");
}

TEST(test_symbols_are_demangled_to_source_syntax)
{
    static const char *const pairs[][2] = {
        {"_ZN1r13gr$uf6$$udf$e17h0123456789abcdefE", "r::größe"},
        {"_ZN31_$LT$a..$u4e16$..B$u20$as$GT$xy1f17h0123456789abcdefE", "<a::世::B as>xy::f"},
        {"_ZN1a8._anon_01fEv.cold", "a::._anon_0::f().cold"},
        {"._Z1fi", "f(int)"},
        {"_GLOBAL__I__Z1fv", "global constructors keyed to f()"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        SCOPED_STRBUF(name);
        assert_true(demangle_symbol(pairs[i][0], true, &name));
        assert_string_equal(name.bytes, pairs[i][1]);
    }
}

TEST(test_function_may_begin_with_dollar)
{
    write_text("a.c", "int work(void) __asm__(\"\\\"$s4work\\\"\"); int work(void) { return 1; }\n");
    run_checked("gcc -shared -fPIC a.c -o a.so");
    assert_int_equal(csv_table_count_rows(list_all_functions("a.so"), "$s4work"), 1);
}

TEST(test_filter_accepts_any_name_of_function)
{
    struct symbol symbols[] = {
        {0x10, 8, "__libc_malloc"}, {0x10, 8, "malloc"}, {0x10, 8, "_Z3getm"}, {0x18, 8, "free"}};
    symbol_table table = {symbols, COUNT_OF(symbols), COUNT_OF(symbols)};
    struct lookup lookup = {.address = 0x12, .frame = NO_ID};
    SCOPED_VALUE(symbolization) struct symbolization symbolization = {.lookups = &lookup, .lookup_count = 1};
    symbolization_resolve_lookup(&symbolization, &lookup, &table);
    add_function_aliases(&symbolization, &lookup, &lookup + 1, &table);
    struct sample_ref sample_ref = {.loaded_profile = &(struct loaded_profile){.profile = symbolization.tables},
                                    .frame = lookup.frame};
    static const char *const names[] = {"malloc", "__libc_malloc", "get", "get(unsigned long)", "__*"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_true(filter_matches_sample(&groupings[BY_FUNCTION], &sample_ref, names[i]));
    assert_false(filter_matches_sample(&groupings[BY_FUNCTION], &sample_ref, "free"));
}

RUN_CASES(CASE(test_filter_accepts_any_name_of_function), CASE(test_folded_functions_are_reported_and_aliases_are_not),
          CASE(test_shared_code_warning_has_share_of_folded_functions),
          CASE(test_minimal_debug_information_neither_merges_nor_shortens_names),
          CASE(test_stripped_go_program_has_names_of_its_symbols), CASE(test_symbols_are_demangled_to_source_syntax),
          CASE(test_function_may_begin_with_dollar), CASE(test_lambdas_are_named_under_gcc),
          CASE(test_lambdas_are_named_under_clang), CASE(test_lines_and_inlining_agree_with_llvm_under_gcc),
          CASE(test_lines_and_inlining_agree_with_llvm_under_clang),
          CASE(test_uncommon_lambdas_and_local_classes_have_rows_of_their_own),
          CASE(test_same_named_functions_remain_distinct), CASE(test_fortran_and_rust_have_their_own_names),
          CASE(test_discarded_code_contributes_no_lines))
