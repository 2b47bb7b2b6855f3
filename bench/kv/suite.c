/* The rows and targets of the key-value suites. */
#include "bench/kv/engines.h"
#include "bench/kv/groups.h"

#define RATE(name_, title_, ...)                                                                   \
    {                                                                                              \
        .name = (name_), .title = (title_), .unit = BENCH_PER_SECOND, .targets = { __VA_ARGS__ }   \
    }
#define COST(name_, title_, unit_, ...)                                                            \
    {                                                                                              \
        .name = (name_), .title = (title_), .unit = (unit_), .targets = { __VA_ARGS__ }            \
    }

#define MEMORY_ROW COST("memory", "Peak anonymous memory", BENCH_BYTES, {NULL, 512.0 * FY_MIB})
#define OPEN_ROW COST("open", "Open and one get", BENCH_SECONDS, {NULL, 0.010})
#define COMPACT_ROW COST("compact", "Full compaction", BENCH_SECONDS, {0})

static const bench_row put_rows[] = {
    RATE("put", "One put a commit", {"rocksdb", 3}, {"lmdb", 1}),
    RATE("sustained", "The same, overwriting until --sustain is over", {0}),
    COST("p99.9", "99.9th percentile of a put", BENCH_SECONDS, {"rocksdb", 1}),
    COST("stall", "Slowest put", BENCH_WORST_SECONDS, {NULL, 0.100}),
    COST("written", "Bytes written for a put", BENCH_BYTES, {"rocksdb", 1}),
    OPEN_ROW,
    MEMORY_ROW,
};

static const bench_row sync_rows[] = {
    RATE("1-thread", "Synced commits, 1 thread", {"rocksdb", 1.2}),
    RATE("16-threads", "Synced commits, 16 threads", {"rocksdb", 2}),
};

static const bench_row load_rows[] = {
    RATE("put-1000", "1,000 puts a commit", {"rocksdb", 4}),
    RATE("get-fresh", "Get, straight after loading", {"lmdb", 1.5}),
    RATE("seek-fresh", "Seek and read 50, before compaction", {0}),
    RATE("scan-fresh", "Full scan, before compaction", {0}),
    COMPACT_ROW,
    RATE("get", "Get", {"lmdb", 2}),
    RATE("get-threads", "Get, a thread on every core", {0}),
    RATE("get-absent", "Get of an absent key", {"rocksdb", 2}),
    RATE("seek", "Seek and read 50", {"lmdb", 2}),
    RATE("scan", "Full scan", {"lmdb", 2}),
    RATE("scan-values", "Full scan that reads from every value", {0}),
    RATE("get-cold", "Get, starting with nothing in the page cache", {0}),
    RATE("ycsb-a", "YCSB A: half updates", {BENCH_BEST_PEER, 2}),
    RATE("ycsb-b", "YCSB B: mostly reads", {BENCH_BEST_PEER, 2}),
    RATE("ycsb-c", "YCSB C: only reads", {BENCH_BEST_PEER, 2}),
    RATE("ycsb-d", "YCSB D: reads of the latest", {BENCH_BEST_PEER, 2}),
    RATE("ycsb-e", "YCSB E: short scans", {BENCH_BEST_PEER, 2}),
    RATE("ycsb-f", "YCSB F: read, modify, write", {BENCH_BEST_PEER, 2}),
    COST("written", "Bytes written to load and compact an entry", BENCH_BYTES, {"rocksdb", 1}),
    COST("disk", "Bytes on disk for an entry", BENCH_BYTES, {0}),
    OPEN_ROW,
    MEMORY_ROW,
};

#define UNSLOWED_ROW                                                                               \
    COST("get-unslowed", "Speed of a get, against the same keys without history", BENCH_FRACTION,  \
         {NULL, 0.9})

static const bench_row history_rows[] = {
    RATE("put-100", "100 puts a commit", {"rocksdb", 4}),
    RATE("get-fresh", "Get of the present, straight after loading", {0}),
    RATE("get-past-fresh", "Get at a past time, before compaction", {0}),
    COMPACT_ROW,
    RATE("get", "Get of the present", {"rocksdb", 8}),
    UNSLOWED_ROW,
    RATE("get-past", "Get at a past time", {"rocksdb", 2}),
    RATE("scan", "Scan of the present", {"rocksdb", 50}),
    RATE("scan-past", "Scan at a past time", {"rocksdb", 4}),
    COST("disk", "Bytes on disk for a version", BENCH_BYTES, {NULL, 25}),
    MEMORY_ROW,
};

/* Most of the targets above hold only for 20 versions that differ in 16 bytes. */
static const bench_row other_history_rows[] = {
    RATE("put-100", "100 puts a commit", {0}),
    RATE("get", "Get of the present", {0}),
    UNSLOWED_ROW,
    RATE("get-past", "Get at a past time", {0}),
    RATE("scan", "Scan of the present", {0}),
    RATE("scan-past", "Scan at a past time", {0}),
    COST("disk", "Bytes on disk for a version", BENCH_BYTES, {0}),
    MEMORY_ROW,
};

static const bench_row beyond_memory_rows[] = {
    RATE("put-1000", "1,000 puts a commit", {"rocksdb", 1}),
    COMPACT_ROW,
    RATE("get", "Get", {"rocksdb", 1}),
    RATE("seek", "Seek and read 50", {"rocksdb", 1}),
    RATE("scan-values", "Full scan that reads from every value", {"rocksdb", 1}),
    MEMORY_ROW,
};

#define ROWS(array) .rows = (array), .row_count = FY_COUNT(array)
#define ALL_ENGINES .engines = {&bench_fydb, &bench_rocksdb, &bench_lmdb}
#define TWO_ENGINES .engines = {&bench_fydb, &bench_rocksdb}
#define PUT ROWS(put_rows), .run = bench_run_put, ALL_ENGINES
#define LOAD ROWS(load_rows), .run = bench_run_load, ALL_ENGINES
#define OTHER_HISTORY ROWS(other_history_rows), .run = bench_run_history, TWO_ENGINES

static const bench_group engine_groups[] = {
    {"put", "Single puts, written but not synced", PUT},
    {"sync", "Synced commits", ROWS(sync_rows), .run = bench_run_sync, ALL_ENGINES},
    {"load", "Loading and reading", LOAD},
    {"history", "With history", ROWS(history_rows), .run = bench_run_history, TWO_ENGINES},
    {"history-1000", "With 1,000 versions a key", OTHER_HISTORY, .shape = {.versions = 1000}},
};

const bench_suite bench_engine_suite = {"engine", engine_groups, FY_COUNT(engine_groups), false};

static const bench_group limited_groups[] = {
    {"beyond-memory", "Data four times the memory allowed", ROWS(beyond_memory_rows),
     .run = bench_run_beyond_memory, TWO_ENGINES},
};

const bench_suite bench_limited_suite = {"limited", limited_groups, FY_COUNT(limited_groups), true};

static const bench_group shape_groups[] = {
    {"keys-integer", "Integer keys", LOAD, .shape = {.keys = BENCH_KEYS_INTEGER}},
    {"keys-binary", "Random binary keys", LOAD, .shape = {.keys = BENCH_KEYS_BINARY}},
    {"keys-uuid", "UUIDs as keys", LOAD, .shape = {.keys = BENCH_KEYS_UUID}},
    {"keys-url", "Long URLs as keys", LOAD, .shape = {.keys = BENCH_KEYS_URL, .key_bytes = 200}},
    {"order-sequential", "Sequential order", LOAD, .shape = {.order = BENCH_SEQUENTIAL}},
    {"order-skewed", "Skewed reads", LOAD, .shape = {.order = BENCH_SKEWED}},
    {"values-8", "Values of 8 bytes", LOAD, .shape = {.value_bytes = 8}},
    {"values-4k", "Values of 4 KiB", LOAD, .shape = {.value_bytes = 4 * FY_KIB}},
    {"values-1m", "Values of 1 MiB", LOAD, .shape = {.value_bytes = FY_MIB}},
    {"threads-load", "Loading and reading on 4 threads", LOAD, .shape = {.threads = 4}},
    {"threads-put", "Single puts on 4 threads", PUT, .shape = {.threads = 4}},
    {"history-1", "With one version a key", OTHER_HISTORY, .shape = {.versions = 1}},
    {"history-random", "With history, of incompressible values", OTHER_HISTORY,
     .shape = {.values = BENCH_VALUES_RANDOM}},
    {"history-fresh", "With history, of versions that share nothing", OTHER_HISTORY,
     .shape = {.values = BENCH_VALUES_FRESH}},
};

const bench_suite bench_shapes_suite = {"shapes", shape_groups, FY_COUNT(shape_groups), true};

static const bench_group size_groups[] = {
    {"entries-10k", "10,000 entries", LOAD, .shape = {.entries = 10000}},
    {"entries-400k", "400,000 entries", LOAD, .shape = {.entries = 400000}},
    {"entries-40m", "40 million entries", LOAD, .shape = {.entries = 40000000}},
};

const bench_suite bench_sizes_suite = {"sizes", size_groups, FY_COUNT(size_groups), true};
