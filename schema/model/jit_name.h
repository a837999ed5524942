// Parses the symbol names of JIT-compiled code. These are the recognized forms:
//
//   V8       JS:*fib /srv/app.js:10:18      also with the other tier marks, and LazyCompile:, Script:, Eval: and so on
//   CPython  py::Parser.run:/srv/app.py
//   JVM      long W.fib(int)                also LW;fib(I)J, LW;::fib, and any name that contains a generated class
//   .NET     int32 [app] W::Fib(int32)[OptimizedTier1]
//   Julia    julia_solve_1234
//
// A reader whose format has separate fields for these parts formats them in the runtime's form.
#pragma once

#include "base/strbuf.h"

#define PYTHON_SYMBOL_PREFIX "py::"

enum jit_runtime : uint8_t { RUNTIME_V8, RUNTIME_CPYTHON, RUNTIME_JULIA, RUNTIME_DOTNET, RUNTIME_JVM };

struct jit_name {
    enum jit_runtime runtime;
    struct strbuf function; // Without return type, parameters, tier and path, as in "W.fib".
    // The symbol without its tier, path, position and instance. It tells overloads apart, and can be parsed again.
    struct strbuf signature;
    struct strbuf path; // Empty if the symbol has none.
    uint32_t line;      // Where the function is defined, or 0.
    // `ordinal` and `column` tell apart functions with one signature and path. They are equal in all runs of one source
    // text, and an edit may change them. `ordinal` is the line, or the compiler's number for a closure.
    uint64_t ordinal;
    uint32_t column;
    // A hash of the index and address of a class that the JVM generated, or 0. It is valid in one process only.
    uint64_t instance;
};

// False if `symbol` has none of the forms. `name` is zeroed or was used before; its buffers are reused.
bool jit_name_parse(const char *symbol, struct jit_name *name);
// Appends `url` to `path`. A file: URL is decoded to its path.
void jit_name_decode_url(const char *url, size_t length, struct strbuf *path);
void jit_name_release(struct jit_name *name);
