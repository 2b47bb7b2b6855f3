/* datasets/secondary.h: secondary indexes. Layout: docs/datasets.md.
 *
 * An entry's key ends with its row's key, also in a unique index, so an entry's history concerns
 * one row alone and can be erased with it.
 */
#pragma once
#include "datasets/row.h"
#include "datasets/sorter.h"

/* Replaces bytes with their 128-bit hash. */
FY_MUST_USE fydb_status fy_secondary_hash(fy_buffer *bytes);
/* Replaces entry with the key of a row's entry. */
FY_MUST_USE fydb_status fy_secondary_entry(const fydb_secondary *secondary, const fydb_value *row,
                                           fydb_slice row_key, fy_buffer *entry);
fydb_slice fy_secondary_row_key(fydb_slice entry, fydb_slice entry_value);

/* The changes that a batch makes to its dataset's indexes. Zeroed means closed. */
typedef struct {
    fydb_batch *batch;
    fy_sorter *changes[FYDB_MAX_SECONDARIES];
    bool any_new; /* some index has to be given every row */
    fy_buffer before, after;
} fy_indexer;

FY_MUST_USE fydb_status fy_indexer_open(fy_indexer *indexer, fydb_batch *batch);
/* Either side is NULL if there is no such row. */
FY_MUST_USE fydb_status fy_indexer_change(fy_indexer *indexer, const fy_item *row,
                                          const fydb_value *before, const fydb_value *after);
/* Checks the unique indexes, and writes the entries. The rows are in the transaction by now. */
FY_MUST_USE fydb_status fy_indexer_finish(fy_indexer *indexer, fydb_index *rows,
                                          fy_decoder *decoder);
void fy_indexer_close(fy_indexer *indexer);
