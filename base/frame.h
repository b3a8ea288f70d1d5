#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace jvmbpf {

// Recordings store these numbers: add at the end, and never reuse one.
enum class FrameKind : std::uint8_t {
  kNative = 0,
  kKernel = 1,
  kInterpreted = 2,
  kC1 = 3,
  kC2 = 4,       // Or another JIT's code.
  kInlined = 5,  // Java only: an inlined native function is kNative.
  kJvm = 6,      // HotSpot's own C++ and its generated stubs. Native, as far as suffixes go.
  kLabel = 7,    // Not code: an allocated class, a peer, a `--by` root.
  kPython = 8,
};
constexpr std::size_t kFrameKindCount = 9;

constexpr bool is_java_frame(FrameKind kind) {
  return kind == FrameKind::kInterpreted || kind == FrameKind::kC1 || kind == FrameKind::kC2 ||
         kind == FrameKind::kInlined;
}

// Of a language that has a runtime here.
constexpr bool is_managed_frame(FrameKind kind) {
  return is_java_frame(kind) || kind == FrameKind::kPython;
}

constexpr std::string_view kGilFrame = "[GIL]";  // A Python thread waits for it, or hands it over.

// Bits of Frame::flags, stored likewise.
constexpr std::uint8_t kFrameUnnamed = 1;          // `libfoo.so+0x1a40`, `[jit]`, `[unloaded]`.
constexpr std::uint8_t kFrameImprecise = 2;        // Its inlining is that of the next safepoint.
constexpr std::uint8_t kFrameNativeMethod = 4;     // A Java method declared `native`.
constexpr std::uint8_t kFrameInferred = 8;         // From the checks around the instruction.
constexpr std::uint8_t kFrameMayHideInlined = 16;  // The instruction may be an inlined callee's.
constexpr std::uint8_t kFrameHoldsMonitor = 32;    // Only told where that pins a virtual thread.

// One function at one line. The strings are borrowed, and may hold any bytes.
struct Frame {
  std::string_view name{};
  std::string_view module{};     // The ELF file's path or the kernel module; empty for Java.
  std::string_view file{};       // The source file.
  std::string_view signature{};  // A Java method descriptor, or C++ parameters: `(int, char*)`.
  std::uint32_t line = 0;
  FrameKind kind = FrameKind::kNative;
  std::uint8_t flags = 0;
  std::uint64_t address = 0;  // Of the instruction, in its module or code blob. 0 if not kept.

  bool operator==(const Frame&) const = default;
};

// Dense, from 0, within one FrameTable.
enum class FrameId : std::uint32_t {};

}  // namespace jvmbpf
