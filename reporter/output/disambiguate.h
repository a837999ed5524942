// Disambiguates shortened names. Names that would collide each get a token that the most similar other name does not
// have:
//
//     std::_Hashtable<...>::find      becomes      std::_Hashtable<..long..>::find
#pragma once

#include "base/array.h"
#include "base/strbuf.h"
#include "base/string_pool.h"

struct long_name {
    const char *name;
    const char *shortened_text;
    const char *distinguishing_token; // nullptr if `shortened_text` is unique.
};

// A zero-initialized value is empty.
struct distinct_names {
    struct string_pool strings;
    ID_TABLE(struct long_name, shortened_text) names;
};

// Usage: add each printable name that exceeds `width`, assign the tokens, then write the names.
void distinct_names_add(struct distinct_names *set, const char *name, size_t width);
void distinct_names_assign_tokens(struct distinct_names *set);
void distinct_names_write(struct distinct_names *set, const char *name, size_t width, struct strbuf *out);
void distinct_names_release(struct distinct_names *set);
