jvmbpf_test(agent_test record)
