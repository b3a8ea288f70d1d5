// The parts of the walker's layout that come from the arm64 code that HotSpot generates.
#include <cstring>

#include "symbolizer/hotspot/walk_layout_parts.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kNoMatch = std::string_view::npos;

std::uint32_t instruction_in(std::string_view code, std::size_t offset) {
  std::uint32_t instruction = 0;
  if (offset < code.size() && code.size() - offset >= 4)
    std::memcpy(&instruction, &code[offset], 4);
  return instruction;
}

std::size_t find_instruction(std::string_view code, std::size_t from, std::uint32_t mask,
                             std::uint32_t wanted) {
  for (; from < code.size(); from += 4) {
    if ((instruction_in(code, from) & mask) == wanted) return from;
  }
  return kNoMatch;
}

}  // namespace

hotspot_method_entry describe_method_entry(std::uint32_t begin, std::string_view code,
                                           hotspot_layout& layout) {
  hotspot_method_entry entry{begin, static_cast<__u32>(begin + code.size()), 0, 0};
  // stp x29, x30, [sp, #N]; add x29, sp, #N; and soon stp xzr, SENDER_SP, [sp, #N - 16]
  const std::size_t link = find_instruction(code, 0, 0xffc07fff, 0xa9007bfd);
  const std::uint32_t words = instruction_in(code, link) >> 15 & 0x7f;
  const std::size_t enter = find_instruction(code, link, ~0U, 0x910003fd | words * 8 << 10);
  const std::size_t last =
      find_instruction(code, enter, 0xffff83ff, 0xa90003ff | (words - 2) << 15);
  if (last == kNoMatch) return entry;
  layout.sender_sp_register = instruction_in(code, last) >> 10 & 31;
  entry.enter = begin + enter;
  entry.end = begin + last + 4;
  return entry;
}

void read_call_stub_layout(LayoutReader& jvm, hotspot_layout& layout) {
  constexpr std::size_t kReach = 256;
  layout.call_stub_return = jvm.pointer({"StubRoutines::_call_stub_return_address"});
  if (layout.call_stub_return == 0) return jvm.too_young();
  const std::string code = jvm.code(layout.call_stub_return - kReach, 2 * kReach);
  const std::size_t push = code.rfind("\xfd\x7b\xbf\xa9", kReach);  // stp x29, x30, [sp, #-16]!
  const std::size_t ret = find_instruction(code, kReach, ~0U, 0xd65f03c0);
  if (push == kNoMatch || ret == kNoMatch) return jvm.lacks("known call stub");
  // One instruction before may sign x30. Three short branches, which store other types of result,
  // come after the return.
  constexpr std::size_t kBranches = 4 + 3 * 8;
  layout.call_stub = {layout.call_stub_return - kReach + push - 4, ret + kBranches - push + 4};
}

void read_frame_slots(LayoutReader& jvm, hotspot_layout& layout) {
  // They are not published. JDK 9 added two slots for the class's mirror, and split the code heap.
  layout.bcp_slot = jvm.vm().static_address({"CodeCache::_heap"}) ? -56 : -72;
  layout.call_wrapper_slot = -64;
}

std::optional<ReturnBarrier> find_return_barrier(std::string_view code) {
  for (std::size_t at = 0; at < code.size(); at += 4) {
    // ldr x8, [x28, #_cont_entry]; mov sp, x8
    const std::uint32_t load = instruction_in(code, at);
    if ((load & 0xffc003ff) == 0xf9400388 && instruction_in(code, at + 4) == 0x9100011f) {
      return ReturnBarrier{at, (load >> 10 & 0xfff) * 8};
    }
  }
  return std::nullopt;
}

// glibc's block lies just below the thread pointer, and its size varies. The word there leads to
// the table of thread-local blocks, whose first one starts just above.
std::optional<std::uint64_t> thread_pointer_of(const Memory& memory, std::uint64_t block) {
  constexpr std::uint64_t kLargestBlock = 4096;
  constexpr std::uint64_t kLargestAlignment = 256;
  for (std::uint64_t pointer = block + 1024; pointer < block + kLargestBlock; pointer += 16) {
    const auto table = memory.get<std::uint64_t>(pointer).value_or(0);
    if (table == 0) continue;
    const auto first = memory.get<std::uint64_t>(table + 16).value_or(0);
    if (first - (pointer + 16) < kLargestAlignment) return pointer;
  }
  return std::nullopt;
}

}  // namespace jvmbpf
