test(
  'bench-parts',
  executable(
    'bench-parts-test',
    'parts_test.c',
    bench_core_sources + bench_check_sources,
    dependencies: [test_support, compiler.find_library('m')],
  ),
  suite: 'bench',
)

test(
  'bench-harness',
  find_program('python3'),
  args: [files('harness_test.py'), fydb_bench, files('../../bench/chart.py')],
  suite: 'bench',
  timeout: 180,
)
