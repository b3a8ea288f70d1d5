jvmbpf_test(memory_test formats ledger)
add_dependencies(memory_test jvmbpf)
