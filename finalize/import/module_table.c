#include "finalize/import/module_table.h"

#include "base/os/path.h"
#include "finalize/import/wall_clock.h"
#include "finalize/locate/identity.h"
#include "finalize/locate/running_system.h"
#include "schema/model/jit_identity.h"

#include <inttypes.h>
#include <stdio.h>

static uint32_t add_module(struct module_table *module_table, struct module module, const char *identity)
{
    module.identity = identity;
    module.host = module_table->recording->host;
    module.kernel_release = module_table->recording->kernel_release;
    module.recorded_from_ns = module_table->recorded_from_ns;
    if (!module.recorded_until_ns)
        module.recorded_until_ns = module_table->recorded_until_ns;
    return profile_add_module(&module_table->profile, module);
}

void module_table_init(struct module_table *module_table, const struct recording *recording, const struct input *input)
{
    module_table->recording = recording;
    snprintf(module_table->fingerprint, sizeof module_table->fingerprint, "%s", input->fingerprint);
    module_table->recorded_from_ns = get_max_start_unix_ns(recording, input);
    module_table->recorded_until_ns = input->start_unix_ns ? input->start_unix_ns + input->elapsed_ns : 0;
    static const struct module builtin_modules[] = {
        [MODULE_TABLE_UNMAPPED] = {.identity = "unmapped", .kind = MODULE_UNMAPPED, .name = "[Unknown]"},
        [MODULE_TABLE_GUEST] = {.identity = "guest", .kind = MODULE_GUEST, .name = "[Guest]"},
        [MODULE_TABLE_STACK_END] = {.identity = "stack end", .kind = MODULE_STACK_END, .name = "[Unknown]"},
    };
    for (size_t i = 0; i < COUNT_OF(builtin_modules); i++)
        profile_add_module(&module_table->profile, builtin_modules[i]);
}

static const char *get_base_name(const char *path)
{
    return *path_get_basename(path) ? path_get_recorded_basename(path) : path;
}

// Without a build id, or a host and an inode, a module cannot be matched across recordings, so its identity includes
// the recording's fingerprint.
static void append_identity(struct strbuf *identity, const struct module_table *module_table,
                            const struct module *module, uint32_t process)
{
    const char *host = module_table->recording->host;
    if (*module->build_id)
        strbuf_appendf(identity, "build id %s", module->build_id);
    else if (module->kind == MODULE_FILE && module->inode && host && *host)
        strbuf_appendf(identity, "host %s path %s", host, module->path);
    else
        strbuf_appendf(identity, "recording %s path %s", module_table->fingerprint, module->path);
    if (!*module->build_id && module->inode)
        strbuf_appendf(identity, " inode %" PRIu64 ":%" PRIu64, module->inode, module->generation);
    // Copies of one build are shown under the names that they ran as.
    if (*module->build_id && module->kind == MODULE_FILE)
        strbuf_appendf(identity, " name %.*s", (int)get_length_without_deleted_suffix(module->name), module->name);
    if (module->kind == MODULE_ANONYMOUS)
        strbuf_appendf(identity, " process %" PRIu32 "%s", process, module->ancestor_pid ? " inherited" : "");
    else if (module->kind != MODULE_FILE)
        strbuf_appendf(identity, " kind %" PRIu32 " at %" PRIx64, module->kind, module->load_address);
    if (module->image_size)
        strbuf_appendf(identity, " size %" PRIx64, module->image_size);
}

// A recorder that writes inodes reads the build ids only when it exits, from the file that is at the path by then.
static bool has_foreign_build_id(struct module_table *module_table, struct module module)
{
    const struct recording *recording = module_table->recording;
    uint32_t previous_count = module_table->checked_files.count;
    struct checked_file *file = ID_ROW(&module_table->checked_files,
                                       &(struct checked_file){module.path, module.inode, module.generation, false});
    if (module_table->checked_files.count > previous_count &&
        may_be_current_host(recording->host ? recording->host : "")) {
        module.recorded_from_ns = module_table->recorded_from_ns;
        module.host = recording->host ? recording->host : "";
        file->has_wrong_id = is_build_id_from_other_file(&module, get_recorder_end_unix_ns(recording));
    }
    return file->has_wrong_id;
}

uint32_t module_table_add_mapping(struct module_table *module_table, const struct sideband_event *change,
                                  uint32_t process)
{
    const struct raw_mapping *mapping = &change->mapping;
    struct module module = {.kind = mapping_traits[mapping->kind].module_kind,
                            .name = get_base_name(mapping->path),
                            .path = mapping->path,
                            .build_id = mapping->build_id,
                            .checksum = mapping->checksum,
                            .image_size = mapping->image_size,
                            .device = mapping->device,
                            .inode = mapping->inode,
                            .generation = mapping->generation};
    if (!mapping->is_data) {
        module.text_start = mapping->offset;
        module.text_end = add_saturating(mapping->offset, mapping->size);
    }
    switch (mapping->kind) {
    case MAPPING_FILE:
        if (mapping->inode)
            module.recorded_until_ns = get_max_unix_ns(module_table->recording, change->time);
        if (mapping->inode && *mapping->build_id && has_foreign_build_id(module_table, module))
            module.build_id = "";
        break;
    case MAPPING_KERNEL:
        module.name = "vmlinux";
        // `perf inject` restates the kernel with neither a symbol nor its address, but its start is still true.
        module.load_address = mapping->offset || *mapping->path ? mapping->offset : mapping->start;
        module.text_start = mapping->start;
        module.text_end = add_saturating(mapping->start, mapping->size);
        break;
    case MAPPING_KERNEL_MODULE:
        module.load_address = mapping->start;
        break;
    case MAPPING_BPF:
        module.name = "[bpf]";
        break;
    case MAPPING_VDSO:
        // A 32-bit task has a different vdso, and the recorded build id is that of the recorder's vdso.
        module.load_address = mapping->start >> 32 ? 64 : 32;
        break;
    case MAPPING_ANONYMOUS:
        // The path is that of the process's jitdump, if it has one.
        module = (struct module){.kind = MODULE_ANONYMOUS,
                                 .name = DYNAMIC_CODE_MODULE_NAME,
                                 .path = mapping->path,
                                 .build_id = "",
                                 .pid = change->pid,
                                 .text_start = mapping->is_data ? 0 : mapping->start,
                                 .text_end = mapping->is_data ? 0 : add_saturating(mapping->start, mapping->size)};
        break;
    case MAPPING_GENERATED:
        // The pid is 0, so that no perf map is matched to this module.
        module =
            (struct module){.kind = MODULE_ANONYMOUS, .name = DYNAMIC_CODE_MODULE_NAME, .path = "", .build_id = ""};
        break;
    case MAPPING_JIT_DUMP:
        module.name = DYNAMIC_CODE_MODULE_NAME;
        module.pid = change->pid;
        break;
    default:
        break;
    }
    SCOPED_STRBUF(identity);
    append_identity(&identity, module_table, &module, process);
    return add_module(module_table, module, identity.bytes);
}

uint32_t module_table_add_inherited_module(struct module_table *module_table, uint32_t parent, int32_t pid,
                                           uint32_t process)
{
    struct module module = module_table->profile.modules.rows[parent];
    module.ancestor_pid = module.ancestor_pid ? module.ancestor_pid : module.pid;
    module.pid = pid;
    module.is_superseded = false;
    SCOPED_STRBUF(identity);
    append_identity(&identity, module_table, &module, process);
    return add_module(module_table, module, identity.bytes);
}

void module_table_record_generated_code(struct module_table *module_table, uint32_t id, uint32_t process)
{
    struct module *modules = module_table->profile.modules.rows;
    struct pid_owner new_owner = {modules[id].pid, process, NO_ID, NO_ID},
                     *owner = ID_ROW(&module_table->pid_owners, &new_owner);
    if (owner->process != process) {
        if (owner->self_module != NO_ID)
            modules[owner->self_module].is_superseded = true;
        if (owner->inherited_module != NO_ID)
            modules[owner->inherited_module].is_superseded = true;
        *owner = new_owner;
    }
    *(modules[id].ancestor_pid ? &owner->inherited_module : &owner->self_module) = id;
}

uint32_t module_table_add_symbolized_module(struct module_table *module_table, const char *path)
{
    struct module module = {.kind = MODULE_NAMED,
                            .name = *path ? get_base_name(path) : "[Unknown]",
                            .path = path,
                            .build_id = "",
                            .symbols = {.verification = VERIFIED_RECORDED}};
    SCOPED_STRBUF(identity);
    append_identity(&identity, module_table, &module, 0);
    return add_module(module_table, module, identity.bytes);
}

struct path_checksum {
    const char *path;
    const char *checksum;
};

void module_table_restore_checksums(struct recording *recording, const struct input *previous_input,
                                    const struct profile *profile)
{
    struct string_pool *strings = &recording->strings;
    SCOPED(id_table) ID_TABLE(struct path_checksum, checksum) checksums = {};
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        const struct module *module = &profile->modules.rows[id];
        if (*module->checksum && strstr(module->identity, previous_input->fingerprint))
            ID_INTERN(&checksums, &(struct path_checksum){string_pool_add(strings, module->path),
                                                          string_pool_add(strings, module->checksum)});
    }
    for (size_t i = 0; checksums.count && i < recording->sideband_events.count; i++) {
        struct raw_mapping *mapping = &recording->sideband_events.items[i].mapping;
        uint32_t row = ID_FIND(&checksums, &(struct path_checksum){string_pool_add(strings, mapping->path), nullptr});
        if (row != NO_ID)
            mapping->checksum = checksums.rows[row].checksum;
    }
}

void module_table_release(struct module_table *module_table)
{
    profile_release(&module_table->profile);
    id_table_release(&module_table->checked_files.table);
    id_table_release(&module_table->pid_owners.table);
}
