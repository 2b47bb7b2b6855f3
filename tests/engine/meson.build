engine_rig = declare_dependency(
  link_with: static_library('engine-rig', 'bank.c', 'rig.c', dependencies: sim_disk),
  dependencies: sim_disk,
)
foreach name : [
  'api',
  'damage',
  'flips',
  'growth',
  'history',
  'hosts',
  'isolation',
  'processes',
  'recovery',
  'scale',
  'threads',
]
  program = executable('test-' + name, 'test_' + name + '.c', dependencies: engine_rig)
  test(name, program, suite: name == 'threads' ? ['engine', 'threads'] : 'engine', timeout: 300)
endforeach
