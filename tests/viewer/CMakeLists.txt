jvmbpf_test(viewer_test views)
