/* datasets/revert.h: the parts of fydb_revert.
 *
 * One rule serves cells, rows and plain keys: what still is as the commit left it goes back to what
 * it was before; what already is so stays; anything else is a conflict.
 */
#pragma once
#include "datasets/update.h"

typedef struct {
    fy_update commit;
    fydb_time time;
    fydb_conflict_fn *visit;
    void *context;
    uint64_t conflicts;
} fy_revert;

FY_MUST_USE fydb_status fy_revert_conflict(fy_revert *revert, const fydb_conflict *conflict);
FY_MUST_USE fydb_status fy_revert_dataset(fy_revert *revert, const char *name);
