library_sources += files('nodes.c', 'tree.c')
