subdir('support')
if get_option('bench')
  subdir('bench')
endif
