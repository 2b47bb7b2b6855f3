#include "tests/engine/rig.h"

fydb_status rig_try_open(const rig *r, unsigned flags, fydb **db)
{
    fydb_options options = r->options;
    options.flags |= flags;
    if (r->disk == NULL)
        return fydb_open(r->dir, &options, db);
    const sim_process *process =
        (flags & FYDB_READ_ONLY) != 0 ? &r->disk->readers : &r->disk->writer;
    return fy_db_open(&process->env, r->dir, &options, FY_STEPPED, db);
}

void rig_open(rig *r)
{
    assert_ok(rig_try_open(r, 0, &r->db));
    assert_ok(fydb_index_open(r->db, "main", FYDB_CREATE, &r->index));
}

void rig_close(rig *r)
{
    fydb *db = r->db;
    r->db = NULL;
    assert_ok(fydb_close(db));
}

void rig_reopen(rig *r)
{
    rig_close(r);
    rig_open(r);
}

void rig_start(rig *r, uint64_t seed)
{
    *r = (rig){.disk = sim_disk_create(seed, RIG_SECTOR_BYTES),
               .dir = SIM_DIR,
               .options = {.journal_bytes = 64 * FY_KIB, .transaction_bytes = 16 * FY_KIB}};
    rig_open(r);
}

void rig_start_in(rig *r, const char *dir, fydb_options options)
{
    *r = (rig){.dir = dir, .options = options};
    rig_open(r);
}

void rig_finish(rig *r)
{
    rig_close(r);
    if (r->disk != NULL)
        sim_disk_destroy(r->disk);
}

int rig_set_up(void **state)
{
    *state = test_zeroed(1, sizeof(rig));
    rig_start(*state, 1);
    return 0;
}

int rig_tear_down(void **state)
{
    rig *r = *state;
    rig_close(r);
    assert_int_equal(sim_disk_held(r->disk, &r->disk->writer), 0);
    sim_disk_destroy(r->disk);
    free(r);
    return 0;
}

void rig_crash(rig *r, sim_crash crash)
{
    sim_disk_stop(r->disk);
    (void)fydb_close(r->db);
    r->db = NULL;
    sim_disk_restart(r->disk, crash);
}

void rig_overflow(rig *r)
{
    assert_ok(fy_db_step(r->db, FY_WORK_SEAL));
    fydb_status status;
    do
        status = fy_db_step(r->db, FY_WORK_OVERFLOW);
    while (status == FYDB_OK);
    assert_status(FYDB_END, status);
}

sim_file *rig_last_file(const rig *r, const char *suffix)
{
    const sim_entries *entries = &r->disk->media.entries;
    sim_file *last = NULL;
    for (size_t i = 0; i < entries->count; i++) {
        const char *name = entries->items[i].name.text;
        if (sim_name_ends(name, suffix) && (last == NULL || strcmp(name, last->name.text) > 0))
            last = entries->items[i].file;
    }
    FY_ASSERT(last != NULL);
    return last;
}

fydb_stats rig_stats(const rig *r)
{
    fydb_stats stats;
    assert_ok(fydb_get_stats(r->db, &stats));
    return stats;
}

fydb_time rig_put(const rig *r, const char *key, const char *value)
{
    fydb_time time;
    assert_ok(fydb_put(r->index, TEXT(key), TEXT(value), FYDB_SYNC, &time));
    return time;
}

fydb_time rig_delete(const rig *r, const char *key)
{
    fydb_time time;
    assert_ok(fydb_delete(r->index, TEXT(key), FYDB_SYNC, &time));
    return time;
}

fydb_time rig_commit(fydb_txn *txn)
{
    fydb_time time;
    assert_ok(fydb_txn_commit(txn, FYDB_SYNC, &time));
    return time;
}

fydb_txn *rig_begin(const rig *r, fydb_isolation isolation)
{
    fydb_txn *txn;
    assert_ok(fydb_txn_begin_with(r->db, isolation, &txn));
    return txn;
}

fydb_view *rig_view(const rig *r, fydb_time at)
{
    fydb_view *view;
    assert_ok(fydb_view_open(r->db, at, &view));
    return view;
}

/* ---- Descriptions ---- */

static _Thread_local char description[8192];

static void describe(fydb_slice before, const char *sign, fydb_slice after)
{
    size_t used = strlen(description);
    assert_true(used + before.size + after.size + 16 < sizeof description);
    uint8_t *end = (uint8_t *)description + used;
    end = fy_store_bytes(end, " ", used > 0);
    end = fy_store_bytes(end, before.data, before.size);
    end = fy_store_bytes(end, sign, strlen(sign));
    *fy_store_bytes(end, after.data, after.size) = '\0';
}

const char *rig_rest_of(fydb_cursor *cursor)
{
    fydb_slice key;
    fydb_slice value;
    fydb_status status;
    description[0] = '\0';
    while ((status = fydb_cursor_next(cursor, &key, &value)) == FYDB_OK)
        describe(key, "=", value);
    assert_status(FYDB_END, status);
    fydb_cursor_close(cursor);
    return description;
}

const char *rig_seen_by(fydb_view *view, fydb_index *index)
{
    fydb_cursor *cursor;
    assert_ok(fydb_cursor_open(view, index, &cursor));
    return rig_rest_of(cursor);
}

const char *rig_seen_in(fydb_txn *txn, fydb_index *index)
{
    fydb_cursor *cursor;
    assert_ok(fydb_txn_cursor_open(txn, index, &cursor));
    return rig_rest_of(cursor);
}

const char *rig_contents(const rig *r, fydb_time at)
{
    fydb_view *view = rig_view(r, at);
    rig_seen_by(view, r->index);
    fydb_view_close(view);
    return description;
}

const char *rig_history(const rig *r, const char *key)
{
    fydb_view *view = rig_view(r, FYDB_LATEST);
    fydb_history *history;
    fydb_version version;
    fydb_status status;
    assert_ok(fydb_history_open(view, r->index, TEXT(key), &history));
    fydb_view_close(view);
    description[0] = '\0';
    while ((status = fydb_history_next(history, &version)) == FYDB_OK)
        describe(version.value, version.deleted ? "-" : "", TEXT(""));
    assert_status(FYDB_END, status);
    fydb_history_close(history);
    return description;
}

const char *rig_changes(const rig *r, fydb_time from)
{
    fydb_view *view = rig_view(r, FYDB_LATEST);
    fydb_changes *changes;
    fydb_change change;
    fydb_status status;
    assert_ok(fydb_changes_open(view, r->index, from, FYDB_BY_TIME, &changes));
    fydb_view_close(view);
    description[0] = '\0';
    while ((status = fydb_changes_next(changes, &change)) == FYDB_OK) {
        if (change.cleared || change.version.deleted)
            describe(TEXT(""), change.cleared ? "cleared" : "-", change.key);
        else
            describe(change.key, "=", change.version.value);
    }
    assert_status(FYDB_END, status);
    fydb_changes_close(changes);
    return description;
}
