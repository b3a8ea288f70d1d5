jvmbpf_test(record_test record)
