jvmbpf_test(timeline_test record report)
add_dependencies(timeline_test jvmbpf)
