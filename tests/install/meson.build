executable('program', 'program.c', include_directories: includes, link_with: libfydb)
# A sanitized library cannot be linked as a user would link it.
if get_option('b_sanitize') == 'none'
  test(
    'install',
    find_program('check'),
    args: meson.project_build_root(),
    depends: [libfydb, libfydb_archive],
  )
endif
