jvmbpf_test(hotspot_test record)
add_dependencies(hotspot_test jvmbpf)
