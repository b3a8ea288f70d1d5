# The Java side of method probes, embedded in the agent.
find_package(Java 11 REQUIRED COMPONENTS Development)
find_file(ASM_JAR asm.jar PATHS /usr/share/java REQUIRED)
set(probes ${CMAKE_CURRENT_BINARY_DIR}/probes-java)

file(GLOB probe_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.java)
set(probe_releases 8 9)
set(unsafe_packages sun.misc jdk.internal.misc)
foreach(release unsafe_package IN ZIP_LISTS probe_releases unsafe_packages)
  set(probe ${probes}/JvmbpfProbe${release}_BUILDTAG.java)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/Probe.java.in ${probe} @ONLY)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/Unsafe.java.in ${probes}/${release}/Unsafe.java @ONLY)
  list(APPEND probe_sources ${probe} ${probes}/${release}/Unsafe.java)
endforeach()

set(probe_8 ${probes}/classes/java/lang/JvmbpfProbe8_BUILDTAG.class)
set(probe_9 ${probes}/classes/java/lang/JvmbpfProbe9_BUILDTAG.class)
set(probe_loader ${probes}/classes/jvmbpf/probes/PrivateLoaderBUILDTAG.class)
set(probe_rewriter ${probes}/rewriter.jar)
add_custom_command(
  OUTPUT ${probe_8} ${probe_9} ${probe_loader} ${probe_rewriter}
  COMMAND ${Java_JAVAC_EXECUTABLE} -J-XX:TieredStopAtLevel=1 --release 8 -Xlint:all,-options -Werror
          -cp ${ASM_JAR} -d ${probes}/classes ${probe_sources}
  COMMAND ${Java_JAR_EXECUTABLE} cMf ${probe_rewriter} -C ${probes}/classes jvmbpf
  DEPENDS ${probe_sources} ${ASM_JAR}
  VERBATIM)
foreach(part probe_8 probe_9 probe_loader probe_rewriter)
  jvmbpf_embed(jvmbpf-agent jvmbpf_${part} ${${part}})
endforeach()
jvmbpf_embed(jvmbpf-agent jvmbpf_probe_asm ${ASM_JAR})
