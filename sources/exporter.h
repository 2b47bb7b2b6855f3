/* sources/exporter.h: rows as CSV, TSV, JSON, JSON Lines or a table for people.
 *
 * On a terminal, in any format, stored text reaches it without its control codes.
 */
#pragma once
#include "datasets/value.h"
#include "sources/format.h"

#include <stdio.h>

/* How a table colours a cell. */
typedef enum { FY_MARK_NONE, FY_MARK_ADDED, FY_MARK_REMOVED, FY_MARK_CHANGED } fy_cell_mark;

typedef struct {
    FILE *stream;
    fy_format format;
    bool terminal, colour;
} fy_output;

typedef struct fy_exporter fy_exporter;

FY_MUST_USE fydb_status fy_exporter_open(const fy_output *output, const char *const *names,
                                         size_t count, fy_exporter **exporter);
/* marks may be NULL. */
FY_MUST_USE fydb_status fy_exporter_row(fy_exporter *exporter, const fydb_value *values,
                                        const fy_cell_mark *marks);
/* Writes what is held back and whatever ends the format. */
FY_MUST_USE fydb_status fy_exporter_finish(fy_exporter *exporter);
void fy_exporter_close(fy_exporter *exporter);

FY_MUST_USE fydb_status fy_output_write(const fy_output *output, fydb_slice bytes);
