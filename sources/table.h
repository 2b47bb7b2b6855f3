/* sources/table.h: columns that line up, behind sources/exporter.h.
 *
 * Rows are held until they are laid out, and columns only ever grow. Zeroed means empty.
 */
#pragma once
#include "sources/exporter.h"

typedef struct {
    size_t size, width;
    fy_cell_mark mark;
    bool to_the_right;
} fy_table_cell;

typedef struct {
    size_t columns;
    size_t *widths;
    FY_ARRAY(fy_table_cell) cells;
    fy_buffer texts;
    bool ruled; /* the first row, which is the header, has been underlined */
} fy_table;

FY_MUST_USE fydb_status fy_table_open(fy_table *table, size_t columns);
FY_MUST_USE fydb_status fy_table_add(fy_table *table, fydb_slice text, fy_cell_mark mark,
                                     bool to_the_right);
/* Appends the held rows to out, and forgets them. */
FY_MUST_USE fydb_status fy_table_lay_out(fy_table *table, bool colour, fy_buffer *out);
void fy_table_close(fy_table *table);
