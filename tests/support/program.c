#include "tests/support/program.h"

#include "base/os/elf_file.h"
#include "base/os/file.h"
#include "formats/input.h"

#include <unistd.h>

constexpr int PAGE = 4096;
constexpr int FUNCTION_SIZE = 16;
constexpr int JIT_ADDRESS = 0x10000000;
constexpr int READ_SAMPLE_LIMIT = 4096;

struct program program_map(struct perf_data_builder *builder, const char *name, enum identity_kind identity)
{
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    SCOPED(memory) char *path = realpath(name, nullptr);
    const struct elf_file *file = elf_file_probe(name, &strings);
    assert_non_null(file);
    const struct elf_segment *code = file->segments;
    while (!code->is_executable)
        code++;
    struct program program = {format_string("%s", path), file->segments->address ? 0 : 0x55550000, 0, 0};
    program.start = program.bias + code->address;
    program.end = program.start + code->file_size;
    uint64_t start = program.start / PAGE * PAGE;
    MAP(builder, .start = start, .size = (program.end - start + PAGE - 1) / PAGE * PAGE,
        .offset = code->offset / PAGE * PAGE, .path = program.path,
        .build_id = identity == WITH_BUILD_ID ? file->build_id : nullptr, .has_inode = identity == WITH_INODE);
    return program;
}

uint64_t program_get_symbol_address(struct program program, const char *name)
{
    return program.bias + strtoull(run_checked("nm '%s' | grep ' %s$'", program.path, name), nullptr, 16);
}

struct program record_all_code(const char *name, enum identity_kind identity, uint64_t step, const char *path)
{
    PERF_DATA_BUILDER(builder, .host = "test");
    struct program program = program_map(&builder, name, identity);
    // A recording's start is estimated as its mtime minus its duration, and must be later than the build.
    for (uint64_t address = program.start; address < program.end; address += step)
        SAMPLE(&builder, .ip = address, .time = 2);
    perf_data_builder_save(&builder, path);
    return program;
}

void record_stacks(const char *path, const char *host, const char *const *stacks)
{
    PERF_DATA_BUILDER(builder, .host = host);
    SCOPED_VALUE(string_pool) struct string_pool names = {};
    SCOPED(id_table) ID_SET(const char *) functions = {};
    SCOPED_STRBUF(map);
    perf_data_builder_add_comm(&builder, 1, 1, "app", true);
    MAP(&builder, .start = JIT_ADDRESS, .size = JIT_ADDRESS, .path = "//anon");
    for (; *stacks; stacks++) {
        const char *count = strrchr(*stacks, ' ');
        size_t depth = count_occurrences(*stacks, "|") + 1;
        uint64_t *chain = allocate_zeroed((depth + 1) * sizeof *chain), samples = strtoull(count, nullptr, 10);
        char *remaining_text = (char *)format_string("%.*s", (int)(count - *stacks), *stacks);
        for (const char *name; (name = strsep(&remaining_text, "|"));)
            chain[--depth] =
                JIT_ADDRESS + 1 +
                FUNCTION_SIZE * (uint64_t)ID_INTERN(&functions, &(const char *){string_pool_add(&names, name)});
        for (uint64_t i = 0; i < samples; i++)
            SAMPLE(&builder, .ip = *chain, .callers = chain + 1, .time = 100 + i * NANOSECONDS_PER_SECOND / samples);
    }
    for (uint32_t id = 0; id < functions.count; id++)
        strbuf_appendf(&map, "%x %x %s\n", JIT_ADDRESS + FUNCTION_SIZE * id, FUNCTION_SIZE, functions.rows[id]);
    perf_data_builder_save(&builder, format_string("%s.data", path));
    mkdir("maps", 0777);
    write_text("maps/perf-1.map", strbuf_get_string(&map));
    run_checked("finalize -force -r '%s' -search-dir maps '%s.data'", path, path);
}

struct counting_sink {
    struct sample_sink sink;
    struct sample_read_result *result;
};

static void count_sample(struct sample_sink *sink, const struct raw_sample *sample)
{
    struct sample_read_result *result = ((struct counting_sink *)sink)->result;
    result->times[result->count++ % READ_SAMPLE_LIMIT] = sample->time;
}

struct sample_read_result read_samples(const char *path)
{
    static uint64_t times[READ_SAMPLE_LIMIT];
    struct sample_read_result result = {.times = times};
    struct counting_sink counter = {{.add_sample = count_sample}, &result};
    SCOPED_VALUE(input_list) struct input_list list = {};
    SCOPED(recording) struct recording *recording = nullptr;
    SCOPED(error) struct error *err = input_list_add_path(&list, path);
    err = err ? err : input_open(list.inputs.items, &(struct read_options){.temp_dir = "."}, &recording);
    if (err)
        return result;
    result.is_readable = true;
    for (size_t substring = 0; substring < recording->range_count; substring++)
        recording->read_sample_range(recording->reader, substring, &counter.sink);
    recording->finish_reader ? recording->finish_reader(recording->reader) : (void)0;
    ARRAY_EACH(entry, &recording->diagnostics.entries)
        result.loss_count += entry->kind->severity == SEVERITY_LOSS;
    strbuf_release(&counter.sink.range_buffer);
    strbuf_release(&counter.sink.callchain_buffer);
    return result;
}
