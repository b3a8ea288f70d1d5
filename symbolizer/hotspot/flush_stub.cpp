#include "symbolizer/hotspot/flush_stub.h"

#include <array>

namespace jvmbpf {

std::optional<walk_position> caller_of_flush_stub(const walk_position& at, const Memory& code,
                                                  const Memory& stack) {
  // A loop over clflush between two fences, with no frame. It starts at a multiple of 32.
  constexpr std::string_view kCode{
      "\x85\xf6\x0f\x84\x11\0\0\0\x0f\xae\xf0\x0f\xae\x3f\x48\x83\xc7\x40\xff\xce\x75\xf5"
      "\x0f\xae\xf0\x48\x8b\xc2\xc3",
      29};
  if (at.interrupted == 0) return std::nullopt;
  const auto found = code.get<std::array<char, kCode.size()>>(at.regs.pc & ~31ULL);
  if (!found || std::string_view{found->data(), found->size()} != kCode) return std::nullopt;
  const auto return_address = stack.get<std::uint64_t>(at.regs.sp);
  if (!return_address) return std::nullopt;
  walk_position caller = at;
  caller.regs.pc = *return_address;
  caller.regs.sp += sizeof(*return_address);
  caller.interrupted = 0;
  return caller;
}

}  // namespace jvmbpf
