// Where the interpreter is, and the code in it that runs before a method has a frame.
#include <algorithm>
#include <vector>

#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/walk_layout_parts.h"

namespace jvmbpf {
namespace {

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
      add_method_entry(entries,
                       describe_method_entry(offset, jvm.code(begin + offset, size), layout));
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
