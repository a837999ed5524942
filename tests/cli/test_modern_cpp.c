// Names of C++20 coroutines and constrained templates.
#include "finalize/object/constraints.h"
#include "finalize/object/demangle.h"
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

static const char *const constrained_symbols[][3] = {
    {"_ZNK4math4LessclIilQsr3stdE20totally_ordered_withIT_T0_EEEbS2_S3_", "math::Less::operator()<int, long>", nullptr},
    {"_ZN4math5twiceITkNS_6NumberEiEET_S1_", "math::twice<int>", "int math::twice<int>(int)"},
    {"_ZN4math5twiceITkNS_6NumberEiEET_S1_.cold", "math::twice<int>.cold", "int math::twice<int>(int).cold"},
    {"_ZN4math3BoxIlE3putIiQsr3stdE14convertible_toITL0__T_EEEvS4_", "math::Box<long>::put<int>",
     "void math::Box<long>::put<int>(int)"},
    {"_Z5scaleIiTnNSt9enable_ifIXsr3stdE13is_integral_vIT_EEiE4typeELi0EEvS1_", "scale<int, 0>",
     "void scale<int, 0>(int)"}};

static const char *demangle_or_fail(const char *symbol, bool with_parameters)
{
    SCOPED_STRBUF(name);
    if (!demangle_symbol(symbol, with_parameters, &name))
        fail_msg("%s was not demangled", symbol);
    return format_string("%s", name.bytes);
}

TEST(test_constraints_are_not_part_of_name)
{
    for (size_t i = 0; i < COUNT_OF(constrained_symbols); i++) {
        assert_string_equal(demangle_or_fail(constrained_symbols[i][0], false), constrained_symbols[i][1]);
        if (constrained_symbols[i][2])
            assert_string_equal(demangle_or_fail(constrained_symbols[i][0], true), constrained_symbols[i][2]);
    }
}

TEST(test_malformed_symbols_are_rejected_and_expansion_is_bounded)
{
    for (size_t trial = 0; trial < 20000; trial++) {
        char *symbol = (char *)format_string("%s", constrained_symbols[trial % COUNT_OF(constrained_symbols)][0]);
        size_t length = strlen(symbol);
        for (size_t i = 0; i <= trial % 3; i++)
            symbol[2 + get_random_below(length - 2)] = "NESIQTLXJDZU_019ksrfp"[get_random_below(22)];
        SCOPED_STRBUF(rewritten);
        if (remove_template_constraints(symbol, &rewritten))
            assert_true(string_starts_with(rewritten.bytes, "_Z"));
    }
    SCOPED_STRBUF(doubling);
    SCOPED_STRBUF(nested);
    strbuf_append(&doubling, "_Z1f1A");
    for (int i = 0; i < 30; i++)
        strbuf_append(&doubling,
                      i ? format_string("FS%1$c_S%1$c_E", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i - 1]) : "FS_S_E");
    strbuf_append(&nested, "_Z1f");
    strbuf_append_repeated(&nested, 'P', 100000);
    const char *const symbols[] = {doubling.bytes, format_string("%si", nested.bytes), "_Z1fS0_", "_Z99f", "_ZN1a"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        SCOPED_STRBUF(rewritten);
        assert_false(remove_template_constraints(symbols[i], &rewritten));
    }
}

// With -fclang-abi-compat=17 the same functions are mangled without their constraints.
TEST(test_clang_symbols_demangle_as_they_do_without_constraints)
{
    require_program("clang++-22");
    write_text("app.cpp",
               "#include <concepts>\n#include <type_traits>\n#include <utility>\n"
               "namespace math {\n"
               "template <class T> concept Number = requires(T a) { { a + a } -> std::same_as<T>; };\n"
               "template <class T> struct Box { T value;\n"
               "  template <std::convertible_to<T> U> void put(U, Box *) {}\n"
               "  int get() const requires std::integral<T> { return 0; } };\n"
               "template <Number T> Box<T> wrap(T, std::pair<T, Box<T>>) { return {}; }\n"
               "template <class... T> requires (Number<T> && ...) void all(T...) {}\n"
               "template <class T> requires requires(T a) { a.value; typename T::type; } || (sizeof(T) > 1)\n"
               "void either(const T &, void (*)(const T &)) {}\n"
               "template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0> void old(T) {}\n"
               "template <auto N> void constant() {}\n"
               "void terse(Number auto) {} }\n"
               "void use() { using namespace math; Box<long> box; box.put(1, &box); box.get(); wrap(1, {});\n"
               "  all(1, 2.0); either<Box<long>>(box, nullptr); old(1); constant<3>(); terse(1.0); }\n");
    const char *names[2];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *symbols = (char *)run_checked(
            "clang++-22 -std=c++20 %s -c app.cpp; nm -pj --defined-only app.o | grep -E ^_ZNK?4math",
            i ? "-fclang-abi-compat=17" : "");
        assert_int_equal(strstr(symbols, "Tk") == nullptr, i);
        names[i] = "";
        for (const char *symbol; (symbol = strsep(&symbols, "\n"));) {
            const char *full_name = demangle_or_fail(symbol, true), *clause = strstr(full_name, " requires ");
            names[i] = format_string("%s%s = %.*s\n", names[i], demangle_or_fail(symbol, false),
                                     (int)(clause ? (size_t)(clause - full_name) : strlen(full_name)), full_name);
        }
    }
    assert_int_equal(count_occurrences(names[0], "\n"), 8);
    assert_string_equal(names[0], names[1]);
}

static struct csv_table report_coroutines(const char *options)
{
    PERF_DATA_BUILDER(builder, 0);
    run_checked("g++ -std=c++20 -O1 %s app.cpp -o app", options);
    struct program program = program_map(&builder, "app", NO_IDENTITY);
    char *addresses = (char *)run_checked("nm app | grep '\\.actor$'");
    for (const char *line; (line = strsep(&addresses, "\n"));)
        SAMPLE(&builder, .ip = program.bias + strtoull(line, nullptr, 16));
    perf_data_builder_save(&builder, "perf.data");
    return run_csv_report("-r perf.data -inline-mode off");
}

TEST(test_each_instance_and_overload_of_coroutine_has_its_own_row)
{
    write_text("app.cpp", "#include <coroutine>\n"
                          "void *volatile promise;\n"
                          "struct Task { struct promise_type { Task get_return_object() { promise = this; return {}; } "
                          "void return_void() {}\n"
                          "  std::suspend_always initial_suspend() { return {}; } void unhandled_exception() {}\n"
                          "  std::suspend_never final_suspend() noexcept { return {}; } }; };\n"
                          "volatile double sink;\n"
                          "template <class T> Task produce(T value) { sink = value; co_return; }\n"
                          "struct Queue { template <class T> Task drain() { sink = sizeof(T); co_return; } };\n"
                          "Task send(int) { sink = 1; co_return; } Task send(long) { sink = 2; co_return; }\n"
                          "int main() { produce(1); produce(2.0); Queue().drain<char>(); Queue().drain<long>(); }\n");
    static const char *const options[][2] = {{"-g", ""}, {"-g1", ".actor"}, {"", ".actor"}};
    static const char *const names[] = {"produce<int>", "produce<double>", "Queue::drain<char>", "Queue::drain<long>"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct csv_table csv = report_coroutines(options[i][0]);
        assert_int_equal(csv.row_count, 6);
        assert_int_equal(csv_table_count_rows(csv, format_string("send%s", options[i][1])), 2);
        for (size_t j = 0; j < COUNT_OF(names); j++)
            assert_int_equal(csv_table_count_rows(csv, format_string("%s%s", names[j], options[i][1])), 1);
    }
}

RUN_CASES(CASE(test_constraints_are_not_part_of_name),
          CASE(test_malformed_symbols_are_rejected_and_expansion_is_bounded),
          CASE(test_clang_symbols_demangle_as_they_do_without_constraints),
          CASE(test_each_instance_and_overload_of_coroutine_has_its_own_row))
