#include "datasets/key.h"

#include "datasets/number.h"

#include <math.h>

enum { TAG_NULL = 0x00, TAG_VALUE = 0x01, TAG_ZERO = 0x80, TAG_POSITIVE = 0xc0 };

#define SIGN_BIT (UINT64_C(1) << 63)

fydb_type fy_key_class(fydb_type type)
{
    if (type == FYDB_INTEGER || type == FYDB_UNSIGNED)
        return FYDB_DECIMAL;
    if (type == FYDB_JSON)
        return FYDB_TEXT;
    return type == FYDB_DATE ? FYDB_TIMESTAMP : type;
}

/* The exponent and then the digits in base 100. The low bit of a digit says that more follow. */
static uint8_t *store_number(uint8_t *to, const fydb_value *value)
{
    fy_int128 number = fy_value_digits(value);
    if (number == 0) {
        *to = TAG_ZERO;
        return to + 1;
    }
    int scale = value->type == FYDB_DECIMAL ? value->scale : 0;
    uint8_t pairs[24];
    int count = 0;
    fy_uint128 rest = fy_magnitude(number);
    if (scale % 2 != 0) {
        pairs[count++] = (uint8_t)(rest % 10 * 10);
        rest /= 10;
    }
    for (; rest > UINT64_MAX; rest /= 100)
        pairs[count++] = (uint8_t)(rest % 100);
    for (uint64_t word = (uint64_t)rest; word > 0; word /= 100)
        pairs[count++] = (uint8_t)(word % 100);
    int last = 0;
    while (last < count - 1 && pairs[last] == 0)
        last++;

    uint8_t flip = number < 0 ? 0xff : 0;
    *to++ = (uint8_t)((TAG_POSITIVE + count - (scale + 1) / 2) ^ flip);
    for (int i = count - 1; i >= last; i--)
        *to++ = (uint8_t)((2 * pairs[i] + (i > last)) ^ flip);
    return to;
}

static uint8_t *store_bytes(uint8_t *to, fydb_slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = fy_slice_bytes(bytes)[i];
        if (FY_UNLIKELY(byte <= 1)) {
            *to++ = 1;
            byte++;
        }
        *to++ = byte;
    }
    *to = 0;
    return to + 1;
}

static uint8_t *store_double(uint8_t *to, double real)
{
    /* Both zeros are one key, and so are all NaNs. */
    real = real == 0 ? 0 : real;
    uint64_t bits = isnan(real) ? INT64_MAX : fy_load64(&real);
    return fy_store64_big(to, (bits & SIGN_BIT) != 0 ? ~bits : bits | SIGN_BIT);
}

fydb_status fy_key_append(fy_buffer *key, const fydb_value *value)
{
    size_t size = fy_type_has_bytes(value->type) ? value->bytes.size : 0;
    if (fy_buffer_reserve(key, 2 * size + 32) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint8_t *to = fy_buffer_end(key);
    fydb_type class = fy_key_class(value->type);
    if (class != FYDB_DECIMAL)
        *to++ = class == FYDB_NULL ? TAG_NULL : TAG_VALUE;
    if (class == FYDB_DECIMAL) {
        to = store_number(to, value);
    } else if (fy_type_has_bytes(class)) {
        to = store_bytes(to, value->bytes);
    } else if (class == FYDB_BOOLEAN) {
        *to++ = value->boolean;
    } else if (class == FYDB_DOUBLE) {
        to = store_double(to, value->real);
    } else if (class != FYDB_NULL) {
        to = fy_store64_big(to, (uint64_t)value->moment.seconds ^ SIGN_BIT);
        to = fy_store32(to, __builtin_bswap32(value->moment.nanoseconds));
    }
    fy_buffer_end_at(key, to);
    return FYDB_OK;
}

fydb_status fy_key_append_cells(fy_buffer *key, const fydb_column_list *columns,
                                const fydb_value *row)
{
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < columns->count; i++)
        status = fy_key_append(key, &row[columns->columns[i]]);
    return status;
}

fydb_status fy_key_describe(fy_buffer *text, const fydb_column_list *columns, const fydb_value *row)
{
    for (size_t i = 0; i < columns->count; i++) {
        const fydb_value *value = &row[columns->columns[i]];
        size_t size = fydb_value_format(value, NULL, 0);
        if (fy_buffer_append(text, fy_slice_of_string(i > 0 ? ", " : "")) != FYDB_OK ||
            fy_buffer_reserve(text, size + 1) != FYDB_OK)
            return FYDB_NO_MEMORY;
        text->size += fydb_value_format(value, (char *)fy_buffer_end(text), size + 1);
    }
    return FYDB_OK;
}

fydb_status fy_key_bound(fydb_cursor *cursor, fy_buffer *prefix)
{
    if (fy_buffer_reserve(prefix, 1) != FYDB_OK)
        return FYDB_NO_MEMORY;
    *fy_buffer_end(prefix) = FY_KEY_AFTER;
    return fydb_cursor_bound(
        cursor, (fydb_range){fy_buffer_slice(prefix), {prefix->data, prefix->size + 1}});
}
