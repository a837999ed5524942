// Instructions of an ELF file, as text: through Zydis for x86, and otherwise Capstone.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "schema/model/profile.h"

struct decoder;

// The file must be the build that `origin` describes.
[[nodiscard]] struct error *decoder_open(const char *path, const struct symbol_origin *origin, struct decoder **out);
// Appends the instruction at `address` and returns its size, or 0 if it cannot be decoded.
size_t decoder_decode(struct decoder *decoder, uint64_t address, struct strbuf *out);
void decoder_destroy(struct decoder *decoder);
DEFINE_SCOPED(decoder)
