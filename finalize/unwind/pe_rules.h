// Derives unwind rules from the .pdata section of an x86-64 PE image. For the CFI server only.
#pragma once

#include "base/strbuf.h"
#include "finalize/object/pe/pe_image.h"

struct pe_rules {
    struct string_pool strings;
    struct pe_image image;
    uint64_t thread_start; // The address of RtlUserThreadStart, or 0 if this image does not export it.
};

// Returns nullptr if the file is not a PE image or cannot be read.
struct pe_rules *pe_rules_create(const char *path);
// Appends the encoded rules for [start, end) until `rules` has `size_limit` bytes. There are no rules for other machine
// types, or for a function with corrupt unwind information.
void pe_rules_encode_range(const struct pe_rules *source, uint64_t start, uint64_t end, size_t size_limit,
                           struct strbuf *rules);
void pe_rules_destroy(struct pe_rules *source);
DEFINE_SCOPED(pe_rules)
