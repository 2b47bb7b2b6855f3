/* Ordering commits, and sealing the live tree when it is full. */
#include "base/timetext.h"
#include "engine/db.h"

#define JOURNAL_BYTES_PER_KEY 128
/* A commit of this many versions outlasts the next whole microsecond, and takes that as its time:
 * the digits that this drops are noise, which history would store with every version. */
#define ROUNDED_VERSIONS 64
#define MICROSECOND_NS 1000
/* Beyond this many runs, merging is the writer's own job, and its failure the writer's too. */
#define MAX_RUNS 48

fydb_status fy_check_writable(const fydb *db)
{
    if (FY_UNLIKELY(db->journal == NULL))
        return FY_FAIL(FYDB_INVALID, "%s is open only for reading", db->dir.path);
    if (FY_UNLIKELY(fy_lockfile_is_inherited(&db->lock)))
        return FY_FAIL(FYDB_INVALID,
                       "%s was opened before a fork, and only the parent may write it",
                       db->dir.path);
    return FYDB_OK;
}

fydb_status fy_check_durability(fydb_durability durability)
{
    return (unsigned)durability <= FYDB_MEMORY
               ? FYDB_OK
               : FY_FAIL(FYDB_INVALID, "%d is not a durability", (int)durability);
}

fydb_status fy_check_alive(const fydb_index *index)
{
    return !index->dropped ? FYDB_OK
                           : FY_FAIL(FYDB_NOT_FOUND, "index '%s' has been dropped", index->name);
}

fydb_status fy_writer_lock(fydb *db, bool timed, const fydb_txn *txn)
{
    if (fy_check_writable(db) != FYDB_OK)
        return FYDB_INVALID;
    pthread_mutex_lock(&db->writer);
    while (FY_UNLIKELY(timed && db->exclusive != NULL && db->exclusive != txn)) {
        if (pthread_equal(db->exclusive_thread, pthread_self())) {
            pthread_mutex_unlock(&db->writer);
            return FY_FAIL(FYDB_INVALID, "this thread has an exclusive transaction open, and would "
                                         "wait for itself");
        }
        pthread_cond_wait(&db->exclusive_ended, &db->writer);
    }
    /* What a failed commit left in memory must not decide how later ones are refused. */
    fydb_status status = fy_journal_check(db->journal);
    if (FY_UNLIKELY(status != FYDB_OK))
        pthread_mutex_unlock(&db->writer);
    return status;
}

fydb_status fy_writer_finish(fydb *db, fydb_status status)
{
    uint64_t sequence = db->sequence;
    pthread_mutex_unlock(&db->writer);
    /* A retry after a conflict should see what it conflicted with. */
    if (status != FYDB_OK && status != FYDB_CONFLICT)
        return status;
    fydb_status settled = fy_journal_wait(db->journal, sequence);
    return settled == FYDB_OK ? status : settled;
}

fydb_status fy_choose_time(const fydb *db, fydb_time *time)
{
    fydb_time now = db->dir.env->now(db->dir.env);
    if (FY_LIKELY(*time == FYDB_LATEST)) {
        *time = FY_MAX(now, db->last_time + 1);
        return FYDB_OK;
    }
    if (*time <= db->last_time)
        return FY_FAIL(FYDB_INVALID,
                       "cannot commit at %s, which is not after the last commit, at %s",
                       fy_time_format(*time).text, fy_time_format(db->last_time).text);
    if (*time > now)
        return FY_FAIL(FYDB_INVALID, "cannot commit at %s, which is in the future",
                       fy_time_format(*time).text);
    return FYDB_OK;
}

/* The live tree has room. Nothing can fail once anything has changed. */
FY_INLINE fydb_status order(fydb *db, fy_commit *commit)
{
    bool is_now = commit->time == FYDB_LATEST;
    fydb_status status = commit->time != FY_UNTIMED ? fy_choose_time(db, &commit->time) : FYDB_OK;
    if (is_now && commit->versions >= ROUNDED_VERSIONS)
        commit->time += (MICROSECOND_NS - commit->time % MICROSECOND_NS) % MICROSECOND_NS;
    if (status == FYDB_OK && commit->admin_ops.size > 0)
        status = fy_admin_prepare(&db->admin, commit->admin_ops);
    if (status == FYDB_OK)
        status = fy_journal_reserve(db->journal, commit->ops.size);
    if (status != FYDB_OK)
        return status;

    if (commit->admin_ops.size > 0)
        fy_admin_apply(&db->admin, commit->admin_ops, commit->time);
    fy_ops_write(commit->ops, commit->time, db->tree);
    db->last_time = FY_MAX(db->last_time, commit->time);
    FY_STORE(&db->commits, FY_LOAD(&db->commits) + (commit->time != FY_UNTIMED));
    fy_journal_append(db->journal, &(fy_record){0, ++db->sequence, commit->time, commit->ops},
                      commit->durability);
    return FYDB_OK;
}

fydb_time fy_horizon_for(const fydb *db, int64_t age_ns)
{
    fydb_time horizon;
    if (age_ns == FYDB_FOREVER ||
        __builtin_sub_overflow(db->dir.env->now(db->dir.env), age_ns, &horizon))
        return FYDB_EARLIEST;
    return horizon;
}

fydb_status fy_horizon_op(const fydb *db, fydb_time before, fy_buffer *ops)
{
    fydb_time visible = FY_LOAD(&db->visible);
    fydb_time horizon = FY_MIN(before, visible);
    return horizon > FY_LOAD(&db->admin.horizon)
               ? fy_op_append_number(ops, FY_OP_HORIZON, NULL, horizon)
               : FYDB_OK;
}

static fydb_status apply_retention(fydb *db)
{
    fy_buffer ops = {0};
    fydb_status status =
        fy_horizon_op(db, fy_horizon_for(db, FY_LOAD(&db->admin.retention_ns)), &ops);
    /* A horizon that a crash takes back has released nothing, so it need not be synced. */
    fy_commit commit = {fy_buffer_slice(&ops), fy_buffer_slice(&ops), 0, FY_UNTIMED, FYDB_WRITE};
    if (status == FYDB_OK && ops.size > 0)
        status = order(db, &commit);
    fy_buffer_free(&ops);
    return status;
}

fydb_status fy_start_tree(fydb *db, uint64_t journal, fy_tree_load load)
{
    size_t bytes = db->options.journal_bytes;
    fy_checkpoint *checkpoint = NULL;
    fy_tree *tree = fy_tree_create(bytes / JOURNAL_BYTES_PER_KEY, bytes, load);
    fydb_status status = tree != NULL ? FYDB_OK : FYDB_NO_MEMORY;
    if (status == FYDB_OK && db->tree != NULL)
        status =
            fy_checkpoint_create(&db->admin, journal, db->sequence, db->last_time, &checkpoint);

    pthread_mutex_lock(&db->mutex);
    fy_state *state = NULL;
    if (status == FYDB_OK)
        status = fy_state_add_tree(FY_LOAD(&db->state), tree, &state);
    if (status == FYDB_OK) {
        fy_checkpoint **last = &db->sealed;
        while (*last != NULL)
            last = &(*last)->next_sealed;
        *last = checkpoint;
        db->sealed_count += checkpoint != NULL;
        db->seals += checkpoint != NULL;
        checkpoint = NULL;
        db->tree = tree;
        db->paced_fullness = 0;
        fy_db_publish_state(db, state);
    }
    pthread_mutex_unlock(&db->mutex);
    fy_checkpoint_release(checkpoint);
    fy_tree_release(tree);
    return status;
}

static fydb_status seal(fydb *db, fy_tree_load load, bool moves_horizon)
{
    fydb_status status = fy_journal_check(db->journal);
    if (status == FYDB_OK)
        status = fy_overflow_down_to(db, FY_MAX_SEALED - 1);
    if (status == FYDB_OK)
        status = fy_merge_down_to(db, MAX_RUNS);
    if (status == FYDB_OK && moves_horizon)
        status = apply_retention(db);
    if (status == FYDB_OK)
        status = fy_journal_rotate(db->journal);
    if (status == FYDB_OK)
        status = fy_start_tree(db, fy_journal_get_stats(db->journal).number, load);
    return status;
}

fydb_status fy_seal(fydb *db, fy_tree_load load)
{
    return seal(db, load, true);
}

fydb_status fy_commit_order(fydb *db, fy_commit *commit)
{
    fy_tree_load load = {commit->versions, commit->ops.size};
    if (FY_UNLIKELY(!fy_tree_fits(db->tree, load) ||
                    fy_journal_bytes(db->journal) >= db->options.journal_bytes)) {
        /* A tag or a release was checked against the horizon as it stands. */
        fydb_status status = seal(db, load, commit->time != FY_UNTIMED);
        if (status != FYDB_OK)
            return status;
    }
    /* Dividing is dear, so fullness is looked at only after a good many small commits. */
    if (commit->ops.size > FY_KIB || db->sequence % 64 == 0)
        fy_pace(db, fy_tree_fullness(db->tree));
    return order(db, commit);
}

static fydb_status write_in_transaction(fydb_index *index, fydb_slice key,
                                        const fydb_version *version, const fydb_time *expected,
                                        fydb_durability durability, fydb_time *committed)
{
    fydb_txn *txn = NULL;
    fydb_status status = fy_check_write(index != NULL ? index->db : NULL, index, key, version);
    if (status == FYDB_OK)
        status = fydb_txn_begin(index->db, &txn);
    if (status == FYDB_OK && expected != NULL)
        status = fydb_txn_require(txn, index, key, *expected);
    if (status == FYDB_OK)
        status = fydb_txn_put_version(txn, index, key, version);
    if (status == FYDB_OK)
        return fydb_txn_commit(txn, durability, committed);
    fydb_txn_abort(txn);
    return status;
}

FY_INLINE fydb_status write_one(fydb_index *index, fydb_slice key, const fydb_version *version,
                                fydb_durability durability, fydb_time *committed)
{
    if (FY_UNLIKELY(index == NULL || key.size > FYDB_MAX_KEY_BYTES ||
                    version->value.size > FY_MIN(index->db->options.transaction_bytes, 2 * FY_MIB)))
        return write_in_transaction(index, key, version, NULL, durability, committed);
    fydb *db = index->db;
    fydb_status status = fy_check_durability(durability);
    if (status == FYDB_OK)
        status = fy_writer_lock(db, true, NULL);
    if (status != FYDB_OK)
        return status;
    db->single_write.size = 0;
    status = fy_check_alive(index);
    if (status == FYDB_OK)
        status = fy_op_append_write(&db->single_write, index, key, fy_kind_of(version), version);
    fy_commit commit = {fy_buffer_slice(&db->single_write), {0}, 1, FYDB_LATEST, durability};
    if (status == FYDB_OK)
        status = fy_commit_order(db, &commit);
    status = fy_writer_finish(db, status);
    if (status == FYDB_OK && committed != NULL)
        *committed = commit.time;
    return status;
}

fydb_status fydb_put(fydb_index *index, fydb_slice key, fydb_slice value,
                     fydb_durability durability, fydb_time *committed)
{
    return write_one(index, key, &(fydb_version){.value = value}, durability, committed);
}

fydb_status fydb_delete(fydb_index *index, fydb_slice key, fydb_durability durability,
                        fydb_time *committed)
{
    return write_one(index, key, &(fydb_version){.deleted = true}, durability, committed);
}

fydb_status fydb_put_if(fydb_index *index, fydb_slice key, fydb_slice value, fydb_time expected,
                        fydb_durability durability, fydb_time *committed)
{
    return write_in_transaction(index, key, &(fydb_version){.value = value}, &expected, durability,
                                committed);
}

fydb_status fydb_delete_if(fydb_index *index, fydb_slice key, fydb_time expected,
                           fydb_durability durability, fydb_time *committed)
{
    return write_in_transaction(index, key, &(fydb_version){.deleted = true}, &expected, durability,
                                committed);
}

fydb_status fydb_delete_range(fydb_index *index, fydb_range range, fydb_durability durability,
                              fydb_time *committed)
{
    fydb_txn *txn = NULL;
    fydb_status status = fy_check_key(index != NULL ? index->db : NULL, index, (fydb_slice){0});
    if (status == FYDB_OK)
        status = fydb_txn_begin_with(index->db, FYDB_EXCLUSIVE, &txn);
    if (status == FYDB_OK)
        status = fydb_txn_delete_range(txn, index, range);
    if (status == FYDB_OK)
        return fydb_txn_commit(txn, durability, committed);
    fydb_txn_abort(txn);
    return status;
}

fydb_status fydb_sync(fydb *db)
{
    if (db->journal == NULL)
        return FYDB_OK;
    fydb_status status = fy_check_writable(db);
    return status == FYDB_OK ? fy_journal_sync(db->journal) : status;
}
