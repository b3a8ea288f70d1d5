add_subdirectory(targets)
add_subdirectory(suite)
if(NOT JVMBPF_FUZZERS)
  return()
endif()

add_executable(fuzzer fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

# What the fuzzers explore is optimised, and tells them which branches it takes.
set(explored -O1 -fsanitize=fuzzer-no-link)
foreach(library base profile query formats symbolizer)
  target_compile_options(${library} PRIVATE ${explored})
  set_target_properties(${library} PROPERTIES UNITY_BUILD_BATCH_SIZE 8)
endforeach()
target_compile_options(views PRIVATE -fsanitize=fuzzer-no-link)  # Too slow to optimise.
set(parsers agent/agent_channel.cpp timeline/jit_parser.cpp timeline/pause_parser.cpp)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/userspace/runtimes/hotspot/)
set_property(SOURCE ${parsers} TARGET_DIRECTORY runtimes APPEND PROPERTY COMPILE_OPTIONS ${explored})
