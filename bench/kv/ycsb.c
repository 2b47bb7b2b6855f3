/* The Yahoo! Cloud Serving Benchmark's core mixes. Every operation is a transaction of its own. */
#include "bench/kv/work.h"
#include "bench/system.h"

#include <stdlib.h>

#define LONGEST_SCAN 100
#define TRACKED_ENTRIES 4096

typedef enum { READ, READ_LATEST, SCAN, UPDATE, INSERT, READ_MODIFY_WRITE } action;

typedef struct {
    const char *row;
    unsigned read_percent;
    action read, write;
} mix;

/* In the order that YCSB recommends, which leaves the inserts for last. */
static const mix mixes[] = {
    {"ycsb-a", 50, READ, UPDATE},        {"ycsb-b", 95, READ, UPDATE},
    {"ycsb-c", 100, READ, UPDATE},       {"ycsb-f", 50, READ, READ_MODIFY_WRITE},
    {"ycsb-d", 95, READ_LATEST, INSERT}, {"ycsb-e", 95, SCAN, INSERT},
};

typedef struct {
    const mix *mix;
    /* The versions of the most popular entries, which only a lone thread can know. */
    uint32_t versions[TRACKED_ENTRIES];
    struct {
        uint64_t inserts;
        uint8_t apart[FY_CACHE_LINE];
    } threads[BENCH_MAX_THREADS];
} state;

typedef struct {
    action action;
    uint32_t *version; /* NULL if it is not tracked */
} request;

/* Threads share out the odd slots, and start again once all are taken. */
static uint64_t inserted_slot(const bench_worker *worker, uint64_t insert)
{
    const bench_data *data = &worker->db->data;
    uint64_t position = (insert * data->shape.threads + worker->number) % data->shape.entries;
    return 2 * bench_write_order(data, position, 0) + 1;
}

/* The key written this long ago: by this thread or, before that, by the load. */
static uint64_t recent_slot(const bench_worker *worker, uint64_t inserts, uint64_t age)
{
    const bench_data *data = &worker->db->data;
    if (age < inserts)
        return inserted_slot(worker, inserts - 1 - age);
    return 2 * bench_write_order(data, data->shape.entries - 1 - (age - inserts), 0);
}

static request plan(bench_worker *worker, size_t i)
{
    state *shared = worker->context;
    const bench_data *data = &worker->db->data;
    uint64_t *inserts = &shared->threads[worker->number].inserts;
    bool reads = bench_below(bench_random(&worker->random), 100) < shared->mix->read_percent;
    request planned = {reads ? shared->mix->read : shared->mix->write, NULL};
    uint64_t rank = bench_skewed(data, bench_random(&worker->random));
    if (planned.action == INSERT) {
        bench_worker_aim(worker, i, inserted_slot(worker, (*inserts)++));
    } else if (planned.action == READ_LATEST) {
        bench_worker_aim(worker, i, recent_slot(worker, *inserts, rank));
    } else {
        bench_worker_aim(worker, i, 2 * bench_shuffle(data, rank, UINT32_MAX));
        if (planned.action != SCAN && rank < TRACKED_ENTRIES && data->shape.threads == 1)
            planned.version = &shared->versions[rank];
    }
    return planned;
}

static void perform(bench_worker *worker, size_t i, request planned)
{
    uint32_t version = planned.version != NULL ? *planned.version : BENCH_ANY_VERSION;
    if (planned.action != UPDATE && planned.action != INSERT) {
        worker->checker.version = version;
        worker->store->read_begin(worker->session, BENCH_PRESENT);
        if (planned.action == SCAN)
            bench_worker_scan(worker, i,
                              1 + bench_below(bench_random(&worker->random), LONGEST_SCAN));
        else
            version = bench_stamp_of(bench_worker_get(worker, i)).version;
        worker->store->read_end(worker->session);
        if (planned.action != READ_MODIFY_WRITE)
            return;
    }
    if (version == BENCH_ANY_VERSION)
        version = (uint32_t)bench_random(&worker->random);
    version = (version + 1) & BENCH_VERSION_MASK;
    bench_worker_fill(worker, 0, worker->slots[i], version);
    worker->store->write(worker->session, worker->pairs, 1);
    if (planned.version != NULL)
        *planned.version = version;
}

static uint64_t step(bench_worker *worker)
{
    request requests[BENCH_BURST];
    for (size_t i = 0; i < BENCH_BURST; i++)
        requests[i] = plan(worker, i);
    worker->checker.inserts = true;
    for (size_t i = 0; i < BENCH_BURST - 1; i++)
        perform(worker, i, requests[i]);
    uint64_t start_ns = bench_now_ns();
    perform(worker, BENCH_BURST - 1, requests[BENCH_BURST - 1]);
    worker->now_ns = bench_now_ns();
    bench_latency_add(&worker->latency, worker->now_ns - start_ns);
    return BENCH_BURST;
}

void bench_ycsb(bench_db *db)
{
    FY_ASSERT(db->passes == 1);
    state *shared = bench_alloc(1, sizeof *shared);
    for (size_t i = 0; i < FY_COUNT(mixes); i++) {
        shared->mix = &mixes[i];
        bench_measure(db, mixes[i].row,
                      (bench_work){.step = step, .context = shared, .depth = BENCH_CHECK_STAMPS});
    }
    free(shared);
}
