#pragma once

// The small rings of recent events that HotSpot keeps for its crash reports.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/hotspot/vm_structs.h"

namespace jvmbpf {

struct LogEntry {
  Nanos time = 0;  // Since the JVM's start.
  std::string text;
};

class EventLog {
 public:
  struct News {
    std::vector<LogEntry> entries;  // Oldest first.
    bool overflowed = false;        // Some before them may have been overwritten.
  };

  // Nothing unless `address` holds such a log. `memory` must outlive it.
  static std::optional<EventLog> at(const VmStructs& vm, const Memory& memory,
                                    std::uint64_t address);

  // The entries since the last call; at first, all that it holds.
  News read();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint32_t capacity() const { return capacity_; }
  [[nodiscard]] std::uint64_t address() const { return address_; }

 private:
  explicit EventLog(const Memory& memory) : memory_(&memory) {}
  void measure_records();
  [[nodiscard]] std::uint64_t record(std::uint32_t slot) const;

  const Memory* memory_;
  std::string name_;
  std::uint64_t address_ = 0, index_address_ = 0, records_ = 0;
  std::uint32_t capacity_ = 0, record_size_ = 0, text_offset_ = 0;
  std::uint32_t next_slot_ = 0;
  std::uint64_t last_stamp_ = 0;  // The bits of the time in the slot before `next_slot_`.
};

// Each is absent with -XX:-LogEvents, or where this JVM's layout is unknown.
struct EventLogs {
  static EventLogs find(const VmStructs& vm, const Memory& memory);

  std::optional<EventLog> heap;        // Its use before and after each collection.
  std::optional<EventLog> operations;  // Before JDK 17, among other messages.
  std::optional<EventLog> compilations;
  std::optional<EventLog> deoptimizations;
};

}  // namespace jvmbpf
