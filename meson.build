project(
  'fydb',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=c17', 'buildtype=release', 'warning_level=2'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DFY_VERSION="@0@"'.format(meson.project_version()),
  compiler.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wvla',
    '-Wno-unused-parameter',
    '-fno-semantic-interposition',
  ),
  language: 'c',
)

if get_option('fuzz')
  # Only what guides libFuzzer most cheaply, so that the tests can run in the same build.
  coverage = '-fsanitize-coverage=inline-8bit-counters,pc-table'
  add_project_arguments(coverage, language: 'c')
  add_project_link_arguments(coverage, language: 'c')
endif

includes = include_directories('.', 'include')
library_dependencies = [
  dependency('threads'),
  dependency('liburing'),
  dependency('libxxhash', version: '>=0.8'),
  dependency('libzstd'),
]

# Each layer adds its files, and includes only the layers before it.
library_sources = []
subdir('base')
subdir('journal')
subdir('btree')
subdir('segments')
subdir('engine')
subdir('datasets')

libfydb_inner = static_library(
  'fydb-inner',
  library_sources,
  include_directories: includes,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
libfydb = shared_library(
  'fydb',
  objects: libfydb_inner.extract_all_objects(recursive: false),
  dependencies: library_dependencies,
  version: meson.project_version(),
  install: true,
)
libfydb_archive = custom_target(
  output: 'libfydb.a',
  input: libfydb_inner,
  command: [find_program('scripts/seal-archive'), '@INPUT@', '@OUTPUT@', compiler.cmd_array()],
  install: true,
  install_dir: get_option('libdir'),
)
subdir('include')
import('pkgconfig').generate(
  libfydb,
  description: 'A database that remembers',
  libraries_private: library_dependencies,
)

# The project's own programs and tests also call the library's inner functions.
fydb_internal = declare_dependency(
  link_with: libfydb_inner,
  include_directories: includes,
  dependencies: library_dependencies,
)

subdir('sources')
subdir('session')
subdir('cli')

if get_option('bench')
  subdir('bench')
endif

cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('tests')
endif
