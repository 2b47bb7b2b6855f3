/* sources/escape.h: keeping stored text from acting on what shows it. Each call appends. */
#pragma once
#include "base/buffer.h"

/* A JSON string with its quotation marks. text is UTF-8. */
FY_MUST_USE fydb_status fy_escape_json(fy_buffer *out, fydb_slice text);
/* JSON text, with what a terminal would obey written as \u escapes. */
FY_MUST_USE fydb_status fy_escape_json_text(fy_buffer *out, fydb_slice json);
/* Shows control codes, direction overrides and bytes that are not UTF-8 as \n, \x1b or \u202e. */
FY_MUST_USE fydb_status fy_escape_visible(fy_buffer *out, fydb_slice text);
/* As fy_escape_visible, and also doubles backslashes, so that fy_unescape gives the bytes back. */
FY_MUST_USE fydb_status fy_escape_exact(fy_buffer *out, fydb_slice bytes);
/* to has room for text.size bytes. False for an escape that fy_escape_exact does not write. */
bool fy_unescape(fydb_slice text, uint8_t *to, size_t *size);

/* The columns that escaped text takes on a terminal. */
size_t fy_text_width(fydb_slice text);
