jvmbpf_test(top_test top)
add_dependencies(top_test jvmbpf)
