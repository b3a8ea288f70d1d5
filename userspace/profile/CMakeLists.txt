jvmbpf_library(profile base)
