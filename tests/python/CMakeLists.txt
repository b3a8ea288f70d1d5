jvmbpf_test(python_test symbolizer)
add_dependencies(python_test jvmbpf)
