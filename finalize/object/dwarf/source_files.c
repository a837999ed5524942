#include "finalize/object/dwarf/source_files.h"

#include "base/os/path.h"
#include "base/strbuf.h"

constexpr int MD5_SIZE = 16;

static void skip_value(struct cursor *table, uint64_t form, size_t offset_size)
{
    switch (form) {
    case DW_FORM_string:
        cursor_read_string(table);
        break;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        cursor_skip(table, offset_size);
        break;
    case DW_FORM_udata:
        cursor_read_varint(table);
        break;
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data16:
        cursor_skip(table, form == DW_FORM_data16 ? MD5_SIZE : form == DW_FORM_data2 ? 2 : 1);
        break;
    default:
        table->overrun = true;
    }
}

// Skips a directory or file list up to entry `entry_index`, and returns that entry's MD5, or nullptr.
static const uint8_t *walk_entries(struct cursor *table, size_t offset_size, uint64_t entry_index)
{
    uint8_t field_count = cursor_read_u8(table);
    struct cursor formats = *table;
    for (unsigned i = 0; i < 2U * field_count; i++)
        cursor_read_varint(table);
    uint64_t count = cursor_read_varint(table);
    for (uint64_t entry = 0; entry < count && entry <= entry_index && field_count && !table->overrun; entry++) {
        struct cursor format = formats;
        for (unsigned i = 0; i < field_count && !table->overrun; i++) {
            uint64_t content = cursor_read_varint(&format), form = cursor_read_varint(&format);
            if (entry == entry_index && content == DW_LNCT_MD5 && form == DW_FORM_data16)
                return cursor_skip(table, MD5_SIZE);
            skip_value(table, form, offset_size);
        }
    }
    return nullptr;
}

const uint8_t *line_table_find_md5(struct cursor table, uint64_t file_number)
{
    size_t offset_size = cursor_read_u32(&table) == UINT32_MAX ? 8 : 4;
    cursor_skip(&table, offset_size == 8 ? 8 : 0);
    if (cursor_read_u16(&table) != 5)
        return nullptr;
    cursor_skip(&table, 2 + offset_size + 5);
    cursor_skip(&table, (uint64_t)cursor_read_u8(&table) - 1); // The lengths of the standard opcodes.
    walk_entries(&table, offset_size, UINT64_MAX);
    return walk_entries(&table, offset_size, file_number);
}

// Returns the suffix of `path` from its drive letter, or nullptr. libdw treats a Windows path as relative, and may
// prepend a directory.
static const char *find_drive_prefix(const char *path)
{
    const char *match = path_has_drive(path) ? path : nullptr;
    for (const char *slash = path; *path != '/' && (slash = strchr(slash, '/')); slash++)
        match = path_has_drive(slash + 1) ? slash + 1 : match;
    return match;
}

// dwarf_getsrcfiles runs and sorts the whole line program, which takes longer than all other work on a unit. To avoid
// that, the table's length field is temporarily patched to end at the header. The file's mapping is private.
static int list_files(struct cursor table, Dwarf_Die *root, Dwarf_Files **list)
{
    uint8_t *length_field = (uint8_t *)table.next;
    uint32_t length = cursor_read_u32(&table);
    struct cursor unit = cursor_read_slice(&table, length);
    cursor_skip(&unit, cursor_read_u16(&unit) >= 5 ? 2 : 0); // The sizes of addresses and segments.
    cursor_skip(&unit, cursor_read_u32(&unit));
    if (unit.overrun || unit.is_swapped)
        return dwarf_getsrcfiles(root, list, nullptr);
    uint32_t header_length = length - (uint32_t)cursor_get_remaining(&unit);
    memcpy(length_field, &header_length, sizeof length);
    int status = dwarf_getsrcfiles(root, list, nullptr);
    memcpy(length_field, &length, sizeof length);
    return status;
}

// Returns an empty cursor if the line table is in another file.
static struct cursor get_line_table(const struct source_files *files, Dwarf_Die *root)
{
    bool is_in_main_file = dwarf_cu_getdwarf(root->cu) == files->dwarf && dwarf_hasattr(root, DW_AT_stmt_list);
    return is_in_main_file ? cursor_seek(files->line_section, die_get_number(root, DW_AT_stmt_list))
                           : cursor_create(nullptr, 0, false);
}

static uint32_t add_file(struct source_files *files, Dwarf_CU *unit, uint64_t file_number)
{
    Dwarf_Die root;
    Dwarf_Files *list;
    Dwarf_Half version;
    if (!dwarf_cu_die(unit, &root, &version, nullptr, nullptr, nullptr, nullptr, nullptr) ||
        list_files(get_line_table(files, &root), &root, &list))
        return NO_ID;
    const char *name = dwarf_filesrc(list, file_number, nullptr, nullptr),
               *directory = die_get_string(&root, DW_AT_comp_dir);
    if (!name || string_equals(name, "???"))
        return NO_ID;
    // libdw has already prepended a relative DW_AT_comp_dir to the files in that directory.
    bool is_complete =
        *name == '/' || !directory || (string_starts_with(name, directory) && name[strlen(directory)] == '/');
    const char *drive_path = find_drive_prefix(name);
    if (drive_path) {
        name = drive_path;
        is_complete = true;
    }
    SCOPED(memory) char *path = path_join(is_complete ? "" : directory, name);
    SCOPED_STRBUF(hex);
    path_normalize(path);
    const uint8_t *md5 = line_table_find_md5(get_line_table(files, &root), file_number);
    strbuf_append_hex(&hex, md5, md5 ? MD5_SIZE : 0);
    return profile_add_file(files->tables, path, hex.bytes);
}

uint32_t source_files_resolve_number(struct source_files *files, Dwarf_CU *unit, uint64_t file_number)
{
    uint32_t previous_count = files->file_cache.count;
    struct cached_file *file = ID_ROW(&files->file_cache, &(struct cached_file){unit, file_number, NO_ID});
    if (files->file_cache.count > previous_count)
        file->id = add_file(files, unit, file_number);
    return file->id;
}

// dwarf_decl_file treats file number 0 as absent, but in DWARF 5 it is the primary source file.
uint32_t source_files_resolve_attribute(struct source_files *files, Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Word file_number;
    if (dwarf_formudata(die_find_attribute(die, attribute, &value), &file_number))
        return NO_ID;
    return source_files_resolve_number(files, value.cu, file_number);
}
