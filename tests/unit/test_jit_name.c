#include "schema/model/jit_name.h"
#include "tests/support/harness.h"

// "FUNCTION|SIGNATURE|PATH|LINE", or "none".
static const char *describe_symbol(const char *symbol)
{
    SCOPED_VALUE(jit_name) struct jit_name name = {};
    if (!jit_name_parse(symbol, &name))
        return "none";
    return format_string("%s|%s|%s|%u", name.function.bytes, name.signature.bytes, strbuf_get_string(&name.path),
                         name.line);
}

static const char *const examples[][2] = {
    {"JS:*fib /srv/app.js:10:18", "fib|JS:fib|/srv/app.js|10"},
    {"JS:+'fib /srv/app.js:10:18", "fib|JS:fib|/srv/app.js|10"},
    {"JS:o*open /srv/app.js:10:18", "open|JS:open|/srv/app.js|10"},
    {"JS:open /srv/app.js:10:18", "open|JS:open|/srv/app.js|10"},
    {"JS:^get size /my app/a b.js:4:19", "get size|JS:get size|/my app/a b.js|4"},
    {"JS:~f file:///my%20app/a.mjs:1:2", "f|JS:f|/my app/a.mjs|1"},
    {"JS:~f C:\\my app\\a.js:1:2", "f|JS:f|C:\\my app\\a.js|1"},
    {"JS:^get href node:internal/url:16:29", "get href|JS:get href|node:internal/url|16"},
    {"LazyCompile:*emit events.js:140", "emit|JS:emit|events.js|140"},
    {"Script:~ /srv/app.js:1:1", "(anonymous)|JS:(anonymous)|/srv/app.js|1"},
    {"Eval:~ :1:1", "(anonymous)|JS:(anonymous)||1"},
    {"JS:fib-3-turbofan", "fib|JS:fib||0"},
    {"py::K.run.<locals>.<lambda>:/srv/a:b.py", "K.run.<locals>.<lambda>|py::K.run.<locals>.<lambda>:|/srv/a:b.py|0"},
    {"py::_load:<frozen importlib._bootstrap>", "_load|py::_load:|<frozen importlib._bootstrap>|0"},
    {"long W.fib(long, int[])", "W.fib|long W.fib(long, int[])||0"},
    {"void App$$Lambda$1/0x00007f1000000a08.run()", "App$$Lambda.run|void App$$Lambda.run()||0"},
    {"void App$$Lambda/0x00007f1000000a08.run()", "App$$Lambda.run|void App$$Lambda.run()||0"},
    {"App$$Lambda$42+0x00007f137406d3c8/1558600329.run", "App$$Lambda.run|App$$Lambda.run||0"},
    {"App$$Lambda$1.0x00007f0f14000a08.run", "App$$Lambda.run|App$$Lambda.run||0"},
    {"int jdk.proxy2.$Proxy17.size()", "jdk.proxy.$Proxy.size|int jdk.proxy.$Proxy.size()||0"},
    {"long W.lambda$main$0()", "W.lambda$main$0|long W.lambda$main$()||0"},
    {"Ljava/util/Map;get(I)J", "java.util.Map.get|Ljava/util/Map;get(I)J||0"},
    {"Ljava/util/Map;::get", "java.util.Map.get|Ljava/util/Map;::get||0"},
    {"int32 [app] W::Fib(int32)[OptimizedTier1]", "W::Fib|int32 [app] W::Fib(int32)||0"},
    {"instance class [Core]String[] [app] L`1[T]::At(!0[])[QuickJitted]",
     "L`1[T]::At|instance class [Core]String[] [app] L`1[T]::At(!0[])||0"},
    {"void [app] P+<>c::<Main>b__0_1()[Optimized]", "P+<>c::<Main>b__0_1|void [app] P+<>c::<Main>b__()||0"},
    {"julia_solve_2d_1234", "solve_2d|julia_solve_2d||0"},
    {"jfptr_solve_1235", "jfptr_solve|jfptr_solve||0"},
    {"julia_#3_77", "#3|julia_#||0"},
    {"Builtin:ArrayMap", "none"},
    {"Interpreter", "none"},
    {"Script::Run(int)", "none"},
    {"py::detail::cast", "none"},
    {"void ns::f(int)", "none"},
    {"main.(*T).run", "none"},
    {"", "none"},
};

TEST(test_symbols_are_split_into_function_file_and_line)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_string_equal(describe_symbol(examples[i][0]), examples[i][1]);
}

// A row that is a sum of functions has their signature as its symbol, and may be matched again.
TEST(test_signature_is_its_own_signature)
{
    SCOPED_VALUE(jit_name) struct jit_name name = {};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        if (!jit_name_parse(examples[i][0], &name))
            continue;
        const char *signature = format_string("%s", name.signature.bytes);
        assert_true(jit_name_parse(signature, &name));
        assert_string_equal(name.signature.bytes, signature);
    }
}

TEST(test_truncated_symbol_never_yields_empty_function)
{
    SCOPED_VALUE(jit_name) struct jit_name name = {};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        for (int length = 0; examples[i][0][length]; length++) {
            SCOPED(memory) char *prefix = string_format("%.*s", length, examples[i][0]);
            assert_true(!jit_name_parse(prefix, &name) || (name.function.length && name.signature.length));
        }
    }
}

RUN_CASES(CASE(test_symbols_are_split_into_function_file_and_line), CASE(test_signature_is_its_own_signature),
          CASE(test_truncated_symbol_never_yields_empty_function))
