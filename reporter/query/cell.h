// One typed value of a report. Its text is not owned.
#pragma once

#include "base/strbuf.h"

// Cells of different kinds sort in this order.
enum cell_kind {
    CELL_EMPTY,
    CELL_UNKNOWN,
    CELL_TEXT,
    CELL_COUNT,
    CELL_BYTES,
    CELL_HERTZ,
    CELL_SECONDS,
    CELL_TIMESTAMP, // A point in time, printed with more digits than a duration.
    CELL_ADDRESS,
    CELL_PERCENT,
    CELL_RATIO,
    CELL_NUMBER, // Any magnitude: the value of a user's formula.
    CELL_BAR,
    CELL_KIND_COUNT,
};

struct cell_traits {
    const char *unit;
    bool is_number;
    bool is_real; // Its value is in `real`, and not in `count`.
};

extern const struct cell_traits cell_traits[CELL_KIND_COUNT];

struct cell {
    enum cell_kind kind;
    bool is_negative; // For counts and seconds.
    bool is_significant;
    union {
        const char *text;
        uint64_t count; // Seconds are kept as nanoseconds.
        double real;    // A bar's length is from 0 to 1.
    };
};

#define EMPTY_CELL ((struct cell){.kind = CELL_EMPTY})
#define UNKNOWN_CELL ((struct cell){.kind = CELL_UNKNOWN})
#define TEXT_CELL(value) ((struct cell){.kind = CELL_TEXT, .text = (value)})
#define COUNT_CELL(cell_kind, value) ((struct cell){.kind = (cell_kind), .count = (value)})
#define REAL_CELL(cell_kind, value) ((struct cell){.kind = (cell_kind), .real = (value)})

enum number_style { NUMBERS_HUMAN_READABLE, NUMBERS_MACHINE_READABLE, NUMBERS_UNITLESS };

// A text cell is appended unescaped, so the result may not be printable.
void cell_append_text(struct strbuf *out, const struct cell *cell, enum number_style style);
// Creates a cell for a mean or a difference. `value` is in nanoseconds for CELL_SECONDS, and is rounded for integer
// kinds.
struct cell cell_from_real(enum cell_kind kind, double value);
double cell_get_number(const struct cell *cell);
int cell_compare(const struct cell *a, const struct cell *b);
