install_headers('fydb.h')
