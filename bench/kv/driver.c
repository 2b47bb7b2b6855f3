#include "bench/kv/driver.h"

#include "bench/system.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

bench_db *bench_db_create(bench_job *job, uint64_t keys, bench_store_config config)
{
    bench_db *db = bench_alloc(1, sizeof *db);
    db->job = job;
    db->store = job->engine->context;
    db->config = config;
    db->config.dir = bench_format("%s/%s", job->dir, config.dir);
    db->random = job->options->seed;
    db->batch = 1;
    bench_shape shape = job->shape;
    shape.entries = keys;
    bench_data_init(&db->data, &shape, job->options->seed);
    bench_dir_create(db->config.dir);
    bench_db_open(db);
    return db;
}

void bench_db_open(bench_db *db)
{
    db->handle = db->store->open(&db->config);
}

void bench_db_close(bench_db *db)
{
    if (db->handle != NULL)
        db->store->close(db->handle);
    db->handle = NULL;
}

void bench_db_free(bench_db *db)
{
    bench_db_close(db);
    free((char *)db->config.dir);
    free(db->commit_times);
    free(db);
}

uint64_t bench_db_commits_per_pass(const bench_db *db)
{
    return (db->data.shape.entries + db->batch - 1) / db->batch;
}

typedef struct {
    bench_worker worker;
    pthread_t thread;
    pthread_barrier_t *ready;
    bench_step *step;
    uint64_t limit_ns, start_ns, end_ns, operations;
} lane;

static void worker_init(bench_worker *worker, bench_db *db, const bench_work *work, unsigned number)
{
    const bench_shape *shape = &db->data.shape;
    worker->db = db;
    worker->store = db->store;
    worker->context = work->context;
    worker->number = number;
    worker->random = bench_random(&db->random);
    worker->position = bench_below(bench_random(&db->random), shape->entries);

    /* One allocation holds the pairs, the checker's value, and each pair's key and value. */
    size_t key_room = fy_round_up(shape->key_bytes, 16);
    size_t value_room = fy_round_up(shape->value_bytes, 16) + 16;
    worker->pairs =
        bench_alloc(1, value_room + db->batch * (sizeof(bench_pair) + key_room + value_room));
    uint8_t *room = (uint8_t *)(worker->pairs + db->batch);
    worker->checker = (bench_checker){
        .data = &db->data, .room = room, .depth = work->depth, .version = db->passes - 1};
    room += value_room;
    for (size_t i = 0; i < db->batch; i++, room += key_room + value_room)
        worker->pairs[i] =
            (bench_pair){{room, shape->key_bytes}, {room + key_room, shape->value_bytes}};
}

static void *run_lane(void *argument)
{
    lane *self = argument;
    bench_worker *worker = &self->worker;
    worker->session = worker->store->session_open(worker->db->handle);
    pthread_barrier_wait(self->ready);
    self->start_ns = bench_now_ns();
    for (uint64_t done = 1; done > 0;) {
        worker->now_ns = 0;
        done = self->step(worker);
        self->operations += done;
        self->end_ns = worker->now_ns != 0 ? worker->now_ns : bench_now_ns();
        if (self->end_ns - self->start_ns >= self->limit_ns)
            break;
    }
    worker->store->session_close(worker->session);
    return NULL;
}

void bench_drive(bench_db *db, const bench_work *work, double seconds, bench_effort *effort)
{
    unsigned threads = work->threads != 0 ? work->threads : db->data.shape.threads;
    FY_ASSERT(threads > 0);
    lane *lanes = aligned_alloc(FY_CACHE_LINE, threads * sizeof *lanes);
    if (lanes == NULL)
        bench_fail("out of memory");
    pthread_barrier_t ready;
    pthread_barrier_init(&ready, NULL, threads);
    for (unsigned i = 0; i < threads; i++) {
        lanes[i] = (lane){
            .ready = &ready,
            .step = work->step,
            .limit_ns = isinf(seconds) ? UINT64_MAX : (uint64_t)(seconds * 1e9),
        };
        worker_init(&lanes[i].worker, db, work, i);
        int error = i > 0 ? pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]) : 0;
        if (error != 0)
            bench_fail("start a thread: %s", strerror(error));
    }
    run_lane(&lanes[0]);

    uint64_t start_ns = UINT64_MAX;
    uint64_t end_ns = 0;
    for (unsigned i = 0; i < threads; i++) {
        if (i > 0)
            pthread_join(lanes[i].thread, NULL);
        start_ns = FY_MIN(start_ns, lanes[i].start_ns);
        end_ns = FY_MAX(end_ns, lanes[i].end_ns);
        effort->operations += lanes[i].operations;
        bench_latency_merge(&effort->latency, &lanes[i].worker.latency);
        free(lanes[i].worker.pairs);
    }
    effort->seconds += (double)(end_ns - start_ns) / 1e9;
    pthread_barrier_destroy(&ready);
    free(lanes);
}

double bench_window(bench_db *db, const bench_work *work, bench_latency *latency)
{
    bench_effort effort = {0};
    bench_drive(db, work, db->job->options->seconds / BENCH_WINDOWS, &effort);
    if (latency != NULL)
        bench_latency_merge(latency, &effort.latency);
    return (double)effort.operations / effort.seconds;
}

void bench_measure(bench_db *db, const char *row, bench_work work)
{
    if (!bench_wants(db->job, row))
        return;
    if (!work.cold)
        bench_window(db, &work, NULL);
    /* One window has too few timed operations for the far percentiles, so they are pooled. */
    bench_latency latency = {0};
    double rates[BENCH_WINDOWS];
    for (size_t i = 0; i < BENCH_WINDOWS; i++)
        rates[i] = bench_window(db, &work, &latency);
    for (size_t i = 0; i < BENCH_WINDOWS; i++)
        bench_record(db->job, row, rates[i], &latency);
}
