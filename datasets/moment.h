/* datasets/moment.h: dates, times and timestamps as ISO 8601, in the Gregorian calendar. */
#pragma once
#include "datasets/value.h"

/* A timestamp may be a date alone, may have a space for its T and may lack seconds. With an offset
 * it becomes UTC, so that one instant has one value. */
bool fy_moment_parse(fydb_type type, fydb_slice text, fydb_value *value);
fydb_slice fy_moment_text(const fydb_value *value, fy_short_text *room);
bool fy_moment_is_valid(const fydb_value *value);
