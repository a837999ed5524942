// Rewrites an Itanium C++ symbol into one that libiberty can demangle.
//
// C++20 compilers mangle requires-clauses (Q), template parameter declarations (Ty, Tk, Tn, Tt, Tp) and template levels
// (TL), of which libiberty reads only some. None is part of a function's displayed name. They cannot simply be deleted,
// because they define substitutions that the rest of the symbol refers to by index, so every substitution is expanded.
#pragma once

#include "base/strbuf.h"

// Sets `rewritten_symbol`, which must be empty. Returns false if `symbol` is malformed or expands to more than 32 KiB.
bool remove_template_constraints(const char *symbol, struct strbuf *rewritten_symbol);
