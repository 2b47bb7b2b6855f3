/* sources/format.h: the forms in which rows are read and written. */
#pragma once
#include "base/common.h"

typedef enum {
    FY_FORMAT_UNKNOWN,
    FY_FORMAT_CSV,
    FY_FORMAT_TSV,
    FY_FORMAT_JSON,
    FY_FORMAT_JSONL,
    FY_FORMAT_TABLE,    /* only written */
    FY_FORMAT_SAFE_CSV, /* only written */
} fy_format;

/* By its name or a usual file ending, in any case. NULL is unknown. */
fy_format fy_format_named(const char *name);
