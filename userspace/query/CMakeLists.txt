jvmbpf_library(query profile absl::time PkgConfig::re2)
