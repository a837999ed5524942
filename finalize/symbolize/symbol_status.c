#include "finalize/symbolize/symbol_status.h"

#include "base/os/path.h"
#include "base/os/pe_file.h"
#include "schema/model/module_origin.h"

struct status_message {
    const char *kind;
    struct strbuf text;
};

PRINTF_LIKE(3) static void append_sentence(struct status_message *message, const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    message->kind = message->kind ? message->kind : kind;
    strbuf_append_item(&message->text, " ", "");
    strbuf_vappendf(&message->text, format, arguments);
    va_end(arguments);
}

static bool is_packaged(const struct module *module)
{
    return (string_starts_with(module->path, "/usr/") && !string_starts_with(module->path, "/usr/local/")) ||
           string_starts_with(module->path, "/lib") || string_starts_with(module->path, "/bin/") ||
           string_starts_with(module->path, "/sbin/");
}

static void append_debug_info_advice(struct status_message *message, const struct module *module)
{
    static const char *const glibc_names[] = {"libc.so", "libc-2", "libm.so", "libm-2", "ld-linux", "libpthread"};
    bool is_glibc = false;
    for (size_t i = 0; i < COUNT_OF(glibc_names); i++)
        is_glibc |= string_starts_with(module->name, glibc_names[i]);
    if (is_glibc)
        append_sentence(message, nullptr, "Install libc6-dbg (glibc-debuginfo on RPM systems).");
    else if (is_packaged(module))
        append_sentence(message, nullptr, "Install the -dbgsym or -debuginfo package for %s.", module->path);
    else if (module_is_runtime_library(module))
        append_sentence(message, nullptr, "Pass the folder of your toolchain's debug file for it with -search-dir.");
    else
        append_sentence(message, nullptr, "Build it with -g, or pass its debug file's folder with -search-dir.");
}

static void describe_rejection(struct status_message *message, const struct rejection_reason *rejection)
{
    static const struct {
        enum diagnostic_id kind;
        const char *remedy;
    } remedies[] = {
        {DIAGNOSTIC_REBUILT,
         "Pass the folder of the recorded build with -search-dir; that is also the way to insist on this "
         "file, since a copy is judged by build id and shape alone."},
        {DIAGNOSTIC_OTHER_FILE,
         "Pass the container's files with -sysroot, or the folder of the recorded build with -search-dir."},
        {DIAGNOSTIC_JIT_MAP_SHARED, "A jitdump, recorded with perf record -k mono, tells the two apart."},
    };
    const char *remedy = "Pass the folder of the recorded build with -search-dir.";
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (string_equals(rejection->kind, diagnostic_kinds[remedies[i].kind].name))
            remedy = remedies[i].remedy;
    append_sentence(message, rejection->kind, "%s, so it is not used. %s", rejection->text, remedy);
}

static void describe_missing_file(struct status_message *message, const struct module *module)
{
    switch (module->kind) {
    case MODULE_KERNEL:
    case MODULE_KERNEL_MODULE:
        append_sentence(
            message, KIND_NAME(KERNEL_SYMBOLS_MISSING),
            "No symbols of the recording's kernel were found. Pass a copy of its /proc/kallsyms, made as root, with "
            "-kallsyms, or the folder of its %s with -search-dir.",
            module->kind == MODULE_KERNEL ? "vmlinux" : "modules");
        break;
    case MODULE_ANONYMOUS:
    case MODULE_JIT_DUMP:
        if (!module->pid) {
            append_sentence(message, KIND_NAME(JIT_MAP_MISSING),
                            "This code was made at run time, and only VTune's database names it.");
            break;
        }
        append_sentence(
            message, KIND_NAME(JIT_MAP_MISSING),
            "This code was made at run time, and no perf-%d.map or jitdump names it. Have the runtime write one (node "
            "--perf-basic-prof, java -XX:+DumpPerfMapAtExit), and pass its folder with -search-dir.",
            module->pid);
        break;
    case MODULE_VDSO:
        if (!*module->build_id && !*module->kernel_release) {
            append_sentence(message, KIND_NAME(BINARY_MISSING),
                            "The recording has neither a build id nor a kernel release to tell its vdso by.");
            break;
        }
        append_sentence(message, KIND_NAME(BINARY_MISSING),
                        "The recording's vdso was not found. Finalize with -archive on the recording "
                        "machine, or pass a bundle from perf archive with -search-dir.");
        break;
    case MODULE_WINDOWS:
        append_sentence(
            message, KIND_NAME(WINDOWS_MODULE),
            "It is a Windows module, and %s was not found. Pass the folder that has it and its PDB with -search-dir, "
            "or a copy of the recording machine's drive with -sysroot.",
            module->path);
        break;
    case MODULE_GUEST:
        append_sentence(message, KIND_NAME(GUEST),
                        "These samples fell in a virtual machine. Record inside it to get names.");
        break;
    default:
        append_sentence(message, KIND_NAME(BINARY_MISSING),
                        "%s%s%s was not found. Pass its folder with -search-dir, or a copy of the "
                        "recording machine's files with -sysroot.",
                        module->path, *module->build_id ? " with build id " : "", module->build_id);
    }
}

static void describe_symbol_map(struct status_message *message, const struct module *module,
                                const struct module_outcome *outcome)
{
    if (module->kind == MODULE_ANONYMOUS && outcome->min_level == LEVEL_NONE && !outcome->symbolization->problem)
        append_sentence(message, KIND_NAME(JIT_MAP_INCOMPLETE),
                        "Some of its code is not in %s, or was replaced while it ran. A jitdump, "
                        "recorded with perf record -k mono, tells when.",
                        outcome->symbol_map->display_path);
    if (outcome->symbol_map->is_guessed)
        append_sentence(
            message, KIND_NAME(JIT_MAP_GUESSED),
            "No perf-%d.map was found, so its names are from %s, which fits its addresses, as the map of a process in "
            "a "
            "pid namespace would. If that is another program's, they are wrong.",
            module->pid, outcome->symbol_map->display_path);
    if (outcome->is_map_shared)
        append_sentence(
            message, KIND_NAME(JIT_MAP_SHARED),
            "Processes on several hosts had its pid, and %s can be right for only one. Finalize each recording with "
            "its own map, and merge the results.",
            outcome->symbol_map->display_path);
}

static void describe_missing_pdb(struct status_message *message, const struct module_outcome *outcome)
{
    const struct module_files *files = outcome->files;
    const struct pdb_reference *pdb = &pe_file_downcast(files->binary)->pdb;
    const char *name = path_get_recorded_basename(pdb->path);
    if (files->debug)
        append_sentence(message, KIND_NAME(NO_DEBUG_INFO), "It has no source lines or inlined functions.");
    else
        append_sentence(message, KIND_NAME(NO_SYMBOLS), "Only its exported functions have names.");
    if (files->debug_rejection.text)
        append_sentence(message, nullptr, "%s, so it is not used.", files->debug_rejection.text);
    if (*name && !files->pdb_count)
        append_sentence(message, nullptr,
                        "Its PDB was not found. Pass the folder of %s, or a symbol store with %s/%s, with -search-dir.",
                        name, name, pdb->key);
    else if (*name)
        append_sentence(message, nullptr, "Pass the folder of the right %s with -search-dir.", name);
    else if (*files->binary->debug_link)
        append_sentence(message, nullptr, "Pass the folder of %s with -search-dir.", files->binary->debug_link);
    else
        append_sentence(message, nullptr, "Build it with /Zi and link it with /DEBUG, or with MinGW build it with -g.");
}

static void describe_windows_limitations(struct status_message *message, const struct module_outcome *outcome)
{
    const struct elf_file *debug = outcome->files->debug;
    const char *pdb_path = outcome->symbolization->pdb_path;
    bool has_dwarf = debug && debug->has_debug_info;
    // Where a PDB was found but could not be read, that has been said, with what to do.
    bool is_explained =
        outcome->files->pdb_count && message->kind && !string_equals(message->kind, KIND_NAME(BUILD_ID_MISMATCH));
    if (!has_dwarf && !pdb_path && !is_explained)
        describe_missing_pdb(message, outcome);
    else if (!has_dwarf && pdb_path && outcome->max_level < LEVEL_LINES)
        append_sentence(
            message, KIND_NAME(NO_DEBUG_INFO),
            "%s has only public symbols for this code, so no source lines, inlined functions or static functions.",
            pdb_path);
    bool has_all_functions = debug || outcome->max_level >= LEVEL_LINES;
    if (!has_all_functions && outcome->max_level == LEVEL_SYMBOLS && outcome->files->binary->bits == 32)
        append_sentence(message, nullptr,
                        "Where its functions end is inferred, so a few samples may count for the one before.");
    if (outcome->files->verification_result.verification == VERIFIED_BY_SHAPE)
        append_sentence(message, KIND_NAME(UNVERIFIED),
                        "It is unverified: the recording has only its name and size to check it by.");
}

static void describe_limitations(struct status_message *message, const struct module *module,
                                 const struct module_outcome *outcome)
{
    const struct module_files *files = outcome->files;
    bool is_elf_binary =
        module->kind == MODULE_FILE || module->kind == MODULE_ELF_LOADED || module->kind == MODULE_ELF_IMAGE;
    if (is_elf_binary && !(files->debug && files->debug->has_debug_info)) {
        if (outcome->min_level < LEVEL_SYMBOLS && !files->debug)
            append_sentence(message, KIND_NAME(NO_SYMBOLS), "It is stripped, so only exported functions have names.");
        else
            append_sentence(message, KIND_NAME(NO_DEBUG_INFO),
                            "It has no debug information, so no source lines or inlined functions.");
        if (files->debug_rejection.text)
            append_sentence(message, nullptr, "%s, so it is not used.", files->debug_rejection.text);
        append_debug_info_advice(message, module);
    }
    if (files->verification_result.warning)
        append_sentence(
            message, KIND_NAME(UNVERIFIED),
            "The file %s, and the recording has no build id to check it by. If it is another "
            "build, its names are wrong: finalize with -force, and the recorded build's folder as -search-dir.",
            files->verification_result.warning);
    else if (is_elf_binary && files->verification_result.verification == VERIFIED_BY_SHAPE &&
             !*module_files_get_primary(files)->build_id)
        append_sentence(message, KIND_NAME(UNVERIFIED),
                        "It is unverified: the file has no build id. Link it with -Wl,--build-id.");
    else if (is_elf_binary && files->verification_result.verification == VERIFIED_BY_SHAPE)
        append_sentence(message, KIND_NAME(UNVERIFIED), "It is unverified: the recording has no build id for it.%s",
                        module->kind == MODULE_FILE ? " Record with --buildid-mmap." : "");
}

// Only kernel code gets here: its file is stripped, or its list lacks it.
static void describe_missing_kernel_symbols(struct status_message *message, const char *path,
                                            const struct module *module)
{
    append_sentence(
        message, KIND_NAME(KERNEL_SYMBOLS_MISSING),
        "%s has no names for this code. Pass a copy of the recording machine's /proc/kallsyms with -kallsyms, or the "
        "folder of its unstripped %s with -search-dir.",
        path, module->kind == MODULE_KERNEL ? "vmlinux" : "modules");
}

struct symbol_origin describe_symbol_status(const struct module *module, const struct module_outcome *outcome,
                                            struct string_pool *strings)
{
    const struct module_files *files = outcome->files;
    const struct symbolization *symbolization = outcome->symbolization;
    const struct elf_file *elf = outcome->symbol_map ? nullptr : module_files_get_primary(files);
    struct symbol_origin origin = {
        .binary_file = "", .debug_file = "", .file_build_id = "", .tried_paths = files->tried_paths};
    struct status_message message = {};
    bool is_used =
        symbolization && !symbolization->rejects_file &&
        (elf || (outcome->symbol_map && (outcome->max_level > LEVEL_NONE || module->kind == MODULE_ANONYMOUS)));
    if (outcome->failure)
        append_sentence(&message, KIND_NAME(WORKER_FAILED),
                        "Reading its symbols %s, so it has %s. If the file is sound, raise -symbol-timeout "
                        "or -symbol-memory.",
                        outcome->failure, symbolization ? "names from its symbol table only" : "offsets only");
    if (symbolization && symbolization->problem)
        append_sentence(&message, symbolization->problem_kind, "%s", symbolization->problem);
    if (is_used) {
        origin.verification =
            outcome->symbol_map ? outcome->symbol_map->verification : files->verification_result.verification;
        origin.binary_file = elf ? elf->display_path : outcome->symbol_map->display_path;
        origin.file_build_id = elf ? elf->build_id : "";
        if (elf && !*elf->build_id && module->kind != MODULE_WINDOWS)
            origin.code_hash = elf_file_hash_code(elf);
        if (files->debug && files->debug->has_debug_info && outcome->max_level >= LEVEL_LINES)
            origin.debug_file = files->debug->display_path;
        if (symbolization->pdb_path)
            origin.debug_file = string_pool_add(strings, symbolization->pdb_path);
        if (outcome->symbol_map)
            describe_symbol_map(&message, module, outcome);
        if (module->kind == MODULE_WINDOWS)
            describe_windows_limitations(&message, outcome);
        else
            describe_limitations(&message, module, outcome);
    } else if (!message.kind && files->rejection.text && !files->verification_result.verification) {
        describe_rejection(&message, &files->rejection);
    } else if (!message.kind && module_is_kernel_code(module) &&
               (files->binary || (outcome->symbol_map && !outcome->symbol_map->is_live))) {
        describe_missing_kernel_symbols(
            &message, files->binary ? files->binary->display_path : outcome->symbol_map->display_path, module);
    } else if (!message.kind) {
        describe_missing_file(&message, module);
    }
    origin.problem_kind = message.kind ? message.kind : "";
    origin.problem = string_pool_add(strings, message.text.bytes);
    strbuf_release(&message.text);
    return origin;
}
