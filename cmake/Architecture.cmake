if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(JVMBPF_ARCHITECTURE arm64)
  set(other_architecture x86)
else()
  set(JVMBPF_ARCHITECTURE x86)
  set(other_architecture arm64)
endif()

# Of NAME_x86.cpp and NAME_arm64.cpp at or below the including folder, only one is compiled.
file(GLOB_RECURSE other_sources CONFIGURE_DEPENDS *_${other_architecture}.cpp)
set_source_files_properties(${other_sources} PROPERTIES HEADER_FILE_ONLY ON)
