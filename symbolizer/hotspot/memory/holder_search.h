#pragma once

#include <map>
#include <span>
#include <vector>

#include "symbolizer/hotspot/java_objects.h"

namespace jvmbpf {

// What keeps an object alive. Classes are spelled as the JVM does.
struct HolderPath {
  enum Root : std::uint8_t { kStaticField, kThread, kClass } root = kClass;
  std::string root_class{};
  std::string root_name{};             // Of the field or the thread.
  std::vector<std::string> classes{};  // From the root to the object. Each of a chain's comes once.
};

struct SoughtObject {
  std::uint64_t weak_handle = 0;  // Or 0, for one that begins a region of G1.
  std::uint64_t region = 0;
};

struct HolderSearch {
  std::map<std::size_t, HolderPath> paths;  // By the index of the object.
  std::string_view shortfall;               // Why it stopped early, if it did.
};

// Under ZGC and Shenandoah, which move any object at any time.
bool needs_pause_for_holders(const VmStructs& vm, const Memory& memory);

// Searches the heap breadth first, from the classes and threads. The JVM runs on, unless it needs a
// pause, which the caller must then hold.
HolderSearch find_holders(JavaObjects& objects, std::span<const SoughtObject> sought,
                          Nanos deadline, std::uint64_t most_bytes);

}  // namespace jvmbpf
