sim_disk = declare_dependency(
  link_with: static_library('sim-disk', 'disk.c', 'media.c', dependencies: test_support),
  dependencies: test_support,
)
test('simulated disk', executable('test-disk', 'test_disk.c', dependencies: sim_disk), suite: 'sim')

fydb_sim = executable(
  'fydb-sim',
  files(
    'commits.c',
    'content.c',
    'lifecycle.c',
    'main.c',
    'model.c',
    'past.c',
    'reads.c',
    'run.c',
    'settings.c',
    'txns.c',
    'world.c',
  ),
  dependencies: sim_disk,
)
foreach name, arguments : {
  'random faults': ['faults', '--crashes', '2000'],
  'long runs without faults': ['calm', '--runs', '5', '--steps', '2000'],
  'a crash at each call': ['each-crash', '--runs', '2', '--steps', '60'],
  'each call failing': ['each-error', '--runs', '2', '--steps', '60'],
  'each allocation failing': ['each-alloc', '--runs', '2', '--steps', '60'],
}
  test(name, fydb_sim, args: arguments, suite: 'sim', timeout: 300)
endforeach
test(
  'real files and threads',
  fydb_sim,
  args: ['real', '--runs', '6'],
  suite: ['sim', 'threads'],
  timeout: 300,
)
