// One program from each compiler and linker, with each form of debug information. Every instruction must have the
// names, the chain of inlined calls and the lines that llvm-symbolizer gives it.
#include "schema/store/reader.h"
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

#include "base/os/path.h"

struct build_variant {
    const char *compiler, *options;
    const char *post_build_command; // Runs after llvm-symbolizer, which supports fewer forms, has read the files.
};

#define DEBUG_FILE "objcopy --only-keep-debug app app.debug; objcopy -g --add-gnu-debuglink=app.debug app; "

static const char *const linkers[] = {"bfd", "gold", "lld", "mold"};

static const char *get_source_line(const struct profile *profile, const struct frame *frame)
{
    return format_string("%s:%u", path_get_basename(profile_get_file_path(profile, frame->file)), frame->line);
}

// The response is a function and a position for each inlined level, and then an empty line. Returns the level count.
static size_t check_location(const struct profile *profile, const struct location *location, char **responses)
{
    uint32_t id = location->frame;
    size_t depth = 0;
    for (const char *name; *(name = strsep(responses, "\n")); depth++) {
        const char *position = path_get_basename(strsep(responses, "\n"));
        assert_int_not_equal(id, NO_ID);
        const struct frame *frame = &profile->frames.rows[id];
        assert_string_equal(profile->functions.rows[frame->function].full_name, name);
        assert_string_equal(get_source_line(profile, frame),
                            format_string("%.*s", (int)(strrchr(position, ':') - position), position));
        id = frame->inlined_into;
    }
    assert_int_equal(id, NO_ID);
    return depth;
}

static bool is_padding(const char *instruction)
{
    return strstr(instruction, "nop") || strstr(instruction, "xchg") || strstr(instruction, "int3");
}

// Samples each instruction of the program's own functions, apart from padding, and lists them in "questions". Symbol
// sizes bound the functions, since a linker's fill between them can contain jumps.
static void record_instructions(void)
{
    PERF_DATA_BUILDER(builder, 0);
    SCOPED_STRBUF(requests);
    struct program program = program_map(&builder, "app", WITH_BUILD_ID);
    char *lines =
        (char *)run_checked("nm -nS app | grep -E ' [tTW] (_Z.*|main)$' | uniq -w 16 | while read -r start size _; do "
                            "objdump -d --no-show-raw-insn --start-address=0x$start "
                            "--stop-address=$((0x$start + 0x$size)) app; done");
    for (const char *line; (line = strsep(&lines, "\n"));) {
        if (!strstr(line, ":\t") || is_padding(line))
            continue;
        uint64_t address = strtoull(line, nullptr, 16);
        SAMPLE(&builder, .ip = program.bias + address);
        strbuf_appendf(&requests, "0x%" PRIx64 "\n", address);
    }
    perf_data_builder_save(&builder, "perf.data");
    write_text("questions", strbuf_get_string(&requests));
}

static void check_linked(struct build_variant form, const char *linker)
{
    print_message("%s %s, %s\n", form.compiler, form.options, linker);
    run_checked("rm -f app* common; cp built/* .; %s -fuse-ld=%s -Wl,--gc-sections,--build-id shapes.o -o app",
                form.compiler, linker);
    record_instructions();
    char *responses = (char *)expect_status(0, "", "llvm-symbolizer --obj app <questions").out;
    run_checked("%s", form.post_build_command ? form.post_build_command : "");
    assert_not_contains(expect_status(0, "100.0%", "finalize -force -r r perf.data").err, "warning");
    SCOPED(result) struct result *result = nullptr;
    SCOPED_VALUE(profile) struct profile profile = {};
    assert_true(!result_open("r/result.db", &result) && !result_load(result, &profile));
    size_t deepest = 0;
    for (uint32_t id = 0; id < profile.locations.count; id++) {
        size_t depth = check_location(&profile, &profile.locations.rows[id], &responses);
        deepest = MAX(deepest, depth);
    }
    assert_true(profile.locations.count > 60 && deepest == 3);
    assert_string_equal(responses, "");
}

static void check_form(struct build_variant form, size_t linker_count)
{
    require_program(form.compiler);
    require_program("llvm-symbolizer");
    run_checked("rm -rf built shapes.*; %s -O2 -fPIE -ffunction-sections %s -c " PROGRAMS
                "shapes.cpp; mkdir built; cp shapes.* built",
                form.compiler, form.options);
    for (size_t i = 0; i < linker_count; i++) {
        require_program(format_string("ld.%s", linkers[i]));
        check_linked(form, linkers[i]);
    }
}

TEST(test_each_compiler_dwarf_version_and_linker_resolves)
{
    static const struct build_variant forms[] = {{"g++", "-gdwarf-5"},
                                                 {"g++", "-gdwarf-4"},
                                                 {"g++", "-gdwarf-3"},
                                                 {"g++", "-g1"},
                                                 {"g++", "-g -gsplit-dwarf"},
                                                 {"clang++", "-gdwarf-5"},
                                                 {"clang++", "-gdwarf-4"},
                                                 {"clang++", "-g -gdwarf64"},
                                                 {"clang++", "-g -gsplit-dwarf"},
                                                 {"clang++", "-g -gsplit-dwarf=single"},
                                                 {"clang++-22", "-gdwarf-5"},
                                                 {"clang++-22", "-gdwarf-4"},
                                                 {"clang++-22", "-g -gsplit-dwarf"}};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        check_form(forms[i], COUNT_OF(linkers));
}

TEST(test_each_debug_file_supports_each_compression)
{
    static const char *const compression_methods[] = {"zlib", "zlib-gnu", "zstd"};
    require_program("dwz");
    for (size_t i = 0; i < COUNT_OF(compression_methods); i++) {
        if (string_equals(compression_methods[i], "zstd"))
            require_zstd_sections();
        const char *compress_command = format_string("objcopy --compress-debug-sections=%s", compression_methods[i]);
        check_form((struct build_variant){"g++", "-g", format_string(DEBUG_FILE "%s app.debug", compress_command)}, 1);
        check_form((struct build_variant){"g++", "-g -gsplit-dwarf",
                                          format_string("%s app; %s shapes.dwo", compress_command, compress_command)},
                   1);
        check_form((struct build_variant){"g++", "-g",
                                          format_string("cp app app2; dwz -m common app app2; %s app; %s common",
                                                        compress_command, compress_command)},
                   1);
    }
}

TEST(test_shared_debug_files_and_packages_resolve)
{
    static const struct build_variant forms[] = {
        {"g++", "-g", "cp app app2; dwz -m common app app2"},
        {"g++", "-g", "cp app app2; dwz -5 -m common app app2"},
        {"g++", "-gdwarf-4 -gsplit-dwarf", "dwp -e app -o app.dwp; rm shapes.dwo"},
        {"clang++", "-gdwarf-4 -gsplit-dwarf", "llvm-dwp other.dwo shapes.dwo -o app.dwp; rm shapes.dwo; " DEBUG_FILE},
        {"clang++", "-gdwarf-5 -gsplit-dwarf",
         "llvm-dwp other.dwo shapes.dwo -o app.dwp; rm shapes.dwo; " DEBUG_FILE
         "objcopy --compress-debug-sections=zstd app.dwp"}};
    require_program("dwz");
    require_program("llvm-dwp");
    require_zstd_sections();
    write_text("other.cpp", "int other(int x) { return x + 1; }\n");
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        run_checked("%s %s -c other.cpp", forms[i].compiler, forms[i].options);
        check_form(forms[i], 1);
    }
    run_checked("finalize -force -archive -r kept perf.data; rm app*; finalize -force -r again kept");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r again"), "geometry::square"), 1);
    assert_golden("toolchains/archived-package.txt", run_checked("ls kept/archive/*/"));
}

TEST(test_unusable_file_is_not_reported_as_missing)
{
    static const struct {
        const char *options, *damage, *expected_message;
    } faults[] = {{"-gsplit-dwarf", "g++ -g -gsplit-dwarf -c " PROGRAMS "shapes.cpp", "shapes.dwo is of another build"},
                  {"-gsplit-dwarf", "echo text >shapes.dwo", "shapes.dwo is not an ELF file"},
                  {"", DEBUG_FILE "truncate -s 2000 app.debug", "app.debug is cut short"},
                  {"", DEBUG_FILE "g++ -g -Wl,--build-id " PROGRAMS "shapes.cpp -o app.debug",
                   "app.debug is the debug file of another build"},
                  {"", "cp app app2; dwz -m common app app2; cp app2 common", "common is of another build"}};
    require_program("dwz");
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        run_checked("g++ -O2 -g %s -c " PROGRAMS "shapes.cpp; g++ -Wl,--build-id shapes.o -o app", faults[i].options);
        record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
        assert_not_contains(
            expect_status(0, faults[i].expected_message, "%s; finalize -force -r r perf.data", faults[i].damage).err,
            "not found");
    }
}

RUN_CASES(CASE(test_each_compiler_dwarf_version_and_linker_resolves),
          CASE(test_each_debug_file_supports_each_compression), CASE(test_shared_debug_files_and_packages_resolve),
          CASE(test_unusable_file_is_not_reported_as_missing))
