# libcsv is only a second opinion for the tests.
libcsv = compiler.find_library('csv', has_headers: 'csv.h')
test(
  'sources csv',
  executable('test-sources-csv', 'test_csv.c', dependencies: [test_support, fydb_sources, libcsv]),
  suite: 'sources',
)
