// Expected output, kept in files under tests/golden. With UPDATE_GOLDEN=1, the tests write those files instead.
#pragma once

#include "tests/support/harness.h"

// `name` is a path under tests/golden. The file contains `text` and the final newline that run_checked strips.
void assert_golden(const char *name, const char *text);
