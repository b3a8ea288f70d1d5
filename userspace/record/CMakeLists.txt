jvmbpf_library(record events sink)
