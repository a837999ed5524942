#include "base/error.h"

#include "base/strbuf.h"

#include <errno.h>

[[nodiscard]] static struct error *error_create(enum exit_status status, const char *cause, const char *format,
                                                va_list arguments)
{
    struct strbuf message = {};
    strbuf_vappendf(&message, format, arguments);
    if (cause)
        strbuf_appendf(&message, ": %s", cause);
    struct error *err = NEW(struct error);
    err->message = strbuf_detach(&message);
    err->status = status;
    return err;
}

struct error *error_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *err = error_create(EXIT_FAILED, nullptr, format, arguments);
    va_end(arguments);
    return err;
}

struct error *error_new_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *err = error_create(EXIT_USAGE, nullptr, format, arguments);
    va_end(arguments);
    return err;
}

struct error *error_new_errno(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int cause = errno;
    struct error *err = error_create(EXIT_FAILED, strerror(cause), format, arguments);
    err->cause = cause;
    va_end(arguments);
    return err;
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *err = error_create(cause->status, cause->message, format, arguments);
    va_end(arguments);
    err->cause = cause->cause;
    error_destroy(cause);
    return err;
}

bool error_is_resource_exhaustion(const struct error *err)
{
    static const int causes[] = {EMFILE, ENFILE, ENOMEM, ENOSPC, EDQUOT, EFBIG};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (err->cause == causes[i])
            return true;
    return false;
}

void error_destroy(struct error *err)
{
    if (err)
        free(err->message);
    free(err);
}
