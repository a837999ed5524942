#include "schema/model/jit_name.h"

#include "base/id_table.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define V8_ANONYMOUS "(anonymous)"

// The length of the first of `prefixes` that `string` starts with, or 0.
static size_t match_prefix(const char *string, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*string == *prefixes[i] && string_starts_with(string, prefixes[i]))
            return strlen(prefixes[i]);
    return 0;
}

static void add_range(struct strbuf *text, const char *start, const char *end)
{
    strbuf_append_bytes(text, start, (size_t)(end - start));
}

// If [start, *end) ends with `separator` and a decimal number, moves `*end` to the separator and stores the number.
static bool strip_number(const char *start, const char **end, char separator, uint32_t *number)
{
    const char *digits = *end;
    while (digits > start && strchr(DIGITS, digits[-1]))
        digits--;
    if (digits == *end || digits == start || digits[-1] != separator)
        return false;
    *number = (uint32_t)MIN(strtoull(digits, nullptr, 10), UINT32_MAX);
    *end = digits - 1;
    return true;
}

static uint64_t mix_hash(uint64_t hash, const char *start, const char *end)
{
    return hash * 31 + hash128_compute(start, (size_t)(end - start)).low;
}

// Appends [start, end) to the signature, and moves into the ordinal each number that follows a marker.
static void add_without_ordinals(struct jit_name *name, const char *start, const char *end,
                                 size_t (*match_marker)(const char *))
{
    while (start < end) {
        size_t marker_length = match_marker(start);
        const char *number = start + MAX(marker_length, 1);
        add_range(&name->signature, start, MIN(number, end));
        start = number;
        if (marker_length && number < end && strchr(DIGITS, *number)) {
            start += strspn(number, DIGITS "_");
            name->ordinal = mix_hash(name->ordinal, number, MIN(start, end));
        }
    }
}

void jit_name_decode_url(const char *url, size_t length, struct strbuf *path)
{
    static const char scheme[] = "file://";
    const char *end = url + length;
    if (length < strlen(scheme) || !string_starts_with(url, scheme)) {
        add_range(path, url, end);
        return;
    }
    for (url += strlen(scheme); url < end; url++) {
        bool is_escape = *url == '%' && end - url > 2 && strchr(HEX_DIGITS, url[1]) && strchr(HEX_DIGITS, url[2]);
        char decoded_byte = is_escape ? (char)strtoul((char[]){url[1], url[2], '\0'}, nullptr, 16) : '\0';
        strbuf_append_char(path, decoded_byte ? decoded_byte : *url);
        url += decoded_byte ? 2 : 0;
    }
}

// The space before the script's URL, or nullptr. Both the function name ("get size") and the URL may contain spaces.
static const char *find_v8_separator(const char *start, const char *end, bool has_position)
{
    static const char *const url_prefixes[] = {"/", "file:", "node:", "http:", "https:"};
    for (const char *space = start; (space = memchr(space, ' ', (size_t)(end - space))); space++) {
        bool has_drive_letter = space[1] && string_starts_with(space + 2, ":\\");
        if (has_drive_letter || match_prefix(space + 1, url_prefixes, COUNT_OF(url_prefixes)))
            return space;
    }
    return has_position ? memrchr(start, ' ', (size_t)(end - start)) : nullptr;
}

// A WebAssembly function is "NAME-INDEX-TIER". Returns the end of NAME.
static const char *strip_wasm_tier(const char *start, const char *end)
{
    const char *tier = memrchr(start, '-', (size_t)(end - start));
    uint32_t index;
    if (!tier || (!string_equals(tier, "-liftoff") && !string_equals(tier, "-turbofan")))
        return end;
    strip_number(start, &tier, '-', &index);
    return tier;
}

static bool parse_v8(const char *symbol, struct jit_name *name)
{
    static const char *const tags[] = {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    // "o" is on-stack replacement, and an apostrophe is code that is specialized for one closure.
    static const char *const tier_markers[] = {"o*'", "o+'", "o*", "o+", "*'", "+'", "*", "+", "^", "~"};
    const char *start = symbol + match_prefix(symbol, tags, COUNT_OF(tags)), *end = symbol + strlen(symbol);
    if (start == symbol || *start == ':') // "Script::Run" is C++.
        return false;
    start += match_prefix(start, tier_markers, COUNT_OF(tier_markers));
    uint32_t last_number = 0, line = 0;
    const char *url_end = end;
    bool has_position = strip_number(start, &url_end, ':', &last_number);
    bool has_column = has_position && strip_number(start, &url_end, ':', &line);
    const char *separator = find_v8_separator(start, url_end, has_position);
    if (separator) {
        jit_name_decode_url(separator + 1, (size_t)(url_end - separator - 1), &name->path);
        name->ordinal = name->line = has_column ? line : last_number;
        name->column = has_column ? last_number : 0;
    }
    add_range(&name->function, start, separator ? separator : strip_wasm_tier(start, end));
    if (!name->function.length)
        strbuf_append(&name->function, V8_ANONYMOUS);
    strbuf_appendf(&name->signature, "JS:%s", name->function.bytes);
    return true;
}

static bool parse_python(const char *symbol, struct jit_name *name)
{
    if (!string_starts_with(symbol, PYTHON_SYMBOL_PREFIX))
        return false;
    const char *start = symbol + strlen(PYTHON_SYMBOL_PREFIX), *colon = strchr(start, ':');
    if (!colon || colon == start || colon[1] == ':') // "py::detail::cast" is C++.
        return false;
    add_range(&name->function, start, colon);
    add_range(&name->signature, symbol, colon + 1);
    strbuf_append(&name->path, colon + 1);
    return true;
}

static size_t match_julia_closure(const char *string)
{
    return *string == '#';
}

// The counter numbers compilations, so all specializations of a function get one signature.
static bool parse_julia(const char *symbol, struct jit_name *name)
{
    static const char *const body_prefixes[] = {"julia_", "japi1_", "japi3_"};
    static const char *const wrapper_prefixes[] = {"jfptr_", "jlcapi_"};
    const char *start = symbol + match_prefix(symbol, body_prefixes, COUNT_OF(body_prefixes));
    const char *end = symbol + strlen(symbol);
    uint32_t counter;
    if (start == symbol && !match_prefix(symbol, wrapper_prefixes, COUNT_OF(wrapper_prefixes)))
        return false;
    strip_number(start, &end, '_', &counter);
    add_range(&name->function, start, end);
    strbuf_append(&name->signature, start == symbol ? "" : "julia_");
    add_without_ordinals(name, start, end, match_julia_closure);
    return end > start;
}

// The C# compiler's closures, their classes, and state machines: "<Main>b__0_1", "<>c__DisplayClass2_0", "<Run>d__3".
static size_t match_dotnet_closure(const char *string)
{
    static const char *const markers[] = {">b__", ">d__", ">c__DisplayClass"};
    return match_prefix(string, markers, COUNT_OF(markers));
}

// "RETURN_TYPE [ASSEMBLY] CLASS::METHOD(PARAMETERS)[TIER]", where the tier is optional.
static bool parse_dotnet(const char *symbol, struct jit_name *name)
{
    const char *scope = strstr(symbol, "::"), *parameters = scope ? strchr(scope, '(') : nullptr;
    const char *end = parameters ? strrchr(parameters, ')') : nullptr, *class_name = nullptr;
    if (!end || (end[1] && (end[1] != '[' || !string_ends_with(end, "]"))))
        return false;
    for (const char *opening_bracket = symbol;
         (opening_bracket = strstr(opening_bracket, " [")) && opening_bracket < scope; opening_bracket++) {
        const char *closing_bracket = opening_bracket + 2 + strcspn(opening_bracket + 2, "[]");
        if (closing_bracket < scope && string_starts_with(closing_bracket, "] "))
            class_name = closing_bracket + 2;
    }
    if (!class_name)
        return false;
    add_range(&name->function, class_name, parameters);
    add_without_ordinals(name, symbol, end + 1, match_dotnet_closure);
    return true;
}

// Skips one of `separators`, `prefix` and at least `minimum_count` of `digits`. Returns `string` if they are not there.
static const char *skip_number(const char *string, const char *separators, const char *prefix, const char *digits,
                               size_t minimum_count)
{
    if (!*string || !strchr(separators, *string) || !string_starts_with(string + 1, prefix))
        return string;
    const char *number = string + 1 + strlen(prefix);
    size_t digit_count = strspn(number, digits);
    return digit_count >= minimum_count ? number + digit_count : string;
}

// Copies `symbol` without the index, address and hash code of each generated class, which go into `name->instance`.
static void strip_jvm_instances(const char *symbol, struct jit_name *name, struct strbuf *stripped_symbol)
{
    constexpr size_t ADDRESS_MINIMUM_DIGITS = 8;
    static const char *const hidden_classes[] = {"$$Lambda", "LambdaForm$MH", "LambdaForm$DMH", "LambdaForm$BMH"};
    static const char *const numbered_classes[] = {"$Proxy", "GeneratedMethodAccessor", "GeneratedConstructorAccessor",
                                                   "jdk.proxy", "jdk/proxy"};
    while (*symbol) {
        size_t hidden_length = match_prefix(symbol, hidden_classes, COUNT_OF(hidden_classes));
        size_t numbered_length = match_prefix(symbol, numbered_classes, COUNT_OF(numbered_classes));
        const char *start = symbol + MAX(hidden_length + numbered_length, 1), *end = start;
        if (numbered_length)
            end += strspn(end, DIGITS);
        if (hidden_length)
            end = skip_number(end, "$", "", DIGITS, 1);
        end = skip_number(end, "/.+", "0x", HEX_DIGITS, hidden_length ? 1 : ADDRESS_MINIMUM_DIGITS);
        if (hidden_length)
            end = skip_number(end, "/.", "", DIGITS, 1);
        add_range(stripped_symbol, symbol, start);
        if (end > start)
            name->instance = mix_hash(name->instance, start, end);
        symbol = end;
    }
}

// javac's "lambda$main$0" and anonymous classes, as in "App$1".
static size_t match_jvm_closure(const char *string)
{
    return *string == '$';
}

// "RETURN_TYPE CLASS.METHOD(PARAMETERS)"
static bool parse_jvm_declaration(const char *symbol, struct strbuf *function)
{
    const char *space = strchr(symbol, ' '), *parameters = strchr(symbol, '(');
    if (!space || !parameters || parameters < space || !string_ends_with(parameters, ")") || strchr(symbol, ':'))
        return false;
    const char *start = space + 1;
    if (start + strcspn(start, " (") != parameters || !memchr(start, '.', (size_t)(parameters - start)))
        return false;
    add_range(function, start, parameters);
    return true;
}

// "LCLASS;METHOD(DESCRIPTOR)" from perf's JVMTI agent, and "LCLASS;::METHOD" from perf-map-agent.
static bool parse_jvm_descriptor(const char *symbol, struct strbuf *function)
{
    const char *class_end = symbol + strcspn(symbol, "; (");
    if (*symbol != 'L' || *class_end != ';')
        return false;
    const char *method = class_end + 1 + strspn(class_end + 1, ":");
    if (!*method || (method == class_end + 1 && !strchr(method, '(')))
        return false;
    for (const char *character = symbol + 1; character < class_end; character++)
        strbuf_append_char(function, *character == '/' ? '.' : *character);
    strbuf_append_char(function, '.');
    strbuf_append_bytes(function, method, strcspn(method, "("));
    return true;
}

static bool parse_jvm(const char *symbol, struct jit_name *name)
{
    SCOPED_STRBUF(buffer);
    strip_jvm_instances(symbol, name, &buffer);
    const char *stripped_symbol = strbuf_get_string(&buffer);
    if (!parse_jvm_declaration(stripped_symbol, &name->function) &&
        !parse_jvm_descriptor(stripped_symbol, &name->function)) {
        if (!name->instance && !strstr(stripped_symbol, "$$Lambda"))
            return false;
        strbuf_append(&name->function, stripped_symbol);
    }
    add_without_ordinals(name, stripped_symbol, stripped_symbol + buffer.length, match_jvm_closure);
    return true;
}

bool jit_name_parse(const char *symbol, struct jit_name *name)
{
    static bool (*const parsers[])(const char *, struct jit_name *) = {[RUNTIME_V8] = parse_v8,
                                                                       [RUNTIME_CPYTHON] = parse_python,
                                                                       [RUNTIME_JULIA] = parse_julia,
                                                                       [RUNTIME_DOTNET] = parse_dotnet,
                                                                       [RUNTIME_JVM] = parse_jvm};
    for (size_t i = 0; i < COUNT_OF(parsers); i++) {
        *name = (struct jit_name){.runtime = (enum jit_runtime)i,
                                  .function = name->function,
                                  .signature = name->signature,
                                  .path = name->path};
        strbuf_resize(&name->function, 0);
        strbuf_resize(&name->signature, 0);
        strbuf_resize(&name->path, 0);
        if (parsers[i](symbol, name))
            return true;
    }
    return false;
}

void jit_name_release(struct jit_name *name)
{
    strbuf_release(&name->function);
    strbuf_release(&name->signature);
    strbuf_release(&name->path);
}
