/* bench/outcome.h: a group's samples, and their medians and verdicts.
 *
 * Ownership: an outcome is shared memory, which jobs fill one at a time from their own processes.
 */
#pragma once
#include "bench/suite.h"

#define BENCH_MAX_SAMPLES (8 * BENCH_MAX_ROUNDS)
#define BENCH_TEXT_BYTES 256

/* Latencies are in seconds, and 0 where none was taken. */
typedef enum {
    BENCH_VALUE,
    BENCH_P50,
    BENCH_P99,
    BENCH_P999,
    BENCH_SLOWEST,
    BENCH_MEMORY, /* the job's peak of anonymous bytes so far */
    BENCH_FIGURES,
} bench_figure;

/* One row of one engine. */
typedef struct {
    double samples[BENCH_FIGURES][BENCH_MAX_SAMPLES];
    unsigned count;
    char reason[BENCH_TEXT_BYTES]; /* why there are no samples */
} bench_cell;

typedef struct {
    const bench_row *row;
    bool wanted;
    bench_cell cells[BENCH_MAX_ENGINES];
} bench_result;

typedef struct bench_outcome {
    const bench_suite *suite;
    const bench_group *group;
    const char *versions[BENCH_MAX_ENGINES]; /* NULL for an engine that does not take part */
    char description[BENCH_TEXT_BYTES];
    bool failed[BENCH_MAX_ENGINES];
    bench_result results[]; /* one for each row of the group */
} bench_outcome;

bench_outcome *bench_outcome_open(const bench_suite *suite, const bench_group *group);
void bench_outcome_close(bench_outcome *outcome);
/* Forgets the engine's samples, since none can be trusted. */
void bench_outcome_fail(bench_outcome *outcome, size_t engine);
size_t bench_group_engine_count(const bench_group *group);

/* The median, but the greatest of figures that tell the worst case. The cell must have samples. */
double bench_cell_figure(const bench_cell *cell, const bench_row *row, bench_figure figure);

typedef struct {
    const char *peer; /* the engine that was compared with, or NULL */
    double ratio;     /* how many times as good as the peer, or as the bound, FyDB is */
    bool measured, met;
} bench_verdict;

bench_verdict bench_judge(const bench_group *group, const bench_result *result,
                          bench_target target);
