// Groupings of samples. A grouping has a key, which determines the row, and a cell, which displays it.
#pragma once

#include "reporter/query/callsite_tree.h"
#include "reporter/query/cell.h"
#include "schema/model/attributes.h"

// The ids of a sample that represents a row. Any of the row's samples is equivalent.
struct sample_ref {
    const struct loaded_profile *loaded_profile;
    uint32_t location, frame, context, attribute_key;
    struct callsite_tree *callsites; // For attributing stacks. nullptr unless the sample is from a subset.
    const struct total *total;       // nullptr unless the sample is from a subset.
};

typedef struct cell cell_getter(const struct sample_ref *sample_ref);

struct grouping {
    const char *name, *title;
    uint64_t (*get_key)(const struct sample_ref *sample_ref); // If nullptr, the key is derived from the cell.
    cell_getter *get_cell;                                    // If nullptr, the cell is the attribute's value.
    cell_getter *get_alternate_cell;        // A longer or shorter form that filters also accept, or nullptr.
    bool is_code;                           // The value varies along a stack.
    bool has_aliases;                       // Filters also accept the other names of its function.
    bool needs_names;                       // Requires the code tables although is_code is false.
    bool is_wait_only;                      // CPU samples have no value for it.
    bool is_per_sample;                     // Copied from its attribute.
    uint64_t ignored_bits;                  // Cleared in a per-sample value, such as the page offset of an address.
    const char *attribute;                  // The attribute that a recording must have, or nullptr.
    const struct grouping *diff_substitute; // The grouping that replaces it in a comparison, or nullptr.
};

enum grouping_id {
    BY_FUNCTION,
    BY_FUNCTION_ONLY,
    BY_SOURCE_FUNCTION,
    BY_SOURCE_FILE,
    BY_SOURCE_LINE,
    BY_ADDRESS,
    BY_MODULE,
    BY_PROCESS,
    BY_PROCESS_ID,
    BY_THREAD,
    BY_THREAD_ID,
    BY_COMMAND,
    BY_CPU,
    BY_PACKAGE,
    BY_HOST,
    BY_INPUT,
    GROUPING_COUNT,
};

extern const struct grouping groupings[GROUPING_COUNT];

uint64_t grouping_get_key(const struct grouping *grouping, const struct sample_ref *sample_ref);
struct cell grouping_get_cell(const struct grouping *grouping, const struct sample_ref *sample_ref);

// A number with an enum name is displayed as that name. The text has the lifetime of the loaded profile.
struct cell make_value_cell(const struct loaded_profile *loaded_profile, struct value value);

static inline bool grouping_needs_code(const struct grouping *grouping)
{
    return grouping->is_code || grouping->needs_names;
}

constexpr int GROUPING_LIST_LIMIT = 64;

struct grouping_list {
    const struct grouping *items[GROUPING_LIST_LIMIT];
    size_t count;
};

#define GROUPED_BY(id) ((struct grouping_list){{&groupings[id]}, 1})

// Adds `grouping` unless the list contains it. The registry limits the groupings in use to GROUPING_LIST_LIMIT.
void grouping_list_add(struct grouping_list *list, const struct grouping *grouping);
bool grouping_list_contains(const struct grouping_list *list, enum grouping_id id);
bool grouping_list_is_per_sample(const struct grouping_list *list);
bool grouping_list_needs_code(const struct grouping_list *list);
struct grouping_list grouping_list_filter(const struct grouping_list *list, bool is_code);
uint64_t grouping_list_get_key(const struct grouping_list *list, const struct sample_ref *sample_ref);
// Appends the cells as one string, such as "main a.c:12".
void grouping_list_append_label(const struct grouping_list *list, const struct sample_ref *sample_ref,
                                struct strbuf *out);

// Returns the module's key, except that each file of `perf inject --jit` has a distinct key, since their addresses
// overlap.
uint64_t sample_ref_get_binary_key(const struct sample_ref *sample_ref);

// Cells for descriptive columns.
cell_getter get_full_name_cell, get_function_file_cell, get_function_path_cell, get_start_address_cell;

static inline const struct frame *sample_ref_get_frame(const struct sample_ref *sample_ref)
{
    return &sample_ref->loaded_profile->profile.frames.rows[sample_ref->frame];
}

static inline const struct function *sample_ref_get_function(const struct sample_ref *sample_ref)
{
    return &sample_ref->loaded_profile->profile.functions.rows[sample_ref_get_frame(sample_ref)->function];
}

static inline const struct location *sample_ref_get_location(const struct sample_ref *sample_ref)
{
    return &sample_ref->loaded_profile->profile.locations.rows[sample_ref->location];
}

static inline const struct module *sample_ref_get_module(const struct sample_ref *sample_ref)
{
    return &sample_ref->loaded_profile->profile.modules.rows[sample_ref_get_location(sample_ref)->module];
}

// Returns the file of the sample's line or, if that is unknown, of its function. May be NO_ID.
static inline uint32_t sample_ref_get_file(const struct sample_ref *sample_ref)
{
    return sample_ref_get_frame(sample_ref)->file == NO_ID ? sample_ref_get_function(sample_ref)->file
                                                           : sample_ref_get_frame(sample_ref)->file;
}
