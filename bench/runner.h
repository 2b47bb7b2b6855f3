/* bench/runner.h: runs a group's jobs, one at a time. */
#pragma once
#include "bench/outcome.h"

/* Runs each round for each engine that takes part, in directories under scratch. A job that fails
 * does not stop the other engines; it makes the result false. */
bool bench_run_group(const bench_options *options, const char *scratch, bench_outcome *outcome);
