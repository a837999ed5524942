#include "schema/model/tables.h"

// The SQL names are part of the stored format. They are explicit so that renaming a C identifier cannot change it.
// clang-format off
#define FIELD(sql_name, member, ...) {.name = (sql_name), .offset = offsetof(struct ROW, member), .type = __VA_ARGS__}
#define TABLE(sql_name, row, member, ...) {(sql_name), offsetof(struct profile, member), sizeof(struct row), row##_fields, COUNT_OF(row##_fields), __VA_ARGS__}
// clang-format on

#define ROW input
static const struct field input_fields[] = {
    FIELD("path", path, FIELD_TEXT),
    FIELD("fingerprint", fingerprint, FIELD_TEXT),
    FIELD("format", format, FIELD_TEXT),
    FIELD("collector", collector, FIELD_TEXT),
    FIELD("host", host, FIELD_TEXT),
    FIELD("os", os, FIELD_TEXT),
    FIELD("architecture", architecture, FIELD_TEXT),
    FIELD("command_line", command_line, FIELD_TEXT),
    FIELD("cpu_name", cpu_name, FIELD_TEXT),
    FIELD("cpu_frequency_hz", cpu_frequency_hz, FIELD_U64),
    FIELD("cpu_count", cpu_count, FIELD_U64),
    FIELD("core_count", core_count, FIELD_U64, .since_version = 3),
    FIELD("size", size, FIELD_U64),
    FIELD("clock_origin_ns", clock_origin_ns, FIELD_U64),
    FIELD("elapsed_ns", elapsed_ns, FIELD_U64),
    FIELD("start_unix_ns", start_unix_ns, FIELD_U64),
    FIELD("start_is_estimated", start_is_estimated, FIELD_ENUM, 2),
    FIELD("charges_callers", charges_callers, FIELD_ENUM, 2),
    FIELD("pending_stacks", pending_stacks, FIELD_U64),
    FIELD("stamp", stamp, FIELD_TEXT),
    FIELD("format_version", format_version, FIELD_U32, .since_version = 2, .default_value = 1),
    FIELD("cpu_id", cpu_id, FIELD_TEXT, .since_version = 2),
    FIELD("has_loops", has_loops, FIELD_ENUM, 2, .since_version = 2)};
#undef ROW
#define ROW event
static const struct field event_fields[] = {
    FIELD("input", input, FIELD_ID, TABLE_INPUT), FIELD("name", name, FIELD_TEXT), FIELD("family", family, FIELD_TEXT),
    FIELD("role", role, FIELD_ENUM, ROLE_COUNT), FIELD("ns_per_count", ns_per_count, FIELD_REAL)};
#undef ROW
#define ROW process
static const struct field process_fields[] = {FIELD("input", input, FIELD_ID, TABLE_INPUT),
                                              FIELD("pid", pid, FIELD_I32), FIELD("name", name, FIELD_TEXT)};
#undef ROW
#define ROW thread
static const struct field thread_fields[] = {FIELD("process", process, FIELD_ID, TABLE_PROCESS),
                                             FIELD("tid", tid, FIELD_I32), FIELD("name", name, FIELD_TEXT)};
#undef ROW
#define ROW attribute
static const struct field attribute_fields[] = {FIELD("name", name, FIELD_TEXT), FIELD("title", title, FIELD_TEXT),
                                                FIELD("kind", kind, FIELD_ENUM, ATTRIBUTE_KIND_COUNT),
                                                FIELD("is_per_sample", is_per_sample, FIELD_ENUM, 2)};
#undef ROW
#define ROW label
static const struct field label_fields[] = {FIELD("previous", previous, FIELD_OPTIONAL_ID, TABLE_LABEL),
                                            FIELD("attribute", attribute, FIELD_ID, TABLE_ATTRIBUTE),
                                            FIELD("number", number, FIELD_U64), FIELD("text", text, FIELD_TEXT)};
#undef ROW
#define ROW context
static const struct field context_fields[] = {
    FIELD("event", event, FIELD_ID, TABLE_EVENT),
    FIELD("thread", thread, FIELD_ID, TABLE_THREAD),
    FIELD("cpu", cpu, FIELD_I32),
    FIELD("package", package, FIELD_I32),
    FIELD("command", command, FIELD_TEXT),
    FIELD("labels", labels, FIELD_OPTIONAL_ID, TABLE_LABEL, .since_version = 2)};
#undef ROW
#define ROW module
static const struct field module_fields[] = {
    FIELD("identity", identity, FIELD_TEXT),
    FIELD("kind", kind, FIELD_ENUM, MODULE_KIND_COUNT),
    FIELD("name", name, FIELD_TEXT),
    FIELD("path", path, FIELD_TEXT),
    FIELD("build_id", build_id, FIELD_TEXT),
    FIELD("host", host, FIELD_TEXT),
    FIELD("kernel_release", kernel_release, FIELD_TEXT),
    FIELD("pid", pid, FIELD_I32),
    FIELD("device", device, FIELD_U64),
    FIELD("inode", inode, FIELD_U64),
    FIELD("generation", generation, FIELD_U64),
    FIELD("load_address", load_address, FIELD_U64),
    FIELD("text_start", text_start, FIELD_U64),
    FIELD("text_end", text_end, FIELD_U64),
    FIELD("recorded_from_ns", recorded_from_ns, FIELD_U64),
    FIELD("recorded_until_ns", recorded_until_ns, FIELD_U64),
    FIELD("verification", symbols.verification, FIELD_ENUM, VERIFICATION_COUNT),
    FIELD("binary_file", symbols.binary_file, FIELD_TEXT),
    FIELD("debug_file", symbols.debug_file, FIELD_TEXT),
    FIELD("file_build_id", symbols.file_build_id, FIELD_TEXT),
    FIELD("tried", symbols.tried_paths, FIELD_TEXT),
    FIELD("problem_kind", symbols.problem_kind, FIELD_TEXT),
    FIELD("problem", symbols.problem, FIELD_TEXT),
    FIELD("is_superseded", is_superseded, FIELD_U32, .since_version = 2),
    FIELD("ancestor_pid", ancestor_pid, FIELD_I32, .since_version = 2),
    FIELD("image_size", image_size, FIELD_U64, .since_version = 2),
    FIELD("checksum", checksum, FIELD_TEXT, .since_version = 2),
    FIELD("code_hash", symbols.code_hash, FIELD_U64, .since_version = 3)};
#undef ROW
#define ROW file
static const struct field file_fields[] = {FIELD("path", path, FIELD_TEXT), FIELD("md5", md5, FIELD_TEXT)};
#undef ROW
#define ROW function
static const struct field function_fields[] = {
    FIELD("module", module, FIELD_ID, TABLE_MODULE),
    FIELD("name", name, FIELD_TEXT),
    FIELD("full_name", full_name, FIELD_TEXT),
    FIELD("file", file, FIELD_OPTIONAL_ID, TABLE_FILE),
    FIELD("discriminator", discriminator, FIELD_U64),
    FIELD("start_address", start_address, FIELD_U64),
    FIELD("lambda_order", lambda_order, FIELD_U64),
    FIELD("aliases", aliases, FIELD_TEXT, .since_version = 2),
    FIELD("loop_depth", loop.depth, FIELD_U32, .since_version = 2),
    FIELD("loop_line", loop.line, FIELD_U32, .since_version = 2),
    FIELD("loop_header", loop.header, FIELD_U64, .since_version = 2),
    FIELD("loop_vector_sets", loop.vector_sets, FIELD_TEXT, .since_version = 2),
    FIELD("loop_packed_bits", loop.packed_bits, FIELD_I32, .since_version = 2),
    FIELD("outlined_from", outlined_from, FIELD_TEXT, .since_version = 3),
    FIELD("start_line", start_line, FIELD_U32, .since_version = 3),
    FIELD("folded_names", folded_names, FIELD_TEXT, .since_version = 3)};
#undef ROW
#define ROW frame
static const struct field frame_fields[] = {FIELD("inlined_into", inlined_into, FIELD_OPTIONAL_ID, TABLE_FRAME),
                                            FIELD("function", function, FIELD_ID, TABLE_FUNCTION),
                                            FIELD("file", file, FIELD_OPTIONAL_ID, TABLE_FILE),
                                            FIELD("line", line, FIELD_U32)};
#undef ROW
#define ROW location
static const struct field location_fields[] = {
    FIELD("module", module, FIELD_ID, TABLE_MODULE),
    FIELD("offset", offset, FIELD_U64),
    FIELD("is_return", is_return, FIELD_ENUM, 2),
    FIELD("address", address, FIELD_U64),
    FIELD("frame", frame, FIELD_OPTIONAL_ID, TABLE_FRAME),
    FIELD("level", level, FIELD_ENUM, LEVEL_COUNT),
    FIELD("is_data", is_data, FIELD_ENUM, 2, .since_version = 2),
    FIELD("loop_frame", loop_frame, FIELD_OPTIONAL_ID, TABLE_FRAME, .since_version = 2)};
#undef ROW
#define ROW stack
static const struct field stack_fields[] = {FIELD("caller", caller, FIELD_OPTIONAL_ID, TABLE_STACK),
                                            FIELD("location", location, FIELD_ID, TABLE_LOCATION)};
#undef ROW
#define ROW total
static const struct field total_fields[] = {FIELD("context", context, FIELD_ID, TABLE_CONTEXT),
                                            FIELD("stack", stack, FIELD_ID, TABLE_STACK),
                                            FIELD("uncharged_frames", uncharged_frames, FIELD_U32),
                                            FIELD("samples", samples, FIELD_U64), FIELD("count", count, FIELD_U64)};
#undef ROW
#define ROW diagnostic
static const struct field diagnostic_fields[] = {FIELD("input", input, FIELD_OPTIONAL_ID, TABLE_INPUT),
                                                 FIELD("severity", severity, FIELD_ENUM, SEVERITY_LOSS + 1),
                                                 FIELD("kind", kind, FIELD_TEXT),
                                                 FIELD("subject", subject, FIELD_TEXT),
                                                 FIELD("count", count, FIELD_U64),
                                                 FIELD("detail", detail, FIELD_TEXT)};

const struct table_schema table_schemas[TABLE_COUNT] = {
    TABLE("input", input, inputs, 1),
    TABLE("event", event, events, 1),
    TABLE("process", process, processes, 1),
    TABLE("thread", thread, threads, 1),
    TABLE("attribute", attribute, attributes, 2),
    TABLE("label", label, labels, 2),
    TABLE("context", context, contexts, 1),
    TABLE("module", module, modules, 1),
    TABLE("file", file, files, 1),
    TABLE("function", function, functions, 1),
    TABLE("frame", frame, frames, 1),
    TABLE("location", location, locations, 1, .blocks_since_version = 2),
    TABLE("stack", stack, stacks, 1),
    TABLE("total", total, totals, 1, .blocks_since_version = 2),
    TABLE("diagnostic", diagnostic, diagnostics, 1)};

void profile_intern_row_strings(struct profile *profile, enum table_id id, void *row)
{
    const struct table_schema *schema = &table_schemas[id];
    for (size_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].type == FIELD_TEXT) {
            const char **string = (const char **)((char *)row + schema->fields[i].offset);
            *string = string_pool_add(&profile->strings, *string);
        }
    }
}
