// The part of libiberty's interface that we call. Systems keep its own demangle.h in different places, or lack it.
#pragma once

#include <stddef.h>

constexpr int DMGL_PARAMS = 1 << 0;
constexpr int DMGL_ANSI = 1 << 1;
constexpr int DMGL_DLANG = 1 << 16;
constexpr int DMGL_NO_RECURSE_LIMIT = 1 << 18;

typedef void (*demangle_callbackref)(const char *chunk, size_t size, void *context);

int cplus_demangle_v3_callback(const char *symbol, int options, demangle_callbackref add, void *context);
int rust_demangle_callback(const char *symbol, int options, demangle_callbackref add, void *context);
char *dlang_demangle(const char *symbol, int options);
