jvmbpf_test(symbolizer_test symbolizer bcc)
