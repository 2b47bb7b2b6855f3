files_rig = declare_dependency(
  link_with: static_library('files-rig', 'forge.c', 'story.c', 'transcript.c', dependencies: engine_rig),
  dependencies: engine_rig,
)
foreach name : ['backup', 'live', 'salvage', 'verify', 'versions']
  program = executable('test-' + name, 'test_' + name + '.c', dependencies: files_rig)
  test(name, program, suite: 'files', timeout: 300)
endforeach
test(
  'fixture',
  executable('test-fixture', 'test_fixture.c', dependencies: files_rig),
  args: meson.current_source_dir() / 'fixture-1',
  suite: 'files',
)
