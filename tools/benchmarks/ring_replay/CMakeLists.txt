add_executable(ring_replay EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(ring_replay PRIVATE record bpf_skeletons)
