jvmbpf_test(formats_test report)
