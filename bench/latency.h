/* bench/latency.h: a histogram of durations, to within about 3%. Zeroed means empty. */
#pragma once
#include "base/common.h"

#define BENCH_LATENCY_STEP_BITS 5

typedef struct {
    uint64_t counts[64 << BENCH_LATENCY_STEP_BITS];
    uint64_t total, worst_ns;
} bench_latency;

FY_INLINE void bench_latency_add(bench_latency *latency, uint64_t ns)
{
    unsigned shift = 63 - BENCH_LATENCY_STEP_BITS -
                     (unsigned)__builtin_clzll(ns | (1U << BENCH_LATENCY_STEP_BITS));
    latency->counts[(shift << BENCH_LATENCY_STEP_BITS) + (ns >> shift)]++;
    latency->total++;
    latency->worst_ns = FY_MAX(latency->worst_ns, ns);
}

void bench_latency_merge(bench_latency *into, const bench_latency *from);
/* The seconds that this fraction of the durations did not exceed. A fraction of 1 is exact. */
double bench_latency_quantile(const bench_latency *latency, double fraction);
