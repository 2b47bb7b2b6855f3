#include "bench/kv/work.h"
#include "bench/system.h"

#include <stdatomic.h>

#define SAMPLE_ENTRIES 10000

/* Threads claim commits in order and finish what they claim, so a pass that is cut short has
 * written a prefix of its order. */
static uint64_t step_write(bench_worker *worker)
{
    bench_db *db = worker->db;
    uint64_t commit = atomic_fetch_add((_Atomic uint64_t *)worker->context, 1);
    uint64_t first = commit * db->batch;
    if (first >= db->data.shape.entries)
        return 0;
    size_t count = FY_MIN(db->batch, db->data.shape.entries - first);
    for (size_t i = 0; i < count; i++)
        bench_worker_fill(worker, i, 2 * bench_write_order(&db->data, first + i, db->passes),
                          db->passes);

    uint64_t start_ns = bench_now_ns();
    int64_t time = worker->store->write(worker->session, worker->pairs, count);
    worker->now_ns = bench_now_ns();
    bench_latency_add(&worker->latency, worker->now_ns - start_ns);
    if (db->commit_times != NULL)
        db->commit_times[db->passes * bench_db_commits_per_pass(db) + commit] = time;
    return count;
}

bool bench_write_pass(bench_db *db, unsigned threads, double seconds, bench_effort *effort)
{
    FY_ASSERT(db->partial == 0);
    _Atomic uint64_t next_commit = 0;
    uint64_t before = effort->operations;
    bench_drive(db, &(bench_work){.step = step_write, .context = &next_commit, .threads = threads},
                seconds, effort);
    uint64_t written = effort->operations - before;
    if (written < db->data.shape.entries) {
        db->partial = written;
        return false;
    }
    db->passes++;
    return true;
}

static uint64_t step_verify_sample(bench_worker *worker)
{
    const bench_db *db = worker->db;
    uint32_t pass = db->partial > 0 ? db->passes : db->passes - 1;
    uint64_t written = db->partial > 0 ? db->partial : db->data.shape.entries;
    worker->checker.version = pass & BENCH_VERSION_MASK;
    worker->store->read_begin(worker->session, BENCH_PRESENT);
    for (uint64_t back = 0; back < written; back += written / SAMPLE_ENTRIES + 1) {
        bench_worker_aim(worker, 0, 2 * bench_write_order(&db->data, written - 1 - back, pass));
        bench_worker_get(worker, 0);
    }
    worker->store->read_end(worker->session);
    return 0;
}

static void verify(bench_db *db, bench_step *step)
{
    bench_work work = {.step = step, .threads = 1, .depth = BENCH_CHECK_EVERYTHING};
    bench_drive(db, &work, 0, &(bench_effort){0});
}

void bench_verify_sample(bench_db *db)
{
    verify(db, step_verify_sample);
}

void bench_verify_all(bench_db *db)
{
    verify(db, bench_step_scan);
    if (db->commit_times != NULL)
        verify(db, bench_step_scan_past);
}
