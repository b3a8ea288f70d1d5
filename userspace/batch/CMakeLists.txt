jvmbpf_library(batch tracker profile)
