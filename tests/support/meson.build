test_support = declare_dependency(
  link_with: static_library('test-support', 'support.c', dependencies: [fydb_internal, cmocka]),
  dependencies: [fydb_internal, cmocka],
)
