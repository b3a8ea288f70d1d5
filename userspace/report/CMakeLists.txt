jvmbpf_library(report profile nlohmann_json::nlohmann_json)
