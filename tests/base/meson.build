foreach name : ['bytes', 'files']
  test(name, executable('test-' + name, 'test_' + name + '.c', dependencies: test_support), suite: 'base')
endforeach
