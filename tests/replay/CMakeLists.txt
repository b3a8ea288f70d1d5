jvmbpf_test(replay_test symbolizer)
