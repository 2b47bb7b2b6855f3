/* Validating a transaction against what has been ordered since it began, and committing it. */
#include "base/timetext.h"
#include "engine/txn.h"

typedef struct {
    fydb_txn *txn;
    fy_state *state;
    fydb_time since; /* the first time that the transaction did not see */
    bool runs_changed;
    fy_fusion changes; /* opened when first needed */
    fy_buffer key;
} validation;

static fydb_status fail_changed(const validation *check, fydb_slice key)
{
    const fydb_index *index = fy_admin_index(&check->txn->db->admin, fy_key_index_id(key));
    return FY_FAIL(FYDB_CONFLICT,
                   "another commit has changed what this transaction used in index '%s'",
                   index != NULL ? index->name : "");
}

static fydb_status check_range(validation *check, fydb_slice lower, fydb_slice upper)
{
    fy_fusion *changes = &check->changes;
    if (changes->sources == NULL) {
        changes->scan = (fy_scan){.all_versions = true,
                                  .from = check->since,
                                  .at = FYDB_LATEST,
                                  .now = FYDB_LATEST,
                                  .cache = check->txn->db->cache,
                                  .keep_blocks = true};
        if (fy_state_open_fusion(check->state, 0, changes) != FYDB_OK)
            return FYDB_NO_MEMORY;
        fy_state_add_sources(check->state, changes);
    }
    changes->scan.lower = lower;
    changes->scan.upper = upper;
    fydb_status status = fy_fusion_seek(changes, lower);
    return status == FYDB_OK && changes->live > 0 ? fail_changed(check, lower) : status;
}

static fydb_status check_key(validation *check, fydb_slice key)
{
    uint64_t hash = fy_hash(key);
    for (size_t i = 0; i < check->state->tree_count; i++) {
        const fy_tree *tree = check->state->trees[i];
        const fy_tree_key *found = fy_tree_find(tree, key, hash);
        if (found != NULL)
            return fy_tree_newest(tree, found)->time < check->since ? FYDB_OK
                                                                    : fail_changed(check, key);
    }
    if (!check->runs_changed)
        return FYDB_OK;
    if (fy_buffer_set(&check->key, key) != FYDB_OK)
        return FYDB_NO_MEMORY;
    return check_range(check, key, fy_key_successor(&check->key));
}

static fydb_status check_index(validation *check, const fydb_index *index, bool whole)
{
    if (FY_LOAD(&index->last_clearing) >= check->since)
        return fail_changed(check, fy_prefix_slice(&index->prefix));
    if (check->state->layout.forgotten >= check->since)
        return FY_FAIL(FYDB_CONFLICT,
                       "changes made since this transaction began have been released "
                       "or erased, so it cannot be validated");
    return whole ? check_range(check, fy_prefix_slice(&index->prefix), fy_prefix_slice(&index->end))
                 : FYDB_OK;
}

static fydb_status check_reads(validation *check)
{
    const fydb_txn *txn = check->txn;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < txn->read_indices.count; i++)
        status =
            check_index(check, txn->read_indices.items[i].index, txn->read_indices.items[i].whole);
    fy_reader reader = fy_reader_of(fy_buffer_slice(&txn->reads));
    while (status == FYDB_OK && fy_reader_left(&reader) > 0) {
        fy_op op = fy_op_read(&reader);
        status =
            op.value.size == 0 ? check_key(check, op.key) : check_range(check, op.key, op.value);
    }
    return status;
}

static fydb_status check_written_key(validation *check, fydb_slice key)
{
    return fy_slice_equal(key, FY_NOTES_KEY) ? FYDB_OK : check_key(check, key);
}

static fydb_status check_spilled_writes(validation *check)
{
    fy_fusion spilled = {.scan = fy_view_scan(check->txn->view)};
    fydb_status status = fy_fusion_open(&spilled, 1);
    if (status == FYDB_OK) {
        fy_fusion_add_runs(&spilled, check->txn->spills.items, 1, true);
        status = fy_fusion_seek(&spilled, FY_USER_KEYS_START);
    }
    while (status == FYDB_OK && spilled.live > 0) {
        status = check_key(check, fy_fusion_first(&spilled)->key);
        if (status == FYDB_OK)
            status = fy_fusion_step(&spilled, 0);
    }
    fy_fusion_close(&spilled);
    return status;
}

static fydb_status check_writes(validation *check)
{
    const fydb_txn *txn = check->txn;
    fydb_status status = FYDB_OK;
    for (size_t i = 0; status == FYDB_OK && i < txn->written_indices.count; i++) {
        const fydb_index *index = txn->written_indices.items[i];
        status = check_index(check, index, fy_txn_floor(txn, index) == FYDB_LATEST);
    }
    fy_reader reader = fy_reader_of(fy_buffer_slice(&txn->log));
    while (status == FYDB_OK && fy_reader_left(&reader) > 0) {
        fy_op op = fy_op_read(&reader);
        if (fy_op_is_version(&op))
            status = check_written_key(check, op.key);
    }
    return status == FYDB_OK && txn->spills.count > 0 ? check_spilled_writes(check) : status;
}

static fydb_status check_requirements(fydb_txn *txn, const fy_state *state)
{
    fy_reader reader = fy_reader_of(fy_buffer_slice(&txn->requirements));
    while (fy_reader_left(&reader) > 0) {
        fy_op op = fy_op_read(&reader);
        const fydb_index *index = fy_admin_index(&txn->db->admin, fy_key_index_id(op.key));
        fy_entry entry;
        fydb_version version = {.time = FYDB_ABSENT};
        fydb_status status = fy_state_find(state, txn->db->cache, op.key, FYDB_LATEST, FYDB_LATEST,
                                           txn->view->scratch, &entry);
        status = fy_found_version(status, &entry, fy_index_floor(index, FYDB_LATEST), &version);
        if (status != FYDB_OK && status != FYDB_NOT_FOUND)
            return status;
        if (version.time != (fydb_time)fy_load64(op.value.data))
            return FY_FAIL(FYDB_CONFLICT,
                           "a key of index '%s' is not at the expected version: it %s%s",
                           index->name, status == FYDB_OK ? "is at " : "has no value",
                           status == FYDB_OK ? fy_time_format(version.time).text : "");
    }
    return FYDB_OK;
}

static bool has_changed(const fy_run_list *runs, fydb_time since)
{
    for (size_t i = 0; i < runs->count; i++)
        if (runs->items[i]->max_time >= since)
            return true;
    return false;
}

/* Needs the writer's lock. */
static fydb_status validate(fydb_txn *txn, bool writes)
{
    fydb *db = txn->db;
    bool may_conflict = writes && db->last_time != txn->view->at &&
                        (txn->isolation == FYDB_SNAPSHOT || txn->read_indices.count > 0);
    fydb_status status = FYDB_OK;
    if (may_conflict || txn->requirements.size > 0) {
        validation check = {
            .txn = txn, .state = fy_db_share_state(db, NULL), .since = txn->view->at + 1};
        check.runs_changed = has_changed(&check.state->layout.current, check.since) ||
                             has_changed(&check.state->layout.history, check.since);
        if (may_conflict)
            status = txn->isolation == FYDB_SNAPSHOT ? check_writes(&check) : check_reads(&check);
        if (status == FYDB_OK)
            status = check_requirements(txn, check.state);
        fy_fusion_close(&check.changes);
        fy_buffer_free(&check.key);
        fy_state_release(check.state);
    }
    for (size_t i = 0; status == FYDB_OK && i < txn->written_indices.count; i++)
        status = fy_check_alive(txn->written_indices.items[i]);
    return status;
}

/* Completes the log, or gathers the spilled runs, while other commits can still go on. */
static fydb_status prepare(fydb_txn *txn, fy_commit *commit)
{
    fydb_status status = FYDB_OK;
    if (txn->has_note || txn->erasures > 0) {
        status = fy_op_append_note(&txn->log, &(fydb_note){.author = fy_buffer_slice(&txn->author),
                                                           .note = fy_buffer_slice(&txn->note),
                                                           .erased_keys = txn->erasures});
        txn->versions++;
    }
    if (status != FYDB_OK || txn->spills.count > 0)
        return status == FYDB_OK ? fy_txn_gather(txn) : status;
    size_t marks_start = txn->log.size;
    status = fy_txn_encode_marks(txn, FYDB_LATEST, &txn->log);
    commit->ops = fy_buffer_slice(&txn->log);
    commit->admin_ops = fy_slice_after(commit->ops, marks_start);
    commit->versions = txn->versions;
    return status;
}

static fydb_status commit_writes(fydb_txn *txn, fy_commit *commit)
{
    fydb *db = txn->db;
    fydb_status status = fy_check_writable(db);
    if (status == FYDB_OK)
        status = prepare(txn, commit);
    if (status != FYDB_OK || (status = fy_writer_lock(db, true, txn)) != FYDB_OK)
        return status;
    status = validate(txn, true);
    if (status == FYDB_OK)
        status =
            txn->spills.count > 0 ? fy_txn_attach(txn, &commit->time) : fy_commit_order(db, commit);
    /* Overflow purges the files. If it cannot start now, fydb_erase_finish reports why. */
    if (status == FYDB_OK && txn->erasures > 0 && fy_seal(db, (fy_tree_load){0}) == FYDB_IO)
        status = FYDB_IO;
    return fy_writer_finish(db, status);
}

static fydb_status commit_nothing(fydb_txn *txn)
{
    if (txn->requirements.size == 0)
        return FYDB_OK;
    if (txn->db->journal == NULL)
        return check_requirements(txn, txn->view->state);
    fydb_status status = fy_writer_lock(txn->db, false, txn);
    return status == FYDB_OK ? fy_writer_finish(txn->db, validate(txn, false)) : status;
}

fydb_status fydb_txn_commit(fydb_txn *txn, fydb_durability durability, fydb_time *committed)
{
    bool writes = txn->versions + txn->spills.count + txn->marks.count > 0 || txn->has_note;
    fy_commit commit = {.time = writes ? txn->time : txn->view->at,
                        .durability = txn->erasures > 0 ? FYDB_SYNC : durability};
    fydb_status status = fy_check_durability(durability);
    if (status == FYDB_OK && txn->cursors > 0)
        status = FY_FAIL(FYDB_INVALID, "the transaction cannot commit while it has a cursor open");
    if (status == FYDB_OK)
        status = writes ? commit_writes(txn, &commit) : commit_nothing(txn);
    if (status == FYDB_OK && committed != NULL)
        *committed = commit.time;
    fy_txn_end(txn);
    return status;
}

fydb_status fydb_erase(fydb_index *index, fydb_slice key, fydb_holders *holders)
{
    fydb_txn *txn = NULL;
    fydb_status status = fy_check_key(index != NULL ? index->db : NULL, index, key);
    if (status == FYDB_OK)
        status = fydb_txn_begin(index->db, &txn);
    if (status == FYDB_OK)
        status = fydb_txn_erase(txn, index, key);
    if (status != FYDB_OK) {
        fydb_txn_abort(txn);
        return status;
    }
    status = fydb_txn_commit(txn, FYDB_SYNC, NULL);
    if (status == FYDB_OK && (status = fydb_erase_finish(index->db, holders)) != FYDB_OK)
        fy_error_wrap("the key is erased, but the files that held it are not yet rewritten");
    return status;
}
