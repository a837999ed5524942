#include "finalize/object/jit_lines.h"

#include "finalize/object/dwarf/lines.h"
#include "schema/model/jit_name.h"

// V8 and LLVM add the size of an ELF header to each address, which early versions of `perf inject` needed.
constexpr uint64_t ADDRESS_BIAS = 0x40;
// How many loads that start below an address are tested for whether they cover it.
constexpr size_t OVERLAP_SEARCH_LIMIT = 64;

static int compare_rows(const void *left, const void *right)
{
    const struct line_row *a = left, *b = right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->index, b->index);
}

// LLVM's first row is at the first instruction, which identifies the JIT compilers that are built on it.
static bool has_address_bias(uint64_t first_offset, const char *symbol)
{
    SCOPED_VALUE(jit_name) struct jit_name name = {};
    if (!jit_name_parse(symbol, &name))
        return first_offset == ADDRESS_BIAS;
    return first_offset >= ADDRESS_BIAS && (name.runtime == RUNTIME_V8 || name.runtime == RUNTIME_JULIA);
}

// Sorts `rows`, and makes their offsets relative to the first instruction of `symbol`.
static void normalize_rows(line_rows *rows, const char *symbol)
{
    ARRAY_SORT(rows, compare_rows);
    if (rows->count && has_address_bias(rows->items->offset, symbol))
        ARRAY_EACH(row, rows)
            row->offset -= ADDRESS_BIAS;
}

// A row applies up to the next row, and the last one to the end of the code.
static void set_line(struct symbolization *symbolization, struct lookup *lookup, const line_rows *rows, uint64_t offset)
{
    size_t upper_bound = ARRAY_UPPER_BOUND(rows, offset);
    const struct line_row *row = upper_bound ? &rows->items[upper_bound - 1] : nullptr;
    if (lookup->level != LEVEL_SYMBOLS || !row || !*row->path || !row->line || row->line > INT32_MAX)
        return;
    struct frame frame = symbolization->tables.frames.rows[lookup->frame];
    frame.file = profile_add_file(&symbolization->tables, row->path, nullptr);
    frame.line = row->line;
    lookup->frame = ID_INTERN(&symbolization->tables.frames, &frame);
    lookup->level = LEVEL_LINES;
}

// The record has the code's address and a count. An entry has an address, a line, a column and a path.
static void read_debug_record(struct cursor record, line_rows *rows)
{
    uint64_t code_address = cursor_read_u64(&record);
    const char *previous_path = "";
    for (uint64_t remaining_count = cursor_read_u64(&record); remaining_count; remaining_count--) {
        struct line_row row = {.offset = cursor_read_u64(&record) - code_address, .index = rows->count};
        row.line = cursor_read_u32(&record);
        cursor_skip(&record, sizeof(uint32_t));
        row.path = cursor_read_string(&record);
        if (record.overrun) {
            rows->count = 0; // The last complete entry would extend over the code of the missing ones.
            return;
        }
        row.path = previous_path = string_equals(row.path, "\xff") ? previous_path : row.path;
        ARRAY_PUSH(rows, row);
    }
}

struct code_range {
    uint64_t start;
    const struct code_load *load;
};

typedef ARRAY(struct code_range) code_ranges;

// nullptr unless exactly one piece of code covers `address`.
static const struct code_range *find_only_range(const code_ranges *ranges, uint64_t address)
{
    const struct code_range *found_range = nullptr;
    size_t end = ARRAY_UPPER_BOUND(ranges, address);
    for (size_t i = end - MIN(end, OVERLAP_SEARCH_LIMIT); i < end; i++) {
        const struct code_range *range = &ranges->items[i];
        if (address - range->start >= range->load->size)
            continue;
        if (found_range && (found_range->start != range->start || found_range->load->offset != range->load->offset))
            return nullptr;
        found_range = range;
    }
    return found_range;
}

void jit_add_dump_lines(struct symbolization *symbolization, const code_loads *loads, enum jit_lookup_kind kind)
{
    SCOPED(array) code_ranges ranges = {};
    SCOPED(array) line_rows rows = {};
    const struct code_load *current_load = nullptr;
    ARRAY_EACH(load, loads)
        ARRAY_PUSH(&ranges, (struct code_range){kind == LOOKUP_BY_ADDRESS ? load->address : load->offset, load});
    ARRAY_SORT_BY_FIRST(&ranges);
    for (size_t i = 0; i < symbolization->lookup_count; i++) {
        struct lookup *lookup = &symbolization->lookups[i];
        const struct code_range *range = find_only_range(&ranges, lookup->address);
        if (!range)
            continue;
        if (range->load != current_load) {
            current_load = range->load;
            rows.count = 0;
            read_debug_record(current_load->debug_record, &rows);
            normalize_rows(&rows, current_load->name);
        }
        set_line(symbolization, lookup, &rows, lookup->address - range->start);
    }
}

void jit_add_injected_lines(struct symbolization *symbolization, struct cursor line_table, const struct symbol *symbol)
{
    SCOPED(array) line_rows rows = {};
    line_table_list_rows(line_table, &rows);
    normalize_rows(&rows, symbol->name);
    for (size_t i = 0; i < symbolization->lookup_count; i++)
        if (symbolization->lookups[i].address - symbol->address < symbol->size)
            set_line(symbolization, &symbolization->lookups[i], &rows,
                     symbolization->lookups[i].address - symbol->address);
}
