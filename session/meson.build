fydb_session = declare_dependency(
  link_with: static_library(
    'fydb-session',
    'audit.c',
    'call.c',
    'datasets.c',
    'dump.c',
    'import.c',
    'import_columns.c',
    'import_rows.c',
    'keys.c',
    'load.c',
    'local.c',
    'undo.c',
    'when.c',
    dependencies: fydb_sources,
  ),
  dependencies: fydb_sources,
)
