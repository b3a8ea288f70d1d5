jvmbpf_test(formats_test views)
