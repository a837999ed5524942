// Each way to package debug information, and each search location.
#include "tests/support/csv_table.h"
#include "tests/support/program.h"

#define SPIN_SOURCE " -O1 " PROGRAMS "spin.c -o app"
#define SPIN " -Wl,--build-id" SPIN_SOURCE
#define SPIN_WITHOUT_ID " -Wl,--build-id=none" SPIN_SOURCE
#define SPLIT_OFF "gcc -g" SPIN "; objcopy --only-keep-debug app app.debug; strip app; "
#define ID "id=$(readelf -n app | awk '/Build ID/ {print $3}'); "

// Builds and records the program, and then does `post_build_command`.
static void prepare_inputs(const char *build, const char *post_build_command, enum identity_kind identity)
{
    run_checked("rm -rf ./* ~/.debug ~/.cache; %s", build);
    record_all_code("app", identity, strstr(build, "-static") ? 7 : 1, "perf.data");
    run_checked("%s", post_build_command);
}

static void assert_inlined_is_named(const char *options)
{
    run_checked("finalize -force -r r perf.data %s", options);
    struct csv_table csv = run_csv_report("-r r");
    assert_string_equal(csv_table_find_cell(csv, "inlined", "Source File"), "spin.c");
    assert_string_equal(csv_table_find_cell(csv, "hot", "Source File"), "spin.c");
}

// What the archive holds must be enough without anything else.
static void check_debug_info(const char *build, const char *post_build_command, const char *options)
{
    prepare_inputs(build, post_build_command, strstr(build, "build-id=none") ? NO_IDENTITY : WITH_BUILD_ID);
    assert_inlined_is_named(options);
    run_checked(
        "finalize -r .kept -force -archive -finalization-mode deferred perf.data %s; rm -rf ./* ~/.debug ~/.cache; mv "
        ".kept moved; finalize -r moved",
        options);
    assert_string_equal(csv_table_find_cell(run_csv_report("-r moved"), "inlined", "Module"), "app");
}

TEST(test_each_dwarf_version_and_link_mode_resolves)
{
    static const char *const options[] = {"-gdwarf-2",  "-gdwarf-3",  "-gdwarf-4", "-gdwarf-5",      "-g -flto",
                                          "-g -static", "-g -no-pie", "-g -gz",    "-g -gz=zlib-gnu"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        check_debug_info(format_string("gcc %s" SPIN, options[i]), "", "");
    check_debug_info("gcc -g" SPIN_WITHOUT_ID, "", "");
    check_debug_info("gcc -g -gsplit-dwarf" SPIN_WITHOUT_ID, "", "");
    check_debug_info("gcc -gdwarf-5 -gdwarf64" SPIN, "", "");
    require_zstd_sections();
    check_debug_info("gcc -g" SPIN, "objcopy --compress-debug-sections=zstd app", "");
}

TEST(test_clang_and_lld_output_resolves)
{
    require_program("clang");
    require_program("clang-22");
    require_program("ld.lld");
    check_debug_info("clang -g -fuse-ld=lld -Wl,--build-id=fast" SPIN_SOURCE, "", "");
    check_debug_info("clang -g -fuse-ld=lld -flto=thin" SPIN_WITHOUT_ID, "", "");
    check_debug_info("clang -gline-tables-only" SPIN, "", "");
    check_debug_info("clang -g -gsplit-dwarf -c -O1 " PROGRAMS "spin.c; clang -Wl,--build-id spin.o -o app", "", "");
    check_debug_info("clang-22 -g" SPIN, "", "");
    check_debug_info("clang-22 -gline-tables-only" SPIN_WITHOUT_ID, "", "");
}

TEST(test_debug_files_are_found_in_each_location)
{
    check_debug_info(SPLIT_OFF "objcopy --add-gnu-debuglink=app.debug app",
                     "mkdir .debug; mv app.debug .debug; ln -s .debug visible", "");
    run_checked("rm -r .debug");
    check_debug_info("gcc -g" SPIN_WITHOUT_ID
                     "; objcopy --only-keep-debug app d; strip app; objcopy --add-gnu-debuglink=d app",
                     "", "");
    check_debug_info(
        SPLIT_OFF, "mkdir -p 'ça va/x'; ln -s .. 'ça va/x/loop'; mv app.debug 'ça va/x/renamed'; mv app 'ça va/other'",
        "-search-dir 'all:r=ça va'");
    check_debug_info(SPLIT_OFF, "mkdir only; mv app.debug only; rm app", "-search-dir only");
    check_debug_info(
        SPLIT_OFF,
        ID "d=root/usr/lib/debug/.build-id/${id:0:2}; mkdir -p $d root$PWD; mv app.debug $d/${id:2}.debug; mv app "
           "root$PWD",
        "-sysroot root");
    check_debug_info(
        SPLIT_OFF, ID "d=~/.cache/debuginfod_client/$id; mkdir -p $d; mv app.debug $d/debuginfo; mv app $d/executable",
        "");
    check_debug_info("gcc -g" SPIN, ID "d=~/.debug/.build-id/${id:0:2}/${id:2}; mkdir -p $d; mv app $d/elf", "");
}

static void assert_lines_only(const char *expected_message)
{
    expect_status(0, expected_message, "finalize -force -r r perf.data");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r r"), "inlined"), 0);
    assert_contains(format_sample_counts("r", "function,source-line"), "hot=spin.c=14=");
}

TEST(test_dwz_alternate_file_resolves)
{
    const char *build = "gcc -g" SPIN "; cp app twin; dwz -m common.debug app twin";
    require_program("dwz");
    check_debug_info(build, "", "");
    check_debug_info(build, "mkdir away; mv common.debug away/renamed", "-search-dir away");
    prepare_inputs(build, "g++ -g " RECORDINGS "demo.cpp -o x; cp x y; dwz -m common.debug x y", WITH_BUILD_ID);
    assert_lines_only("common.debug (build id");
}

TEST(test_split_dwarf_resolves)
{
    const char *build = "gcc -gdwarf-4 -gsplit-dwarf -c -O1 " PROGRAMS "spin.c; gcc -Wl,--build-id spin.o -o app";
    check_debug_info(build, "", "");
    check_debug_info("gcc -gdwarf-5 -gsplit-dwarf" SPIN, "mkdir away; mv *.dwo away", "-search-dir away");
    prepare_inputs(build, "rm spin.dwo; mkfifo spin.dwo", WITH_BUILD_ID);
    assert_lines_only("spin.dwo is not a regular file");
    run_checked("rm spin.dwo");
    assert_lines_only("spin.dwo was not found");
    require_program("dwp");
    prepare_inputs(build, "dwp -e app; rm spin.dwo", WITH_BUILD_ID);
    assert_inlined_is_named("");
}

TEST(test_unusable_frame_entry_loses_only_its_own_bounds)
{
    prepare_inputs("gcc" SPIN, "cp app full; strip app", WITH_BUILD_ID);
    // The version of the first common entry, which serves the start-up code alone.
    run_checked("printf '\\11' | dd of=app bs=1 conv=notrunc "
                "seek=$((0x$(objdump -h app | awk '$2 == \".eh_frame\" {print $6}') + 8)); finalize -r r perf.data");
    uint64_t hot = program_get_symbol_address((struct program){.path = "full"}, "hot");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r r"), format_string("func@0x%" PRIx64, hot)), 1);
}

TEST(test_stripped_code_has_bounds_stubs_and_perhaps_mini_debug_info)
{
    prepare_inputs("gcc -fcf-protection=none" SPIN, "cp app full; strip app", WITH_BUILD_ID);
    uint64_t hot = program_get_symbol_address((struct program){.path = "full"}, "hot");
    expect_status(0, "It is stripped", "finalize -r r perf.data");
    struct csv_table csv = run_csv_report("-r r");
    assert_string_equal(csv_table_find_cell(csv, format_string("func@0x%" PRIx64, hot), "Start Address"),
                        format_string("0x%" PRIx64, hot));
    assert_int_equal(strtoull(csv_table_find_cell(csv, "clock@plt", "Start Address"), nullptr, 16),
                     strtoull(run_checked("objdump -d full | grep '<clock@plt>:'"), nullptr, 16));
    require_program("xz");
    run_checked("objcopy --only-keep-debug full mini; xz mini; objcopy --add-section .gnu_debugdata=mini.xz app; "
                "finalize -r r");
    assert_int_equal(csv_table_count_rows(run_csv_report("-r r"), "hot"), 1);
}

TEST(test_other_processors_have_names_and_stubs)
{
    static const char *const compilers[] = {"clang-22 -m32", "gcc -fcf-protection -Wl,-z,ibtplt",
                                            "aarch64-linux-gnu-gcc"};
    skip_unless("echo 'int main(){}' | clang-22 -m32 -xc - && command -v aarch64-linux-gnu-gcc",
                "the compilers for i386 and AArch64 are not installed");
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        prepare_inputs(format_string("%s -g" SPIN, compilers[i]), "", WITH_BUILD_ID);
        assert_inlined_is_named("");
        const char *stub = run_checked("%sobjdump -d app | grep '<clock@plt>:'", i == 2 ? "aarch64-linux-gnu-" : "");
        assert_int_equal(
            strtoull(csv_table_find_cell(run_csv_report("-r r"), "clock@plt", "Start Address"), nullptr, 16),
            strtoull(stub, nullptr, 16));
    }
    assert_contains(run_checked("report -r r -source-object function=hot -group-by address"), "ldr x");
}

RUN_CASES(CASE(test_each_dwarf_version_and_link_mode_resolves), CASE(test_clang_and_lld_output_resolves),
          CASE(test_debug_files_are_found_in_each_location), CASE(test_dwz_alternate_file_resolves),
          CASE(test_split_dwarf_resolves), CASE(test_unusable_frame_entry_loses_only_its_own_bounds),
          CASE(test_stripped_code_has_bounds_stubs_and_perhaps_mini_debug_info),
          CASE(test_other_processors_have_names_and_stubs))
