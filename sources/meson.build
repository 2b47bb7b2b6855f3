yajl = dependency('yajl')
fydb_sources = declare_dependency(
  link_with: static_library(
    'fydb-sources',
    'csv.c',
    'csv_header.c',
    'escape.c',
    'exporter.c',
    'format.c',
    'infer.c',
    'input.c',
    'json.c',
    'source.c',
    'spelling.c',
    'table.c',
    dependencies: [fydb_internal, yajl],
  ),
  dependencies: [fydb_internal, yajl],
)
