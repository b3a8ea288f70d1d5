jvmbpf_library(record profile symbolizer PkgConfig::libbpf nlohmann_json::nlohmann_json)
jvmbpf_embed(record jvmbpf_agent_library ${PROJECT_BINARY_DIR}/jvm-agent/libjvmbpf-agent.so)
add_dependencies(record jvmbpf-agent)
