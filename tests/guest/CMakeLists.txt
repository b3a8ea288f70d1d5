set(test_processors 2)
jvmbpf_test(guest_test)
add_dependencies(guest_test jvmbpf)
