jvmbpf_test(unwinding_test symbolizer)
target_compile_definitions(unwinding_test PRIVATE PROGRAMS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/programs")
add_dependencies(unwinding_test jvmbpf)
