// The parts of the walker's layout that come from the x86-64 code that HotSpot generates.
#include <cstring>

#include "symbolizer/hotspot/walk_layout_parts.h"

namespace jvmbpf {
namespace {

constexpr std::string_view kEnterFrame = "\x55\x48\x8b\xec";  // push rbp; mov rbp,rsp

}  // namespace

hotspot_method_entry describe_method_entry(std::uint32_t begin, std::string_view code,
                                           hotspot_layout& /*layout*/) {
  hotspot_method_entry entry{begin, static_cast<__u32>(begin + code.size()), 0, 0};
  const std::size_t push = code.find("\x50\x55\x48\x8b\xec");  // push rax; push rbp; mov rbp,rsp
  if (push == std::string_view::npos) return entry;
  const std::size_t pop = code.rfind("\x58\x4c\x8d\x74", push);  // pop rax; lea r14,...
  if (pop == std::string_view::npos) return entry;
  entry.pop = begin + pop;
  entry.enter = begin + push + 1;
  entry.end = entry.enter + 2;  // Up to the first byte of the mov.
  return entry;
}

void read_call_stub_layout(LayoutReader& jvm, hotspot_layout& layout) {
  constexpr std::size_t kReach = 512;
  layout.call_stub_return = jvm.pointer({"StubRoutines::_call_stub_return_address"});
  if (layout.call_stub_return == 0) return jvm.too_young();
  const std::string code = jvm.code(layout.call_stub_return - kReach, 2 * kReach);
  const std::size_t begin = code.rfind(kEnterFrame, kReach);
  const std::size_t ret = code.find("\x5d\xc3", kReach);  // pop rbp; ret
  if (begin == std::string::npos || ret == std::string::npos) return jvm.lacks("known call stub");
  // Three short branches, which store other types of result, come after the return.
  constexpr std::size_t kBranches = 2 + 5 + 6 + 6;
  layout.call_stub = {layout.call_stub_return - kReach + begin, ret + kBranches - begin};
}

void read_frame_slots(LayoutReader& jvm, hotspot_layout& layout) {
  // The frame's slots are not published. JDK 9 added one for the class's mirror, and split the
  // code heap.
  layout.bcp_slot = jvm.vm().static_address({"CodeCache::_heap"}) ? -56 : -64;
  const auto wrapper = jvm.vm().constant({"frame::entry_frame_call_wrapper_offset"});
  if (!wrapper) jvm.lacks("frame::entry_frame_call_wrapper_offset");
  layout.call_wrapper_slot = static_cast<std::int16_t>(wrapper.value_or(0)) * 8;
}

std::optional<ReturnBarrier> find_return_barrier(std::string_view code) {
  constexpr std::string_view kLoadEntry = "\x49\x8b\xa7";  // mov rsp,[r15+_cont_entry]
  ReturnBarrier barrier{code.find(kLoadEntry), 0};
  if (barrier.offset == std::string::npos || barrier.offset + kLoadEntry.size() + 4 > code.size()) {
    return std::nullopt;
  }
  std::memcpy(&barrier.entry_field, &code[barrier.offset + kLoadEntry.size()], 4);
  return barrier;
}

std::optional<std::uint64_t> thread_pointer_of(const Memory& /*memory*/, std::uint64_t block) {
  return block;
}

}  // namespace jvmbpf
