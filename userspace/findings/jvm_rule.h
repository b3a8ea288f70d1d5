#pragma once

// What a rule gets to see of a JVM's timeline, gauges and settings.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/findings/rule.h"
#include "userspace/query/jvm_activity.h"

namespace jvmbpf {

// It may have no sample.
struct WatchedJvm {
  const RuleInput& input;
  const Process& process;
  JvmActivity activity;
  Selection running;                                // Its CPU time, if that was recorded.
  CpuSplit split;                                   // Of that.
  std::map<std::string_view, std::uint64_t> peaks;  // Of its gauges.
  Nanos busy_threads = 1;

  [[nodiscard]] Nanos duration() const { return input.selection.duration; }
  [[nodiscard]] double per_second(std::uint64_t count) const;
  // These two are 0 where they are not known.
  [[nodiscard]] std::uint64_t setting(const std::string& name) const;
  [[nodiscard]] std::uint64_t peak(std::string_view gauge) const;
  [[nodiscard]] std::string_view collector() const;

  // A stop holds up every thread that has work.
  [[nodiscard]] Nanos cost_of_stops(Nanos time) const;
  // That of its pauses, or the collector's CPU time if that is more.
  [[nodiscard]] Nanos cost_of_collecting() const;

  // "shop.Main (4711) PREDICATE", with no stacks yet.
  [[nodiscard]] Finding finding(std::string rule, std::string_view predicate, Nanos cost) const;
  // Adds who was seen to call the frames with such a name. Gives the CPU time under them.
  Nanos add_caller(Finding& found, std::string_view pattern, std::string_view of_what) const;
  // Adds who allocates most, if that was recorded.
  void add_allocator(Finding& found) const;
};

class WatchedJvms {
 public:
  explicit WatchedJvms(const RuleInput& input);
  [[nodiscard]] auto begin() const { return jvms_.begin(); }
  [[nodiscard]] auto end() const { return jvms_.end(); }
  [[nodiscard]] const WatchedJvm* find(ProcessId process) const;

 private:
  std::vector<WatchedJvm> jvms_;
};

using JvmRule = void(const WatchedJvm&, std::vector<Finding>&);

// Some of a JVM's spans.
struct SpanTotal {
  std::uint64_t count = 0;
  Nanos time = 0;
  const Span* longest = nullptr;
  bool is_estimate = false;

  void add(const Span* span);
  // The JVM's logs miss some of `all` when they come fast, but its counters don't. Adds this part's
  // share of those, but for `others`, which is known to be none of it.
  void add_unlisted(const JvmEvents& all, Nanos others = 0);
  // Makes the longest the finding's evidence.
  void point_at(Finding& found) const;
  // "3 GC pauses took 1.20 s in 10.0 s. The longest was G1 Full (System.gc()), 500 ms at 5.00 s."
  [[nodiscard]] std::string describe(const WatchedJvm& jvm, std::string_view noun) const;
};

Nanos unlisted_time(const JvmEvents& events);

// Which quarter of the selection's time that is in, from 0 to 3.
std::size_t quarter_of(const Selection& selection, Nanos time);

}  // namespace jvmbpf
