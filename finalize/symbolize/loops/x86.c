// x86-64 instructions, through Zydis.
#include "finalize/symbolize/loops/instruction.h"

#include "base/strbuf.h"
#include "finalize/symbolize/loops/x86_encoding.h"

#include <Zydis/Zydis.h>

struct zydis_instruction {
    ZydisDecodedInstruction code;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct x86_encoding encoding; // Zeroed unless `code` was decoded from its `legacy_bytes`.
};

static uint8_t get_register_number(ZydisRegister name)
{
    ZydisRegister full_register = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return full_register >= ZYDIS_REGISTER_RAX && full_register <= ZYDIS_REGISTER_R15
               ? (uint8_t)(full_register - ZYDIS_REGISTER_RAX)
               : NO_REGISTER;
}

static uint8_t extend_register(uint8_t register_number, uint8_t extension)
{
    return register_number == NO_REGISTER ? register_number : register_number + extension;
}

static uint8_t get_operand_register(const struct zydis_instruction *zydis, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return NO_REGISTER;
    uint8_t register_number = get_register_number(operand->reg.value);
    if (operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG)
        return extend_register(register_number, zydis->encoding.reg_extension);
    bool is_base =
        operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM || operand->encoding == ZYDIS_OPERAND_ENCODING_OPCODE;
    return extend_register(register_number, is_base ? zydis->encoding.base_extension : 0);
}

// The SIB index 4 means none, unless APX extends it to r20.
static uint8_t get_index_register(const struct zydis_instruction *zydis, const ZydisDecodedOperand *memory)
{
    bool can_be_r20 = zydis->encoding.index_extension && (zydis->code.attributes & ZYDIS_ATTRIB_HAS_SIB);
    if (memory->mem.index == ZYDIS_REGISTER_NONE && can_be_r20)
        return 20;
    return extend_register(get_register_number(memory->mem.index), zydis->encoding.index_extension);
}

// Returns false unless the operand is an absolute or RIP-relative address.
static bool decode_address(const struct zydis_instruction *zydis, const ZydisDecodedOperand *operand,
                           struct instruction *out)
{
    ZyanU64 address;
    uint64_t legacy_address = out->address - (uint64_t)zydis->encoding.size_change;
    if (ZYAN_FAILED(ZydisCalcAbsoluteAddress(&zydis->code, operand, legacy_address, &address)))
        return false;
    out->value = address;
    return true;
}

static void decode_memory_operand(const struct zydis_instruction *zydis, const ZydisDecodedOperand *operand,
                                  enum instruction_effect effect, struct instruction *out)
{
    out->effect = (uint8_t)effect;
    out->base = extend_register(get_register_number(operand->mem.base), zydis->encoding.base_extension);
    out->index = get_index_register(zydis, operand);
    out->value = (uint64_t)operand->mem.disp.value;
    out->entry_size = (uint8_t)(operand->size / 8);
}

static void decode_source_operand(const struct zydis_instruction *zydis, const ZydisDecodedOperand *source,
                                  struct instruction *out)
{
    if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out->effect = EFFECT_CONSTANT;
        out->value = source->imm.value.u;
    } else if (source->type == ZYDIS_OPERAND_TYPE_MEMORY && get_index_register(zydis, source) != NO_REGISTER) {
        decode_memory_operand(zydis, source, EFFECT_INDEXED_LOAD, out);
    } else if ((out->base = get_operand_register(zydis, source)) != NO_REGISTER) {
        out->effect = EFFECT_OFFSET;
    }
}

static void decode_effect(const struct zydis_instruction *zydis, struct instruction *out)
{
    const ZydisDecodedOperand *first_operand = zydis->operands, *second_operand = first_operand + 1;
    switch (zydis->code.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        if (get_operand_register(zydis, first_operand) != NO_REGISTER)
            decode_source_operand(zydis, second_operand, out);
        break;
    case ZYDIS_MNEMONIC_LEA:
        if (decode_address(zydis, second_operand, out))
            out->effect = EFFECT_CONSTANT;
        else if (second_operand->mem.scale == 1 && !second_operand->mem.disp.value)
            decode_memory_operand(zydis, second_operand, EFFECT_SUM, out);
        break;
    case ZYDIS_MNEMONIC_ADD:
        out->base = get_operand_register(zydis, first_operand);
        out->index = get_operand_register(zydis, second_operand);
        out->effect = out->index == NO_REGISTER ? EFFECT_OTHER : EFFECT_SUM;
        out->frees_stack = out->base == get_register_number(ZYDIS_REGISTER_RSP);
        break;
    case ZYDIS_MNEMONIC_CMP:
        if (second_operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            out->effect = EFFECT_COMPARE;
            out->value = first_operand->size == 8 ? (uint8_t)second_operand->imm.value.u : second_operand->imm.value.u;
        }
        break;
    default:
        out->frees_stack = zydis->code.mnemonic == ZYDIS_MNEMONIC_POP || zydis->code.mnemonic == ZYDIS_MNEMONIC_LEAVE;
    }
}

static enum range_check get_range_check(ZydisMnemonic mnemonic)
{
    if (mnemonic == ZYDIS_MNEMONIC_JNBE || mnemonic == ZYDIS_MNEMONIC_JBE)
        return RANGE_CHECK_INCLUSIVE;
    return mnemonic == ZYDIS_MNEMONIC_JNB || mnemonic == ZYDIS_MNEMONIC_JB ? RANGE_CHECK_EXCLUSIVE : RANGE_CHECK_NONE;
}

static bool is_trap(ZydisMnemonic mnemonic)
{
    return mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_UD1 || mnemonic == ZYDIS_MNEMONIC_HLT ||
           mnemonic == ZYDIS_MNEMONIC_INT3;
}

static void decode_flow(const struct zydis_instruction *zydis, struct instruction *out)
{
    ZydisMnemonic mnemonic = zydis->code.mnemonic;
    ZydisInstructionCategory category = zydis->code.meta.category;
    if (mnemonic == ZYDIS_MNEMONIC_JMP) {
        out->flow = decode_address(zydis, zydis->operands, out) ? FLOW_JUMP : FLOW_COMPUTED_JUMP;
        if (out->flow == FLOW_COMPUTED_JUMP)
            decode_source_operand(zydis, zydis->operands, out);
    } else if (category == ZYDIS_CATEGORY_COND_BR && zydis->code.operand_count_visible) {
        out->flow = decode_address(zydis, zydis->operands, out) ? FLOW_BRANCH : FLOW_FALLTHROUGH;
        out->range_check = (uint8_t)get_range_check(mnemonic);
    } else if (category == ZYDIS_CATEGORY_CALL) {
        out->flow = FLOW_CALL;
        decode_address(zydis, zydis->operands, out);
    } else if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_SYSRET) {
        out->flow = FLOW_RETURN;
    } else if (is_trap(mnemonic)) {
        out->flow = FLOW_TRAP;
    }
}

static bool has_any_prefix(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (string_starts_with(name, prefixes[i]))
            return true;
    return false;
}

// Excludes moves, shuffles and logical operations.
static bool is_packed_arithmetic(const struct zydis_instruction *zydis)
{
    static const char *const float_prefixes[] = {"add",  "sub", "mul", "div",   "sqrt",    "rsqrt",
                                                 "rcp",  "min", "max", "fm",    "fnm",     "hadd",
                                                 "hsub", "dp",  "cmp", "round", "rndscale"};
    static const char *const integer_prefixes[] = {"padd", "psub", "pmul", "pmadd", "pmin",   "pmax",  "pavg",
                                                   "pabs", "psad", "pcmp", "pdp",   "phadd",  "phsub", "psll",
                                                   "psrl", "psra", "prol", "pror",  "popcnt", "plzcnt"};
    const char *name = ZydisMnemonicGetString(zydis->code.mnemonic);
    const ZydisDecodedOperand *last_operand = &zydis->operands[MAX(zydis->code.operand_count_visible, 2) - 1];
    name += *name == 'v';
    if (has_any_prefix(name, float_prefixes, COUNT_OF(float_prefixes)))
        return string_ends_with(name, "ps") || string_ends_with(name, "pd") || string_ends_with(name, "ph");
    bool sets_all_bits = string_starts_with(name, "pcmpeq") && last_operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                         last_operand[-1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                         last_operand->reg.value == last_operand[-1].reg.value;
    bool shifts_whole_register = string_equals(name, "pslldq") || string_equals(name, "psrldq");
    return has_any_prefix(name, integer_prefixes, COUNT_OF(integer_prefixes)) && !sets_all_bits &&
           !shifts_whole_register;
}

static bool is_packed_logic(const struct zydis_instruction *zydis, const char *name)
{
    static const char *const prefixes[] = {"andp", "andnp",    "orp", "xorp",   "pand",   "por",
                                           "pxor", "pternlog", "cvt", "pmovzx", "pmovsx", "pack"};
    const ZydisDecodedOperand *last_operand = &zydis->operands[MAX(zydis->code.operand_count_visible, 2) - 1];
    bool clears_register = strstr(name, "xor") && last_operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                           last_operand[-1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                           last_operand->reg.value == last_operand[-1].reg.value;
    return has_any_prefix(name, prefixes, COUNT_OF(prefixes)) && !clears_register;
}

static enum vector_role classify_operation(const struct zydis_instruction *zydis)
{
    const char *name = ZydisMnemonicGetString(zydis->code.mnemonic);
    name += *name == 'v';
    if (is_packed_arithmetic(zydis))
        return VECTOR_ARITHMETIC;
    bool has_scalar_suffix = string_ends_with(name, "ss") || string_ends_with(name, "sd") ||
                             string_ends_with(name, "sh") || string_ends_with(name, "2si");
    if (has_scalar_suffix && *name != 'p' && !string_starts_with(name, "broadcast"))
        return VECTOR_SCALAR;
    return is_packed_logic(zydis, name) ? VECTOR_LOGIC : VECTOR_NONE;
}

static bool is_vector_access(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size >= 128 &&
           (operand->mem.index != ZYDIS_REGISTER_NONE ||
            (get_register_number(operand->mem.base) != NO_REGISTER && operand->mem.base != ZYDIS_REGISTER_RSP));
}

static void decode_registers(const struct zydis_instruction *zydis, struct instruction *out)
{
    for (const ZydisDecodedOperand *operand = zydis->operands; operand < zydis->operands + zydis->code.operand_count;
         operand++) {
        out->accesses_vector |= is_vector_access(operand);
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        uint8_t register_number = get_operand_register(zydis, operand);
        ZydisRegisterClass kind = ZydisRegisterGetClass(operand->reg.value);
        if (kind == ZYDIS_REGCLASS_MMX || kind == ZYDIS_REGCLASS_XMM || kind == ZYDIS_REGCLASS_YMM ||
            kind == ZYDIS_REGCLASS_ZMM)
            out->vector_bits = MAX(out->vector_bits, ZydisRegisterClassGetWidth(ZYDIS_MACHINE_MODE_LONG_64, kind));
        else if ((operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) && register_number < NO_REGISTER)
            out->written_registers |= UINT32_C(1) << register_number;
    }
    if (out->vector_bits) {
        out->vector_set = ZydisISASetGetString(zydis->code.meta.isa_set);
        out->vector_role = classify_operation(zydis);
    }
}

static bool decode_with_zydis(const uint8_t *bytes, size_t size, struct zydis_instruction *zydis)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &zydis->code, zydis->operands));
}

// An APX integer instruction. A register that it may write counts as written.
static void describe_legacy_map(const struct x86_encoding *encoding, struct instruction *out)
{
    constexpr uint8_t ADD_TO_RM = 0x01;
    constexpr uint8_t ADD_TO_REG = 0x03;
    constexpr uint8_t POP2 = 0x8f;
    uint32_t rm = (uint32_t)encoding->has_register_rm << encoding->rm;
    out->written_registers =
        encoding->has_new_destination ? UINT32_C(1) << encoding->vvvv : UINT32_C(1) << encoding->reg | rm;
    if (encoding->opcode == POP2) {
        out->written_registers |= rm;
        out->frees_stack = true;
    } else if ((encoding->opcode == ADD_TO_RM || encoding->opcode == ADD_TO_REG) && encoding->has_register_rm) {
        out->effect = EFFECT_SUM;
        out->base = encoding->opcode == ADD_TO_RM ? encoding->rm : encoding->reg;
        out->index = encoding->opcode == ADD_TO_RM ? encoding->reg : encoding->rm;
        if (!encoding->has_new_destination)
            out->written_registers = UINT32_C(1) << out->base;
    }
}

// No VEX or EVEX instruction changes the flow of control, so its length is all that the loops depend on.
static void describe_unknown(const struct x86_encoding *encoding, struct instruction *out)
{
    // BMI and CMPccXADD have the last opcodes of maps 2 and 3, and KMOV has 0x90 to 0x93 of map 1.
    bool is_integer =
        encoding->map == 1 ? encoding->opcode >> 2 == 0x90 >> 2 : encoding->map <= 3 && encoding->opcode >= 0xe0;
    out->size = encoding->size;
    if (encoding->map == X86_EVEX_LEGACY_MAP)
        describe_legacy_map(encoding, out);
    else if (is_integer)
        out->written_registers = UINT32_C(1) << encoding->reg | UINT32_C(1) << encoding->vvvv;
    else
        out->vector_role = VECTOR_UNKNOWN;
}

bool x86_decode_instruction(struct cursor bytes, struct instruction *instruction)
{
    constexpr uint8_t JMPABS = 0xa1;
    struct zydis_instruction zydis;
    struct x86_encoding *encoding = &zydis.encoding;
    *encoding = (struct x86_encoding){};
    if (!decode_with_zydis(bytes.next, cursor_get_remaining(&bytes), &zydis)) {
        if (!x86_encoding_parse(bytes, encoding))
            return false;
        bool is_rex2 = encoding->prefix == X86_PREFIX_REX2;
        if (!decode_with_zydis(encoding->legacy_bytes, encoding->legacy_size, &zydis)) {
            if (!is_rex2)
                describe_unknown(encoding, instruction);
            return !is_rex2;
        }
        // Without REX2 this is a move from a 64-bit address, which has the same length.
        if (is_rex2 && !encoding->map && encoding->opcode == JMPABS) {
            instruction->size = (uint8_t)(zydis.code.length - encoding->size_change);
            instruction->flow = FLOW_JUMP;
            instruction->value = (uint64_t)zydis.code.raw.disp.value;
            return true;
        }
    }
    instruction->size = (uint8_t)(zydis.code.length - encoding->size_change);
    instruction->is_padding = zydis.code.mnemonic == ZYDIS_MNEMONIC_NOP || zydis.code.mnemonic == ZYDIS_MNEMONIC_INT3;
    decode_effect(&zydis, instruction);
    decode_flow(&zydis, instruction);
    decode_registers(&zydis, instruction);
    return true;
}
