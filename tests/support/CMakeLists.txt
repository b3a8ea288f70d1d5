jvmbpf_library(test_support base GTest::gmock nlohmann_json::nlohmann_json)
target_compile_options(test_support PRIVATE -O0)
target_compile_options(test_support PUBLIC -pthread)  # Some suites get it anyway; all must agree.
set_source_files_properties(paths.cpp PROPERTIES
  COMPILE_DEFINITIONS "BUILD_DIR=\"${PROJECT_BINARY_DIR}\";SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
add_dependencies(test_support workloads)

if(JVMBPF_PRECOMPILE)
  target_precompile_headers(test_support PRIVATE <gmock/gmock.h> <filesystem> <random> <thread>)
endif()

# Tests match many stacks of over a thousand frames.
set_source_files_properties(stacks.cpp PROPERTIES
  COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
