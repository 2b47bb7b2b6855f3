/* datasets/scratch.h: short-lived bytes that do not move. Zeroed means empty. */
#pragma once
#include "base/buffer.h"

typedef struct fy_scratch_block fy_scratch_block;

typedef struct {
    fy_scratch_block *newest;
    size_t used;
} fy_scratch;

/* Unaligned. NULL, with the message set, when memory runs out. */
FY_MUST_USE void *fy_scratch_take(fy_scratch *scratch, size_t size);
FY_MUST_USE fydb_status fy_scratch_copy(fy_scratch *scratch, fydb_slice bytes, fydb_slice *copy);
/* A copy with a terminating zero. */
FY_MUST_USE char *fy_scratch_string(fy_scratch *scratch, fydb_slice text);

/* Ends the life of all that was taken, and keeps the largest block for reuse. */
void fy_scratch_reset(fy_scratch *scratch);
void fy_scratch_free(fy_scratch *scratch);
