subdir('support')
subdir('base')
subdir('sim')
if get_option('bench')
  subdir('bench')
endif
