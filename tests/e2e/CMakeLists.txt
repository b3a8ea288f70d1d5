jvmbpf_test(e2e_test)
add_dependencies(e2e_test jvmbpf)
