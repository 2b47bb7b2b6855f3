/* datasets/name.h: what may be a name, and when two column names are the same. */
#pragma once
#include "datasets/value.h"

/* Refuses a name that is empty, longer than limit, or not UTF-8. what goes into the message. */
FY_MUST_USE fydb_status fy_name_check(const char *what, const char *name, size_t limit);

/* Equal for names that differ only in case or in Unicode's ways to spell one letter. */
uint64_t fy_name_hash(fydb_slice name);

/* The size of the longest start of text that is UTF-8. */
size_t fy_utf8_prefix(fydb_slice text);
