/* sources/spelling.h: the ordinary ways to write numbers, dates and times.
 *
 * Each is respelled as canonical text, which datasets/value.h then reads.
 */
#pragma once
#include "datasets/value.h"

typedef enum {
    FY_STYLE_PLAIN, /* canonical text only */
    FY_STYLE_POINT, /* 1,234.5 */
    FY_STYLE_COMMA, /* 1.234,5 */
    FY_STYLE_DAY_FIRST = FY_STYLE_POINT,
    FY_STYLE_MONTH_FIRST = FY_STYLE_COMMA,
    FY_STYLE_COUNT,
} fy_style;

/* What a number's spelling had. The first five often mean that it is no number at all. */
enum {
    FY_SPELLED_ZEROS = 1 << 0,    /* 007 */
    FY_SPELLED_CODE = 1 << 1,     /* 12E3 */
    FY_SPELLED_PLUS = 1 << 2,     /* +44 */
    FY_SPELLED_ACCOUNTS = 1 << 3, /* (12) or 12- */
    FY_SPELLED_SPACES = 1 << 4,   /* 123 456 789 */
    FY_SPELLED_MINUS = 1 << 5,
    FY_SPELLED_FRACTION = 1 << 6,
};

typedef struct {
    char text[128];
    size_t size;
    unsigned features;
} fy_respelled;

bool fy_respell_number(fydb_slice text, fy_style style, fy_respelled *result);
/* A date, a time, or a date and then a time. */
bool fy_respell_moment(fydb_slice text, fy_style style, fy_respelled *result);
