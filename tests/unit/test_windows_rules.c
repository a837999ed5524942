// The unwinding rules that the CFI server derives from a PE image's .pdata.
#include "finalize/object/pe/pe_symbols.h"
#include "finalize/unwind/cfi_server.h"
#include "tests/support/harness.h"

#include <dwarf.h>
#include <elf.h>

constexpr int DWARF_RBX = 3;
constexpr int DWARF_RIP = 16;

struct unwind_fixture {
    struct string_pool strings;
    struct pe_image image;
    struct cfi_server server;
};

static void build_image(void)
{
    require_program("clang");
    require_program("lld-link");
    run_checked(
        "clang --target=x86_64-pc-windows-msvc -c " PROGRAMS "windows_frames.s -o frames.obj; lld-link /entry:start "
        "/subsystem:console /nodefaultlib /export:interrupted /export:RtlUserThreadStart frames.obj /out:frames.exe");
}

static void unwind_fixture_open(struct unwind_fixture *fixture)
{
    *fixture = (struct unwind_fixture){.server = cfi_server_start(&(struct worker_limits){})};
    assert_true(pe_image_open(&fixture->image, pe_file_downcast(pe_file_probe("frames.exe", &fixture->strings))));
}

static void unwind_fixture_release(struct unwind_fixture *fixture)
{
    cfi_server_stop(&fixture->server);
    pe_image_release(&fixture->image);
    string_pool_release(&fixture->strings);
}

// It has no expressions if there is none.
static struct unwind_rule get_rule(struct unwind_fixture *fixture, uint64_t address)
{
    SCOPED_STRBUF(response);
    uint64_t start = address - address % RULE_BLOCK_SIZE;
    assert_true(cfi_server_request_rules(&fixture->server,
                                         &(struct cfi_file){SOURCE_PE_IMAGE, EM_X86_64, "frames.exe", ""}, start,
                                         start + RULE_BLOCK_SIZE, &response));
    struct unwind_rule rule;
    for (struct cursor rules = cursor_create(response.bytes, response.length, false); cursor_get_remaining(&rules);) {
        assert_true(unwind_rule_decode(&rules, &fixture->strings.arena, &rule));
        if (rule.start <= address && address < rule.end)
            return rule;
    }
    return (struct unwind_rule){};
}

// How far below the frame's address a register is saved, or 0.
static uint64_t get_saved_offset(const struct unwind_rule *rule, uint32_t target)
{
    const struct unwind_operation *frame = rule->expressions->operations;
    for (uint32_t i = 1; i < rule->expression_count; i++)
        if (rule->expressions[i].target_register == target &&
            rule->expressions[i].operations->operand == frame->operand)
            return frame->second_operand - rule->expressions[i].operations->second_operand;
    return 0;
}

static const struct elf_segment *find_image_section(const struct pe_file *file, const char *name)
{
    size_t i = 0;
    while (i + 1 < file->common.segment_count && !string_equals(file->section_names[i], name))
        i++;
    assert_string_equal(file->section_names[i], name);
    return &file->common.segments[i];
}

static uint64_t get_export_address(const struct unwind_fixture *fixture, const char *name)
{
    SCOPED(array) symbol_table exports = {};
    pe_add_exports(&fixture->image, &exports);
    ARRAY_EACH(symbol, &exports)
        if (string_equals(symbol->name, name))
            return symbol->address;
    return 0;
}

TEST(test_prologues_bodies_epilogues_chains_and_leaves_have_their_rules)
{
    build_image();
    SCOPED_VALUE(unwind_fixture) struct unwind_fixture fixture;
    unwind_fixture_open(&fixture);
    const struct pe_file *file = fixture.image.file;
    struct cursor notes = pe_image_get_bytes(&fixture.image, find_image_section(file, ".expect")->address);
    assert_true(cursor_get_remaining(&notes));
    while (cursor_get_remaining(&notes)) {
        uint32_t rva = cursor_read_u32(&notes), base = cursor_read_u32(&notes), above = cursor_read_u32(&notes);
        uint32_t rbx_below = cursor_read_u32(&notes);
        struct unwind_rule rule = get_rule(&fixture, file->base + rva);
        assert_true(rule.expression_count && !rule.is_outermost && !rule.is_signal_frame);
        const struct unwind_operation *frame = rule.expressions->operations;
        assert_string_equal(format_string("%x: r%" PRIu64 "+%" PRIu64 " rbx %" PRIu64, rva, frame->operand,
                                          frame->second_operand, get_saved_offset(&rule, DWARF_RBX)),
                            format_string("%x: r%u+%u rbx %u", rva, base, above, rbx_below));
        assert_int_equal(get_saved_offset(&rule, DWARF_RIP), 8);
    }
    assert_int_equal(get_rule(&fixture, find_image_section(file, ".expect")->address).expression_count, 0);
}

TEST(test_interrupt_and_start_of_thread_are_marked)
{
    build_image();
    SCOPED_VALUE(unwind_fixture) struct unwind_fixture fixture;
    unwind_fixture_open(&fixture);
    assert_true(get_rule(&fixture, get_export_address(&fixture, "RtlUserThreadStart") + 8).is_outermost);
    struct unwind_rule rule = get_rule(&fixture, get_export_address(&fixture, "interrupted"));
    assert_true(rule.is_signal_frame);
    assert_int_equal(rule.expressions->operations[0].second_operand, 32);
    assert_int_equal(rule.expressions->operations[1].opcode, DW_OP_deref);
    assert_int_equal(get_saved_offset(&rule, DWARF_RIP), 24);
}

TEST(test_function_with_damaged_codes_has_no_rule)
{
    build_image();
    SCOPED_VALUE(unwind_fixture) struct unwind_fixture fixture;
    unwind_fixture_open(&fixture);
    const struct pe_function *function = fixture.image.functions.items;
    struct cursor info = pe_image_get_rva_bytes(&fixture.image, function->unwind_rva);
    struct strbuf bytes = read_bytes("frames.exe");
    bytes.bytes[info.next - fixture.image.bytes.next + 5] = 15; // The first code's kind.
    write_bytes("frames.exe", bytes.bytes, bytes.length);
    assert_int_equal(get_rule(&fixture, function->start + 8).expression_count, 0);
    assert_int_not_equal(get_rule(&fixture, function[1].start).expression_count, 0);
}

RUN_CASES(CASE(test_prologues_bodies_epilogues_chains_and_leaves_have_their_rules),
          CASE(test_interrupt_and_start_of_thread_are_marked), CASE(test_function_with_damaged_codes_has_no_rule))
