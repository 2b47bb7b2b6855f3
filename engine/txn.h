/* engine/txn.h: a transaction. Its writes are a log of ops, which becomes its journal record. The
 * log is indexed only if the transaction reads, and is sorted into segments when it grows too
 * large.
 */
#pragma once
#include "engine/db.h"

/* An index that it empties or drops. */
typedef struct {
    fydb_index *index;
    fy_op_code code;
} fy_mark;

/* How far its writes have come. */
typedef struct {
    size_t log_bytes, versions, spills, marks, written_indices, erasures;
} fy_txn_position;

typedef struct {
    const fydb_index *index;
    bool whole; /* its reads were too many to keep */
} fy_index_read;

struct fydb_txn {
    fydb *db;
    fydb_view *view;
    fydb_isolation isolation;
    size_t cursors;
    bool ended; /* and kept only for cursors that should have been closed */

    fy_buffer log;
    size_t versions, erasures;
    fy_run_list spills; /* oldest first */
    FY_ARRAY(fy_mark) marks;
    FY_ARRAY(const fydb_index *) written_indices;
    FY_ARRAY(fy_txn_position) savepoints;

    fy_tree *tree; /* of the log's first indexed_bytes */
    size_t indexed_bytes, indexed_versions;
    uint64_t generation; /* changes when cursors must take their sources afresh */

    fy_buffer reads; /* ops: a key alone, or a range from the key up to the value */
    FY_ARRAY(fy_index_read) read_indices;
    fy_buffer requirements; /* ops: a key and its expected version */

    fy_buffer author, note;
    bool has_note;
    fydb_time time;
};

/* ---- txn.c ---- */

/* Ends it, removing its spilled files. */
void fy_txn_end(fydb_txn *txn);
/* Accepts NULL. */
void fy_txn_free(fydb_txn *txn);
void fy_txn_drop_cursor(fydb_txn *txn);

/* The index's versions older than this are gone, as the transaction sees it. */
fydb_time fy_txn_floor(const fydb_txn *txn, const fydb_index *index);
/* Prepares to note reads of the index, so that noting them cannot fail. */
FY_MUST_USE fydb_status fy_txn_will_read(fydb_txn *txn, const fydb_index *index);
/* Takes stored keys. An empty upper means the key lower alone. */
void fy_txn_note_read(fydb_txn *txn, fydb_slice lower, fydb_slice upper);

/* ---- txn_writes.c ---- */

/* Brings the tree up to date with the log. An empty log may have none. */
FY_MUST_USE fydb_status fy_txn_index_log(fydb_txn *txn);
/* The tree's last write of the key, if it has one. */
bool fy_txn_find_indexed(const fydb_txn *txn, fydb_slice key, uint64_t hash, fy_entry *entry);
void fy_txn_drop_tree(fydb_txn *txn);
bool fy_txn_is_oversized(const fydb_txn *txn);

/* ---- bulk.c ---- */

/* Moves the log into spilled runs. After a failure nothing has changed. */
FY_MUST_USE fydb_status fy_txn_spill(fydb_txn *txn);
/* Keeps the first count runs, and removes the others' files. */
void fy_txn_discard_spills(fydb_txn *txn, size_t count);
/* Leaves all its versions in one spilled run. */
FY_MUST_USE fydb_status fy_txn_gather(fydb_txn *txn);
/* Commits a gathered transaction. Needs the writer's lock. */
FY_MUST_USE fydb_status fy_txn_attach(fydb_txn *txn, fydb_time *time);
/* Appends the marks as ops, with a time unless that is FYDB_LATEST. */
FY_MUST_USE fydb_status fy_txn_encode_marks(const fydb_txn *txn, fydb_time time, fy_buffer *ops);

/* ---- cursor.c ---- */

/* A cursor that need not see later writes. */
FY_MUST_USE fydb_status fy_txn_cursor_open_fixed(fydb_txn *txn, fydb_index *index, fydb_range range,
                                                 fydb_cursor **cursor);
