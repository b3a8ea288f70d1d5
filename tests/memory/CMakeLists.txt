jvmbpf_test(memory_test)
add_dependencies(memory_test jvmbpf)
