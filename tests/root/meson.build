# Not among the tests, since it needs root: ninja -C build test-as-root
test_disks = executable('test-disks', 'test_disks.c', dependencies: test_support)
run_target('test-as-root', command: [find_program('run'), test_disks.full_path()], depends: test_disks)
