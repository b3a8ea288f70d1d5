jvmbpf_test(methods_test views)
add_dependencies(methods_test jvmbpf)
