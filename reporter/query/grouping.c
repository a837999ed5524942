#include "reporter/query/grouping.h"

#include "base/os/path.h"
#include "schema/model/jit_identity.h"

#include <assert.h>

static struct cell make_text_cell(const char *text)
{
    return *text ? TEXT_CELL(text) : UNKNOWN_CELL;
}

static struct cell make_count_cell(int64_t number)
{
    return number < 0 ? UNKNOWN_CELL : COUNT_CELL(CELL_COUNT, (uint64_t)number);
}

static const char *get_file_path(const struct sample_ref *sample_ref, uint32_t file)
{
    return profile_get_file_path(&sample_ref->loaded_profile->profile, file);
}

static struct cell make_file_name_cell(const char *path)
{
    return make_text_cell(path_get_recorded_basename(path));
}

static const struct context *get_context(const struct sample_ref *sample_ref)
{
    return &sample_ref->loaded_profile->profile.contexts.rows[sample_ref->context];
}

static const struct thread *get_thread(const struct sample_ref *sample_ref)
{
    return &sample_ref->loaded_profile->profile.threads.rows[get_context(sample_ref)->thread];
}

static const struct process *get_process(const struct sample_ref *sample_ref)
{
    return &sample_ref->loaded_profile->profile.processes.rows[get_thread(sample_ref)->process];
}

static const struct input *get_input(const struct sample_ref *sample_ref)
{
    return &sample_ref->loaded_profile->profile.inputs.rows[get_process(sample_ref)->input];
}

static struct cell make_numbered_cell(const struct sample_ref *sample_ref, const char *prefix, int32_t number)
{
    return number < 0
               ? UNKNOWN_CELL
               : TEXT_CELL(string_pool_format(&sample_ref->loaded_profile->cache->cell_texts, "%s_%d", prefix, number));
}

// Ids are unique only within a host. A recording without a host name counts as a separate host.
static uint64_t make_host_scoped_key(const struct sample_ref *sample_ref, int32_t id)
{
    const struct input *input = get_input(sample_ref);
    return hash_combine(hash_string(*input->host ? input->host : input->fingerprint), (uint32_t)id);
}

uint64_t sample_ref_get_binary_key(const struct sample_ref *sample_ref)
{
    const struct module *module = sample_ref_get_module(sample_ref);
    return module_is_injected_jit(module)
               ? hash_string(module->path)
               : sample_ref->loaded_profile->module_keys[sample_ref_get_location(sample_ref)->module];
}

// clang-format off
#define CELL(name, value) struct cell name(const struct sample_ref *sample_ref) { return value; }
#define KEY(name, value) static uint64_t name(const struct sample_ref *sample_ref) { return value; }

CELL(get_full_name_cell, TEXT_CELL(sample_ref_get_function(sample_ref)->full_name))
CELL(get_function_file_cell, make_file_name_cell(get_file_path(sample_ref, sample_ref_get_function(sample_ref)->file)))
CELL(get_function_path_cell, make_text_cell(get_file_path(sample_ref, sample_ref_get_function(sample_ref)->file)))
CELL(get_start_address_cell, COUNT_CELL(CELL_ADDRESS, sample_ref_get_function(sample_ref)->start_address))
static CELL(get_function_cell, TEXT_CELL(sample_ref_get_function(sample_ref)->name))
static CELL(get_file_cell, make_file_name_cell(get_file_path(sample_ref, sample_ref_get_file(sample_ref))))
static CELL(get_path_cell, make_text_cell(get_file_path(sample_ref, sample_ref_get_file(sample_ref))))
static CELL(get_line_cell, sample_ref_get_frame(sample_ref)->line ? COUNT_CELL(CELL_COUNT, sample_ref_get_frame(sample_ref)->line) : UNKNOWN_CELL)
static CELL(get_source_position_cell, TEXT_CELL(string_pool_format(&sample_ref->loaded_profile->cache->cell_texts, "%s:%u",
                                path_get_recorded_basename(get_file_path(sample_ref, sample_ref_get_file(sample_ref))), sample_ref_get_frame(sample_ref)->line)))
static CELL(get_address_cell, COUNT_CELL(CELL_ADDRESS, sample_ref_get_location(sample_ref)->address))
static CELL(get_module_cell, TEXT_CELL(sample_ref_get_module(sample_ref)->name))
static CELL(get_module_path_cell, make_text_cell(module_get_display_path(sample_ref_get_module(sample_ref))))
static CELL(get_process_cell, TEXT_CELL(get_process(sample_ref)->name))
static CELL(get_pid_cell, make_count_cell(get_process(sample_ref)->pid))
static CELL(get_thread_name_cell, TEXT_CELL(get_thread(sample_ref)->name))
static CELL(get_thread_cell, TEXT_CELL(string_pool_format(&sample_ref->loaded_profile->cache->cell_texts, "%s (TID: %d)",
                                                      get_thread(sample_ref)->name, get_thread(sample_ref)->tid)))
static CELL(get_tid_cell, make_count_cell(get_thread(sample_ref)->tid))
static CELL(get_command_cell, TEXT_CELL(get_context(sample_ref)->command))
static CELL(get_cpu_cell, make_numbered_cell(sample_ref, "cpu", get_context(sample_ref)->cpu))
static CELL(get_cpu_number_cell, make_count_cell(get_context(sample_ref)->cpu))
static CELL(get_package_cell, make_numbered_cell(sample_ref, "package", get_context(sample_ref)->package))
static CELL(get_package_number_cell, make_count_cell(get_context(sample_ref)->package))
static CELL(get_host_cell, make_text_cell(get_input(sample_ref)->host))
static CELL(get_input_cell, TEXT_CELL(get_input(sample_ref)->path))
static CELL(get_input_name_cell, TEXT_CELL(path_get_basename(get_input(sample_ref)->path)))

KEY(get_function_key, sample_ref->loaded_profile->function_keys[sample_ref_get_frame(sample_ref)->function])
KEY(get_name_key, sample_ref->loaded_profile->name_keys[sample_ref_get_frame(sample_ref)->function])
KEY(get_file_key, sample_ref_get_file(sample_ref) == NO_ID ? 0 : sample_ref->loaded_profile->file_keys[sample_ref_get_file(sample_ref)])
KEY(get_line_key, hash_combine(get_file_key(sample_ref), sample_ref_get_frame(sample_ref)->line))
KEY(get_module_key, sample_ref->loaded_profile->module_keys[sample_ref_get_location(sample_ref)->module])
KEY(get_address_key, hash_combine(sample_ref_get_binary_key(sample_ref), sample_ref_get_location(sample_ref)->address))
KEY(get_process_key, hash_string(get_process(sample_ref)->name))
KEY(get_pid_key, make_host_scoped_key(sample_ref, get_process(sample_ref)->pid))
KEY(get_tid_key, make_host_scoped_key(sample_ref, get_thread(sample_ref)->tid))
KEY(get_thread_name_key, hash_string(get_thread(sample_ref)->name))
KEY(get_thread_key, hash_combine(get_tid_key(sample_ref), get_thread_name_key(sample_ref)))
KEY(get_command_key, hash_string(get_context(sample_ref)->command))
KEY(get_cpu_key, (uint32_t)get_context(sample_ref)->cpu)
KEY(get_package_key, (uint32_t)get_context(sample_ref)->package)
KEY(get_host_key, hash_string(get_input(sample_ref)->host))
KEY(get_input_key, hash_combine(hash_string(get_input(sample_ref)->path), hash_string(get_input(sample_ref)->fingerprint)))

// Thread ids differ between runs, so a comparison groups by thread name.
static const struct grouping thread_name_grouping = {"thread", "Thread", get_thread_name_key, get_thread_name_cell};

const struct grouping groupings[GROUPING_COUNT] = {
    [BY_FUNCTION] = {"function", "Function", get_function_key, get_function_cell, get_full_name_cell, true, true},
    [BY_FUNCTION_ONLY] = {"function-only", "Function", get_name_key, get_function_cell, get_full_name_cell, true, true},
    [BY_SOURCE_FUNCTION] = {"source-function", "Source Function", get_name_key, get_function_cell, get_full_name_cell, true, true},
    [BY_SOURCE_FILE] = {"source-file", "Source File", get_file_key, get_file_cell, get_path_cell, true},
    [BY_SOURCE_LINE] = {"source-line", "Source Line", get_line_key, get_line_cell, get_source_position_cell, true},
    [BY_ADDRESS] = {"address", "Address", get_address_key, get_address_cell, nullptr, true},
    [BY_MODULE] = {"module", "Module", get_module_key, get_module_cell, get_module_path_cell, true},
    [BY_PROCESS] = {"process", "Process", get_process_key, get_process_cell, nullptr, false},
    [BY_PROCESS_ID] = {"process-id", "PID", get_pid_key, get_pid_cell, nullptr, false},
    [BY_THREAD] = {"thread", "Thread", get_thread_key, get_thread_cell, get_thread_name_cell, .diff_substitute = &thread_name_grouping},
    [BY_THREAD_ID] = {"thread-id", "TID", get_tid_key, get_tid_cell, nullptr, false},
    [BY_COMMAND] = {"command", "Command", get_command_key, get_command_cell, nullptr, false},
    [BY_CPU] = {"cpu", "CPU", get_cpu_key, get_cpu_cell, get_cpu_number_cell, false},
    [BY_PACKAGE] = {"package", "Package", get_package_key, get_package_cell, get_package_number_cell, false},
    [BY_HOST] = {"host", "Host", get_host_key, get_host_cell, nullptr, false},
    [BY_INPUT] = {"input", "Input", get_input_key, get_input_cell, get_input_name_cell, false},
};
// clang-format on

static struct cell make_number_cell(struct value value)
{
    bool is_negative = value.form == VALUE_SIGNED && (int64_t)value.number < 0;
    return (struct cell){.kind = value.form == VALUE_ADDRESS ? CELL_ADDRESS : CELL_COUNT,
                         .is_negative = is_negative,
                         .count = is_negative ? -value.number : value.number};
}

struct cell make_value_cell(const struct loaded_profile *loaded_profile, struct value value)
{
    if (value.form == VALUE_ABSENT || value.form == VALUE_TEXT)
        return value.form == VALUE_TEXT ? TEXT_CELL(value.text) : UNKNOWN_CELL;
    SCOPED_STRBUF(name);
    if (!enum_names_format_value(value.text, value.number, &name))
        return make_number_cell(value);
    return TEXT_CELL(string_pool_add(&loaded_profile->cache->cell_texts, name.bytes));
}

static struct cell get_attribute_key_cell(const struct grouping *grouping, const struct sample_ref *sample_ref)
{
    const struct attribute_key *attribute_keys = sample_ref->loaded_profile->cache->attribute_keys.rows;
    for (uint32_t id = sample_ref->attribute_key; id != NO_ID; id = attribute_keys[id].previous_id) {
        if (!attribute_keys[id].grouping)
            return TEXT_CELL("[Other values]");
        if (string_equals(attribute_keys[id].grouping, grouping->name))
            return make_value_cell(sample_ref->loaded_profile, attribute_keys[id].value);
    }
    return UNKNOWN_CELL;
}

static struct cell get_label_cell(const struct grouping *grouping, const struct sample_ref *sample_ref)
{
    const struct label *label =
        loaded_profile_find_label(sample_ref->loaded_profile, sample_ref->context, grouping->attribute);
    if (!label || *label->text)
        return label ? TEXT_CELL(label->text) : UNKNOWN_CELL;
    bool is_address = sample_ref->loaded_profile->profile.attributes.rows[label->attribute].kind == ATTRIBUTE_ADDRESS;
    return COUNT_CELL(is_address ? CELL_ADDRESS : CELL_COUNT, label->number);
}

struct cell grouping_get_cell(const struct grouping *grouping, const struct sample_ref *sample_ref)
{
    if (grouping->get_cell)
        return grouping->get_cell(sample_ref);
    return grouping->is_per_sample ? get_attribute_key_cell(grouping, sample_ref)
                                   : get_label_cell(grouping, sample_ref);
}

uint64_t grouping_get_key(const struct grouping *grouping, const struct sample_ref *sample_ref)
{
    if (grouping->get_key)
        return grouping->get_key(sample_ref);
    struct cell cell = grouping_get_cell(grouping, sample_ref);
    return cell.kind == CELL_TEXT ? hash_string(cell.text) : hash_combine(cell.kind * 2 + cell.is_negative, cell.count);
}

static bool contains_grouping(const struct grouping_list *list, const struct grouping *grouping)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == grouping)
            return true;
    return false;
}

void grouping_list_add(struct grouping_list *list, const struct grouping *grouping)
{
    assert(list->count < GROUPING_LIST_LIMIT);
    if (!contains_grouping(list, grouping))
        list->items[list->count++] = grouping;
}

bool grouping_list_contains(const struct grouping_list *list, enum grouping_id id)
{
    return contains_grouping(list, &groupings[id]);
}

bool grouping_list_is_per_sample(const struct grouping_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i]->is_per_sample)
            return true;
    return false;
}

bool grouping_list_needs_code(const struct grouping_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (grouping_needs_code(list->items[i]))
            return true;
    return false;
}

struct grouping_list grouping_list_filter(const struct grouping_list *list, bool is_code)
{
    struct grouping_list filtered_list = {};
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i]->is_code == is_code)
            grouping_list_add(&filtered_list, list->items[i]);
    return filtered_list;
}

uint64_t grouping_list_get_key(const struct grouping_list *list, const struct sample_ref *sample_ref)
{
    uint64_t key = list->count ? grouping_get_key(list->items[0], sample_ref) : 0;
    for (size_t i = 1; i < list->count; i++)
        key = hash_combine(key, grouping_get_key(list->items[i], sample_ref));
    return key;
}

void grouping_list_append_label(const struct grouping_list *list, const struct sample_ref *sample_ref,
                                struct strbuf *out)
{
    for (size_t i = 0; i < list->count; i++) {
        struct cell cell = grouping_get_cell(list->items[i], sample_ref);
        if (i) {
            bool follows_file = list->items[i - 1] == &groupings[BY_SOURCE_FILE];
            strbuf_append(out, follows_file && list->items[i] == &groupings[BY_SOURCE_LINE] ? ":" : " ");
        }
        cell_append_text(out, &cell, NUMBERS_MACHINE_READABLE);
    }
}
