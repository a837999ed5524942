// Every module that a recording maps, sampled or not, each with the identity string that matches it across results.
#pragma once

#include "formats/recording.h"
#include "schema/model/profile.h"

// The module table is a profile that has only modules. These are its first ids.
enum { MODULE_TABLE_UNMAPPED, MODULE_TABLE_GUEST, MODULE_TABLE_STACK_END };

struct checked_file {
    const char *path;
    uint64_t inode, generation;
    bool has_wrong_id;
};

// The last process that had generated code under a pid, with its self-created and its inherited anonymous module.
struct pid_owner {
    int32_t pid;
    uint32_t process, self_module, inherited_module;
};

struct module_table {
    struct profile profile;
    const struct recording *recording;
    char fingerprint[33];
    uint64_t recorded_from_ns, recorded_until_ns;
    ID_TABLE(struct checked_file, has_wrong_id) checked_files;
    ID_TABLE(struct pid_owner, process) pid_owners;
};

void module_table_init(struct module_table *module_table, const struct recording *recording, const struct input *input);
// `process` distinguishes the anonymous code of processes that had the same pid.
uint32_t module_table_add_mapping(struct module_table *module_table, const struct sideband_event *change,
                                  uint32_t process);
// Adds the anonymous code that a forked process inherits from the module `parent`. The child can overwrite it, so it is
// a separate module.
uint32_t module_table_add_inherited_module(struct module_table *module_table, uint32_t parent, int32_t pid,
                                           uint32_t process);
// Records that `process` created or inherited code in an anonymous module. Call it in timestamp order.
void module_table_record_generated_code(struct module_table *module_table, uint32_t module, uint32_t process);
uint32_t module_table_add_symbolized_module(struct module_table *module_table, const char *path);
// An archive has no VTune database with checksums, so a reimported recording copies them from the previous result's
// `profile`.
void module_table_restore_checksums(struct recording *recording, const struct input *previous_input,
                                    const struct profile *profile);
void module_table_release(struct module_table *module_table);
