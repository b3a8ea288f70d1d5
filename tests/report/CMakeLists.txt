jvmbpf_test(report_test views)
add_dependencies(report_test jvmbpf)
