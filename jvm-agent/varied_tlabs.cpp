// JDK 8's `alloc` samples are taken at the ends of TLABs. Those have one size, so a loop that
// repeats a pattern falls in step with them, and one of its sites gets every sample. The JVM asks
// the heap how large each new TLAB may be, and this answers at random, from nothing up to the usual
// size.
#include <algorithm>
#include <atomic>

#include "jvm-agent/import_table.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/scramble.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"
#include "jvm-agent/vm_structs.h"

namespace jvmbpf::agent {
namespace {

using TlabLimit = std::size_t (*)(const void* heap, const char* thread);

void** tlab_limit_entry = nullptr;
TlabLimit original_tlab_limit = nullptr;
std::uintptr_t desired_words_offset = 0;
std::atomic<std::uint64_t> tlabs_made;

std::size_t varied_tlab_limit(const void* heap, const char* thread) {
  const std::size_t limit = original_tlab_limit(heap, thread);
  if (thread == nullptr) return limit;
  const auto words =
      value_at<std::size_t>(reinterpret_cast<std::uintptr_t>(thread) + desired_words_offset);
  const std::uint64_t bits = scramble(++tlabs_made);
  return std::min(limit, (words - (bits >> 24) % (words + 1)) * sizeof(void*));
}

bool start_varied_tlabs() {
  if (vm.release != 8 || vm.libjvm == nullptr) return false;
  const VmStructs structs{vm.libjvm};
  const std::uintptr_t tlab = structs.offset("Thread", "_tlab");
  const std::uintptr_t desired = structs.offset("ThreadLocalAllocBuffer", "_desired_size");
  auto* vtable = value_at<void**>(structs.static_word("Universe", "_collectedHeap"));
  if (tlab == 0 || desired == 0 || vtable == nullptr) return false;
  desired_words_offset = tlab + desired;
  tlab_limit_entry = vtable + control().tlab_limit_slot;
  void* original = *tlab_limit_entry;
  if (original == reinterpret_cast<void*>(varied_tlab_limit)) return true;
  original_tlab_limit = reinterpret_cast<TlabLimit>(original);
  replace_pointer(tlab_limit_entry, original, reinterpret_cast<void*>(varied_tlab_limit));
  return true;
}

void stop_varied_tlabs() {
  if (tlab_limit_entry == nullptr) return;
  replace_pointer(tlab_limit_entry, reinterpret_cast<void*>(varied_tlab_limit),
                  reinterpret_cast<void*>(original_tlab_limit));
}

}  // namespace

constinit const Feature kVariedTlabsFeature{
    .needed_for = channel::kVariedTlabs,
    .set_callbacks = nullptr,
    .start = start_varied_tlabs,
    .catch_up = nullptr,
    .stop = stop_varied_tlabs,
};

}  // namespace jvmbpf::agent
