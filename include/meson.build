install_headers('fydb.h')
install_headers('fydb_files.h')
