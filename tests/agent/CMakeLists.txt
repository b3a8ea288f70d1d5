jvmbpf_test(agent_test record)
add_dependencies(agent_test jvmbpf)
