// Demangles C++, Rust and D symbols.
#pragma once

#include "base/strbuf.h"

constexpr int NAME_LENGTH_LIMIT = 1 << 16;

// GCC names a coroutine's frame type with the coroutine's symbol and this suffix. The function that holds the body has
// no template arguments or parameters of its own, so only that type identifies it.
#define COROUTINE_FRAME_SUFFIX ".Frame"

// Adds the name to `out`, with or without its parameters and return type. False, adding nothing, if the symbol is
// not mangled. A suffix such as ".cold" or "@plt" is retained; a symbol version is removed.
bool demangle_symbol(const char *symbol, bool with_parameters, struct strbuf *out);
