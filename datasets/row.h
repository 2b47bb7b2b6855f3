/* datasets/row.h: stored rows. Layout: docs/datasets.md.
 *
 * A row names the schema version that wrote it and each cell names its type, so a decoder can show
 * it under any other schema of the dataset.
 *
 * Ownership: decoded values borrow from the stored bytes and the decoder, until its next use.
 */
#pragma once
#include "datasets/schema.h"

/* Replaces stored. Equal values under one schema give equal bytes. */
FY_MUST_USE fydb_status fy_row_encode(const fydb_schema *schema, const fydb_value *row,
                                      fy_buffer *stored);
/* The schema that wrote a stored row. */
FY_MUST_USE fydb_status fy_row_writer(const fy_lineage *lineage, fydb_slice stored,
                                      const fydb_schema **writer);

/* Zeroed means closed. */
typedef struct {
    const fy_lineage *lineage;
    const fydb_schema *schema;
    bool by_name; /* also takes cells from other columns of the same names */
    fydb_value *values;
    fydb_value *defaults;
    size_t **places; /* by version less one, made on demand: where its cells go */
    fy_scratch scratch, default_bytes;
} fy_decoder;

/* Reads the rows that any schema of lineage or schema itself wrote. Both outlive the decoder. */
FY_MUST_USE fydb_status fy_decoder_open(fy_decoder *decoder, const fy_lineage *lineage,
                                        const fydb_schema *schema);
/* Fills values. A cell that a narrower column cannot hold keeps its own type. */
FY_MUST_USE fydb_status fy_decoder_read(fy_decoder *decoder, fydb_slice stored);
void fy_decoder_close(fy_decoder *decoder);
