/* datasets/stream.h: a dataset's stored rows, in the order of their keys under some schema.
 *
 * That is a cursor unless the key's columns or types differ, when the rows are sorted again. Rows
 * that have no key under the schema then come last, under keys that no other row can have.
 */
#pragma once
#include "datasets/dataset.h"
#include "datasets/sorter.h"

/* Zeroed means closed. */
typedef struct {
    fydb_cursor *cursor;
    fy_sorter *sorter;
    bool ended;
    fy_item item; /* the row that the stream stands on */
} fy_stream;

/* Stands on the first row. The dataset may be NULL or absent. */
FY_MUST_USE fydb_status fy_stream_open(fy_stream *stream, fydb_dataset *dataset,
                                       const fydb_schema *schema, size_t memory_bytes);
FY_MUST_USE fydb_status fy_stream_advance(fy_stream *stream);
void fy_stream_close(fy_stream *stream);
