#include "symbolizer/hotspot/naming/synchronized_blocks.h"

namespace jvmbpf {

SynchronizedBlocks find_synchronized_blocks(std::string_view bytecodes) {
  constexpr std::uint8_t kLoad = 0x19, kFirstLoad = 0x2a, kStore = 0x3a, kFirstStore = 0x4b;
  constexpr std::uint8_t kDup = 0x59, kThrow = 0xbf, kEnter = 0xc2, kExit = 0xc3;
  const auto at = [&](std::size_t index) {
    return index < bytecodes.size() ? static_cast<std::uint8_t>(bytecodes[index]) : 0;
  };
  // Where the code goes on after the use of a local there, or nowhere.
  const auto after_local = [&](std::size_t index, std::uint8_t general, std::uint8_t first) {
    if (at(index) == general) return index + 2;
    return at(index) >= first && at(index) < first + 4 ? index + 1 : bytecodes.size();
  };
  SynchronizedBlocks blocks;
  std::size_t depth = 0, start = 0;
  // A block begins with `dup, astore, monitorenter`, and its handler ends with `monitorexit, aload,
  // athrow`.
  for (std::size_t i = 0; i < bytecodes.size(); ++i) {
    if (const std::size_t enter = after_local(i + 1, kStore, kFirstStore);
        at(i) == kDup && at(enter) == kEnter) {
      if (depth++ == 0) start = enter + 1;
    } else if (depth > 0 && at(i) == kExit && at(after_local(i + 1, kLoad, kFirstLoad)) == kThrow &&
               --depth == 0) {
      blocks.emplace_back(start, i);
    }
  }
  return blocks;
}

}  // namespace jvmbpf
