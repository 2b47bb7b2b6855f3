/* datasets/number.h: numbers as canonical text, whatever the locale. */
#pragma once
#include "datasets/value.h"

/* Integers and decimals. Refuses whatever would not print back the same: 007, +1, -0, 1. and .5. */
bool fy_number_parse(fydb_type type, fydb_slice text, fydb_value *value);
fydb_slice fy_number_text(const fydb_value *value, fy_short_text *room);
bool fy_decimal_is_valid(const fydb_value *value);

/* Writes the decimal digits backwards from end, and returns their start. */
char *fy_digits_before(char *end, fy_uint128 number);

/* Also NaN and Infinity. Refuses what is too large or too small for a double. */
bool fy_double_parse(fydb_slice text, fydb_value *value);
/* With the fewest digits from 15 up that read back the same. */
fydb_slice fy_double_text(double real, fy_short_text *room);
