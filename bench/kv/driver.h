/* bench/kv/driver.h: a database under test, and the threads that work on it. */
#pragma once
#include "bench/kv/store.h"
#include "bench/suite.h"

/* Keys are made this many at a time ahead of their use, and one of their operations is timed. */
#define BENCH_BURST 64
/* A row that runs for a time is the median of this many windows. */
#define BENCH_WINDOWS 5

typedef struct {
    bench_job *job;
    const bench_store *store;
    void *handle;
    bench_store_config config;
    bench_data data;
    uint64_t random;

    /* Writes go in passes over all entries, and pass p writes version p. */
    uint32_t passes;       /* that are complete */
    uint64_t partial;      /* entries that a last, unfinished pass wrote */
    size_t batch;          /* entries a commit */
    int64_t *commit_times; /* of every commit, if there is history */
} bench_db;

/* Creates an empty database with the job's shape, but this many keys. config.dir names its folder
 * inside the job's. */
bench_db *bench_db_create(bench_job *job, uint64_t keys, bench_store_config config);
void bench_db_open(bench_db *db);
void bench_db_close(bench_db *db);
/* Closes it if need be. The files stay. */
void bench_db_free(bench_db *db);
uint64_t bench_db_commits_per_pass(const bench_db *db);

typedef struct bench_worker bench_worker;

/* Does a short piece of work and gives its number of operations, or 0 if none is left. */
typedef uint64_t bench_step(bench_worker *worker);

struct bench_worker {
    _Alignas(FY_CACHE_LINE) bench_db *db;
    const bench_store *store;
    void *session;
    void *context;
    unsigned number;
    uint64_t random, position;
    uint64_t now_ns; /* if a step sets this as it ends, the driver does not read the clock again */
    bench_checker checker;
    bench_latency latency;
    bench_pair *pairs; /* a commit's worth, each with room for its key and value */
    uint64_t slots[BENCH_BURST];
    fydb_slice keys[BENCH_BURST];
    uint8_t key_room[BENCH_BURST * BENCH_KEY_ROOM];
};

typedef struct {
    bench_step *step;
    void *context;
    unsigned threads;  /* 0 is the shape's number */
    bench_depth depth; /* of the checks */
    bool cold;         /* measure from the first operation on */
} bench_work;

typedef struct {
    uint64_t operations;
    double seconds;
    bench_latency latency;
} bench_effort;

/* Repeats the step on each thread, at least once, for a time or until it has nothing left. Adds
 * what was done to effort. */
void bench_drive(bench_db *db, const bench_work *work, double seconds, bench_effort *effort);
/* Operations a second in one window, which is a fraction of --seconds. latency may be NULL. */
double bench_window(bench_db *db, const bench_work *work, bench_latency *latency);
/* If the row is wanted: warms up for a window, and records BENCH_WINDOWS more. */
void bench_measure(bench_db *db, const char *row, bench_work work);

/* Makes the burst's key i. */
FY_INLINE void bench_worker_aim(bench_worker *worker, size_t i, uint64_t slot)
{
    const bench_data *data = &worker->db->data;
    uint8_t *room = worker->key_room + i * fy_round_up(data->shape.key_bytes, 16);
    worker->slots[i] = slot;
    worker->keys[i] = bench_key(data, slot, room);
}

/* Makes the commit's pair i. */
FY_INLINE void bench_worker_fill(bench_worker *worker, size_t i, uint64_t slot, uint32_t version)
{
    const bench_pair *pair = &worker->pairs[i];
    bench_key(&worker->db->data, slot, (uint8_t *)pair->key.data);
    bench_value(&worker->db->data, slot, version, pair->value.size, (uint8_t *)pair->value.data);
}

/* Inside a read, these use the burst's key i and check the answers. */
FY_INLINE fydb_slice bench_worker_get(bench_worker *worker, size_t i)
{
    fydb_slice value = worker->store->get(worker->session, worker->keys[i]);
    bench_check_value(&worker->checker, worker->slots[i], value);
    return value;
}

FY_INLINE void bench_worker_scan(bench_worker *worker, size_t i, uint64_t rows)
{
    bench_check_scan_begin(&worker->checker, worker->slots[i], rows);
    worker->store->scan(worker->session, worker->keys[i], &worker->checker);
    bench_check_scan_end(&worker->checker);
}
