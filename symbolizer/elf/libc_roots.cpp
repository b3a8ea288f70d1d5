#include "symbolizer/elf/libc_roots.h"

#include <array>
#include <cstdint>
#include <string_view>

namespace jvmbpf {
namespace {

enum class Libc : std::uint8_t { kNone, kGlibc, kMusl };

Libc libc_of(const Frame& frame) {
  const std::string_view file = frame.module.substr(frame.module.rfind('/') + 1);
  if (file == "libc.so.6") return Libc::kGlibc;
  return is_musl(frame.module) ? Libc::kMusl : Libc::kNone;
}

bool is_unnamed_in(Libc libc, const Frame& frame) {
  return (frame.flags & kFrameUnnamed) != 0 && libc_of(frame) == libc;
}

}  // namespace

// Debian's loader is a link to the library.
bool is_musl(std::string_view path) {
  return path.substr(path.rfind('/') + 1).starts_with("ld-musl-") ||
         path.ends_with("-musl/libc.so");
}

void name_libc_roots(std::span<FrameId> stack, FrameTable& frames) {
  constexpr std::size_t kRootFrames = 4;
  std::array<Frame, kRootFrames> root{};  // Outermost first.
  for (std::size_t i = 0; i < kRootFrames && i < stack.size(); ++i) {
    root[i] = frames[stack[stack.size() - 1 - i]];
  }
  const auto give_name = [&](std::size_t at, std::string_view name) {
    stack[stack.size() - 1 - at] = frames.intern({.name = name, .module = root[at].module});
  };
  const auto calls_program = [&](std::size_t at) {
    return at + 1 < stack.size() && libc_of(root[at + 1]) == Libc::kNone &&
           root[at + 1].kind != FrameKind::kKernel;
  };

  if (is_unnamed_in(Libc::kGlibc, root[1]) && libc_of(root[0]) == Libc::kGlibc &&
      calls_program(1)) {
    if (is_unnamed_in(Libc::kGlibc, root[0])) give_name(0, "clone3");  // `clone` is exported.
    give_name(1, "start_thread");
  } else if (is_unnamed_in(Libc::kGlibc, root[2]) && root[1].name == "__libc_start_main" &&
             calls_program(2)) {
    give_name(2, "__libc_start_call_main");
  } else if (is_unnamed_in(Libc::kMusl, root[1]) && calls_program(1)) {
    if (is_unnamed_in(Libc::kMusl, root[0])) {
      give_name(0, "__clone");
      give_name(1, "[thread start]");  // One of two, for POSIX's threads and for C11's.
    } else if (libc_of(root[0]) == Libc::kNone) {
      give_name(1, "libc_start_main_stage2");
    }
  }
}

}  // namespace jvmbpf
