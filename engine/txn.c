/* A transaction's life, and its reads. */
#include "engine/txn.h"

#define KEPT_BUFFER_BYTES FY_MIB

void fy_txn_free(fydb_txn *txn)
{
    if (txn == NULL)
        return;
    fy_buffer *buffers[] = {&txn->log, &txn->reads, &txn->requirements, &txn->author, &txn->note};
    for (size_t i = 0; i < FY_COUNT(buffers); i++)
        fy_buffer_free(buffers[i]);
    fy_free(txn->spills.items);
    fy_free(txn->marks.items);
    fy_free(txn->written_indices.items);
    fy_free(txn->savepoints.items);
    fy_free(txn->read_indices.items);
    fy_free(txn);
}

static void end_exclusion(fydb *db)
{
    pthread_mutex_lock(&db->writer);
    db->exclusive = NULL;
    pthread_cond_broadcast(&db->exclusive_ended);
    pthread_mutex_unlock(&db->writer);
}

static void recycle(fydb_txn *txn)
{
    fydb_view *view = txn->view;
    if (txn->log.capacity + txn->reads.capacity + txn->requirements.capacity > KEPT_BUFFER_BYTES)
        fy_txn_free(txn);
    else
        view->spare_txn = txn;
    fydb_view_close(view);
}

void fy_txn_end(fydb_txn *txn)
{
    fy_txn_discard_spills(txn, 0);
    fy_txn_drop_tree(txn);
    if (txn->isolation == FYDB_EXCLUSIVE)
        end_exclusion(txn->db);
    txn->ended = true;
    if (txn->cursors == 0)
        recycle(txn);
}

void fy_txn_drop_cursor(fydb_txn *txn)
{
    if (--txn->cursors == 0 && txn->ended)
        recycle(txn);
}

void fydb_txn_abort(fydb_txn *txn)
{
    if (txn != NULL)
        fy_txn_end(txn);
}

static fydb_status start(fydb *db, fydb_isolation isolation, fydb_txn **txn)
{
    fydb_view *view;
    fydb_status status = fydb_view_open(db, FYDB_LATEST, &view);
    if (status != FYDB_OK)
        return status;
    fydb_txn *begun = view->spare_txn != NULL ? view->spare_txn : fy_alloc_zeroed(1, sizeof *begun);
    view->spare_txn = NULL;
    if (begun == NULL) {
        fydb_view_close(view);
        return FYDB_NO_MEMORY;
    }
    begun->db = db;
    begun->view = view;
    begun->isolation = isolation;
    begun->ended = begun->has_note = false;
    begun->log.size = begun->reads.size = begun->requirements.size = 0;
    begun->author.size = begun->note.size = 0;
    begun->versions = begun->erasures = begun->marks.count = begun->written_indices.count = 0;
    begun->savepoints.count = begun->read_indices.count = 0;
    begun->time = FYDB_LATEST;
    *txn = begun;
    return FYDB_OK;
}

fydb_status fydb_txn_begin_with(fydb *db, fydb_isolation isolation, fydb_txn **txn)
{
    *txn = NULL;
    if ((unsigned)isolation > FYDB_EXCLUSIVE)
        return FY_FAIL(FYDB_INVALID, "%d is not an isolation", (int)isolation);
    if (isolation != FYDB_EXCLUSIVE)
        return start(db, isolation, txn);

    fydb_status status = fy_writer_lock(db, true, NULL);
    if (status != FYDB_OK)
        return status;
    status = fy_journal_wait(db->journal, db->sequence);
    if (status == FYDB_OK)
        status = start(db, isolation, txn);
    db->exclusive = *txn;
    db->exclusive_thread = pthread_self();
    pthread_mutex_unlock(&db->writer);
    return status;
}

fydb_status fydb_txn_begin(fydb *db, fydb_txn **txn)
{
    return fydb_txn_begin_with(db, FYDB_SERIALIZABLE, txn);
}

fydb_time fy_txn_floor(const fydb_txn *txn, const fydb_index *index)
{
    for (size_t i = 0; i < txn->marks.count; i++)
        if (txn->marks.items[i].index == index)
            return FYDB_LATEST;
    return fy_index_floor(index, txn->view->at);
}

fydb_status fy_txn_will_read(fydb_txn *txn, const fydb_index *index)
{
    if (txn->isolation != FYDB_SERIALIZABLE)
        return FYDB_OK;
    for (size_t i = txn->read_indices.count; i-- > 0;)
        if (txn->read_indices.items[i].index == index)
            return FYDB_OK;
    return FY_ARRAY_PUSH(&txn->read_indices, (fy_index_read){index, false});
}

void fy_txn_note_read(fydb_txn *txn, fydb_slice lower, fydb_slice upper)
{
    if (txn->isolation != FYDB_SERIALIZABLE)
        return;
    size_t limit = FY_MAX(txn->db->options.transaction_bytes, KEPT_BUFFER_BYTES);
    if (txn->reads.size < limit && fy_op_append(&txn->reads, (fy_op){0, lower, upper}) == FYDB_OK)
        return;
    /* To count whole indices as read can only add conflicts. */
    for (size_t i = 0; i < txn->read_indices.count; i++)
        txn->read_indices.items[i].whole = true;
    txn->reads.size = 0;
}

static fydb_status find_own(fydb_txn *txn, fydb_slice key, fy_entry *entry)
{
    fydb_status status = fy_txn_index_log(txn);
    if (status != FYDB_OK || (txn->tree == NULL && txn->spills.count == 0))
        return status == FYDB_OK ? FYDB_NOT_FOUND : status;
    fy_lookup lookup = {key, fy_hash(key), txn->db->cache, txn->view->scratch};
    if (fy_txn_find_indexed(txn, key, lookup.hash, entry))
        return FYDB_OK;
    status = FYDB_NOT_FOUND;
    for (size_t i = txn->spills.count; status == FYDB_NOT_FOUND && i-- > 0;)
        status = fy_runs_find(&txn->spills.items[i], 1, &lookup, entry);
    return status;
}

fydb_status fydb_txn_get_version(fydb_txn *txn, fydb_index *index, fydb_slice key,
                                 fydb_version *version)
{
    fydb_status status = fy_check_key(txn->db, index, key);
    if (status != FYDB_OK)
        return status;
    fy_db_note_read(txn->db);
    uint8_t bytes[FY_MAX_KEY_BYTES];
    fydb_slice stored = {bytes, (size_t)(fy_store_key(bytes, index, key) - bytes)};
    fydb_time floor = fy_txn_floor(txn, index);
    fy_entry entry;
    status = find_own(txn, stored, &entry);
    if (status == FYDB_NOT_FOUND && floor != FYDB_LATEST) {
        fydb_view *view = txn->view;
        if (fy_txn_will_read(txn, index) != FYDB_OK)
            return FYDB_NO_MEMORY;
        fy_txn_note_read(txn, stored, (fydb_slice){0});
        status = fy_state_find(view->state, txn->db->cache, stored, view->at, view->now,
                               view->scratch, &entry);
    }
    return fy_found_version(status, &entry, floor, version);
}

fydb_status fydb_txn_get(fydb_txn *txn, fydb_index *index, fydb_slice key, fydb_slice *value)
{
    fydb_version version;
    fydb_status status = fydb_txn_get_version(txn, index, key, &version);
    *value = status == FYDB_OK ? version.value : (fydb_slice){0};
    return status;
}

fydb_status fydb_txn_require(fydb_txn *txn, fydb_index *index, fydb_slice key, fydb_time expected)
{
    fydb_status status = fy_check_key(txn->db, index, key);
    if (status != FYDB_OK)
        return status;
    return fy_op_append_write(&txn->requirements, index, key, FY_VALUE,
                              &(fydb_version){.value = {&expected, sizeof expected}});
}

fydb_status fydb_txn_set_note(fydb_txn *txn, const char *author, const char *note)
{
    fydb_slice author_text = fy_slice_of_string(author);
    fydb_slice note_text = fy_slice_of_string(note);
    if (author_text.size > FYDB_MAX_NAME_BYTES)
        return FY_FAIL(FYDB_TOO_LARGE, "an author of %zu bytes is over the limit of %zu",
                       author_text.size, FYDB_MAX_NAME_BYTES);
    if (note_text.size > FYDB_MAX_NOTE_BYTES)
        return FY_FAIL(FYDB_TOO_LARGE, "a note of %zu bytes is over the limit of %zu",
                       note_text.size, FYDB_MAX_NOTE_BYTES);
    if (fy_buffer_reserve(&txn->author, author_text.size) != FYDB_OK ||
        fy_buffer_set(&txn->note, note_text) != FYDB_OK)
        return FYDB_NO_MEMORY;
    txn->has_note = author_text.size + note_text.size > 0;
    return fy_buffer_set(&txn->author, author_text);
}

fydb_status fydb_txn_set_time(fydb_txn *txn, fydb_time time)
{
    if (time == FYDB_EARLIEST)
        return FY_FAIL(FYDB_INVALID, "no commit can be at the earliest time");
    txn->time = time;
    return FYDB_OK;
}
