include(${PROJECT_SOURCE_DIR}/cmake/Architecture.cmake)

file(GLOB jdk_headers /usr/lib/jvm/*/include)
find_path(JVMTI_INCLUDE_DIR jvmticmlr.h HINTS $ENV{JAVA_HOME}/include ${jdk_headers} REQUIRED)

# No C++ runtime and no versioned imports, so that one file loads under any glibc and under musl.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(jvmbpf-agent MODULE ${sources})
target_include_directories(jvmbpf-agent PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(jvmbpf-agent SYSTEM PRIVATE ${JVMTI_INCLUDE_DIR} ${JVMTI_INCLUDE_DIR}/linux)
target_compile_options(jvmbpf-agent PRIVATE
  -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden -fno-stack-protector
  -fno-sanitize=all -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS -fasynchronous-unwind-tables)
target_link_options(jvmbpf-agent PRIVATE
  -nostdlib -fno-sanitize=all
  LINKER:-z,now,-z,nodelete,-z,noexecstack,-Bsymbolic,--build-id,--strip-debug)
# Otherwise atomics call libgcc, which the agent does without.
if(JVMBPF_ARCHITECTURE STREQUAL arm64)
  target_compile_options(jvmbpf-agent PRIVATE -mno-outline-atomics)
endif()

include(probes-java/probes.cmake)
add_subdirectory(api)
