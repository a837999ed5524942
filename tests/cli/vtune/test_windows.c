// Windows modules: finding images and their PDB files, and naming their code.
#include "base/os/pe_file.h"
#include "tests/support/csv_table.h"
#include "tests/support/vtune_builder.h"

#define SOURCE PROGRAMS "windows.cpp"
#define RECORDED "C:\\Program Files\\Shop\\App.exe"
#define LINK "lld-link /entry:start /subsystem:console /nodefaultlib /Brepro '/pdbaltpath:D:\\out\\App.pdb' "

static const char *const machines[] = {"x86_64", "i686"};

static void require_llvm(void)
{
    static const char *const programs[] = {"clang", "lld-link", "llvm-symbolizer", "llvm-pdbutil", "llvm-undname"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        require_program(programs[i]);
}

// Makes app.exe and app.pdb in `directory`.
static void build_with_pdb(const char *directory, const char *machine, const char *options)
{
    require_llvm();
    run_checked("mkdir -p %s; clang --target=%s-pc-windows-msvc -O2 %s -c " SOURCE " -o app.obj;" LINK
                "/debug app.obj /out:%s/app.exe",
                directory, machine, options, directory);
}

// Makes the result "v", with one sample at each byte of the image's code, and gives the image's key.
static const char *sample_every_byte(const char *image_path)
{
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    const struct elf_file *file = pe_file_probe(image_path, &strings);
    assert_non_null(file);
    const struct pe_file *image = pe_file_downcast(file);
    const struct elf_segment *code = file->segments;
    run_checked("rm -rf v r");
    build_vtune_directory("v");
    // The builder puts the first and the last sample elsewhere.
    struct tb_spec spec = {7, RECORDED, .length = image->image_size, .sample_count = code->file_size + 2};
    struct tb_image built_file = build_tb_file(spec, "v/data.0/sep1.tb7");
    for (uint64_t i = 0; i < code->file_size; i++) {
        uint64_t ip = TB_LOAD_ADDRESS + code->address - image->base + i;
        for (size_t byte = 0; byte < sizeof ip; byte++)
            built_file.file.bytes[built_file.samples_start + (i + 1) * built_file.sample_size + 8 + byte] =
                (char)(ip >> 8 * byte);
    }
    write_bytes("v/data.0/sep1.tb7", built_file.file.bytes, built_file.file.length);
    return format_string("%s", image->pdb.key);
}

static struct csv_table list_function_names(const char *options)
{
    return run_csv_report("-r r -R hw-events -show-as samples -filter module=App.exe -group-by function %s", options);
}

// In order, without the row of what has no name.
static const char *list_full_names(const char *options)
{
    struct csv_table csv = list_function_names(options);
    SCOPED(array) string_list names = {};
    for (size_t row = 0; row < csv.row_count; row++)
        if (*csv_table_get_cell(csv, row, "Function") != '[')
            ARRAY_PUSH(&names, csv_table_get_cell(csv, row, "Function (Full)"));
    ARRAY_SORT(&names, string_compare_indirect);
    const char *joined = "";
    ARRAY_EACH(name, &names)
        joined = format_string("%s%s%s", joined, *joined ? "; " : "", *name);
    return joined;
}

static const char *find_function_by_address(uint64_t address)
{
    struct csv_table csv =
        run_csv_report("-r r -R hw-events -filter module=App.exe -group-by address,function -inline-mode off");
    return csv_table_find_cell(csv, format_string("0x%" PRIx64, address), "Function");
}

static uint64_t get_function_start(const char *function)
{
    return strtoull(csv_table_find_cell(list_function_names(""), function, "Start Address"), nullptr, 16);
}

static const char *get_source_line(const char *comment)
{
    return run_checked("grep -n '// %s$' " SOURCE " | cut -d: -f1", comment);
}

static void assert_has_lines(void)
{
    const char *lines = run_checked("report -r r -R hw-events -group-by function,source-file,source-line -format csv");
    assert_contains(lines, format_string("\nhidden,windows.cpp,%s,", get_source_line("in hidden")));
    assert_contains(lines, format_string("\nshop::Box<int>::twice,windows.cpp,%s,", get_source_line("in twice")));
    lines = run_checked("report -r r -R hw-events -group-by function,source-line -inline-mode off -format csv");
    assert_contains(lines, format_string("\nshop::Box<int>::get,windows.cpp,%s,", get_source_line("calls twice")));
    assert_not_contains(lines, "twice");
}

TEST(test_pdb_yields_functions_inlined_calls_and_lines)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        build_with_pdb("bin", machines[i], "-g -gcodeview");
        sample_every_byte("bin/app.exe");
        expect_status(0, "It is unverified", "finalize -r r v -search-dir bin");
        assert_string_equal(list_full_names(""), "decorated(int); exported; hidden; shop::Box<int>::get(char *); "
                                                 "shop::Box<int>::get(int); shop::Box<int>::twice; start; unexported");
        assert_has_lines();
        assert_contains(run_checked("report -r r -R modules -format csv"), "bin/app.pdb");
    }
}

TEST(test_static_function_in_pdb_has_its_true_start)
{
    build_with_pdb("bin", "i686", "-g -gcodeview");
    sample_every_byte("bin/app.exe");
    run_checked("finalize -r r v -search-dir bin");
    uint64_t start = get_function_start("unexported");
    assert_string_not_equal(find_function_by_address(start - 1), "unexported");
    run_checked("rm -r r");
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    uint32_t size = pe_file_downcast(pe_file_probe("bin/app.exe", &strings))->image_size;
    build_tb_file((struct tb_spec){7, RECORDED, .length = size, .ip = start + 11}, "v/data.0/sep1.tb7");
    run_checked("finalize -r r v -search-dir bin");
    assert_int_equal(get_function_start("unexported"), start);
}

TEST(test_symbol_does_not_name_static_function_after_it)
{
    static const char *const search_paths[] = {"bin", "bin/app.exe"};
    static const char *const expected_messages[] = {"has only public symbols",
                                                    "Only its exported functions have names"};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        build_with_pdb("full", machines[i], "-g -gcodeview");
        sample_every_byte("full/app.exe");
        run_checked("finalize -r r v -search-dir full");
        uint64_t hidden = get_function_start("hidden"), unexported = get_function_start("unexported"),
                 exported = get_function_start("exported");
        uint64_t decorated = get_function_start("decorated");
        build_with_pdb("bin", machines[i], "");
        for (size_t k = 0; k < COUNT_OF(search_paths); k++) {
            sample_every_byte("bin/app.exe");
            expect_status(0, expected_messages[k], "finalize -r r v -search-dir %s", search_paths[k]);
            assert_string_equal(find_function_by_address(exported + 4), "exported");
            assert_string_equal(find_function_by_address(decorated + 4), "decorated");
            assert_int_equal(*find_function_by_address(hidden + 4), '[');
            assert_string_equal(find_function_by_address(unexported + 4),
                                i ? find_function_by_address(hidden) : format_string("func@0x%" PRIx64, unexported));
            assert_int_equal(csv_table_count_rows(list_function_names(""), "shop::Box<int>::get"), k ? 0 : 2);
            run_checked("rm -f bin/app.pdb");
        }
    }
}

TEST(test_pdb_of_another_build_or_age_is_not_used)
{
    build_with_pdb("other", "x86_64", "-g -gcodeview -Dhidden=wrong");
    build_with_pdb("bin", "x86_64", "-g -gcodeview");
    sample_every_byte("bin/app.exe");
    run_checked("mkdir right; mv bin/app.pdb right; cp other/app.pdb bin/App.pdb");
    expect_status(0, "bin/App.pdb is of another build", "finalize -r r v -search-dir bin");
    assert_not_contains(list_full_names(""), "wrong");
    run_checked("finalize -r r -search-dir bin -search-dir right");
    assert_contains(list_full_names(""), "hidden");
    struct strbuf image = read_bytes("bin/app.exe");
    char *record = memmem(image.bytes, image.length, "RSDS", 4);
    record[4 + PE_GUID_SIZE]++;
    write_bytes("right/app.exe", image.bytes, image.length);
    expect_status(0, "right/app.pdb is of another build", "rm -r r; finalize -r r v -search-dir right");
    assert_not_contains(list_full_names(""), "hidden");
    expect_status(0, "right/app.pdb cannot be read",
                  "rm -r r; truncate -s 5000 right/app.pdb; finalize -r r v -search-dir right");
    assert_contains(list_full_names(""), "exported");
}

TEST(test_image_is_verified_by_size_and_ambiguous_matches_are_rejected)
{
    build_with_pdb("all/a", "x86_64", "-g -gcodeview");
    build_with_pdb("all/b", "x86_64", "-g -gcodeview -Dhidden=wrong");
    sample_every_byte("all/a/app.exe");
    expect_status(0, "are different builds that both fit", "finalize -r r v -search-dir all");
    assert_string_equal(list_full_names(""), "");
    run_checked("mv all/a all/SHOP; finalize -r r -search-dir all");
    assert_contains(list_full_names(""), "hidden");
    build_tb_file((struct tb_spec){7, RECORDED, .length = 1 << 20}, "v/data.0/sep1.tb7");
    expect_status(0, "but the recording has 0x100000", "rm -r r; finalize -r r v -search-dir all");
    expect_status(0, "is not a PE image", "rm -r r; echo text > APP.exe; finalize -r r v -search-dir APP.exe");
    expect_status(0, "is cut short",
                  "rm -r r; head -c 1100 all/b/app.exe > APP.exe; finalize -r r v -search-dir APP.exe");
}

TEST(test_sysroot_and_symbol_store_search_is_case_insensitive)
{
    build_with_pdb("bin", "i686", "-g -gcodeview");
    const char *key = sample_every_byte("bin/app.exe");
    run_checked("mkdir -p 'root/c/program files/SHOP' store/app.pdb/{0A1,%s}; mv bin/app.exe 'root/c/program "
                "files/SHOP/APP.EXE';"
                "mv bin/app.pdb store/app.pdb/%s; echo other > store/app.pdb/0A1/app.pdb",
                key, key);
    expect_status(0, format_string("a symbol store with App.pdb/%s", key), "finalize -r r v -sysroot root");
    run_checked("finalize -r r -sysroot root/c -search-dir store");
    assert_has_lines();
    run_checked("rm -r r; mv store/app.pdb root; finalize -r r v -sysroot root");
    assert_has_lines();
}

TEST(test_archive_is_enough_to_resolve_later)
{
    build_with_pdb("bin", "x86_64", "-g -gcodeview");
    sample_every_byte("bin/app.exe");
    run_checked("finalize -r r v -search-dir bin -archive -finalization-mode deferred; rm -r bin v");
    assert_string_equal(list_full_names(""), "");
    run_checked("finalize -r r");
    assert_has_lines();
}

TEST(test_missing_or_failing_tool_loses_only_pdb)
{
    build_with_pdb("bin", "x86_64", "-g -gcodeview");
    sample_every_byte("bin/app.exe");
    expect_status(0, "needs llvm-symbolizer, which was not found. Install LLVM",
                  "PATH=/nowhere " BUILD_DIR "/bin/finalize -r r v -search-dir bin");
    assert_contains(list_full_names(""), "exported");
    static const char *const failures[][2] = {{"kill -SEGV $$", "llvm-symbolizer crashed"},
                                              {"echo nonsense", "llvm-symbolizer gave a garbled answer"},
                                              {"exec sleep 60", "took more than 2 s"},
                                              {"exec tail /dev/zero", "llvm-symbolizer needed more than 50 MiB"}};
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        write_text("llvm-symbolizer", format_string("#!/bin/sh\n%s\n", failures[i][0]));
        expect_status(0, failures[i][1],
                      "rm -r r; chmod +x llvm-symbolizer;"
                      "PATH=$PWD:$PATH finalize -r r v -search-dir bin -symbol-timeout 2 -symbol-memory 50");
        assert_contains(list_full_names(""), "decorated(int)");
    }
}

TEST(test_thunk_of_incremental_link_counts_for_its_target)
{
    build_with_pdb("bin", "i686", "-g -gcodeview");
    write_text("thunks.s", ".fill 5, 1, 0xcc\njmp _start\njmp \"_exported@4\"\n");
    run_checked("clang --target=i686-pc-windows-msvc -c thunks.s -o thunks.obj;" LINK
                "/debug /safeseh:no thunks.obj app.obj /out:bin/app.exe");
    sample_every_byte("bin/app.exe");
    run_checked("finalize -r r v -search-dir bin");
    assert_string_equal(find_function_by_address(0x401005), "start");
    assert_string_equal(find_function_by_address(0x40100a), "exported");
}

TEST(test_mingw_yields_dwarf_debug_file_or_symbols)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        const char *prefix = format_string("%s-w64-mingw32", machines[i]);
        require_program(format_string("%s-g++", prefix));
        run_checked("rm -rf bin; mkdir bin; %s-g++ -O2 -g -fno-ipa-sra -nostdlib -e %s " SOURCE " -o bin/app.exe",
                    prefix, i ? "_start" : "start");
        sample_every_byte("bin/app.exe");
        run_checked("finalize -r r v -search-dir bin");
        assert_has_lines();
        run_checked("cd bin; %s-objcopy --only-keep-debug app.exe app.debug;"
                    "%s-objcopy --strip-debug --add-gnu-debuglink=app.debug app.exe",
                    prefix, prefix);
        sample_every_byte("bin/app.exe");
        run_checked("finalize -r r v -search-dir bin");
        assert_has_lines();
        expect_status(0, "debug file of another build",
                      "rm -r r; echo >> bin/app.debug; finalize -r r v -search-dir bin");
        assert_string_equal(list_full_names(""), "decorated(int); exported; hidden(int); shop::Box<int>::get(char*); "
                                                 "shop::Box<int>::get(int); start; unexported(int)");
    }
}

TEST(test_source_is_found_for_windows_path)
{
    require_llvm();
    run_checked("mkdir -p bin text/Src text/old; cp " SOURCE " text/Src/Shop.cpp; echo wrong > text/old/shop.cpp");
    run_checked("cp " SOURCE
                " shop.cpp; clang --target=x86_64-pc-windows-msvc -O2 -g -gcodeview -c shop.cpp -o app.obj "
                "'-fdebug-compilation-dir=c:\\work\\src';" LINK "/debug app.obj /out:bin/app.exe");
    sample_every_byte("bin/app.exe");
    run_checked("finalize -r r v -search-dir bin");
    assert_string_equal(csv_table_find_cell(list_function_names(""), "hidden", "Source File"), "shop.cpp");
    assert_contains(run_checked("report -r r -R hw-events -source-object function=hidden -source-search-dir text"),
                    "// in hidden");
}

TEST(test_instructions_of_image_are_shown)
{
    build_with_pdb("bin", "i686", "-g -gcodeview");
    sample_every_byte("bin/app.exe");
    run_checked("finalize -r r v -search-dir bin");
    assert_contains(run_checked("report -r r -R hw-events -source-object function=exported -group-by address"),
                    "ret 0x");
}

TEST(test_loops_are_found_in_image)
{
    require_llvm();
    write_text("rest.c", "volatile long sink; int _fltused; void step(long n) {} void rare(long n) {} void abort(void) "
                         "{} void start(void) {}");
    run_checked("clang --target=x86_64-pc-windows-msvc -O1 -g -gcodeview -c " PROGRAMS "loops.c rest.c; mkdir bin;" LINK
                "/debug loops.o rest.o /out:bin/app.exe");
    sample_every_byte("bin/app.exe");
    const char *stacks =
        run_checked("report -r v -from-raw -search-dir bin -loop-mode loop-and-function -format folded");
    assert_contains(stacks, "holder;[Loop at line 26 in holder];drain;[Loop at line 20 in drain] ");
    assert_contains(stacks, "switches;[Loop at line 38 in switches] ");
    assert_contains(stacks, "add_up;[Loop at line 76 in add_up] "); // A leaf, which .pdata does not list.
}

RUN_CASES(CASE(test_loops_are_found_in_image), CASE(test_instructions_of_image_are_shown),
          CASE(test_pdb_yields_functions_inlined_calls_and_lines), CASE(test_static_function_in_pdb_has_its_true_start),
          CASE(test_symbol_does_not_name_static_function_after_it), CASE(test_pdb_of_another_build_or_age_is_not_used),
          CASE(test_image_is_verified_by_size_and_ambiguous_matches_are_rejected),
          CASE(test_sysroot_and_symbol_store_search_is_case_insensitive), CASE(test_archive_is_enough_to_resolve_later),
          CASE(test_missing_or_failing_tool_loses_only_pdb), CASE(test_thunk_of_incremental_link_counts_for_its_target),
          CASE(test_mingw_yields_dwarf_debug_file_or_symbols), CASE(test_source_is_found_for_windows_path))
