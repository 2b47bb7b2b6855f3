bench_suites += ['engine', 'shapes', 'sizes', 'limited']
bench_check_sources = files('check.c', 'data.c')
bench_sources += bench_check_sources + files(
  'driver.c',
  'groups.c',
  'reads.c',
  'store_fydb.c',
  'store_lmdb.c',
  'store_rocksdb.c',
  'suite.c',
  'writes.c',
  'ycsb.c',
)

rocksdb = dependency('rocksdb', method: 'pkg-config', include_type: 'system', required: false)
if rocksdb.found()
  bench_dependencies += rocksdb
  bench_args += '-DBENCH_ROCKSDB_VERSION="@0@"'.format(rocksdb.version())
  if rocksdb.version().version_compare('>=10.7') # where it is RocksDB's own choice of cache
    bench_args += '-DBENCH_ROCKSDB_CLOCK_CACHE'
  endif
endif

lmdb = dependency('lmdb', method: 'pkg-config', required: false)
if lmdb.found()
  bench_dependencies += lmdb
  bench_args += '-DBENCH_LMDB'
endif
