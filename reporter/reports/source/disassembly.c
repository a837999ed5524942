// Lists the sampled instructions and their context. A result does not store function end addresses, so a listing runs
// from the start of the physical function, across the gaps between samples, to the next return or unconditional jump.
#include "reporter/reports/reports.h"

#include "reporter/reports/source/decoder.h"
#include "reporter/reports/source/source_text.h"

constexpr int GAP_LIMIT = 1024;
constexpr int TAIL_LIMIT = 32;

struct sampled_address {
    uint64_t module_key, address;
    uint32_t node;
};

static int compare_addresses(const void *left_item, const void *right_item)
{
    const struct sampled_address *a = left_item, *b = right_item;
    return a->module_key != b->module_key ? COMPARE(a->module_key, b->module_key) : COMPARE(a->address, b->address);
}

static uint64_t get_physical_function_start(const struct sample_ref *sample_ref)
{
    const struct profile *profile = &sample_ref->loaded_profile->profile;
    const struct frame *frame = sample_ref_get_frame(sample_ref);
    while (frame->inlined_into != NO_ID)
        frame = &profile->frames.rows[frame->inlined_into];
    return profile->functions.rows[frame->function].start_address;
}

// Returns the instruction size. `sample_ref` is nullptr for an instruction without samples.
static size_t add_instruction(struct table_builder *builder, struct decoder *decoder, uint64_t address,
                              const struct sample_ref *sample_ref, const struct sample_sum *sums)
{
    SCOPED_STRBUF(assembly);
    size_t size = decoder ? decoder_decode(decoder, address, &assembly) : 0;
    if (!size && !sample_ref)
        return 0;
    struct cell *cells = table_builder_add_row(builder, sample_ref, sums, nullptr, 0, 0);
    if (!sample_ref)
        memset(cells, 0, builder->sources.count * sizeof *cells);
    cells[0] = COUNT_CELL(CELL_ADDRESS, address);
    cells[builder->sources.count - 1] =
        TEXT_CELL(arena_copy_string(&builder->table->arena, strbuf_get_string(&assembly)));
    return size;
}

static bool is_last_instruction_terminator(const struct table *table)
{
    const char *last = ARRAY_LAST(&table->cells).text;
    return string_starts_with(last, "ret") || string_starts_with(last, "jmp") || string_starts_with(last, "b ");
}

static struct decoder *open_binary(const struct report_context *context, const struct sample_ref *sample_ref)
{
    const struct module *module = sample_ref_get_module(sample_ref);
    struct decoder *decoder = nullptr;
    SCOPED(memory) char *path = module_find_binary_path(sample_ref->loaded_profile, module);
    SCOPED(error)
    struct error *err = path ? decoder_open(path, &module->symbols, &decoder)
                             : error_new("its binary was not found; finalize with -search-dir or -archive");
    if (err)
        console_log(context->console, MESSAGE_WARNING, "%s is shown without instructions: %s", module->name,
                    err->message);
    return decoder;
}

static void add_module(const struct aggregate *rows, struct table_builder *builder, const struct sampled_address *first,
                       const struct sampled_address *end)
{
    SCOPED(decoder) struct decoder *decoder = open_binary(builder->context, &rows->nodes.rows[first->node].sample_ref);
    uint64_t next_address = 0; // The address after the last instruction listed.
    for (const struct sampled_address *sampled_entry = first; sampled_entry < end; sampled_entry++) {
        const struct sample_ref *sample_ref = &rows->nodes.rows[sampled_entry->node].sample_ref;
        uint64_t start = get_physical_function_start(sample_ref);
        size_t size = 1;
        if (start <= sampled_entry->address)
            next_address = MAX(next_address, start);
        for (; size && next_address < sampled_entry->address && sampled_entry->address - next_address <= GAP_LIMIT;
             next_address += size)
            size = add_instruction(builder, decoder, next_address, nullptr, nullptr);
        size = add_instruction(builder, decoder, sampled_entry->address, sample_ref,
                               aggregate_get_self(rows, sampled_entry->node));
        next_address = sampled_entry->address + size;
        uint64_t next_sampled_address = sampled_entry + 1 < end ? sampled_entry[1].address : UINT64_MAX;
        for (size_t i = 0; size && i < TAIL_LIMIT && next_address < next_sampled_address &&
                           !is_last_instruction_terminator(builder->table);
             i++)
            next_address += size = add_instruction(builder, decoder, next_address, nullptr, nullptr);
    }
}

void fill_disassembly_table(const struct aggregate *rows, struct table_builder *builder, bool is_per_event)
{
    SCOPED(array) ARRAY(struct sampled_address) addresses = {};
    table_builder_add_group_columns(builder, &rows->frame_keys);
    table_builder_add_metrics(builder, is_per_event);
    table_builder_add_column(builder, "Source File", COLUMN_DETAIL, COLUMN_OPTIONAL,
                             groupings[BY_SOURCE_FILE].get_cell);
    table_builder_add_column(builder, "Source Line", COLUMN_DETAIL, 0, groupings[BY_SOURCE_LINE].get_cell);
    table_builder_add_column(builder, "Assembly", COLUMN_GROUP, COLUMN_VERBATIM, nullptr);
    AGGREGATE_EACH_CHILD(node, rows, AGGREGATE_ROOT) {
        const struct sample_ref *sample_ref = &rows->nodes.rows[node].sample_ref;
        ARRAY_PUSH(&addresses, (struct sampled_address){sample_ref_get_binary_key(sample_ref),
                                                        sample_ref_get_location(sample_ref)->address, node});
    }
    ARRAY_SORT(&addresses, compare_addresses);
    for (size_t first = 0, end = 0; first < addresses.count; first = end) {
        while (end < addresses.count && addresses.items[end].module_key == addresses.items[first].module_key)
            end++;
        add_module(rows, builder, addresses.items + first, addresses.items + end);
    }
}
