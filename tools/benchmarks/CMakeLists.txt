file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(bench ${sources})
target_compile_options(bench PRIVATE -O0)  # It only starts programs and waits for them.
target_link_libraries(bench PRIVATE test_support formats symbolizer PkgConfig::libbpf)
add_dependencies(bench jvmbpf large_recording ring_replay)
add_subdirectory(accuracy)
add_subdirectory(large_recording)
add_subdirectory(ring_replay)
