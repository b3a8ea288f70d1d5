# The arm64 unwinder needs no arm64 machine. It is built here apart from the library's own.
jvmbpf_test(arm64_test base)
foreach(name host_walker replay replay_format)
  target_sources(arm64_test PRIVATE ${PROJECT_SOURCE_DIR}/symbolizer/unwind/${name}.cpp)
endforeach()
target_compile_definitions(arm64_test PRIVATE JVMBPF_ARM64)
