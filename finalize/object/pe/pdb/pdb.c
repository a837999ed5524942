#include "finalize/object/pe/pdb/pdb.h"

#include "base/os/file.h"
#include "finalize/object/demangle.h"
#include "finalize/object/pe/llvm_tool.h"
#include "finalize/object/pe/pdb/stub_image.h"
#include "schema/model/row_types.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>

struct error *pdb_open(struct pdb *pdb, const char *path, const struct pe_file *image,
                       const struct worker_limits *limits)
{
    struct stat status;
    *pdb = (struct pdb){.image = image, .limits = limits, .fd = file_open_regular(path, &status)};
    if (pdb->fd < 0 || fcntl(pdb->fd, F_SETFD, 0))
        return error_new_errno("opening it failed");
    return nullptr;
}

// Returns the text after the first `label` (such as "Age:") that follows `heading` in the YAML output, or "".
static const char *find_yaml_value(const char *yaml, const char *heading, const char *label)
{
    const char *section = strstr(yaml, heading), *match = section ? strstr(section, label) : nullptr;
    return match ? match + strlen(label) : "";
}

struct error *pdb_read_key(struct pdb *pdb, const char **key)
{
    SCOPED(memory) char *path = llvm_tool_format_fd_path(pdb->fd);
    const char *arguments[] = {LLVM_PDBUTIL, "pdb2yaml", "-no-file-headers", "-pdb-stream", "-dbi-stream",
                               path,         nullptr};
    SCOPED_STRBUF(output);
    TRY(llvm_tool_run(arguments, nullptr, pdb->limits, &output));
    const char *yaml = strbuf_get_string(&output);
    SCOPED_STRBUF(guid);
    for (const char *character = find_yaml_value(yaml, "PdbStream:", " Guid:"); *character && *character != '\n';
         character++)
        if (isxdigit((unsigned char)*character))
            strbuf_append_char(&guid, (char)toupper((unsigned char)*character));
    if (guid.length != 2 * (size_t)PE_GUID_SIZE)
        return error_new(LLVM_PDBUTIL " found no GUID in it");
    // Tools that modify a PDB, such as source indexing, increment the PDB stream's age but not the DBI stream's.
    unsigned long age = strtoul(find_yaml_value(yaml, "DbiStream:", " Age:"), nullptr, 10);
    if (!age)
        age = strtoul(find_yaml_value(yaml, "PdbStream:", " Age:"), nullptr, 10);
    *key = string_pool_format(&pdb->strings, "%s%lX", guid.bytes, age);
    return nullptr;
}

static const char *intern_json_string(struct pdb *pdb, const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return string_pool_add_bytes(&pdb->strings, value ? value : "", value ? strnlen(value, NAME_LENGTH_LIMIT) : 0);
}

static struct pdb_frame parse_frame(struct pdb *pdb, const json_t *object)
{
    // MSVC assigns these line numbers to code that has no source line.
    constexpr int HIDDEN_LINE = 0xfeefee;
    constexpr int STEPPED_OVER_LINE = 0xf00f00;
    struct pdb_frame frame = {intern_json_string(pdb, object, "FunctionName"),
                              intern_json_string(pdb, object, "FileName"),
                              (uint32_t)json_integer_value(json_object_get(object, "Line"))};
    if (!*frame.file || frame.line == HIDDEN_LINE || frame.line == STEPPED_OVER_LINE)
        frame.line = 0;
    return frame;
}

static bool parse_lookup_response(struct pdb *pdb, const json_t *response, struct pdb_lookup *lookup)
{
    const json_t *json_frames = json_object_get(response, "Symbol");
    uint64_t rva = strtoull(intern_json_string(pdb, response, "Address"), nullptr, 16);
    size_t count = json_array_size(json_frames);
    if (!json_is_array(json_frames) || rva != lookup->address - pdb->image->base || count > INLINE_DEPTH_LIMIT)
        return false;
    struct pdb_frame *frames = arena_allocate(&pdb->strings.arena, count * sizeof *frames);
    lookup->frames = frames;
    lookup->frame_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct pdb_frame frame = parse_frame(pdb, json_array_get(json_frames, i));
        if (*frame.function)
            frames[lookup->frame_count++] = frame;
        else if (i + 1 == count)
            lookup->frame_count = 0; // Discard inlined frames whose outermost function is unknown.
    }
    return true;
}

[[nodiscard]] static struct error *parse_symbolizer_output(struct pdb *pdb, char *output, pdb_lookups *lookups)
{
    ARRAY_EACH(lookup, lookups) {
        const char *line = llvm_tool_read_line(&output);
        json_t *response = line ? json_loads(line, 0, nullptr) : nullptr;
        bool is_parsed = parse_lookup_response(pdb, response, lookup);
        const char *error_message = intern_json_string(pdb, json_object_get(response, "Error"), "Message");
        json_decref(response);
        if (!is_parsed)
            return error_new(LLVM_SYMBOLIZER " %s%s", *error_message ? "said: " : "gave a garbled answer",
                             error_message);
    }
    return nullptr;
}

struct error *pdb_lookup_addresses(struct pdb *pdb, pdb_lookups *lookups)
{
    if (!lookups->count)
        return nullptr;
    SCOPED(memory) char *pdb_path = llvm_tool_format_fd_path(pdb->fd);
    SCOPED_STRBUF(stub_image);
    stub_image_write(pdb->image, pdb_path, &stub_image);
    SCOPED(descriptor) int fd = llvm_tool_create_input_file(&stub_image);
    if (fd < 0)
        return error_new_errno(LLVM_SYMBOLIZER " could not start");
    SCOPED(memory) char *path = llvm_tool_format_fd_path(fd);
    // Without --functions=short, an address outside every function gets the name of the nearest public symbol.
    const char *arguments[] = {
        LLVM_SYMBOLIZER,       "--obj", path, "--relative-address", "--functions=short", "--no-demangle", "--inlines",
        "--output-style=JSON", nullptr};
    SCOPED_STRBUF(input);
    SCOPED_STRBUF(output);
    ARRAY_EACH(lookup, lookups)
        strbuf_appendf(&input, "0x%" PRIx64 "\n", lookup->address - pdb->image->base);
    TRY(llvm_tool_run(arguments, &input, pdb->limits, &output));
    return parse_symbolizer_output(pdb, output.bytes, lookups);
}

void pdb_release(struct pdb *pdb)
{
    descriptor_cleanup(&pdb->fd);
    string_pool_release(&pdb->strings);
}
