jvmbpf_test(findings_test findings formats)
add_dependencies(findings_test jvmbpf)
