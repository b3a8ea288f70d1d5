# Also keeps other tests from running beside a FUSE mount, which changes how every recorder reads.
set(test_processors 2)
jvmbpf_test(hostile_test record)
add_dependencies(hostile_test jvmbpf)
