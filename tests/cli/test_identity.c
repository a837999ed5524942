// Verification of binaries against the recording, and the effect of a failing worker.
#include "finalize/locate/identity.h"
#include "tests/support/csv_table.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

#include "base/os/file.h"

#include <time.h>

#define BUILD "gcc -g -O1 -Wl,--build-id " PROGRAMS "spin.c "
#define REBUILD BUILD "-DHOT=bad -o app"

// Simulates a minute between the recording of "app" and the next command.
static void backdate_recording(const char *path)
{
    shift_modification_time("app", -60);
    shift_modification_time(path, -60);
}

static const char *get_verification_status(void)
{
    return csv_table_find_cell(run_csv_report("-r r -R modules"), "app", "Verification");
}

TEST(test_another_build_id_is_rejected_with_both_ids)
{
    run_checked(BUILD "-Wl,--build-id=0xaaaaaaaa -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    run_checked(BUILD "-Wl,--build-id=0xbbbbbbbb -o app");
    expect_status(3, "has build id bbbbbbbb, but the recording has aaaaaaaa",
                  "finalize -r r perf.data -search-dir . -require-symbols 50");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r"), 1), "[app]");
}

TEST(test_inode_and_segments_verify_binary_without_build_id)
{
    run_checked(BUILD "-o app");
    record_all_code("app", WITH_INODE, 1, "perf.data");
    run_checked("finalize -r r perf.data");
    assert_string_equal(get_verification_status(), "inode");
    backdate_recording("perf.data");
    run_checked(REBUILD);
    expect_status(0, "the way to insist", "finalize -force -r r perf.data");
    assert_string_equal(get_verification_status(), "none");
    expect_status(0, "unverified", "finalize -force -r r perf.data -search-dir .");
    assert_string_equal(get_verification_status(), "unverified");
    expect_status(0, "do not fit the recorded mapping",
                  BUILD "-static -o app; finalize -force -r r perf.data -search-dir .");
}

TEST(test_binary_without_build_id_is_verified_by_inode_or_gets_linker_flag)
{
    run_checked(BUILD "-Wl,--build-id=none -o app; mkdir copy; cp app copy");
    record_all_code("app", WITH_INODE, 1, "perf.data");
    assert_not_contains(expect_status(0, "", "finalize -r r perf.data").err, "warning");
    assert_string_equal(get_verification_status(), "inode");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r r"), "inlined", "Source File"), "spin.c");
    assert_not_contains(
        expect_status(0, "Link it with -Wl,--build-id", "finalize -force -r r perf.data -search-dir copy").err,
        "--buildid-mmap");
    assert_string_equal(get_verification_status(), "unverified");
    backdate_recording("perf.data");
    expect_status(0, "was rebuilt", REBUILD " -Wl,--build-id=none; finalize -force -r r perf.data");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r"), 1), "[app]");
    run_checked(BUILD "-o copy/app");
    expect_status(0, "Record with --buildid-mmap", "finalize -force -r r perf.data -search-dir copy");
}

TEST(test_binary_that_was_overwritten_is_used_only_if_its_build_id_matches)
{
    run_checked(BUILD "-o app; cp app same; " BUILD "-DHOT=bad -o other");
    record_all_code("app", WITH_INODE, 1, "inode.data");
    record_all_code("app", WITH_BUILD_ID, 1, "id.data");
    backdate_recording("inode.data");
    shift_modification_time("other", -60);
    expect_status(3, "was written to after it ran, so it is not used",
                  "cp other app; finalize -r r -require-symbols 1 inode.data");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r"), 1), "[app]");
    run_checked("cp same app; finalize -force -r r id.data");
    assert_string_equal(get_verification_status(), "build id");
    // Only the status change time shows this write.
    expect_status(0, "overwritten with its date preserved", "cp -p other app; finalize -force -r r inode.data");
    assert_string_equal(get_verification_status(), "unverified");
}

TEST(test_every_report_warns_about_unverified_binary)
{
    static const char *const options[] = {"-R hotspots",    "-R summary",       "-R top-down",
                                          "-format folded", "-format markdown", "-r verified"};
    run_checked(BUILD "-o app");
    record_all_code("app", NO_IDENTITY, 1, "none.data");
    record_all_code("app", WITH_BUILD_ID, 1, "id.data");
    run_checked("finalize -r r none.data; finalize -r verified id.data");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        expect_status(0, "r: names in app are from an unverified file, which may be of another build", "report -r r %s",
                      options[i]);
    expect_status(0, "names in app are from an unverified file", "report -runs r -runs verified");
    assert_not_contains(expect_status(0, "", "report -r verified").err, "unverified");
}

TEST(test_runtime_libraries_are_system_code_in_any_directory)
{
    static const char *const names[] = {
        "libstdc++.so.6.0.35",       "libgcc_s.so.1",        "libc.so.6",      "libc-2.28.so",
        "libgomp-a34b3233.so.1.0.0", "ld-linux-x86-64.so.2", "libc-client.so", "libcalc.so"};
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .start = 0x1000, .size = 0x1000, .path = "/gone/app");
    for (uint64_t i = 0; i < COUNT_OF(names); i++) {
        MAP(&builder, .start = (i + 2) * 0x1000, .size = 0x1000, .path = format_string("/gone/conda/lib/%s", names[i]));
        SAMPLE(&builder, .ip = (i + 2) * 0x1000, .callers = LIST(0x1010));
    }
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(format_sample_counts("perf.data -call-stack-mode user-only", "module"),
                        "app=6 libc-client.so=1 libcalc.so=1");
}

TEST(test_ambiguous_builds_are_rejected)
{
    run_checked("mkdir -p found/a found/b; " BUILD "-o app; cp app found/a; " BUILD "-DHOT=bad -o found/b/app");
    record_all_code("app", NO_IDENTITY, 1, "perf.data");
    expect_status(0, "different builds that both fit", "rm app; finalize -r r perf.data -search-dir found");
    run_checked("mv found/a found/work; finalize -r r -search-dir found");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r r"), "hot"), 1);
}

TEST(test_resolving_again_improves_and_never_worsens)
{
    run_checked("mkdir stripped full other; " BUILD "-o app; cp app full; strip -g app -o stripped/app; " BUILD
                "-DHOT=bad -o other/app");
    record_all_code("app", NO_IDENTITY, 1, "perf.data");
    expect_status(0, "app: 100.0% of samples.", "rm app; finalize -r r perf.data; rm perf.data");
    assert_contains(csv_table_find_cell(run_csv_report("-r r -R modules"), "app", "Places Tried"), "/app (not there)");
    expect_status(0, "no debug information", "finalize -r r -search-dir stripped");
    run_checked("finalize -r r -search-dir other");
    assert_not_contains(format_sample_counts("r", "function"), "bad");
    run_checked("finalize -r r -search-dir full");
    const char *best_result = run_checked("report -r r -group-by function,source-line");
    assert_contains(best_result, "inlined");
    assert_string_equal(
        run_checked("finalize -r r -search-dir stripped; finalize -r r; report -r r -group-by function,source-line"),
        best_result);
    assert_contains(format_sample_counts(run_checked("finalize -r r -force -search-dir other; echo r"), "function"),
                    "bad");
}

TEST(test_without_build_id_only_same_code_improves_result)
{
    run_checked("mkdir full other; " BUILD "-Wl,--build-id=none -o full/app; strip -g full/app -o app; " BUILD
                "-Wl,--build-id=none -DHOT=bad -O2 -o other/app");
    record_all_code("app", WITH_INODE, 1, "perf.data");
    run_checked("finalize -r r perf.data; finalize -r r -search-dir other");
    assert_not_contains(format_sample_counts("r", "function"), "bad");
    assert_contains(run_checked("report -r r -source-object function=main -group-by address"), "ret");
    expect_status(0, "has been rebuilt since it was finalized",
                  "cp other/app app; report -r r -source-object function=main -group-by address");
    run_checked("finalize -r r -search-dir full");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r r"), "inlined"), 1);
    assert_string_equal(get_verification_status(), "inode");
}

TEST(test_deleted_binary_retains_its_marker_and_is_found_by_its_name)
{
    PERF_DATA_BUILDER(builder, 0);
    run_checked("mkdir copies; " BUILD "-o copies/app");
    MAP(&builder, .start = 0x1000, .size = 0x1000, .offset = 0x1000, .path = "/gone/app (deleted)");
    SAMPLE(&builder, .ip = program_get_symbol_address((struct program){.path = "copies/app"}, "main"));
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(csv_table_find_cell(run_csv_report("-search-dir copies"), "main", "Module"), "app (deleted)");
}

TEST(test_replacement_of_deleted_binary_is_not_used)
{
    PERF_DATA_BUILDER(builder, 0);
    run_checked(BUILD "-o app; touch -d yesterday app");
    MAP(&builder, .start = 0x1000, .size = 0x1000, .offset = 0x1000, .path = run_checked("echo $PWD/app '(deleted)'"));
    SAMPLE(&builder, .ip = program_get_symbol_address((struct program){.path = "app"}, "main"));
    perf_data_builder_save(&builder, "perf.data");
    expect_status(0, "took the place of the file that ran", "finalize -r r perf.data");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r r"), "main"), 0);
    assert_int_equal(csv_table_count_rows(run_csv_report("-r perf.data -search-dir ."), "main"), 1);
}

TEST(test_fifo_or_device_is_never_opened)
{
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .start = 0x1000, .size = 0x1000, .path = run_checked("mkfifo fifo; realpath fifo"));
    MAP(&builder, .start = 0x2000, .size = 0x1000, .path = "/dev/null");
    SAMPLE(&builder, .ip = 0x1000, .callers = LIST(0x2010));
    perf_data_builder_save(&builder, "perf.data");
    expect_status(0, "is not a regular file", "timeout 60 finalize -archive -search-dir . perf.data");
}

TEST(test_kernel_symbols_apply_kaslr_offset_and_must_match)
{
    PERF_DATA_BUILDER(builder, .host = "elsewhere");
    const uint64_t text = KERNEL_ADDRESS + 0x200000, module = KERNEL_ADDRESS + 0x9000000;
    MAP(&builder, .start = text, .size = 0x1000, .offset = text, .path = "[kernel.kallsyms]_text");
    MAP(&builder, .start = module, .size = 0x1000, .path = "/lib/modules/nf-nat.ko");
    uint64_t symbol[4] = {module + 0x8000, 0x40 | UINT64_C(1) << 32};
    memcpy(symbol + 2, "bpf_prog_filter", 16);
    perf_data_builder_add_record(&builder, RECORD_KSYMBOL, symbol, COUNT_OF(symbol));
    SAMPLE(&builder, .ip = text + 0x110);
    SAMPLE(&builder, .ip = module + 0x30);
    SAMPLE(&builder, .ip = module + 0x8010);
    perf_data_builder_save(&builder, "perf.data");
    expect_status(0, "-kallsyms", "finalize -r r perf.data");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r"), 1), "bpf_prog_filter [nf-nat.ko] [vmlinux]");
    write_text("kallsyms", "ffffffff81000000 T _text\nffffffff81000100 T idle\nffffffff81001000 T _etext\n"
                           "ffffffffc0005000 t setup\t[nf_nat]\nffffffffc0005020 t translate\t[nf_nat]\n");
    expect_status(0, "of another kernel",
                  "sed s/81001000/81002000/ kallsyms >other; finalize -force -r wrong perf.data -kallsyms other");
    expect_status(
        0, "no addresses",
        "sed 's/^[0-9a-f]*/0000000000000000/' kallsyms >hidden; finalize -force -r wrong perf.data -kallsyms hidden");
    run_checked("finalize -r r -kallsyms kallsyms");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r"), 1), "bpf_prog_filter translate idle");
    write_text("kernel.s", ".globl _text\n_text: .skip 0x100\n.type from_elf, @function\nfrom_elf: .skip 0xf00\n.size "
                           "from_elf, 0xf00\n_etext:\n");
    run_checked("mkdir k; gcc -nostdlib -static -Wl,-Ttext=0xffffffff81000000,-e,_text kernel.s -o k/vmlinux");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r perf.data -search-dir k"), "from_elf"), 1);
}

TEST(test_code_that_map_names_twice_remains_unnamed)
{
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .start = 0x1000, .size = 0x1000, .path = "//anon");
    SAMPLE(&builder, .ip = 0x1010);
    SAMPLE(&builder, .ip = 0x1110);
    perf_data_builder_save(&builder, "perf.data");
    write_text("perf-1.map", "1000 20 first\r\n1008 20 second\r\n0x1100 0x20 only one\r\n");
    assert_string_equal(csv_table_format_rows(run_csv_report("-search-dir ."), 1), "[Dynamic code] only one");
}

TEST(test_symbols_that_simpleperf_embeds_are_used)
{
    PERF_DATA_BUILDER(builder, 0);
    const char list[] = "ffffffff81000000 T embedded\nffffffff81001000 T _etext\n";
    uint64_t body[8] = {sizeof list - 1};
    memcpy((char *)body + 4, list, sizeof list);
    perf_data_builder_add_record(&builder, RECORD_SIMPLEPERF_KERNEL_SYMBOLS, body, COUNT_OF(body));
    SAMPLE(&builder, .ip = KERNEL_ADDRESS + 1);
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r perf.data"), 1), "embedded");
}

TEST(test_damaged_debug_information_changes_no_total)
{
    static const char *const sections[] = {".debug_info", ".debug_line", ".debug_abbrev", ".eh_frame"};
    run_checked("g++ -std=c++17 -O2 -g -Wl,--build-id -pthread " PROGRAMS "lambdas.cpp -o app");
    record_all_code("app", WITH_BUILD_ID, 3, "perf.data");
    const char *intact_output = format_sample_counts("perf.data", "module");
    run_checked("cp app sound");
    for (size_t trial = 0; trial < 40; trial++) {
        char *size;
        uint64_t start = strtoull(
            run_checked("objdump -h sound | awk '$2 == \"%s\" {print $6, $3}'", sections[trial % 4]), &size, 16);
        struct strbuf file = read_bytes("sound");
        for (size_t i = 0; i < 1 + trial * 3; i++)
            file.bytes[start + get_random_below(strtoull(size, nullptr, 16))] = (char)get_random_below(256);
        write_bytes("app", file.bytes, file.length);
        run_checked("finalize -force -r r -symbol-timeout 20 perf.data");
        assert_string_equal(format_sample_counts("r", "module"), intact_output);
    }
}

// Only a worker opens the .dwo file, and only when it is well into the module.
#define AT_THE_DWO(action)                                                                         \
    "ASAN_OPTIONS=detect_leaks=0 strace -f -o /dev/null -P $PWD/spin.dwo -e inject=openat:" action \
    " finalize -force -r r perf.data"

TEST(test_worker_crash_or_hang_loses_only_module_dwarf)
{
    require_strace();
    run_checked(BUILD "-gsplit-dwarf -c; gcc -Wl,--build-id spin.o -o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    expect_status(0, "crashed (Killed), so it has names from its symbol table only", AT_THE_DWO("signal=KILL"));
    assert_int_equal(csv_table_count_rows(run_csv_report("-r r"), "hot"), 1);
    assert_int_equal(get_sample_count("r"), get_sample_count("perf.data"));
    expect_status(0, "took more than 2 s", AT_THE_DWO("delay_enter=4s") " -symbol-timeout 2");
    assert_string_equal(csv_table_find_cell(run_csv_report("-r r -R diagnostics"), "worker-failed", "Subject"), "app");
    run_checked("finalize -r r");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r r"), "inlined"), 1);
    assert_int_equal(run_csv_report("-r r -R diagnostics").row_count, 0);
}

TEST(test_unreliable_build_id_is_cleared)
{
    run_checked(BUILD "-Wl,--build-id=0xaaaaaaaa -o app");
    struct stat status;
    assert_int_equal(stat("app", &status), 0);
    uint64_t later_result = (uint64_t)(time(nullptr) + 2) * NANOSECONDS_PER_SECOND;
    struct module module = {.kind = MODULE_FILE,
                            .path = "app",
                            .host = "",
                            .build_id = "aaaaaaaa",
                            .checksum = "",
                            .device = status.st_dev,
                            .inode = status.st_ino + 1,
                            .recorded_from_ns = later_result,
                            .recorded_until_ns = later_result,
                            .symbols = {.file_build_id = ""}};
    assert_true(is_build_id_from_other_file(&module, later_result));
    module.build_id = "bbbbbbbb";
    assert_false(is_build_id_from_other_file(&module, later_result));
    module.build_id = "";
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    SCOPED_STRBUF(rejection_reason);
    const struct elf_file *file = elf_file_probe("app", &strings);
    assert_int_equal(verify_module_file(&module, file, ORIGIN_RECORDED_PATH, &rejection_reason).verification,
                     VERIFIED_NONE);
    module.device++;
    assert_non_null(verify_module_file(&module, file, ORIGIN_RECORDED_PATH, &rejection_reason).warning);
}

TEST(test_copies_of_build_retain_their_names_and_share_file)
{
    PERF_DATA_BUILDER(builder, 0);
    run_checked(BUILD "-o alpha; cp alpha zeta");
    SAMPLE(&builder, .ip = program_get_symbol_address(program_map(&builder, "alpha", WITH_BUILD_ID), "hot"));
    SAMPLE(&builder, .ip = program_get_symbol_address(program_map(&builder, "zeta", WITH_BUILD_ID), "hot"));
    perf_data_builder_save(&builder, "perf.data");
    run_checked("rm zeta");
    assert_string_equal(format_sample_counts("perf.data", "module"), "alpha=1 zeta=1");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r perf.data"), "hot"), 2);
}

#define KERNEL_LIST \
    "ffffffff81000000 T _text\nffffffff81000100 T global\nffffffff81000200 t local\nffffffff81001000 T _etext\n"

TEST(test_kallsyms_is_validated_by_content)
{
    PERF_DATA_BUILDER(builder, .host = "elsewhere");
    // As `perf inject` restates it, and as long as in the later files of a series.
    MAP(&builder, .start = KERNEL_ADDRESS, .size = 0x7000, .path = "[kernel.kallsyms]");
    SAMPLE(&builder, .ip = KERNEL_ADDRESS + 0x208);
    perf_data_builder_save(&builder, "perf.data");
    write_text("whole", KERNEL_LIST "ffffffff81005940 D last\n");
    assert_not_contains(expect_status(0, "100.0%", "finalize -r r perf.data -kallsyms whole").err, "warning");
    assert_string_equal(format_sample_counts("r", "function"), "local=1");
    expect_status(0, "it was filtered", "grep -v ' t ' whole >list; finalize -force -r r perf.data -kallsyms list");
    expect_status(0, "filtered or cut", "grep ' t ' whole >list; finalize -force -r r perf.data -kallsyms list");
    expect_status(0, "list is no list of kernel symbols",
                  "gzip <whole >list; finalize -force -r r perf.data -kallsyms list");
}

// Fails the test if any sample has the name of another function.
static size_t count_named_kernel_samples(const struct strbuf *list, const char *warning)
{
    write_bytes("kallsyms", list->bytes, list->length);
    expect_status(0, warning, "finalize -force -r r perf.data -kallsyms kallsyms");
    struct csv_table csv = run_csv_report("-r r -show-as samples");
    size_t named_count = 0;
    for (size_t row = 0; row < csv.row_count; row++) {
        const char *name = csv_table_get_cell(csv, row, "Function");
        if (*name == '[')
            continue;
        // Function N has N samples.
        assert_int_equal(csv_table_get_number(csv, row, "Samples"), strtoul(name + strlen("function_"), nullptr, 10));
        named_count++;
    }
    return named_count;
}

TEST(test_gap_in_kernel_list_yields_no_wrong_name)
{
    constexpr unsigned KERNEL_FUNCTION_COUNT = 30;
    constexpr unsigned MODULE_FUNCTION_COUNT = 10;
    constexpr unsigned FUNCTION_SIZE = 0x40;
    PERF_DATA_BUILDER(builder, .host = "elsewhere");
    SCOPED_STRBUF(intact);
    const uint64_t module = KERNEL_ADDRESS + 0x9000000;
    MAP(&builder, .start = KERNEL_ADDRESS, .size = 0x1000, .offset = KERNEL_ADDRESS, .path = "[kernel.kallsyms]_text");
    MAP(&builder, .start = module, .size = 0x1000, .path = "/lib/modules/demo.ko");
    strbuf_appendf(&intact, "%" PRIx64 " T _text\n", KERNEL_ADDRESS);
    for (unsigned i = 1; i <= KERNEL_FUNCTION_COUNT + MODULE_FUNCTION_COUNT; i++) {
        bool is_in_module = i > KERNEL_FUNCTION_COUNT;
        // A module's symbols are not in address order.
        uint64_t address = is_in_module ? module + (uint64_t)(i * 3 % MODULE_FUNCTION_COUNT) * FUNCTION_SIZE
                                        : KERNEL_ADDRESS + (uint64_t)i * FUNCTION_SIZE;
        strbuf_appendf(&intact, "%" PRIx64 " %c function_%u%s\n", address, i % 2 ? 't' : 'T', i,
                       is_in_module ? "\t[demo]" : "");
        if (i == KERNEL_FUNCTION_COUNT)
            strbuf_appendf(&intact, "%" PRIx64 " T _etext\n", KERNEL_ADDRESS + 0x1000);
        for (unsigned sample = 0; sample < i; sample++)
            SAMPLE(&builder, .ip = address + 8);
    }
    perf_data_builder_save(&builder, "perf.data");
    assert_int_equal(count_named_kernel_samples(&intact, "100.0%"), KERNEL_FUNCTION_COUNT + MODULE_FUNCTION_COUNT);
    expect_status(0, "was filtered and is not used",
                  "grep ' T ' kallsyms >global; finalize -force -r r perf.data -kallsyms global");
    assert_string_equal(csv_table_format_rows(run_csv_report("-r r"), 1), "[vmlinux] [demo.ko]");
    // The gap covers three functions, from within the address of the first to within that of the last.
    static const struct {
        const char *previous_line_end;
        char fill;
        size_t named_count;
    } gaps[] = {{"_10\n", '\0', 36}, {"_10\n", '\xff', 36}, {"_33\t[demo]\n", '\0', KERNEL_FUNCTION_COUNT}};
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        SCOPED_STRBUF(damaged);
        strbuf_append(&damaged, intact.bytes);
        char *start = strchr(strstr(damaged.bytes, gaps[i].previous_line_end), '\n') + 5;
        memset(start, gaps[i].fill, (size_t)(strchr(strchr(start, '\n') + 1, '\n') + 5 - start));
        assert_int_equal(count_named_kernel_samples(&damaged, "kallsyms is damaged at offset"), gaps[i].named_count);
    }
    strbuf_resize(&intact, (size_t)(strstr(intact.bytes, "function_36") - intact.bytes));
    assert_int_equal(count_named_kernel_samples(&intact, "kallsyms is damaged at offset"), KERNEL_FUNCTION_COUNT);
}

TEST(test_kernel_modules_are_named_from_each_source_in_order)
{
    PERF_DATA_BUILDER(builder, .host = "elsewhere");
    const uint64_t demo_address = KERNEL_ADDRESS + 0x9000000, other_address = demo_address + 0x10000;
    MAP(&builder, .start = demo_address, .size = 0x1000, .path = "/lib/modules/demo.ko",
        .build_id = "2222222222222222");
    MAP(&builder, .start = other_address, .size = 0x1000, .path = "/lib/modules/other.ko",
        .build_id = "2222222222222222");
    SAMPLE(&builder, .ip = demo_address + 8, .callers = LIST(demo_address + 0x48, other_address + 8));
    perf_data_builder_save(&builder, "perf.data");
    write_text("m.s", ".text\n.type from_file, @function\nfrom_file: .skip 64\n.size from_file, 64\n");
    run_checked("mkdir k; as m.s -o m.o; ld -r --build-id=0x2222222222222222 m.o -o k/demo.ko; xz k/demo.ko");
    assert_string_equal(run_checked("report -search-dir k -format folded -show-as samples"),
                        "[other.ko];[demo.ko];from_file 1");
    write_text("list", "ffffffffc0005040 t from_list\t[demo]\n");
    assert_string_equal(run_checked("report -search-dir k -kallsyms list -format folded -show-as samples"),
                        "[other.ko];from_list;from_file 1");
    expect_status(0, "demo.ko.xz is compressed, and damaged",
                  "truncate -s 99 k/demo.ko.xz; finalize -r r -search-dir k perf.data");
}

TEST(test_each_process_gets_map_that_it_wrote)
{
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .pid = 70, .start = 0x1000, .size = 0x1000, .path = "//anon");
    perf_data_builder_add_fork(&builder, 71, 71, 70);
    SAMPLE(&builder, .pid = 70, .ip = 0x1000);
    SAMPLE(&builder, .pid = 71, .ip = 0x1000, .callers = LIST(0x1108));
    MAP(&builder, .pid = 72, .start = 0x1000, .size = 0x1000, .path = "//anon");
    SAMPLE(&builder, .pid = 72, .ip = 0x1000);
    perf_data_builder_add_comm(&builder, 72, 72, "later", true);
    MAP(&builder, .pid = 72, .start = 0x1000, .size = 0x1000, .path = "//anon");
    SAMPLE(&builder, .pid = 72, .ip = 0x1000);
    MAP(&builder, .pid = 900073, .start = 0x9000, .size = 0x1000, .path = "//anon");
    SAMPLE(&builder, .pid = 900073, .ip = 0x9000);
    perf_data_builder_save(&builder, "perf.data");
    write_text("perf-70.map", "\xef\xbb\xbf"
                              "1000 10 parent \n1100 10 inherited\n110c 8 overlapping\n");
    write_text("perf-71.map", "1000 10 child\n");
    write_text("perf-72.map", "1000 10 successor\n");
    write_text("perf-1.map", "9000 10 contained\n");
    const char *warnings = expect_status(0, "belongs to a later program", "finalize -r r perf.data -search-dir .").err;
    assert_contains(warnings, "perf-1.map, which fits its addresses");
    assert_golden("identity/maps-by-process.txt",
                  run_checked("report -r r -format folded -show-as samples | LC_ALL=C sort"));
}

TEST(test_text_remapped_to_huge_pages_retains_its_file)
{
    const uint64_t huge = 2 << 20;
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .start = huge, .size = huge, .path = "/gone/app");
    MAP(&builder, .start = huge, .size = 0x1000, .path = "//anon");
    SAMPLE(&builder, .ip = huge);
    MAP(&builder, .start = 3 * huge, .size = 2 * huge, .path = "/gone/moved.so");
    MAP(&builder, .start = 3 * huge, .size = huge, .path = "/anon_hugepage (deleted)");
    SAMPLE(&builder, .ip = 3 * huge);
    MAP(&builder, .start = 6 * huge, .size = huge, .path = "/gone/attached.so");
    MAP(&builder, .start = 7 * huge, .size = huge, .path = "//anon");
    MAP(&builder, .start = 8 * huge, .size = huge, .offset = 2 * huge, .path = "/gone/attached.so");
    SAMPLE(&builder, .ip = 7 * huge);
    MAP(&builder, .start = 10 * huge, .size = huge, .path = "/gone/unloaded.so");
    MAP(&builder, .start = 10 * huge, .size = 0x1000, .path = "//anon");
    SAMPLE(&builder, .ip = 10 * huge);
    perf_data_builder_save(&builder, "perf.data");
    assert_golden("identity/huge-pages.txt", format_sample_counts("perf.data", "module"));
}

TEST(test_file_that_perf_inject_made_is_used)
{
    PERF_DATA_BUILDER(builder, 0);
    write_text("j.s", ".type jitted, @function\njitted: .skip 6\n.size jitted, 6\n");
    run_checked("as j.s -o j.o; ld -n -e 0 -Ttext=0x80 j.o -o jitted-1-1.so");
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    MAP(&builder, .start = 0x5010, .size = 6, .offset = elf_file_probe("jitted-1-1.so", &strings)->segments->offset,
        .path = run_checked("realpath jitted-1-1.so"), .has_inode = true);
    SAMPLE(&builder, .ip = 0x5012);
    perf_data_builder_save(&builder, "perf.data");
    shift_modification_time("perf.data", -60);
    run_checked("cp jitted-1-1.so later; mv later jitted-1-1.so");
    assert_string_equal(format_sample_counts("perf.data", "function"), "jitted=1");
}

TEST(test_searches_end_and_need_few_descriptors)
{
    run_checked(BUILD "-o app");
    record_all_code("app", WITH_BUILD_ID, 1, "perf.data");
    run_checked(
        "mkdir -p bundle/{1..600} bundle/last; touch bundle/{1..600}/elf; cp app bundle/last/elf; tar cf b.tar "
        "bundle/{1..600} bundle/last;"
        "mkdir chain{0..60}; for i in {0..59}; do for link in a b; do ln -s ../chain$((i + 1)) chain$i/$link; done;"
        "ln -s ../chain0 chain$i/back; done; mv app chain60");
    run_checked("ulimit -n 40; finalize -r r perf.data -search-dir b.tar -require-symbols 50");
    run_checked("timeout 20 finalize -force -r r perf.data -search-dir chain0 -require-symbols 50");
    expect_status(0, "b.tar could not be searched",
                  "truncate -s 9000 b.tar; finalize -force -r r perf.data -search-dir b.tar");
    for (int limit = 4; limit < 20; limit++) {
        // The loader's failure, the tool's, and the gate's.
        allow_status(127);
        allow_status(1);
        allow_status(3);
        struct command_result outcome =
            run_command("ulimit -n %d; finalize -force -r r perf.data -search-dir chain60 -require-symbols 50", limit);
        assert_true(outcome.status == 0 || strstr(outcome.err, "Too many open files") ||
                    strstr(outcome.err, "Error 24"));
        assert_not_contains(outcome.err, "not found");
    }
}

TEST(test_program_in_system_directory_is_user_code)
{
    PERF_DATA_BUILDER(builder, 0);
    MAP(&builder, .start = 0x1000, .size = 0x1000, .path = "/usr/lib/gone/server");
    MAP(&builder, .start = 0x2000, .size = 0x1000, .path = "/usr/lib/gone/libgone.so.1");
    SAMPLE(&builder, .ip = 0x2000, .callers = LIST(0x1010));
    perf_data_builder_save(&builder, "perf.data");
    assert_string_equal(csv_table_format_rows(run_csv_report("-call-stack-mode user-only -group-by module"), 1),
                        "server");
}

RUN_CASES(CASE(test_unreliable_build_id_is_cleared), CASE(test_copies_of_build_retain_their_names_and_share_file),
          CASE(test_kallsyms_is_validated_by_content), CASE(test_kernel_modules_are_named_from_each_source_in_order),
          CASE(test_each_process_gets_map_that_it_wrote), CASE(test_text_remapped_to_huge_pages_retains_its_file),
          CASE(test_file_that_perf_inject_made_is_used), CASE(test_searches_end_and_need_few_descriptors),
          CASE(test_program_in_system_directory_is_user_code), CASE(test_another_build_id_is_rejected_with_both_ids),
          CASE(test_inode_and_segments_verify_binary_without_build_id),
          CASE(test_binary_without_build_id_is_verified_by_inode_or_gets_linker_flag),
          CASE(test_binary_that_was_overwritten_is_used_only_if_its_build_id_matches),
          CASE(test_every_report_warns_about_unverified_binary), CASE(test_gap_in_kernel_list_yields_no_wrong_name),
          CASE(test_runtime_libraries_are_system_code_in_any_directory),
          CASE(test_without_build_id_only_same_code_improves_result), CASE(test_ambiguous_builds_are_rejected),
          CASE(test_resolving_again_improves_and_never_worsens),
          CASE(test_deleted_binary_retains_its_marker_and_is_found_by_its_name),
          CASE(test_replacement_of_deleted_binary_is_not_used), CASE(test_fifo_or_device_is_never_opened),
          CASE(test_kernel_symbols_apply_kaslr_offset_and_must_match),
          CASE(test_code_that_map_names_twice_remains_unnamed), CASE(test_symbols_that_simpleperf_embeds_are_used),
          CASE(test_damaged_debug_information_changes_no_total),
          CASE(test_worker_crash_or_hang_loses_only_module_dwarf))
