/* RocksDB, tuned for speed: a cache that holds all the data, bloom filters, large memtables and no
 * compression. For history it has user-defined timestamps, and zstd at the bottom level. */
#include "bench/kv/engines.h"

#ifndef BENCH_ROCKSDB_VERSION
const bench_engine bench_rocksdb = {.name = "rocksdb"};
#else
#include "bench/kv/store.h"
#include "bench/system.h"

#include <rocksdb/c.h>
#include <stdatomic.h>
#include <stdlib.h>

#define CACHE_BYTES (6144 * FY_MIB)
#define MEMTABLE_BYTES (128 * FY_MIB)

typedef struct {
    rocksdb_t *db;
    rocksdb_column_family_handle_t *family;
    rocksdb_writeoptions_t *write_options;
    bool history;
    _Atomic int64_t clock;
} store;

typedef struct {
    store *store;
    rocksdb_writebatch_t *batch;
    rocksdb_readoptions_t *read_options; /* points to time, if there is history */
    int64_t time;
    rocksdb_pinnableslice_t *pinned;
    rocksdb_iterator_t *iterator;
} session;

static void check(const char *error)
{
    if (FY_UNLIKELY(error != NULL))
        bench_fail("RocksDB: %s", error);
}

static void set_tables(rocksdb_options_t *options, size_t cache_bytes)
{
#ifdef BENCH_ROCKSDB_CLOCK_CACHE
    rocksdb_cache_t *cache = rocksdb_cache_create_hyper_clock(cache_bytes, 0);
#else
    rocksdb_cache_t *cache = rocksdb_cache_create_lru(cache_bytes);
#endif
    rocksdb_block_based_table_options_t *tables = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_block_cache(tables, cache);
    rocksdb_block_based_options_set_filter_policy(tables,
                                                  rocksdb_filterpolicy_create_bloom_full(10));
    rocksdb_options_set_block_based_table_factory(options, tables);
    rocksdb_block_based_options_destroy(tables);
    rocksdb_cache_destroy(cache);
}

/* The built-in timestamp comparator has no C function; it can only be named in text. */
static rocksdb_options_t *make_options(const bench_store_config *config)
{
    uint64_t limit = config->memory_bytes;
    char *text = bench_format(
        "create_if_missing=true;compression=kNoCompression;write_buffer_size=%zu;"
        "max_background_jobs=%u;%s",
        limit != 0 ? FY_MIN(MEMTABLE_BYTES, limit / 8) : MEMTABLE_BYTES,
        FY_MAX(2, bench_processor_count()),
        config->history
            ? "comparator=leveldb.BytewiseComparator.u64ts;bottommost_compression=kZSTD;"
            : "");
    rocksdb_options_t *defaults = rocksdb_options_create();
    rocksdb_options_t *options = rocksdb_options_create();
    char *error = NULL;
    rocksdb_get_options_from_string(defaults, text, options, &error);
    check(error);
    rocksdb_options_destroy(defaults);
    free(text);
    set_tables(options, limit != 0 ? limit / 4 : CACHE_BYTES);
    return options;
}

static void *store_open(const bench_store_config *config)
{
    store *self = bench_alloc(1, sizeof *self);
    rocksdb_options_t *options = make_options(config);
    const char *names[] = {"default"};
    const rocksdb_options_t *family_options[] = {options};
    char *error = NULL;
    self->db = rocksdb_open_column_families(options, config->dir, 1, names, family_options,
                                            &self->family, &error);
    check(error);
    rocksdb_options_destroy(options);
    self->history = config->history;
    self->write_options = rocksdb_writeoptions_create();
    rocksdb_writeoptions_set_sync(self->write_options, config->synced);
    return self;
}

/* Flushes, so that the next open has no log to replay. */
static void store_close(void *handle)
{
    store *self = handle;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    char *error = NULL;
    rocksdb_flush(self->db, options, &error);
    check(error);
    rocksdb_flushoptions_destroy(options);
    rocksdb_writeoptions_destroy(self->write_options);
    rocksdb_column_family_handle_destroy(self->family);
    rocksdb_close(self->db);
    free(self);
}

/* Forces the bottom level to be rewritten: files that were only moved there are not compressed. */
static void store_compact(void *handle)
{
    enum { FORCE_OPTIMIZED = 3 };
    store *self = handle;
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    if (self->history)
        rocksdb_compactoptions_set_bottommost_level_compaction(options, FORCE_OPTIMIZED);
    rocksdb_compact_range_opt(self->db, options, NULL, 0, NULL, 0);
    rocksdb_compactoptions_destroy(options);
}

static void *session_open(void *handle)
{
    session *self = bench_alloc(1, sizeof *self);
    self->store = handle;
    self->batch = rocksdb_writebatch_create();
    self->read_options = rocksdb_readoptions_create();
    if (self->store->history)
        rocksdb_readoptions_set_timestamp(self->read_options, (const char *)&self->time,
                                          sizeof self->time);
    return self;
}

static void session_close(void *handle)
{
    session *self = handle;
    rocksdb_writebatch_destroy(self->batch);
    rocksdb_readoptions_destroy(self->read_options);
    free(self);
}

static int64_t session_write(void *handle, const bench_pair *pairs, size_t count)
{
    session *self = handle;
    store *to = self->store;
    int64_t time = to->history ? ++to->clock : BENCH_PRESENT;
    rocksdb_writebatch_clear(self->batch);
    for (const bench_pair *pair = pairs; pair < pairs + count; pair++) {
        if (to->history)
            rocksdb_writebatch_put_cf_with_ts(self->batch, to->family, pair->key.data,
                                              pair->key.size, (const char *)&time, sizeof time,
                                              pair->value.data, pair->value.size);
        else
            rocksdb_writebatch_put(self->batch, pair->key.data, pair->key.size, pair->value.data,
                                   pair->value.size);
    }
    char *error = NULL;
    rocksdb_write(to->db, to->write_options, self->batch, &error);
    check(error);
    return time;
}

static void read_begin(void *handle, int64_t time)
{
    session *self = handle;
    self->time = time;
}

static void unpin(session *self)
{
    if (self->pinned != NULL)
        rocksdb_pinnableslice_destroy(self->pinned);
    self->pinned = NULL;
}

static void read_end(void *handle)
{
    session *self = handle;
    unpin(self);
    if (self->iterator != NULL)
        rocksdb_iter_destroy(self->iterator);
    self->iterator = NULL;
}

static fydb_slice session_get(void *handle, fydb_slice key)
{
    session *self = handle;
    unpin(self);
    char *error = NULL;
    self->pinned =
        rocksdb_get_pinned(self->store->db, self->read_options, key.data, key.size, &error);
    check(error);
    fydb_slice value = {0};
    if (self->pinned != NULL)
        value.data = rocksdb_pinnableslice_value(self->pinned, &value.size);
    return value;
}

static void session_scan(void *handle, fydb_slice start, bench_checker *checker)
{
    session *self = handle;
    if (self->iterator == NULL)
        self->iterator = rocksdb_create_iterator(self->store->db, self->read_options);
    rocksdb_iterator_t *iterator = self->iterator;
    rocksdb_iter_seek(iterator, start.data, start.size);
    for (; rocksdb_iter_valid(iterator); rocksdb_iter_next(iterator)) {
        fydb_slice key;
        fydb_slice value;
        key.data = rocksdb_iter_key(iterator, &key.size);
        value.data = rocksdb_iter_value(iterator, &value.size);
        if (!bench_check_row(checker, key, value))
            return;
    }
    char *error = NULL;
    rocksdb_iter_get_error(iterator, &error);
    check(error);
}

static const char *version(void)
{
    return BENCH_ROCKSDB_VERSION;
}

static const bench_store operations = {
    .open = store_open,
    .close = store_close,
    .compact = store_compact,
    .session_open = session_open,
    .session_close = session_close,
    .write = session_write,
    .read_begin = read_begin,
    .read_end = read_end,
    .get = session_get,
    .scan = session_scan,
};

const bench_engine bench_rocksdb = {"rocksdb", version, &operations};
#endif
