jvmbpf_library(target runtimes)
