/* bench/kv/engines.h: the engines of the key-value suites. Each one's context is a bench_store. */
#pragma once
#include "bench/suite.h"

extern const bench_engine bench_fydb, bench_rocksdb, bench_lmdb;
