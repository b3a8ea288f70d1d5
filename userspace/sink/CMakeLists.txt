jvmbpf_library(sink batch formats)
