// Whether a file is the one that a recording mapped, and where the recorded offsets lie in it.
//
// All verification follows one rule: the strongest reliable evidence decides. In order, that is the build id, the inode
// with its timestamps, the layout of the mapping, and the path. A build id is unreliable if it was not read from the
// code that ran.
#pragma once

#include "base/os/elf_file.h"
#include "base/strbuf.h"
#include "finalize/object/module_files.h"
#include "formats/recording.h"
#include "schema/model/profile.h"

enum file_origin {
    ORIGIN_COPY,          // Verified by build id and layout only.
    ORIGIN_RECORDED_PATH, // Its inode and age count too.
    ORIGIN_DELETED_PATH,  // The recorded file had been deleted from there, so only proof counts.
};

// Adds the reason for a rejection to `rejection`.
struct verification_result verify_module_file(const struct module *module, const struct elf_file *file,
                                              enum file_origin origin, struct strbuf *rejection);
// For an id that the recorder read by path when it ended, at `end_ns`, on this host: whether the path led to another
// file than the one that ran.
bool is_build_id_from_other_file(const struct module *module, uint64_t end_ns);
// Clears the build ids and inodes that the recording's own mappings show to be unreliable.
void clear_unreliable_build_ids(struct recording *recording);
// Whether a file module is one that `perf inject --jit` made of a just-in-time compiler's code.
bool module_is_generated_code(const struct module *module);
// The kernel adds " (deleted)" to the path of a file that was removed while it ran.
size_t get_length_without_deleted_suffix(const char *path);
// The address in `file` of a location's offset. False if the file has no code there.
bool translate_code_offset(const struct module *module, const struct elf_file *file, uint64_t offset,
                           uint64_t *address);
// The same for the offset of a data location.
bool translate_data_offset(const struct module *module, const struct elf_file *file, uint64_t offset,
                           uint64_t *address);
// For a module that has a checksum.
struct verification_result verify_file_checksum(const struct module *module, const char *path,
                                                struct strbuf *rejection);
