jvmbpf_test(memory_test formats)
add_dependencies(memory_test jvmbpf)
