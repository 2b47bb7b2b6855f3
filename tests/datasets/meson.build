foreach name : ['values', 'sorter', 'api', 'model']
  test(
    'datasets ' + name,
    executable('test-datasets-' + name, 'test_' + name + '.c', dependencies: test_support),
    suite: 'datasets',
    timeout: 120,
  )
endforeach
