/* datasets/value.h: values to and from their one canonical text, and between types.
 *
 * Ownership: a value that was read or converted borrows from its text or from the scratch.
 * Failure:   parsers answer false or FYDB_INVALID without a message, since guessing a column's type
 *            makes them fail all the time.
 */
#pragma once
#include "datasets/scratch.h"

#include <fydb_datasets.h>

#define FY_TYPE_COUNT (FYDB_JSON + 1)
#define FY_DAY_SECONDS 86400

/* The arguments for "%.*s" that show the start of a user's text in a message. */
#define FY_EXCERPT(slice) (int)FY_MIN((slice).size, 80), (const char *)(slice).data

__extension__ typedef __int128 fy_int128;
__extension__ typedef unsigned __int128 fy_uint128;

/* Holds the text of any value that has no bytes of its own. */
typedef struct {
    char text[48];
} fy_short_text;

FY_INLINE bool fy_is_digit(int character)
{
    return character >= '0' && character <= '9';
}

FY_INLINE bool fy_type_has_bytes(fydb_type type)
{
    return type == FYDB_TEXT || type == FYDB_BYTES || type == FYDB_JSON;
}

FY_INLINE fydb_value fy_value_of_text(fydb_slice text)
{
    return (fydb_value){.type = FYDB_TEXT, .bytes = text};
}

FY_INLINE fydb_value fy_value_of_integer(int64_t integer)
{
    return (fydb_value){.type = FYDB_INTEGER, .integer = integer};
}

FY_INLINE fydb_value fy_value_of_decimal(fy_int128 digits, uint8_t scale)
{
    fydb_value value = {.type = FYDB_DECIMAL, .scale = scale};
    memcpy(&value.decimal, &digits, sizeof digits);
    return value;
}

/* The digits of an integer, unsigned or decimal, without their point. */
FY_INLINE fy_int128 fy_value_digits(const fydb_value *value)
{
    if (value->type == FYDB_DECIMAL)
        return (fy_int128)((fy_uint128)value->decimal.high << 64 | value->decimal.low);
    return value->type == FYDB_INTEGER ? (fy_int128)value->integer : (fy_int128)value->natural;
}

FY_INLINE fy_uint128 fy_magnitude(fy_int128 number)
{
    return number < 0 ? -(fy_uint128)number : (fy_uint128)number;
}

bool fy_type_parse(fydb_slice name, fydb_type *type);

/* Whether the fields are within what their type allows. */
bool fy_value_is_valid(const fydb_value *value);

/* As fydb_value_parse. */
bool fy_value_parse(fydb_type type, fydb_slice text, fydb_value *value);
/* The inverse of fy_value_text: like fy_value_parse, but bytes are \x and hexadecimal digits. */
FY_MUST_USE fydb_status fy_value_read(fydb_type type, fydb_slice text, fy_scratch *scratch,
                                      fydb_value *value);
/* The value of a hexadecimal digit, or -1. */
int fy_hex_digit(int character);

FY_MUST_USE fydb_status fy_value_text(const fydb_value *value, fy_scratch *scratch,
                                      fydb_slice *text);
/* For any type but bytes. The text lies in room or in the value's own bytes. */
fydb_slice fy_value_short_text(const fydb_value *value, fy_short_text *room);

/* FYDB_INVALID, leaving the value as it was, unless it has the same text under the new type. */
FY_MUST_USE fydb_status fy_value_convert(fydb_value *value, fydb_type type, fy_scratch *scratch);
/* For values that a caller gave for a column: also reads text, and sets a message. */
FY_MUST_USE fydb_status fy_value_coerce(fydb_value *value, const fydb_column *column,
                                        fy_scratch *scratch);
