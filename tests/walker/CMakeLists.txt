jvmbpf_test(walker_test symbolizer)
