// One tracepoint's format, through libtraceevent. The names of a field's values are in the expressions that print it:
//
//     __print_symbolic(REC->op, {0, "read"}, {1, "write"})
//     REC->state & 0xff ? __print_flags(REC->state & 0xff, "|", {1, "S"}, {2, "D"}) : "R"
#include "formats/perf/tracepoints/tracepoints.h"

#include <event-parse.h>

static bool is_operator(const struct tep_print_arg *node, const char *name)
{
    return node && node->type == TEP_PRINT_OP && node->op.op && string_equals(node->op.op, name);
}

static const struct tep_print_arg *strip_casts(const struct tep_print_arg *node)
{
    while (node && node->type == TEP_PRINT_TYPE)
        node = node->typecast.item;
    return node;
}

// Returns false for an enumerator that the kernel left unresolved.
static bool read_number(const char *text, uint64_t *number)
{
    char *end = nullptr;
    *number = text ? strtoull(text, &end, 0) : 0;
    return end != text;
}

// NOLINTNEXTLINE(misc-no-recursion): the library's own parser went as deep, in the same worker.
static bool read_constant(const struct tep_print_arg *node, uint64_t *number)
{
    uint64_t left, right;
    if (!(node = strip_casts(node)))
        return false;
    if (node->type == TEP_PRINT_ATOM)
        return read_number(node->atom.atom, number);
    if (node->type != TEP_PRINT_OP || !read_constant(node->op.left, &left) || !read_constant(node->op.right, &right))
        return false;
    if (is_operator(node, "|"))
        *number = left | right;
    else if (is_operator(node, "+"))
        *number = left + right;
    else if (is_operator(node, "-"))
        *number = left - right;
    else if (is_operator(node, "<<") && right < 64)
        *number = left << right;
    else
        return false;
    return true;
}

// Returns the mask if `node` is `field` or `field & mask`, otherwise 0.
static uint64_t get_field_mask(const struct tep_print_arg *node, const char *field)
{
    uint64_t mask = UINT64_MAX;
    node = strip_casts(node);
    if (is_operator(node, "&"))
        node = read_constant(node->op.right, &mask) ? strip_casts(node->op.left) : nullptr;
    return node && node->type == TEP_PRINT_FIELD && string_equals(node->field.name, field) ? mask : 0;
}

static void add_symbolic_names(struct strbuf *enum_names, const struct tep_print_flag_sym *name, uint64_t mask,
                               bool are_flags)
{
    for (uint64_t number; mask && name; name = name->next)
        if (read_number(name->value, &number) && name->str)
            enum_names_add_line(enum_names, are_flags && number ? number : mask, number, name->str);
}

static const char *get_literal(const struct tep_print_arg *node)
{
    return node && node->type == TEP_PRINT_ATOM ? node->atom.atom : nullptr;
}

struct enum_names_builder {
    struct strbuf lines;
    const char *field_name;
    const char *default_name; // For any value but those of the lines, or nullptr.
    bool is_printed_as_number;
};

// For `condition ? if_true : if_false`, in which either name may be nullptr.
static void add_conditional_names(struct enum_names_builder *builder, const struct tep_print_arg *condition,
                                  const char *if_true, const char *if_false)
{
    // The condition is true if the bits under `mask` differ from `bits`, unless it is negated.
    uint64_t bits = 0;
    condition = strip_casts(condition);
    bool is_negated = is_operator(condition, "!") || is_operator(condition, "==");
    if (is_operator(condition, "!"))
        condition = condition->op.right;
    else if (is_operator(condition, "==") || is_operator(condition, "!="))
        condition = read_constant(condition->op.right, &bits) ? condition->op.left : nullptr;
    uint64_t mask = get_field_mask(condition, builder->field_name);
    const char *if_equal = is_negated ? if_true : if_false, *if_different = is_negated ? if_false : if_true;
    if (if_different && __builtin_popcountll(mask) == 1)
        enum_names_add_line(&builder->lines, mask, bits ^ mask, if_different);
    if (if_equal && mask)
        enum_names_add_line(&builder->lines, mask, bits, if_equal);
    if (if_different && mask == UINT64_MAX)
        builder->default_name = if_different;
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
static void add_enum_names(struct enum_names_builder *builder, const struct tep_print_arg *node)
{
    const char *field = builder->field_name;
    if (!node)
        return;
    builder->is_printed_as_number |= get_field_mask(node, field) != 0;
    if (node->type == TEP_PRINT_SYMBOL)
        add_symbolic_names(&builder->lines, node->symbol.symbols, get_field_mask(node->symbol.field, field), false);
    if (node->type == TEP_PRINT_FLAGS && get_field_mask(node->flags.field, field)) {
        if (node->flags.delim && !string_equals(node->flags.delim, "|"))
            enum_names_add_delimiter(&builder->lines, node->flags.delim);
        add_symbolic_names(&builder->lines, node->flags.flags, get_field_mask(node->flags.field, field), true);
    }
    if (!is_operator(node, "?") || !is_operator(node->op.right, ":"))
        return;
    const struct tep_print_arg *if_true = node->op.right->op.left, *if_false = node->op.right->op.right;
    add_conditional_names(builder, node->op.left, get_literal(if_true), get_literal(if_false));
    add_enum_names(builder, if_true);
    add_enum_names(builder, if_false);
}

static void append_string(struct strbuf *reply, const char *string)
{
    strbuf_append_bytes(reply, string, strlen(string) + 1);
}

static enum value_form get_value_form(const struct tep_format_field *field)
{
    if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC))
        return VALUE_TEXT;
    if (field->flags & TEP_FIELD_IS_POINTER)
        return VALUE_ADDRESS;
    return field->flags & TEP_FIELD_IS_SIGNED ? VALUE_SIGNED : VALUE_NUMBER;
}

static enum array_format find_array_format(const struct tep_event *event, const struct tep_format_field *field)
{
    for (const struct tep_print_arg *print_argument = event->print_fmt.args; print_argument;
         print_argument = print_argument->next)
        if ((print_argument->type == TEP_PRINT_BITMASK || print_argument->type == TEP_PRINT_CPUMASK) &&
            string_equals(print_argument->bitmask.bitmask, field->name))
            return print_argument->type == TEP_PRINT_BITMASK ? ARRAY_FORMAT_BITMASK : ARRAY_FORMAT_CPU_LIST;
    return strstr(field->type, "cpumask_t") ? ARRAY_FORMAT_CPU_LIST : ARRAY_FORMAT_NUMBERS;
}

// The format of a system call declares each argument with its C type, but with the size of the whole register, whose
// upper bits are unspecified, and as unsigned.
static void apply_syscall_argument_type(const char *type, bool is_big_endian, struct payload_field *field)
{
    static const struct {
        const char *type_names; // Each is between two commas.
        uint32_t size;
        enum value_form form;
    } types[] = {
        {",int,s32,__s32,pid_t,clockid_t,timer_t,mqd_t,key_t,key_serial_t,rwf_t,", 4, VALUE_SIGNED},
        {",unsigned,unsigned int,u32,__u32,uid_t,gid_t,qid_t,enum,", 4, VALUE_NUMBER},
        {",umode_t,old_uid_t,old_gid_t,", 2, VALUE_NUMBER},
        {",long,off_t,loff_t,", 8, VALUE_SIGNED},
    };
    type += string_starts_with(type, "const ") ? strlen("const ") : 0;
    SCOPED(memory) char *key = string_format(",%s,", string_starts_with(type, "enum ") ? "enum" : type);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (!strstr(types[i].type_names, key))
            continue;
        uint32_t size = MIN(types[i].size, field->size);
        field->offset += is_big_endian ? field->size - size : 0;
        field->size = size;
        field->form = types[i].form;
    }
}

static void add_field(struct strbuf *reply, const struct tep_event *event, const struct tep_format_field *field,
                      struct tep_handle *parser, bool is_syscall)
{
    struct enum_names_builder enum_names = {.field_name = field->name};
    for (const struct tep_print_arg *print_argument = event->print_fmt.args; print_argument;
         print_argument = print_argument->next)
        add_enum_names(&enum_names, print_argument);
    if (enum_names.default_name && !enum_names.is_printed_as_number)
        enum_names_add_line(&enum_names.lines, 0, 0, enum_names.default_name);
    struct payload_field parsed_field = {.offset = (uint32_t)field->offset,
                                         .size = (uint32_t)field->size,
                                         .array_format = find_array_format(event, field),
                                         .storage = field->flags & TEP_FIELD_IS_DYNAMIC ? FIELD_STORAGE_DATA_LOC
                                                                                        : FIELD_STORAGE_INLINE,
                                         .form = get_value_form(field)};
    if (parsed_field.form == VALUE_TEXT && parsed_field.array_format != ARRAY_FORMAT_NUMBERS)
        parsed_field.item_size = (uint32_t)tep_get_long_size(parser);
    else if (parsed_field.form == VALUE_TEXT && (!strstr(field->type, "char") || strstr(field->type, "unsigned")))
        parsed_field.item_size = field->flags & TEP_FIELD_IS_ARRAY ? MAX(field->elementsize, 1) : 1;
    if (parsed_field.form == VALUE_NUMBER && is_syscall)
        apply_syscall_argument_type(field->type, tep_is_file_bigendian(parser), &parsed_field);
    append_string(reply, field->name);
    append_string(reply, strbuf_get_string(&enum_names.lines));
    strbuf_append_u32(reply, parsed_field.offset);
    strbuf_append_u32(reply, parsed_field.size);
    strbuf_append_u32(reply, parsed_field.item_size);
    strbuf_append_u32(reply, parsed_field.array_format);
    strbuf_append_u32(reply, field->flags & TEP_FIELD_IS_RELATIVE ? FIELD_STORAGE_REL_LOC : parsed_field.storage);
    strbuf_append_u32(reply, parsed_field.form);
    strbuf_release(&enum_names.lines);
}

void tracepoint_parse(const char *system, struct cursor format, unsigned long_size, struct strbuf *reply)
{
    struct tep_handle *parser = tep_alloc();
    struct tep_event *event = nullptr;
    if (!parser)
        exit_out_of_memory();
    tep_set_long_size(parser, (int)long_size);
    tep_set_file_bigendian(parser, format.is_swapped != HOST_IS_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    // If only the print expressions are unsupported, this fails but still provides the fields.
    tep_parse_format(parser, &event, (const char *)format.next, cursor_get_remaining(&format), system);
    if (event && event->name) {
        SCOPED_STRBUF(fields);
        for (const struct tep_format_field *field = event->format.common_fields; field; field = field->next)
            if (!string_equals(field->name, "common_type")) // It only identifies the event.
                add_field(&fields, event, field, parser, false);
        for (const struct tep_format_field *field = event->format.fields; field; field = field->next)
            add_field(&fields, event, field, parser, string_equals(system, "syscalls"));
        strbuf_append_u32(reply, (uint32_t)event->id);
        strbuf_appendf(reply, "%s:", system);
        append_string(reply, event->name);
        strbuf_append_u32(reply, (uint32_t)fields.length);
        strbuf_append_bytes(reply, strbuf_get_string(&fields), fields.length);
    }
    tep_free(parser);
}
