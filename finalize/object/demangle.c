#include "finalize/object/demangle.h"

#include "finalize/object/constraints.h"
#include "finalize/object/iberty.h"

#include <setjmp.h>
#include <stdio.h>

// The demangler's stack grows with the symbol, and its output can grow exponentially.
constexpr int MANGLED_LENGTH_LIMIT = 1 << 14;
constexpr int DOT_LIMIT = 16;
constexpr int LAST_CODE_POINT = 0x10ffff;

struct bounded_output {
    struct strbuf *text;
    size_t limit;
    jmp_buf overflow;
};

static void append_chunk(const char *chunk, size_t size, void *context)
{
    struct bounded_output *output = context;
    strbuf_append_bytes(output->text, chunk, size);
    if (output->text->length > output->limit)
        longjmp(output->overflow, 1);
}

typedef int demangler(const char *symbol, int options, demangle_callbackref add, void *context);

static bool run_demangler(demangler *decode, const char *symbol, int options, struct strbuf *out)
{
    struct bounded_output output = {.text = out, .limit = out->length + NAME_LENGTH_LIMIT};
    const size_t start = out->length;
    if (setjmp(output.overflow) == 0) {
        if (decode(symbol, options, append_chunk, &output))
            return true;
    }
    strbuf_resize(out, start);
    return false;
}

// ABI tags are omitted, as they are in names from DWARF.
static void drop_abi_tags(struct strbuf *name, size_t start)
{
    for (char *tag = name->bytes + start, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));) {
        memmove(tag, end + 1, strlen(end + 1) + 1);
        name->length -= (size_t)(end + 1 - tag);
    }
}

static bool demangle_prefix(char *symbol, char *end, int options, struct strbuf *out)
{
    char separator = *end;
    *end = '\0';
    options |= DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    SCOPED_STRBUF(rewritten_symbol);
    bool is_done = run_demangler(cplus_demangle_v3_callback, symbol, options, out) ||
                   (remove_template_constraints(symbol, &rewritten_symbol) &&
                    run_demangler(cplus_demangle_v3_callback, rewritten_symbol.bytes, options, out));
    *end = separator;
    return is_done;
}

// A dot mostly begins a suffix such as ".cold", but GCC also puts one in the names of unnamed types.
static char *find_suffix(char *symbol)
{
    SCOPED_STRBUF(scratch);
    char *suffix = strchrnul(symbol, '.');
    for (int attempt_count = 0;
         *suffix && attempt_count < DOT_LIMIT && !demangle_prefix(symbol, suffix, DMGL_PARAMS, &scratch);
         attempt_count++)
        suffix = strchrnul(suffix + 1, '.');
    return suffix;
}

// In the symbol of a coroutine's body, finds the frame type's name, which has its length in front. Returns the
// coroutine's own symbol within it, or nullptr.
static char *find_coroutine_symbol(char *symbol, const char *frame_suffix)
{
    const char *end = frame_suffix + strlen(COROUTINE_FRAME_SUFFIX);
    for (char *start = symbol; (start = strstr(start + 1, "_Z")) && start < frame_suffix;) {
        char length[24];
        int digit_count = snprintf(length, sizeof length, "%td", end - start);
        if (start - symbol > digit_count && memcmp(start - digit_count, length, (size_t)digit_count) == 0)
            return start;
    }
    return nullptr;
}

static bool demangle_cpp_symbol(char *symbol, bool with_parameters, struct strbuf *out)
{
    size_t start = out->length;
    char *suffix = find_suffix(symbol);
    char *frame_suffix = strstr(symbol, COROUTINE_FRAME_SUFFIX);
    char *coroutine = frame_suffix ? find_coroutine_symbol(symbol, frame_suffix) : nullptr;
    bool is_coroutine_body =
        coroutine && (string_starts_with(suffix, ".actor") || string_starts_with(suffix, ".destroy"));
    if (!demangle_prefix(is_coroutine_body ? coroutine : symbol, is_coroutine_body ? frame_suffix : suffix,
                         with_parameters ? DMGL_PARAMS : 0, out))
        return false;
    drop_abi_tags(out, start);
    strbuf_append(out, suffix);
    return true;
}

static void add_utf8(struct strbuf *out, uint32_t code)
{
    static const uint8_t lead_bytes[] = {0, 0xc0, 0xe0, 0xf0};
    int continuation_count = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    strbuf_append_char(out, (char)(lead_bytes[continuation_count] | code >> 6 * continuation_count));
    while (continuation_count--)
        strbuf_append_char(out, (char)(0x80 | (code >> 6 * continuation_count & 0x3f)));
}

// Adds what the start of `text` stands for in Rust's older mangling, and returns the remainder.
static const char *append_unescaped_text(const char *text, struct strbuf *out)
{
    static const char *const escapes[][2] = {{"$SP$", "@"}, {"$BP$", "*"}, {"$RF$", "&"}, {"$LT$", "<"}, {"$GT$", ">"},
                                             {"$LP$", "("}, {"$RP$", ")"}, {"$C$", ","},  {"..", "::"}};
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (string_starts_with(text, escapes[i][0])) {
            strbuf_append(out, escapes[i][1]);
            return text + strlen(escapes[i][0]);
        }
    }
    char *end = nullptr;
    unsigned long code = string_starts_with(text, "$u") ? strtoul(text + 2, &end, 16) : 0;
    if (code < ' ' || code > LAST_CODE_POINT || *end != '$') {
        strbuf_append_char(out, *text);
        return text + 1;
    }
    add_utf8(out, (uint32_t)code);
    return end + 1;
}

// libiberty stops decoding an identifier at its first letter outside ASCII.
static bool demangle_rust_symbol(const char *symbol, struct strbuf *out)
{
    SCOPED_STRBUF(name);
    // It also rejects a symbol with LLVM's suffix.
    const char *suffix = strstr(symbol, ".llvm.");
    SCOPED(memory)
    char *unversioned_symbol =
        string_format("%.*s", (int)(suffix ? (size_t)(suffix - symbol) : strlen(symbol)), symbol);
    if (!run_demangler(rust_demangle_callback, unversioned_symbol, 0, &name))
        return false;
    size_t decoded_length = symbol[1] == 'Z' ? strcspn(strbuf_get_string(&name), "$") : name.length;
    strbuf_append_bytes(out, strbuf_get_string(&name), decoded_length);
    for (const char *remainder = strbuf_get_string(&name) + decoded_length; *remainder;)
        remainder = append_unescaped_text(remainder, out);
    return true;
}

static bool demangle_d_symbol(const char *symbol, bool with_parameters, struct strbuf *out)
{
    SCOPED(memory) char *name = dlang_demangle(symbol, DMGL_DLANG);
    if (name)
        strbuf_append_bytes(out, name, with_parameters ? strlen(name) : strcspn(name, "("));
    return name;
}

static bool is_mangled(const char *symbol)
{
    return symbol[0] == '_' && ((symbol[1] && strchr("ZRD", symbol[1])) || string_starts_with(symbol, "_GLOBAL_"));
}

// Rust's older mangling ends in a name of 17 letters, which is an "h" and a hash.
static bool may_be_rust(const char *symbol)
{
    return symbol[1] == 'R' || strstr(symbol, "17h");
}

bool demangle_symbol(const char *symbol, bool with_parameters, struct strbuf *out)
{
    symbol += *symbol == '.' || *symbol == '$'; // As on POWER, where the bare name is that of a descriptor.
    size_t length = strcspn(symbol, "@");
    if (!is_mangled(symbol) || length > MANGLED_LENGTH_LIMIT)
        return false;
    SCOPED_STRBUF(unversioned_symbol);
    strbuf_append_bytes(&unversioned_symbol, symbol, length);
    bool is_done = symbol[1] == 'D' ? demangle_d_symbol(unversioned_symbol.bytes, with_parameters, out)
                                    : (may_be_rust(unversioned_symbol.bytes) &&
                                       demangle_rust_symbol(unversioned_symbol.bytes, out)) ||
                                          demangle_cpp_symbol(unversioned_symbol.bytes, with_parameters, out);
    if (is_done && string_ends_with(symbol, "@plt"))
        strbuf_append(out, "@plt");
    return is_done;
}
