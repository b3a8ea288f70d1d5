#include "symbolizer/hotspot/naming/stub_names.h"

#include <absl/strings/strip.h>

#include <algorithm>

#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxStubNameLength = 200;

// The blob holds many stubs, each right after a header that the JVM does not publish.
std::optional<std::string> dispatch_stub_at(const Memory& memory, std::uint64_t pc,
                                            std::uint64_t blob) {
  struct VtableStub {
    std::uint64_t next;
    std::int16_t index, jump_offset, null_check_offset;
    std::uint8_t is_vtable_stub;
  };
  constexpr std::uint64_t kLargestStub = 512;
  const std::uint64_t end = pc & ~std::uint64_t{3};
  const std::uint64_t start = std::max(blob, end - kLargestStub);
  const VmBytes before{memory, start, end - start};
  for (auto at = std::ssize(before.view()) - std::int64_t{sizeof(VtableStub)}; at >= 0; at -= 4) {
    const auto stub = before.at<VtableStub>(at);
    const bool links_to_stub = stub.next == 0 || (stub.next - pc + (1U << 31)) >> 32 == 0;
    if (links_to_stub && stub.index >= 0 && stub.null_check_offset >= 0 &&
        stub.is_vtable_stub <= 1 && stub.null_check_offset < stub.jump_offset &&
        stub.jump_offset < int{kLargestStub}) {
      return stub.is_vtable_stub != 0 ? "vtable stub" : "itable stub";
    }
  }
  return std::nullopt;
}

// As earlier releases call it. JDK 26 has "Stub Generator NAME_stub", and 27 "NAME_stub (stub
// gen)".
std::string plain_routine_name(const std::string& name) {
  absl::string_view plain = name;
  if (absl::ConsumePrefix(&plain, "Stub Generator ") ||
      absl::ConsumeSuffix(&plain, " (stub gen)")) {
    absl::ConsumeSuffix(&plain, "_stub");
  }
  return std::string{plain};
}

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
  // An adapter from an AOT cache is named for its arguments' types, as "LLJ", and may have none.
  if (name && std::ranges::all_of(*name, [](char each) { return each >= 'A' && each <= 'Z'; })) {
    return "I2C/C2I adapters";
  }
  // A Java method there means that the stub was freed and its place taken.
  if (!name || *name == "nmethod" || *name == "native nmethod") {
    return std::nullopt;
  }
  if (name->starts_with("StubRoutines"))
    return plain_routine_name(routine_at(pc).value_or("StubRoutines"));
  if (name->starts_with("polling_page_")) return "SafepointBlob";
  if (*name == "vtable chunks") return dispatch_stub_at(memory_, pc, blob).value_or(*name);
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
  const AddressRange image = vm_.image();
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
  const AddressRange variables = vm_.zeroed_variables();
  const AddressRange image = vm_.image();
  const VmBytes words{memory_, variables.begin, variables.end - variables.begin};
  const PageCache pages{memory_};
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
    const VmBytes entry{pages, value, begin_offset_ + 16};
    const std::uint64_t distance = entry.at(begin_offset_) - call_stub_return_ + (1U << 31);
    if (distance >> 32 != 0 || !image.contains(entry.at(16))) continue;
    if (++followed > kMaxListsFollowed) break;
    if (!read_routines(value).empty()) return variables.begin + at;
  }
  return 0;
}

}  // namespace jvmbpf
