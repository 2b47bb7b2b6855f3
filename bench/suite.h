/* bench/suite.h: what a suite of benchmarks declares, and what the harness gives it.
 *
 * A suite is a list of groups, and a group is a list of rows that share their setup. A job runs one
 * group for one engine, in a process and an empty directory of its own.
 *
 * Threading: only the thread that the job was given to may use it.
 * Failure:   an error or a wrong answer ends the job's process through bench_fail.
 */
#pragma once
#include "bench/latency.h"
#include "bench/options.h"

#define BENCH_SUBJECT "fydb"
#define BENCH_BEST_PEER "best peer"
#define BENCH_MAX_ENGINES 4
#define BENCH_MAX_TARGETS 2

typedef enum {
    BENCH_PER_SECOND, /* more is better */
    BENCH_FRACTION,   /* more is better */
    BENCH_SECONDS,
    BENCH_WORST_SECONDS, /* reported as the greatest sample, not the median */
    BENCH_BYTES,
} bench_unit;

/* To be `value` times as good as the peer or, without a peer, at least as good as `value` itself.
 */
typedef struct {
    const char *peer;
    double value;
} bench_target;

typedef struct {
    const char *name, *title;
    bench_unit unit;
    bench_target targets[BENCH_MAX_TARGETS];
} bench_row;

typedef struct {
    const char *name;
    /* Gives NULL if the engine is absent, as does a NULL function. The text is never freed. */
    const char *(*version)(void);
    const void *context;
} bench_engine;

typedef struct bench_job bench_job;

typedef struct {
    const char *name, *title;
    const bench_row *rows;
    size_t row_count;
    void (*run)(bench_job *job);
    const bench_engine *engines[BENCH_MAX_ENGINES]; /* BENCH_SUBJECT first */
    bench_shape shape;                              /* its nonzero fields replace the options' */
} bench_group;

typedef struct {
    const char *name;
    const bench_group *groups;
    size_t group_count;
    bool on_request; /* runs only when --only names it, or a part of it */
} bench_suite;

struct bench_job {
    const bench_options *options;
    const bench_group *group;
    const bench_engine *engine;
    bench_shape shape;
    const char *dir;
    struct bench_outcome *outcome;
};

/* Whether any row was asked for that matches the shell pattern, such as "ycsb-*" or "!(put)". */
bool bench_wants(const bench_job *job, const char *pattern);
/* Adds a sample to the row, if it was asked for. latency may be NULL. */
void bench_record(bench_job *job, const char *row, double value, const bench_latency *latency);
/* Gives the reason why the rows that match the pattern are not run for this engine. */
void bench_skip(bench_job *job, const char *pattern, const char *format, ...) FY_PRINTF(3, 4);
/* Says what data the group ran on, under its title. */
void bench_describe(bench_job *job, const char *format, ...) FY_PRINTF(2, 3);
