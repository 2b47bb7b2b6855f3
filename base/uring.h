/* base/uring.h: a write and its sync in one io_uring submission.
 *
 * Threading: any thread. The process has one ring; a caller that finds it in use, denied by the
 *            kernel or inherited across a fork gets ENOSYS and makes the plain calls instead.
 */
#pragma once
#include "base/common.h"

/* As fy_env's write_synced. */
int fy_uring_write_synced(int file, fydb_slice bytes, uint64_t offset, size_t *done);
