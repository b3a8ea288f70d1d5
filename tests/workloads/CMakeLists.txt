find_package(Java 11 REQUIRED COMPONENTS Development)
file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
cmake_path(GET javac PARENT_PATH jdk_bin)
cmake_path(GET jdk_bin PARENT_PATH jdk_home)

set(out ${CMAKE_CURRENT_BINARY_DIR}/out)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${out})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${out})

# Workloads are the same in every preset: optimised, without frame pointers, never sanitized.
set(CMAKE_C_FLAGS "")
set(CMAKE_EXE_LINKER_FLAGS "")
set(CMAKE_SHARED_LINKER_FLAGS "")
add_compile_options(-O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls -fno-builtin)
add_compile_definitions(_GNU_SOURCE)
include_directories(${PROJECT_SOURCE_DIR})

add_executable(native_workload native/native_workload.c)
add_executable(memcached_load native/memcached_load.c)
add_executable(probed_workload native/probed_workload.c)
add_executable(malloc_workload native/malloc_workload.c)
add_library(plugin SHARED native/plugin.c)
add_library(calls_python SHARED native/calls_python.c)
add_library(workloads_jni SHARED native/jni.c native/bytecodes.c native/resident.c)
target_include_directories(workloads_jni SYSTEM PRIVATE ${jdk_home}/include ${jdk_home}/include/linux)
set_target_properties(native_workload probed_workload PROPERTIES BUILD_RPATH $ORIGIN)

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} python/*.py)
foreach(script ${scripts})
  configure_file(${script} ${out}/${script} COPYONLY)
endforeach()

# Two hundred distinct methods, each calling the next.
foreach(level RANGE 1 199)
  math(EXPR next "${level} + 1")
  string(APPEND ladder "  static void level${level}(Runnable top) { level${next}(top); }\n")
endforeach()
configure_file(java/Ladder.java.in Ladder.java @ONLY)

file(GLOB java_sources CONFIGURE_DEPENDS java/workloads/*.java)
list(APPEND java_sources ${CMAKE_CURRENT_BINARY_DIR}/Ladder.java)
add_custom_command(
  OUTPUT ${out}/classes/workloads/Main.class
  COMMAND ${javac} -J-XX:TieredStopAtLevel=1 --release 8 -g -Xlint:all,-options -Werror
          -d ${out}/classes ${java_sources}
  DEPENDS ${java_sources}
  VERBATIM)
add_custom_target(workloads ALL DEPENDS ${out}/classes/workloads/Main.class)
add_dependencies(workloads native_workload probed_workload malloc_workload memcached_load plugin workloads_jni
                 calls_python)
