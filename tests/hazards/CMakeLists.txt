jvmbpf_test(hazards_test record)
add_dependencies(hazards_test jvmbpf)
