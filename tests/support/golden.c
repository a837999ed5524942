#include "tests/support/golden.h"

#include "base/os/file.h"

static bool is_env_set_to(const char *variable, const char *value)
{
    const char *actual = getenv(variable);
    return actual && string_equals(actual, value);
}

void assert_golden(const char *name, const char *text)
{
    const char *path = format_string(SOURCE_DIR "/tests/golden/%s", name), *actual = format_string("%s\n", text);
    if (is_env_set_to("UPDATE_GOLDEN", "1")) {
        if (is_env_set_to("CI", "true"))
            fail_msg("UPDATE_GOLDEN is set in CI, where it would let every comparison pass");
        run_checked("mkdir -p \"$(dirname '%s')\"", path);
        write_text(path, actual);
    }
    if (file_exists(path) && string_equals(read_bytes(path).bytes, actual))
        return;
    write_text("../actual", actual);
    fail_msg("the output is not that in %s; if it is right, run the test with UPDATE_GOLDEN=1\n%s", path,
             run_command("diff -uN '%s' ../actual", path).out);
}
