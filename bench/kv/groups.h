/* bench/kv/groups.h: the steps of each group of the key-value suites. suite.c has their rows. */
#pragma once
#include "bench/suite.h"

void bench_run_put(bench_job *job);
void bench_run_sync(bench_job *job);
void bench_run_load(bench_job *job);
void bench_run_history(bench_job *job);
void bench_run_beyond_memory(bench_job *job);
