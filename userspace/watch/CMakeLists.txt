jvmbpf_library(watch push record)
