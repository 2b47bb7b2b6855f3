/* tests/sim/sim.h: one seeded run of random work on the engine, checked against the model.
 *
 * Failure: a disagreement prints its seed and step, and ends the process.
 */
#pragma once
#include "base/common.h"

typedef enum {
    SIM_NO_FAULTS,
    SIM_RANDOM_FAULTS,
    SIM_CRASH_AT,  /* at one disk call, and then at each call of the recovery in turn */
    SIM_FAIL_AT,   /* one disk call fails */
    SIM_STARVE_AT, /* one allocation fails */
} sim_faults;

typedef struct {
    uint64_t seed;
    size_t steps;
    sim_faults faults;
    uint64_t at; /* the number of the call or allocation, from 0 */
    /* A path at which to make a real database with its own threads. There are then no faults. */
    const char *dir;
    bool trace;
} sim_options;

typedef struct {
    uint64_t runs, steps, commits, bulk_commits, conflicts, erasures, overflows, merges, readers,
        windows;
    /* A crash counts only if it stopped a writer. */
    uint64_t kills, power_cuts, crashes_in_recovery, lost_unsynced_commits;
    uint64_t calls, failed_calls, full_refusals, allocations, failed_allocations;
} sim_counts;

/* Adds to counts. */
void sim_run(const sim_options *options, sim_counts *counts);
