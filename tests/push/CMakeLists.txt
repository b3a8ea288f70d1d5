jvmbpf_test(push_test push)
add_dependencies(push_test jvmbpf)
