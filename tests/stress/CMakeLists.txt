# The program behind tools/stress. tests/stress_run has its short run.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stress ${sources})
target_compile_options(stress PRIVATE -O0)  # It only starts programs and waits for them.
target_link_libraries(stress PRIVATE test_support PkgConfig::libbpf)
add_dependencies(stress jvmbpf)
