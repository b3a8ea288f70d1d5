file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(jvmbpf ${sources})
target_link_libraries(jvmbpf PRIVATE push record views top watch CLI11::CLI11)
target_compile_definitions(jvmbpf PRIVATE JVMBPF_VERSION="${PROJECT_VERSION}")
set_target_properties(jvmbpf PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# CLI11 takes long to optimise, and runs once.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
if(JVMBPF_STATIC)
  target_sources(jvmbpf PRIVATE ${PROJECT_SOURCE_DIR}/cmake/no_host_libraries.cpp)
  # glibc warns of each function that would need the host's libraries.
  target_link_options(jvmbpf PRIVATE -static-pie
                      LINKER:--gc-sections,--fatal-warnings,--wrap=__libc_dlopen_mode)
endif()
target_link_options(jvmbpf PRIVATE LINKER:-z,relro,-z,now)
