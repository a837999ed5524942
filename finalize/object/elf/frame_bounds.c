// Function bounds from .eh_frame, which stripping leaves in place.
#include "finalize/object/elf/elf_symbols.h"

#include "base/id_table.h"

#include <dwarf.h>

struct cie_entry {
    uint64_t offset;
    uint8_t encoding; // The DW_EH_PE_* encoding of the addresses in this CIE's FDEs.
};

static uint64_t read_encoded_pointer(struct cursor *bytes, uint8_t encoding, bool is_64_bit)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return is_64_bit ? cursor_read_u64(bytes) : cursor_read_u32(bytes);
    case DW_EH_PE_udata4:
        return cursor_read_u32(bytes);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_read_u32(bytes);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_read_u64(bytes);
    default:
        bytes->overrun = true;
        return 0;
    }
}

static uint8_t get_fde_encoding(const Dwarf_CIE *cie, bool is_byte_swapped, bool is_64_bit)
{
    struct cursor data = cursor_create(cie->augmentation_data, cie->augmentation_data_size, is_byte_swapped);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_read_u8(&data);
        if (*letter == 'L')
            cursor_read_u8(&data);
        else if (*letter == 'P')
            read_encoded_pointer(&data, cursor_read_u8(&data), is_64_bit);
    }
    return DW_EH_PE_absptr;
}

static void append_bounds(Elf *binary, const char *name, symbol_table *bounds)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_image_find_section(binary, name, &header);
    Elf_Data *data = section ? elf_rawdata(section, nullptr) : nullptr;
    if (!data || !data->d_buf)
        return;
    const unsigned char *identification = (const unsigned char *)elf_getident(binary, nullptr);
    bool is_64_bit = gelf_getclass(binary) == ELFCLASS64,
         is_byte_swapped = elf_image_get_section_bytes(binary, section).is_swapped;
    SCOPED(id_table) ID_TABLE(struct cie_entry, encoding) cies = {};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next_offset = 0;; offset = next_offset) {
        int status = dwarf_next_cfi(identification, data, true, offset, &next_offset, &entry);
        if (status > 0 || next_offset <= offset)
            break;
        if (status < 0) // libdw skipped an invalid entry.
            continue;
        if (dwarf_cfi_cie_p(&entry)) {
            ID_INTERN(&cies, &(struct cie_entry){offset, get_fde_encoding(&entry.cie, is_byte_swapped, is_64_bit)});
            continue;
        }
        uint32_t cie_id = ID_FIND(&cies, &(struct cie_entry){.offset = entry.fde.CIE_pointer});
        if (cie_id == NO_ID)
            continue;
        uint8_t encoding = cies.rows[cie_id].encoding;
        struct cursor fields =
            cursor_create(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start), is_byte_swapped);
        struct symbol function = {.name = "", .address = read_encoded_pointer(&fields, encoding, is_64_bit)};
        function.size = read_encoded_pointer(&fields, encoding, is_64_bit);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            function.address += header.sh_addr + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
        if (!fields.overrun && function.address)
            ARRAY_PUSH(bounds, function);
    }
}

void elf_read_frame_bounds(Elf *binary, symbol_table *bounds)
{
    append_bounds(binary, ".eh_frame", bounds);
    append_bounds(binary, BOLT_ORIGINAL_EH_FRAME, bounds);
    symbol_table_sort(bounds);
}
