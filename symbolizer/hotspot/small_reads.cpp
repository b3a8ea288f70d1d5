#include "bpf/small_reads.h"

#include "base/memory.h"

int read_bytes(const void* memory, void* out, __u32 size, __u64 address) {
  return !static_cast<const jvmbpf::Memory*>(memory)->read(jvmbpf::VirtAddr{address}, out, size);
}
