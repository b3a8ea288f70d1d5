# Debian keeps <asm/types.h> in a folder per architecture, which `-target bpf` doesn't search.
set(BPF_FLAGS -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror -I${PROJECT_SOURCE_DIR}
              -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
              -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.)
set(object ${CMAKE_CURRENT_BINARY_DIR}/sampler.bpf.o)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${BPF_CLANG} ${BPF_FLAGS} -MD -MF ${object}.d
          -c ${CMAKE_CURRENT_SOURCE_DIR}/sampler.bpf.c -o ${object}
  DEPENDS sampler.bpf.c
  DEPFILE ${object}.d)
add_library(bpf_object STATIC)
jvmbpf_embed(bpf_object sampler_object ${object})
