// Cells as text and as numbers. Nothing here depends on the locale, which is never set.
#include "reporter/query/cell.h"

#include "base/os/file.h"

#include <inttypes.h>
#include <math.h>

const struct cell_traits cell_traits[CELL_KIND_COUNT] = {
    [CELL_EMPTY] = {""},
    [CELL_UNKNOWN] = {""},
    [CELL_TEXT] = {""},
    [CELL_COUNT] = {"count", .is_number = true},
    [CELL_BYTES] = {"bytes", .is_number = true},
    [CELL_HERTZ] = {"hertz", .is_number = true},
    [CELL_SECONDS] = {"seconds", .is_number = true},
    [CELL_TIMESTAMP] = {"seconds", .is_number = true},
    [CELL_ADDRESS] = {"", .is_number = true},
    [CELL_PERCENT] = {"percent", .is_number = true, .is_real = true},
    [CELL_RATIO] = {"ratio", .is_number = true, .is_real = true},
    [CELL_NUMBER] = {"number", .is_number = true, .is_real = true},
    [CELL_BAR] = {"", .is_real = true},
};

// Three decimals, and more where a small value would lose its digits.
static void append_number(struct strbuf *out, double value, enum number_style style)
{
    constexpr int MIN_DECIMALS = 3;
    constexpr int MAX_DECIMALS = 18;
    int digit_count = style == NUMBERS_HUMAN_READABLE ? 3 : 6;
    int decimal_count = value != 0 ? digit_count - 1 - (int)floor(log10(fabs(value))) : 0;
    strbuf_appendf(out, "%.*f", MIN(MAX(decimal_count, MIN_DECIMALS), MAX_DECIMALS), value != 0 ? value : 0);
}

static void append_count(struct strbuf *out, const struct cell *cell, enum number_style style)
{
    double number = (double)cell->count;
    if (cell->kind == CELL_BYTES && style == NUMBERS_HUMAN_READABLE)
        strbuf_appendf(out, "%.1f %s", number / (number < 1e6 ? 1e3 : 1e6), number < 1e6 ? "kB" : "MB");
    else if (cell->kind == CELL_HERTZ && style == NUMBERS_HUMAN_READABLE)
        strbuf_appendf(out, "%.2f GHz", number / 1e9);
    else
        strbuf_appendf(out, "%s%" PRIu64 "%s", cell->is_negative ? "-" : "", cell->count,
                       style == NUMBERS_UNITLESS ? ".0" : "");
}

static void append_seconds(struct strbuf *out, const struct cell *cell, enum number_style style)
{
    int decimal_count = style == NUMBERS_HUMAN_READABLE ? 3 : 6;
    uint64_t steps_per_second = decimal_count == 3 ? 1000 : 1000000,
             step_ns = NANOSECONDS_PER_SECOND / steps_per_second;
    uint64_t step_count = add_saturating(cell->count, step_ns / 2) / step_ns;
    if (!cell->count)
        strbuf_append(out, style == NUMBERS_HUMAN_READABLE ? "0" : "0.0");
    else
        strbuf_appendf(out, "%s%" PRIu64 ".%0*" PRIu64, cell->is_negative && step_count ? "-" : "",
                       step_count / steps_per_second, decimal_count, step_count % steps_per_second);
    strbuf_append(out, style == NUMBERS_HUMAN_READABLE ? "s" : "");
}

static void append_timestamp(struct strbuf *out, uint64_t ns, enum number_style style)
{
    uint64_t seconds = ns / NANOSECONDS_PER_SECOND, remainder_ns = ns % NANOSECONDS_PER_SECOND;
    if (style == NUMBERS_HUMAN_READABLE)
        strbuf_appendf(out, "%" PRIu64 ".%06" PRIu64 "s", seconds, remainder_ns / 1000);
    else
        strbuf_appendf(out, "%" PRIu64 ".%09" PRIu64, seconds, remainder_ns);
}

void cell_append_text(struct strbuf *out, const struct cell *cell, enum number_style style)
{
    switch (cell->kind) {
    case CELL_UNKNOWN:
    case CELL_TEXT:
        strbuf_append(out, cell->kind == CELL_TEXT ? cell->text : "[Unknown]");
        break;
    case CELL_COUNT:
    case CELL_BYTES:
    case CELL_HERTZ:
        append_count(out, cell, style);
        break;
    case CELL_SECONDS:
        append_seconds(out, cell, style);
        break;
    case CELL_TIMESTAMP:
        append_timestamp(out, cell->count, style);
        break;
    case CELL_ADDRESS:
        strbuf_appendf(out, "0x%" PRIx64, cell->count);
        break;
    case CELL_PERCENT:
        strbuf_appendf(out, style == NUMBERS_HUMAN_READABLE ? "%.1f%%" : "%.3f", cell->real);
        break;
    case CELL_RATIO:
        strbuf_appendf(out, "%.3f", cell->real);
        break;
    case CELL_NUMBER:
        append_number(out, cell->real, style);
        break;
    default:
        break;
    }
}

struct cell cell_from_real(enum cell_kind kind, double value)
{
    if (!isfinite(value))
        return EMPTY_CELL;
    if (cell_traits[kind].is_real)
        return REAL_CELL(kind, value);
    uint64_t magnitude = (uint64_t)fmin(fabs(value) + 0.5, 0x1p63);
    return (struct cell){.kind = kind, .is_negative = value < 0 && magnitude, .count = magnitude};
}

double cell_get_number(const struct cell *cell)
{
    if (cell_traits[cell->kind].is_real)
        return cell->real;
    if (!cell_traits[cell->kind].is_number)
        return 0;
    bool is_time = cell->kind == CELL_SECONDS || cell->kind == CELL_TIMESTAMP;
    double magnitude = (double)cell->count / (is_time ? NANOSECONDS_PER_SECOND : 1);
    return cell->is_negative ? -magnitude : magnitude;
}

int cell_compare(const struct cell *a, const struct cell *b)
{
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    if (a->kind == CELL_TEXT)
        return a->text == b->text ? 0 : strcmp(a->text, b->text);
    if (cell_traits[a->kind].is_real)
        return COMPARE(a->real, b->real);
    if (!cell_traits[a->kind].is_number)
        return 0;
    if (a->is_negative != b->is_negative)
        return a->is_negative ? -1 : 1;
    return a->is_negative ? COMPARE(b->count, a->count) : COMPARE(a->count, b->count);
}
