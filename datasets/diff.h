/* datasets/diff.h: comparing rows that different schemas describe. */
#pragma once
#include "datasets/schema.h"

/* The row's cell for a column of another schema; NULL if it has no such column. */
const fydb_value *fy_row_cell(const fydb_row *row, const fydb_schema *schema, size_t column);
/* Whether a cell of schema differs between two rows. */
bool fy_row_cell_differs(const fydb_row *a, const fydb_row *b, const fydb_schema *schema,
                         size_t column);
/* Whether both have the same columns, under whatever names, types and order. */
bool fy_schema_same_columns(const fydb_schema *a, const fydb_schema *b);
