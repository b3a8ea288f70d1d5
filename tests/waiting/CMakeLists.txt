jvmbpf_test(waiting_test record)
add_dependencies(waiting_test jvmbpf)
