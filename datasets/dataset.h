/* datasets/dataset.h: a dataset's name at one time. */
#pragma once
#include "datasets/catalog.h"
#include "datasets/iterate.h"
#include "datasets/row.h"

struct fydb_dataset {
    fydb *db;
    fydb_view *view;
    fy_dataset_name name;
    uint64_t id;
    fy_lineage lineage;
    /* The rest is zero if the dataset does not exist at this time. */
    const fydb_schema *schema;
    fydb_index *rows;
    fy_decoder decoder;
    fy_buffer key;
    fy_scratch key_bytes;
};

/* As fydb_dataset_open, but also opens a name that has no dataset at that time. */
FY_MUST_USE fydb_status fy_dataset_open(fydb *db, const char *name, fydb_time at,
                                        fydb_dataset **dataset);
/* FYDB_NOT_FOUND with a message, unless the dataset exists. */
FY_MUST_USE fydb_status fy_dataset_require(const fydb_dataset *dataset);
/* The stored row, or an empty slice; borrowed until the next use of the dataset. */
FY_MUST_USE fydb_status fy_dataset_stored(fydb_dataset *dataset, fydb_slice key,
                                          fydb_slice *stored);

/* Replaces key with the encoding of one value for each key column, converted to its type. */
FY_MUST_USE fydb_status fy_dataset_key(const fydb_schema *schema, const fydb_value *values,
                                       fy_scratch *scratch, fy_buffer *key);
/* Replaces key with the key that a row of another schema has under schema. FYDB_NOT_FOUND, without
 * a message, if it has none. */
FY_MUST_USE fydb_status fy_dataset_rekey(const fydb_schema *schema, const fydb_row *row,
                                         fy_scratch *scratch, fy_buffer *key);
