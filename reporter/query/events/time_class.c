#include "reporter/query/events/time_class.h"

#include "reporter/query/filter.h"
#include "schema/model/thread_states.h"

const char *const time_class_titles[CLASS_COUNT] = {"", "Effective Time", "Spin Time", "Overhead Time"};

// The first pattern that matches a function's name determines its class.
static const struct {
    const char *pattern;
    enum time_class class;
} runtime_functions[] = {
    // LLVM's and Intel's OpenMP.
    {"__kmp_invoke_*", CLASS_OVERHEAD},
    {"__kmp_execute_tasks*", CLASS_SPIN},
    {"__kmp*barrier*", CLASS_SPIN},
    {"__kmp*wait*", CLASS_SPIN},
    {"__kmp*yield*", CLASS_SPIN},
    {"__kmp*pause*", CLASS_SPIN},
    {"__kmp*acquire*lock*", CLASS_SPIN},
    {"kmp_flag*", CLASS_SPIN},
    {"__kmp*", CLASS_OVERHEAD},
    // GCC's OpenMP.
    {"GOMP_barrier*", CLASS_SPIN},
    {"gomp_*barrier*", CLASS_SPIN},
    {"gomp_*_slow", CLASS_SPIN},
    {"GOMP_*", CLASS_OVERHEAD},
    {"gomp_*", CLASS_OVERHEAD},
    // TBB.
    {"tbb::*::receive_or_steal_task*", CLASS_SPIN},
    {"tbb::*::machine_pause*", CLASS_SPIN},
    {"tbb::*::prolonged_pause*", CLASS_SPIN},
    {"tbb::*backoff::*", CLASS_SPIN},
    {"tbb::*::spin_wait*", CLASS_SPIN},
    {"tbb::*spin*_mutex::*lock*", CLASS_SPIN},
    {"__TBB_Pause", CLASS_SPIN},
    {"tbb::detail::r1::*", CLASS_OVERHEAD},
    // MPI: the loops in which Open MPI, MPICH and UCX poll for a message.
    {"opal_progress*", CLASS_SPIN},
    {"ompi_request_*wait*", CLASS_SPIN},
    {"ompi_sync_wait_mt", CLASS_SPIN},
    {"MPID*_?rogress*", CLASS_SPIN},
    {"MPIR_Wait*", CLASS_SPIN},
    {"ucp_worker_progress", CLASS_SPIN},
    {"PMPI_Barrier", CLASS_SPIN},
    {"PMPI_Wait*", CLASS_SPIN},
    {"MPI_Barrier", CLASS_SPIN},
    {"MPI_Wait*", CLASS_SPIN},
    // pthreads.
    {"*pthread_spin_lock", CLASS_SPIN},
    {"*pthread_spin_trylock", CLASS_SPIN},
    {"*sched_yield", CLASS_SPIN},
};

// These are often stripped, and without symbols their spin time cannot be separated from their overhead.
static const char *const runtime_modules[] = {"libgomp*", "libomp.*", "libiomp5*", "libtbb.*"};

bool loaded_profile_has_recorded_time_classes(const struct loaded_profile *loaded_profile)
{
    const struct profile *profile = &loaded_profile->profile;
    SCOPED(memory) bool *has_label = NEW_ARRAY(bool, profile->inputs.count);
    uint32_t labeled_input_count = 0;
    for (uint32_t id = 0; id < profile->contexts.count; id++) {
        uint32_t input = profile->events.rows[profile->contexts.rows[id].event].input;
        if (!has_label[input] && loaded_profile_find_label(loaded_profile, id, LABEL_TIME_CLASS)) {
            has_label[input] = true;
            labeled_input_count++;
        }
    }
    return labeled_input_count == profile->inputs.count;
}

static enum time_class classify_function_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(runtime_functions); i++)
        if (matches_wildcard(runtime_functions[i].pattern, name))
            return runtime_functions[i].class;
    return CLASS_ANY;
}

// Returns CLASS_ANY for code that inherits its caller's class, such as the C library and the kernel.
static enum time_class classify_module(const struct profile *profile, const struct module *module)
{
    for (size_t i = 0; i < COUNT_OF(runtime_modules); i++)
        if (matches_wildcard(runtime_modules[i], module->name))
            return CLASS_OVERHEAD;
    return module_is_system(profile, module) ? CLASS_ANY : CLASS_EFFECTIVE;
}

// An inlined frame inherits the class of its containing function, unless it is a spin loop.
static uint8_t *classify_frames(const struct profile *profile)
{
    SCOPED(memory) uint8_t *function_classes = NEW_ARRAY(uint8_t, profile->functions.count);
    uint8_t *classes = NEW_ARRAY(uint8_t, profile->frames.count);
    for (uint32_t id = 0; id < profile->functions.count; id++)
        function_classes[id] = (uint8_t)classify_function_name(profile->functions.rows[id].name);
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.rows[id];
        uint8_t frame_class = function_classes[frame->function];
        classes[id] =
            frame->inlined_into == NO_ID || frame_class == CLASS_SPIN ? frame_class : classes[frame->inlined_into];
    }
    return classes;
}

// A runtime calls the program's code from within its barriers, so each frame is classified after its callers.
static uint8_t *classify_stacks(const struct profile *profile)
{
    SCOPED(memory) uint8_t *frame_classes = classify_frames(profile);
    SCOPED(memory) uint8_t *module_classes = NEW_ARRAY(uint8_t, profile->modules.count);
    uint8_t *classes = NEW_ARRAY(uint8_t, profile->stacks.count);
    for (uint32_t id = 0; id < profile->modules.count; id++)
        module_classes[id] = (uint8_t)classify_module(profile, &profile->modules.rows[id]);
    for (uint32_t id = 0; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.rows[id];
        const struct location *location = &profile->locations.rows[stack->location];
        uint8_t caller_class = stack->caller == NO_ID ? CLASS_EFFECTIVE : classes[stack->caller];
        uint8_t frame_class =
            frame_classes[location->frame] ? frame_classes[location->frame] : module_classes[location->module];
        bool inherits_class = frame_class == CLASS_ANY || (frame_class == CLASS_OVERHEAD && caller_class == CLASS_SPIN);
        classes[id] = inherits_class ? caller_class : frame_class;
    }
    return classes;
}

static enum time_class parse_class_label(const struct label *label)
{
    if (string_equals(label->text, TIME_CLASS_EFFECTIVE))
        return CLASS_EFFECTIVE;
    return string_equals(label->text, TIME_CLASS_SPIN) ? CLASS_SPIN : CLASS_OVERHEAD;
}

uint8_t *classify_totals(const struct loaded_profile *loaded_profile)
{
    const struct profile *profile = &loaded_profile->profile;
    SCOPED(memory) uint8_t *stack_classes = classify_stacks(profile);
    uint8_t *classes = NEW_ARRAY(uint8_t, profile->totals.count);
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        const struct total *total = &profile->totals.rows[id];
        const struct label *label = loaded_profile_find_label(loaded_profile, total->context, LABEL_TIME_CLASS);
        classes[id] = label ? (uint8_t)parse_class_label(label) : stack_classes[total->stack];
    }
    return classes;
}
