/* session/import.h: one file on its way into a dataset.
 *
 * Types have to suit the whole file, but reading it twice would double the time. So they are first
 * guessed from its start. If every field then fits, the guess is what the whole file would have
 * given; if one does not, the import starts over with the evidence of the whole file.
 */
#pragma once
#include "datasets/batch.h"
#include "session/call.h"
#include "sources/infer.h"

typedef struct {
    fy_call *call;
    const fy_row_source *source;
    fy_conventions conventions;
    size_t lanes;
    bool whole;       /* the evidence is of the whole file */
    bool generate;    /* the first column has proved to be no key */
    bool guessed_key; /* the first column is on trial as the key */

    fy_update commit;
    fydb_batch *batch;
    /* For each column of the source: */
    size_t *places; /* in the schema; FYDB_NO_COLUMN if it has no name */
    fy_evidence *evidence;
    fy_reading *readings;

    bool misfit; /* the failure was a field that does not fit a guessed type */
    uint64_t rows, bad_rows, trimmed;
    fy_error first_bad_row;
} fy_import;

/* Gives the batch's schema the file's columns, declared types and key, and fills places. */
FY_MUST_USE fydb_status fy_import_shape(fy_import *import);
/* Fills readings, and widens the schema's columns to suit them. */
FY_MUST_USE fydb_status fy_import_infer(fy_import *import);
/* Stages every row in the batch. */
FY_MUST_USE fydb_status fy_import_stage(fy_import *import);
/* Says what became of the columns, and which rows were left out. */
void fy_import_report(const fy_import *import);
