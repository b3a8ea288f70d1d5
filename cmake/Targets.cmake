# jvmbpf_library(NAME [DEPENDENCY...]): every .cpp file at or below the current folder.
function(jvmbpf_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# jvmbpf_embed(TARGET SYMBOL FILE): FILE's bytes, for EMBEDDED_FILE(SYMBOL) of base/embedded.h.
function(jvmbpf_embed target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.S)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embed.S.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()

# jvmbpf_test(NAME [DEPENDENCY...]): one GoogleTest program from the current folder's .cpp files.
set(test_processors 1)  # That each of its tests keeps busy.
set(lone_tests "")  # A GoogleTest filter for those of its tests that no other may run beside.
function(jvmbpf_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -O0)  # Optimising tests costs more time than it saves.
  target_link_libraries(${name} PRIVATE ${ARGN} test_support GTest::gmock GTest::gtest_main)
  if(JVMBPF_PRECOMPILE)
    target_precompile_headers(${name} REUSE_FROM test_support)
    # A suite whose libraries define macros that the header tests reads the header as text.
    target_compile_options(${name} PRIVATE -Wno-error=invalid-pch)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST TEST_FILTER "*-${lone_tests}"
                       PROPERTIES PROCESSORS ${test_processors})
  if(lone_tests)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST TEST_FILTER ${lone_tests}
                         PROPERTIES RUN_SERIAL TRUE)
  endif()
endfunction()
