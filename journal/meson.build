library_sources += files('format.c', 'journal.c', 'replay.c', 'window.c')
