/* datasets/iterate.h: loops over the engine's iterators and lookups. */
#pragma once
#include "base/common.h"

/* Whether an iterator's step gave an item. Its failure, but not its end, goes to status:
 *     while (status == FYDB_OK && fy_more(fydb_cursor_next(cursor, &key, &value), &status)) */
FY_INLINE bool fy_more(fydb_status step, fydb_status *status)
{
    *status = step == FYDB_END ? FYDB_OK : step;
    return step == FYDB_OK;
}

/* Whether a lookup found something. Its failure, but not an absence, goes to status. */
FY_INLINE bool fy_found(fydb_status lookup, fydb_status *status)
{
    *status = lookup == FYDB_NOT_FOUND ? FYDB_OK : lookup;
    return lookup == FYDB_OK;
}
