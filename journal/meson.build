library_sources += files(
  'copy.c',
  'format.c',
  'journal.c',
  'replay.c',
  'scavenge.c',
  'window.c',
)
