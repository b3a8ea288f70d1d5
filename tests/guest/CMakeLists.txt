jvmbpf_test(guest_test)
add_dependencies(guest_test jvmbpf)
