jvmbpf_library(record profile symbolizer bpf_object PkgConfig::libbpf nlohmann_json::nlohmann_json)
jvmbpf_embed(record jvmbpf_agent_library ${PROJECT_BINARY_DIR}/jvm-agent/libjvmbpf-agent.so)
add_dependencies(record jvmbpf-agent)
target_compile_definitions(record PRIVATE JVMBPF_VERSION="${PROJECT_VERSION}")
