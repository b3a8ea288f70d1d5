jvmbpf_library(resolver runtimes)
