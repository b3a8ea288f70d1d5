jvmbpf_test(containers_test record)
