/* session/when.h: times and ages as people give them. Times are UTC unless they have an offset. */
#pragma once
#include "base/common.h"

/* ISO 8601, "now" (FYDB_LATEST) or "3 days ago". Anything else is FYDB_NOT_FOUND, without a
 * message: it may be a tag. */
FY_MUST_USE fydb_status fy_when_parse(const char *text, fydb_time *time);
/* The date, and any time after it, in the last part of a path. */
FY_MUST_USE fydb_status fy_when_from_name(const char *path, fydb_time *time);
/* Such as 90d or "12 hours". A month is 30 days and a year 365. */
bool fy_age_parse(fydb_slice text, int64_t *age_ns);
fydb_time fy_when_now(void);
