/* A transaction's writes, and undoing them. */
#include "engine/txn.h"

/* What indexing or sorting a version takes besides its bytes. */
#define VERSION_WEIGHT_BYTES 64
#define LEAST_TREE_VERSIONS 8

bool fy_txn_is_oversized(const fydb_txn *txn)
{
    return txn->log.size + txn->versions * VERSION_WEIGHT_BYTES >
           txn->db->options.transaction_bytes;
}

void fy_txn_drop_tree(fydb_txn *txn)
{
    fy_tree_release(txn->tree);
    txn->tree = NULL;
    txn->indexed_bytes = txn->indexed_versions = 0;
    txn->generation++;
}

fydb_status fy_txn_index_log(fydb_txn *txn)
{
    fy_tree_load missing = {txn->versions - txn->indexed_versions,
                            txn->log.size - txn->indexed_bytes};
    if (missing.bytes == 0)
        return FYDB_OK;
    if (txn->tree == NULL || !fy_tree_fits(txn->tree, missing)) {
        fy_tree_load room = {2 * txn->versions + LEAST_TREE_VERSIONS, 2 * txn->log.size + FY_KIB};
        fy_tree *tree = fy_tree_create(0, 0, room);
        if (tree == NULL)
            return FYDB_NO_MEMORY;
        fy_txn_drop_tree(txn);
        txn->tree = tree;
    }
    fy_ops_write(fy_slice_after(fy_buffer_slice(&txn->log), txn->indexed_bytes), FYDB_LATEST,
                 txn->tree);
    txn->indexed_bytes = txn->log.size;
    txn->indexed_versions = txn->versions;
    return FYDB_OK;
}

bool fy_txn_find_indexed(const fydb_txn *txn, fydb_slice key, uint64_t hash, fy_entry *entry)
{
    const fy_tree_key *found = txn->tree != NULL ? fy_tree_find(txn->tree, key, hash) : NULL;
    if (found == NULL || fy_tree_is_undone(fy_tree_newest(txn->tree, found)))
        return false;
    fy_tree_entry(found, fy_tree_newest(txn->tree, found), entry);
    return true;
}

static fy_txn_position position_of(const fydb_txn *txn)
{
    return (fy_txn_position){txn->log.size,
                             txn->versions,
                             txn->spills.count,
                             txn->marks.count,
                             txn->written_indices.count,
                             txn->erasures};
}

static void go_back_to(fydb_txn *txn, const fy_txn_position *position)
{
    if (txn->spills.count > position->spills) {
        fy_txn_drop_tree(txn);
    } else if (txn->indexed_bytes > position->log_bytes) {
        fy_tree_undo(txn->tree, position->versions);
        txn->indexed_bytes = position->log_bytes;
        txn->indexed_versions = position->versions;
        txn->generation++;
    }
    txn->generation += txn->marks.count > position->marks;
    fy_txn_discard_spills(txn, position->spills);
    txn->log.size = position->log_bytes;
    txn->versions = position->versions;
    txn->marks.count = position->marks;
    txn->written_indices.count = position->written_indices;
    txn->erasures = position->erasures;
}

static bool has_mark(const fydb_txn *txn, const fydb_index *index, fy_op_code code)
{
    for (size_t i = 0; i < txn->marks.count; i++)
        if (txn->marks.items[i].index == index && txn->marks.items[i].code == code)
            return true;
    return false;
}

static bool has_written(const fydb_txn *txn, const fydb_index *index)
{
    for (size_t i = txn->written_indices.count; i-- > 0;)
        if (txn->written_indices.items[i] == index)
            return true;
    return false;
}

static fydb_status note_written(fydb_txn *txn, const fydb_index *index)
{
    if (FY_UNLIKELY(txn->marks.count > 0) && has_mark(txn, index, FY_OP_DROP))
        return FY_FAIL(FYDB_NOT_FOUND, "index '%s' has been dropped by this transaction",
                       index->name);
    if (FY_LIKELY(has_written(txn, index)))
        return FYDB_OK;
    fydb_status status = fy_check_writable(txn->db);
    return status == FYDB_OK ? FY_ARRAY_PUSH(&txn->written_indices, index) : status;
}

/* For the op at the end of the log, which is not indexed yet. FYDB_END if it repeats an erasure. */
static fydb_status check_not_erased(fydb_txn *txn, const fy_txn_position *before)
{
    fy_reader reader = fy_reader_of(fy_slice_after(fy_buffer_slice(&txn->log), before->log_bytes));
    fy_op op = fy_op_read(&reader);
    size_t log_bytes = txn->log.size;
    txn->log.size = before->log_bytes;
    fydb_status status = fy_txn_index_log(txn);
    txn->log.size = log_bytes;
    if (status != FYDB_OK)
        return status;
    fy_entry entry;
    if (!fy_txn_find_indexed(txn, op.key, fy_hash(op.key), &entry) || entry.kind != FY_ERASED)
        return FYDB_OK;
    if (op.code == FY_ERASED)
        return FYDB_END;
    return FY_FAIL(FYDB_INVALID, "a key that this transaction erases cannot be written in it");
}

static fydb_status make_room(fydb_txn *txn)
{
    if (txn->erasures == 0)
        return fy_txn_spill(txn);
    return FY_FAIL(FYDB_TOO_LARGE, "a transaction that erases must fit in %zu bytes",
                   txn->db->options.transaction_bytes);
}

FY_INLINE fydb_status add_version(fydb_txn *txn, const fydb_index *index, fydb_slice key,
                                  fy_kind kind, const fydb_version *version)
{
    fydb_status status = fy_check_write(txn->db, index, key, version);
    if (status != FYDB_OK)
        return status;
    fy_txn_position before = position_of(txn);
    /* A dropped index's past can still be erased. */
    status = kind != FY_ERASED ? note_written(txn, index) : fy_check_writable(txn->db);
    /* The arguments may be borrowed from the tree, so they are copied before that can change. */
    if (status == FYDB_OK)
        status = fy_op_append_write(&txn->log, index, key, kind, version);
    if (FY_UNLIKELY(txn->erasures > 0) && status == FYDB_OK)
        status = check_not_erased(txn, &before);
    txn->versions++;
    txn->erasures += kind == FY_ERASED;
    if (status == FYDB_OK &&
        FY_UNLIKELY(fy_txn_is_oversized(txn) || (kind == FY_ERASED && txn->spills.count > 0)))
        status = make_room(txn);
    if (FY_UNLIKELY(status != FYDB_OK))
        go_back_to(txn, &before);
    return status == FYDB_END ? FYDB_OK : status;
}

fydb_status fydb_txn_put(fydb_txn *txn, fydb_index *index, fydb_slice key, fydb_slice value)
{
    return add_version(txn, index, key, FY_VALUE, &(fydb_version){.value = value});
}

fydb_status fydb_txn_put_version(fydb_txn *txn, fydb_index *index, fydb_slice key,
                                 const fydb_version *version)
{
    return add_version(txn, index, key, fy_kind_of(version), version);
}

fydb_status fydb_txn_delete(fydb_txn *txn, fydb_index *index, fydb_slice key)
{
    return fydb_txn_put_version(txn, index, key, &(fydb_version){.deleted = true});
}

fydb_status fydb_txn_erase(fydb_txn *txn, fydb_index *index, fydb_slice key)
{
    return add_version(txn, index, key, FY_ERASED, &(fydb_version){0});
}

fydb_status fydb_txn_savepoint(fydb_txn *txn, fydb_savepoint *savepoint)
{
    *savepoint = txn->savepoints.count;
    return FY_ARRAY_PUSH(&txn->savepoints, position_of(txn));
}

fydb_status fydb_txn_release(fydb_txn *txn, fydb_savepoint savepoint)
{
    if (savepoint >= txn->savepoints.count)
        return FY_FAIL(FYDB_INVALID, "the transaction has no such savepoint");
    txn->savepoints.count = savepoint;
    return FYDB_OK;
}

fydb_status fydb_txn_rollback(fydb_txn *txn, fydb_savepoint savepoint)
{
    fydb_status status = fydb_txn_release(txn, savepoint);
    if (status == FYDB_OK)
        go_back_to(txn, &txn->savepoints.items[txn->savepoints.count++]);
    return status;
}

static fydb_status delete_keys(fydb_txn *txn, fydb_index *index, fydb_range range)
{
    fydb_cursor *cursor;
    fydb_status status = fy_txn_cursor_open_fixed(txn, index, range, &cursor);
    for (fydb_slice key, value; status == FYDB_OK;) {
        status = fydb_cursor_next(cursor, &key, &value);
        if (status == FYDB_OK)
            status = fydb_txn_delete(txn, index, key);
    }
    fydb_cursor_close(cursor);
    return status == FYDB_END ? FYDB_OK : status;
}

/* Ends a step of several writes that began at the last savepoint: all of them stay, or none. */
static fydb_status end_step(fydb_txn *txn, fydb_status status)
{
    txn->savepoints.count--;
    if (status != FYDB_OK)
        go_back_to(txn, &txn->savepoints.items[txn->savepoints.count]);
    return status;
}

fydb_status fydb_txn_delete_range(fydb_txn *txn, fydb_index *index, fydb_range range)
{
    fydb_savepoint savepoint;
    fydb_status status = fydb_txn_savepoint(txn, &savepoint);
    return status == FYDB_OK ? end_step(txn, delete_keys(txn, index, range)) : status;
}

static fydb_status add_mark(fydb_txn *txn, fydb_index *index, fy_op_code code)
{
    if (has_mark(txn, index, code))
        return FYDB_OK;
    txn->generation++;
    return FY_ARRAY_PUSH(&txn->marks, (fy_mark){index, code});
}

static fydb_status empty_index(fydb_txn *txn, fydb_index *index, bool drop)
{
    fydb_savepoint savepoint;
    fydb_status status = fy_check_key(txn->db, index, (fydb_slice){0});
    if (status != FYDB_OK || (status = fydb_txn_savepoint(txn, &savepoint)) != FYDB_OK)
        return status;
    bool was_written = has_written(txn, index);
    status = note_written(txn, index);
    if (status == FYDB_OK)
        status = add_mark(txn, index, FY_OP_CLEAR);
    /* The mark supersedes only older commits, and leaves the cursor only this one's writes. */
    if (status == FYDB_OK && was_written)
        status = delete_keys(txn, index, (fydb_range){0});
    if (status == FYDB_OK && drop)
        status = add_mark(txn, index, FY_OP_DROP);
    return end_step(txn, status);
}

fydb_status fydb_txn_clear_index(fydb_txn *txn, fydb_index *index)
{
    return empty_index(txn, index, false);
}

fydb_status fydb_txn_drop_index(fydb_txn *txn, fydb_index *index)
{
    return empty_index(txn, index, true);
}
