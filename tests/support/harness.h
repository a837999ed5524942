// The fixture of every test: empty working and home directories, the tools on PATH, and an arena freed at teardown.
#pragma once

#include "base/array.h"
#include "base/strbuf.h"

#include <inttypes.h>
#include <setjmp.h>

// Version 2 renames assertions, and the systems that we build on have version 1.
#define CMOCKA_DISABLE_DEPRECATION_WARNINGS
#define CMOCKA_DISABLE_DEPRECTATION_WARNINGS // As 2.0.1 spells it.
#include <cmocka.h>

#define PROGRAMS SOURCE_DIR "/tests/support/programs/"
#define DRIVER_DIR SOURCE_DIR "/tests/support/drivers/"
#define FIXTURES SOURCE_DIR "/fixtures/"
#define RECORDINGS FIXTURES "recordings/"

#define TEST(name) static void name(void **)
#define CASE(name) cmocka_unit_test_setup_teardown(name, harness_set_up, harness_tear_down)
#define RUN_CASES(...)                                                            \
    int main(int argc, char **argv)                                               \
    {                                                                             \
        const struct CMUnitTest cases[] = {__VA_ARGS__};                          \
        return harness_run(cases, COUNT_OF(cases), argc > 1 ? argv[1] : nullptr); \
    }

// Runs the cases whose names match the glob `pattern`, or all if it is nullptr. Fails if no case matches.
int harness_run(const struct CMUnitTest *cases, size_t count, const char *pattern);
int harness_set_up(void **state);
int harness_tear_down(void **state);

struct command_result {
    int status;
    const char *out, *err;
};

// These take a command line for bash, which stops at the first failure, also within a pipeline. Wherever in it
// finalize, report or strace runs, the test fails if that ends with a status other than 0, the expected one and the
// allowed ones.
PRINTF_LIKE(1) struct command_result run_command(const char *format, ...);
// Fails the test unless the command succeeds. Returns its standard output without the final newline.
PRINTF_LIKE(1) const char *run_checked(const char *format, ...);
// Fails the test unless the command exits with `status`, and its standard error contains `expected_message`.
PRINTF_LIKE(3) struct command_result expect_status(int status, const char *expected_message, const char *format, ...);
// Allows a tool to exit with `status` in the next command. For a signal, `status` is 128 plus the signal number.
void allow_status(int status);

// These skip the test, and print the reason. If ALLOWED_SKIPS names a file, a reason that is not listed there fails the
// test.
void skip_unless(const char *command, const char *reason);
void require_program(const char *program);
void require_perf(void);
void require_strace(void);
void require_zstd_sections(void);

PRINTF_LIKE(1) const char *format_string(const char *format, ...);
void *allocate_zeroed(size_t size);
void write_bytes(const char *path, const void *bytes, size_t size);
void write_text(const char *path, const char *text);
// The buffer is freed when the test ends, and must not be appended to.
struct strbuf read_bytes(const char *path);
// Adds `seconds` to the mtime of `path`, so that a test need not sleep. The ctime and the birth time cannot be set.
void shift_modification_time(const char *path, int seconds);
size_t count_occurrences(const char *text, const char *substring);
void assert_contains(const char *text, const char *substring);
void assert_not_contains(const char *text, const char *substring);
void assert_near(double value, double expected, double tolerance);

// Returns a pseudorandom number in [0, limit). The generator is reseeded with a constant for each test.
uint64_t get_random_below(uint64_t limit);
