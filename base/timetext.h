/* base/timetext.h: commit times as text. */
#pragma once
#include "base/common.h"

typedef struct {
    char text[40];
} fy_time_text;

/* ISO 8601 in UTC with nine decimals, as in 2021-03-04T12:00:00.000000000Z. */
fy_time_text fy_time_format(fydb_time time);
