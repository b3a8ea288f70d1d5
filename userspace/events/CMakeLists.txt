jvmbpf_library(events resolver target)
target_link_libraries(events PRIVATE bpf_skeletons)
