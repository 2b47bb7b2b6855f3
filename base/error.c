#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local char message[FY_ERROR_BYTES];

const char *fydb_error_message(void)
{
    return message;
}

const char *fydb_library_version(void)
{
    return FY_VERSION;
}

void fy_assert_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "fydb: bug: %s does not hold at %s:%d\n", condition, file, line);
    abort();
}

/* Formats aside, since the arguments and the cause may point into the message. */
FY_PRINTF(2, 0) static void compose(const char *cause, const char *format, va_list arguments)
{
    char text[FY_ERROR_BYTES];
    int length = vsnprintf(text, sizeof text, format, arguments);
    if (cause != NULL && length >= 0 && (size_t)length < sizeof text)
        snprintf(text + length, sizeof text - (size_t)length, ": %s", cause);
    memcpy(message, text, strlen(text) + 1);
}

void fy_error_set(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(NULL, format, arguments);
    va_end(arguments);
}

void fy_error_wrap(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(message, format, arguments);
    va_end(arguments);
}

void fy_error_set_errno(int errno_value, const char *format, ...)
{
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    compose(strerror_r(errno_value, cause, sizeof cause), format, arguments);
    va_end(arguments);
}

fydb_status fy_status_of_errno(int errno_value)
{
    switch (errno_value) {
    case ENOSPC:
    case EDQUOT:
        return FYDB_FULL;
    case ENOMEM:
    case EMFILE:
    case ENFILE:
        return FYDB_NO_MEMORY;
    case ENOENT:
        return FYDB_NOT_FOUND;
    default:
        return FYDB_IO;
    }
}

void fy_error_save(fy_error *error, fydb_status status)
{
    error->status = status;
    memcpy(error->message, message, sizeof message);
}

fydb_status fy_error_raise(const fy_error *error)
{
    memcpy(message, error->message, sizeof message);
    return error->status;
}
