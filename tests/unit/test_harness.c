// Failure detection in the harness. Each case reruns this program on test_inner, which INNER_* variables control.
#include "tests/support/exit_status_shim/shim.h"
#include "tests/support/golden.h"

#define INNER BUILD_DIR "/tests/test_harness test_inner"

// Without INNER_* variables, as in the outer run, it only checks that a command's output is captured.
TEST(test_inner)
{
    const char *command = getenv("INNER_COMMAND"), *program = getenv("INNER_NEEDS"), *golden = getenv("INNER_GOLDEN");
    if (program)
        require_program(program);
    if (command)
        run_checked("%s", command);
    if (golden)
        assert_golden("harness/sample.txt", golden);
    assert_string_equal(run_checked("echo word"), "word");
}

static void assert_inner_fails(const char *settings, const char *expected_message)
{
    expect_status(1, expected_message, "%s " INNER " >&2", settings);
}

TEST(test_failure_anywhere_in_command_fails_test)
{
    static const char *const commands[] = {"false; true", "false | true", "x=$(false; true)"};
    run_checked("INNER_COMMAND=true " INNER);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_inner_fails(format_string("INNER_COMMAND='%s'", commands[i]), "expected status 0");
}

TEST(test_crash_that_shell_hides_fails_test)
{
    static const char *const tools[] = {"finalize", "report"};
    static const char *const forms[] = {"cat <(TOOL)", "TOOL || true",     "! TOOL",
                                        "TOOL & wait", "echo \"$(TOOL)\"", "sh -c \"TOOL; true\""};
    write_text("crash", "#!/bin/sh\nulimit -c 0; kill -SEGV $$\n");
    run_checked("chmod +x crash; mkdir bin; cp crash bin/finalize; cp crash bin/report");
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        for (size_t form = 0; form < COUNT_OF(forms); form++)
            assert_inner_fails(format_string("form='%s'; PATH=" SHIM_DIR
                                             ":$PWD/bin:$PATH INNER_COMMAND=${form/TOOL/%s}",
                                             forms[form], tools[i]),
                               format_string("%s ended with the unexpected status 139", tools[i]));
}

TEST(test_hidden_exit_status_fails_test)
{
    assert_inner_fails("INNER_COMMAND='report -no-such-option || true'", "report ended with the unexpected status 2");
}

TEST(test_skip_fails_unless_its_reason_is_listed)
{
    write_text("list", "# comment\n\nabsent-a is *\n");
    assert_contains(run_checked("unset ALLOWED_SKIPS; INNER_NEEDS=absent-b " INNER),
                    "skipped: absent-b is not installed");
    assert_contains(run_checked("ALLOWED_SKIPS=$PWD/list INNER_NEEDS=absent-a " INNER),
                    "skipped: absent-a is not installed");
    assert_inner_fails("ALLOWED_SKIPS=$PWD/list INNER_NEEDS=absent-b", "allows no skip");
}

TEST(test_running_no_case_is_failure)
{
    expect_status(1, "no case matches", INNER "_and_more");
}

TEST(test_golden_file_must_match_and_ci_may_not_update_it)
{
    run_checked("INNER_GOLDEN=sample " INNER);
    assert_inner_fails("UPDATE_GOLDEN= INNER_GOLDEN=other", "-sample\n+other\n");
    assert_inner_fails("CI=true UPDATE_GOLDEN=1 INNER_GOLDEN=sample", "UPDATE_GOLDEN is set in CI");
}

RUN_CASES(CASE(test_inner), CASE(test_failure_anywhere_in_command_fails_test),
          CASE(test_crash_that_shell_hides_fails_test), CASE(test_hidden_exit_status_fails_test),
          CASE(test_skip_fails_unless_its_reason_is_listed), CASE(test_running_no_case_is_failure),
          CASE(test_golden_file_must_match_and_ci_may_not_update_it))
