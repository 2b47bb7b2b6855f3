#include "bench/kv/groups.h"

#include "bench/kv/work.h"
#include "bench/system.h"

#include <inttypes.h>
#include <math.h>

#define LOAD_BATCH 1000
#define HISTORY_BATCH 100
#define LARGEST_COMMIT_BYTES (4 * FY_MIB)
#define SYNC_THREADS 16
#define LARGEST_MEMORY_LIMIT_MIB 4096

static void describe(const bench_db *db, unsigned versions)
{
    const bench_shape *shape = &db->data.shape;
    bench_describe(db->job,
                   "%" PRIu64 " %s keys of %zu bytes in %s order, %s values of %zu bytes; "
                   "versions a key: %u, threads: %u",
                   shape->entries, bench_keys_names[shape->keys], shape->key_bytes,
                   bench_order_names[shape->order], bench_values_names[shape->values],
                   shape->value_bytes, versions, shape->threads);
}

static bench_work reading(bench_step *step)
{
    return (bench_work){.step = step, .depth = BENCH_CHECK_STAMPS};
}

static bench_work reading_at_once(bench_step *step)
{
    return (bench_work){.step = step, .depth = BENCH_CHECK_STAMPS, .cold = true};
}

static bench_work counting(bench_step *step)
{
    return (bench_work){.step = step, .depth = BENCH_CHECK_SIZES};
}

static void record_rate(bench_job *job, const char *row, const bench_effort *effort)
{
    bench_record(job, row, (double)effort->operations / effort->seconds, &effort->latency);
}

static void record_memory(bench_job *job)
{
    bench_record(job, "memory", (double)bench_memory_peak_bytes(), NULL);
}

static uint64_t written_so_far(void)
{
    uint64_t bytes = 0;
    return bench_bytes_written(&bytes) ? bytes : 0;
}

static void record_written(bench_job *job, uint64_t before, uint64_t puts)
{
    uint64_t bytes = written_so_far() - before;
    if (bytes == 0)
        bench_skip(job, "written", "the kernel counts no writes to this file system");
    else
        bench_record(job, "written", (double)bytes / (double)puts, NULL);
}

static uint64_t step_get_first(bench_worker *worker)
{
    bench_worker_aim(worker, 0, 2 * worker->position);
    worker->checker.version = BENCH_ANY_VERSION;
    worker->store->read_begin(worker->session, BENCH_PRESENT);
    bench_worker_get(worker, 0);
    worker->store->read_end(worker->session);
    return 1;
}

/* Leaves the database closed. */
static void measure_open(bench_db *db)
{
    for (int i = 0; i < BENCH_WINDOWS && bench_wants(db->job, "open"); i++) {
        bench_db_close(db);
        uint64_t start_ns = bench_now_ns();
        bench_db_open(db);
        double seconds = bench_seconds_since(start_ns);
        bench_effort effort = {0};
        bench_drive(db, &(bench_work){.step = step_get_first, .threads = 1}, 0, &effort);
        bench_record(db->job, "open", seconds + effort.seconds, NULL);
    }
    bench_db_close(db);
}

static void compact(bench_db *db, const char *row)
{
    if (db->store->compact == NULL) {
        bench_skip(db->job, row, "it has no compaction");
        return;
    }
    uint64_t start_ns = bench_now_ns();
    db->store->compact(db->handle);
    bench_record(db->job, row, bench_seconds_since(start_ns), NULL);
}

static void set_batch(bench_db *db, size_t entries)
{
    db->batch = FY_MIN(entries, LARGEST_COMMIT_BYTES / db->data.shape.value_bytes);
}

void bench_run_put(bench_job *job)
{
    uint64_t written = written_so_far();
    bench_db *db = bench_db_create(job, job->shape.entries, (bench_store_config){.dir = "db"});
    describe(db, 1);
    bench_effort effort = {0};
    bench_write_pass(db, 0, INFINITY, &effort);
    record_rate(job, "put", &effort);
    double sustain = job->options->sustain_seconds;
    while (effort.seconds < sustain && bench_write_pass(db, 0, sustain - effort.seconds, &effort))
        continue;
    record_rate(job, "sustained", &effort);
    bench_record(job, "p99.9", bench_latency_quantile(&effort.latency, 0.999), NULL);
    bench_record(job, "stall", bench_latency_quantile(&effort.latency, 1), NULL);
    record_memory(job);
    bench_verify_sample(db);
    bench_db_close(db);
    record_written(job, written, effort.operations);
    measure_open(db);
    bench_db_free(db);
}

static void measure_sync(bench_job *job, const char *row, unsigned threads)
{
    if (!bench_wants(job, row))
        return;
    bench_db *db =
        bench_db_create(job, job->shape.entries, (bench_store_config){.dir = row, .synced = true});
    bench_describe(job, "%zu-byte keys and %zu-byte values, into an empty database",
                   db->data.shape.key_bytes, db->data.shape.value_bytes);
    bench_effort effort = {0};
    bench_write_pass(db, threads, job->options->seconds, &effort);
    record_rate(job, row, &effort);
    bench_verify_sample(db);
    bench_db_free(db);
}

void bench_run_sync(bench_job *job)
{
    measure_sync(job, "1-thread", 1);
    measure_sync(job, "16-threads", SYNC_THREADS);
}

static bench_db *load(bench_job *job, uint64_t entries, uint64_t memory_bytes)
{
    bench_db *db = bench_db_create(job, entries,
                                   (bench_store_config){.dir = "db", .memory_bytes = memory_bytes});
    describe(db, 1);
    set_batch(db, LOAD_BATCH);
    bench_effort effort = {0};
    bench_write_pass(db, 0, INFINITY, &effort);
    record_rate(job, "put-1000", &effort);
    return db;
}

/* Frees the database if no wanted row needs it compacted. */
static bool end_early(bench_db *db)
{
    if (bench_wants(db->job, "!(put-*|*-fresh)"))
        return false;
    bench_verify_sample(db);
    bench_db_free(db);
    return true;
}

static void measure_compacted(bench_db *db)
{
    bench_work on_every_core = reading(bench_step_get);
    on_every_core.threads = FY_MIN(bench_processor_count(), BENCH_MAX_THREADS);
    bench_measure(db, "get", reading(bench_step_get));
    bench_measure(db, "get-threads", on_every_core);
    bench_measure(db, "get-absent", reading(bench_step_get_absent));
    bench_measure(db, "seek", reading(bench_step_seek));
    bench_measure(db, "scan", counting(bench_step_scan));
    bench_measure(db, "scan-values", reading(bench_step_scan));
}

void bench_run_load(bench_job *job)
{
    uint64_t entries = job->shape.entries;
    uint64_t written = written_so_far();
    bench_db *db = load(job, entries, 0);
    bench_measure(db, "get-fresh", reading_at_once(bench_step_get));
    bench_measure(db, "seek-fresh", reading_at_once(bench_step_seek));
    bench_measure(db, "scan-fresh", counting(bench_step_scan));
    if (end_early(db))
        return;

    compact(db, "compact");
    bench_verify_all(db);
    measure_compacted(db);
    bench_db_close(db);
    record_written(job, written, entries);
    bench_record(job, "disk", (double)bench_dir_bytes(db->config.dir) / (double)entries, NULL);
    measure_open(db);

    if (bench_wants(job, "get-cold")) {
        bench_dir_evict(db->config.dir);
        bench_db_open(db);
        bench_measure(db, "get-cold", reading_at_once(bench_step_get));
        bench_db_close(db);
    }
    if (bench_wants(job, "ycsb-*")) {
        bench_db_open(db);
        bench_verify_all(db);
        bench_ycsb(db);
    }
    record_memory(job);
    bench_db_free(db);
}

/* One thread writes, so that the commits' times are in the order of their numbers. */
static bench_db *load_versions(bench_job *job, const char *dir, uint64_t keys, unsigned versions,
                               bench_effort *effort)
{
    bench_db *db = bench_db_create(job, keys, (bench_store_config){.dir = dir, .history = true});
    set_batch(db, HISTORY_BATCH);
    db->commit_times = bench_alloc(versions * bench_db_commits_per_pass(db), sizeof(int64_t));
    for (unsigned i = 0; i < versions; i++)
        bench_write_pass(db, 1, INFINITY, effort);
    return db;
}

/* The two databases take turns, so that the machine's drift affects both alike. */
static void compare_with_no_history(bench_db *db)
{
    if (!bench_wants(db->job, "get-unslowed"))
        return;
    bench_db *plain =
        load_versions(db->job, "plain", db->data.shape.entries, 1, &(bench_effort){0});
    plain->store->compact(plain->handle);
    bench_verify_all(plain);
    bench_work work = reading(bench_step_get);
    for (int i = 0; i < BENCH_WINDOWS; i++) {
        double with = bench_window(db, &work, NULL);
        bench_record(db->job, "get-unslowed", with / bench_window(plain, &work, NULL), NULL);
    }
    bench_db_free(plain);
}

void bench_run_history(bench_job *job)
{
    unsigned versions = job->shape.versions;
    bench_effort effort = {0};
    bench_db *db =
        load_versions(job, "db", FY_MAX(1, job->shape.entries / versions), versions, &effort);
    describe(db, versions);
    record_rate(job, "put-100", &effort);
    bench_measure(db, "get-fresh", reading_at_once(bench_step_get));
    bench_measure(db, "get-past-fresh", reading_at_once(bench_step_get_past));
    if (end_early(db))
        return;

    compact(db, "compact");
    bench_verify_all(db);
    bench_measure(db, "get", reading(bench_step_get));
    bench_measure(db, "scan", counting(bench_step_scan));
    bench_measure(db, "scan-past", counting(bench_step_scan_past));
    bench_measure(db, "get-past", reading(bench_step_get_past));
    record_memory(job);
    compare_with_no_history(db);
    bench_db_close(db);
    bench_record(job, "disk", (double)bench_dir_bytes(db->config.dir) / (double)effort.operations,
                 NULL);
    bench_db_free(db);
}

/* Only a control group also limits the page cache, and setting one up is for whoever runs this. */
void bench_run_beyond_memory(bench_job *job)
{
    uint64_t allowed = bench_memory_allowed_bytes();
    if (allowed > LARGEST_MEMORY_LIMIT_MIB * FY_MIB) {
        bench_skip(job, "*",
                   "%" PRIu64 " MiB of memory are allowed; use a control group of at most %d MiB, "
                   "as with systemd-run --user --scope -p MemoryMax=1G -p MemorySwapMax=0",
                   allowed / FY_MIB, LARGEST_MEMORY_LIMIT_MIB);
        return;
    }
    size_t entry_bytes = bench_shape_key_bytes(&job->shape) + job->shape.value_bytes;
    bench_db *db = load(job, 4 * allowed / entry_bytes, allowed);
    compact(db, "compact");
    bench_verify_all(db);
    bench_measure(db, "get", reading(bench_step_get));
    bench_measure(db, "seek", reading(bench_step_seek));
    bench_measure(db, "scan-values", reading(bench_step_scan));
    record_memory(job);
    bench_db_free(db);
}
