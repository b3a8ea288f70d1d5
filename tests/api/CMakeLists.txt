find_package(Java 11 REQUIRED COMPONENTS Development)
set(jar ${PROJECT_BINARY_DIR}/jvm-agent/api/jvmbpf.jar)
add_custom_command(
  OUTPUT classes/workloads/Profiled.class
  COMMAND ${Java_JAVAC_EXECUTABLE} -J-XX:TieredStopAtLevel=1 --release 8 -g -Xlint:all,-options,-try
          -Werror -cp ${jar} -sourcepath ${PROJECT_SOURCE_DIR}/tests/workloads/java -d classes
          ${CMAKE_CURRENT_SOURCE_DIR}/Profiled.java
  DEPENDS Profiled.java ${jar} jvmbpf-api
  VERBATIM)
add_custom_target(api_workload DEPENDS classes/workloads/Profiled.class)

jvmbpf_test(api_test)
add_dependencies(api_test jvmbpf api_workload)
