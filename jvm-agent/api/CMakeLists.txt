find_package(Java 11 REQUIRED COMPONENTS Development)

file(GLOB sources CONFIGURE_DEPENDS jvmbpf/*.java)
add_custom_command(
  OUTPUT jvmbpf.jar
  COMMAND ${CMAKE_COMMAND} -E rm -rf classes
  COMMAND ${Java_JAVAC_EXECUTABLE} -J-XX:TieredStopAtLevel=1 --release 8 -Xlint:all,-options
          -d classes ${sources}
  COMMAND ${Java_JAR_EXECUTABLE} cfm jvmbpf.jar ${CMAKE_CURRENT_SOURCE_DIR}/MANIFEST.MF -C classes .
  DEPENDS ${sources} MANIFEST.MF
  VERBATIM)
add_custom_target(jvmbpf-api DEPENDS jvmbpf.jar)
