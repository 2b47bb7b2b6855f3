#include "datasets/value.h"

#include "datasets/moment.h"
#include "datasets/number.h"

#include <strings.h>

static const char *const type_names[FY_TYPE_COUNT] = {
    "null", "boolean", "integer", "unsigned", "decimal",   "double",
    "text", "bytes",   "date",    "time",     "timestamp", "json",
};

const char *fydb_type_name(fydb_type type)
{
    return (unsigned)type < FY_TYPE_COUNT ? type_names[type] : "unknown";
}

static bool is_word(fydb_slice text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

bool fy_type_parse(fydb_slice name, fydb_type *type)
{
    for (*type = FYDB_NULL; *type < FY_TYPE_COUNT; (*type)++)
        if (is_word(name, type_names[*type]))
            return true;
    return false;
}

bool fydb_type_widens(fydb_type from, fydb_type to)
{
    return from == to || from == FYDB_NULL || to == FYDB_TEXT ||
           (to == FYDB_DECIMAL && (from == FYDB_INTEGER || from == FYDB_UNSIGNED)) ||
           (to == FYDB_TIMESTAMP && from == FYDB_DATE);
}

bool fy_value_is_valid(const fydb_value *value)
{
    switch (value->type) {
    case FYDB_DECIMAL:
        return fy_decimal_is_valid(value);
    case FYDB_DATE:
    case FYDB_TIME:
    case FYDB_TIMESTAMP:
        return fy_moment_is_valid(value);
    default:
        return (unsigned)value->type < FY_TYPE_COUNT;
    }
}

bool fy_value_parse(fydb_type type, fydb_slice text, fydb_value *value)
{
    switch (type) {
    case FYDB_BOOLEAN:
        *value = (fydb_value){.type = type, .boolean = is_word(text, "true")};
        return value->boolean || is_word(text, "false");
    case FYDB_INTEGER:
    case FYDB_UNSIGNED:
    case FYDB_DECIMAL:
        return fy_number_parse(type, text, value);
    case FYDB_DOUBLE:
        return fy_double_parse(text, value);
    case FYDB_DATE:
    case FYDB_TIME:
    case FYDB_TIMESTAMP:
        return fy_moment_parse(type, text, value);
    default:
        *value = (fydb_value){.type = type, .bytes = text};
        return fy_type_has_bytes(type);
    }
}

fydb_status fydb_value_parse(fydb_type type, fydb_slice text, fydb_value *value)
{
    if (fy_value_parse(type, text, value))
        return FYDB_OK;
    return FY_FAIL(FYDB_INVALID, "\"%.*s\" is no %s", FY_EXCERPT(text), fydb_type_name(type));
}

int fy_hex_digit(int character)
{
    if (fy_is_digit(character))
        return character - '0';
    character |= 0x20;
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

fydb_status fy_value_read(fydb_type type, fydb_slice text, fy_scratch *scratch, fydb_value *value)
{
    if (type != FYDB_BYTES)
        return fy_value_parse(type, text, value) ? FYDB_OK : FYDB_INVALID;
    if (!fy_slice_starts_with(text, fy_slice_of_string("\\x")) || text.size % 2 != 0)
        return FYDB_INVALID;
    size_t size = text.size / 2 - 1;
    uint8_t *bytes = fy_scratch_take(scratch, size);
    if (bytes == NULL)
        return FYDB_NO_MEMORY;
    for (size_t i = 0; i < size; i++) {
        int high = fy_hex_digit(fy_slice_bytes(text)[2 * i + 2]);
        int low = fy_hex_digit(fy_slice_bytes(text)[2 * i + 3]);
        if (high < 0 || low < 0)
            return FYDB_INVALID;
        bytes[i] = (uint8_t)(high * 16 + low);
    }
    *value = (fydb_value){.type = type, .bytes = {bytes, size}};
    return FYDB_OK;
}

fydb_slice fy_value_short_text(const fydb_value *value, fy_short_text *room)
{
    switch (value->type) {
    case FYDB_BOOLEAN:
        return fy_slice_of_string(value->boolean ? "true" : "false");
    case FYDB_INTEGER:
    case FYDB_UNSIGNED:
    case FYDB_DECIMAL:
        return fy_number_text(value, room);
    case FYDB_DOUBLE:
        return fy_double_text(value->real, room);
    case FYDB_DATE:
    case FYDB_TIME:
    case FYDB_TIMESTAMP:
        return fy_moment_text(value, room);
    default:
        return fy_type_has_bytes(value->type) ? value->bytes : fy_slice_of_string("");
    }
}

/* A value's text, a character at a time, so that bytes need no buffer. */
static size_t text_size(const fydb_value *value, fydb_slice short_text)
{
    return value->type == FYDB_BYTES ? 2 + 2 * short_text.size : short_text.size;
}

static char text_at(const fydb_value *value, fydb_slice short_text, size_t at)
{
    if (value->type != FYDB_BYTES)
        return ((const char *)short_text.data)[at];
    if (at < 2)
        return "\\x"[at];
    uint8_t byte = fy_slice_bytes(short_text)[at / 2 - 1];
    return "0123456789abcdef"[at % 2 == 0 ? byte >> 4 : byte & 15];
}

size_t fydb_value_format(const fydb_value *value, char *text, size_t size)
{
    fy_short_text room;
    fydb_slice short_text = fy_value_is_valid(value) ? fy_value_short_text(value, &room)
                                                     : fy_slice_of_string("invalid");
    size_t whole = text_size(value, short_text);
    if (size > 0) {
        size_t kept = FY_MIN(whole, size - 1);
        for (size_t i = 0; i < kept; i++)
            text[i] = text_at(value, short_text, i);
        text[kept] = '\0';
    }
    return whole;
}

fydb_status fy_value_text(const fydb_value *value, fy_scratch *scratch, fydb_slice *text)
{
    if (value->type == FYDB_BYTES) {
        size_t size = text_size(value, value->bytes);
        char *digits = fy_scratch_take(scratch, size + 1);
        if (digits == NULL)
            return FYDB_NO_MEMORY;
        *text = (fydb_slice){digits, fydb_value_format(value, digits, size + 1)};
        return FYDB_OK;
    }
    if (fy_type_has_bytes(value->type)) {
        *text = value->bytes;
        return FYDB_OK;
    }
    fy_short_text *room = fy_scratch_take(scratch, sizeof *room);
    if (room == NULL)
        return FYDB_NO_MEMORY;
    *text = fy_value_short_text(value, room);
    return FYDB_OK;
}

bool fydb_value_same(const fydb_value *a, const fydb_value *b)
{
    if (a->type == FYDB_NULL || b->type == FYDB_NULL)
        return a->type == b->type;
    if (a->type == FYDB_INTEGER && b->type == FYDB_INTEGER)
        return a->integer == b->integer;
    if (!fy_value_is_valid(a) || !fy_value_is_valid(b))
        return false;
    fy_short_text rooms[2];
    fydb_slice left = fy_value_short_text(a, &rooms[0]);
    fydb_slice right = fy_value_short_text(b, &rooms[1]);
    if ((a->type == FYDB_BYTES) == (b->type == FYDB_BYTES))
        return fy_slice_equal(left, right);
    size_t size = text_size(a, left);
    bool same = size == text_size(b, right);
    for (size_t i = 0; same && i < size; i++)
        same = text_at(a, left, i) == text_at(b, right, i);
    return same;
}

fydb_status fy_value_convert(fydb_value *value, fydb_type type, fy_scratch *scratch)
{
    if (value->type == type || value->type == FYDB_NULL)
        return FYDB_OK;
    if (type == FYDB_DECIMAL && fydb_type_widens(value->type, type)) {
        *value = fy_value_of_decimal(fy_value_digits(value), 0);
        return FYDB_OK;
    }
    fydb_slice text;
    fydb_value converted;
    fydb_status status = fy_value_text(value, scratch, &text);
    if (status == FYDB_OK)
        status = fy_value_read(type, text, scratch, &converted);
    if (status != FYDB_OK)
        return status;
    if (type != FYDB_TEXT && !fydb_value_same(value, &converted))
        return FYDB_INVALID;
    *value = converted;
    return FYDB_OK;
}

fydb_status fy_value_coerce(fydb_value *value, const fydb_column *column, fy_scratch *scratch)
{
    if (!fy_value_is_valid(value))
        return FY_FAIL(FYDB_INVALID, "the value for %s is no valid %s", column->name,
                       fydb_type_name(value->type));
    fydb_value given = *value;
    fydb_status status = given.type == FYDB_TEXT
                             ? fy_value_read(column->type, given.bytes, scratch, value)
                             : fy_value_convert(value, column->type, scratch);
    if (status != FYDB_INVALID)
        return status;
    char text[80];
    fydb_value_format(&given, text, sizeof text);
    return FY_FAIL(status, "\"%s\" does not fit %s, whose type is %s", text, column->name,
                   fydb_type_name(column->type));
}
