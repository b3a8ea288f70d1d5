jvmbpf_test(base_test base)
