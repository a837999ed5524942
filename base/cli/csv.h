// CSV cells as RFC 4180 has them.
#pragma once

#include "base/strbuf.h"

// Adds untrusted text: made printable, quoted where it must be, and kept from running as a spreadsheet formula.
void csv_append_cell(struct strbuf *line, const char *cell, const char *delimiter);
