/* journal/window.h: appends that are not synced. A system call costs several times more than all
 * else in a small commit, so a long streak of them goes through a mapping where that is safe.
 * Either way the bytes are the kernel's on return, and survive the process.
 */
#pragma once
#include "base/file.h"

/* Zeroed means closed. */
typedef struct {
    const fy_env *env;
    uint8_t *bytes;
    uint64_t start, end; /* of the mapping; without one, end says when to try again */
    size_t streak;
} fy_window;

/* The file is reserved up to reserved_end, and stays the same until the window is closed. */
FY_MUST_USE fydb_status fy_window_write(fy_window *window, const fy_file *file, fydb_slice bytes,
                                        uint64_t offset, uint64_t reserved_end);
/* Also ends the streak: a mapping dirties more than it writes, which would slow frequent syncs. */
void fy_window_close(fy_window *window);
