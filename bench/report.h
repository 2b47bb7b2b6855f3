/* bench/report.h: outcomes as a table for people, and as JSON for programs. */
#pragma once
#include "bench/outcome.h"

#include <stdio.h>

typedef struct {
    unsigned met, missed, not_run;
} bench_tally;

void bench_table_heading(const bench_options *options);
/* Prints the group's table, and adds its verdicts to tally. */
void bench_table_print(const bench_outcome *outcome, bench_tally *tally);

void bench_json_write(FILE *file, const bench_options *options, bench_outcome *const *outcomes,
                      size_t count);
