// Lists the files of a result directory to archive: the raw files and their metadata, but not VTune's database.
#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/vtune/vtune.h"

static void add_regular_file(const char *directory, const char *name, struct arena *arena, archived_file_list *files)
{
    struct stat status;
    const char *path = arena_format(arena, "%s/%s", directory, name);
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        ARRAY_PUSH(files, (struct archived_file){path, name});
}

struct error *vtune_list_files(const struct raw_input *input, struct arena *arena, archived_file_list *files)
{
    SCOPED(array) string_list names = {};
    TRY(directory_list(input->name, arena, &names));
    ARRAY_EACH(name, &names) {
        uint32_t run_index;
        SCOPED(array) string_list child_names = {};
        const char *path = arena_format(arena, "%s/%s", input->name, *name);
        if (string_ends_with(*name, ".vtune") || string_ends_with(*name, ".amplxe") || string_equals(*name, ".bad"))
            add_regular_file(input->name, *name, arena, files);
        else if ((string_equals(*name, "config") || path_parse_number_suffix(*name, "data.", &run_index)) &&
                 file_is_directory(path))
            TRY(directory_list(path, arena, &child_names));
        ARRAY_EACH(child_name, &child_names)
            add_regular_file(input->name, arena_format(arena, "%s/%s", *name, *child_name), arena, files);
    }
    return nullptr;
}

void vtune_list_data_files(const struct raw_input *input, struct arena *arena, string_list *paths)
{
    SCOPED(array) string_list subdirectories = {};
    error_destroy(directory_list(input->name, arena, &subdirectories));
    ARRAY_EACH(subdirectory, &subdirectories) {
        SCOPED(array) string_list names = {};
        const char *path = arena_format(arena, "%s/%s", input->name, *subdirectory);
        if (string_starts_with(*subdirectory, "data.") || string_equals(*subdirectory, "sqlite-db"))
            error_destroy(directory_list(path, arena, &names));
        ARRAY_EACH(name, &names)
            ARRAY_PUSH(paths, arena_format(arena, "%s/%s", path, *name));
    }
}
