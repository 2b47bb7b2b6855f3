/* LMDB, which keeps no history. Unsynced commits go through a writable map, its fastest way. */
#include "bench/kv/engines.h"

#ifndef BENCH_LMDB
const bench_engine bench_lmdb = {.name = "lmdb"};
#else
#include "bench/kv/store.h"
#include "bench/system.h"

#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>

#define MAP_BYTES ((size_t)1 << 38)

typedef struct {
    MDB_env *env;
    MDB_dbi table;
} store;

/* The reading transaction and its cursor are renewed, which is cheaper than making new ones. */
typedef struct {
    store store;
    MDB_txn *reader;
    MDB_cursor *cursor;
    bool cursor_is_live;
} session;

static void check(int error)
{
    if (FY_UNLIKELY(error != 0))
        bench_fail("LMDB: %s", mdb_strerror(error));
}

static MDB_val val_of(fydb_slice slice)
{
    return (MDB_val){slice.size, (void *)slice.data};
}

static fydb_slice slice_of(MDB_val val)
{
    return (fydb_slice){val.mv_data, val.mv_size};
}

static void *store_open(const bench_store_config *config)
{
    FY_ASSERT(!config->history);
    store *self = bench_alloc(1, sizeof *self);
    unsigned flags = MDB_NOTLS | (config->synced ? 0 : MDB_NOSYNC | MDB_WRITEMAP);
    check(mdb_env_create(&self->env));
    check(mdb_env_set_mapsize(self->env, MAP_BYTES));
    check(mdb_env_open(self->env, config->dir, flags, 0666));
    MDB_txn *txn = NULL;
    check(mdb_txn_begin(self->env, NULL, MDB_RDONLY, &txn));
    check(mdb_dbi_open(txn, NULL, 0, &self->table));
    check(mdb_txn_commit(txn));
    return self;
}

static void store_close(void *handle)
{
    store *self = handle;
    mdb_env_close(self->env);
    free(self);
}

static void *session_open(void *handle)
{
    session *self = bench_alloc(1, sizeof *self);
    self->store = *(store *)handle;
    check(mdb_txn_begin(self->store.env, NULL, MDB_RDONLY, &self->reader));
    check(mdb_cursor_open(self->reader, self->store.table, &self->cursor));
    mdb_txn_reset(self->reader);
    return self;
}

static void session_close(void *handle)
{
    session *self = handle;
    mdb_cursor_close(self->cursor);
    mdb_txn_abort(self->reader);
    free(self);
}

static int64_t session_write(void *handle, const bench_pair *pairs, size_t count)
{
    session *self = handle;
    MDB_txn *txn = NULL;
    check(mdb_txn_begin(self->store.env, NULL, 0, &txn));
    for (size_t i = 0; i < count; i++) {
        MDB_val key = val_of(pairs[i].key);
        MDB_val value = val_of(pairs[i].value);
        check(mdb_put(txn, self->store.table, &key, &value, 0));
    }
    check(mdb_txn_commit(txn));
    return BENCH_PRESENT;
}

static void read_begin(void *handle, int64_t time)
{
    session *self = handle;
    check(mdb_txn_renew(self->reader));
    self->cursor_is_live = false;
}

static void read_end(void *handle)
{
    session *self = handle;
    mdb_txn_reset(self->reader);
}

static fydb_slice session_get(void *handle, fydb_slice wanted)
{
    session *self = handle;
    MDB_val key = val_of(wanted);
    MDB_val value;
    int error = mdb_get(self->reader, self->store.table, &key, &value);
    if (error == MDB_NOTFOUND)
        return (fydb_slice){0};
    check(error);
    return slice_of(value);
}

static void session_scan(void *handle, fydb_slice start, bench_checker *checker)
{
    session *self = handle;
    MDB_cursor *cursor = self->cursor;
    if (!self->cursor_is_live)
        check(mdb_cursor_renew(self->reader, cursor));
    self->cursor_is_live = true;
    MDB_val key = val_of(start);
    MDB_val value;
    int error = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
    while (error == 0 && bench_check_row(checker, slice_of(key), slice_of(value)))
        error = mdb_cursor_get(cursor, &key, &value, MDB_NEXT);
    if (error != MDB_NOTFOUND)
        check(error);
}

static const char *version(void)
{
    static char text[40];
    int major = 0;
    int minor = 0;
    int patch = 0;
    mdb_version(&major, &minor, &patch);
    snprintf(text, sizeof text, "%d.%d.%d", major, minor, patch);
    return text;
}

static const bench_store operations = {
    .open = store_open,
    .close = store_close,
    .session_open = session_open,
    .session_close = session_close,
    .write = session_write,
    .read_begin = read_begin,
    .read_end = read_end,
    .get = session_get,
    .scan = session_scan,
};

const bench_engine bench_lmdb = {"lmdb", version, &operations};
#endif
