fydbctl = executable(
  'fydbctl',
  'bus_error.c',
  'command.c',
  'help.c',
  'main.c',
  'parse.c',
  'printer.c',
  dependencies: fydb_session,
  install: true,
)
