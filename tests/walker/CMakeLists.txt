include(${PROJECT_SOURCE_DIR}/cmake/Architecture.cmake)

jvmbpf_test(walker_test symbolizer)
