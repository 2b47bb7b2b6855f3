bench_sources += files('orders.c', 'suite.c')
bench_dependencies += fydb_session
bench_suites += 'datasets'
