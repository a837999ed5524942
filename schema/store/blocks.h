// The largest tables are stored in blocks of rows, since SQLite's cost is per value. A block has a blob for each field,
// in which the numbers are decimal and equally wide, so that a view can cut any one of them out with plain SQL:
//
//     stack:   7   12   0        "071200"
//     frame:   5   none 31       "05-131"
#pragma once

#include "base/cursor.h"
#include "base/strbuf.h"
#include "schema/model/tables.h"

// views.sql has this number too.
constexpr int BLOCK_ROWS = 64;

// One field of up to BLOCK_ROWS rows.
struct block_column {
    const struct field *field;
    char *first_row;
    size_t row_size, count;
};

void block_column_encode(struct block_column column, struct strbuf *digits);
// False unless the digits are a valid value for each row.
bool block_column_decode(struct block_column column, struct cursor digits);
