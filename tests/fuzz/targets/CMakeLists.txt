jvmbpf_library(fuzz_targets record views test_support)
target_sources(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/tests/hotspot/parked_jvm.cpp)
target_compile_options(fuzz_targets PRIVATE -O0)
