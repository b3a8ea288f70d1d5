#include "symbolizer/hotspot/stub_names.h"

#include <algorithm>

#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxStubNameLength = 200;

}  // namespace

StubNames::StubNames(const VmStructs& vm, const Memory& memory, const NameLayout& layout)
    : vm_(vm),
      memory_(memory),
      layout_(layout),
      call_stub_return_(
          vm.static_value<std::uint64_t>(memory, {"StubRoutines::_call_stub_return_address"})
              .value_or(0)),
      begin_offset_(java_release(vm, memory) == 8 ? 32 : 24) {}

std::optional<std::string> StubNames::name(std::uint64_t pc, std::uint64_t blob) {
  if (pc == call_stub_return_) return "call_stub";
  if (blob == 0) return "Interpreter";
  auto name = memory_.c_string(pointer_at(memory_, blob + layout_.blob_name), kMaxStubNameLength);
  // A Java method there means that the stub was freed and its place taken.
  if (!name || name->empty() || *name == "nmethod" || *name == "native nmethod") {
    return std::nullopt;
  }
  if (name->starts_with("StubRoutines")) return routine_at(pc).value_or("StubRoutines");
  return name;
}

std::optional<std::string> StubNames::routine_at(std::uint64_t pc) {
  if (!list_) list_ = find_routine_list();
  // From JDK 21 the list goes on growing after the JVM has started.
  if (const std::uint64_t head = pointer_at(memory_, *list_); head != head_) {
    if (auto routines = read_routines(head); !routines.empty()) {
      routines_ = std::move(routines);
      head_ = head;
    }
  }
  for (const Routine& routine : routines_) {
    if (pc >= routine.begin && pc < routine.end) {
      return memory_.c_string(routine.name, kMaxStubNameLength);
    }
  }
  return std::nullopt;
}

// Empty unless `head` leads through StubCodeDescs to that of the call stub.
std::vector<StubNames::Routine> StubNames::read_routines(std::uint64_t head) const {
  constexpr std::size_t kMaxRoutines = 2048;
  constexpr std::uint32_t kNext = 0, kGroup = 8, kName = 16;
  const LibjvmRange image = vm_.image();
  std::vector<Routine> routines;
  bool has_call_stub = false;
  while (head != 0) {
    const VmBytes entry{memory_, head, begin_offset_ + 16};
    const Routine routine{entry.at(begin_offset_), entry.at(begin_offset_ + 8), entry.at(kName)};
    if (!image.contains(entry.at(kGroup)) || !image.contains(routine.name) ||
        routines.size() == kMaxRoutines) {
      return {};
    }
    has_call_stub |= routine.begin <= call_stub_return_ && call_stub_return_ < routine.end;
    routines.push_back(routine);
    head = entry.at(kNext);
  }
  return has_call_stub ? routines : std::vector<Routine>{};
}

// StubCodeDesc::_list is not published, and a stripped libjvm has no symbol for it. It is the one
// variable that points at such a list.
std::uint64_t StubNames::find_routine_list() const {
  constexpr std::size_t kMaxCandidates = 16384;
  constexpr std::size_t kMaxListsFollowed = 64;
  const LibjvmRange variables = vm_.zeroed_variables();
  const LibjvmRange image = vm_.image();
  const VmBytes words{memory_, variables.begin, variables.end - variables.begin};
  std::size_t candidates = 0;
  std::size_t followed = 0;
  for (std::uint64_t at = 0; at < words.view().size(); at += sizeof(std::uint64_t)) {
    const std::uint64_t value = words.at(at);
    if (value < PageCache::kPageSize || value >> 48 != 0 || value % 16 != 0 ||
        image.contains(value)) {
      continue;
    }
    if (++candidates > kMaxCandidates) break;
    // The newest routine lies in the code cache, within 2 GB of the call stub.
    const VmBytes entry{memory_, value, begin_offset_ + 16};
    const std::uint64_t distance = entry.at(begin_offset_) - call_stub_return_ + (1U << 31);
    if (distance >> 32 != 0 || !image.contains(entry.at(16))) continue;
    if (++followed > kMaxListsFollowed) break;
    if (!read_routines(value).empty()) return variables.begin + at;
  }
  return 0;
}

}  // namespace jvmbpf
