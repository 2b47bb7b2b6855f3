sim_disk = declare_dependency(
  link_with: static_library('sim-disk', 'disk.c', 'media.c', dependencies: test_support),
  dependencies: test_support,
)
test('simulated disk', executable('test-disk', 'test_disk.c', dependencies: sim_disk), suite: 'sim')
