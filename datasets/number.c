#include "datasets/number.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define WORD_DIGITS 19
#define WORD_LIMIT UINT64_C(10000000000000000000)
#define DECIMAL_LIMIT ((fy_uint128)WORD_LIMIT * WORD_LIMIT)

/* The same digits again, when there are too many for one word. */
static bool read_long_digits(const char *at, const char *end, fy_uint128 *digits)
{
    for (*digits = 0; at < end; at++) {
        if (*at == '.')
            continue;
        if (*digits >= DECIMAL_LIMIT / 10)
            return false;
        *digits = *digits * 10 + (unsigned)(*at - '0');
    }
    return true;
}

FY_INLINE const char *read_digits(const char *at, const char *end, uint64_t *word)
{
    for (; at < end && fy_is_digit(*at); at++)
        *word = *word * 10 + (unsigned)(*at - '0');
    return at;
}

bool fy_number_parse(fydb_type type, fydb_slice text, fydb_value *value)
{
    if (text.size == 0)
        return false;
    const char *end = (const char *)text.data + text.size;
    bool negative = *(const char *)text.data == '-';
    const char *start = (const char *)text.data + negative;
    uint64_t word = 0;
    const char *at = read_digits(start, end, &word);
    if (at == start || (*start == '0' && at - start > 1))
        return false;
    ptrdiff_t scale = 0;
    if (type == FYDB_DECIMAL && end - at > 1 && *at == '.') {
        scale = end - at - 1;
        at = read_digits(at + 1, end, &word);
    }
    fy_uint128 digits = word;
    if (at != end || scale > FYDB_MAX_DECIMAL_DIGITS ||
        (end - start > WORD_DIGITS && !read_long_digits(start, end, &digits)) ||
        (negative && digits == 0))
        return false;

    fy_int128 number = negative ? -(fy_int128)digits : (fy_int128)digits;
    if (type == FYDB_DECIMAL) {
        *value = fy_value_of_decimal(number, (uint8_t)scale);
        return true;
    }
    *value = (fydb_value){.type = type, .natural = (uint64_t)number};
    return fy_value_digits(value) == number;
}

bool fy_decimal_is_valid(const fydb_value *value)
{
    return value->scale <= FYDB_MAX_DECIMAL_DIGITS &&
           fy_magnitude(fy_value_digits(value)) < DECIMAL_LIMIT;
}

char *fy_digits_before(char *end, fy_uint128 number)
{
    for (; number > UINT64_MAX; number /= 10)
        *--end = (char)('0' + (int)(number % 10));
    uint64_t word = (uint64_t)number;
    do {
        *--end = (char)('0' + word % 10);
        word /= 10;
    } while (word > 0);
    return end;
}

fydb_slice fy_number_text(const fydb_value *value, fy_short_text *room)
{
    fy_int128 number = fy_value_digits(value);
    char *end = room->text + sizeof room->text;
    char *start = fy_digits_before(end, fy_magnitude(number));
    if (value->type == FYDB_DECIMAL && value->scale > 0) {
        char *fraction = end - value->scale;
        while (start >= fraction)
            *--start = '0';
        memmove(start - 1, start, (size_t)(fraction - start));
        start--;
        fraction[-1] = '.';
    }
    if (number < 0)
        *--start = '-';
    return (fydb_slice){start, (size_t)(end - start)};
}

/* The program may have set a locale with a decimal comma. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t before)
{
    locale_t used = uselocale(before);
    if (used != before)
        freelocale(used);
}

bool fy_double_parse(fydb_slice text, fydb_value *value)
{
    char copy[400];
    if (text.size == 0 || text.size >= sizeof copy)
        return false;
    *fy_store_bytes((uint8_t *)copy, text.data, text.size) = '\0';
    if (strpbrk(copy, "xX( \t\n\v\f\r") != NULL)
        return false;
    char *end;
    locale_t before = enter_c_locale();
    errno = 0;
    double real = strtod(copy, &end);
    bool out_of_range = errno == ERANGE && (real == 0 || isinf(real));
    leave_c_locale(before);
    *value = (fydb_value){.type = FYDB_DOUBLE, .real = real};
    return end == copy + text.size && !out_of_range;
}

fydb_slice fy_double_text(double real, fy_short_text *room)
{
    if (isnan(real))
        return fy_slice_of_string("NaN");
    if (isinf(real))
        return fy_slice_of_string(real < 0 ? "-Infinity" : "Infinity");
    locale_t before = enter_c_locale();
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(room->text, sizeof room->text, "%.*g", digits, real);
        if (strtod(room->text, NULL) == real)
            break;
    }
    leave_c_locale(before);
    return fy_slice_of_string(room->text);
}
