jvmbpf_test(memory_test profile)
add_dependencies(memory_test jvmbpf)
