#include "formats/vtune/internal.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/vtune/vtune.h"
#include "formats/vtune/xml.h"

bool vtune_is_marker(const struct strbuf *file_prefix)
{
    return strstr(strbuf_get_string(file_prefix), "<rdmgr>");
}

static char *find_marker(const char *directory)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list names = {};
    error_destroy(directory_list(directory, &arena, &names));
    ARRAY_EACH(name, &names)
        if ((string_ends_with(*name, ".vtune") || string_ends_with(*name, ".amplxe")) &&
            !string_starts_with(*name, "Master"))
            return path_join(directory, *name);
    return nullptr;
}

bool vtune_has_marker(const char *directory)
{
    SCOPED(memory) char *marker = find_marker(directory);
    return marker && !file_is_directory(marker);
}

static xmlDoc *load_optional_xml(const char *path, struct recording *recording)
{
    xmlDoc *document = nullptr;
    SCOPED(error) struct error *err = path && file_exists(path) ? xml_load_file(path, &document) : nullptr;
    if (err)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_METADATA_LOST, recording->name, 1, "%s", err->message);
    return document;
}

static void set_string_field(struct recording *recording, const char **field, const char *value)
{
    if (value && *value)
        *field = string_pool_add(&recording->strings, value);
}

static uint64_t parse_number(const char *text)
{
    return text ? strtoull(text, nullptr, 10) : 0;
}

static const char *get_element_text(xmlDoc *document, const char *name)
{
    return xml_get_text(xml_find_next_element(document, nullptr, name));
}

static void read_marker(xmlDoc *marker, struct recording *recording)
{
    set_string_field(recording, &recording->host, get_element_text(marker, "hostname"));
    set_string_field(recording, &recording->os, get_element_text(marker, "os"));
    set_string_field(recording, &recording->collector, get_element_text(marker, "product"));
    set_string_field(recording, &recording->cpu_name, get_element_text(marker, "CPUBrandName"));
    recording->cpu_count = parse_number(get_element_text(marker, "logicalCPUCount"));
    recording->core_count = parse_number(get_element_text(marker, "physicalCoreCount"));
    recording->reference_frequency_hz = recording->cpu_frequency_hz =
        parse_number(get_element_text(marker, "CPUFrequency"));
    uint64_t begin_seconds = parse_number(get_element_text(marker, "collectionTimeBegin"));
    uint64_t end_seconds = parse_number(get_element_text(marker, "collectionTimeEnd"));
    if (MAX(begin_seconds, end_seconds) >= INT64_MAX / NANOSECONDS_PER_SECOND)
        return;
    recording->start_unix_ns = (int64_t)begin_seconds * NANOSECONDS_PER_SECOND;
    recording->elapsed_ns =
        begin_seconds && end_seconds > begin_seconds ? (end_seconds - begin_seconds) * NANOSECONDS_PER_SECOND : 0;
}

static const char *get_context_value(xmlDoc *values, const char *requested_id)
{
    for (xmlNode *value = nullptr; (value = xml_find_next_element(values, value, "contextValue"));) {
        const char *id = xml_get_attribute(value, "id");
        if (id && string_equals(id, requested_id))
            return xml_get_attribute(value, "value");
    }
    return nullptr;
}

static void read_context_values(xmlDoc *values, struct recording *recording)
{
    const char *os = get_context_value(values, "OS"), *release = get_context_value(values, "LinuxRelease");
    const char *type = get_context_value(values, "collectorTypeDecription"); // VTune's own spelling.
    set_string_field(recording, &recording->host, get_context_value(values, "hostName"));
    set_string_field(recording, &recording->kernel_release, release);
    set_string_field(recording, &recording->os,
                     os && release ? string_pool_format(&recording->strings, "%s %s", os, release) : os);
    if (!recording->cpu_name)
        set_string_field(recording, &recording->cpu_name, get_context_value(values, "CPU_NAME"));
    if (type && recording->collector)
        type = string_pool_format(&recording->strings, "%s (%s)", type, recording->collector);
    set_string_field(recording, &recording->collector, type);
    uint64_t measured_frequency_hz = parse_number(get_context_value(values, "referenceFrequency"));
    recording->reference_frequency_hz =
        measured_frequency_hz ? measured_frequency_hz : recording->reference_frequency_hz;
    recording->cpu_frequency_hz = recording->cpu_frequency_hz ? recording->cpu_frequency_hz : measured_frequency_hz;
}

static void read_workload(xmlDoc *collection, struct recording *recording)
{
    for (xmlNode *workload = nullptr; (workload = xml_find_next_element(collection, workload, "workload"));) {
        const char *program = xml_get_attribute(workload, "launch_app.app_to_launch");
        const char *parameters = xml_get_attribute(workload, "launch_app.app_parameters");
        if (program)
            recording->command_line = string_pool_format(&recording->strings, "%s%s%s", program, parameters ? " " : "",
                                                         parameters ? parameters : "");
    }
}

void vtune_read_metadata(const char *directory, struct recording *recording)
{
    SCOPED(memory) char *marker_path = find_marker(directory);
    SCOPED(memory) char *values_path = path_join(directory, "config/context_values.cfg");
    SCOPED(memory) char *collection_path = path_join(directory, "config/collection.cfg");
    SCOPED(xml) xmlDoc *marker = load_optional_xml(marker_path, recording);
    SCOPED(xml) xmlDoc *values = load_optional_xml(values_path, recording);
    SCOPED(xml) xmlDoc *collection = load_optional_xml(collection_path, recording);
    read_marker(marker, recording);
    read_context_values(values, recording);
    vtune_read_command_line(directory, recording);
    if (!recording->command_line)
        read_workload(collection, recording);
}
