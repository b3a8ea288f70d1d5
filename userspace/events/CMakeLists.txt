jvmbpf_library(events ledger resolver target)
target_link_libraries(events PRIVATE bpf_skeletons)
