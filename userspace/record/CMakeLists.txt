jvmbpf_library(record profile symbolizer PkgConfig::libbpf nlohmann_json::nlohmann_json)
