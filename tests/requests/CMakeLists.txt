jvmbpf_test(requests_test record views)
add_dependencies(requests_test jvmbpf)
