jvmbpf_test(probes_test)
add_dependencies(probes_test jvmbpf)
