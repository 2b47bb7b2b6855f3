specimen = declare_dependency(
  link_with: static_library('specimen', 'specimen.c', dependencies: files_rig),
  dependencies: files_rig,
)
fuzz_targets = {
  'block': [fydb_internal],
  'journal': [specimen],
  'manifest': [specimen],
  'ops': [specimen],
  'segment': [specimen],
  'rows': [fydb_internal],
  'sources': [fydb_sources],
  'dump': [fydb_session],
}
foreach name, dependencies : fuzz_targets
  target = executable(
    'fuzz-' + name,
    name + '.c',
    dependencies: dependencies,
    link_args: '-fsanitize=fuzzer',
  )
  # Enough to show that the target works. Finding faults takes longer runs, by hand.
  arguments = ['-seed=1', '-runs=300', '-max_len=512', '-len_control=0', '-entropic=0']
  if import('fs').exists(name + '.dict')
    arguments += '-dict=' + (meson.current_source_dir() / name + '.dict')
  endif
  test(name, target, args: arguments, suite: 'fuzz', timeout: 300)
endforeach
