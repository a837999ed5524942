// Decides which JIT-compiled functions are the same function: across tiers, processes, and the runs of a merge or a
// comparison. It uses only what every result format stores, which is the runtime's symbol in `full_name`.
#pragma once

#include "schema/model/profile.h"

#define DYNAMIC_CODE_MODULE_NAME "[Dynamic code]"

// Whether `module` is a "jitted-PID-INDEX.so" that `perf inject --jit` wrote for one compilation of one function.
bool module_is_injected_jit(const struct module *module);

// Gives each JIT function its short name and source file, and each of its frames that has no line the line of its
// definition. The tiers of a function in one module become one row: `full_name` is one symbol, and `aliases` has the
// others. Renumbers functions and frames. A second call changes nothing.
void profile_parse_jit_names(struct profile *profile);
bool function_is_jit(const struct profile *profile, const struct function *function);

// A function for which function_is_jit is true.
struct jit_function {
    struct profile *profile;
    uint32_t id;
    uint32_t run;      // Within a run, one path is one source text.
    uint64_t file_key; // Equal for a source file in all runs, or 0.
    bool is_preferred; // Its symbol is shown in preference to those of other runs.
    uint64_t *key;     // Receives the result.
};

typedef ARRAY(struct jit_function) jit_functions;

// Gives equal keys, names and aliases to the functions that form one row. Functions with one signature and file keep
// separate rows only where it is certain which is which in every run. The others are added up in one row.
void jit_functions_match(const jit_functions *functions);
