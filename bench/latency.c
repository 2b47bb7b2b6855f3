#include "bench/latency.h"

void bench_latency_merge(bench_latency *into, const bench_latency *from)
{
    for (size_t i = 0; i < FY_COUNT(into->counts); i++)
        into->counts[i] += from->counts[i];
    into->total += from->total;
    into->worst_ns = FY_MAX(into->worst_ns, from->worst_ns);
}

static uint64_t bucket_limit_ns(size_t bucket)
{
    size_t shift = FY_MAX(bucket >> BENCH_LATENCY_STEP_BITS, 1) - 1;
    return ((uint64_t)(bucket - (shift << BENCH_LATENCY_STEP_BITS) + 1) << shift) - 1;
}

double bench_latency_quantile(const bench_latency *latency, double fraction)
{
    size_t bucket = 0;
    uint64_t seen = latency->counts[0];
    while ((double)seen < fraction * (double)latency->total)
        seen += latency->counts[++bucket];
    return (double)FY_MIN(bucket_limit_ns(bucket), latency->worst_ns) / 1e9;
}
