#include "tests/support/vtune_builder.h"

#include "base/cursor.h"

#include <sqlite3.h>

constexpr int TOP = 16;
constexpr int GLOBAL = TOP + 20 * 40;
constexpr int STREAM = GLOBAL + 4 * 40;
constexpr int TABLES_END = STREAM + 4 * 40;
constexpr int FIRST_TSC = 2000000000;

const char *const tb_intermediate_suffixes[6] = {"_",
                                                 "__data.tmp0",
                                                 "__legacy_event.tmp0",
                                                 "__legacy_module_record.tmp",
                                                 "__legacy_module_strings.tmp",
                                                 "__new_module.tmp"};

static void write_integer_at_offset(struct strbuf *file, size_t offset, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        file->bytes[offset + i] = (char)(value >> 8 * i);
}

static size_t append_zeros(struct strbuf *file, size_t size)
{
    strbuf_append_repeated(file, 0, size);
    return file->length - size;
}

static size_t add_string(struct strbuf *file, const char *string)
{
    strbuf_append_bytes(file, string, strlen(string) + 1);
    return file->length - strlen(string) - 1;
}

static uint64_t write_reference(struct strbuf *file, const char *string)
{
    return UINT64_C(1) << 63 | add_string(file, string);
}

static void add_section_entry(struct strbuf *file, size_t table, uint32_t type, size_t start, size_t end,
                              size_t record_size)
{
    while (file->bytes[table + 28])
        table += 40;
    write_integer_at_offset(file, table, end - start, 8);
    write_integer_at_offset(file, table + 8, start, 8);
    write_integer_at_offset(file, table + 16, (end - start) / record_size, 8);
    write_integer_at_offset(file, table + 24, record_size, 4);
    write_integer_at_offset(file, table + 28, type, 4);
}

// The ids differ from the positions, and two of the events are multiplexed.
static const struct {
    const char *name, *core_type;
    uint32_t id, group;
} events[] = {{"CPU_CLK_UNHALTED.REF_TSC", "p-core", 1, 0},
              {"MEM_LOADS", "p-core", 0, 1},
              {"MEM_STORES", "p-core", 2, 3},
              {"CPU_CLK_UNHALTED.REF_TSC", "e-core", 1, 0}};

static void add_legacy_events(struct strbuf *file)
{
    size_t start = append_zeros(file, 16 + 3 * 64);
    write_integer_at_offset(file, start, 3, 4);
    for (size_t i = 0; i < 3; i++) {
        size_t entry = start + 16 + i * 64, name = add_string(file, events[i].name), counter = append_zeros(file, 12);
        write_integer_at_offset(file, entry, name - start, 4);
        write_integer_at_offset(file, entry + 36, counter - start, 4);
        write_integer_at_offset(file, counter + 4, events[i].id, 4);
        write_integer_at_offset(file, entry + 52, events[i].group << 8, 4);
        write_integer_at_offset(file, entry + 56, TB_SAMPLE_AFTER, 8);
    }
    add_section_entry(file, TOP, 14, start, file->length, 64);
}

static void add_events(struct strbuf *file)
{
    uint64_t references[COUNT_OF(events)][2];
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        references[i][0] = write_reference(file, events[i].name);
        references[i][1] = write_reference(file, events[i].core_type);
    }
    size_t start = file->length;
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        size_t entry = append_zeros(file, 48 + i * 32);
        write_integer_at_offset(file, entry, 48, 4);
        write_integer_at_offset(file, entry + 4, events[i].group, 2);
        write_integer_at_offset(file, entry + 6, events[i].id, 2);
        write_integer_at_offset(file, entry + 8, i, 4);
        write_integer_at_offset(file, entry + 16, TB_SAMPLE_AFTER, 8);
        write_integer_at_offset(file, entry + 24, references[i][0], 8);
        write_integer_at_offset(file, entry + 32, references[i][1], 8);
    }
    add_section_entry(file, STREAM, 36, start, file->length, 48);
}

// Before the program, the process ran a shell at the same address, which holds the first sample.
static void add_modules(struct strbuf *file, struct tb_spec spec)
{
    const char *paths[] = {spec.program, spec.version == 7 ? "C:\\Windows\\cmd.exe" : "/bin/shell"};
    uint64_t references[] = {write_reference(file, paths[0]), write_reference(file, paths[1])},
             unloads[] = {UINT64_MAX, FIRST_TSC + 1};
    size_t start = append_zeros(file, 288), legacy = append_zeros(file, 128);
    for (size_t i = 0; i < 2; i++) {
        size_t record = start + i * 144, old = legacy + i * 64;
        write_integer_at_offset(file, record + 8, 7, 4);
        write_integer_at_offset(file, record + 40, spec.length, 8);
        write_integer_at_offset(file, record + 48, spec.address, 8);
        write_integer_at_offset(file, record + 64, 1, 4);
        write_integer_at_offset(file, record + 72, unloads[i], 8);
        write_integer_at_offset(file, record + 80, references[i], 8);
        write_integer_at_offset(file, old + 12, 1, 4);
        write_integer_at_offset(file, old + 16, spec.length, 8);
        write_integer_at_offset(file, old + 24, spec.address, 8);
        write_integer_at_offset(file, old + 32, 7, 4);
        write_integer_at_offset(file, old + 36, unloads[i], 8);
        write_integer_at_offset(file, old + 44, add_string(file, paths[i]) - legacy, 4);
        write_integer_at_offset(file, old + 48, strlen(paths[i]) + 1, 2);
    }
    add_section_entry(file, GLOBAL, 31, start, legacy, 144);
    add_section_entry(file, TOP, 2, legacy, file->length, 64);
}

static void add_layouts(struct strbuf *file, size_t count, size_t sample_size)
{
    size_t start = append_zeros(file, count * 144);
    for (size_t i = 0; i < count; i++) {
        write_integer_at_offset(file, start + i * 144 + 12, 40, 4);
        write_integer_at_offset(file, start + i * 144 + 72 + 4, 40, 4);
        write_integer_at_offset(file, start + i * 144 + 72 + 12, sample_size - 40, 4);
    }
    add_section_entry(file, STREAM, 37, start, file->length, 72);
}

struct tb_image build_tb_file(struct tb_spec spec, const char *path)
{
    SCOPED_STRBUF(file);
    size_t event_count = spec.version == 7 ? 4 : 3, size = spec.version == 7 ? 64 : 48;
    spec.address = spec.address ? spec.address : TB_LOAD_ADDRESS;
    spec.length = spec.length ? spec.length : 4096;
    strbuf_appendf(&file, "Sample%d ", spec.version);
    append_zeros(&file, TABLES_END - 8);
    write_integer_at_offset(&file, 8, spec.version == 7 ? 30 : 26, 4);
    write_integer_at_offset(&file, 12, 20, 4);
    add_section_entry(&file, TOP, 34, GLOBAL, STREAM, STREAM - GLOBAL);
    add_section_entry(&file, GLOBAL, 41, STREAM, TABLES_END, TABLES_END - STREAM);
    add_modules(&file, spec);
    (spec.version == 7 ? add_events : add_legacy_events)(&file);
    add_layouts(&file, event_count, size);
    size_t count = spec.sample_count ? spec.sample_count : TB_SAMPLE_COUNT, start = append_zeros(&file, count * size);
    for (size_t i = 0; i < count; i++) {
        size_t record = start + i * size, position = i % event_count;
        bool is_kernel = i == count - 1;
        write_integer_at_offset(&file, record, spec.version == 7 ? position : events[position].id, 4);
        write_integer_at_offset(&file, record + 8,
                                is_kernel ? 0xffffffff81000000
                                : spec.ip ? spec.ip
                                          : spec.address + 0x10,
                                8);
        write_integer_at_offset(&file, record + 24, is_kernel ? 0x10 : 0x33, 2);
        write_integer_at_offset(&file, record + 26, i % 2, 2);
        write_integer_at_offset(&file, record + 28, 8, 4);
        write_integer_at_offset(&file, record + 32, 7, 4);
        write_integer_at_offset(&file, record + 36, events[position].id << 20 | 1 << 29, 4);
        write_integer_at_offset(&file, record + 40, FIRST_TSC + i * TB_SAMPLE_AFTER, 8);
    }
    add_section_entry(&file, TOP, 1, start, file.length, size);
    add_section_entry(&file, STREAM, 38, start, file.length, file.length - start);
    strbuf_append(&file, "end data section");
    write_bytes(path, file.bytes, file.length);
    return (struct tb_image){read_bytes(path), start, size};
}

static struct cursor find_section_entry(struct cursor file, struct cursor table, uint32_t type, struct cursor *section)
{
    while (cursor_get_remaining(&table) && cursor_read_u32_at(table, 28) != type)
        cursor_skip(&table, 40);
    *section = cursor_seek(file, cursor_read_u64_at(table, 8));
    *section = cursor_read_slice(section, cursor_read_u64_at(table, 0));
    return table;
}

void split_tb6(const char *path, const char *path_prefix)
{
    struct strbuf bytes = read_bytes(path);
    struct cursor file = cursor_create(bytes.bytes, bytes.length, HOST_IS_BIG_ENDIAN), top = cursor_seek(file, TOP),
                  global, intermediate_files[6];
    find_section_entry(file, top, 34, &global);
    find_section_entry(file, top, 1, &intermediate_files[1]);
    find_section_entry(file, top, 14, &intermediate_files[2]);
    find_section_entry(file, global, 31, &intermediate_files[5]);
    struct cursor legacy = find_section_entry(file, top, 2, &intermediate_files[4]);
    intermediate_files[3] = cursor_read_slice(&intermediate_files[4], cursor_read_u32_at(intermediate_files[4], 44));
    assert_true(cursor_get_remaining(&legacy) > 0);
    // The container has its strings, but its tables were never written.
    char *container = memcpy(allocate_zeroed(bytes.length), bytes.bytes, bytes.length);
    memset(container + TOP, 0, GLOBAL - TOP);
    intermediate_files[0] = cursor_create(container, (size_t)(intermediate_files[5].next - file.next), false);
    for (size_t i = 0; i < COUNT_OF(tb_intermediate_suffixes); i++)
        write_bytes(format_string("%s%s", path_prefix, tb_intermediate_suffixes[i]), intermediate_files[i].next,
                    cursor_get_remaining(&intermediate_files[i]));
}

void build_vtune_directory(const char *directory)
{
    run_checked("mkdir -p %s/config %s/data.0", directory, directory);
    write_text(format_string("%s/r.vtune", directory),
               "<?xml version='1.0'?><root><rdmgr><hostname>node</hostname><logicalCPUCount>8</logicalCPUCount>"
               "<collectionTimeBegin>1700000000</collectionTimeBegin></rdmgr></root>");
    write_text(format_string("%s/config/context_values.cfg", directory),
               "<bag><contextValue id='referenceFrequency' unsignedLong:value='2000000000'/><contextValue id='OS' "
               "value='Linux'/></bag>");
    write_text(format_string("%s/config/collection.cfg", directory),
               "<bag><pointer:workload><workload launch_app.app_to_launch='./app' launch_app.app_parameters='-n "
               "&quot;2&quot;'/></pointer:workload></bag>");
    write_text(format_string("%s/config/runsa.options", directory),
               "--event-config=MEM_LOADS:sa=7,CPU_CLK_UNHALTED.REF_TSC:sa=2000000,MEM_STORES\n");
}

// main calls work, in whose loop is a call to memcpy. VTune attributes the address in memcpy to the loop.
static const char dicer_sql[] =
    "CREATE TABLE dd_process AS SELECT 7 pid, 'app' name, 0 start_tsc;"
    "CREATE TABLE dd_thread AS SELECT 8 thread_id, 1 process, 'worker (TID: 8)' name;"
    "CREATE TABLE dd_band AS SELECT 1 dd_thread;"
    "CREATE TABLE dd_marker_info AS SELECT 2000000000 cpu_frequency;"
    "CREATE TABLE dd_module_file(bin_name, bin_path); INSERT INTO dd_module_file VALUES ('app', '/x/app'), ('libc.so', "
    "'/x/libc.so');"
    "CREATE TABLE dd_module_segment(mod_file); INSERT INTO dd_module_segment VALUES (1), (2);"
    "CREATE TABLE dd_source_file AS SELECT 'app.c' name, '/x/app.c' path;"
    "CREATE TABLE dd_source_location AS SELECT 1 src_file, 12 line;"
    "CREATE TABLE dd_function(name, full_name, src_file);"
    "INSERT INTO dd_function VALUES ('main', 'main', 1), ('work', 'work(int)', 1), ('[Loop@0x30 in work]', '', 1), "
    "('memcpy', 'memcpy', -1);"
    "CREATE TABLE dd_function_instance(function, type, start_display_address);"
    "INSERT INTO dd_function_instance VALUES (1, 0, 16), (2, 0, 32), (3, 2, 48), (4, 0, 64);"
    "CREATE TABLE dd_function_range(func_inst); INSERT INTO dd_function_range VALUES (1), (2), (3), (4);"
    "CREATE TABLE dd_code_location(func_range, mod_seg, display_address, src_loc);"
    "INSERT INTO dd_code_location VALUES (1, 1, 17, -1), (2, 1, 33, -1), (3, 1, 49, 1), (4, 2, 65, -1);"
    "CREATE TABLE dd_callsite(parent, code_loc, bottom_user_cs); INSERT INTO dd_callsite VALUES (-1, 1, 1), (1, 2, 2), "
    "(2, 3, 2), (3, 4, 2);"
    "CREATE TABLE dd_sample(event_type, callsite, cpu); INSERT INTO dd_sample VALUES (1, 1, NULL), (1, 3, NULL), (1, "
    "4, NULL);"
    "CREATE TABLE samples(end_tsc, duration, count, attr, __bucket_idx);"
    "INSERT INTO samples VALUES (1e10, 1e7, 2e6, 1, 1), (2e10, 1e7, 2e6, 2, 1), (3e10, 1e7, 2e6, 3, 1), (4e10, 1e7, "
    "2e6, 3, 1);";

void build_side_files(const char *directory, uint64_t count, uint64_t first_row_index, uint64_t row_count)
{
    SCOPED_STRBUF(records);
    run_checked("mkdir -p %s/sqlite-db/pmu_data/end_tsc", directory);
    write_text(
        format_string("%s/sqlite-db/pmu_data/container.metadata", directory),
        format_string("<bag><entry path='end_tsc' unsignedLong:size='%" PRIu64
                      "'><indexFields><field path='dd_sample'/><emptyField path='x'/>"
                      "<field path='attr.cpu'/><field path='__bucket_idx.dd_thread'/></indexFields><int64Fields><field "
                      "path='count'/>"
                      "</int64Fields><doubleFields/></entry></bag>",
                      count));
    write_text(format_string("%s/sqlite-db/pmu_data/end_tsc/mapping.xml", directory),
               "<bag><fileEntry value='0'/><fileEntry value='1'/></bag>");
    for (uint64_t i = 1; i <= count; i++) {
        size_t record = append_zeros(&records, 32);
        write_integer_at_offset(&records, record, i * 10000000000, 8);
        write_integer_at_offset(&records, record + 8, first_row_index - 1 + MIN(i % 5 ? i % 5 : 1, row_count), 4);
        write_integer_at_offset(&records, record + 16, 1, 4);
        write_integer_at_offset(&records, record + 20, 2000000, 8);
    }
    write_bytes(format_string("%s/sqlite-db/pmu_data/end_tsc/0", directory), records.bytes, records.length - 32);
    write_bytes(format_string("%s/sqlite-db/pmu_data/end_tsc/1", directory), records.bytes + records.length - 32, 32);
}

void edit_dicer_database(const char *directory, const char *sql)
{
    sqlite3 *database;
    sqlite3_open(format_string("%s/sqlite-db/dicer.db", directory), &database);
    assert_int_equal(sqlite3_exec(database, format_string("PRAGMA page_size = 4096; BEGIN; %s; COMMIT", sql), nullptr,
                                  nullptr, nullptr),
                     SQLITE_OK);
    sqlite3_close(database);
}

void build_dicer_database(const char *directory, int schema, bool is_user_mode)
{
    const char *names = schema < 211 ? "CREATE TABLE dd_sample_event_type AS SELECT 'CPU_CLK_UNHALTED.REF_TSC' name;"
                                     : "CREATE TABLE dd_sample_event_type AS SELECT 1 name;"
                                       "CREATE TABLE dd_sample_event_name AS SELECT 'CPU_CLK_UNHALTED.REF_TSC' value;";
    run_checked("mkdir -p %s/sqlite-db", directory);
    edit_dicer_database(directory, format_string("%s %s CREATE VIEW %s AS SELECT * FROM samples", dicer_sql, names,
                                                 is_user_mode ? "cpu_data" : "pmu_data"));
    if (schema >= 211 && !is_user_mode)
        build_side_files(directory, 4, 1, 3);
}
