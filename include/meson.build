install_headers('fydb.h', 'fydb_datasets.h', 'fydb_files.h')
