#include "schema/store/blocks.h"

#include <endian.h>

// The lowest 64-bit number has a sign and 19 digits.
constexpr int WIDTH_LIMIT = 20;
constexpr int NO_REFERENCE = -1;
constexpr int WORD_DIGITS = 8;
constexpr int WORD_SCALE = 100000000;
constexpr uint64_t BYTE_BROADCAST = 0x0101010101010101;

static void *get_value_pointer(struct block_column column, size_t row)
{
    return column.first_row + row * column.row_size + column.field->offset;
}

static int64_t get_number(struct block_column column, size_t row)
{
    if (column.field->type == FIELD_U64)
        return *(int64_t *)get_value_pointer(column, row);
    uint32_t value = *(uint32_t *)get_value_pointer(column, row);
    return column.field->type == FIELD_OPTIONAL_ID && value == NO_ID ? NO_REFERENCE : (int64_t)value;
}

static size_t count_decimal_width(int64_t number)
{
    size_t width = 1 + (number < 0);
    while ((number /= 10))
        width++;
    return width;
}

static void write_decimal(char *out, size_t width, int64_t number)
{
    uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
    for (; width--; magnitude /= 10)
        out[width] = (char)('0' + magnitude % 10);
    if (number < 0)
        *out = '-';
}

void block_column_encode(struct block_column column, struct strbuf *digits)
{
    int64_t numbers[BLOCK_ROWS], minimum = 0, maximum = 0;
    for (size_t row = 0; row < column.count; row++) {
        numbers[row] = get_number(column, row);
        minimum = MIN(minimum, numbers[row]);
        maximum = MAX(maximum, numbers[row]);
    }
    size_t width = MAX(count_decimal_width(minimum), count_decimal_width(maximum));
    strbuf_resize(digits, 0);
    char *out = strbuf_reserve(digits, column.count * width);
    for (size_t row = 0; row < column.count; row++)
        write_decimal(out + row * width, width, numbers[row]);
    strbuf_resize(digits, column.count * width);
}

// The value of the `count` digits before `end`, which are at most eight. Eight bytes must be readable there.
HOT_INLINE uint64_t parse_digit_word(const uint8_t *end, size_t count, uint64_t *invalid_bits)
{
    uint64_t word;
    memcpy(&word, end - sizeof word, sizeof word);
    word = (le64toh(word) ^ BYTE_BROADCAST * '0') & UINT64_MAX << 8 * (sizeof word - count);
    *invalid_bits |= (word | (word + BYTE_BROADCAST * (0xf - 9))) & BYTE_BROADCAST * 0xf0;
    // SWAR: combine adjacent digits into numbers of two digits, then four, then eight.
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

static bool parse_numbers(const uint8_t *digits, size_t width, size_t count, uint64_t *numbers)
{
    uint8_t padded_digits[WORD_DIGITS + BLOCK_ROWS * WIDTH_LIMIT];
    memset(padded_digits, '0', WORD_DIGITS);
    const uint8_t *next = memcpy(padded_digits + WORD_DIGITS, digits, count * width);
    uint64_t invalid_bits = 0;
    for (size_t row = 0; row < count; row++) {
        bool is_negative = *next == '-' && width > 1;
        size_t remaining_digits = width - is_negative, leading_digits = (remaining_digits - 1) % WORD_DIGITS + 1;
        next += is_negative + leading_digits;
        uint64_t number = parse_digit_word(next, leading_digits, &invalid_bits);
        for (remaining_digits -= leading_digits; remaining_digits; remaining_digits -= WORD_DIGITS)
            number = number * WORD_SCALE + parse_digit_word(next += WORD_DIGITS, WORD_DIGITS, &invalid_bits);
        numbers[row] = is_negative ? -number : number;
    }
    return !invalid_bits;
}

bool block_column_decode(struct block_column column, struct cursor digits)
{
    const struct field *field = column.field;
    size_t width = cursor_get_remaining(&digits) / column.count;
    uint64_t numbers[BLOCK_ROWS];
    if (!width || width > WIDTH_LIMIT || width * column.count != cursor_get_remaining(&digits) ||
        !parse_numbers(digits.next, width, column.count, numbers))
        return false;
    if (field->type == FIELD_U64) {
        for (size_t row = 0; row < column.count; row++)
            *(uint64_t *)get_value_pointer(column, row) = numbers[row];
        return true;
    }
    uint64_t limit = field->type == FIELD_ENUM ? field->range : NO_ID;
    bool is_valid = true, is_optional = field->type == FIELD_OPTIONAL_ID;
    for (size_t row = 0; row < column.count; row++) {
        is_valid &= numbers[row] < limit || (is_optional && numbers[row] == (uint64_t)NO_REFERENCE);
        *(uint32_t *)get_value_pointer(column, row) = (uint32_t)numbers[row];
    }
    return is_valid;
}
