#pragma once

#include <map>

#include "userspace/ledger/resident_pages.h"

namespace jvmbpf {

struct ThreadStack {
  AddressRange range;
  std::uint64_t robust_list = 0;  // Tells apart two threads with one id.
  std::uint32_t inner_tid = 0;    // 0 if it is not known.
};

// Brings `stacks`, which are by thread, up to date. A thread whose stack is not found has none.
void find_thread_stacks(Pid pid, const Memory& memory, const ResidentPages& pages,
                        std::map<Pid, ThreadStack>& stacks);

}  // namespace jvmbpf
