#pragma once

#include "symbolizer/hotspot/unmounted_threads.h"

namespace jvmbpf {

// What reads one JVM's heap. It borrows `vm`, `memory` and `walk_layout`.
struct HeapReaders {
  HeapReaders(const VmStructs& vm, const Memory& memory, const NameLayout& names,
              const thread_name_layout& threads, const hotspot_layout& walk_layout)
      : objects(vm, memory, names, threads), unmounted(objects, containers, locks, walk_layout) {}

  JavaObjects objects;
  ThreadContainers containers{objects};
  JavaLocks locks{objects, containers};
  UnmountedThreads unmounted;
};

}  // namespace jvmbpf
