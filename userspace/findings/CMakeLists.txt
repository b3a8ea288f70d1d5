jvmbpf_library(findings query)
