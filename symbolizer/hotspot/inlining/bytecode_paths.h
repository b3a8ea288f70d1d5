// What a method can do between two of its bytecodes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace jvmbpf {

struct Invoke {
  enum class Kind : std::uint8_t { kDirect, kVirtual, kDynamic };  // The last also for interfaces.

  std::uint16_t bci;
  std::uint16_t index;  // Of its entry in the constant pool's cache.
  Kind kind;
};

struct BytecodeWork {
  using Kinds = std::uint8_t;
  static constexpr Kinds kArithmetic = 1;  // Comparisons too.
  static constexpr Kinds kFieldLoad = 2;   // Also of a class or a length.
  static constexpr Kinds kArrayLoad = 4;
  static constexpr Kinds kStore = 8;
  static constexpr Kinds kInvoke = 16;
  static constexpr Kinds kRuntime = 32;  // Allocating or locking.
  static constexpr Kinds kLoop = 64;
  static constexpr Kinds kDivide = 128;  // Of integers.

  Kinds may = 0;   // On some path.
  Kinds must = 0;  // On every path.
  // Roughly in machine instructions, with nothing for what is invoked.
  std::uint32_t most = 0;
  std::uint32_t least = 0;
  // The first and the last bytecode that does any of it.
  std::uint16_t first_bci = UINT16_MAX;
  std::uint16_t last_bci = 0;
  std::vector<Invoke> invokes;

  void add_bci(std::uint16_t bci);
};

struct BytecodePaths {
  std::optional<std::uint16_t> from;  // Or the method's entry.
  std::optional<std::uint16_t> to;    // Or its return.
  bool includes_from = false;
  bool may_repeat = false;  // Whether a path may pass `from` and `to` on its way, in a loop.
};

// Of code that is not known.
BytecodeWork any_work();

// Nothing if there is no such path. `code` is as HotSpot has rewritten it, or gives any_work().
std::optional<BytecodeWork> work_on(std::string_view code, const BytecodePaths& paths);

// The kind of the one bytecode at `bci`.
BytecodeWork::Kinds work_at(std::string_view code, std::uint16_t bci);

}  // namespace jvmbpf
