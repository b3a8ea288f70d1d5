jvmbpf_test(top_test)
add_dependencies(top_test jvmbpf)
