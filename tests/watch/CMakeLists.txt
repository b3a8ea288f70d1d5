jvmbpf_test(watch_test watch)
add_dependencies(watch_test jvmbpf)
