#include "sources/escape.h"

#include "datasets/value.h"

#include <stdio.h>
#include <utf8proc.h>

typedef enum { JSON_STRING, JSON_TEXT, VISIBLE, EXACT } escaping;

static const char named_controls[] = "\n\r\t", control_names[] = "nrt";

static bool is_control(int32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

/* Writes the escape for a code point, or for a stray byte if point is negative. */
static uint8_t *store_escape(uint8_t *to, int32_t point, uint8_t byte, escaping mode)
{
    const char *named = point > 0 && point < 0x20 ? strchr(named_controls, point) : NULL;
    if (named != NULL && mode == JSON_TEXT) {
        *to = ' ';
        return to + 1;
    }
    if (named != NULL || point == '"' || point == '\\') {
        to[0] = '\\';
        to[1] = named != NULL ? (uint8_t)control_names[named - named_controls] : byte;
        return to + 2;
    }
    if (point < 0x80 && mode >= VISIBLE)
        return to + snprintf((char *)to, 8, "\\x%02x", byte);
    return to + snprintf((char *)to, 8, "\\u%04x", point < 0 ? 0xfffdU : (unsigned)point & 0xffff);
}

static fydb_status escape(fy_buffer *out, fydb_slice text, escaping mode)
{
    const uint8_t *bytes = text.data;
    for (size_t at = 0; at < text.size;) {
        size_t plain = at;
        while (plain < text.size && bytes[plain] >= ' ' && bytes[plain] < 0x7f &&
               bytes[plain] != '"' && bytes[plain] != '\\')
            plain++;
        if (fy_buffer_reserve(out, plain - at + 8) != FYDB_OK)
            return FYDB_NO_MEMORY;
        uint8_t *to = fy_store_bytes(fy_buffer_end(out), bytes + at, plain - at);
        at = plain;
        if (at < text.size) {
            utf8proc_int32_t point;
            utf8proc_ssize_t size =
                utf8proc_iterate(bytes + at, (utf8proc_ssize_t)(text.size - at), &point);
            bool special = (point == '"' && mode == JSON_STRING) ||
                           (point == '\\' && (mode == JSON_STRING || mode == EXACT));
            to = size < 0 || special || is_control(point)
                     ? store_escape(to, point, bytes[at], mode)
                     : fy_store_bytes(to, bytes + at, (size_t)size);
            at += (size_t)FY_MAX(size, 1);
        }
        fy_buffer_end_at(out, to);
    }
    return FYDB_OK;
}

fydb_status fy_escape_json(fy_buffer *out, fydb_slice text)
{
    fydb_slice quote = fy_slice_of_string("\"");
    if (fy_buffer_append(out, quote) != FYDB_OK || escape(out, text, JSON_STRING) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return fy_buffer_append(out, quote);
}

fydb_status fy_escape_json_text(fy_buffer *out, fydb_slice json)
{
    return escape(out, json, JSON_TEXT);
}

fydb_status fy_escape_visible(fy_buffer *out, fydb_slice text)
{
    return escape(out, text, VISIBLE);
}

fydb_status fy_escape_exact(fy_buffer *out, fydb_slice bytes)
{
    return escape(out, bytes, EXACT);
}

static int32_t read_hex(fy_reader *reader, size_t digits)
{
    int32_t number = 0;
    for (size_t i = 0; i < digits; i++) {
        int digit = fy_hex_digit(fy_read8(reader));
        if (digit < 0)
            fy_reader_fail(reader);
        number = number * 16 + FY_MAX(digit, 0);
    }
    return number;
}

bool fy_unescape(fydb_slice text, uint8_t *to, size_t *size)
{
    fy_reader reader = fy_reader_of(text);
    *size = 0;
    while (reader.at < reader.end) {
        uint8_t byte = fy_read8(&reader);
        uint8_t letter = byte == '\\' ? fy_read8(&reader) : '\\';
        const char *named = letter != 0 && byte == '\\' ? strchr(control_names, letter) : NULL;
        int32_t number = read_hex(&reader, letter == 'u' ? 4 : 2 * (letter == 'x'));
        if (reader.failed || (named == NULL && letter != '\\' && letter != 'u' && letter != 'x'))
            return false;
        if (letter == 'u')
            *size += (size_t)utf8proc_encode_char(number, to + *size);
        else if (named != NULL)
            to[(*size)++] = (uint8_t)named_controls[named - control_names];
        else
            to[(*size)++] = letter == 'x' ? (uint8_t)number : byte;
    }
    return true;
}

size_t fy_text_width(fydb_slice text)
{
    size_t width = 0;
    while (text.size > 0) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate(text.data, (utf8proc_ssize_t)text.size, &point);
        width += size > 0 ? (size_t)utf8proc_charwidth(point) : 1;
        text = fy_slice_after(text, (size_t)FY_MAX(size, 1));
    }
    return width;
}
