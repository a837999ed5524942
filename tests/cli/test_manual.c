// The manual's examples, and the installed product.
#include "tests/support/golden.h"
#include "tests/support/vtune_builder.h"

#include <glob.h>

#define MAIN_JOB(bin) "PATH=/usr/bin " bin "/report -r " RECORDINGS "demo.data -search-dir " RECORDINGS " -format csv"

// The files that the examples name.
static void set_up_examples(bool has_vtune_result)
{
    run_checked("rm -rf ./*; mkdir -p binaries src night/rank{0,1}; cp " RECORDINGS "demo binaries; cp " RECORDINGS
                "demo.cpp src; cp " RECORDINGS "demo.data perf.data;"
                "cp perf.data old.data; cp perf.data night/rank0; cp " RECORDINGS
                "killed/plain.data night/rank1/perf.data; cp -r " RECORDINGS "killed/threads.data killed;"
                "finalize -r r000 -search-dir binaries perf.data");
    if (has_vtune_result) {
        build_vtune_directory("r000ah");
        build_tb_file((struct tb_spec){6, "/gone/app"}, "r000ah/data.0/tbs1.tb6");
    }
    run_checked("mkdir -p ~/.debug/.build-id; id=$(readelf -n binaries/demo | awk '/Build ID/ {print $3}'); install -D "
                "binaries/demo ~/.debug/.build-id/${id:0:2}/${id:2}/elf");
}

// Blocks marked sh or sql are run here, and those marked console by test_guide.c. Those that need a cluster, a compiler
// or root are marked text.
TEST(test_examples_run)
{
    __attribute__((cleanup(globfree))) glob_t pages = {};
    size_t count = 0;
    require_program("sqlite3");
    assert_int_equal(glob(SOURCE_DIR "/{README,schema/README,docs/*}.md", GLOB_BRACE, nullptr, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        for (const char *position = read_bytes(pages.gl_pathv[i]).bytes; (position = strstr(position, "\n```s"));
             count++) {
            bool is_sql = string_starts_with(position, "\n```sql\n");
            const char *start = strchr(position + 1, '\n');
            position = strstr(start, "\n```\n");
            set_up_examples(memmem(start, (size_t)(position - start), "r000ah", 6));
            write_bytes("../example", start, (size_t)(position - start));
            if (memmem(start, (size_t)(position - start), "-strict", 7))
                allow_status(3);
            const char *out = run_checked(is_sql ? "sqlite3 -bail r000/result.db <../example" : "bash -e ../example");
            assert_true(!is_sql || *out);
        }
    }
    assert_true(count >= 10);
}

TEST(test_reference_has_every_option)
{
    const char *reference = read_bytes(SOURCE_DIR "/docs/commands.md").bytes;
    char *options =
        (char *)run_checked("{ finalize -help; report -help; } | sed -nE 's/^  (-., )?(-[a-z][a-z-]*).*/\\2/p'");
    for (const char *option; (option = strsep(&options, "\n"));)
        assert_contains(reference, format_string("`%s", option));
}

TEST(test_installation_can_be_moved)
{
    run_checked("cmake --install " BUILD_DIR " --prefix first; mv first moved");
    assert_contains(run_checked(MAIN_JOB("moved/bin")), "{lambda by_remainder@demo.cpp:");
    assert_golden(
        "manual/bash-completion.txt",
        run_checked(
            "source moved/share/bash-completion/completions/report; _afterprof report -gr report; echo ${COMPREPLY[*]};"
            "_afterprof report p -format; echo ${COMPREPLY[*]}; _afterprof report t -R; echo ${COMPREPLY[*]}"));
    require_program("zsh");
    assert_string_equal(
        run_checked("zsh -c 'compadd() { echo $@[2,-1] }; f() { . moved/share/zsh/vendor-completions/_afterprof "
                    "}; words=(finalize -log-format); CURRENT=3; f'"),
        "text json");
    require_program("man");
    struct command_result page = expect_status(0, "", "man --warnings -l moved/share/man/man1/finalize.1");
    assert_contains(page.out, "-search-dir DIR");
    assert_string_equal(page.err, "");
}

TEST(test_packages_contain_working_tools)
{
    require_program("dpkg-shlibdeps");
    run_checked("cpack --config " BUILD_DIR
                "/CPackConfig.cmake -B out; dpkg-deb -x out/*.deb deb; mkdir tar; tar xf out/*.tar.gz -C tar");
    assert_contains(run_checked("dpkg-deb -f out/*.deb Depends"), "libdw1");
    run_checked("cd deb/usr/share/doc/afterprof; cmp docs/guide.md " SOURCE_DIR
                "/docs/guide.md; diff -r examples " SOURCE_DIR "/examples");
    assert_string_equal(run_checked(MAIN_JOB("deb/usr/bin")), run_checked(MAIN_JOB("tar/*/bin")));
}

RUN_CASES(CASE(test_examples_run), CASE(test_reference_has_every_option), CASE(test_installation_can_be_moved),
          CASE(test_packages_contain_working_tools))
