#include "formats/sideband.h"

const struct mapping_traits mapping_traits[MAPPING_KIND_COUNT] = {
    [MAPPING_FILE] = {MODULE_FILE},
    [MAPPING_ANONYMOUS] = {MODULE_ANONYMOUS},
    [MAPPING_VDSO] = {MODULE_VDSO},
    [MAPPING_KERNEL] = {MODULE_KERNEL},
    [MAPPING_KERNEL_MODULE] = {MODULE_KERNEL_MODULE},
    [MAPPING_BPF] = {MODULE_BPF},
    [MAPPING_JIT_DUMP] = {MODULE_JIT_DUMP},
    [MAPPING_WINDOWS] = {MODULE_WINDOWS, .can_be_global_user_code = true},
    [MAPPING_ELF_LOADED] = {MODULE_ELF_LOADED, .can_be_global_user_code = true},
    [MAPPING_ELF_IMAGE] = {MODULE_ELF_IMAGE, .can_be_global_user_code = true},
    [MAPPING_GENERATED] = {MODULE_ANONYMOUS, .can_be_global_user_code = true},
};
