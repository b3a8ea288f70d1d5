include(${PROJECT_SOURCE_DIR}/cmake/Architecture.cmake)

# Debian keeps <asm/types.h> in a folder per architecture, which `-target bpf` doesn't search.
set(BPF_FLAGS -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror -I${PROJECT_SOURCE_DIR}
              -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
              -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.)
if(JVMBPF_ARCHITECTURE STREQUAL arm64)
  list(APPEND BPF_FLAGS -DJVMBPF_ARM64)
endif()

# NAME.bpf.c becomes the header "skeletons/NAME_bpf.h", which holds the object and the struct NAME_bpf.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${generated}/skeletons)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.bpf.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${BPF_CLANG} ${BPF_FLAGS} -MD -MF ${object}.d -c ${source} -o ${object}
    DEPENDS ${source}
    DEPFILE ${object}.d)
  set(skeleton ${generated}/skeletons/${name}_bpf.h)
  add_custom_command(
    OUTPUT ${skeleton}
    COMMAND ${BPFTOOL} gen skeleton ${object} name ${name}_bpf > ${skeleton}.new
    COMMAND ${CMAKE_COMMAND} -E rename ${skeleton}.new ${skeleton}
    DEPENDS ${object})
  list(APPEND skeletons ${skeleton})
endforeach()

add_library(bpf_skeletons INTERFACE ${skeletons})
target_include_directories(bpf_skeletons SYSTEM INTERFACE ${generated})
