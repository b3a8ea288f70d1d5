if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# These are mostly built once, from nothing, where parsing library headers is most of the work.
if(CMAKE_BUILD_TYPE MATCHES "^(Release|Sanitize)$")
  set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile sources in batches")
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16 CACHE STRING "Sources in a batch")
  set(JVMBPF_PRECOMPILE ON)  # Elsewhere it would defeat ccache, or need a build before clang-tidy.
endif()
# g++ takes the sources in a batch for headers, where an anonymous namespace would be a mistake.
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()

# C++ only, so that the workloads stay as they are. The agent opts out by itself.
if(JVMBPF_SANITIZE)
  set(CMAKE_CXX_FLAGS_SANITIZE "-g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS \
    -fsanitize=${JVMBPF_SANITIZE} -fno-sanitize-recover=all")
endif()
