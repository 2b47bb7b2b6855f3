python = import('python').find_installation('python3')
cli_environment = {
  'FYDBCTL': fydbctl.full_path(),
  'FYDB_DATA': get_option('data') == '' ? '' : meson.project_source_root() / get_option('data'),
  'PYTHONDONTWRITEBYTECODE': '1',
}
cli_suites = ['commands', 'import', 'output', 'past', 'tutorial']
if get_option('data') != ''
  cli_suites += 'public_data'
endif
foreach name : cli_suites
  test(
    'cli ' + name,
    python,
    args: files(name + '_test.py'),
    env: cli_environment,
    depends: fydbctl,
    suite: 'cli',
    timeout: 300,
  )
endforeach
