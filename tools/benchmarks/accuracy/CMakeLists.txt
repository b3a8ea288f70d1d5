file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(accuracy ${sources})
target_compile_options(accuracy PRIVATE -O0)  # It mostly waits for JVMs.
target_link_libraries(accuracy PRIVATE test_support symbolizer)
add_dependencies(accuracy jvmbpf)
