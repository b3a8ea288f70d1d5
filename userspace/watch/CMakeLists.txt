jvmbpf_library(watch record)
