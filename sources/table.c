#include "sources/table.h"

#include "sources/escape.h"

/* A longer cell is shown whole, but pushes only its own row out of line. */
#define MAX_WIDTH 60
#define GAP 2

fydb_status fy_table_open(fy_table *table, size_t columns)
{
    *table = (fy_table){.columns = columns, .widths = fy_alloc_zeroed(columns, sizeof(size_t))};
    return table->widths != NULL ? fy_buffer_reserve(&table->texts, 1) : FYDB_NO_MEMORY;
}

fydb_status fy_table_add(fy_table *table, fydb_slice text, fy_cell_mark mark, bool to_the_right)
{
    size_t start = table->texts.size;
    if (fy_escape_visible(&table->texts, text) != FYDB_OK)
        return FYDB_NO_MEMORY;
    fydb_slice shown = fy_slice_after(fy_buffer_slice(&table->texts), start);
    fy_table_cell cell = {shown.size, fy_text_width(shown), mark, to_the_right};
    size_t *width = &table->widths[table->cells.count % table->columns];
    *width = FY_MAX(*width, FY_MIN(cell.width, MAX_WIDTH));
    return FY_ARRAY_PUSH(&table->cells, cell);
}

static uint8_t *repeat(uint8_t *to, char character, size_t count)
{
    memset(to, character, count);
    return to + count;
}

/* Spaces are owed rather than written, so that no line ends with them. */
static uint8_t *store_cell(uint8_t *to, const fy_table_cell *cell, const uint8_t *text,
                           size_t width, bool colour, size_t *owed)
{
    static const char colours[][6] = {"", "\033[32m", "\033[31m", "\033[33m"};
    size_t padding = width - FY_MIN(width, cell->width);
    if (cell->size == 0) {
        *owed += width + GAP;
        return to;
    }
    to = repeat(to, ' ', *owed + (cell->to_the_right ? padding : 0));
    *owed = GAP + (cell->to_the_right ? 0 : padding);
    if (!colour || cell->mark == FY_MARK_NONE)
        return fy_store_bytes(to, text, cell->size);
    to = fy_store_bytes(fy_store_bytes(to, colours[cell->mark], 5), text, cell->size);
    return fy_store_bytes(to, "\033[0m", 4);
}

fydb_status fy_table_lay_out(fy_table *table, bool colour, fy_buffer *out)
{
    size_t padded = (table->cells.count + table->columns) * (MAX_WIDTH + GAP + 16);
    if (fy_buffer_reserve(out, table->texts.size + padded) != FYDB_OK)
        return FYDB_NO_MEMORY;
    uint8_t *to = fy_buffer_end(out);
    const uint8_t *text = table->texts.data;
    for (size_t first = 0; first < table->cells.count; first += table->columns) {
        size_t owed = 0;
        for (size_t i = 0; i < table->columns; i++) {
            const fy_table_cell *cell = &table->cells.items[first + i];
            to = store_cell(to, cell, text, table->widths[i], colour, &owed);
            text += cell->size;
        }
        *to++ = '\n';
        for (size_t i = 0; !table->ruled && i < table->columns; i++) {
            to = repeat(to, '-', table->widths[i]);
            to = i + 1 < table->columns ? repeat(to, ' ', GAP) : repeat(to, '\n', 1);
        }
        table->ruled = true;
    }
    fy_buffer_end_at(out, to);
    table->cells.count = table->texts.size = 0;
    return FYDB_OK;
}

void fy_table_close(fy_table *table)
{
    fy_free(table->widths);
    fy_free(table->cells.items);
    fy_buffer_free(&table->texts);
}
