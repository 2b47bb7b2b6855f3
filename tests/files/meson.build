story_sources = files('forge.c', 'story.c', 'transcript.c')
files_rig = declare_dependency(
  link_with: static_library('files-rig', story_sources, dependencies: engine_rig),
  dependencies: engine_rig,
)
foreach name : ['backup', 'live', 'salvage', 'verify', 'versions']
  program = executable('test-' + name, 'test_' + name + '.c', dependencies: files_rig)
  test(name, program, suite: 'files', timeout: 300)
endforeach
