// A result in memory: everything but the individual samples. Rows refer to each other by id, NO_ID meaning none, and
// always to an earlier row within one table. Every string is in `strings`, so equal strings are equal pointers; none
// is nullptr. Results store the numbers of the enums here, so those never change.
#pragma once

#include "base/string_pool.h"
#include "schema/model/diagnostics.h"

// A deeper stack keeps its innermost frames, under one that marks the truncation.
constexpr int STACK_DEPTH_LIMIT = 8192;
constexpr int INLINE_DEPTH_LIMIT = 1024;
constexpr int LABELS_PER_SAMPLE_LIMIT = 256;

struct input {
    const char *path, *fingerprint, *format, *collector, *host, *os, *architecture, *command_line, *cpu_name;
    const char *cpu_id; // The maker, family and model, as the collector formats them.
    const char *stamp;  // Lets a batch tell that the input and the options have not changed.
    uint64_t cpu_frequency_hz, cpu_count, size;
    uint64_t core_count;      // Physical cores, or 0 if unknown. It equals cpu_count if SMT is off.
    uint64_t clock_origin_ns; // A sample's time less this is its time since the input's start.
    uint64_t elapsed_ns, start_unix_ns;
    uint32_t start_is_estimated;
    uint32_t charges_callers; // The collector's own reports charge a frame above the leaf.
    uint64_t pending_stacks;  // Those that unwinding with more binaries could lengthen.
    uint32_t format_version;  // Of the result that it was first imported into, which decides what was kept of it.
    uint32_t has_loops;       // Loop detection ran on every binary that was found.
};

enum event_role : uint32_t {
    ROLE_OTHER,
    // In order of preference as the source of CPU time.
    ROLE_CLOCK,
    ROLE_REFERENCE_CYCLES,
    ROLE_CYCLES,
    ROLE_INSTRUCTIONS,
    // Events that no collector sampled, but that are derived from what it recorded. A sample of a thread's state is a
    // time interval: it starts at the sample's time, and lasts for its period. One thread's never overlap.
    ROLE_RUNNING,
    ROLE_READY,
    ROLE_BLOCKED,
    ROLE_UNKNOWN_STATE,
    ROLE_BRANCH, // A taken branch, at its source.
    ROLE_COUNT,
};

static inline bool role_is_derived(enum event_role role)
{
    return role >= ROLE_RUNNING;
}

static inline bool role_is_state(enum event_role role)
{
    return role >= ROLE_RUNNING && role <= ROLE_UNKNOWN_STATE;
}

struct event {
    const char *name, *family;
    uint32_t input;
    enum event_role role;
    double ns_per_count; // 0 if the event does not measure time.
};

// One program's run: an exec starts a new one.
struct process {
    const char *name;
    uint32_t input;
    int32_t pid;
};

struct thread {
    const char *name;
    uint32_t process;
    int32_t tid;
};

enum attribute_kind : uint32_t {
    ATTRIBUTE_NUMBER,
    ATTRIBUTE_ADDRESS,
    ATTRIBUTE_TEXT,
    ATTRIBUTE_STACK, // The id of a stack: another location that the sample refers to. Check its range before use.
    ATTRIBUTE_KIND_COUNT,
};

// A property of a sample, such as its cgroup.
struct attribute {
    const char *name;
    const char *title;
    enum attribute_kind kind;
    // It has too many values to be part of a context, so it is a column of the chunks, where 0 means none.
    uint32_t is_per_sample;
};

// An attribute's value. With the labels before it, it stands for a set of them.
struct label {
    const char *text;
    uint64_t number;
    uint32_t previous, attribute;
};

struct context {
    const char *command;
    uint32_t event, thread;
    int32_t cpu, package; // -1 when not recorded.
    uint32_t labels;
};

// What a location's offset means.
enum module_kind : uint32_t {
    MODULE_UNMAPPED,      // A run-time address.
    MODULE_FILE,          // A file offset.
    MODULE_VDSO,          // A file offset.
    MODULE_KERNEL,        // A run-time address; the symbol named by `path` was at `load_address`.
    MODULE_KERNEL_MODULE, // From `load_address`.
    MODULE_BPF,           // From the start of the program named by `path`.
    MODULE_ANONYMOUS,     // A run-time address in process `pid`.
    MODULE_JIT_DUMP,      // An offset in the jitdump file.
    MODULE_WINDOWS,       // From the load address.
    MODULE_ELF_LOADED,    // From the page where the first executable segment was loaded.
    MODULE_NAMED,         // No offset: the collector named the frames, and this only tells them apart.
    MODULE_GUEST,         // A run-time address in a virtual machine.
    MODULE_STACK_END,     // A stack_end.
    // From the page where the first segment was loaded. Without an `image_size`, only its executable mapping is
    // recorded, and that may be stated in file offsets instead.
    MODULE_ELF_IMAGE,
    MODULE_KIND_COUNT,
};

enum stack_end {
    STACK_END_UNKNOWN,
    STACK_END_SKIPPED,
    STACK_END_STITCH,     // Above it, the stack goes on in the thread that forked the parallel region.
    STACK_END_UNRECORDED, // The whole stack of a state that has none.
};

enum verification : uint32_t {
    VERIFIED_NONE,     // No file is used.
    VERIFIED_BY_SHAPE, // Nothing contradicts the recording.
    VERIFIED_BY_INODE,
    VERIFIED_BY_BUILD_ID,
    VERIFIED_RECORDED, // The names came with the recording.
    VERIFIED_BY_CHECKSUM,
    VERIFICATION_COUNT,
};

// Where a module's names came from. `problem` says what is missing and what would fix it.
struct symbol_origin {
    const char *binary_file, *debug_file, *file_build_id, *tried_paths, *problem_kind, *problem;
    enum verification verification;
    uint64_t code_hash; // For a `binary_file` without a build id, a hash of its executable segments. Otherwise 0.
};

struct module {
    const char *identity; // Equal for modules that are certainly the same code.
    const char *name, *path, *build_id, *host, *kernel_release;
    enum module_kind kind;
    int32_t pid;
    uint64_t device, inode;
    uint64_t generation, load_address;
    uint32_t is_superseded;        // For anonymous code: a later program made code under the same pid.
    int32_t ancestor_pid;          // For anonymous code inherited by fork: the pid that mapped it. Otherwise 0.
    uint64_t text_start, text_end; // The span of the executable mappings, in the terms of a location's offset.
    uint64_t image_size;           // From the first page to the last byte of its segments, or 0.
    const char *checksum;          // The MD5 of its file in hex, or empty.
    // Unix times, or 0. For a file with an inode, the span ends when it was first mapped.
    uint64_t recorded_from_ns, recorded_until_ns;
    struct symbol_origin symbols;
};

enum binary_format : uint8_t { BINARY_NONE, BINARY_ELF, BINARY_PE, BINARY_FORMAT_COUNT };

// What follows from a module's kind alone.
struct module_traits {
    enum binary_format binary_format; // Of the file that contains its code.
    bool is_kernel_code;
    bool is_system_code;           // Whatever its path.
    bool has_display_path;         // Its path tells it from others of its name.
    bool is_symbolized_from_files; // Otherwise its names come with the recording, or it has none.
    bool has_named_data;           // Its variables lie at a fixed distance from its code.
    bool has_unwinding_rules;      // In its file, which an archive may therefore need.
};

struct file {
    const char *path;
    const char *md5; // In hex, or empty.
};

// What a function has if it stands for a loop. Otherwise it is zeroed. See loops.h.
struct loop_info {
    uint64_t header;         // The address at which each iteration begins, or 0 if that is not known.
    const char *vector_sets; // As "AVX(128); AVX2(256)".
    uint32_t depth;          // From 1, among the loops of the function that holds the machine code.
    uint32_t line;
    int32_t packed_bits; // The width of its widest arithmetic on several numbers at once.
};

struct function {
    const char *name, *full_name;
    uint64_t discriminator; // Keeps apart functions that agree in all else.
    uint32_t module, file;
    uint64_t start_address;
    // With lambdas in its name: in the high half, a hash of how many like each its function has; in the low half, a
    // hash of which of those each is. That stays when lines move. A loop has the same for the loops of its function.
    // Otherwise 0.
    uint64_t lambda_order;
    // The other names of its code, each followed by a line end.
    const char *aliases;
    struct loop_info loop;
    // For an outlined OpenMP region whose parent DWARF identifies: the name of the parent, a newline and its full name.
    const char *outlined_from;
    uint32_t start_line; // The line of its declaration in `file`, or 0 if unknown.
    // If a compiler or a linker folded several functions into its code, their names, as "first = second".
    const char *folded_names;
};

// A line of a function, with the chain of calls that it was inlined through.
struct frame {
    uint32_t inlined_into, function, file, line;
    // Where this copy of the function starts, or 0. It is not stored: it lets a result that takes only some of these
    // frames have the start address that its own samples give.
    uint64_t copy_start;
};

enum symbol_level : uint32_t { LEVEL_NONE, LEVEL_BOUNDS, LEVEL_SYMBOLS, LEVEL_LINES, LEVEL_DEBUG_INFO, LEVEL_COUNT };

struct location {
    uint64_t offset;
    uint32_t module, is_return;
    // A data address. Its offset extrapolates the module's executable mapping beyond both its ends, and
    // its frame's function is the variable there.
    uint32_t is_data;
    enum symbol_level level;
    uint64_t address; // In the module's file once that is known; until then the offset.
    uint32_t frame;
    uint32_t loop_frame; // The same chain with loop frames inserted, or NO_ID if they are not known.
};

static inline struct location make_unsymbolized_location(uint32_t module, uint64_t offset, bool is_return)
{
    return (struct location){.offset = offset,
                             .module = module,
                             .is_return = is_return,
                             .address = offset,
                             .frame = NO_ID,
                             .loop_frame = NO_ID};
}

static inline struct location make_unsymbolized_data_location(uint32_t module, uint64_t offset)
{
    struct location location = make_unsymbolized_location(module, offset, false);
    location.is_data = true;
    return location;
}

// The same location in `module`, without its name.
static inline struct location location_strip_symbols(const struct location *location, uint32_t module)
{
    return location->is_data ? make_unsymbolized_data_location(module, location->offset)
                             : make_unsymbolized_location(module, location->offset, location->is_return);
}

struct stack {
    uint32_t caller, location;
};

struct total {
    uint32_t context, stack;
    uint32_t uncharged_frames; // How many frames, from the leaf, the collector's own reports skip.
    uint64_t samples, count;
};

struct diagnostic {
    const char *kind, *subject, *detail;
    uint32_t input;
    enum severity severity;
    uint64_t count;
};

struct profile {
    struct string_pool strings;
    ID_SET(struct input) inputs;
    ID_SET(struct event) events;
    ID_SET(struct process) processes;
    ID_SET(struct thread) threads;
    ID_TABLE(struct attribute, title) attributes;
    ID_SET(struct label) labels;
    ID_TABLE_KEYED(struct context, offsetof(struct context, labels) + sizeof(uint32_t)) contexts;
    ID_TABLE(struct module, name) modules;
    ID_TABLE(struct file, md5) files;
    ID_TABLE(struct function, start_address) functions;
    ID_SET(struct frame) frames;
    ID_TABLE(struct location, level) locations;
    ID_SET(struct stack) stacks;
    ID_TABLE_KEYED(struct total, 3 * sizeof(uint32_t)) totals;
    ID_SET(struct diagnostic) diagnostics;
};

// The keys of these rows are hashed as bytes, so they must have no padding.
static_assert(sizeof(struct label) == sizeof(char *) + 16, "a label is all key");
static_assert(offsetof(struct location, level) == 20, "a location's key is its first four members");
static_assert(offsetof(struct function, start_address) == 2 * sizeof(char *) + 16, "a function's key has five members");
