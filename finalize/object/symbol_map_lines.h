// Tokenizes a symbol map (kallsyms or a perf map), which may have been edited, or written by a process that crashed.
#pragma once

#include "base/strbuf.h"

// Terminates and returns the line at `*next`, which starts as the content's first byte. It comes without a byte-order
// mark, zeros in front or blanks behind. nullptr when no whole line is left; `*next` is then what follows the last.
char *symbol_map_read_line(struct strbuf *content, char **next);
// These skip blanks and consume one token. The token is terminated in place, and is nullptr at the end of the line.
bool symbol_map_read_hex(char **remainder, uint64_t *number);
char *symbol_map_read_token(char **remainder);
