#include "tests/fuzz/fuzz.h"

#include "base/os/file.h"
#include "finalize/import/result/result_builder.h"
#include "finalize/object/demangle.h"
#include "finalize/object/dwarf/lines.h"
#include "finalize/object/dwarf/name_parser.h"
#include "finalize/object/dwarf/package.h"
#include "finalize/object/dwarf/source_files.h"
#include "finalize/object/elf/go_table.h"
#include "finalize/object/jit.h"
#include "finalize/object/pe/msvc_demangle.h"
#include "finalize/object/pe/pe_symbols.h"
#include "finalize/symbolize/kallsyms.h"
#include "finalize/symbolize/loops/loop_frames.h"
#include "finalize/unwind/pe_rules.h"
#include "finalize/unwind/rule.h"
#include "finalize/unwind/stub_rules.h"
#include "reporter/cli/run.h"
#include "schema/model/clone_suffix.h"
#include "schema/model/formula.h"
#include "schema/model/frame_copier.h"
#include "schema/model/jit_name.h"
#include "tests/support/result_editor.h"
#include "tests/support/vtune_builder.h"

#include <elf.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>
#include <zstd.h>

static void save_input(const char *path, const uint8_t *bytes, size_t size)
{
    SCOPED(descriptor) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (!file_write(fd, bytes, size))
        abort();
}

// What finalize makes of any input, report must be able to read.
static void run_finalize(const char *path)
{
    struct settings settings = {.temp_dir = ".", .job_count = 1, .mode = MODE_DEFERRED};
    struct console console = {.program = "finalize", .is_quiet = true};
    SCOPED_VALUE(input_set) struct input_set input_set;
    SCOPED_VALUE(result_builder) struct result_builder build = {};
    SCOPED_VALUE(profile) struct profile profile = {};
    SCOPED(result) struct result *result = nullptr;
    input_set_init(&input_set, &settings, &console);
    SCOPED(error) struct error *err = input_list_add_path(&input_set.list, path);
    err = err ? err : result_builder_init(&build, &input_set, 1);
    err = err ? err : result_builder_add_input(&build, input_set.list.inputs.items);
    if (err)
        return;
    if (result_writer_finish(build.writer, &build.profile) ||
        result_open_scratch(result_writer_get_fd(build.writer), &result) ||
        (result_load(result, &profile) && input_set.list.inputs.items->kind != INPUT_RESULT))
        abort();
}

// Content decides the reader, so the seeds decide which format this explores.
static void fuzz_file(const uint8_t *bytes, size_t size)
{
    save_input("input", bytes, size);
    run_finalize("input");
}

// The files of a set are separated by a delimiter in the input.
static void save_file_set(const char *path_prefix, const char *const *names, size_t count, const uint8_t *bytes,
                          size_t size)
{
    static const char separator[] = "<<next>>";
    for (size_t i = 0; i < count; i++) {
        SCOPED(memory) char *path = string_format("%s%s", path_prefix, names[i]);
        const uint8_t *end = memmem(bytes, size, separator, strlen(separator));
        size_t length = end ? (size_t)(end - bytes) : size, step = end ? length + strlen(separator) : size;
        if (length)
            save_input(path, bytes, length);
        else
            unlink(path);
        bytes += step;
        size -= step;
    }
}

static void fuzz_intermediate_files(const uint8_t *bytes, size_t size)
{
    save_file_set("x.tb6", tb_intermediate_suffixes, COUNT_OF(tb_intermediate_suffixes), bytes, size);
    run_finalize("x.tb6__data.tmp0");
}

static void fuzz_directory(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {"r.vtune",
                                        "config/context_values.cfg",
                                        "config/collection.cfg",
                                        "config/runsa.options",
                                        "sqlite-db/pmu_data/container.metadata",
                                        "sqlite-db/pmu_data/end_tsc/mapping.xml",
                                        "sqlite-db/pmu_data/end_tsc/0",
                                        "sqlite-db/pmu_data/end_tsc/1",
                                        "data.0/map.events",
                                        "data.0/1.perf",
                                        "sqlite-db/dicer.db"};
    error_destroy(directory_create("r/sqlite-db/pmu_data/end_tsc"));
    error_destroy(directory_create("r/config"));
    error_destroy(directory_create("r/data.0"));
    save_file_set("r/", names, COUNT_OF(names), bytes, size);
    run_finalize("r");
}

static void fuzz_traces(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {"1-7.0-7.0.th.aux", "1-7.0.trace",          "1-7.0-7.0.th",
                                        "1-7.0-7.0.cs",     "systemcollector-1.sc", "userapicollector-7-1-7-1.th"};
    error_destroy(directory_create("traces/data.0"));
    save_file_set("traces/data.0/", names, COUNT_OF(names), bytes, size);
    run_finalize("traces");
}

static void run_fuzzed_report(const char *options)
{
    SCOPED(memory) char *line = string_format("report -quiet -r result.db -report-output /dev/null %s", options);
    SCOPED(array) ARRAY(char *) words = {};
    SCOPED_VALUE(report_arguments) struct report_arguments query;
    for (char *remaining_text = line, *word; (word = strsep(&remaining_text, " "));)
        ARRAY_PUSH(&words, word);
    if (report_arguments_parse(&query, (int)words.count, words.items))
        abort();
    execute_report(&query, &(struct console){.program = "report", .is_quiet = true});
}

static void fuzz_result(const uint8_t *bytes, size_t size)
{
    static const char *const queries[] = {"-report-width 40 -group-by function,source-line,thread,cpu",
                                          "-report top-down -call-stack-mode user-plus-one -report-width 60",
                                          "-report callstacks -format json -inline-mode off",
                                          "-report gprof-cc -r result.db",
                                          "-format html",
                                          "-format pprof",
                                          "-report summary -format xml -time-filter 0.001:",
                                          "-format folded -filter function-stack=*a*",
                                          "-report microarchitecture",
                                          "-report branches -filter target-function=*",
                                          "-report memory -group-by cache-line,data-symbol",
                                          "-report modules -format csv"};
    save_input("result.db", bytes, size);
    // Otherwise every mutation would stop at a checksum. Inputs with an invalid header still exercise that path.
    rewrite_checksums("result.db");
    SCOPED(memory) char *locations = result_locate("result.db");
    if (!locations)
        return;
    run_fuzzed_report(queries[hash128_compute(bytes, size).low % COUNT_OF(queries)]);
    run_finalize("result.db");
}

static void fuzz_jit(const uint8_t *bytes, size_t size)
{
    SCOPED_STRBUF(content);
    SCOPED(array) code_loads loads = {};
    SCOPED_VALUE(jit_name) struct jit_name name = {};
    struct lookup lookup = {.frame = NO_ID};
    SCOPED_VALUE(symbolization) struct symbolization symbolization = {.lookups = &lookup, .lookup_count = 1};
    strbuf_append_bytes(&content, bytes, size);
    jit_name_parse(strbuf_get_string(&content), &name);
    jit_read_dump(&content, &loads, &(struct jit_dump_status){});
    lookup.address = loads.count ? ARRAY_LAST(&loads).address : strtoull(strbuf_get_string(&content), nullptr, 16);
    jit_symbolize_addresses(&content, "input", &symbolization);
}

static void fuzz_kallsyms(const uint8_t *bytes, size_t size)
{
    SCOPED_STRBUF(content);
    SCOPED_VALUE(profile) struct profile profile = {};
    struct lookup lookups[] = {{0xffffffff81000110, 0, 0, NO_ID, 0}, {0x10, 1, 1, NO_ID, 0}};
    SCOPED_VALUE(symbolization)
    struct symbolization symbolization = {.lookups = lookups, .lookup_count = COUNT_OF(lookups)};
    profile_add_module(
        &profile,
        (struct module){.identity = "a", .kind = MODULE_KERNEL, .path = "_text", .load_address = 0xffffffff81000000});
    profile_add_module(&profile, (struct module){.identity = "b", .kind = MODULE_KERNEL_MODULE, .name = "[ext4]"});
    strbuf_append_bytes(&content, bytes, size);
    kallsyms_symbolize(&content, &(struct symbol_map){.display_path = "list", .verification = VERIFIED_BY_SHAPE},
                       &profile, &symbolization);
}

static void fuzz_expression(const uint8_t *bytes, size_t size)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    struct cursor input = cursor_create(bytes, size, false);
    struct raw_user_state state = {
        .machine = size % 2 ? EM_386 : EM_X86_64, .sp = 8, .stack = bytes, .stack_size = size};
    struct unwind_frame frame = {.valid_mask = UINT32_MAX};
    struct unwind_rule rule;
    uint64_t value = 0;
    bool is_rule = unwind_rule_decode(&input, &arena, &rule);
    for (uint32_t i = 0; is_rule && i < rule.expression_count; i++)
        unwind_evaluate_expression(&rule.expressions[i], &state, &frame, value, &value);
}

// The input is packed first, since no fuzzer would get past zstd's checksum.
static void fuzz_chunk(const uint8_t *bytes, size_t size)
{
    SCOPED_VALUE(chunk_codec) struct chunk_codec codec = {};
    SCOPED_VALUE(sample_batch) struct sample_batch batch = {};
    SCOPED(array) id_list totals = {};
    SCOPED_STRBUF(compressed_data);
    strbuf_resize(&compressed_data, ZSTD_compress(strbuf_reserve(&compressed_data, ZSTD_compressBound(size)),
                                                  ZSTD_compressBound(size), bytes, size, 1));
    for (uint32_t encoding = ENCODING_PLAIN; encoding <= ENCODING_WITH_COLUMNS; encoding++) {
        chunk_decode(&codec, &(struct chunk){.encoding = encoding, .bytes = bytes, .size = size}, &batch);
        chunk_decode(
            &codec,
            &(struct chunk){.encoding = encoding, .bytes = compressed_data.bytes, .size = compressed_data.length},
            &batch);
    }
    SCOPED(memory) struct value *values = NEW_ARRAY(struct value, batch.samples.count);
    for (size_t i = 0; i < MIN(batch.decoded_columns.list.count, 4); i++) {
        const struct stored_column *column = &batch.decoded_columns.list.items[i];
        if (stored_columns_expand(&batch.decoded_columns, column->name, values, batch.samples.count) &&
            batch.samples.count)
            enum_names_format_value(column->enum_names, values->number, &codec.compressed);
    }
    dictionary_decode(&codec, compressed_data.bytes, compressed_data.length, 1000, &totals);
}

static void fuzz_reply(const uint8_t *bytes, size_t size)
{
    struct lookup lookup = {.frame = NO_ID};
    SCOPED_VALUE(symbolization) struct symbolization symbolization = {.lookups = &lookup, .lookup_count = 1};
    SCOPED_VALUE(profile) struct profile profile = {};
    if (!symbolization_decode(&symbolization, &(struct strbuf){(char *)bytes, size, size}))
        return;
    SCOPED_VALUE(frame_copier) struct frame_copier copier = frame_copier_create(&profile, &symbolization.tables);
    frame_copier_copy_frame(&copier, lookup.frame, 0);
}

// The small parsers around DWARF and ELF.
static void fuzz_debug_text(const uint8_t *bytes, size_t size)
{
    SCOPED_STRBUF(name);
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    SCOPED(array) string_spans arguments = {};
    struct closure_position position;
    strbuf_append_bytes(&name, bytes, size);
    split_template_arguments(strbuf_get_string(&name), &arguments);
    find_qualifier_length(strbuf_get_string(&name), strlen(strbuf_get_string(&name)));
    parse_closure_position(strbuf_get_string(&name), &position);
    SCOPED_STRBUF(demangled);
    demangle_symbol(strbuf_get_string(&name), size % 2, &demangled);
    find_clone_suffix(strbuf_get_string(&name));
    line_table_find_md5(cursor_create(bytes, size, false), size % 3);
    find_build_id_in_notes(bytes, size, &strings);
}

static void fuzz_lines(const uint8_t *bytes, size_t size)
{
    struct line_lookup responses[] = {{.address = 0x1000}, {.address = 0x1004}, {.address = UINT64_MAX}};
    line_table_resolve_addresses(cursor_create(bytes, size, false), 0x100,
                                 &(line_lookups){responses, COUNT_OF(responses), COUNT_OF(responses)});
}

static void fuzz_package(const uint8_t *bytes, size_t size)
{
    struct cursor section = cursor_create(bytes, size, false);
    if (dwp_find_contribution(section, 1, "info.dwo", &section))
        hash128_compute(section.next, cursor_get_remaining(&section));
}

static void fuzz_go_table(const uint8_t *bytes, size_t size)
{
    SCOPED(array) symbol_table table = {};
    go_table_read(cursor_create(bytes, size, false), 0, &table);
    ARRAY_EACH(symbol, &table)
        hash128_compute(symbol->name, strlen(symbol->name));
}

static void fuzz_stubs(const uint8_t *bytes, size_t size)
{
    struct stub_sections stubs = {size % 2 ? EM_AARCH64 : EM_X86_64, {{0, cursor_create(bytes, size, false)}}};
    SCOPED_STRBUF(rules);
    for (uint64_t address = 0; address < size;)
        address = encode_stub_rule(&stubs, address, &rules);
}

static void fuzz_pe(const uint8_t *bytes, size_t size)
{
    constexpr int CODE_LIMIT = 1 << 12;
    save_input("input", bytes, size);
    SCOPED(pe_rules) struct pe_rules *source = pe_rules_create("input");
    if (!source)
        return;
    const struct pe_image *image = &source->image;
    SCOPED(array) symbol_table starts = {};
    SCOPED(array) symbol_table table = {};
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED_STRBUF(rules);
    pe_add_exports(image, &starts);
    pe_add_coff_symbols(image, &arena, &starts);
    pe_compute_symbol_sizes(image, &starts, false, &table);
    strip_calling_conventions(&table, size % 2, &arena);
    ARRAY_EACH(symbol, &table)
        find_parameter_list_offset(symbol->name);
    for (size_t i = 0; i < MIN(image->file->common.segment_count, 4); i++) {
        uint64_t start = image->file->common.segments[i].address;
        pe_find_symbol(image, &table, pe_image_follow_thunk(image, start + PE_THUNK_SIZE));
        pe_rules_encode_range(source, start, start + CODE_LIMIT, SIZE_MAX, &rules);
    }
    struct unwind_rule rule;
    for (struct cursor encoded = cursor_create(rules.bytes, rules.length, false); cursor_get_remaining(&encoded);)
        if (!unwind_rule_decode(&encoded, &arena, &rule))
            abort();
}

static void fuzz_formula(const uint8_t *bytes, size_t size)
{
    SCOPED_STRBUF(text);
    SCOPED_VALUE(formula) struct formula formula = {};
    strbuf_append_bytes(&text, bytes, size);
    SCOPED(error) struct error *err = formula_parse(strbuf_get_string(&text), &formula);
    SCOPED(memory) double *values = NEW_ARRAY(double, formula.operands.count);
    for (size_t i = 0; i < formula.operands.count; i++)
        values[i] = (double)i;
    if (!err && isinf(formula_evaluate(&formula, values)))
        abort();
}

// Gives each instruction in a loop some chain of frames, and inserts the loop frames.
static void nest_loops(const struct machine_loops *machine_loops, const uint8_t *code)
{
    SCOPED(memory) struct lookup *lookups = NEW_ARRAY(struct lookup, machine_loops->instructions.count);
    SCOPED_VALUE(symbolization)
    struct symbolization symbolization = {.lookups = lookups, .lookup_count = machine_loops->instructions.count};
    for (size_t i = 0; i < symbolization.lookup_count; i++) {
        lookups[i] = (struct lookup){.address = machine_loops->instructions.items[i].address, .frame = NO_ID};
        for (unsigned bits = code[lookups[i].address]; bits; bits >>= 3) {
            uint32_t function =
                symbolization_add_symbol(&symbolization, &(struct symbol){.name = bits & 4 ? "f" : "g"}, NO_ID);
            lookups[i].frame =
                ID_INTERN(&symbolization.tables.frames, &(struct frame){lookups[i].frame, function, NO_ID, bits & 3});
        }
    }
    SCOPED(loop_frames) struct loop_frames *frames = loop_frames_create(machine_loops, &symbolization);
    for (size_t i = 0; i < symbolization.lookup_count; i++)
        loop_frames_resolve_lookup(frames, &(struct lookup){.address = lookups[i].address});
}

// The bytes are a function, a neighbour that may be its cold part, and data.
static void fuzz_loops(const uint8_t *bytes, size_t size)
{
    constexpr int WORK_LIMIT = 1 << 20;
    instruction_decoder *const decoders[] = {x86_decode_instruction, arm64_decode_instruction};
    struct elf_file file = {.segments = &(struct elf_segment){.file_size = size}, .segment_count = 1};
    for (size_t i = 0; i < COUNT_OF(decoders); i++) {
        SCOPED_VALUE(code_image)
        struct code_image image = {
            .decode = decoders[i], .file = &file, .bytes = cursor_create(bytes, size, HOST_IS_BIG_ENDIAN)};
        SCOPED_VALUE(string_pool) struct string_pool strings = {};
        SCOPED_VALUE(machine_loops) struct machine_loops machine_loops = {};
        ARRAY_PUSH(&image.bounds, (struct symbol){.size = size / 2, .name = ""});
        ARRAY_PUSH(&image.bounds, (struct symbol){.address = size / 2, .size = size / 4, .name = ""});
        detect_machine_loops(&image, image.bounds.items, size % 8 == 7 ? size * size : WORK_LIMIT, &strings,
                             &machine_loops);
        ARRAY_EACH(loop, &machine_loops.loops) {
            bool is_well_nested =
                loop->parent == NO_ID || machine_loops.loops.items[loop->parent].depth + 1 == loop->depth;
            if (!is_well_nested || !machine_loops_find_instruction(&machine_loops, loop->start) ||
                !machine_loops_find_instruction(&machine_loops, loop->header))
                abort();
        }
        nest_loops(&machine_loops, bytes);
    }
}

const struct named_target fuzz_targets[] = {{"perf", fuzz_file},
                                            {"tb", fuzz_file},
                                            {"pieces", fuzz_intermediate_files},
                                            {"vtune-folder", fuzz_directory},
                                            {"traces", fuzz_traces},
                                            {"result", fuzz_result},
                                            {"jit", fuzz_jit},
                                            {"kallsyms", fuzz_kallsyms},
                                            {"expression", fuzz_expression},
                                            {"chunk", fuzz_chunk},
                                            {"reply", fuzz_reply},
                                            {"debug-text", fuzz_debug_text},
                                            {"lines", fuzz_lines},
                                            {"package", fuzz_package},
                                            {"go-table", fuzz_go_table},
                                            {"stubs", fuzz_stubs},
                                            {"pe", fuzz_pe},
                                            {"formula", fuzz_formula},
                                            {"loops", fuzz_loops}};
const size_t fuzz_target_count = COUNT_OF(fuzz_targets);

fuzz_target *find_fuzz_target(const char *name)
{
    for (size_t i = 0; name && i < fuzz_target_count; i++)
        if (string_equals(fuzz_targets[i].name, name))
            return fuzz_targets[i].run;
    return nullptr;
}
