#include "reporter/reports/hardware/cache_contention.h"

#include "reporter/query/groupings/hardware.h"
#include "reporter/reports/hardware/accesses.h"

#include <inttypes.h>

constexpr int CLASSIFICATION_MIN_PERCENT = 80;
constexpr int LIST_ITEM_LIMIT = 8;
constexpr int APPENDIX_LINE_LIMIT = 5;
constexpr int APPENDIX_ACCESS_LIMIT = 12;

static const struct grouping by_data_address = {LABEL_DATA_ADDRESS, "", .is_per_sample = true,
                                                .attribute = LABEL_DATA_ADDRESS};

static uint64_t get_cache_line_key(const struct sample_ref *sample_ref, uint64_t address)
{
    return hash_combine(get_address_space_key(sample_ref, address), address / DATA_LINE_SIZE);
}

static bool has_hitm(const struct report_context *context)
{
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        for (uint32_t id = 0; id < context->profile_set.profiles[side]->profile.contexts.count; id++)
            if (context->value_types.traits_by_context[side][id] & IS_HITM)
                return true;
    return false;
}

// Adds the sample group to its cache line's HITM load count or, with `as_access`, to the accesses of a line that has
// HITM loads.
static void count_sample_group(struct cache_contention *contention, enum diff_side side_index, uint32_t sample_group,
                               uint32_t traits, bool as_access)
{
    struct subset_side *side = &contention->subset.sides[side_index];
    struct sample_ref sample_ref = subset_get_sample_ref(side, sample_group, true);
    struct cell address = grouping_get_cell(&by_data_address, &sample_ref);
    if (address.kind != CELL_ADDRESS)
        return;
    uint64_t sample_count = side->sample_groups.rows[sample_group].sample_sum.sample_count;
    struct contended_line line = {get_cache_line_key(&sample_ref, address.count), side->loaded_profile};
    if (!as_access) {
        ID_ROW(&contention->lines, &line)->hitm_load_count += sample_count;
    } else if (ID_FIND(&contention->lines, &line) != NO_ID) {
        uint64_t code = hash_combine(grouping_get_key(&groupings[BY_FUNCTION], &sample_ref),
                                     grouping_get_key(&groupings[BY_SOURCE_LINE], &sample_ref));
        struct line_access *access =
            ID_ROW(&contention->accesses, &(struct line_access){line.key, address.count, code,
                                                                sample_group_get_context(side, sample_group)->thread,
                                                                side_index, .sample_ref = sample_ref});
        access->load_count += traits & IS_LOAD ? sample_count : 0;
        access->store_count += traits & IS_STORE ? sample_count : 0;
        access->write_count += traits & IS_WRITE ? sample_count : 0;
        access->hitm_load_count += traits & IS_HITM ? sample_count : 0;
    }
}

static void count_sample_groups(struct cache_contention *contention, const struct value_types *value_types,
                                enum diff_side side_index, bool as_accesses)
{
    const struct subset_side *side = &contention->subset.sides[side_index];
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        uint32_t traits = value_types->traits_by_context[side_index][sample_group_get_context_id(side, id)];
        bool is_counted =
            side->sample_groups.rows[id].sample_sum.sample_count &&
            value_types->value_types_by_event[side_index][sample_group_get_context(side, id)->event].count;
        if (is_counted && (traits & (as_accesses ? IS_ACCESS : IS_HITM)))
            count_sample_group(contention, side_index, id, traits, as_accesses);
    }
}

static int32_t get_access_tid(const struct line_access *access)
{
    return access->sample_ref.loaded_profile->profile.threads.rows[access->thread].tid;
}

static int compare_accesses(const void *left_item, const void *right_item)
{
    const struct line_access *a = left_item, *b = right_item;
    int order = COMPARE(a->side, b->side);
    order = order ? order : COMPARE(a->line_key, b->line_key);
    order = order ? order : COMPARE(a->address, b->address);
    order = order ? order : COMPARE(get_access_tid(a), get_access_tid(b));
    return order ? order : COMPARE(a->code_key, b->code_key);
}

// Summarizes a thread set by its first member and a count that saturates at 2, which suffices for has_other_thread.
struct thread_summary {
    uint32_t count, first;
};

static void thread_summary_add(struct thread_summary *threads, uint32_t thread)
{
    if (!threads->count)
        *threads = (struct thread_summary){1, thread};
    else if (thread != threads->first)
        threads->count = 2;
}

static bool has_other_thread(struct thread_summary threads, uint32_t thread)
{
    return threads.count > 1 || (threads.count && threads.first != thread);
}

// Each HITM load follows a write by another thread: to the same offset in true sharing, and to another offset in false
// sharing. If no write was sampled, every access is treated as a possible write.
static const char *classify_sharing(const struct line_access *accesses, size_t count, uint64_t hitm_load_count)
{
    struct thread_summary threads_by_offset[DATA_LINE_SIZE] = {}, line_threads = {};
    uint64_t write_count = 0, same_offset_count = 0, other_offset_count = 0;
    for (const struct line_access *access = accesses; access < accesses + count; access++)
        write_count += access->write_count;
    for (const struct line_access *access = accesses; access < accesses + count; access++) {
        if (write_count && !access->write_count)
            continue;
        thread_summary_add(&threads_by_offset[access->address % DATA_LINE_SIZE], access->thread);
        thread_summary_add(&line_threads, access->thread);
    }
    for (const struct line_access *access = accesses; access < accesses + count; access++) {
        if (has_other_thread(threads_by_offset[access->address % DATA_LINE_SIZE], access->thread))
            same_offset_count += access->hitm_load_count;
        else if (has_other_thread(line_threads, access->thread))
            other_offset_count += access->hitm_load_count;
    }
    // Loads at one offset can all be invalidated by an unsampled store to another offset.
    bool is_one_offset = accesses[0].address == accesses[count - 1].address;
    if (other_offset_count * 100 >= hitm_load_count * CLASSIFICATION_MIN_PERCENT)
        return "likely false sharing";
    return same_offset_count * 100 >= hitm_load_count * CLASSIFICATION_MIN_PERCENT && (write_count || is_one_offset)
               ? "true sharing"
               : nullptr;
}

static void classify_cache_lines(struct cache_contention *contention)
{
    struct line_access *accesses = contention->accesses.rows;
    if (contention->accesses.count)
        qsort(accesses, contention->accesses.count, sizeof *accesses, compare_accesses);
    for (size_t first = 0, end; first < contention->accesses.count; first = end) {
        for (end = first + 1; end < contention->accesses.count && accesses[end].line_key == accesses[first].line_key &&
                              accesses[end].side == accesses[first].side;)
            end++;
        struct contended_line *line =
            ID_ROW(&contention->lines,
                   &(struct contended_line){accesses[first].line_key, accesses[first].sample_ref.loaded_profile});
        line->first_access = first;
        line->access_count = end - first;
        line->sharing_kind = classify_sharing(accesses + first, end - first, line->hitm_load_count);
    }
}

struct error *cache_contention_analyze(struct cache_contention *contention, const struct report_context *context)
{
    if (!has_hitm(context))
        return nullptr;
    struct selection selection = report_context_get_selection(context);
    selection.groupings = (struct grouping_list){{&by_data_address}, 1};
    selection.has_unlimited_attribute_keys = true;
    selection.summed_attributes = (string_list){};
    TRY(subset_create(&context->profile_set, &selection, &contention->subset));
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++) {
        count_sample_groups(contention, &context->value_types, side, false);
        count_sample_groups(contention, &context->value_types, side, true);
    }
    classify_cache_lines(contention);
    return nullptr;
}

const struct contended_line *cache_contention_find_line(const struct cache_contention *contention,
                                                        const struct sample_ref *sample_ref)
{
    struct cell address = grouping_get_cell(&hardware_groupings[BY_CACHE_LINE], sample_ref);
    if (address.kind != CELL_ADDRESS)
        return nullptr;
    // ID_FIND needs a mutable table but does not modify a fully interned one, so a shallow copy is safe.
    line_table lines = contention->lines;
    uint32_t id = ID_FIND(
        &lines, &(struct contended_line){get_cache_line_key(sample_ref, address.count), sample_ref->loaded_profile});
    return id == NO_ID ? nullptr : &contention->lines.rows[id];
}

static struct cell get_access_cell(const struct line_access *access, enum line_listing listing)
{
    switch (listing) {
    case LIST_SYMBOLS:
        return grouping_get_cell(&hardware_groupings[BY_DATA_SYMBOL], &access->sample_ref);
    case LIST_OFFSETS:
        return COUNT_CELL(CELL_ADDRESS, access->address % DATA_LINE_SIZE);
    case LIST_THREADS:
        return grouping_get_cell(&groupings[BY_THREAD_ID], &access->sample_ref);
    default:
        return sample_ref_get_frame(&access->sample_ref)->line
                   ? get_file_and_line_cell(&access->sample_ref)
                   : grouping_get_cell(&groupings[BY_FUNCTION], &access->sample_ref);
    }
}

struct cell cache_contention_list_values(const struct cache_contention *contention, const struct contended_line *line,
                                         enum line_listing listing)
{
    SCOPED_VALUE(string_pool) struct string_pool seen_names = {};
    SCOPED_STRBUF(list);
    for (size_t i = 0; i < line->access_count && seen_names.strings.count <= LIST_ITEM_LIMIT; i++) {
        struct cell cell = get_access_cell(&contention->accesses.rows[line->first_access + i], listing);
        SCOPED_STRBUF(item);
        cell_append_text(&item, &cell, NUMBERS_MACHINE_READABLE);
        if (string_pool_add_new(&seen_names, strbuf_get_string(&item)))
            strbuf_append_item(&list, " ",
                               seen_names.strings.count > LIST_ITEM_LIMIT ? "..." : strbuf_get_string(&item));
    }
    return TEXT_CELL(string_pool_add(&line->loaded_profile->cache->cell_texts, strbuf_get_string(&list)));
}

static int compare_by_contention(const void *left_item, const void *right_item)
{
    const struct line_access *a = left_item, *b = right_item;
    int order = COMPARE(b->hitm_load_count + b->write_count, a->hitm_load_count + a->write_count);
    return order ? order : compare_accesses(a, b);
}

static void add_accesses(const struct cache_contention *contention, const struct contended_line *line,
                         struct table *table)
{
    SCOPED(memory) struct line_access *accesses = NEW_ARRAY(struct line_access, line->access_count);
    size_t visible_count = MIN(line->access_count, APPENDIX_ACCESS_LIMIT);
    memcpy(accesses, contention->accesses.rows + line->first_access, line->access_count * sizeof *accesses);
    qsort(accesses, line->access_count, sizeof *accesses, compare_by_contention);
    qsort(accesses, visible_count, sizeof *accesses, compare_accesses);
    for (const struct line_access *access = accesses; access < accesses + visible_count; access++) {
        struct cell cells[] = {access == accesses
                                   ? COUNT_CELL(CELL_ADDRESS, access->address / DATA_LINE_SIZE * DATA_LINE_SIZE)
                                   : EMPTY_CELL,
                               get_access_cell(access, LIST_OFFSETS),
                               get_access_cell(access, LIST_THREADS),
                               COUNT_CELL(CELL_COUNT, access->hitm_load_count),
                               COUNT_CELL(CELL_COUNT, access->load_count),
                               COUNT_CELL(CELL_COUNT, access->store_count),
                               get_access_cell(access, LIST_SOURCE_LINES),
                               get_access_cell(access, LIST_SYMBOLS),
                               grouping_get_cell(&groupings[BY_FUNCTION], &access->sample_ref)};
        memcpy(table_add_row(table, 0, 0), cells, sizeof cells);
    }
    if (visible_count < line->access_count)
        table_add_row(table, 0, 0)[0] =
            TEXT_CELL(arena_format(&table->arena, "[%zu more]", line->access_count - visible_count));
}

void cache_contention_fill_appendix(const struct cache_contention *contention, const struct aggregate *rows,
                                    struct document *document)
{
    static const struct column columns[] = {
        {"Cache Line", COLUMN_GROUP},   {"Offset", COLUMN_GROUP},       {"TID", COLUMN_GROUP},
        {"HITM", COLUMN_METRIC},        {"Loads", COLUMN_METRIC},       {"Stores", COLUMN_METRIC},
        {"Source Line", COLUMN_DETAIL}, {"Data Symbol", COLUMN_DETAIL}, {"Function", COLUMN_DETAIL, COLUMN_OPTIONAL}};
    SCOPED(id_table) ID_SET(uint64_t) visible_lines = {};
    ARRAY_EACH(row, &document->table.rows) {
        const struct contended_line *line =
            row->item == NO_ID ? nullptr
                               : cache_contention_find_line(contention, &rows->nodes.rows[row->item].sample_ref);
        uint32_t previous_count = visible_lines.count;
        if (!line || previous_count == APPENDIX_LINE_LIMIT || ID_INTERN(&visible_lines, &line->key) < previous_count)
            continue;
        for (size_t i = 0; !previous_count && i < COUNT_OF(columns); i++)
            ARRAY_PUSH(&document->appendix.columns, columns[i]);
        document->appendix_title = "Who uses the contended lines";
        add_accesses(contention, line, &document->appendix);
    }
}

void cache_contention_release(struct cache_contention *contention)
{
    subset_release(&contention->subset);
    id_table_release(&contention->accesses.table);
    id_table_release(&contention->lines.table);
}
