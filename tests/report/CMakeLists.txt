jvmbpf_test(report_test report)
add_dependencies(report_test jvmbpf)
