library_sources += files(
  'env_system.c',
  'error.c',
  'file.c',
  'hash.c',
  'memory.c',
  'sort.c',
  'threads.c',
  'timetext.c',
  'uring.c',
)
