bench_core_sources = files('latency.c', 'options.c', 'system.c')
bench_sources = bench_core_sources + files('json.c', 'main.c', 'outcome.c', 'runner.c', 'table.c')
bench_dependencies = [fydb_internal, dependency('yajl'), compiler.find_library('m')]
bench_args = []

# Each folder adds to the lists above, and names its suites: NAME is `bench_NAME_suite` in C.
bench_suites = []
subdir('kv')
subdir('datasets')

fydb_bench = executable(
  'fydb-bench',
  bench_sources,
  c_args: bench_args + ['-DBENCH_SUITES=SUITE(@0@)'.format(') SUITE('.join(bench_suites))],
  dependencies: bench_dependencies,
)
