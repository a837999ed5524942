#include "reporter/reports/source/decoder.h"

#include "base/os/elf_file.h"
#include "base/os/file.h"
#include "base/os/pe_file.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <elf.h>

constexpr int INSTRUCTION_SIZE_LIMIT = 16;

struct instruction_bytes {
    uint64_t address;
    uint8_t bytes[INSTRUCTION_SIZE_LIMIT];
    size_t size;
};

struct decoder {
    struct string_pool strings;
    const struct elf_file *file;
    int fd;
    size_t (*decode)(const struct decoder *decoder, const struct instruction_bytes *code, struct strbuf *out);
    csh capstone;
};

static bool is_x86(uint16_t machine)
{
    return machine == EM_X86_64 || machine == EM_386;
}

static size_t decode_with_zydis(const struct decoder *decoder, const struct instruction_bytes *code, struct strbuf *out)
{
    ZydisDecoder x86;
    ZydisFormatter formatter;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char line[256];
    bool is_64_bit = decoder->file->machine == EM_X86_64;
    ZydisDecoderInit(&x86, is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              (ZyanUPointer)ZYDIS_PADDING_DISABLED);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&x86, code->bytes, code->size, &instruction, operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &instruction, operands,
                                                    instruction.operand_count_visible, line, sizeof line, code->address,
                                                    nullptr)))
        return 0;
    strbuf_append(out, line);
    return instruction.length;
}

static size_t decode_with_capstone(const struct decoder *decoder, const struct instruction_bytes *code,
                                   struct strbuf *out)
{
    cs_insn *instruction;
    if (!cs_disasm(decoder->capstone, code->bytes, code->size, code->address, 1, &instruction))
        return 0;
    strbuf_appendf(out, "%s%s%s", instruction->mnemonic, *instruction->op_str ? " " : "", instruction->op_str);
    size_t size = instruction->size;
    cs_free(instruction, 1);
    return size;
}

static bool start_capstone(struct decoder *decoder)
{
    static const struct {
        uint16_t machine;
        cs_arch architecture;
        cs_mode mode;
    } processors[] = {{EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM},
                      {EM_PPC64, CS_ARCH_PPC, CS_MODE_64},
                      {EM_S390, CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN}};
    for (size_t i = 0; i < COUNT_OF(processors); i++)
        if (processors[i].machine == decoder->file->machine)
            return cs_open(processors[i].architecture, processors[i].mode, &decoder->capstone) == CS_ERR_OK;
    return false;
}

// x86 goes to Zydis, which decodes more vector instructions than Capstone.
[[nodiscard]] static struct error *select_disassembler(struct decoder *decoder, const char *path)
{
    if (is_x86(decoder->file->machine)) {
        decoder->decode = decode_with_zydis;
        return nullptr;
    }
    if (start_capstone(decoder)) {
        decoder->decode = decode_with_capstone;
        return nullptr;
    }
    return error_new("cannot disassemble %s: ELF machine type %u is not supported", path, decoder->file->machine);
}

struct error *decoder_open(const char *path, const struct symbol_origin *origin, struct decoder **out)
{
    SCOPED(decoder) struct decoder *decoder = NEW(struct decoder);
    struct stat status;
    decoder->fd = file_open_regular(path, &status);
    if (decoder->fd >= 0 && !(decoder->file = elf_file_probe(path, &decoder->strings)))
        decoder->file = pe_file_probe(path, &decoder->strings);
    if (!decoder->file)
        return error_new_errno("cannot read %s", path);
    if (!string_equals(decoder->file->build_id, origin->file_build_id) ||
        (origin->code_hash && elf_file_hash_code(decoder->file) != origin->code_hash) || !decoder->file->has_code)
        return error_new("%s %s", path,
                         decoder->file->has_code ? "has been rebuilt since it was finalized" : "contains no code");
    TRY(select_disassembler(decoder, path));
    *out = TAKE(decoder);
    return nullptr;
}

static size_t read_code(const struct decoder *decoder, uint64_t address, uint8_t bytes[INSTRUCTION_SIZE_LIMIT])
{
    for (size_t i = 0; i < decoder->file->segment_count; i++) {
        const struct elf_segment *segment = &decoder->file->segments[i];
        uint64_t offset = address - segment->address;
        if (segment->is_executable && offset < segment->file_size)
            return file_read_at(decoder->fd, bytes, MIN(INSTRUCTION_SIZE_LIMIT, segment->file_size - offset),
                                segment->offset + offset);
    }
    return 0;
}

size_t decoder_decode(struct decoder *decoder, uint64_t address, struct strbuf *out)
{
    struct instruction_bytes code = {.address = address};
    code.size = read_code(decoder, address, code.bytes);
    return decoder->decode(decoder, &code, out);
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->capstone)
        cs_close(&decoder->capstone);
    descriptor_cleanup(&decoder->fd);
    string_pool_release(&decoder->strings);
    free(decoder);
}
