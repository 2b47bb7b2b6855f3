/* bench/kv/store.h: what the key-value suites ask of an engine.
 *
 * Ownership: close sessions before their store. A value is borrowed until its session's next call.
 * Threading: a store is shared; each thread opens a session of its own.
 * Failure:   any error ends the process through bench_fail.
 */
#pragma once
#include "bench/kv/check.h"

#define BENCH_PRESENT INT64_MAX

typedef struct {
    const char *dir;       /* exists */
    bool synced;           /* commits survive power loss, not only a killed process */
    bool history;          /* the past will be read */
    uint64_t memory_bytes; /* the limit that the process runs under, if the data exceeds it */
} bench_store_config;

typedef struct {
    fydb_slice key, value;
} bench_pair;

typedef struct {
    void *(*open)(const bench_store_config *config);
    void (*close)(void *store);
    /* NULL if the engine has no such thing. */
    void (*compact)(void *store);

    void *(*session_open)(void *store);
    void (*session_close)(void *session);

    /* One commit, outside any read. With history, gives a time at which to read it. */
    int64_t (*write)(void *session, const bench_pair *pairs, size_t count);

    /* Gets and scans come between these two. */
    void (*read_begin)(void *session, int64_t time);
    void (*read_end)(void *session);
    /* An absent key gives an empty value. */
    fydb_slice (*get)(void *session, fydb_slice key);
    /* Gives rows from start on to bench_check_row until that returns false or they end. */
    void (*scan)(void *session, fydb_slice start, bench_checker *checker);
} bench_store;
