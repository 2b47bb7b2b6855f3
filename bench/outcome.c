#include "bench/outcome.h"

#include "bench/system.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static size_t outcome_bytes(const bench_group *group)
{
    return sizeof(bench_outcome) + group->row_count * sizeof(bench_result);
}

bench_outcome *bench_outcome_open(const bench_suite *suite, const bench_group *group)
{
    bench_outcome *outcome =
        mmap(NULL, outcome_bytes(group), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        bench_fail("out of memory");
    outcome->suite = suite;
    outcome->group = group;
    for (size_t i = 0; i < group->row_count; i++)
        outcome->results[i].row = &group->rows[i];
    return outcome;
}

void bench_outcome_close(bench_outcome *outcome)
{
    munmap(outcome, outcome_bytes(outcome->group));
}

void bench_outcome_fail(bench_outcome *outcome, size_t engine)
{
    outcome->failed[engine] = true;
    for (size_t i = 0; i < outcome->group->row_count; i++)
        outcome->results[i].cells[engine] = (bench_cell){.reason = "its job failed"};
}

size_t bench_group_engine_count(const bench_group *group)
{
    size_t count = 0;
    while (count < BENCH_MAX_ENGINES && group->engines[count] != NULL)
        count++;
    return count;
}

static bench_cell *cell_of(const bench_job *job, bench_result *result)
{
    size_t engine = 0;
    while (job->group->engines[engine] != job->engine)
        engine++;
    return &result->cells[engine];
}

/* The next wanted row from *index on that matches, or NULL. */
static bench_result *next_match(const bench_job *job, const char *pattern, size_t *index)
{
    while (*index < job->group->row_count) {
        bench_result *result = &job->outcome->results[(*index)++];
        if (result->wanted && fnmatch(pattern, result->row->name, FNM_EXTMATCH) == 0)
            return result;
    }
    return NULL;
}

bool bench_wants(const bench_job *job, const char *pattern)
{
    return next_match(job, pattern, &(size_t){0}) != NULL;
}

void bench_record(bench_job *job, const char *row, double value, const bench_latency *latency)
{
    bench_result *result = next_match(job, row, &(size_t){0});
    if (result == NULL)
        return;
    bench_cell *cell = cell_of(job, result);
    FY_ASSERT(cell->count < BENCH_MAX_SAMPLES);
    unsigned at = cell->count++;
    cell->samples[BENCH_VALUE][at] = value;
    cell->samples[BENCH_MEMORY][at] = (double)bench_memory_peak_bytes();
    if (latency == NULL)
        return;
    cell->samples[BENCH_P50][at] = bench_latency_quantile(latency, 0.5);
    cell->samples[BENCH_P99][at] = bench_latency_quantile(latency, 0.99);
    cell->samples[BENCH_P999][at] = bench_latency_quantile(latency, 0.999);
    cell->samples[BENCH_SLOWEST][at] = bench_latency_quantile(latency, 1);
}

void bench_skip(bench_job *job, const char *pattern, const char *format, ...)
{
    size_t index = 0;
    for (bench_result *result; (result = next_match(job, pattern, &index)) != NULL;) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(cell_of(job, result)->reason, BENCH_TEXT_BYTES, format, arguments);
        va_end(arguments);
    }
}

void bench_describe(bench_job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->outcome->description, BENCH_TEXT_BYTES, format, arguments);
    va_end(arguments);
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_cell_figure(const bench_cell *cell, const bench_row *row, bench_figure figure)
{
    FY_ASSERT(cell->count > 0);
    double sorted[BENCH_MAX_SAMPLES];
    memcpy(sorted, cell->samples[figure], sizeof sorted);
    qsort(sorted, cell->count, sizeof *sorted, compare_doubles);
    if (figure == BENCH_SLOWEST || figure == BENCH_MEMORY || row->unit == BENCH_WORST_SECONDS)
        return sorted[cell->count - 1];
    return (sorted[(cell->count - 1) / 2] + sorted[cell->count / 2]) / 2;
}

static double times_as_good(bench_unit unit, double ours, double theirs)
{
    return unit == BENCH_PER_SECOND || unit == BENCH_FRACTION ? ours / theirs : theirs / ours;
}

bench_verdict bench_judge(const bench_group *group, const bench_result *result, bench_target target)
{
    const bench_row *row = result->row;
    bench_verdict unmeasured = {.peer = target.peer};
    if (result->cells[0].count == 0)
        return unmeasured;
    double ours = bench_cell_figure(&result->cells[0], row, BENCH_VALUE);
    if (target.peer == NULL) {
        double ratio = times_as_good(row->unit, ours, target.value);
        return (bench_verdict){NULL, ratio, true, ratio >= 1};
    }
    bool any = strcmp(target.peer, BENCH_BEST_PEER) == 0;
    bench_verdict verdict = unmeasured;
    for (size_t i = 1; i < bench_group_engine_count(group); i++) {
        const char *peer = group->engines[i]->name;
        if (!any && strcmp(peer, target.peer) != 0)
            continue;
        /* The best peer is not known while one is missing. */
        if (result->cells[i].count == 0)
            return unmeasured;
        double theirs = bench_cell_figure(&result->cells[i], row, BENCH_VALUE);
        double ratio = times_as_good(row->unit, ours, theirs);
        if (!verdict.measured || ratio < verdict.ratio)
            verdict = (bench_verdict){peer, ratio, true, ratio >= target.value};
    }
    return verdict;
}
