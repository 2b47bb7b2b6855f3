/* datasets/key.h: values as bytes that sort as the values do. Layout: docs/datasets.md.
 *
 * No encoded value is a prefix of another, and none starts with FY_KEY_AFTER. Keys are never
 * decoded: a row holds its key's cells too.
 */
#pragma once
#include "datasets/value.h"

#define FY_KEY_AFTER 0xff

/* Types with one class share an encoding, so a column widens among them and keeps its keys. */
fydb_type fy_key_class(fydb_type type);

FY_MUST_USE fydb_status fy_key_append(fy_buffer *key, const fydb_value *value);
/* Appends those cells of a row. */
FY_MUST_USE fydb_status fy_key_append_cells(fy_buffer *key, const fydb_column_list *columns,
                                            const fydb_value *row);
/* Appends them for people to read, with commas between. */
FY_MUST_USE fydb_status fy_key_describe(fy_buffer *text, const fydb_column_list *columns,
                                        const fydb_value *row);

/* Confines a cursor to the keys that are prefix followed by any encoded values. */
FY_MUST_USE fydb_status fy_key_bound(fydb_cursor *cursor, fy_buffer *prefix);
