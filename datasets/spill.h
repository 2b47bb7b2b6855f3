/* datasets/spill.h: a nameless temporary file in $TMPDIR, or else in /var/tmp, which unlike /tmp is
 * seldom kept in memory. Nothing in it has to outlive the process, so it bypasses the environment.
 *
 * Zeroed means empty. Bytes stay in memory, and no file is made, until there are enough of them.
 */
#pragma once
#include "base/buffer.h"

typedef struct {
    bool has_file;
    int file;
    uint64_t size; /* with the pending bytes */
    fy_buffer pending;
} fy_spill;

FY_MUST_USE fydb_status fy_spill_append(fy_spill *spill, fydb_slice bytes);
/* Moves the pending bytes to the file. */
FY_MUST_USE fydb_status fy_spill_flush(fy_spill *spill);
/* Reads flushed bytes. */
FY_MUST_USE fydb_status fy_spill_read(const fy_spill *spill, uint64_t offset, void *data,
                                      size_t size);
void fy_spill_close(fy_spill *spill);
