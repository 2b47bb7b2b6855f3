/* base/error.h: the calling thread's failure message.
 *
 * A function that fails sets the message once; its callers add context. Cleanup code calls only
 * functions that cannot fail, so the first cause survives.
 */
#pragma once
#include "base/common.h"

#define FY_ERROR_BYTES 1024

/* A failure kept for another thread, or for later. */
typedef struct {
    fydb_status status;
    char message[FY_ERROR_BYTES];
} fy_error;

void fy_error_set(const char *format, ...) FY_PRINTF(1, 2) __attribute__((cold));
/* Puts "context: " before the message. */
void fy_error_wrap(const char *format, ...) FY_PRINTF(1, 2) __attribute__((cold));

/* Sets the message and gives status. A macro, so that static analysis sees the result. */
#define FY_FAIL(status, ...) (fy_error_set(__VA_ARGS__), (status))
#define FY_FAIL_MEMORY() FY_FAIL(FYDB_NO_MEMORY, "out of memory")

/* Sets the message to "context: <what errno_value means>". */
void fy_error_set_errno(int errno_value, const char *format, ...) FY_PRINTF(2, 3);
/* FYDB_FULL, FYDB_NO_MEMORY, FYDB_NOT_FOUND or FYDB_IO. */
fydb_status fy_status_of_errno(int errno_value);

void fy_error_save(fy_error *error, fydb_status status);
/* Makes a saved failure the calling thread's, and returns its status. */
fydb_status fy_error_raise(const fy_error *error);
