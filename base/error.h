// Failures as returned values. nullptr means success; whoever receives an error owns it.
#pragma once

#include "base/memory.h"

enum exit_status { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_GATE = 3 };

struct error {
    char *message;
    enum exit_status status;
    int cause;        // An errno, or 0.
    bool is_reported; // A child process has already printed the message.
};

#define MAKES_ERROR [[nodiscard, gnu::returns_nonnull]]

MAKES_ERROR PRINTF_LIKE(1) struct error *error_new(const char *format, ...);
MAKES_ERROR PRINTF_LIKE(1) struct error *error_new_usage(const char *format, ...);
// Appends the text of the current errno.
MAKES_ERROR PRINTF_LIKE(1) struct error *error_new_errno(const char *format, ...);
// Puts context in front of `cause`, and returns it.
MAKES_ERROR PRINTF_LIKE(2) struct error *error_wrap(struct error *cause, const char *format, ...);
// Whether the cause is a lack of descriptors, memory or disk space, so that a retry may succeed.
bool error_is_resource_exhaustion(const struct error *err);
void error_destroy(struct error *err);
DEFINE_SCOPED(error)

// Returns from the calling function if the expression gives an error.
#define TRY(expression)                           \
    do {                                          \
        struct error *try_failure = (expression); \
        if (try_failure)                          \
            return try_failure;                   \
    } while (0)
