// One worker's task: symbolizing the addresses that one source of symbols covers.
#pragma once

#include "base/os/workers.h"
#include "finalize/locate/debug_file_locator.h"
#include "finalize/object/symbolization.h"
#include "formats/recording.h"

enum job_kind {
    JOB_OBJECT_FILE,
    JOB_KALLSYMS,
    JOB_JIT_MAP,
    JOB_MAPPING_NAME,      // A BPF program, whose mapping has its name.
    JOB_EMBEDDED_SYMBOLS,  // From the recording,
    JOB_EMBEDDED_KALLSYMS, // as is this.
};

enum job_goal { GOAL_CODE, GOAL_DATA, GOAL_LOOPS };

struct symbol_job {
    enum job_kind kind;
    enum job_goal goal;
    struct debug_file_locator *locator;
    const struct worker_limits *limits;
    const struct profile *profile;
    const struct module_files *files; // Of the first module; the others have the same.
    const struct symbol_map *symbol_map;
    const struct recording *recording;
    const struct raw_symbol_file *embedded_symbols;
    id_list modules;
    ARRAY(struct lookup) lookups;
    const char *first_failure; // Once a worker has failed, the next skips the debug information.
};

// A worker_task's function. The reply is an encoded symbolization.
void symbol_job_run(void *job, struct strbuf *reply);
