jvmbpf_library(runtimes sources)
jvmbpf_embed(runtimes jvmbpf_agent_library ${PROJECT_BINARY_DIR}/jvm-agent/libjvmbpf-agent.so)
jvmbpf_embed(runtimes jvmbpf_api_jar ${PROJECT_BINARY_DIR}/jvm-agent/api/jvmbpf.jar)
add_dependencies(runtimes jvmbpf-agent jvmbpf-api)
