jvmbpf_test(timeline_test record views)
add_dependencies(timeline_test jvmbpf)
