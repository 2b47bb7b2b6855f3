/* sources/json.h: JSON arrays of objects and JSON Lines, behind sources/source.h.
 *
 * Any object may bring a new column, so the whole file is parsed once, into records that are quick
 * to cut and read again. Numbers keep their text.
 */
#pragma once
#include "sources/source.h"

FY_MUST_USE fydb_status fy_json_open(fy_row_source *source);
/* The size of the whole records that cover the first size bytes. */
size_t fy_json_cut(fydb_slice records, size_t size);
FY_MUST_USE fydb_status fy_json_next(fy_records *records);

/* Whether text is one JSON array or object. */
bool fy_json_is_nested(fydb_slice text);
