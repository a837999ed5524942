#include "reporter/query/groupings/hardware.h"

#include "reporter/query/groupings/waits.h"
#include "schema/model/hardware_labels.h"

struct cell get_file_and_line_cell(const struct sample_ref *sample_ref)
{
    return sample_ref_get_frame(sample_ref)->line ? groupings[BY_SOURCE_LINE].get_alternate_cell(sample_ref)
                                                  : UNKNOWN_CELL;
}

// Returns false if the sample is not a branch.
static bool find_target(const struct sample_ref *sample_ref, struct sample_ref *target)
{
    uint32_t stack = sample_ref_get_label_stack(sample_ref, LABEL_BRANCH_TARGET);
    if (stack == NO_ID || !sample_ref->callsites)
        return false;
    struct callsite callsite = callsite_tree_attribute_stack(sample_ref->callsites, stack);
    *target = (struct sample_ref){sample_ref->loaded_profile, callsite.location, callsite.frame, NO_ID, NO_ID};
    return true;
}

static struct cell get_target_cell(const struct sample_ref *sample_ref, cell_getter *get_cell)
{
    struct sample_ref target;
    return find_target(sample_ref, &target) ? get_cell(&target) : UNKNOWN_CELL;
}

static uint64_t get_target_key(const struct sample_ref *sample_ref, enum grouping_id id)
{
    struct sample_ref target;
    return find_target(sample_ref, &target) ? grouping_get_key(&groupings[id], &target) : 0;
}

// clang-format off
#define DEFINE_TARGET_GETTERS(name, id, getter, alternate_getter) \
    static uint64_t get_target_##name##_key(const struct sample_ref *sample_ref) \
        { return get_target_key(sample_ref, id); } \
    static struct cell get_target_##name##_cell(const struct sample_ref *sample_ref) \
        { return get_target_cell(sample_ref, getter); } \
    static struct cell get_target_##name##_alternate(const struct sample_ref *sample_ref) \
        { return get_target_cell(sample_ref, alternate_getter); }

DEFINE_TARGET_GETTERS(function, BY_FUNCTION, groupings[BY_FUNCTION].get_cell, get_full_name_cell)
DEFINE_TARGET_GETTERS(line, BY_SOURCE_LINE, get_file_and_line_cell, groupings[BY_SOURCE_LINE].get_cell)
DEFINE_TARGET_GETTERS(address, BY_ADDRESS, groupings[BY_ADDRESS].get_cell, groupings[BY_ADDRESS].get_cell)
DEFINE_TARGET_GETTERS(module, BY_MODULE, groupings[BY_MODULE].get_cell, groupings[BY_MODULE].get_alternate_cell)
// clang-format on

static struct cell get_symbol_cell(const struct sample_ref *sample_ref)
{
    const struct function *variable = sample_ref_get_label_variable(sample_ref, LABEL_DATA_VARIABLE);
    return variable ? TEXT_CELL(variable->name) : UNKNOWN_CELL;
}

static uint64_t get_symbol_key(const struct sample_ref *sample_ref)
{
    const struct function *variable = sample_ref_get_label_variable(sample_ref, LABEL_DATA_VARIABLE);
    return variable ? sample_ref->loaded_profile
                          ->function_keys[variable - sample_ref->loaded_profile->profile.functions.rows]
                    : 0;
}

static bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

uint64_t get_address_space_key(const struct sample_ref *sample_ref, uint64_t address)
{
    uint64_t input = grouping_get_key(&groupings[BY_INPUT], sample_ref);
    if (is_kernel_address(address))
        return input;
    return hash_combine(input, hash_combine(grouping_get_key(&groupings[BY_PROCESS_ID], sample_ref),
                                            grouping_get_key(&groupings[BY_PROCESS], sample_ref)));
}

// Returns the sample's cache line or page. The kind is not CELL_ADDRESS if it has neither.
static struct cell get_data_address_cell(const struct sample_ref *sample_ref)
{
    struct cell line = grouping_get_cell(&hardware_groupings[BY_CACHE_LINE], sample_ref);
    return line.kind == CELL_ADDRESS ? line : grouping_get_cell(&hardware_groupings[BY_DATA_PAGE], sample_ref);
}

static struct cell get_address_space_name_cell(const struct sample_ref *sample_ref)
{
    struct cell address_cell = get_data_address_cell(sample_ref);
    if (address_cell.kind != CELL_ADDRESS)
        return EMPTY_CELL;
    return is_kernel_address(address_cell.count) ? TEXT_CELL("[kernel]")
                                                 : grouping_get_cell(&groupings[BY_PROCESS], sample_ref);
}

static struct cell get_address_space_cell(const struct sample_ref *sample_ref)
{
    struct cell address_cell = get_data_address_cell(sample_ref), name = get_address_space_name_cell(sample_ref);
    struct cell pid = grouping_get_cell(&groupings[BY_PROCESS_ID], sample_ref);
    if (address_cell.kind != CELL_ADDRESS || is_kernel_address(address_cell.count) || pid.kind != CELL_COUNT)
        return name;
    return TEXT_CELL(
        string_pool_format(&sample_ref->loaded_profile->cache->cell_texts, "%s (PID: %d)", name.text, (int)pid.count));
}

static uint64_t get_data_address_key(const struct sample_ref *sample_ref, enum hardware_grouping_id id)
{
    struct cell address_cell = grouping_get_cell(&hardware_groupings[id], sample_ref);
    if (address_cell.kind != CELL_ADDRESS)
        return address_cell.kind;
    return hash_combine(get_address_space_key(sample_ref, address_cell.count), address_cell.count);
}

static uint64_t get_page_key(const struct sample_ref *sample_ref)
{
    return get_data_address_key(sample_ref, BY_DATA_PAGE);
}

static uint64_t get_cache_line_key(const struct sample_ref *sample_ref)
{
    return get_data_address_key(sample_ref, BY_CACHE_LINE);
}

// Only an event with a core PMU prefix has a name that differs from its family.
const char *event_get_core_type(const struct event *event, struct string_pool *strings)
{
    bool has_core_prefix = event->name != event->family && !string_starts_with(event->name, "cpu/");
    return string_pool_add_bytes(strings, event->name, has_core_prefix ? strcspn(event->name, "/") : 0);
}

static struct cell get_core_type_cell(const struct sample_ref *sample_ref)
{
    const struct profile *profile = &sample_ref->loaded_profile->profile;
    const struct event *event = &profile->events.rows[profile->contexts.rows[sample_ref->context].event];
    const char *type = event_get_core_type(event, &sample_ref->loaded_profile->cache->cell_texts);
    return *type ? TEXT_CELL(type) : UNKNOWN_CELL;
}

#define BRANCH_GROUPING_FIELDS .needs_names = true, .attribute = LABEL_BRANCH_TARGET
#define ADDRESS_GROUPING_FIELDS(mask) .is_per_sample = true, .ignored_bits = (mask), .attribute = LABEL_DATA_ADDRESS

// Process ids differ between runs, so a comparison groups by process name.
static const struct grouping diff_page_grouping = {"data-page", "Data Page",
                                                   ADDRESS_GROUPING_FIELDS(DATA_PAGE_SIZE - 1)};
static const struct grouping diff_cache_line_grouping = {"cache-line", "Cache Line",
                                                         ADDRESS_GROUPING_FIELDS(DATA_LINE_SIZE - 1)};
static const struct grouping diff_address_space_grouping = {"address-space", "Address Space", nullptr,
                                                            get_address_space_name_cell};
static const struct grouping address_space_grouping = {"address-space", "Address Space", nullptr,
                                                       get_address_space_cell};

const struct grouping hardware_groupings[HARDWARE_GROUPING_COUNT] = {
    [BY_TARGET_FUNCTION] = {"target-function", "Target Function", get_target_function_key, get_target_function_cell,
                            get_target_function_alternate, BRANCH_GROUPING_FIELDS},
    [BY_TARGET_LINE] = {"target-line", "Target Line", get_target_line_key, get_target_line_cell,
                        get_target_line_alternate, BRANCH_GROUPING_FIELDS},
    [BY_TARGET_ADDRESS] = {"target-address", "Target Address", get_target_address_key, get_target_address_cell,
                           get_target_address_alternate, BRANCH_GROUPING_FIELDS},
    [BY_TARGET_MODULE] = {"target-module", "Target Module", get_target_module_key, get_target_module_cell,
                          get_target_module_alternate, BRANCH_GROUPING_FIELDS},
    [BY_DATA_SYMBOL] = {"data-symbol", "Data Symbol", get_symbol_key, get_symbol_cell, .needs_names = true,
                        .attribute = LABEL_DATA_ADDRESS},
    [BY_DATA_PAGE] = {"data-page", "Data Page", get_page_key, ADDRESS_GROUPING_FIELDS(DATA_PAGE_SIZE - 1),
                      .diff_substitute = &diff_page_grouping},
    [BY_CACHE_LINE] = {"cache-line", "Cache Line", get_cache_line_key, ADDRESS_GROUPING_FIELDS(DATA_LINE_SIZE - 1),
                       .diff_substitute = &diff_cache_line_grouping},
    [BY_CACHE_LINE_OFFSET] = {"cache-line-offset", "Offset", ADDRESS_GROUPING_FIELDS(~(uint64_t)(DATA_LINE_SIZE - 1))},
    [BY_CORE_TYPE] = {"core-type", "Core Type", nullptr, get_core_type_cell},
};

bool grouping_is_branch_only(const struct grouping *grouping)
{
    return grouping->attribute && string_equals(grouping->attribute, LABEL_BRANCH_TARGET);
}

bool grouping_is_sample_only(const struct grouping *grouping)
{
    static const char *const attributes[] = {LABEL_DATA_ADDRESS, LABEL_ACCESS, LABEL_MEMORY_LEVEL};
    for (size_t i = 0; grouping->attribute && i < COUNT_OF(attributes); i++)
        if (string_equals(grouping->attribute, attributes[i]))
            return true;
    return grouping->is_per_sample;
}

bool grouping_list_contains_name(const struct grouping_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (string_equals(list->items[i]->name, name))
            return true;
    return false;
}

void grouping_list_add_address_space(struct grouping_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct grouping *grouping = list->items[i];
        if (grouping == &hardware_groupings[BY_DATA_PAGE] || grouping == &hardware_groupings[BY_CACHE_LINE])
            grouping_list_add(list, &address_space_grouping);
        else if (grouping == &diff_page_grouping || grouping == &diff_cache_line_grouping)
            grouping_list_add(list, &diff_address_space_grouping);
    }
}
