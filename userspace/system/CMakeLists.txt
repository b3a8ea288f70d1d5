jvmbpf_library(system profile PkgConfig::libbpf PkgConfig::re2 nlohmann_json::nlohmann_json)
target_compile_definitions(system PRIVATE JVMBPF_VERSION="${PROJECT_VERSION}")
target_link_libraries(system PRIVATE bpf_skeletons)
