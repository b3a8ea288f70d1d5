jvmbpf_test(pipeline_test record)
