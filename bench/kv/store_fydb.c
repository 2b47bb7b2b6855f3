/* FyDB on its default settings, through its public API. */
#include "bench/kv/engines.h"
#include "bench/kv/store.h"
#include "bench/system.h"

#include <stdlib.h>

typedef struct {
    fydb *db;
    fydb_index *index;
    fydb_durability durability;
} store;

typedef struct {
    store store;
    fydb_view *view;
    fydb_cursor *cursor;
} session;

static void check(fydb_status status)
{
    if (FY_UNLIKELY(status != FYDB_OK))
        bench_fail("FyDB: %s", fydb_error_message());
}

static void *store_open(const bench_store_config *config)
{
    store *self = bench_alloc(1, sizeof *self);
    self->durability = config->synced ? FYDB_SYNC : FYDB_WRITE;
    check(fydb_open(config->dir, &(fydb_options){0}, &self->db));
    check(fydb_index_open(self->db, "bench", FYDB_CREATE, &self->index));
    return self;
}

static void store_close(void *handle)
{
    store *self = handle;
    check(fydb_close(self->db));
    free(self);
}

static void store_compact(void *handle)
{
    store *self = handle;
    check(fydb_compact(self->db));
}

static void *session_open(void *handle)
{
    session *self = bench_alloc(1, sizeof *self);
    self->store = *(store *)handle;
    return self;
}

static int64_t session_write(void *handle, const bench_pair *pairs, size_t count)
{
    const store *to = &((session *)handle)->store;
    fydb_time time = 0;
    if (count == 1) {
        check(fydb_put(to->index, pairs->key, pairs->value, to->durability, &time));
        return time;
    }
    fydb_txn *txn = NULL;
    check(fydb_txn_begin(to->db, &txn));
    for (size_t i = 0; i < count; i++)
        check(fydb_txn_put(txn, to->index, pairs[i].key, pairs[i].value));
    check(fydb_txn_commit(txn, to->durability, &time));
    return time;
}

static void read_begin(void *handle, int64_t time)
{
    session *self = handle;
    check(fydb_view_open(self->store.db, time == BENCH_PRESENT ? FYDB_LATEST : time, &self->view));
}

static void read_end(void *handle)
{
    session *self = handle;
    fydb_cursor_close(self->cursor);
    self->cursor = NULL;
    fydb_view_close(self->view);
}

static fydb_slice session_get(void *handle, fydb_slice key)
{
    session *self = handle;
    fydb_slice value;
    fydb_status status = fydb_get(self->view, self->store.index, key, &value);
    if (status == FYDB_NOT_FOUND)
        return (fydb_slice){0};
    check(status);
    return value;
}

static void session_scan(void *handle, fydb_slice start, bench_checker *checker)
{
    session *self = handle;
    if (self->cursor == NULL)
        check(fydb_cursor_open(self->view, self->store.index, &self->cursor));
    fydb_cursor *cursor = self->cursor;
    check(fydb_cursor_seek(cursor, start));
    fydb_slice key;
    fydb_slice value;
    fydb_status status;
    while ((status = fydb_cursor_next(cursor, &key, &value)) == FYDB_OK)
        if (!bench_check_row(checker, key, value))
            break;
    if (status != FYDB_END)
        check(status);
}

static const bench_store operations = {
    .open = store_open,
    .close = store_close,
    .compact = store_compact,
    .session_open = session_open,
    .session_close = free,
    .write = session_write,
    .read_begin = read_begin,
    .read_end = read_end,
    .get = session_get,
    .scan = session_scan,
};

const bench_engine bench_fydb = {BENCH_SUBJECT, fydb_library_version, &operations};
