#include "symbolizer/hotspot/event_log.h"

#include <algorithm>
#include <array>
#include <bit>

#include "symbolizer/hotspot/vm_bytes.h"

// HotSpot's tables don't describe these logs, and a stripped libjvm has no symbol for them. So
// they are known by their shape, which has held since JDK 8:
//
//   log:    vtable, next, mutex, name, [handle,] int length, int index, int count, records
//   record: double seconds, thread, [pointer to the text,] text
namespace jvmbpf {
namespace {

constexpr std::uint64_t kNextLog = 8, kLogMutex = 16, kRecordData = 16;
constexpr std::uint32_t kMostLogEntries = 1 << 20;
constexpr std::uint32_t kMostEntriesAtOnce = 256;
constexpr std::size_t kLongestLogChain = 32;

std::vector<EventLog> chain_from(const VmStructs& vm, const Memory& memory, std::uint64_t address) {
  std::vector<EventLog> logs;
  while (logs.size() < kLongestLogChain) {
    auto log = EventLog::at(vm, memory, address);
    if (!log) break;
    logs.push_back(std::move(*log));
    address = pointer_at(memory, address + kNextLog);
  }
  return logs;
}

// The heap's log is one of its first fields.
std::vector<EventLog> logs_from_heap(const VmStructs& vm, const Memory& memory) {
  const auto heap = vm.static_value<std::uint64_t>(memory, {"Universe::_collectedHeap"});
  const VmBytes fields{memory, heap.value_or(0), 64};
  for (std::uint64_t offset = 8; offset < fields.view().size(); offset += 8) {
    if (auto logs = chain_from(vm, memory, fields.at(offset)); !logs.empty()) return logs;
  }
  return {};
}

// A log links to the older ones, and the compiler's is newer than the heap's. The newest is in a
// variable next to the one for the oldest.
std::vector<EventLog> all_logs(const VmStructs& vm, const Memory& memory) {
  constexpr std::uint64_t kNearby = 128;
  std::vector<EventLog> logs = logs_from_heap(vm, memory);
  if (logs.empty()) return logs;
  const std::uint64_t oldest = logs.back().address();
  const AddressRange range = vm.zeroed_variables();
  const std::uint64_t begin = (range.begin + 7) & ~std::uint64_t{7};
  const VmBytes variables{memory, begin, range.end - begin};
  std::uint64_t found = 0;
  while (found < variables.view().size() && variables.at(found) != oldest) found += 8;
  for (std::uint64_t at = found - std::min(found, kNearby); at < found + kNearby; at += 8) {
    auto chain = chain_from(vm, memory, variables.at(at));
    if (chain.size() > logs.size() && chain.back().address() == oldest) logs = std::move(chain);
  }
  return logs;
}

}  // namespace

std::optional<EventLog> EventLog::at(const VmStructs& vm, const Memory& memory,
                                     std::uint64_t address) {
  if (address == 0) return std::nullopt;
  const VmBytes bytes{memory, address, 256};
  const AddressRange libjvm = vm.image();
  if (!libjvm.contains(bytes.at(0))) return std::nullopt;
  for (std::uint64_t at = kLogMutex + 16; at < bytes.view().size(); at += 8) {
    const auto length = bytes.at<std::uint32_t>(at);
    if (!libjvm.contains(bytes.at(at - 8)) || length == 0 || length > kMostLogEntries ||
        bytes.at<std::uint32_t>(at + 4) >= length || bytes.at<std::uint32_t>(at + 8) > length) {
      continue;
    }
    EventLog log{memory};
    const bool has_handle = libjvm.contains(bytes.at(at - 16));
    log.name_ = memory.c_string(bytes.at(at - (has_handle ? 16 : 8)), 64).value_or("");
    log.address_ = address;
    log.index_address_ = address + at + 4;
    log.capacity_ = length;
    log.records_ = bytes.at(at + 16);
    return log;
  }
  return std::nullopt;
}

void EventLog::measure_records() {
  constexpr std::uint32_t kJdk8Record = kRecordData + 256, kJdk8HeapRecord = kRecordData + 1024 + 8;
  const auto points_at_its_text = [&](std::uint32_t offset) {
    const std::uint64_t data = records_ + offset + kRecordData;
    return pointer_at(*memory_, data) == data + 8;
  };
  const bool has_pointer = points_at_its_text(0);
  text_offset_ = kRecordData + (has_pointer ? 8 : 0);
  record_size_ = (name_.starts_with("GC") ? kJdk8HeapRecord : kJdk8Record) + (has_pointer ? 8 : 0);
  if (!has_pointer || capacity_ == 1) return;
  record_size_ = kJdk8Record;  // JDK 25 halved the heap's.
  while (record_size_ < 4096 && !points_at_its_text(record_size_)) record_size_ += 8;
}

std::uint64_t EventLog::record(std::uint32_t slot) const {
  return records_ + std::uint64_t{slot % capacity_} * record_size_;
}

EventLog::News EventLog::read() {
  if (record_size_ == 0) measure_records();
  const auto [index, count] =
      memory_->get<std::array<std::uint32_t, 2>>(index_address_).value_or(std::array{0U, 0U});
  if (count == 0 || count > capacity_ || index >= capacity_) return {};
  News news;
  news.overflowed =
      count == capacity_ &&
      (last_stamp_ == 0 || pointer_at(*memory_, record(next_slot_ + capacity_ - 1)) != last_stamp_);
  std::uint32_t fresh = news.overflowed ? capacity_ : (index + capacity_ - next_slot_) % capacity_;
  if (fresh == 0) return news;
  news.overflowed |= fresh > kMostEntriesAtOnce;
  fresh = std::min(fresh, kMostEntriesAtOnce);
  std::uint32_t slot = (index + capacity_ - fresh) % capacity_;
  // A writer moves the index first, under the mutex, so the newest entry may be half written.
  using Words = std::array<std::uint64_t, 2>;
  if (memory_->get<Words>(address_ + kLogMutex) != Words{}) --fresh;

  while (fresh > 0) {
    const std::uint32_t run = std::min(fresh, capacity_ - slot);
    const VmBytes records{*memory_, record(slot), std::uint64_t{run} * record_size_};
    if (!records) break;
    for (std::uint64_t at = 0; at < records.view().size(); at += record_size_) {
      last_stamp_ = records.at(at);
      const auto seconds = std::bit_cast<double>(last_stamp_);
      const auto text = records.view().substr(at + text_offset_, record_size_ - text_offset_);
      if (!(seconds >= 0 && seconds < 1e9)) continue;
      news.entries.push_back(
          {static_cast<Nanos>(seconds * 1e9), std::string{text.substr(0, text.find('\0'))}});
    }
    next_slot_ = slot = (slot + run) % capacity_;
    fresh -= run;
  }
  return news;
}

EventLogs EventLogs::find(const VmStructs& vm, const Memory& memory) {
  const std::vector<EventLog> logs = all_logs(vm, memory);
  const auto named = [&](VmStructs::Names names) -> std::optional<EventLog> {
    for (const std::string_view name : names) {
      const auto log = std::ranges::find(logs, name, &EventLog::name);
      if (log != logs.end()) return *log;
    }
    return std::nullopt;
  };
  return {.heap = named({"GC Heap History", "GC Heap Usage History"}),
          .operations = named({"VM Operations", "Events"}),
          .compilations = named({"Compilation events"}),
          .deoptimizations = named({"Deoptimization events"})};
}

}  // namespace jvmbpf
