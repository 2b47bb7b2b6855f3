subdir('support')
subdir('base')
subdir('sim')
subdir('datasets')
subdir('sources')
subdir('cli')
if get_option('bench')
  subdir('bench')
endif
