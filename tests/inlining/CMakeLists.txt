jvmbpf_test(inlining_test symbolizer views Zydis)
add_dependencies(inlining_test jvmbpf api_workload accuracy)
