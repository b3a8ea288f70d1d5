#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/hotspot/event_log.h"
#include "userspace/profile/model.h"

namespace jvmbpf {

// What the JVM's counters say of its latest collection.
struct LatestCollection {
  std::string cause{};  // Empty if the JVM has moved on since its logs were read.
  std::vector<std::pair<Nanos, Nanos>> pauses{};  // Start and end, for each of its collectors.
  // All the time that threads have taken to stop, as read before and after the logs.
  Nanos stopping_before = 0, stopping_after = 0;
};

// Makes GC pauses and safepoints from a JVM's logs. Times count from the JVM's start.
class PauseParser {
 public:
  // "G1", "Parallel", "Serial", "CMS", "Z" or "Shenandoah".
  PauseParser(std::string collector, int release)
      : collector_(std::move(collector)), release_(release) {}

  // The operations must have been read after the heap's log.
  std::vector<Span> parse(const EventLog::News& heap, const EventLog::News& operations,
                          const LatestCollection& latest);
  // The safepoint and the GC pause that go on, as far as `end`.
  [[nodiscard]] std::vector<Span> unfinished(Nanos end, const LatestCollection& latest) const;
  // These log the heap around a whole cycle, so their pauses are known only as operations.
  [[nodiscard]] bool is_concurrent() const {
    return collector_ == "Z" || collector_ == "Shenandoah";
  }
  // Whether the JVM was still stopped when its logs were read.
  [[nodiscard]] bool is_within_operation() const {
    return !operations_.empty() && !operations_.back().end;
  }

 private:
  struct Operation {
    std::string name;
    std::string cause;  // From JDK 21.
    Nanos start = 0;
    Nanos stopping_before = 0;
    std::optional<Nanos> end{};
    Nanos stopping_after = 0;
  };
  struct HeapUse {
    Nanos time = 0;
    bool is_before = false;
    std::uint64_t full_collections = 0;
    std::uint64_t bytes = 0;
  };

  static std::optional<HeapUse> parse_heap_use(const LogEntry& entry);
  void follow_operation(const LogEntry& entry, const LatestCollection& latest,
                        std::vector<Span>& spans);
  [[nodiscard]] Span collection(const HeapUse& before, const HeapUse& after, Nanos stopping) const;
  [[nodiscard]] const Operation* operation_at(Nanos time) const;
  void add_stopping_time(Span& stop) const;
  [[nodiscard]] bool is_latest(Nanos start) const;

  std::string collector_;
  int release_;
  std::deque<Operation> operations_;  // The recent ones.
  std::optional<HeapUse> last_use_;
  Nanos stopping_at_last_reading_ = 0;
  Nanos last_collection_end_ = 0;
  std::uint64_t full_collections_ = 0;  // Before the collection that is under way.
};

}  // namespace jvmbpf
