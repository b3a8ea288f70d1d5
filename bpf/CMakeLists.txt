include(${PROJECT_SOURCE_DIR}/cmake/Architecture.cmake)

# Debian keeps <asm/types.h> in a folder per architecture, which `-target bpf` doesn't search.
set(BPF_FLAGS -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror -I${PROJECT_SOURCE_DIR}
              -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
              -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.)
if(JVMBPF_ARCHITECTURE STREQUAL arm64)
  list(APPEND BPF_FLAGS -DJVMBPF_ARM64)
endif()
add_library(bpf_object STATIC)

# NAME.bpf.c becomes the embedded file NAME_object.
file(GLOB sources CONFIGURE_DEPENDS *.bpf.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${BPF_CLANG} ${BPF_FLAGS} -MD -MF ${object}.d -c ${source} -o ${object}
    DEPENDS ${source}
    DEPFILE ${object}.d)
  jvmbpf_embed(bpf_object ${name}_object ${object})
endforeach()
