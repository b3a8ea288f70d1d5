jvmbpf_test(viewer_test report)
