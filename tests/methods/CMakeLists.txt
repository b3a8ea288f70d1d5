jvmbpf_test(methods_test report)
add_dependencies(methods_test jvmbpf)
