#include "finalize/object/pe/pdb/stub_image.h"

// File offsets. The only section's RVA equals its file offset, so these are also RVAs.
constexpr int FILE_HEADER = 64;
constexpr int OPTIONAL_HEADER = FILE_HEADER + 24;
constexpr int OPTIONAL_SIZE = 240;
constexpr int SECTION_HEADER = OPTIONAL_HEADER + OPTIONAL_SIZE;
constexpr int DEBUG_ENTRY = 512;
constexpr int DEBUG_ENTRY_SIZE = 28;
constexpr int CODEVIEW_RECORD = DEBUG_ENTRY + DEBUG_ENTRY_SIZE;
constexpr int CODEVIEW_PATH = CODEVIEW_RECORD + 24;

static void write_little_endian(struct strbuf *out, size_t offset, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out->bytes[offset + i] = (char)(value >> 8 * i);
}

// The PE32+ optional header is accepted for every machine type.
static void write_headers(const struct pe_file *image, struct strbuf *out)
{
    memcpy(out->bytes, "MZ", 2);
    write_little_endian(out, 60, FILE_HEADER, 4);
    memcpy(out->bytes + FILE_HEADER, "PE", 2);
    write_little_endian(out, FILE_HEADER + 4, image->coff_machine, 2);
    write_little_endian(out, FILE_HEADER + 6, 1, 2); // NumberOfSections.
    write_little_endian(out, FILE_HEADER + 20, OPTIONAL_SIZE, 2);
    write_little_endian(out, OPTIONAL_HEADER, 0x20b, 2);
    write_little_endian(out, OPTIONAL_HEADER + 24, image->base, 8);
    write_little_endian(out, OPTIONAL_HEADER + 108, 16, 4); // NumberOfRvaAndSizes. The debug directory has index 6.
    write_little_endian(out, OPTIONAL_HEADER + 160, DEBUG_ENTRY, 4);
    write_little_endian(out, OPTIONAL_HEADER + 164, DEBUG_ENTRY_SIZE, 4);
    // VirtualSize and VirtualAddress, then SizeOfRawData and PointerToRawData.
    for (size_t field_offset = SECTION_HEADER + 8; field_offset <= SECTION_HEADER + 16; field_offset += 8) {
        write_little_endian(out, field_offset, out->length - DEBUG_ENTRY, 4);
        write_little_endian(out, field_offset + 4, DEBUG_ENTRY, 4);
    }
}

static void write_codeview_record(const struct pdb_reference *pdb, struct strbuf *out)
{
    write_little_endian(out, DEBUG_ENTRY + 12, 2, 4); // IMAGE_DEBUG_TYPE_CODEVIEW.
    write_little_endian(out, DEBUG_ENTRY + 16, out->length - CODEVIEW_RECORD, 4);
    write_little_endian(out, DEBUG_ENTRY + 20, CODEVIEW_RECORD, 4);
    write_little_endian(out, DEBUG_ENTRY + 24, CODEVIEW_RECORD, 4);
    memcpy(out->bytes + CODEVIEW_RECORD, "RSDS", 4);
    memcpy(out->bytes + CODEVIEW_RECORD + 4, pdb->guid, PE_GUID_SIZE);
    write_little_endian(out, CODEVIEW_RECORD + 4 + PE_GUID_SIZE, pdb->age, 4);
}

void stub_image_write(const struct pe_file *image, const char *pdb_path, struct strbuf *out)
{
    strbuf_resize(out, 0);
    strbuf_append_repeated(out, '\0', CODEVIEW_PATH);
    strbuf_append_bytes(out, pdb_path, strlen(pdb_path) + 1);
    write_headers(image, out);
    write_codeview_record(&image->pdb, out);
}
