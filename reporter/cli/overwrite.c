#include "reporter/cli/overwrite.h"

#include "base/os/file.h"
#include "base/os/path.h"

struct file_prefix {
    char bytes[64];
    size_t size;
};

static struct file_prefix read_file_prefix(const char *path)
{
    struct file_prefix prefix = {};
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd >= 0)
        prefix.size = file_read(fd, prefix.bytes, sizeof prefix.bytes - 1);
    return prefix;
}

// pprof is the only binary format. Its gzip header has no file name, mtime or OS, unlike the gzip program's.
static bool has_pprof_header(const struct file_prefix *prefix)
{
    constexpr int GZIP_OS_OFFSET = 9;
    return memcmp(prefix->bytes, "\x1f\x8b\x08\0\0\0\0\0", 8) == 0 && prefix->bytes[GZIP_OS_OFFSET] == '\xff';
}

// No report starts with one of these magic numbers, so such a file is not the output of an earlier run.
static bool has_input_magic(const struct file_prefix *prefix)
{
    static const char *const magics[] = {"PERFILE2",        "2ELIFREP", "PERFFILE",     "Sample6 ", "Sample7 ",
                                         "SQLite format 3", "\177ELF",  "\x1f\x8b\x08", "\3757zXZ", "\x28\xb5\x2f\xfd"};
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (string_starts_with(prefix->bytes, magics[i]))
            return !has_pprof_header(prefix);
    return false;
}

// A recording's other files, such as data.0, have no magic number, so they are recognized by their path and name.
static bool is_part_of_recording(const struct loaded_profile *loaded_profile, const char *path,
                                 const struct file_prefix *prefix)
{
    SCOPED(memory) char *real_path = realpath(path, nullptr);
    if (!real_path || has_pprof_header(prefix))
        return false;
    uint32_t part_number;
    bool is_binary = strlen(prefix->bytes) < prefix->size;
    bool has_part_name = path_parse_number_suffix(path_get_basename(real_path), "data.", &part_number);
    for (uint32_t id = 0; id < loaded_profile->profile.inputs.count && (is_binary || has_part_name); id++) {
        SCOPED(memory) char *input_path = realpath(loaded_profile->profile.inputs.rows[id].path, nullptr);
        if (input_path && string_starts_with(real_path, input_path))
            return true;
    }
    return is_binary && has_part_name;
}

static void list_input_files(const struct loaded_profile *loaded_profile, string_list *paths)
{
    const struct profile *profile = &loaded_profile->profile;
    ARRAY_PUSH(paths, loaded_profile->name);
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        ARRAY_PUSH(paths, profile->inputs.rows[id].path);
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        ARRAY_PUSH(paths, profile->modules.rows[id].symbols.binary_file);
        ARRAY_PUSH(paths, profile->modules.rows[id].symbols.debug_file);
    }
}

// Compares base names, since the source file may have been found outside its recorded directory.
static bool is_listed_source_file(const struct report_context *context, const char *path)
{
    const struct profile *profile = &context->profile_set.profiles[DIFF_TARGET]->profile;
    SCOPED(memory) char *real_path = realpath(path, nullptr);
    for (uint32_t id = 0; real_path && context->options->table.source_objects.count && id < profile->files.count; id++)
        if (string_equals(path_get_basename(profile->files.rows[id].path), path_get_basename(real_path)))
            return true;
    return false;
}

struct error *validate_output_path(const struct report_arguments *arguments, const struct report_context *context)
{
    const char *output_path = arguments->options.output.path;
    struct stat status;
    if (!output_path || stat(output_path, &status) || !S_ISREG(status.st_mode))
        return nullptr;
    SCOPED(array) string_list paths = {};
    ARRAY_EACH(path, &arguments->parsed_arguments.option_files)
        ARRAY_PUSH(&paths, *path);
    TRY(profile_set_load_tables(&context->profile_set, true));
    struct file_prefix prefix = read_file_prefix(output_path);
    bool is_input_file = has_input_magic(&prefix) || is_listed_source_file(context, output_path);
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++) {
        list_input_files(context->profile_set.profiles[side], &paths);
        is_input_file |= is_part_of_recording(context->profile_set.profiles[side], output_path, &prefix);
    }
    ARRAY_EACH(path, &paths)
        is_input_file |= file_is_same(output_path, *path);
    return is_input_file
               ? error_new_usage("-report-output %s would overwrite a profile, or a file that this report is made from",
                                 output_path)
               : nullptr;
}
