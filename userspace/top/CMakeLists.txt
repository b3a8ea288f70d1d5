jvmbpf_library(top views)
