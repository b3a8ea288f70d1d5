jvmbpf_library(push formats Threads::Threads)
