/* bench/kv/work.h: the operations that the key-value suites time. */
#pragma once
#include "bench/kv/driver.h"

/* Writes the next version of every entry, db->batch of them a commit, and times every commit.
 * Gives false if time ran out first, after which the database takes no further pass. */
bool bench_write_pass(bench_db *db, unsigned threads, double seconds, bench_effort *effort);
/* Reads back a sample of the last pass, which may be unfinished. */
void bench_verify_sample(bench_db *db);
/* Compares every byte of the present and, with history, of a past time. This also fills caches. */
void bench_verify_all(bench_db *db);

/* These need complete passes. Those of the past also need history. */
bench_step bench_step_get, bench_step_get_absent, bench_step_get_past, bench_step_seek,
    bench_step_scan, bench_step_scan_past;

/* Runs the wanted rows from ycsb-a to ycsb-f, on a database with one pass. They change it, so
 * nothing above may follow. */
void bench_ycsb(bench_db *db);
