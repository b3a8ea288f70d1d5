// The parts of the walker's layout that come from the x86-64 code that HotSpot generates.
#include <algorithm>
#include <vector>

#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/walk_layout_parts.h"

namespace jvmbpf {
namespace {

constexpr std::string_view kEnterFrame = "\x55\x48\x8b\xec";  // push rbp; mov rbp,rsp

hotspot_method_entry describe_method_entry(std::uint32_t begin, std::string_view code) {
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

void add_method_entry(std::vector<hotspot_method_entry>& entries, hotspot_method_entry entry) {
  const bool joins = !entries.empty() && entries.back().enter == 0 && entry.enter == 0 &&
                     entries.back().end == entry.begin;
  if (joins) {
    entries.back().end = entry.end;
  } else {
    entries.push_back(entry);
  }
}

}  // namespace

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

void read_interpreter_layout(LayoutReader& jvm, hotspot_layout& layout) {
  const std::uint64_t queue = jvm.pointer({"AbstractInterpreter::_code"});
  if (queue == 0) return jvm.too_young();
  const std::uint64_t begin = jvm.field(queue, {"StubQueue::_stub_buffer"});
  layout.interpreter = {begin, jvm.field<std::uint32_t>(queue, {"StubQueue::_buffer_limit"})};
  const std::uint32_t end = jvm.field<std::uint32_t>(queue, {"StubQueue::_queue_end"});
  const std::uint32_t size_field = jvm.offset({"InterpreterCodelet::_size"});
  const std::uint32_t description_field = jvm.offset({"InterpreterCodelet::_description"});

  constexpr int kMaxCodelets = 1000;  // There are about 280.
  const PageCache pages{jvm.memory()};
  std::vector<hotspot_method_entry> entries;
  std::uint32_t offset = 0;
  for (int i = 0; i < kMaxCodelets && offset < end; ++i) {
    const auto size = pages.get<std::uint32_t>(begin + offset + size_field).value_or(0);
    const auto description = pages.c_string(
        pages.get<std::uint64_t>(begin + offset + description_field).value_or(0), 256);
    if (description && description->find("method entry point") != std::string::npos) {
      add_method_entry(entries, describe_method_entry(offset, jvm.code(begin + offset, size)));
    } else if (!entries.empty()) {
      break;  // They are generated together.
    }
    offset += size;
  }
  const auto has_frame = [](const hotspot_method_entry& entry) { return entry.enter != 0; };
  if (entries.size() > HOTSPOT_METHOD_ENTRIES || std::ranges::none_of(entries, has_frame)) {
    return jvm.lacks("interpreter with known method entries");
  }
  std::ranges::copy(entries, layout.method_entries);
}

}  // namespace jvmbpf
