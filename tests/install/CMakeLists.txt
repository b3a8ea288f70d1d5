jvmbpf_test(install_test)
add_dependencies(install_test jvmbpf)
