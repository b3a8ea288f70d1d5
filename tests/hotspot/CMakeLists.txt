jvmbpf_test(hotspot_test record)
