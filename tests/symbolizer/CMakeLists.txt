jvmbpf_test(symbolizer_test symbolizer system bcc)
