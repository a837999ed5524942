// A recursive-descent parser of the Itanium C++ ABI's mangling grammar. Each copy_ function copies one production from
// the input to the output. After an error the input is empty, so every loop ends.
#include "finalize/object/constraints.h"

#include "base/array.h"

#include <ctype.h>

constexpr size_t OUTPUT_SIZE_LIMIT = 32 << 10;
constexpr size_t SUBSTITUTIONS_SIZE_LIMIT = 16 << 20;
constexpr int RECURSION_DEPTH_LIMIT = 256;

struct substitution {
    size_t offset, length; // In substitution_text. A name is stored without the N and E around it.
    bool is_nested_name;
};

struct rewriter {
    const char *input;
    struct strbuf *output;
    ARRAY(struct substitution) substitutions;
    struct strbuf substitution_text;
    int recursion_depth;
    bool has_failed;
};

typedef void production(struct rewriter *rewriter);
static production copy_encoding, copy_name, copy_type, copy_expression, copy_template_argument,
    copy_parameter_declaration;

static void set_failed(struct rewriter *rewriter)
{
    rewriter->has_failed = true;
    rewriter->input = "";
}

static bool is_one_of(char character, const char *characters)
{
    return character && strchr(characters, character);
}

static bool next_is_digit(const struct rewriter *rewriter)
{
    return isdigit((unsigned char)*rewriter->input);
}

// Whether the input starts with `first_character` and then one of `second_characters`.
static bool next_is_pair(const struct rewriter *rewriter, char first_character, const char *second_characters)
{
    return *rewriter->input == first_character && is_one_of(rewriter->input[1], second_characters);
}

static void copy_bytes(struct rewriter *rewriter, size_t count)
{
    if (strnlen(rewriter->input, count) < count) {
        set_failed(rewriter);
        return;
    }
    strbuf_append_bytes(rewriter->output, rewriter->input, count);
    rewriter->input += count;
}

static void copy_any_of(struct rewriter *rewriter, const char *characters)
{
    copy_bytes(rewriter, strspn(rewriter->input, characters));
}

static void copy_digits(struct rewriter *rewriter)
{
    copy_any_of(rewriter, "0123456789");
}

static bool skip_token(struct rewriter *rewriter, const char *token)
{
    bool is_present = string_starts_with(rewriter->input, token);
    rewriter->input += is_present ? strlen(token) : 0;
    return is_present;
}

static bool copy_token(struct rewriter *rewriter, const char *token)
{
    bool is_present = skip_token(rewriter, token);
    strbuf_append(rewriter->output, is_present ? token : "");
    return is_present;
}

static void require_token(struct rewriter *rewriter, const char *token)
{
    if (!copy_token(rewriter, token))
        set_failed(rewriter);
}

// Every recursive cycle of the grammar passes through this function.
static void copy_nested(struct rewriter *rewriter, production *copy)
{
    if (!*rewriter->input || rewriter->recursion_depth == RECURSION_DEPTH_LIMIT) {
        set_failed(rewriter);
        return;
    }
    rewriter->recursion_depth++;
    copy(rewriter);
    rewriter->recursion_depth--;
}

static void copy_until(struct rewriter *rewriter, production *copy, const char *terminator)
{
    while (!rewriter->has_failed && !copy_token(rewriter, terminator))
        copy_nested(rewriter, copy);
}

// Parses a production only for the substitutions that it defines.
static void discard_production(struct rewriter *rewriter, production *copy)
{
    size_t start = rewriter->output->length;
    copy_nested(rewriter, copy);
    strbuf_resize(rewriter->output, start);
}

static void discard_requires_clause(struct rewriter *rewriter)
{
    if (skip_token(rewriter, "Q"))
        discard_production(rewriter, copy_expression);
}

// Makes the output from `start` on the next substitution.
static void add_substitution(struct rewriter *rewriter, size_t start, bool is_prefix)
{
    if (rewriter->has_failed || rewriter->substitution_text.length > SUBSTITUTIONS_SIZE_LIMIT) {
        set_failed(rewriter);
        return;
    }
    const char *component = rewriter->output->bytes + start;
    bool is_delimited = *component == 'N';
    size_t length = rewriter->output->length - start - (is_delimited ? 2 : 0);
    ARRAY_PUSH(&rewriter->substitutions,
               (struct substitution){rewriter->substitution_text.length, length, is_prefix || is_delimited});
    strbuf_append_bytes(&rewriter->substitution_text, component + is_delimited, length);
}

// Returns whether the expansion is a prefix, which needs N and E around it to be a type.
static bool expand_substitution(struct rewriter *rewriter)
{
    if (next_is_pair(rewriter, 'S', "abdiost")) {
        copy_bytes(rewriter, 2);
        return false;
    }
    const char *digits = rewriter->input + 1;
    size_t digit_count = strspn(digits, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    size_t index = digit_count ? add_saturating(strtoul(digits, nullptr, 36), 1) : 0;
    if (digits[digit_count] != '_' || index >= rewriter->substitutions.count ||
        rewriter->output->length > OUTPUT_SIZE_LIMIT) {
        set_failed(rewriter);
        return false;
    }
    rewriter->input = digits + digit_count + 1;
    struct substitution substitution = rewriter->substitutions.items[index];
    strbuf_append_bytes(rewriter->output, rewriter->substitution_text.bytes + substitution.offset, substitution.length);
    return substitution.is_nested_name;
}

static void copy_source_name(struct rewriter *rewriter)
{
    size_t length = next_is_digit(rewriter) ? strtoul(rewriter->input, nullptr, 10) : SIZE_MAX;
    copy_digits(rewriter);
    copy_bytes(rewriter, length);
}

static void copy_template_parameter(struct rewriter *rewriter)
{
    require_token(rewriter, "T");
    if (skip_token(rewriter, "L")) {
        discard_production(rewriter, copy_digits);
        skip_token(rewriter, "_");
    }
    copy_digits(rewriter);
    require_token(rewriter, "_");
}

static bool next_is_parameter_declaration(const struct rewriter *rewriter)
{
    return next_is_pair(rewriter, 'T', "ykntp");
}

// Copies `copy`s up to an E, without the requires-clause that may follow any of them.
static void copy_constrained_list(struct rewriter *rewriter, production *copy)
{
    while (!rewriter->has_failed && !copy_token(rewriter, "E")) {
        copy_nested(rewriter, copy);
        discard_requires_clause(rewriter);
    }
}

static void copy_parameter_declaration(struct rewriter *rewriter)
{
    if (skip_token(rewriter, "Tk")) {
        discard_production(rewriter, copy_name);
        strbuf_append(rewriter->output, "Ty");
    } else if (copy_token(rewriter, "Tn")) {
        copy_nested(rewriter, copy_type);
    } else if (copy_token(rewriter, "Tt")) {
        copy_constrained_list(rewriter, copy_parameter_declaration);
    } else if (copy_token(rewriter, "Tp")) {
        copy_nested(rewriter, copy_parameter_declaration);
    } else {
        require_token(rewriter, "Ty");
    }
}

static void copy_template_argument(struct rewriter *rewriter)
{
    if (next_is_parameter_declaration(rewriter))
        discard_production(rewriter, copy_parameter_declaration);
    if (copy_token(rewriter, "X"))
        copy_until(rewriter, copy_expression, "E");
    else if (copy_token(rewriter, "J"))
        copy_until(rewriter, copy_template_argument, "E");
    else
        copy_nested(rewriter, *rewriter->input == 'L' ? copy_expression : copy_type);
}

// Returns false if the input has none.
static bool copy_template_arguments(struct rewriter *rewriter)
{
    bool is_present = copy_token(rewriter, "I");
    if (is_present)
        copy_constrained_list(rewriter, copy_template_argument);
    return is_present;
}

static void copy_lambda_parameter(struct rewriter *rewriter)
{
    copy_nested(rewriter, next_is_parameter_declaration(rewriter) ? copy_parameter_declaration : copy_type);
}

static void copy_operator_name(struct rewriter *rewriter)
{
    if (copy_token(rewriter, "cv")) {
        // Template arguments after a conversion to a template parameter are the operator's, not the type's.
        size_t start = rewriter->output->length;
        bool is_parameter = next_is_pair(rewriter, 'T', "_0123456789L");
        copy_nested(rewriter, is_parameter ? copy_template_parameter : copy_type);
        if (is_parameter)
            add_substitution(rewriter, start, false);
    } else if (copy_token(rewriter, "li")) {
        copy_source_name(rewriter);
    } else if (islower((unsigned char)*rewriter->input) || next_is_pair(rewriter, 'C', "12345") ||
               next_is_pair(rewriter, 'D', "01245")) {
        copy_bytes(rewriter, 2);
    } else {
        set_failed(rewriter);
    }
}

static void copy_unqualified_name(struct rewriter *rewriter)
{
    for (size_t start = rewriter->output->length; copy_token(rewriter, "WP") || copy_token(rewriter, "W");) {
        copy_source_name(rewriter);
        add_substitution(rewriter, start, true);
    }
    skip_token(rewriter, "F"); // A constrained friend.
    copy_token(rewriter, "L");
    if (next_is_digit(rewriter)) {
        copy_source_name(rewriter);
    } else if (next_is_pair(rewriter, 'U', "lt")) {
        if (copy_token(rewriter, "Ul"))
            copy_constrained_list(rewriter, copy_lambda_parameter);
        else
            copy_token(rewriter, "Ut");
        copy_digits(rewriter);
        require_token(rewriter, "_");
    } else if (copy_token(rewriter, "CI")) {
        copy_bytes(rewriter, 1);
        copy_nested(rewriter, copy_name);
    } else {
        copy_operator_name(rewriter);
    }
    while (copy_token(rewriter, "B"))
        copy_source_name(rewriter);
}

static void copy_decltype(struct rewriter *rewriter)
{
    copy_bytes(rewriter, 2);
    copy_until(rewriter, copy_expression, "E");
}

static void copy_nested_name(struct rewriter *rewriter)
{
    require_token(rewriter, "N");
    copy_any_of(rewriter, "HrVKRO");
    size_t start = rewriter->output->length;
    while (!rewriter->has_failed && !copy_token(rewriter, "E")) {
        if (*rewriter->input == 'S') {
            expand_substitution(rewriter);
            copy_token(rewriter, "M");
            continue;
        }
        if (*rewriter->input == 'T')
            copy_template_parameter(rewriter);
        else if (next_is_pair(rewriter, 'D', "tT"))
            copy_decltype(rewriter);
        else if (!copy_template_arguments(rewriter))
            copy_unqualified_name(rewriter);
        if (*rewriter->input != 'E')
            add_substitution(rewriter, start, true);
        copy_token(rewriter, "M");
    }
}

static void copy_local_name(struct rewriter *rewriter)
{
    require_token(rewriter, "Z");
    copy_nested(rewriter, copy_encoding);
    require_token(rewriter, "E");
    if (copy_token(rewriter, "d")) {
        copy_digits(rewriter);
        require_token(rewriter, "_");
    }
    if (!copy_token(rewriter, "s"))
        copy_nested(rewriter, copy_name);
    if (next_is_pair(rewriter, '_', "0123456789")) {
        copy_bytes(rewriter, 2);
    } else if (copy_token(rewriter, "__")) {
        copy_digits(rewriter);
        require_token(rewriter, "_");
    }
}

// Returns whether template arguments followed the substitution.
static bool copy_substituted_name(struct rewriter *rewriter)
{
    size_t start = rewriter->output->length;
    strbuf_append_char(rewriter->output, 'N');
    bool is_prefix = expand_substitution(rewriter), has_arguments = copy_template_arguments(rewriter);
    if (is_prefix) {
        strbuf_append_char(rewriter->output, 'E');
    } else {
        char *expansion = rewriter->output->bytes + start;
        memmove(expansion, expansion + 1, rewriter->output->length - start - 1);
        strbuf_resize(rewriter->output, rewriter->output->length - 1);
    }
    return has_arguments;
}

static bool next_is_substitution(const struct rewriter *rewriter)
{
    return *rewriter->input == 'S' && rewriter->input[1] != 't';
}

static void copy_name(struct rewriter *rewriter)
{
    size_t start = rewriter->output->length;
    if (*rewriter->input == 'N') {
        copy_nested_name(rewriter);
    } else if (*rewriter->input == 'Z') {
        copy_local_name(rewriter);
    } else if (next_is_substitution(rewriter)) {
        copy_substituted_name(rewriter);
    } else {
        copy_token(rewriter, "St");
        copy_unqualified_name(rewriter);
        if (*rewriter->input == 'I')
            add_substitution(rewriter, start, false);
        copy_template_arguments(rewriter);
    }
}

static void copy_function_parameter_type(struct rewriter *rewriter)
{
    if (next_is_pair(rewriter, 'R', "E") || next_is_pair(rewriter, 'O', "E"))
        copy_bytes(rewriter, 1);
    else
        copy_type(rewriter);
}

static bool next_is_function_type(const struct rewriter *rewriter)
{
    return *rewriter->input == 'F' || next_is_pair(rewriter, 'D', "oOwx");
}

static void copy_function_type(struct rewriter *rewriter)
{
    if (copy_token(rewriter, "DO"))
        copy_until(rewriter, copy_expression, "E");
    else if (copy_token(rewriter, "Dw"))
        copy_until(rewriter, copy_type, "E");
    copy_token(rewriter, "Do");
    copy_token(rewriter, "Dx");
    require_token(rewriter, "F");
    copy_token(rewriter, "Y");
    copy_until(rewriter, copy_function_parameter_type, "E");
}

// Returns false if the input has none. Built-in types are no substitutions.
static bool copy_builtin_type(struct rewriter *rewriter)
{
    if (is_one_of(*rewriter->input, "abcdefghijlmnostvwxyz")) {
        copy_bytes(rewriter, 1);
    } else if (next_is_pair(rewriter, 'D', "acdefhinsu")) {
        copy_bytes(rewriter, 2);
    } else if (next_is_pair(rewriter, 'D', "FBU")) {
        copy_bytes(rewriter, 2);
        copy_digits(rewriter);
        copy_bytes(rewriter, 1);
    } else {
        return false;
    }
    return true;
}

static void copy_type(struct rewriter *rewriter)
{
    size_t start = rewriter->output->length;
    if (copy_builtin_type(rewriter))
        return;
    if (next_is_substitution(rewriter)) {
        if (!copy_substituted_name(rewriter))
            return;
    } else if (is_one_of(*rewriter->input, "rVK")) {
        copy_any_of(rewriter, "rVK");
        copy_nested(rewriter, next_is_function_type(rewriter) ? copy_function_type : copy_type);
    } else if (next_is_function_type(rewriter)) {
        copy_function_type(rewriter);
    } else if (copy_token(rewriter, "Dp") || copy_token(rewriter, "P") || copy_token(rewriter, "R") ||
               copy_token(rewriter, "O") || copy_token(rewriter, "C") || copy_token(rewriter, "G")) {
        copy_nested(rewriter, copy_type);
    } else if (copy_token(rewriter, "M")) {
        copy_nested(rewriter, copy_type);
        copy_nested(rewriter, copy_type);
    } else if (copy_token(rewriter, "A") || copy_token(rewriter, "Dv")) {
        copy_nested(rewriter, next_is_digit(rewriter) || *rewriter->input == '_' ? copy_digits : copy_expression);
        require_token(rewriter, "_");
        copy_nested(rewriter, copy_type);
    } else if (next_is_pair(rewriter, 'D', "tT")) {
        copy_decltype(rewriter);
    } else if (next_is_pair(rewriter, 'D', "kK")) { // A constrained auto or decltype(auto).
        strbuf_append(rewriter->output, rewriter->input[1] == 'k' ? "Da" : "Dc");
        rewriter->input += 2;
        discard_production(rewriter, copy_name);
    } else if (skip_token(rewriter, "Ts") || skip_token(rewriter, "Tu") || skip_token(rewriter, "Te") ||
               !is_one_of(*rewriter->input, "Tu")) {
        copy_nested(rewriter, copy_name);
    } else if (copy_token(rewriter, "u")) {
        copy_source_name(rewriter);
        copy_template_arguments(rewriter);
    } else {
        copy_template_parameter(rewriter);
        if (*rewriter->input == 'I')
            add_substitution(rewriter, start, false);
        copy_template_arguments(rewriter);
    }
    add_substitution(rewriter, start, false);
}

// An identifier, operator or destructor in an expression, with its template arguments.
static void copy_simple_id(struct rewriter *rewriter)
{
    if (copy_token(rewriter, "dn") && !next_is_digit(rewriter)) {
        copy_nested(rewriter, copy_type);
        return;
    }
    copy_token(rewriter, "on");
    copy_nested(rewriter, next_is_digit(rewriter) ? copy_source_name : copy_operator_name);
    copy_template_arguments(rewriter);
}

// What follows "sr". Only a leading type is a substitution.
static void copy_unresolved_name(struct rewriter *rewriter)
{
    if (next_is_pair(rewriter, 'N', "S") && rewriter->input[2] != 't') {
        copy_bytes(rewriter, 1);
        expand_substitution(rewriter);
        copy_template_arguments(rewriter);
        copy_until(rewriter, copy_simple_id, "E");
    } else if (next_is_pair(rewriter, 'N', "TD")) {
        copy_bytes(rewriter, 1);
        copy_nested(rewriter, copy_type);
        copy_until(rewriter, copy_simple_id, "E");
    } else if (next_is_digit(rewriter)) {
        copy_until(rewriter, copy_simple_id, "E");
    } else {
        copy_nested(rewriter, copy_type);
    }
    copy_simple_id(rewriter);
}

static void copy_literal(struct rewriter *rewriter)
{
    if (copy_token(rewriter, "_Z") || copy_token(rewriter, "Z")) {
        copy_nested(rewriter, copy_encoding);
    } else {
        copy_nested(rewriter, copy_type);
        copy_any_of(rewriter, "0123456789abcdefn_");
    }
    require_token(rewriter, "E");
}

static void copy_requirement(struct rewriter *rewriter)
{
    if (copy_token(rewriter, "T")) {
        copy_type(rewriter);
    } else if (copy_token(rewriter, "Q")) {
        copy_expression(rewriter);
    } else {
        require_token(rewriter, "X");
        copy_nested(rewriter, copy_expression);
        copy_token(rewriter, "N");
        if (copy_token(rewriter, "R"))
            copy_name(rewriter);
    }
}

// The operands of each operator: e is an expression, t a type, n a source name and o an operator. Capital letters are
// lists: E of expressions, A of template arguments and R of requirements, up to an E; P of parameter types and N of
// placement expressions, up to an underscore. c is the operand of a conversion, and i the initializer of a new.
static const char *find_operands(const char *code)
{
    static const struct {
        const char *codes, *operands;
    } operators[] = {{"aNaSaaancmdVdsdtdvdxeOeoeqgegtixlSlelsltmImLmimlneoRooorpLplpmptrMrSrmrsss", "ee"},
                     {"adawazcodadedlgsmmngntnxpppssZspsztetw", "e"},
                     {"ccdcrcsc", "te"},
                     {"atstti", "t"},
                     {"qudX", "eee"},
                     {"clcpil", "E"},
                     {"tl", "tE"},
                     {"di", "ne"},
                     {"flfr", "oe"},
                     {"fLfR", "oee"},
                     {"sP", "A"},
                     {"rq", "R"},
                     {"rQ", "PR"},
                     {"cv", "tc"},
                     {"nanw", "Nti"},
                     {"tr", ""}};
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        for (const char *candidate = operators[i].codes; *candidate; candidate += 2)
            if (candidate[0] == code[0] && candidate[1] == code[1])
                return operators[i].operands;
    return nullptr;
}

static void copy_operand(struct rewriter *rewriter, char kind)
{
    static const struct {
        char kind;
        production *copy;
        const char *terminator;
    } operands[] = {{'e', copy_expression},       {'t', copy_type},
                    {'n', copy_source_name},      {'o', copy_operator_name},
                    {'E', copy_expression, "E"},  {'A', copy_template_argument, "E"},
                    {'R', copy_requirement, "E"}, {'P', copy_type, "_"},
                    {'N', copy_expression, "_"}};
    if (kind == 'c')
        kind = copy_token(rewriter, "_") ? 'E' : 'e';
    if (kind == 'i')
        kind = copy_token(rewriter, "pi") || *rewriter->input == 'E' ? 'E' : 'e';
    size_t index = 0;
    while (operands[index].kind != kind)
        index++;
    if (operands[index].terminator)
        copy_until(rewriter, operands[index].copy, operands[index].terminator);
    else
        copy_nested(rewriter, operands[index].copy);
}

// libiberty reads neither a level nor qualifiers.
static void copy_function_parameter(struct rewriter *rewriter)
{
    rewriter->input += 1 + strspn(rewriter->input + 1, "L0123456789");
    rewriter->input += strspn(rewriter->input, "prVK");
    strbuf_append(rewriter->output, "fp");
    if (copy_token(rewriter, "T"))
        return;
    copy_digits(rewriter);
    require_token(rewriter, "_");
}

static void copy_expression(struct rewriter *rewriter)
{
    const char *operands = find_operands(rewriter->input);
    if (next_is_pair(rewriter, 'f', "p") ||
        (next_is_pair(rewriter, 'f', "L") && isdigit((unsigned char)rewriter->input[2]))) {
        copy_function_parameter(rewriter);
    } else if (operands) {
        if (!copy_token(rewriter, "pp_") && !copy_token(rewriter, "mm_"))
            copy_bytes(rewriter, 2);
        while (*operands)
            copy_operand(rewriter, *operands++);
    } else if (copy_token(rewriter, "L")) {
        copy_literal(rewriter);
    } else if (*rewriter->input == 'T') {
        copy_template_parameter(rewriter);
    } else if (copy_token(rewriter, "sr")) {
        copy_unresolved_name(rewriter);
    } else if (copy_token(rewriter, "u")) {
        copy_source_name(rewriter);
        copy_until(rewriter, copy_template_argument, "E");
    } else {
        copy_simple_id(rewriter);
    }
}

static void copy_encoding(struct rewriter *rewriter)
{
    if (next_is_pair(rewriter, 'T', "hv")) { // A thunk, with one or two offsets.
        copy_bytes(rewriter, 2);
        copy_any_of(rewriter, "n0123456789");
        for (require_token(rewriter, "_"); *rewriter->input == 'n'; require_token(rewriter, "_"))
            copy_any_of(rewriter, "n0123456789");
    }
    copy_nested(rewriter, copy_name);
    while (*rewriter->input && !is_one_of(*rewriter->input, "EQ"))
        copy_nested(rewriter, copy_type);
    discard_requires_clause(rewriter);
}

bool remove_template_constraints(const char *symbol, struct strbuf *rewritten_symbol)
{
    struct rewriter rewriter = {.input = symbol, .output = rewritten_symbol};
    require_token(&rewriter, "_Z");
    copy_nested(&rewriter, copy_encoding);
    free(rewriter.substitutions.items);
    strbuf_release(&rewriter.substitution_text);
    return !rewriter.has_failed && !*rewriter.input && rewritten_symbol->length <= OUTPUT_SIZE_LIMIT;
}
