jvmbpf_library(sources batch)
target_link_libraries(sources PUBLIC bpf_skeletons)
