#include "bench/kv/work.h"
#include "bench/system.h"

#define SEEK_ROWS 50

static uint64_t next_entry(bench_worker *worker)
{
    const bench_data *data = &worker->db->data;
    if (data->shape.order == BENCH_UNIFORM)
        return bench_below(bench_random(&worker->random), data->shape.entries);
    if (data->shape.order == BENCH_SKEWED)
        return bench_shuffle(data, bench_skewed(data, bench_random(&worker->random)), UINT32_MAX);
    if (++worker->position == data->shape.entries)
        worker->position = 0;
    return worker->position;
}

/* The timed operation is the last, which finds the read already under way. */
FY_INLINE uint64_t run_burst(bench_worker *worker, void (*operation)(bench_worker *, size_t))
{
    for (size_t i = 0; i < BENCH_BURST - 1; i++)
        operation(worker, i);
    uint64_t start_ns = bench_now_ns();
    operation(worker, BENCH_BURST - 1);
    worker->now_ns = bench_now_ns();
    bench_latency_add(&worker->latency, worker->now_ns - start_ns);
    return BENCH_BURST;
}

FY_INLINE uint64_t read_present(bench_worker *worker, bool absent,
                                void (*operation)(bench_worker *, size_t))
{
    for (size_t i = 0; i < BENCH_BURST; i++)
        bench_worker_aim(worker, i, 2 * next_entry(worker) + absent);
    worker->store->read_begin(worker->session, BENCH_PRESENT);
    uint64_t done = run_burst(worker, operation);
    worker->store->read_end(worker->session);
    return done;
}

FY_INLINE void get(bench_worker *worker, size_t i)
{
    bench_worker_get(worker, i);
}

uint64_t bench_step_get(bench_worker *worker)
{
    return read_present(worker, false, get);
}

FY_INLINE void get_absent(bench_worker *worker, size_t i)
{
    fydb_slice value = worker->store->get(worker->session, worker->keys[i]);
    if (value.data != NULL)
        bench_check_failed(&worker->checker, worker->slots[i], value, "the key should be absent");
}

uint64_t bench_step_get_absent(bench_worker *worker)
{
    return read_present(worker, true, get_absent);
}

FY_INLINE void seek(bench_worker *worker, size_t i)
{
    bench_worker_scan(worker, i, SEEK_ROWS);
}

uint64_t bench_step_seek(bench_worker *worker)
{
    return read_present(worker, false, seek);
}

/* Reads at any commit from the end of the first pass on. The key is chosen by its position in that
 * commit's pass, which tells whether the pass had reached it. */
FY_INLINE void get_past(bench_worker *worker, size_t i)
{
    const bench_db *db = worker->db;
    uint64_t per_pass = bench_db_commits_per_pass(db);
    uint64_t commits = (db->passes - 1) * per_pass + 1;
    uint64_t commit = per_pass - 1 + bench_below(bench_random(&worker->random), commits);
    uint32_t pass = (uint32_t)(commit / per_pass);
    uint64_t position = next_entry(worker);
    bool reached = position < (commit % per_pass + 1) * db->batch;
    bench_worker_aim(worker, i, 2 * bench_write_order(&db->data, position, pass));
    worker->checker.version = reached ? pass : pass - 1;
    worker->store->read_begin(worker->session, db->commit_times[commit]);
    bench_worker_get(worker, i);
    worker->store->read_end(worker->session);
}

uint64_t bench_step_get_past(bench_worker *worker)
{
    return run_burst(worker, get_past);
}

static uint64_t scan_at(bench_worker *worker, int64_t time)
{
    bench_worker_aim(worker, 0, 0);
    worker->store->read_begin(worker->session, time);
    bench_worker_scan(worker, 0, UINT64_MAX);
    worker->store->read_end(worker->session);
    return worker->db->data.shape.entries;
}

uint64_t bench_step_scan(bench_worker *worker)
{
    return scan_at(worker, BENCH_PRESENT);
}

/* Reads as of the end of any pass but the last. */
uint64_t bench_step_scan_past(bench_worker *worker)
{
    const bench_db *db = worker->db;
    uint64_t pass = bench_below(bench_random(&worker->random), db->passes - 1);
    worker->checker.version = (uint32_t)pass;
    return scan_at(worker, db->commit_times[(pass + 1) * bench_db_commits_per_pass(db) - 1]);
}
