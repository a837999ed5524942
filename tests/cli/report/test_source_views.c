// The source and instruction views count what is inlined into a function, and its OpenMP regions.
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

// A program that is never run, so it needs no OpenMP runtime.
#define COMPILE \
    "%s -fopenmp -c %s -o app.o; gcc -no-pie app.o -Wl,--unresolved-symbols=ignore-all -Wl,--build-id -o app"

static const char source[] = "volatile long counter;\n"
                             "static inline __attribute__((always_inline)) void increment(void) { counter++; }\n"
                             "__attribute__((noinline)) void solve(void) {\n"
                             "    increment();\n"
                             "#pragma omp parallel\n"
                             "    {\n"
                             "        increment();\n"
                             "#pragma omp task\n"
                             "        counter += 3;\n"
                             "    }\n"
                             "}\n"
                             "int main(void) {\n"
                             "#pragma omp parallel\n"
                             "    counter += 5;\n"
                             "}\n";

static void finalize_program(const char *compiler, const char *path)
{
    run_checked(COMPILE, compiler, path);
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    run_checked("finalize -q -force -r r perf.data");
}

// The numbers of the lines that have samples, each followed by a space.
static const char *list_sampled_lines(const char *options)
{
    struct csv_table csv = run_csv_report("-r r -show-as samples %s", options);
    const char *lines = " ";
    for (size_t row = 0; row < csv.row_count; row++)
        if (*csv_table_get_cell(csv, row, "Samples"))
            lines = format_string("%s%s ", lines, csv_table_get_cell(csv, row, "Source Line"));
    return lines;
}

static double count_samples(const char *options)
{
    struct csv_table csv = run_csv_report("-r r -show-as samples %s", options);
    double count = 0;
    for (size_t row = 0; row < csv.row_count; row++)
        count += strtod(csv_table_get_cell(csv, row, "Samples"), nullptr);
    return count;
}

TEST(test_function_has_its_inlined_code_and_its_regions)
{
    static const char *const compilers[] = {"gcc -O1 -g",   "gcc -O0 -g",      "g++ -O2 -g -x c++",     "clang -O1 -g",
                                            "clang -O0 -g", "clang-22 -O1 -g", "clang-22 -O0 -g -x c++"};
    require_program("clang");
    require_program("clang-22");
    write_text("app.c", source);
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        finalize_program(compilers[i], "app.c");
        const char *lines = list_sampled_lines("-source-object function=solve");
        assert_contains(lines, " 4 ");
        assert_contains(lines, " 7 ");
        assert_contains(lines, " 9 ");
        assert_not_contains(lines, " 2 ");
        assert_not_contains(lines, " 14 ");
        assert_contains(list_sampled_lines("-source-object function=main"), " 14 ");
        assert_contains(list_sampled_lines("-source-object function=increment"), " 2 ");
        double expected = count_samples("-source-object function=solve");
        assert_true(count_samples("-source-object function=solve -group-by address") == expected);
        assert_true(count_samples("-source-object function=solve -inclusive") == expected);
    }
}

TEST(test_symbols_alone_relate_region_to_its_function)
{
    write_text("app.c", source);
    finalize_program("gcc -O1", "app.c");
    assert_true(count_samples("-source-object function=solve -group-by address") ==
                count_samples("-filter 'function=solve*'"));
    assert_true(count_samples("-source-object function=solve._omp_fn.0 -group-by address") ==
                count_samples("-filter function=solve._omp_fn.0"));
}

TEST(test_overloads_and_lambdas_retain_their_own_regions)
{
    write_text("app.cpp", "volatile long counter;\n"
                          "__attribute__((noinline)) void solve(int) {\n"
                          "#pragma omp parallel\n"
                          "    counter += 3;\n"
                          "}\n"
                          "__attribute__((noinline)) void solve(long) {\n"
                          "#pragma omp parallel\n"
                          "    counter += 5;\n"
                          "}\n"
                          "int main() {\n"
                          "    []() __attribute__((noinline)) {\n"
                          "#pragma omp parallel\n"
                          "        counter += 7;\n"
                          "    }();\n"
                          "}\n");
    finalize_program("g++ -O1 -g", "app.cpp");
    assert_not_contains(expect_status(2, "ambiguous", "report -r r -source-object function=solve").err, "_omp_");
    assert_contains(list_sampled_lines("-source-object 'function=solve(int)'"), " 4 ");
    assert_not_contains(list_sampled_lines("-source-object 'function=solve(int)'"), " 8 ");
    assert_contains(list_sampled_lines("-source-object 'function=main::{lambda@app.cpp:11}'"), " 13 ");
}

TEST(test_fortran_subroutine_has_its_regions)
{
    require_program("gfortran");
    write_text("app.f90", "module grid\n"
                          "integer, volatile :: counter\n"
                          "contains\n"
                          "subroutine solve\n"
                          "!$omp parallel\n"
                          "counter = counter + 3\n"
                          "!$omp end parallel\n"
                          "end subroutine\n"
                          "end module\n");
    finalize_program("gfortran -O1 -g", "app.f90");
    assert_contains(list_sampled_lines("-source-object function=grid::solve"), " 6 ");
}

RUN_CASES(CASE(test_function_has_its_inlined_code_and_its_regions),
          CASE(test_symbols_alone_relate_region_to_its_function),
          CASE(test_overloads_and_lambdas_retain_their_own_regions), CASE(test_fortran_subroutine_has_its_regions))
